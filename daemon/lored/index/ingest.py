"""Bringing the rows up to date with the journals. A write, a restart and a rebuild all come through here."""

import codecs
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from lored.index.claims import update_record_claims
from lored.index.database import IndexUnusable
from lored.index.memory_checks import has_outcomes
from lored.index.packing import ENTRIES
from lored.index.rows import Rows
from lored.index.upsert import drop, indexed_terms, put, refresh_record
from lored.model.entries import STUB, WITHHELD, DamagedLine, Entry, from_line
from lored.model.memories import memory_id
from lored.model.merge import History, preferred_copy
from lored.model.namesakes import assign_records
from lored.model.outcomes import OUTCOME
from lored.model.places import ALIAS, BINDING
from lored.model.resolving import resolve
from lored.model.screen import reason_to_withhold
from lored.store.journal import Journal


class _Position(Struct):
    """How far a segment has been read. See the table `segments` in `schema.sql`."""

    size: int = 0
    mtime_ns: int = 0
    crc: int = 0
    offset: int = 0
    lines: int = 0


class Ingest:
    def __init__(self, rows: Rows, step_bytes: int) -> None:
        self._rows = rows
        self._db = rows.db
        self._step_bytes = step_bytes

    def changed_segments(self, journals: Iterable[Journal]) -> list[tuple[Journal, str]]:
        """The segments that have changed since they were last read."""
        changed = []
        for journal in journals:
            query = "SELECT name, size, mtime_ns FROM segments WHERE store = ?"
            last_read = {name: (size, mtime) for name, size, mtime in self._db.execute(query, (journal.store,))}
            on_disk = journal.segments()
            if gone := last_read.keys() - on_disk.keys():
                raise IndexUnusable(f"the segment {journal.folder / min(gone)} is gone")
            for name, status in sorted(on_disk.items()):
                if last_read.get(name) != (status.st_size, status.st_mtime_ns):
                    changed.append((journal, name))
        return changed

    def forget_position(self, store: str, name: str) -> None:
        """Make the next read of a segment start at its top. The file must still have each old entry, purged or not."""
        with self._db:
            self._db.execute("DELETE FROM segments WHERE store = ? AND name = ?", (store, name))

    def read_segment(self, journal: Journal, name: str) -> Iterator[None]:
        """Index the new lines of a segment (a journal's file) in steps. Each commits its rows and the position read."""
        store = journal.store
        path = journal.folder / name
        query = "SELECT size, mtime_ns, crc, offset, lines FROM segments WHERE store = ? AND name = ?"
        start = _Position(*self._db.execute(query, (store, name)).fetchone() or ())
        try:
            with open(path, "rb", buffering=0) as file:
                mtime_ns = os.fstat(file.fileno()).st_mtime_ns
                data = file.read()
        except FileNotFoundError:
            raise IndexUnusable(f"the segment {path} is gone") from None
        crc = zlib.crc32(memoryview(data)[: start.offset])
        if len(data) < start.size or zlib.crc32(data[start.offset : start.size], crc) != start.crc:
            raise IndexUnusable(f"the segment {path} was changed")

        while True:
            end = data.find(b"\n", start.offset + self._step_bytes) + 1 or len(data)
            # Only the newline byte ends a line: a text may hold U+2028.
            *lines, tail = data[start.offset : end].split(b"\n")
            crc = zlib.crc32(data[start.offset : end], crc)
            done = end == len(data)
            after = _Position(end, mtime_ns if done else 0, crc, end - len(tail), start.lines + len(lines))
            with self._db:
                self._add_lines(store, name, [*lines, tail], start.lines)
                values = (store, name, *msgspec.structs.astuple(after))
                self._db.execute("REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", values)
            start = after
            yield
            if done:
                return

    def _add_lines(self, store: str, segment: str, lines: list[bytes], after_line: int) -> None:
        db = self._db
        db.execute("DELETE FROM findings WHERE store = ? AND segment = ? AND line > ?", (store, segment, after_line))
        # Each stage handles all the lines before the next starts. Its code then stays in the processor's caches, which
        # makes a rebuild about a quarter faster.
        parsed = [
            (number, *_parse_line(line))
            for number, line in enumerate(lines, after_line + 1)
            if line.removeprefix(codecs.BOM_UTF8).strip()
        ]
        records: dict[str, None] = {}
        for number, entry, finding in parsed:
            if finding:
                db.execute("INSERT INTO findings VALUES (?, ?, ?, ?)", (store, segment, number, finding))
            if entry and self._add_entry(store, entry):
                records[entry.record] = None
        self._update_rows(store, records)

    def _update_rows(self, store: str, records: Iterable[str]) -> None:
        histories = [pair for record in records for pair in self._histories(store, record)]
        memories = [resolve(store, history) for _, history in histories]
        all_terms = [indexed_terms(memory) if memory else None for memory in memories]
        changed_places = False
        for (record, history), memory, terms in zip(histories, memories, all_terms, strict=True):
            self._note_residue_and_outcomes(store, record, history)
            if memory:
                put(self._rows, memory, terms=terms)
            else:
                changed_places |= self._update_other_record(store, record, history)
        if changed_places:
            self._apply_aliases()

    def _add_entry(self, store: str, entry: Entry) -> bool:
        """Store an entry, unless a preferred copy is there already. Returns whether it was stored."""
        key = (store, entry.record, entry.id)
        row = self._db.execute("SELECT data FROM entries WHERE (store, record, id) = (?, ?, ?)", key).fetchone()
        other = ENTRIES.unpack(row[0]) if row else None
        if other and (other.type == STUB) != (entry.type == STUB):
            self._note_residue(store, entry.record)
        if other and preferred_copy(other, entry) is other:
            return False
        self._db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?)", (*key, ENTRIES.pack(entry)))
        return True

    def _note_residue(self, store: str, record: str) -> None:
        self._db.execute("REPLACE INTO residue VALUES (?, ?, 0)", (store, record))

    def _histories(self, store: str, record: str) -> Iterator[tuple[str, History]]:
        """Yield a record with its history, after any other record to or from which some of its entries have moved."""
        history = self._rows.history(store, record)
        # Several entries without parents may come from different repositories that have the same scope.
        roots = [entry for entry in history.entries if not entry.parents]
        query = "SELECT home FROM refiled WHERE store = ? AND record = ?"
        old_homes = {home for (home,) in self._db.execute(query, (store, record))}
        if len(roots) > 1 or old_homes:
            for home in _refile(self._db, store, record, old_homes):
                yield from self._histories(store, home)
            history = self._rows.history(store, record)
        yield record, history

    def _note_residue_and_outcomes(self, store: str, record: str, history: History) -> None:
        if history.unerased_ids:
            self._note_residue(store, record)
        if history.of_type(OUTCOME):
            self._db.execute("INSERT OR IGNORE INTO judged VALUES (?)", (record,))
        if has_outcomes(self._rows, record):
            refresh_record(self._rows, record)

    def _update_other_record(self, store: str, record: str, history: History) -> bool:
        """Update the rows of a record that holds no memory. Returns whether it is, or was, an alias or a binding."""
        update_record_claims(self._db, store, record, history)
        drop(self._rows, memory_id(store, record))
        was_place = self._db.execute("DELETE FROM places WHERE store = ? AND record = ?", (store, record)).rowcount
        entries = [entry for entry in history.of_type(ALIAS) or history.of_type(BINDING) if entry.body]
        for entry in entries:
            self._db.execute("INSERT INTO places VALUES (?, ?, ?, ?)", (store, record, entry.id, ENTRIES.pack(entry)))
        return bool(was_place or entries)

    def _apply_aliases(self) -> None:
        aliases = self._rows.reload_places().aliases
        for scope, written in self._db.execute("SELECT DISTINCT scope, written_scope FROM tallies").fetchall():
            if (current := aliases.current(written)) != scope:
                query = "UPDATE memories SET scope = ? WHERE scope = ? AND written_scope = ?"
                self._db.execute(query, (current, scope, written))


def _refile(db: sqlite3.Connection, store: str, record: str, old_homes: set[str]) -> set[str]:
    """Split a record whose key was written by several repositories with the same scope (namesakes).

    The journal has all the entries under one record. The index files each under its "home", a record per repository.
    Returns the other records that have or had some of the entries.
    """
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


def _parse_line(line: bytes) -> tuple[Entry | None, str | None]:
    """Parse and screen a journal line. Returns its entry, if it has one, and the problem to report, if it has one."""
    try:
        entry = from_line(line)
    except DamagedLine as error:
        return None, f"was set aside because {error}. Restore the file from a backup, or delete that line"
    if entry.missing_features:
        features = ", ".join(feature[:40] for feature in entry.missing_features[:5])
        finding = f"needs a newer Lore ({features}), so its record is withheld. Upgrade Lore"
    elif fault := reason_to_withhold(entry):
        finding = f"is withheld because {fault}. Remove it with `lorectl purge {entry.record}`, and write it again"
    else:
        return entry, None
    # The entry is kept without its content, because later entries name it as their parent.
    return msgspec.structs.replace(entry, body={}, caller=None, type=WITHHELD), finding
