"""Sessions that have been told something, and what `why` says that they were told."""

from tests.support.transcripts import Claude

DATABASE = "ECONNREFUSED from 127.0.0.1 means that the container is down. Run make db-up."


def told(user, session="one"):
    return [item for moment in user.rpc("why", session=session)["moments"] for item in moment["injected"]]


def tell_of_database(user, cwd):
    """Returns the memory's id, and the hook's answer."""
    id_ = user.remember(DATABASE, cwd=cwd)["id"]
    return id_, user.failure(cwd, "connect ECONNREFUSED 127.0.0.1")


def hand_off(user, cwd):
    """The session `later` takes over from `early`. Returns the transcript of `early`, and the hook's answer."""
    user.record_sessions().rpc("wait")
    user.git("checkout", "-qb", "prices", cwd=cwd)
    earlier = Claude(user, cwd, "early").report_to(user, cwd).say("Round the marzipan prices to whole cents")
    earlier.edited("prices.py")
    earlier.ran("make check", "error: the prices are not rounded", status=1).say("Half is done.", "assistant")
    user.rpc("wait")
    return earlier, user.hook("SessionStart", cwd, "later")
