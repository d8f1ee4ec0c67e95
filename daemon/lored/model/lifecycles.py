"""A memory's states and the transitions between them. Transitions are checked on writing, never on merging."""

from typing import Literal, NamedTuple, get_args

from lored.model.details import DECISION, PROCEDURE, TASK
from lored.model.errors import Conflict, Invalid

State = Literal["active", "waiting", "done", "cancelled", "deprecated", "superseded", "rejected", "archived"]
# The states, most active first. A state from a later version counts as less active than all of these.
STATES: tuple[str, ...] = get_args(State)
ACTIVE, WAITING, DONE, CANCELLED, DEPRECATED, SUPERSEDED, REJECTED, ARCHIVED = STATES
RETIRED = STATES[2:]
# By kind, the state that a memory enters when another replaces it.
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
    """Return the state that `action` leads to, or raise if it does not apply. Repeating an action is allowed."""
    move = MOVES[action]
    if move.kind not in (None, kind):
        fitting = ", ".join(["edit", *(name for name, other in MOVES.items() if other.kind == kind)])
        raise Invalid(f"You can {action} only a {move.kind}, and this is a {kind}. You can {fitting} or archive it.")
    if state == WAITING:
        raise Conflict(f"This {kind} waits for review. A person has to approve or reject it first.")
    if state != move.to and state not in move.starts:
        raise Conflict(f"This {kind} is {state}. Restore it first.")
    return move.to


def inactivity(state: str) -> int:
    return STATES.index(state) if state in STATES else len(STATES)
