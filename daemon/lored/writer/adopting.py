"""Importing an export's journal entries unchanged. As in a sync, the entries that a store lacks are added to it."""

from collections.abc import Sequence

from msgspec.structs import replace

from lored.model.entries import Entry, order
from lored.model.errors import Purged, Refused
from lored.model.screen import VERSION, reason_to_withhold
from lored.model.stores import DEVICE
from lored.writer.records import PURGED_MESSAGE
from lored.writer.writer import Draft


def check_entries(entries: Sequence[Entry]) -> None:
    for entry in entries:
        # As in a sync, every entry is searched for secrets, unless it has passed an older version of the screen.
        is_earlier = entry.screen is not None and entry.screen < VERSION
        if fault := reason_to_withhold(entry if is_earlier else replace(entry, screen=None)):
            raise Refused(f"Its entry {entry.id} cannot be stored, because {fault}. Take the entry out.")


def adopt(draft: Draft, store: str, entries: Sequence[Entry]) -> bool:
    """Add the entries of one record to a store. Returns whether any was new. Raises if the record was purged."""
    record = entries[0].record
    first_written = min(entry.time for entry in entries if entry.time)
    histories = [draft.history(name, record) for name in draft.stores]
    new_ids = {entry.id for entry in entries} - {entry.id for history in histories for entry in history.content_entries}
    if not new_ids:
        return False
    for history in histories:
        # A purge leaves a stub, with the same id, in place of each entry.
        has_stub = not new_ids.isdisjoint(entry.id for entry in history.entries)
        if has_stub or (history.purged_at and history.purged_at >= first_written):
            raise Purged(PURGED_MESSAGE)
    if draft.would_sync_private(store, record, [entry.body for entry in entries]):
        store = DEVICE
    ids_in_store = {entry.id for entry in draft.history(store, record).entries}
    draft.adopt(store, record, sorted((entry for entry in entries if entry.id not in ids_in_store), key=order))
    return True
