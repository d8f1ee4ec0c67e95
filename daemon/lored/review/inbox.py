"""The inbox items that are about memories. Items are computed each time, and only decisions on them are stored."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.caller import Provenance
from lored.model.details import PROSE_FIELDS, Details
from lored.model.entries import derive_id
from lored.model.inbox_item import InboxItem, InboxKind, Side
from lored.model.lifecycles import ACTIVE, WAITING
from lored.model.memories import Change, Memory, short_id
from lored.model.resolving import changes_in, conflict_alternatives
from lored.review.differences import teams_version
from lored.review.grooming import Report

# The details that `Memory.body` leaves out. The item for a proposed memory shows them among its `reasons`.
_OTHER_DETAILS = [name for name in Details.__struct_fields__ if name not in PROSE_FIELDS]


class AboutMemory(NamedTuple):
    item: InboxItem
    memory: Memory
    # The memories that contradict or duplicate `memory`.
    others: tuple[Memory, ...] = ()
    # The name of the lint rule, if the item is a finding.
    finding: str | None = None


def waiting(rows: Rows, selection: Selection, today: date, limit: int = -1) -> Iterator[AboutMemory]:
    """Yield all items but duplicates and lint findings. The cost grows with their number, not with the store's size."""
    seen_pairs = set[frozenset[str]]()
    for row in rows.select(replace(selection, statuses=None, waiting=True), limit=limit):
        memory = row.memory()
        if memory.proposals:
            yield _proposal(rows, memory)
        elif memory.conflicts:
            yield _conflict(rows, memory)
        if memory.status_at(datetime.fromtimestamp(selection.now, UTC)) == ACTIVE:
            yield from _failing_or_merged(memory)
        if team := teams_version(rows, selection, memory):
            yield AboutMemory(
                _item("difference", memory, [], team.digest, other=Side(team.address, team.text)), memory, (team,)
            )
        for other in _contradicting(rows, selection, memory):
            if (pair := frozenset({memory.id, other.id})) not in seen_pairs:
                seen_pairs.add(pair)
                claim = f'It contradicts {short_id(other.id)}: "{other.text}"'
                reasons = [f"{claim} To approve archives that; to reject, this."]
                item = _item("contradiction", memory, reasons, other.id, other=Side(other.address, other.text))
                yield AboutMemory(item, memory, (other,))
    for row in rows.select(replace(selection, due_by=str(today)), limit=limit):
        memory = row.memory()
        day = memory.details.review_by
        reason = f"Its review was due on {day}. To approve says that it still holds; to reject archives it."
        yield AboutMemory(_item("overdue", memory, [reason]), memory)


def items_in_report(rows: Rows, selection: Selection, report: Report, limit: int) -> Iterator[AboutMemory]:
    for cluster in report.clusters[:limit]:
        members = memories_with_ids(rows, selection, cluster.ids)
        if len(members) > 1:
            best, *others = members
            reasons = [f'{short_id(other.id)} says: "{other.text}"' for other in others[:5]]
            reasons.append(f"To approve merges {len(others)} into this one; to reject keeps them all.")
            item = _item("duplicate", best, reasons, *cluster.ids, other=Side(others[0].address, others[0].text))
            yield AboutMemory(item, best, tuple(others))
    for finding in report.findings[:limit]:
        for memory in memories_with_ids(rows, selection, [finding.id]):
            reason = f"{finding.message} To approve keeps it as it is; to reject archives it."
            yield AboutMemory(_item("finding", memory, [reason], finding.rule), memory, finding=finding.rule)


def memories_with_ids(rows: Rows, selection: Selection, ids: list[str]) -> list[Memory]:
    return [row.memory() for id_ in ids for row in rows.select(replace(selection, id_prefix=id_)) if row.id == id_]


def _item(kind: InboxKind, memory: Memory, reasons: list[str], *id_parts: str, other: Side | None = None) -> InboxItem:
    # The id changes with the memory, so that a decision cannot apply to a version that the person has not seen.
    id_ = derive_id(kind, memory.id, str(memory.revisions), memory.digest, *id_parts, digits=20)
    label = "As it is" if kind in ("proposal", "conflict") else memory.address
    sides = (Side(label, memory.text), other) if other else ()
    editable = other.text if other and kind == "proposal" else memory.text
    return InboxItem(id_, kind, memory.body, reasons, f"{memory.store}:{memory.address}", memory.id, sides, editable)


