"""Putting an item of each kind into a user's inbox."""

from tests.support.graph import tell

AGENT = "host=claude&CLAUDE_CODE_SESSION_ID=monday"


def items(user, **fields):
    return user.rpc("review", limit=1000, **fields)["items"]


def words(name):
    """Words that no other memory has, so that only those meant to be are duplicates."""
    return " ".join(f"{word}{name.replace('-', '')}" for word in ("pool", "queue", "cache", "disk", "port", "lock"))


def new_rule(user, name, **fields):
    user.remember(f"Check {words(name)}", key=name, kind="rule", propose=True, caller=AGENT, evidence="Seen", **fields)


def _rule_in_force(user, name, **fields):
    return user.remember(f"Watch {words(name)}", key=name, kind="rule", paths=["old/**"], always=True, **fields)["id"]


def changed_rule(user, name, **fields):
    id_ = _rule_in_force(user, name, **fields)
    user.rpc("revise", id=id_, text=f"Mind {words(name)}", paths=["new/**"], caller=AGENT)


def retired_rule(user, name, **fields):
    user.rpc("revise", id=_rule_in_force(user, name, **fields), action="archive", reason="Obsolete", caller=AGENT)


def contradiction(user, name, **fields):
    first = user.remember(f"Raise {words(name)}", key=name, **fields)["id"]
    second = user.remember(f"Lower {words(f'{name}b')}", key=f"{name}-b", **fields)["id"]
    user.rpc("revise", id=first, action="compare", other=second, verdict="contradicts")


def duplicates(user, name, **fields):
    user.remember(f"Drain the {words(name)} on Mondays first", key=f"{name}-b", tags=["ops"], **fields)
    user.remember(f"Drain the {words(name)} on Mondays early", key=name, tags=["db"], **fields)


def overdue(user, name, **fields):
    user.remember(f"Renew {words(name)}", key=name, review_by="today", **fields)


def failing(user, name, **fields):
    id_ = user.remember(f"Restart {words(name)}", key=name, **fields)["id"]
    user.rpc("revise", id=id_, action="wrong", reason="It did not help")


def weak(user, name, **fields):
    user.remember(name[-12:], key=name, **fields)


def doubtful_fact(user, name, confidence=0.6, **fields):
    tell(user, f"service:{name}", "uses", "tool:redis", confidence=confidence, caller="host=codex", **fields)


def overdue_fact(user, name, **fields):
    tell(user, f"service:{name}", "uses", "tool:kafka", since="2020-01-01", review_by="today", **fields)


MAKERS = [
    new_rule, changed_rule, retired_rule, contradiction, duplicates,
    overdue, failing, weak, doubtful_fact, overdue_fact,
]  # fmt: skip


def everything(user):
    """All that a decision can change, as readers get it."""
    listed = user.rpc("list", scope="*", all=True, limit=1000)["items"]
    return {
        "memories": {item["id"]: item for item in listed},
        "facts": user.rpc("graph", view="at", scope="*")["facts"],
        "inbox": sorted(items(user), key=lambda item: item["id"]),
    }
