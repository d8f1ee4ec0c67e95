"""An error that sessions in these tests run into, and how they get past it."""

from tests.support.transcripts import Claude

REMEDY = "pip install pyyaml"


def error(root, module="yaml", line=3):
    return (
        f'Traceback (most recent call last):\n  File "{root}/app/report.py", line {line}, in <module>\n'
        f"    import {module}\nModuleNotFoundError: No module named '{module}'\n"
    )


def get_past(session, remedy=REMEDY):
    session.say("Build the monthly report").ran("python app/report.py", error(session.cwd), 1)
    return session.ran("ls app").ran(remedy).ran("python app/report.py", "Written.")


def learn(user, root, remedy=REMEDY):
    get_past(Claude(user, root), remedy)
    user.rpc("wait")
    return fixes(user)[0]


def fixes(user, **filters):
    return user.rpc("list", kind="fix", scope="*", **filters)["items"]


def meet(user, root):
    """A new session runs into the error. Returns it, and what it is told."""
    session = Claude(user, root).say("Build the report again").ran("python app/report.py", error(root, line=9), 1)
    return session, user.failure(root, error(root, line=9), "python app/report.py", session=session.session)