def _failing_or_merged(memory: Memory) -> Iterator[AboutMemory]:
    if (outcomes := memory.outcomes).failing:
        counts = {"failed in": outcomes.failed, "was marked wrong in": outcomes.wrong}
        events = [f"{what} {count} {'sessions' if count > 1 else 'session'}" for what, count in counts.items() if count]
        consequence = ", and is no longer shown" if memory.is_silenced else ""
        reasons = [f"It {' and '.join(events)}{consequence}."]
        if outcomes.note:
            reasons.append(f'The last reason given: "{outcomes.note}"')
        yield AboutMemory(_item("failing", memory, [*reasons, "To approve keeps it; to reject archives it."]), memory)
    elif memory.awaits_branch_promotion:
        reason = "Its branch is merged. To approve moves it to the repository; to reject leaves it on the branch."
        yield AboutMemory(_item("merged", memory, [reason]), memory)


def _proposal(rows: Rows, memory: Memory) -> AboutMemory:
    history = changes_in(rows.history(memory.store, memory.record))
    proposals = [(entry, change) for entry, change in history if entry.id in memory.proposals]
    reasons = []
    for number, (entry, change) in enumerate(proposals):
        if number == 0 and memory.status == WAITING:
            # The first proposal creates the memory, whose text the item shows anyway.
            fields = _describe(replace(change, text=UNSET, kind=UNSET, details={}))
            what = f"this {memory.kind}, with {fields}" if fields else f"this {memory.kind}"
            details = memory.details.format_lines(*_OTHER_DETAILS)
        else:
            what, details = _describe(change), []
        reasons += [f"{_author(entry.caller)} proposes {what}.", *filter(None, [change.note]), *details]
    other = _other_side("As proposed", memory, [change for _, change in proposals])
    return AboutMemory(_item("proposal", memory, reasons, other=other), memory)


def _conflict(rows: Rows, memory: Memory) -> AboutMemory:
    changes = conflict_alternatives(memory, rows.history(memory.store, memory.record))
    what = ", ".join(dict.fromkeys("the approval" if change.approves else _describe(change) for change in changes))
    how = "approved and rejected" if "review" in memory.conflicts else "changed twice"
    reason = f"It was {how} at once. To approve keeps it as it is, {memory.status}; to reject takes {what}."
    other = _other_side("The other version", memory, changes)
    return AboutMemory(_item("conflict", memory, [reason], other=other), memory)


def _other_side(label: str, memory: Memory, changes: list[Change]) -> Side | None:
    texts = [change.text for change in changes if change.text is not UNSET]
    return Side(label, texts[-1]) if texts and texts[-1] != memory.text else None


def _contradicting(rows: Rows, selection: Selection, memory: Memory) -> Iterator[Memory]:
    for record, verdict in memory.verdicts.items():
        if verdict == "contradicts" and memory.status == ACTIVE:
            yield from (row.memory() for row in rows.select(replace(selection, id_prefix=record), limit=1))


def _author(origin: Provenance | None) -> str:
    if origin is None:
        return "Lore"
    return origin.user or origin.host or ("A person" if origin.kind == "person" else "Lore")


def _describe(change: Change) -> str:
    """List what a change sets, in words such as `the title Ports, no expiry`."""
    parts = [] if change.text is UNSET else [f'the text "{change.text}"']
    if change.status is not UNSET:
        why = ", ".join(filter(None, [change.status.reason, change.status.successor]))
        parts.append(f"the status {change.status.state}" + (f" ({why})" if why else ""))
    tags = " ".join(("+" if is_added else "-") + tag for tag, is_added in change.tags.items())
    fields = {name: getattr(change, name) for name in ("title", "kind", "paths", "audience")} | change.details
    fields.pop("ended", None)
    fields |= {"expiry": change.expiry and change.expiry.at.date(), "tags": tags or UNSET}
    return ", ".join(parts + [_describe_field(name, value) for name, value in fields.items() if value is not UNSET])


def _describe_field(name: str, value: object) -> str:
    name = name.replace("_", " ")
    if value is True:
        return name
    text = "; ".join(value) if isinstance(value, tuple | list) else value
    return f"the {name} {text}" if value else f"no {name}"
