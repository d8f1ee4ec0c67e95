"""Which features an entry lists in its `needs`.

A release that lacks one of them syncs the entry, withholds its record, and asks to be upgraded. So an entry needs a
feature if a release without it would serve something wrong, or would take the entry for damaged and advise a purge.
"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from lored.model import scopes
from lored.model.entries import COMMENTS, HAND_OVER, LONG_SCOPES, NAMESAKES, UNDO, Entry
from lored.model.memories import MEMORY, record_id
from lored.model.places import ALIAS


def with_needs(entry: Entry, earlier: Iterable[Entry] = ()) -> Entry:
    """Return a new entry with its `needs` filled in. `earlier` are the entries that its record already has."""
    body, needs = entry.body, []
    if any(scopes.is_long_scope(body.get(field, "")) for field in ("scope", "old", "new")):
        needs.append(LONG_SCOPES)
    if entry.type == MEMORY:
        if "key" in body and entry.record != record_id(body["namespace"], body["scope"], body["key"]):
            needs.append(NAMESAKES)
        if "handed_over" in body:
            needs.append(HAND_OVER)
    if b"<!--" in msgspec.json.encode(entry):
        needs.append(COMMENTS)
    # The undo of a change to a memory or an alias comes with ordinary entries that reverse the change. No other does.
    if entry.type == UNDO and any(its.id in body["entries"] and its.type not in (MEMORY, ALIAS) for its in earlier):
        needs.append(UNDO)
    return replace(entry, needs=tuple(needs))
