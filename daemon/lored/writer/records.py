"""Looking up memories in a draft, which is a group of writes not yet on the disk, and adding changes to them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lored.index.rows import Rows
from lored.model.caller import Provenance
from lored.model.errors import NotFound, Purged
from lored.model.lifecycles import ACTIVE, REPLACED
from lored.model.lineage import WrittenIn
from lored.model.memories import MEMORY, Change, Memory, MemoryStatus, memory_id, namesake_record, record_id
from lored.model.resolving import resolve
from lored.model.stores import OWN_STORES
from lored.writer.changes import is_more_than_repetition
from lored.writer.writer import Draft

Effect = Literal[
    "created", "revised", "revived", "archived", "restored", "proposed", "unchanged", "started", "closed", "cancelled",
    "superseded", "deprecated", "reviewed", "pinned", "unpinned", "compared", "merged", "approved", "rejected",
    "marked", "confirmed",
]  # fmt: skip

HIDDEN_CHARACTERS_MESSAGE = (
    "It held hidden characters, now shown as <U+XXXX>, and is served once you have edited those out."
)
PURGED_MESSAGE = "That memory was purged, and an import does not bring it back. To start afresh, use `lorectl write`."


class WriteResult(Struct, frozen=True):
    """The result of writing or revising a memory."""

    # The memory's scope is the one in the journal: no alias has been applied to it.
    memory: Memory
    outcome: Effect
    masked: list[str]
    # Whether the memory should now be written to the repository's own memory files.
    publish: bool = False
    # Why the change waits for review. None if it does not wait, or waits only because its store reviews every change.
    waits: str | None = None
    # Whether it would have gone to a team, had it not been about the user.
    kept_personal: bool = False


def locate_key(
    draft: Draft, store: str, namespace: str, scope: str, key: str, written_in: WrittenIn | None
) -> tuple[str, Memory | None]:
    """Return the id of the record that a write of this key goes to, and the memory that is there now, if any."""
    rows = draft.rows
    record = rows.record_of(store, namespace, scope, key, written_in) or record_id(namespace, scope, key)
    memory = resolve(store, draft.history(store, record))
    if memory and written_in and written_in.lineage and rows.places.are_namesakes(memory.written_in, written_in):
        # Another repository with the same scope has this key already, so this one gets a record of its own.
        record = namesake_record(record, written_in.lineage)
        memory = resolve(store, draft.history(store, record))
    return record, memory and rows.with_lifetime(memory)


def was_written(rows: Rows, namespace: str, scope: str, key: str, written_in: WrittenIn | None) -> bool:
    """Whether the user's own stores ever had this key for this repository, even if it was rejected or purged."""
    for store in OWN_STORES:
        record = record_id(namespace, scope, key)
        memory = resolve(store, rows.history(store, record))
        if memory and written_in and written_in.lineage and rows.places.are_namesakes(memory.written_in, written_in):
            record = namesake_record(record, written_in.lineage)
        if rows.entries(store, record):
            return True
    return False


def current_memory(draft: Draft, store: str, record: str) -> Memory:
    """Return a record's memory, including the changes that the draft has added so far."""
    if (memory := resolve(store, draft.history(store, record))) is None:
        raise NotFound(f"{memory_id(store, record)} was purged or is withheld. `lorectl status` says which.")
    return draft.rows.with_lifetime(memory)


def add_change(
    draft: Draft,
    store: str,
    record: str,
    change: Change,
    provenance: Provenance,
    *,
    time: datetime,
    id_: str | None = None,
) -> tuple[Memory, bool]:
    """Add a change to a record. Returns the memory afterwards, and whether the change waits for review."""
    needs_review = change.proposed or draft.asks_for_review(store)
    proposed = needs_review and is_more_than_repetition(change, resolve(store, draft.history(store, record)))
    draft.add(store, record, MEMORY, replace(change, proposed=proposed), provenance, time=time, id_=id_)
    return current_memory(draft, store, record), proposed


def retire_replaced(draft: Draft, memory: Memory, records: Iterable[str], by: Provenance, time: datetime) -> None:
    """Retire the `records` that `memory` supersedes, provided that it is an active decision or procedure."""
    if memory.status != ACTIVE or memory.kind not in REPLACED:
        return
    for record in records:
        old = resolve(memory.store, draft.history(memory.store, record))
        if old and (old.kind, old.status) == (memory.kind, ACTIVE) and record != memory.record:
            status = MemoryStatus(REPLACED[memory.kind], successor=memory.address)
            draft.add(memory.store, record, MEMORY, Change(status=status), by, time=time)


def result_of_retry(draft: Draft, location: tuple[str, str], masked: list[str], *, publishing: bool) -> WriteResult:
    """Return the result for a retried request, whose entry is already at `location`: a store and a record."""
    store, record = location
    history = draft.history(store, record)
    if resolve(store, history) is None and history.purged_at:
        raise Purged(PURGED_MESSAGE)
    memory = current_memory(draft, store, record)
    # The first try may have been interrupted after it wrote the journal, and before it wrote the repository's file.
    was_to_publish = memory.published is not None and memory.published >= memory.updated
    unpublished = publishing and was_to_publish and not memory.proposals
    return WriteResult(memory, "unchanged", masked, publish=unpublished)
