"""Recording outcomes: whether a memory has proved to be right or wrong."""

from datetime import datetime

from lored.model.caller import Provenance
from lored.model.errors import Conflict
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, body_checksum
from lored.model.outcomes import OUTCOME, Outcome, Result, store_for_outcome
from lored.model.screen import Screen
from lored.model.stores import DEVICE, REPO, RULE_FILES
from lored.writer.records import WriteResult
from lored.writer.requests import Fields
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes, entry_id, reason_of


class OutcomeWrites(Writes):
    def mark(self, memory: Memory, result: Result, request: Fields, idempotency_key: str) -> Plan:
        """Plan to record an outcome. The memory does not change, so the caller needs no right to write to it."""
        if (status := memory.status_at(self._caller.now)) != ACTIVE:
            raise Conflict(f"{memory.address} is {status}, so it is not shown to anyone. There is nothing to mark.")
        screen = Screen()
        outcome = outcome_for(memory, result, reason_of(request, screen))
        store = self._router.own_store(memory.scope)
        id_ = entry_id(idempotency_key, [memory.id, outcome])

        def plan(draft: Draft) -> WriteResult:
            add_outcome(draft, memory, outcome, store, self._provenance, self._caller.now, id_)
            return WriteResult(memory, "confirmed" if result == "confirmed" else "marked", screen.masked)

        return plan


def outcome_for(memory: Memory, result: Result, note: str | None = None) -> Outcome:
    return Outcome(store_for_outcome(memory.store), body_checksum(memory), result, note)


def add_outcome(
    draft: Draft, memory: Memory, outcome: Outcome, store: str, by: Provenance, time: datetime, id_: str
) -> None:
    """Add an outcome once: to `store`, or to the device store if the memory is there or in a repository's file."""
    if not draft.locate_entry(id_):
        store = DEVICE if memory.store in (DEVICE, REPO, RULE_FILES) else store
        draft.add(store, memory.record, OUTCOME, outcome, by, time=time, id_=id_)
