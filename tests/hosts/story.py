"""What the sessions in these tests learn and run into."""

from tests.support.model import shell

LESSON = "Releases are cut from the tangerine branch, never from main."
ERROR = "ledgerd: cannot bind quota socket (EQUOTA17)"
FIX = "run scripts/reset-quota.sh first"
REMEDY = f'When you see "{ERROR}", {FIX}.'
FAILING = shell(f"echo '{ERROR}' >&2; exit 1")
# Qwen Code stops reading when a command exits, so on a busy machine it loses the output of one that exits at once.
LINGER = "sleep 0.3"
# Prints the error's words, and succeeds.
HARMLESS = shell(f"echo '{ERROR}'")
ASKING = "the same error came up 3 times"


def fill_briefing(user):
    """With so many lessons, those that are not pinned come only with a prompt or an error."""
    user.remember_all({"text": f"Owner of module{n} is team{n}", "scope": "repo::acme/shop"} for n in range(60))


def pin(user, text, cwd):
    user.rpc("revise", id=user.remember(text, cwd=cwd)["id"], action="pin", cwd=cwd)


def counts(text, requests):
    return [request.count(text) for request in requests]
