"""Computing a memory's current state from the journal entries of its record.

A change may be a *proposal*, which has no effect until another entry, its *verdict*, approves it.
"""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET

from lored.model.details import NO_DETAILS, RULE
from lored.model.entries import Entry
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING, inactivity
from lored.model.lineage import WrittenIn
from lored.model.memories import MEMORY, Change, Expiry, Memory, MemoryStatus, derive_title, is_key_of, memory_id
from lored.model.merge import History

# A record's entries, oldest first, each with its decoded body.
EntryChanges = list[tuple[Entry, Change]]


def changes_in(history: History) -> EntryChanges:
    return [(entry, msgspec.convert(entry.body, Change)) for entry in history.of_type(MEMORY)]


def resolve(store: str, history: History, until: datetime | None = None) -> Memory | None:
    """Compute the memory that a history describes, now or as of `until`. None if it has no text to serve."""
    changes = [(entry, change) for entry, change in changes_in(history) if not until or _time_of(entry) <= until]
    verdicts = _verdicts(history, changes)
    pending = _pending(changes, verdicts)
    applied = _approved(changes, verdicts)
    is_unapproved = not _has_text(applied)
    if is_unapproved:
        applied = _proposed_version(changes, pending)
    fields = _merge_fields(applied)
    if not fields.keys() >= {"namespace", "scope", "key", "text"}:
        return None

    statuses: list[MemoryStatus] = _concurrent(history, applied, "status")
    # The least active status wins. `max` keeps the first of equals, so reversing lets the newest entry break a tie.
    status = max(reversed(statuses), key=lambda status: inactivity(status.state), default=MemoryStatus(ACTIVE))
    if is_unapproved and status.state == ACTIVE:
        status = MemoryStatus(WAITING) if pending else _rejected_status(changes)
    expiry: Expiry | None = fields.get("expiry")
    created = _time_of(applied[0][0])
    author = _authoring_entry(applied, fields)
    return Memory(
        id=memory_id(store, applied[0][0].record),
        store=store,
        namespace=fields["namespace"],
        scope=fields["scope"],
        key=fields["key"],
        kind=fields.get("kind", "lesson"),
        title=fields.get("title") or derive_title(fields["text"]),
        text=fields["text"],
        tags=tuple(sorted(tag for tag, present in fields["tags"].items() if present)),
        paths=fields.get("paths", ()),
        audience=fields.get("audience", ()),
        status=status.state,
        reason=status.reason,
        successor=status.successor,
        created=min(fields.get("created", created), created),
        updated=_last_updated(applied),
        expires=expiry.at if expiry else None,
        ttl_days=expiry.days if expiry else None,
        recurrences=max(1, sum(change.met for _, change in changes)),
        revisions=len(changes),
        provenance=author.caller,
        written=_time_of(author),
        written_in=_written_in(changes, fields["scope"]),
        reworded=_is_reworded(changes, fields["key"], fields["text"]),
        conflicts=_conflicts(_concurrent(history, applied, "text"), statuses, verdicts),
        proposals=pending,
        published=next((_time_of(entry) for entry, change in reversed(applied) if change.published), None),
        details=NO_DETAILS.with_fields(fields["details"]) if fields["details"] else NO_DETAILS,
        verdicts=fields["verdicts"],
        handed_over=_handed_over(history, applied) if "handed_over" in fields else None,
    )


def _is_reworded(changes: EntryChanges, key: str, text: str) -> bool:
    """Whether the key was derived from another of the memory's texts than the present one."""
    others = {change.text for _, change in changes if change.text is not UNSET} - {text}
    return any(is_key_of(key, other) for other in others) and not is_key_of(key, text)


def entries_in_effect(history: History) -> list[str]:
    """Return the ids of a record's entries that are neither waiting for review nor rejected, oldest first."""
    changes = changes_in(history)
    return [entry.id for entry, _ in _approved(changes, _verdicts(history, changes))]


def _handed_over(history: History, applied: EntryChanges) -> str | None:
    """Return the mark of a memory that was handed over. Any later or concurrent change but a repetition undoes it."""
    changes = {entry.id: change for entry, change in applied if change != Change(met=change.met, expiry=change.expiry)}
    latest = history.latest([entry for entry, _ in applied if entry.id in changes])
    marks = [changes[entry.id].handed_over for entry in latest]
    return None if UNSET in marks else str(marks[-1])


def _last_updated(applied: EntryChanges) -> datetime:
    """Return the time of the last change. New cues, and their approval, do not make a memory any newer."""
    about_cues = {entry.id for entry, change in applied if _sets_only_cues(change)}
    about_cues |= {entry.id for entry, change in applied if change.approves in about_cues}
    others = [entry for entry, _ in applied if entry.id not in about_cues]
    return _time_of(others[-1] if others else applied[-1][0])


def _sets_only_cues(change: Change) -> bool:
    if change.details.keys() != {"cues"}:
        return False
    return change == Change(
        details=change.details,
        proposed=change.proposed,
        published=change.published,
        note=change.note,
        forced=change.forced,
    )


def _has_text(changes: EntryChanges) -> bool:
    return any(change.text is not UNSET for _, change in changes)


def _proposed_version(changes: EntryChanges, pending: tuple[str, ...]) -> EntryChanges:
    """Choose the changes to show for a memory with no approved text: the pending proposals, or else all."""
    undecided = [(entry, change) for entry, change in changes if not change.proposed or entry.id in pending]
    return undecided if pending and _has_text(undecided) else changes


