"""The writes that verdicts on the inbox's items about memories stand for. Each function returns an `Action`."""

from collections.abc import Sequence
from typing import Literal

from lored.callers.call import Call
from lored.memories.remember import receipt
from lored.memories.revise import change
from lored.model.lifecycles import WAITING
from lored.model.memories import Memory
from lored.model.screen import Screen
from lored.review.pending import Action, Answer, current, forced, revise, save_text, step_of
from lored.writer.branch_merge import BranchMergeWrites
from lored.writer.requests import Fields, Revise
from lored.writer.revising import RevisionWrites
from lored.writer.writes import reason_of


def give_verdict(memory: Memory, verdict: Literal["approve", "reject", "confirm"]) -> Action:
    return lambda call, answer: revise(call, Revise(id=memory.id, action=verdict, reason=answer.reason))


def archive(memory: Memory) -> Action:
    return lambda call, answer: revise(call, forced(memory, answer, action="archive"))


def mark_reviewed(memory: Memory) -> Action:
    return lambda call, answer: revise(call, forced(memory, answer, action="reviewed", review_by=answer.review_by))


def edit_proposal(memory: Memory, verdict: Literal["approve", "reject"]) -> Action:
    """Give the verdict on a memory's proposals, and make the person's text the one that is served."""

    async def action(call: Call, answer: Answer) -> list[str]:
        edit = forced(memory, answer, text=answer.text)
        decide = give_verdict(memory, verdict)
        if memory.status == WAITING:
            # The edit joins the proposals. It comes first, so that the text that it replaces is never served or synced.
            result = await change(call, edit)
            return await decide(call, answer) if result.memory.proposals else (await receipt(call, result)).notices
        # Here the edit comes last, or the proposed text would replace it. It is tried first in case it is refused.
        call.writer.rehearse(call.writes(RevisionWrites).revise(memory, edit, call.origin.idempotency_key))
        notices = await decide(call, answer)
        result = await change(call, edit)
        if result.outcome == "proposed":
            # The store reviews every change, and this is that review.
            return notices + await give_verdict(memory, "approve")(step_of(call, "edit"), answer)
        return notices + (await receipt(call, result, edit)).notices

    return action


def edit_conflict(memory: Memory) -> Action:
    async def action(call: Call, answer: Answer) -> list[str]:
        notices = await save_text(call, memory, answer)
        if current(call, memory).conflicts:
            notices += await give_verdict(memory, "approve")(call, answer)
        return notices

    return action


def merge_into(best: Memory, others: Sequence[Memory]) -> Action:
    async def action(call: Call, answer: Answer) -> list[str]:
        notices = []
        for other in others:
            merge = Revise(id=other.id, action="merge", other=best.id, reason=answer.reason, force=True)
            notices += await revise(call, merge)
        return notices

    return action


def keep_apart(memories: Sequence[Memory]) -> Action:
    """Record for each pair that the two are compatible: on the first, and on the second if it has another verdict."""

    async def action(call: Call, answer: Answer) -> list[str]:
        notices = []
        for number, memory in enumerate(memories):
            earlier = [other for other in memories[:number] if other.record in memory.verdicts]
            if verdicts := {other.record: "compatible" for other in (*earlier, *memories[number + 1 :])}:
                notices += await _set_fields(call, memory, answer, verdicts=verdicts)
        return notices

    return action


def dismiss(memory: Memory, finding: str) -> Action:
    async def action(call: Call, answer: Answer) -> list[str]:
        dismissed = sorted({*current(call, memory).details.dismissed, finding})
        return await _set_fields(call, memory, answer, details={"dismissed": dismissed})

    return action


def move_to_repository(memory: Memory) -> Action:
    async def action(call: Call, answer: Answer) -> list[str]:
        reason = reason_of(Fields(reason=answer.reason), Screen())
        await call.writer.submit(call.writes(BranchMergeWrites).move_to_repository(current(call, memory), reason))
        return []

    return action


async def _set_fields(call: Call, memory: Memory, answer: Answer, **fields: object) -> list[str]:
    """Set fields that no request has."""
    plan = call.writes(RevisionWrites).revise(
        memory, forced(memory, answer), call.origin.idempotency_key, None, **fields
    )
    return (await receipt(call, await call.writer.submit(plan))).notices
