"""Translating the vault tool's kinds, states, scopes and lifetimes into Lore's. Used by its importer and MCP tools."""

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
    """Convert a vault scope to audience labels. Only scopes such as one user or one role limit the audience."""
    if kind not in _NARROW:
        return None if kind is None else []
    if not key:
        raise Invalid(f"A scope of the kind {kind} needs its `key`.")
    return [f"{kind}:{key}"]


def readers_of(audience: str | None) -> list[str] | None:
    """Convert a pin's comma-separated audience to `pinned_for`, where an empty list means everyone."""
    if audience is None:
        return None
    readers = [name.strip().casefold() for name in audience.split(",") if name.strip()]
    return [] if any(name in _EVERYONE for name in readers) else readers


def event_of(marker: str) -> str:
    """Convert `pr-closed:OWNER/REPO#1` or `task-closed:ID` to the form that a memory's `until` field takes."""
    return marker.replace("-closed:", ":", 1)


def progress_of(state: str | None, blocker: str | None) -> dict[str, Any]:
    """Convert a vault task's state to Lore's `started` and `blocker` fields."""
    if state == "blocked":
        return {"blocker": blocker or "something unnamed"}
    if state in ("open", "in-progress"):
        return {"started": state == "in-progress", "blocker": blocker or ""}
    return {"blocker": blocker}
