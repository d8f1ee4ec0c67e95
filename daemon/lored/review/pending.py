"""An inbox item together with what each verdict on it writes.

To add a kind of item, name it in `InboxKind`, write a function that yields a `Pending` for each such item, and call it
in `listing.main_items`. Listing, filtering, deciding many at once and undoing then work for it, whichever stores its
actions write to.
"""

import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from lored.callers.call import Call
from lored.memories.remember import receipt
from lored.memories.revise import change
from lored.model.entries import derive_id
from lored.model.inbox_item import Choice, InboxItem, InboxKind, Side
from lored.model.memories import Memory
from lored.recall.addresses import find
from lored.writer.requests import Revise


class Answer(NamedTuple):
    """What a person may give with a verdict."""

    reason: str | None = None
    text: str | None = None
    review_by: str | None = None


# Makes a verdict's writes, and returns notices for the person.
Action = Callable[[Call, Answer], Awaitable[list[str]]]


class Option(NamedTuple):
    """A verdict's words beside its action, so that what is shown and what is done come from one place."""

    label: str
    effect: str
    action: Action

    @property
    def choice(self) -> Choice:
        return Choice(self.label, self.effect)


class Pending(NamedTuple):
    item: InboxItem
    approve: Action
    reject: Action
    edit: Action | None = None
    # The memories that the item shows. It cannot be decided once one of them has changed.
    memories: tuple[Memory, ...] = ()
    # The name of the lint rule, if the item is a finding.
    finding: str | None = None


def about_memory(
    kind: InboxKind,
    heading: str,
    memory: Memory,
    reasons: list[str],
    approve: Option,
    reject: Option,
    *,
    edit: Option | None = None,
    editable: str | None = None,
    others: Sequence[Memory] = (),
    sides: Sequence[Side] = (),
    id_parts: Sequence[str] = (),
) -> Pending:
    """Build an item about a memory. Unless `edit` is given, an edit saves the new text and then approves."""
    # The id changes with the memories, so that a decision cannot apply to a version that the person has not seen.
    # A proposal's or a conflict's alternatives are not part of the memory, so any new revision changes such an id.
    version = [str(memory.revisions), memory.digest] if kind in ("proposal", "conflict") else [version_of(memory)]
    id_ = derive_id(kind, memory.id, *version, *map(version_of, others), *id_parts, digits=20)
    edit = edit or _edit_then(memory, approve, "The first" if others else f"The {memory.kind}")
    item = InboxItem(
        id=id_,
        kind=kind,
        text=memory.body,
        reasons=reasons,
        source=f"{memory.store}:{memory.address}",
        heading=heading,
        approve=approve.choice,
        reject=reject.choice,
        scope=memory.scope,
        memory=memory.id,
        memory_kind=memory.kind,
        sides=tuple(sides),
        editable=editable or memory.text,
        edit=edit.choice,
    )
    return Pending(item, approve.action, reject.action, edit.action, (memory, *others))


def version_of(memory: Memory) -> str:
    """A digest of what a person decides on. Dismissing one finding on a memory leaves its other items as they are."""
    shown = replace(memory, details=replace(memory.details, dismissed=()))
    return derive_id(memory.id, shown.digest, memory.status, *memory.proposals, *memory.conflicts)


def current(call: Call, memory: Memory) -> Memory:
    return find(call.index.rows, call.caller, memory.id).memory()


def step_of(call: Call, step: str) -> Call:
    """The call with an idempotency key of its own, so that a second write to a memory is not taken for a retry."""
    origin = dataclasses.replace(call.origin, idempotency_key=f"{call.origin.idempotency_key} {step}")
    return dataclasses.replace(call, origin=origin)


def forced(memory: Memory, answer: Answer, **fields: Any) -> Revise:
    """A decision in review overrides a read-only pin, and is recorded as an override."""
    return Revise(id=memory.id, reason=answer.reason or "Decided in review.", force=True, **fields)


async def revise(call: Call, revision: Revise) -> list[str]:
    return (await receipt(call, await change(call, revision), revision)).notices


async def save_text(call: Call, memory: Memory, answer: Answer) -> list[str]:
    return await revise(call, forced(memory, answer, text=answer.text))


def _edit_then(memory: Memory, approve: Option, subject: str) -> Option:
    async def action(call: Call, answer: Answer) -> list[str]:
        return await save_text(call, memory, answer) + await approve.action(call, answer)

    return Option("Approve this text", f"{subject} gets your text. {approve.effect}", action)
