"""The database of how far the hosts' files have been read, and of where Lore was on or off.

If it is lost, all that the hosts' files hold counts as past history again.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from lored.hosts.history.turns import Bookmark
from lored.model.entries import derive_id
from lored.runtime.state_database import StateDatabase

Stamp = tuple[int, int]

# A transcript's path is kept as a digest, since it may name an excluded folder.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS watched (host TEXT PRIMARY KEY, folder TEXT, since REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS transcripts (
    path TEXT PRIMARY KEY, size INTEGER, mtime_ns INTEGER, bookmark BLOB, skipped INTEGER DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS transcripts_skipping ON transcripts (skipped) WHERE skipped;
CREATE TABLE IF NOT EXISTS mirrors (
    path BLOB PRIMARY KEY, host TEXT, size INTEGER, mtime_ns INTEGER, notes BLOB
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS left_out (folder TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recorded (folder TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reports (session TEXT PRIMARY KEY, on_since REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS environments (session TEXT PRIMARY KEY, variables BLOB) WITHOUT ROWID;
"""


def _digest(*parts: object) -> str:
    return derive_id(*(ascii(str(part)) for part in parts))


class Bookmarks:
    """The methods may be called from any thread."""

    def __init__(self, path: Path) -> None:
        self._db = StateDatabase(path, _SCHEMA)

    def close(self) -> None:
        self._db.close()

    def watched_since(self, host: str, folder: Path) -> float | None:
        rows = self._db.run("SELECT since FROM watched WHERE host = ? AND folder = ?", host, _digest(folder))
        return float(rows[0][0]) if rows else None

    def begin_watching(self, host: str, folder: Path, now: float) -> None:
        self._db.run("REPLACE INTO watched VALUES (?, ?, ?)", host, _digest(folder), now)

    def end_watching(self, host: str) -> None:
        self._db.run("DELETE FROM watched WHERE host = ?", host)

    def stamp(self, path: Path) -> Stamp | None:
        """The size and time that a transcript had when it was last read."""
        rows = self._db.run("SELECT size, mtime_ns FROM transcripts WHERE path = ?", _digest(path))
        return rows[0] if rows else None

    def bookmark(self, path: Path) -> Bookmark:
        rows = self._db.run("SELECT bookmark FROM transcripts WHERE path = ?", _digest(path))
        return msgspec.json.decode(rows[0][0], type=Bookmark) if rows else Bookmark()

    def set_bookmark(self, path: Path, stamp: Stamp, bookmark: Bookmark, skipped: int = 0) -> None:
        query = """INSERT INTO transcripts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET size = excluded.size,
            mtime_ns = excluded.mtime_ns, bookmark = excluded.bookmark, skipped = skipped + excluded.skipped"""
        self._db.run(query, _digest(path), *stamp, msgspec.json.encode(bookmark), skipped)

    def skipped_rows(self) -> int:
        return int(self._db.run("SELECT total(skipped) FROM transcripts WHERE skipped")[0][0])

    def mirrors(self, host: str) -> dict[Path, Stamp]:
        rows = self._db.run("SELECT path, size, mtime_ns FROM mirrors WHERE host = ?", host)
        return {Path(os.fsdecode(path)): (size, mtime_ns) for path, size, mtime_ns in rows}

    def notes_of(self, path: Path) -> dict[str, str]:
        """The ids of the memories that mirror a memory file's notes, by each note's digest."""
        rows = self._db.run("SELECT notes FROM mirrors WHERE path = ?", os.fsencode(path))
        return msgspec.json.decode(rows[0][0], type=dict[str, str]) if rows else {}

    def set_notes(self, host: str, path: Path, stamp: Stamp | None, notes: Mapping[str, str]) -> None:
        if stamp is None:
            self._db.run("DELETE FROM mirrors WHERE path = ?", os.fsencode(path))
        else:
            values = (os.fsencode(path), host, *stamp, msgspec.json.encode(notes))
            self._db.run("REPLACE INTO mirrors VALUES (?, ?, ?, ?, ?)", *values)

    def environments(self, host: str, session: str) -> list[dict[str, str]]:
        """Each set of `LORE_*` variables that a session has been run with, except the empty one."""
        rows = self._db.run("SELECT variables FROM environments WHERE session = ?", _digest(host, session))
        return msgspec.json.decode(rows[0][0], type=list[dict[str, str]]) if rows else []

    def add_environment(self, host: str, session: str, variables: dict[str, str]) -> None:
        if variables not in (earlier := self.environments(host, session)):
            values = (_digest(host, session), msgspec.json.encode([*earlier, variables]))
            self._db.run("REPLACE INTO environments VALUES (?, ?)", *values)

    def note_left_out(self, folders: Iterable[str]) -> None:
        for folder in folders:
            self._db.run("INSERT OR IGNORE INTO left_out VALUES (?)", _digest(folder))

    def was_left_out(self, folder: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM left_out WHERE folder = ?", _digest(folder)))

    def note_recorded(self, session: str, folders: Iterable[str]) -> None:
        for folder in folders:
            if not self.was_recorded(session, folder):
                self._db.run("INSERT OR IGNORE INTO recorded VALUES (?)", _digest(session, folder))

    def was_recorded(self, session: str, folder: str) -> bool:
        """Whether Lore was on in a folder during this session. In another session the path may be a new folder."""
        return bool(self._db.run("SELECT 1 FROM recorded WHERE folder = ?", _digest(session, folder)))

    def has_left_anything_out(self) -> bool:
        """Whether a session has been seen in which Lore was off, by its folder or by its environment."""
        ran_off = """SELECT 1 FROM environments WHERE instr(variables, CAST('"LORE_MODE":"off"' AS BLOB))"""
        return bool(self._db.run(f"SELECT 1 FROM left_out UNION ALL {ran_off} LIMIT 1"))

    def set_report(self, host: str, session: str, on_since: float | None) -> None:
        """Note the time from which a session's turns may be recorded, or with None that Lore is off in it."""
        self._db.run("REPLACE INTO reports VALUES (?, ?)", _digest(host, session), on_since)

    def was_reported(self, host: str, session: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM reports WHERE session = ?", _digest(host, session)))

    def reported_on_since(self, host: str, session: str) -> float | None:
        rows = self._db.run("SELECT on_since FROM reports WHERE session = ?", _digest(host, session))
        return rows[0][0] if rows else None
