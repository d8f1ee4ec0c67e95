"""What waits for a person among memories. It is computed, and only the decisions are entries."""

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
from lored.review.grooming import Report

_BACKGROUND = [name for name in Details.__struct_fields__ if name not in PROSE_FIELDS]


class AboutMemory(NamedTuple):
    item: InboxItem
    memory: Memory
    # Those that contradict or repeat it.
    others: tuple[Memory, ...] = ()
    finding: str | None = None


def waiting(rows: Rows, selection: Selection, today: date, limit: int = -1) -> Iterator[AboutMemory]:
    """All but what only a look at every memory finds. Its cost follows how many there are."""
    pairs = set[frozenset[str]]()
    for row in rows.select(replace(selection, statuses=None, waiting=True), limit=limit):
        memory = row.memory()
        if memory.proposals or memory.conflicts:
            yield (_proposal if memory.proposals else _conflict)(rows, memory)
        if memory.status_at(datetime.fromtimestamp(selection.now, UTC)) == ACTIVE:
            yield from _judged(memory)
        for other in _contradicting(rows, selection, memory):
            if (pair := frozenset({memory.id, other.id})) not in pairs:
                pairs.add(pair)
                reason = (
                    f'It contradicts {short_id(other.id)}: "{other.text}" To approve archives that; to reject, this.'
                )
                yield AboutMemory(
                    _item("contradiction", memory, [reason], other.id, other=Side(other.address, other.text)),
                    memory,
                    (other,),
                )
    for row in rows.select(replace(selection, due_by=str(today)), limit=limit):
        due = (memory := row.memory()).details.review_by
        reason = f"Its review was due on {due}. To approve says that it still holds; to reject archives it."
        yield AboutMemory(_item("overdue", memory, [reason]), memory)


def findings(rows: Rows, selection: Selection, report: Report, limit: int) -> Iterator[AboutMemory]:
    for cluster in report.clusters[:limit]:
        if len(members := [its for id_ in cluster.ids if (its := with_id(rows, selection, id_))]) > 1:
            kept, *others = members
            reasons = [f'{short_id(its.id)} says: "{its.text}"' for its in others[:5]]
            reasons.append(f"To approve merges {len(others)} into this one; to reject keeps them all.")
            yield AboutMemory(
                _item("duplicate", kept, reasons, *cluster.ids, other=Side(others[0].address, others[0].text)),
                kept,
                tuple(others),
            )
    for finding in report.findings[:limit]:
        if memory := with_id(rows, selection, finding.id):
            reason = f"{finding.message} To approve keeps it as it is; to reject archives it."
            yield AboutMemory(_item("finding", memory, [reason], finding.rule), memory, finding=finding.rule)


def with_id(rows: Rows, selection: Selection, id_: str) -> Memory | None:
    return next((row.memory() for row in rows.select(replace(selection, id_prefix=id_)) if row.id == id_), None)


def _item(kind: InboxKind, memory: Memory, reasons: list[str], *about: str, other: Side | None = None) -> InboxItem:
    """A verdict is on what was shown, so the id changes with the memory."""
    id_ = derive_id(kind, memory.id, str(memory.revisions), memory.digest, *about, digits=20)
    sides = (
        (Side("As it is" if kind in ("proposal", "conflict") else memory.address, memory.text), other) if other else ()
    )
    editable = other.text if other and kind == "proposal" else memory.text
    return InboxItem(id_, kind, memory.body, reasons, f"{memory.store}:{memory.address}", memory.id, sides, editable)


def _judged(memory: Memory) -> Iterator[AboutMemory]:
    if (outcomes := memory.outcomes).failing:
        counts = {"failed in": outcomes.failed, "was marked wrong in": outcomes.wrong}
        told = " and ".join(f"{what} {count} session{'s' * (count > 1)}" for what, count in counts.items() if count)
        reasons = [f"It {told}" + ", and is no longer shown" * memory.is_silenced + "."]
        reasons += [f'The last reason given: "{outcomes.note}"'] * bool(outcomes.note)
        yield AboutMemory(_item("failing", memory, [*reasons, "To approve keeps it; to reject archives it."]), memory)
    elif memory.awaits_branch_promotion:
        reason = "Its branch is merged. To approve moves it to the repository; to reject leaves it on the branch."
        yield AboutMemory(_item("merged", memory, [reason]), memory)


def _proposal(rows: Rows, memory: Memory) -> AboutMemory:
    proposed = [
        pair for pair in changes_in(rows.history(memory.store, memory.record)) if pair[0].id in memory.proposals
    ]
    reasons = []
    for number, (entry, change) in enumerate(proposed):
        is_new = memory.status == WAITING and not number
        told = _told(replace(change, text=UNSET, kind=UNSET, details={}) if is_new else change)
        what = f"this {memory.kind}{f', with {told}' * bool(told)}" if is_new else told
        more = memory.details.format_lines(*_BACKGROUND) if is_new else []
        reasons += [f"{_who(entry.caller)} proposes {what}.", *filter(None, [change.note]), *more]
    other = _other("As proposed", memory, [change for _, change in proposed])
    return AboutMemory(_item("proposal", memory, reasons, other=other), memory)


def _conflict(rows: Rows, memory: Memory) -> AboutMemory:
    rivals = conflict_alternatives(memory, rows.history(memory.store, memory.record))
    told = ", ".join(dict.fromkeys("the approval" if its.approves else _told(its) for its in rivals))
    how = "approved and rejected" if "review" in memory.conflicts else "changed twice"
    reason = f"It was {how} at once. To approve keeps it as it is, {memory.status}; to reject takes {told}."
    return AboutMemory(_item("conflict", memory, [reason], other=_other("The other version", memory, rivals)), memory)


def _other(label: str, memory: Memory, changes: list[Change]) -> Side | None:
    texts = [its.text for its in changes if its.text is not UNSET]
    return Side(label, texts[-1]) if texts and texts[-1] != memory.text else None


def _contradicting(rows: Rows, selection: Selection, memory: Memory) -> Iterator[Memory]:
    for record, verdict in memory.verdicts.items() if memory.status == ACTIVE else ():
        if verdict == "contradicts":
            yield from (row.memory() for row in rows.select(replace(selection, id_prefix=record), limit=1))


def _who(origin: Provenance | None) -> str:
    return (origin and (origin.user or origin.host)) or ("A person" if origin and origin.kind == "person" else "Lore")


def _told(change: Change) -> str:
    parts = [f'the text "{change.text}"'] * (change.text is not UNSET)
    if change.status is not UNSET:
        why = ", ".join(filter(None, [change.status.reason, change.status.successor]))
        parts.append(f"the status {change.status.state}" + f" ({why})" * bool(why))
    tags = " ".join(("+" if kept else "-") + tag for tag, kept in change.tags.items())
    fields = {name: getattr(change, name) for name in ("title", "kind", "paths", "audience")} | change.details
    fields.pop("ended", None)
    fields |= {"expiry": change.expiry and change.expiry.at.date(), "tags": tags or UNSET}
    for name, value in ((name.replace("_", " "), value) for name, value in fields.items() if value is not UNSET):
        spelt = "; ".join(value) if isinstance(value, tuple | list) else value
        parts.append(name if value is True else f"the {name} {spelt}" if value else f"no {name}")
    return ", ".join(parts)
