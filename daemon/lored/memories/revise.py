"""The `revise` operation: one action, on one memory or several."""

from msgspec.structs import replace

from lored.callers.call import Call
from lored.memories.remember import Receipt, receipt, surroundings
from lored.model.errors import Conflict, Forbidden, Invalid, LoreError, Unavailable
from lored.model.hidden import has_marks
from lored.model.lifecycles import REJECTED
from lored.model.memories import Memory
from lored.model.outcomes import Result
from lored.model.secrets import mask
from lored.recall.addresses import find
from lored.recall.ledger import Ledger
from lored.staleness.service import StalenessChecks
from lored.writer.guards import Around
from lored.writer.outcomes import OutcomeWrites
from lored.writer.records import HIDDEN_CHARACTERS_MESSAGE, WriteResult
from lored.writer.requests import Revise
from lored.writer.revising import RevisionWrites
from lored.writer.verdicts import VerdictWrites

_FOR_A_VERDICT = ("cwd", "id", "also", "action", "reason")
_RESULTS: dict[str, Result] = {"helpful": "helpful", "wrong": "wrong", "confirm": "confirmed"}


async def revise(call: Call, request: Revise) -> Receipt:
    """One id that fails does not stop the others."""
    receipts, failed = list[Receipt](), dict[str, LoreError]()
    for address in dict.fromkeys(filter(None, map(str.strip, [request.id, *request.also]))) or [request.id]:
        try:
            one = replace(request, id=address, also=[])
            receipts.append(await receipt(call, await change(call, one), one))
        except Unavailable:
            raise
        except LoreError as error:
            failed[address] = error
    if not receipts:
        raise next(iter(failed.values()))
    return replace(
        receipts[0], also=receipts[1:], failed={mask(id_).text: mask(str(why)).text for id_, why in failed.items()}
    )


async def change(call: Call, request: Revise) -> WriteResult:
    key = call.origin.idempotency_key
    if request.text or request.action == "confirm":
        call.service(StalenessChecks).notice_write(call.caller.place)
    memory = find(call.index.rows, call.caller, request.id).memory()
    if request.action in ("approve", "reject", *_RESULTS) or (
        request.action == "restore" and memory.status == REJECTED
    ):
        if request != Revise(**{name: getattr(request, name) for name in _FOR_A_VERDICT}):
            raise Invalid(f"`{request.action}` takes only a `reason` here. Edit it in a call of its own.")
        if result := _RESULTS.get(request.action):
            return await call.writer.submit(call.writes(OutcomeWrites).mark(memory, result, request, key))
        return await call.writer.submit(
            call.writes(VerdictWrites).decide(memory, request, key, approve=request.action != "reject")
        )
    request, around = await surroundings(call, request)
    other, revisions = around.referred.get(request.other or ""), call.writes(RevisionWrites)
    if other and request.action == "merge":
        return await _merge(call, memory, other, request, around)
    if memory.details.marked and request.action == "edit" and call.caller.kind == "person":
        return await _unmark(call, memory, request, around)
    written = await call.writer.submit(revisions.revise(memory, request, key, around))
    if other and request.action == "compare" and memory.record in other.verdicts:
        # The pair has one verdict, whichever way round it was given.
        turned = replace(request, id=other.id, other=memory.id)
        await call.writer.submit(revisions.revise(other, turned, key, Around({memory.id: memory})))
    if request.text is not None:
        call.service(Ledger).note_saved(call.caller, written.memory)
    return written


async def _unmark(call: Call, memory: Memory, request: Revise, around: Around) -> WriteResult:
    """An edit that leaves no mark in the text or the title is an approval too."""
    still = has_marks(f"{request.text or memory.text} {request.title or memory.own_title}")
    key, submit = call.origin.idempotency_key, call.writer.submit
    written = await submit(
        call.writes(RevisionWrites).revise(memory, request, key, around, details={"marked": still or None})
    )
    if still or not written.memory.proposals:
        return replace(written, waits=written.waits and HIDDEN_CHARACTERS_MESSAGE)
    return await submit(call.writes(VerdictWrites).decide(written.memory, Revise(id=memory.id), key, approve=True))


async def _merge(call: Call, going: Memory, staying: Memory, request: Revise, around: Around) -> WriteResult:
    """The one that goes is archived with its history, and the one that stays takes its tags and its count."""
    if (going.store, going.namespace, going.audience) != (staying.store, staying.namespace, staying.audience):
        raise Conflict("Those two differ in store, namespace or audience, so a merge would take one from its readers.")
    if staying.details.read_only and not (request.force and request.reason):
        raise Forbidden(f"{staying.address} is read-only. To merge into it all the same, send `force` and a `reason`.")
    revisions, key = call.writes(RevisionWrites), call.origin.idempotency_key
    request = replace(request, reason=request.reason or f"It was merged into {staying.address}.")
    written = await call.writer.submit(revisions.revise(going, request, key, around))
    if written.memory.successor == staying.address and going.record not in staying.details.merged:
        gains = {"tags": tuple(sorted({*staying.tags, *going.tags})), "met": going.recurrences}
        merged = {"merged": sorted({*staying.details.merged, going.record})}
        taking = Revise(id=staying.id, reason=f"{going.address} was merged into it.", force=request.force)
        await call.writer.submit(revisions.revise(staying, taking, key, None, details=merged, **gains))
    return written
