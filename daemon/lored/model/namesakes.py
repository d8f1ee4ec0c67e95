"""Splitting a record when two different repositories with one scope (namesakes) have both written the same key.

A writer that finds a key taken by a namesake uses a record of its own. Two devices that have not synced yet cannot
know of each other, so both use the usual record, and syncing then mixes their entries in it.
"""

from collections.abc import Iterable

from lored.model.entries import Entry, order
from lored.model.lineage import Lineage
from lored.model.memories import MEMORY, namesake_record


def assign_records(entries: Iterable[Entry]) -> dict[str, str]:
    """Map each entry's id to the record that it belongs in. The repository that wrote first keeps the usual one."""
    records: dict[str, str] = {}
    first: Lineage | None = None
    # An entry's clock is greater than its parents' clocks, so the parents are always assigned first.
    for entry in sorted(entries, key=order):
        records[entry.id] = entry.record
        if entry.parents:
            parent_records = {records.get(parent, entry.record) for parent in entry.parents}
            if len(parent_records) == 1:
                records[entry.id] = parent_records.pop()
        elif lineage := _lineage_of(entry):
            first = first or lineage
            if not lineage.matches(first):
                records[entry.id] = namesake_record(entry.record, lineage)
    return records


def _lineage_of(entry: Entry) -> Lineage | None:
    if entry.type != MEMORY or not entry.caller or "scope" not in entry.body:
        return None
    written_in = entry.caller.written_in(entry.body["scope"])
    return written_in.lineage if written_in else None
