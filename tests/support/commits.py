"""Commits in a test's repository, and the episodes that a search finds."""


def commit(user, root, message, *files):
    """Change these files, and return the commit's id."""
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("a") as file:
            file.write("pass\n")
    user.git("add", "--", *files, cwd=root)
    user.git("commit", "-q", "--allow-empty", "--cleanup=verbatim", "-m", message, cwd=root)
    return user.git("rev-parse", "HEAD", cwd=root)


def revert(user, root, id_, reason=""):
    """Revert a commit as git does, with a reason added to git's message."""
    user.git("revert", "--no-edit", id_, cwd=root)
    message = user.git("log", "-1", "--format=%B", cwd=root)
    user.git("commit", "-q", "--amend", "-m", f"{message}\n\n{reason}", cwd=root)
    return user.git("rev-parse", "HEAD", cwd=root)


def episodes(user, cwd, query="", **fields):
    user.rpc("wait", cwd=cwd)
    return user.rpc("recall", query=query, kind="episode", cwd=cwd, **fields)["hits"]


def titles(user, cwd, query="", **fields):
    return [hit["title"] for hit in episodes(user, cwd, query, **fields)]
