"""The rules for noting what has come of a memory."""

from datetime import datetime

from lored.model.caller import Provenance
from lored.model.errors import Conflict
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, digest_of
from lored.model.outcomes import OUTCOME, Outcome, Result, store_named
from lored.model.screen import Screen
from lored.model.stores import DEVICE, REPO
from lored.writer.records import Written
from lored.writer.requests import Fields
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes, entry_id, reason_of


class OutcomeWrites(Writes):
    def mark(self, memory: Memory, result: Result, request: Fields, idempotency_key: str) -> Plan:
        """It changes nothing of the memory, so it needs no right to write where that is."""
        if (status := memory.status_at(self._caller.now)) != ACTIVE:
            raise Conflict(f"{memory.address} is {status}, so it is not shown to anyone. There is nothing to mark.")
        screen = Screen()
        outcome = outcome_for(memory, result, reason_of(request, screen))
        store, id_ = self._router.own_store(memory.scope), entry_id(idempotency_key, [memory.id, outcome])

        def plan(draft: Draft) -> Written:
            add_outcome(draft, memory, outcome, store, self._provenance, self._caller.now, id_)
            return Written(memory, "confirmed" if result == "confirmed" else "marked", screen.masked)

        return plan


def outcome_for(memory: Memory, result: Result, note: str | None = None) -> Outcome:
    return Outcome(store_named(memory.store), digest_of(memory), result, note)


def add_outcome(
    draft: Draft, memory: Memory, outcome: Outcome, store: str, by: Provenance, time: datetime, id_: str
) -> None:
    """`store` is where the caller's writes go. Of a memory that only this device has, nothing leaves it."""
    if not draft.locate_entry(id_):
        store = DEVICE if memory.store in (DEVICE, REPO) else store
        draft.add(store, memory.record, OUTCOME, outcome, by, time=time, id_=id_)
