"""Moving a memory from the scope of a merged branch to that of its repository."""

from msgspec.structs import replace

from lored.model.errors import Conflict
from lored.model.lifecycles import ACTIVE, ARCHIVED
from lored.model.memories import Change, Memory, MemoryStatus
from lored.model.stores import is_team
from lored.writer.changes import change_to_copy, with_identity
from lored.writer.records import WriteResult, add_change, locate_key
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes


class BranchMergeWrites(Writes):
    def move_to_repository(self, memory: Memory, reason: str | None) -> Plan:
        """Plan the move, keeping the store and the author. If the repository has the key, that memory is revised."""
        scope = f"repo::{memory.scope.split('::')[1]}"
        now = self._caller.now
        if is_team(memory.store):
            self._router.writable_team(memory.store, scope)

        def plan(draft: Draft) -> WriteResult:
            record, before = locate_key(draft, memory.store, memory.namespace, scope, memory.key, memory.written_in)
            if before and before.details.read_only:
                raise Conflict(f"{before.address} has the same key, and is read-only. Edit that one, or reject this.")
            if before and before.is_binding and not memory.is_binding:
                raise Conflict(f"{before.address} has the same key, and stops calls. Edit that one, or reject this.")
            change = change_to_copy(memory, before, {"status": MemoryStatus(ACTIVE)}, now)
            change = replace(change, text=memory.text, met=memory.recurrences, note=reason or "Its branch was merged.")
            change = with_identity(change, memory.namespace, before.scope if before else scope, memory.key)
            author = (memory.provenance or self._provenance).attributed_to(memory.written_in)
            after, _ = add_change(draft, memory.store, record, change, author, time=now)
            archival = Change(
                status=MemoryStatus(ARCHIVED, "It was moved to the repository.", f"{scope}::{memory.key}")
            )
            add_change(draft, memory.store, memory.record, archival, self._provenance, time=now)
            return WriteResult(after, "revised" if before else "created", [])

        return plan
