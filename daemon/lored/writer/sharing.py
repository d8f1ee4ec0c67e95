"""The rules for promoting a memory, and for deciding on what waits in one."""

from typing import Literal

from msgspec import UNSET
from msgspec.structs import replace

from lored.model.caller import Caller
from lored.model.entries import derive_id
from lored.model.errors import Conflict
from lored.model.memories import MEMORY, Change, Memory, Status
from lored.writer.changes import change_for, over, with_identity
from lored.writer.memories import Plan, Written
from lored.writer.provenance import provenance_of
from lored.writer.records import add_change, holder, resolved
from lored.writer.routing import Route
from lored.writer.writer import Draft


def promotion(memory: Memory, route: Route, caller: Caller) -> Plan:
    """A copy of its present text. Earlier revisions stay behind, and so do later ones."""

    def plan(draft: Draft) -> Written:
        record, before = holder(draft, route.store, route.namespace, memory.scope, memory.key)
        # The same on each of the user's devices. A purge of the copy makes room for another.
        purged = str(draft.history(route.store, record).purged_at)
        id_ = derive_id(
            "promotion", route.store, record, memory.record, memory.digest, _last_change(draft, memory), purged
        )
        change = change_for(before, over(memory, {}), caller.now, renew=False)
        if before and (change == Change() or draft.locate_entry(id_)):
            return Written(before, "unchanged", [])
        # With its text, so that the copy stands without what a purge or a rejection takes from under it.
        change = replace(change, text=memory.text, source=memory.record, met=0 if before else 1)
        change = with_identity(change, route.namespace, before.scope if before else memory.scope, memory.key)
        provenance = (
            memory.provenance if memory.provenance and memory.provenance.kind != "file" else provenance_of(caller)
        )
        after, proposed = add_change(draft, route.store, record, change, provenance, time=caller.now, id_=id_)
        return Written(after, "proposed" if proposed else "revised" if before else "created", [])

    return plan


def _last_change(draft: Draft, memory: Memory) -> str:
    """So that going back to an earlier text can be promoted too."""
    return next(
        (its.id for its in reversed(draft.history(memory.store, memory.record).whole) if "text" in its.body), ""
    )


def publication(memory: Memory, caller: Caller) -> Plan:
    def plan(draft: Draft) -> Written:
        change = Change(published=True)
        draft.add(memory.store, memory.record, MEMORY, change, provenance_of(caller), time=caller.now)
        return Written(resolved(draft, memory.store, memory.record), "revised", [], publish=True)

    return plan


def verdict(memory: Memory, decision: Literal["approve", "reject"], caller: Caller, rival: Change | None) -> Plan:
    """On its proposals, or else on its conflict: to approve keeps what is served, and to reject takes the `rival`."""

    def plan(draft: Draft) -> Written:
        now = resolved(draft, memory.store, memory.record)
        if (now.proposals, now.revisions) != (memory.proposals, memory.revisions):
            raise Conflict(f"{memory.address} was changed meanwhile. Look at `lorectl review` again.")
        changes = [Change(approves=id_) if decision == "approve" else Change(rejects=id_) for id_ in now.proposals]
        if not changes:
            settled = Change(
                text=now.text if "text" in now.conflicts else UNSET,
                status=Status(now.status, now.reason, now.successor) if "status" in now.conflicts else UNSET,
            )
            changes = [
                with_identity(rival if rival and decision == "reject" else settled, now.namespace, now.scope, now.key)
            ]
        for change in changes:
            draft.add(memory.store, memory.record, MEMORY, change, provenance_of(caller), time=caller.now)
        return Written(resolved(draft, memory.store, memory.record), "revised", [])

    return plan
