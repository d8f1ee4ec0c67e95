"""The vault tool's words for kinds, states, scopes and lifetimes, in Lore's. Its importer and its tools share them."""

from typing import Any

from lored.model.errors import Invalid

KINDS = {
    **dict.fromkeys(("note", "policy", "operational"), "note"),
    **dict.fromkeys(("runbook", "incident", "postmortem"), "lesson"),
    **{kind: kind for kind in ("decision", "task", "procedure", "state")},
}
STATES = {
    **dict.fromkeys(("accepted", "informational", "open", "in-progress", "blocked"), "active"),
    "proposed": "waiting",
    **{state: state for state in ("superseded", "deprecated", "rejected", "done", "cancelled")},
}
CONFIDENCES = {"certain": 1.0, "likely": 0.8, "speculative": 0.5}
_NARROW = ("user", "agent", "role", "session", "run", "environment")
_EVERYONE = ("all", "*", "everyone", "agents")


def audience_of(kind: str | None, key: str | None) -> list[str] | None:
    if kind in _NARROW and not key:
        raise Invalid(f"A scope of the kind {kind} needs its `key`.")
    return None if kind is None else [f"{kind}:{key}"] * (kind in _NARROW)


def readers_of(audience: str | None) -> list[str] | None:
    tokens = [token for its in (audience or "").split(",") if (token := its.strip().casefold())]
    return None if audience is None else [] if any(token in _EVERYONE for token in tokens) else tokens


def event_of(marker: str) -> str:
    """`pr-closed:OWNER/REPO#1` and `task-closed:ID`, as `until` takes them."""
    return marker.replace("-closed:", ":", 1)


def progress_of(state: str | None, blocker: str | None) -> dict[str, Any]:
    """A task's fields for one of its open states."""
    if state == "blocked":
        return {"blocker": blocker or "something unnamed"}
    return (
        {"started": state == "in-progress", "blocker": blocker or ""}
        if state in ("open", "in-progress")
        else {"blocker": blocker}
    )
