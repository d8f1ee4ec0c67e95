"""The states of a memory, and the moves between them. They are checked on writing, and never on merging."""

from typing import Literal, NamedTuple

from lored.model.details import DECISION, PROCEDURE, TASK
from lored.model.errors import Conflict, Invalid

ACTIVE, WAITING, ARCHIVED = "active", "waiting", "archived"
DONE, CANCELLED, DEPRECATED, SUPERSEDED, REJECTED = "done", "cancelled", "deprecated", "superseded", "rejected"
State = Literal["active", "waiting", "done", "cancelled", "deprecated", "superseded", "rejected", "archived"]
# Most active first. A state from a later version counts as less active than all of these.
STATES = (ACTIVE, WAITING, DONE, CANCELLED, DEPRECATED, SUPERSEDED, REJECTED, ARCHIVED)
RETIRED = STATES[2:]
# What becomes of a memory that another replaces.
REPLACED = {DECISION: SUPERSEDED, PROCEDURE: DEPRECATED}


class Move(NamedTuple):
    to: str
    starts: tuple[str, ...] = (ACTIVE,)
    kind: str | None = None


MOVES = {
    "archive": Move(ARCHIVED, (ACTIVE, DONE, CANCELLED, DEPRECATED, SUPERSEDED)),
    "restore": Move(ACTIVE, RETIRED),
    "start": Move(ACTIVE, kind=TASK),
    "close": Move(DONE, kind=TASK),
    "cancel": Move(CANCELLED, kind=TASK),
    "supersede": Move(SUPERSEDED, kind=DECISION),
    "deprecate": Move(DEPRECATED, kind=PROCEDURE),
    "pin": Move(ACTIVE),
    "reviewed": Move(ACTIVE),
}


def check_move(action: str, kind: str, state: str) -> str:
    """The state that an action leads to. To do again what has been done is no fault."""
    move = MOVES[action]
    if move.kind not in (None, kind):
        fitting = ", ".join(name for name, its in MOVES.items() if its.kind in (None, kind))
        raise Invalid(f"`{action}` is for a {move.kind}, and this is a {kind}. Use edit, {fitting}.")
    if state == WAITING:
        raise Conflict(f"This {kind} waits for review, so the user has to approve or reject it first.")
    if state != move.to and state not in move.starts:
        raise Conflict(f"This {kind} is {state}, so `{action}` does not apply. Restore it first.")
    return move.to


def inactivity(state: str) -> int:
    return STATES.index(state) if state in STATES else len(STATES)
