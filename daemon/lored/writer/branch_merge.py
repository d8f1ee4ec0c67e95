"""The rules for moving a merged branch's memory to its repository."""

from msgspec.structs import replace

from lored.model.errors import Conflict
from lored.model.lifecycles import ACTIVE, ARCHIVED, REJECTED
from lored.model.memories import Change, Memory, Status
from lored.model.stores import is_team
from lored.writer.changes import change_for, over, with_identity
from lored.writer.records import Written, add_change, holder
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes


class Landings(Writes):
    def land(self, memory: Memory, reason: str | None) -> Plan:
        """It stays in its store, and keeps its author. One with its key there, which it has shadowed, is revised."""
        scope, now, store = f"repo::{memory.scope.split('::')[1]}", self._caller.now, memory.store
        if is_team(store):
            self._router.writable(store, scope)

        def plan(draft: Draft) -> Written:
            record, before = holder(draft, store, memory.namespace, scope, memory.key, memory.written_in)
            if before and before.details.read_only:
                raise Conflict(f"{before.address} has the same key, and is read-only. Edit that one, or reject this.")
            base = before if before and before.status != REJECTED else None
            change = change_for(base, over(memory, {"status": Status(ACTIVE)}), now, renew=False)
            change = replace(change, text=memory.text, met=memory.recurrences, note=reason or "Its branch was merged.")
            change = with_identity(change, memory.namespace, before.scope if before else scope, memory.key)
            author = (memory.provenance or self._provenance).from_within(memory.written_in)
            after, _ = add_change(draft, store, record, change, author, time=now)
            moved = Change(status=Status(ARCHIVED, "It was moved to the repository.", f"{scope}::{memory.key}"))
            add_change(draft, store, memory.record, moved, self._provenance, time=now)
            return Written(after, "revised" if before else "created", [])

        return plan
