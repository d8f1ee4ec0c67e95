"""Splitting a record when two repositories with the same scope (namesakes) have both written its key.

The journal has all the entries under one record. The index files each under its "home", a record per repository.
"""

import sqlite3

from lored.index.packing import ENTRIES
from lored.model.entries import Entry
from lored.model.merge import preferred_copy
from lored.model.namesakes import assign_records


def refile(db: sqlite3.Connection, store: str, record: str) -> set[str]:
    """Move each entry of a journal record to its home. Returns the other records that have or had some of them."""
    old_homes = refiled_to(db, store, record)
    query = "SELECT rowid, data FROM entries WHERE store = ? AND record = ?"
    filed = [(n, ENTRIES.unpack(data)) for home in (record, *old_homes) for n, data in db.execute(query, (store, home))]
    filed = [(n, entry) for n, entry in filed if entry.record == record]
    entries: dict[str, Entry] = {}
    for _, entry in filed:
        entries[entry.id] = preferred_copy(entries.get(entry.id, entry), entry)
    homes = assign_records(entries.values())
    others = set(homes.values()) - {record}
    if others or old_homes:
        db.executemany("DELETE FROM entries WHERE rowid = ?", [(n,) for n, _ in filed])
        rows = [(store, homes[id_], id_, ENTRIES.pack(entry)) for id_, entry in entries.items()]
        db.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
        db.executemany("INSERT OR IGNORE INTO refiled VALUES (?, ?, ?)", [(store, record, home) for home in others])
    return others | old_homes


def journal_records(db: sqlite3.Connection, store: str, home: str) -> list[str]:
    """The records under which the journal has the entries that the index files under `home`."""
    refiled = db.execute("SELECT record FROM refiled WHERE store = ? AND home = ?", (store, home))
    return [home, *(record for (record,) in refiled)]


def refiled_to(db: sqlite3.Connection, store: str, record: str) -> set[str]:
    return {home for (home,) in db.execute("SELECT home FROM refiled WHERE store = ? AND record = ?", (store, record))}
