"""The `revise` operation: one action, on one memory or several."""

from msgspec.structs import replace

from lored.callers.call import Call
from lored.memories.remember import Receipt, prepare, receipt
from lored.model import limits
from lored.model.errors import Conflict, Forbidden, Invalid, LoreError, Unavailable
from lored.model.hidden import has_marks
from lored.model.lifecycles import REJECTED
from lored.model.memories import Memory
from lored.model.outcomes import Result
from lored.model.secrets import mask
from lored.model.stores import is_team
from lored.recall.addresses import find, original_of
from lored.recall.ledger import Ledger
from lored.staleness.service import StalenessChecks
from lored.writer.guards import Around
from lored.writer.outcomes import OutcomeWrites
from lored.writer.records import HIDDEN_CHARACTERS_MESSAGE, WriteResult
from lored.writer.requests import Revise
from lored.writer.revising import RevisionWrites
from lored.writer.sharing import SharingWrites
from lored.writer.verdicts import VerdictWrites
from lored.writer.writes import Plan

_VERDICT_FIELDS = ("cwd", "id", "also", "action", "reason")
_RESULTS: dict[str, Result] = {"helpful": "helpful", "wrong": "wrong", "confirm": "confirmed"}


async def revise(call: Call, request: Revise) -> Receipt:
    """Apply the action to each id, even if it fails for some. Raises only if it fails for all."""
    receipts: list[Receipt] = []
    errors: dict[str, LoreError] = {}
    for address in dict.fromkeys(filter(None, map(str.strip, [request.id, *request.also]))) or [request.id]:
        try:
            single = replace(request, id=address, also=[])
            receipts.append(await receipt(call, await change(call, single), single))
        except Unavailable:
            raise
        except LoreError as error:
            errors[address] = error
    if not receipts:
        raise next(iter(errors.values()))
    failed = {mask(address).text: mask(str(error)).text for address, error in errors.items()}
    return replace(receipts[0], also=receipts[1:], failed=failed)


async def change(call: Call, request: Revise) -> WriteResult:
    """Apply the request's action to the one memory that `request.id` names."""
    key = call.origin.idempotency_key
    if request.text or request.action == "confirm":
        call.service(StalenessChecks).notice_write(call.caller.place)
    memory = find(call.index.rows, call.caller, request.id).memory()
    undoes_rejection = request.action == "restore" and memory.status == REJECTED
    if undoes_rejection or request.action in ("approve", "reject", *_RESULTS):
        return await call.writer.submit(_plan_verdict(call, memory, request))
    request, around = await prepare(call, request)
    other = around.referred.get(request.other or "")
    if other and request.action == "merge":
        return await _merge(call, memory, other, request, around)
    if memory.details.marked and request.action == "edit" and call.caller.kind == "person":
        return await _edit_marked(call, memory, request, around)
    if is_team(memory.store) and (request.action == "unpin" or request.pinned is False):
        was_pinned, memory = memory.details.pinned, await _without_own_pin(call, memory)
        if request.action == "unpin" and was_pinned and not memory.details.pinned:
            return WriteResult(memory, "unpinned", [])
    revisions = call.writes(RevisionWrites)
    written = await call.writer.submit(revisions.revise(memory, request, key, around))
    if other and request.action == "compare" and memory.record in other.verdicts:
        # The other memory holds an earlier verdict on this pair. Update it too, so that the two agree.
        mirrored = replace(request, id=other.id, other=memory.id)
        await call.writer.submit(revisions.revise(other, mirrored, key, Around({memory.id: memory})))
    if request.text is not None:
        call.service(Ledger).note_saved(call.caller, written.memory)
    return written


async def _without_own_pin(call: Call, team: Memory) -> Memory:
    """Remove the pin that the user had on a memory when they handed it over. Return the team's memory without it."""
    own = original_of(call.index.rows, call.caller, team)
    if not (own and own.details.pinned):
        return team
    if own.details.read_only and call.caller.kind != "person":
        raise Forbidden(f"{team.address} is read-only, so only the user can unpin it.")
    await call.writer.submit(call.writes(SharingWrites).remove_own_pin(own))
    return find(call.index.rows, call.caller, team.id).memory()


def _plan_verdict(call: Call, memory: Memory, request: Revise) -> Plan:
    key = call.origin.idempotency_key
    if request != Revise(**{name: getattr(request, name) for name in _VERDICT_FIELDS}):
        raise Invalid(f"`{request.action}` takes only a `reason` here. Edit it in a call of its own.")
    if result := _RESULTS.get(request.action):
        return call.writes(OutcomeWrites).mark(memory, result, request, key)
    return call.writes(VerdictWrites).decide(memory, request, key, approve=request.action != "reject")


async def _edit_marked(call: Call, memory: Memory, request: Revise, around: Around) -> WriteResult:
    """Edit a memory in which hidden characters were marked. An edit that removes all the marks also approves it."""
    key = call.origin.idempotency_key
    is_marked = has_marks(f"{request.text or memory.text} {request.title or memory.own_title}")
    plan = call.writes(RevisionWrites).revise(memory, request, key, around, details={"marked": is_marked or None})
    written = await call.writer.submit(plan)
    if is_marked or not written.memory.proposals:
        return replace(written, waits=written.waits and HIDDEN_CHARACTERS_MESSAGE)
    approval = call.writes(VerdictWrites).decide(written.memory, Revise(id=memory.id), key, approve=True)
    return await call.writer.submit(approval)


async def _merge(call: Call, source: Memory, target: Memory, request: Revise, around: Around) -> WriteResult:
    """Archive `source` with its history, and add its tags, its cues and its count of recurrences to `target`."""
    if (source.store, source.namespace, source.audience) != (target.store, target.namespace, target.audience):
        raise Conflict("Those two differ in store, namespace or audience, so some readers would lose one. Keep both.")
    if target.details.read_only and not (request.force and request.reason):
        raise Forbidden(f"{target.address} is read-only. To merge into it all the same, use `force` and `reason`.")
    revisions = call.writes(RevisionWrites)
    key = call.origin.idempotency_key
    request = replace(request, reason=request.reason or f"It was merged into {target.address}.")
    written = await call.writer.submit(revisions.revise(source, request, key, around))
    if written.memory.successor == target.address and source.record not in target.details.merged:
        gains = {"tags": tuple(sorted({*target.tags, *source.tags})), "met": source.recurrences}
        cues = list(dict.fromkeys(target.details.cues + source.details.cues))[: limits.CUES]
        merged = {"merged": sorted({*target.details.merged, source.record}), "cues": cues or None}
        update = Revise(id=target.id, reason=f"{source.address} was merged into it.", force=request.force)
        await call.writer.submit(revisions.revise(target, update, key, None, details=merged, **gains))
    return written