def _merge_fields(changes: EntryChanges) -> dict[str, Any]:
    """Return the last value of each field. The `tags`, `details` and `verdicts` fields are merged key by key."""
    fields: dict[str, Any] = {}
    mappings: dict[str, dict[str, Any]] = {"tags": {}, "details": {}, "verdicts": {}}
    for _, change in changes:
        fields |= {name: value for name, value in msgspec.structs.asdict(change).items() if value is not UNSET}
        for name, mapping in mappings.items():
            mapping |= fields[name]
    return fields | mappings


def _rejected_status(changes: EntryChanges) -> MemoryStatus:
    notes = (change.note for _, change in reversed(changes) if change.rejects is not UNSET)
    return MemoryStatus(REJECTED, next(notes, None))


def _authoring_entry(applied: EntryChanges, fields: dict[str, Any]) -> Entry:
    """Return the entry whose caller counts as the author: the last that wrote or repeated the text."""
    # Rules and pins rest on their author's authority, so merely repeating one does not make someone its author.
    keeps_author = fields.get("kind") == RULE or fields["details"].get("pinned")
    return next(
        entry for entry, change in reversed(applied) if change.text is not UNSET or (change.met and not keeps_author)
    )


def _conflicts(texts: list[str], statuses: list[MemoryStatus], verdicts: dict[str, EntryChanges]) -> tuple[str, ...]:
    """Name the things on which concurrent entries disagree."""
    disagrees = {
        "text": len(set(texts)) > 1,
        "status": len({f"{status.state} {status.successor}" for status in statuses}) > 1,
        "review": bool(_disputed(verdicts)),
    }
    return tuple(name for name in disagrees if disagrees[name])


def _written_in(changes: EntryChanges, scope: str) -> WrittenIn | None:
    """Return the repository that the memory was first written in, so that no edit moves it to another project.

    Before lineages were recorded, two repositories with one scope could overwrite each other's key. Such a memory
    belongs where its last text without a lineage was written.
    """
    without_lineage = None
    for entry, change in changes:
        written_in = entry.caller.written_in(scope) if entry.caller else None
        if written_in and written_in.lineage:
            return without_lineage or written_in
        if written_in and change.text is not UNSET:
            without_lineage = written_in
    return without_lineage


def conflict_alternatives(memory: Memory, history: History) -> list[Change]:
    """Return the changes that would settle each of a memory's conflicts in favour of the side that now loses."""
    changes = changes_in(history)
    verdicts = _verdicts(history, changes)
    applied = _approved(changes, verdicts)
    texts = [text for text in _concurrent(history, applied, "text") if text != memory.text]
    statuses = [
        status
        for status in _concurrent(history, applied, "status")
        if (status.state, status.successor) != (memory.status, memory.successor)
    ]
    approvals = [Change(approves=id_) for id_ in _disputed(verdicts)]
    if not (texts or statuses):
        return approvals
    return [Change(text=texts[-1] if texts else UNSET, status=statuses[-1] if statuses else UNSET), *approvals]


def rejected_proposals(history: History) -> EntryChanges:
    changes = changes_in(history)
    verdicts = _verdicts(history, changes)
    return [(entry, change) for entry, change in changes if _has_rejection(verdicts.get(entry.id, []))]


def _has_rejection(verdicts: EntryChanges) -> bool:
    return any(verdict.rejects is not UNSET for _, verdict in verdicts)


def _verdicts(history: History, changes: EntryChanges) -> dict[str, EntryChanges]:
    """Map each proposal's id to its latest verdicts. There are several only if they were given concurrently."""
    by_proposal: dict[str, EntryChanges] = {}
    for entry, change in changes:
        if not change.proposed and isinstance(proposal := change.approves or change.rejects, str):
            by_proposal.setdefault(proposal, []).append((entry, change))
    latest = {entry.id for pairs in by_proposal.values() for entry in history.latest([entry for entry, _ in pairs])}
    return {proposal: [pair for pair in pairs if pair[0].id in latest] for proposal, pairs in by_proposal.items()}


def _pending(changes: EntryChanges, verdicts: dict[str, EntryChanges]) -> tuple[str, ...]:
    """Return the ids of undecided proposals. If two devices propose the same new memory, one verdict covers both."""
    decided = {change.text for entry, change in changes if entry.id in verdicts}
    proposals = (pair for pair in changes if pair[1].proposed and pair[0].id not in verdicts)
    return tuple(entry.id for entry, change in proposals if entry.parents or change.text not in decided)


def _disputed(verdicts: dict[str, EntryChanges]) -> list[str]:
    """Return the ids of the proposals that were both approved and rejected, concurrently."""
    return [id_ for id_, pairs in verdicts.items() if len({verdict.rejects is UNSET for _, verdict in pairs}) > 1]


def _approved(changes: EntryChanges, verdicts: dict[str, EntryChanges]) -> EntryChanges:
    """Return the changes that are in effect, in the order in which they took effect.

    A proposal takes effect at its approval, unless someone has concurrently rejected it.
    """
    proposals = {
        verdicts[entry.id][0][0].id: (entry, change)
        for entry, change in changes
        if change.proposed and entry.id in verdicts and not _has_rejection(verdicts[entry.id])
    }
    applied = []
    for entry, change in changes:
        if not change.proposed:
            applied += [proposals[entry.id], (entry, change)] if entry.id in proposals else [(entry, change)]
    return applied


def _concurrent(history: History, changes: EntryChanges, field: str) -> list[Any]:
    """Return a field's latest values, oldest first. There are several if concurrent entries set the field."""
    setting = {entry.id: (entry, value) for entry, change in changes if (value := getattr(change, field)) is not UNSET}
    return [setting[entry.id][1] for entry in history.latest([entry for entry, _ in setting.values()])]


def _time_of(entry: Entry) -> datetime:
    assert entry.time is not None, "an entry without a time is not admitted"
    return entry.time
