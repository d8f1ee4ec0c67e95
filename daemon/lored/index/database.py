"""Opening an index's SQLite database, recognising damage to it, and passing lists to its queries."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

import msgspec

# Increase this with any change to the schema, `terms.py`, the screen or the merge rules: the index is then rebuilt.
VERSION = 17
# The folder, beside the memories' index, that holds the index of episodes.
EPISODES_FOLDER = "episodes"
_FILE = "rows.db"
_BULK_CACHE_KIB = 8_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_IOERR_SHORT_READ)


class IndexUnusable(Exception):
    """The index is missing, damaged or outdated, and has to be rebuilt from the journals."""


def create(folder: Path, schema: Path) -> sqlite3.Connection:
    db = sqlite3.connect(folder / _FILE)
    db.execute("PRAGMA journal_mode = WAL")
    # A new index is not used until it is complete, so a crash while it is being built loses nothing.
    db.execute("PRAGMA synchronous = OFF")
    tune_for_bulk(db)
    db.executescript(schema.read_text(encoding="utf-8"))
    db.execute(f"PRAGMA user_version = {VERSION}")
    return db


def connect(folder: Path) -> sqlite3.Connection:
    try:
        db = sqlite3.connect(f"{(folder / _FILE).as_uri()}?mode=rw", uri=True, timeout=10, check_same_thread=False)
    except sqlite3.DatabaseError as error:
        raise IndexUnusable(f"its rows cannot be opened ({error})") from None
    try:
        if db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            raise IndexUnusable("it was made by another version")
        # The next two settings keep commits from waiting for the disk. The data is already safe in the journal.
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA wal_autocheckpoint = 0")
        db.execute("PRAGMA journal_size_limit = 4194304")
    except BaseException:
        db.close()
        raise
    return db


def tune_for_bulk(db: sqlite3.Connection) -> None:
    """Let a connection keep a large transaction's pages in memory, so that it writes each of them only once."""
    db.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KIB}")
    # Otherwise a statement with triggers saves the pages that it changes in a temporary file, in case it fails.
    db.execute("PRAGMA temp_store = MEMORY")


def exists(folder: Path) -> bool:
    return (folder / _FILE).exists()


def checkpoint(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def verify(db: sqlite3.Connection) -> None:
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise IndexUnusable(f"its rows are damaged ({verdict})")


def is_damage(error: BaseException) -> bool:
    """Whether an error means that the index must be rebuilt, rather than, say, that the disk is full."""
    code = getattr(error, "sqlite_errorcode", 0)
    return isinstance(error, IndexUnusable) or code in _DAMAGE or code & 0xFF in _DAMAGE


def last_change(db: sqlite3.Connection) -> int:
    """The sequence number of the latest change to the rows, or 0."""
    return int(db.execute("SELECT coalesce(max(seq), 0) FROM changes").fetchone()[0])


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def each(parameter: str) -> str:
    """SQL for the items of a named parameter that holds a JSON array, to be used after `IN`."""
    return f"(SELECT value FROM json_each(:{parameter}))"


def bind(values: Mapping[str, object]) -> dict[str, object]:
    """A query's named parameters, with each tuple or list turned into a JSON array."""
    return {name: as_json(value) if isinstance(value, (tuple, list)) else value for name, value in values.items()}
