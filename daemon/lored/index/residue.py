"""Tracking purged entries whose text has yet to be removed ("scrubbed") from the journal's segment files."""

from collections import defaultdict

from lored.index.rows import Rows
from lored.model.entries import STUB


def unscrubbed(rows: Rows, store: str) -> dict[str, set[str]]:
    """For each record, the ids of the purged entries whose text may still be in a segment."""
    records = rows.db.execute("SELECT record FROM residue WHERE store = ? AND NOT scrubbed", (store,)).fetchall()
    purged = defaultdict[str, set[str]](set)
    for (record,) in records:
        stubs = {entry.id for entry in rows.history(store, record).entries if entry.type == STUB}
        purged[record] |= stubs
        # An entry that `ingest._refile` moved to this record is still under its original record in the journal.
        query = "SELECT record FROM refiled WHERE store = ? AND home = ?"
        for (journal_record,) in rows.db.execute(query, (store, record)):
            purged[journal_record] |= stubs
    return dict(purged)


def has_unscrubbed(rows: Rows, store: str) -> bool:
    return rows.db.execute("SELECT 1 FROM residue WHERE store = ? AND NOT scrubbed", (store,)).fetchone() is not None


def note_scrubbed(rows: Rows, store: str, records: list[str]) -> None:
    with rows.db:
        rows.db.executemany("REPLACE INTO residue VALUES (?, ?, 1)", ((store, record) for record in records))
