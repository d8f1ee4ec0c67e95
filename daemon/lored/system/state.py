"""Opening a database in `state/`. What it holds is useful, and never worth failing to start for."""

import logging
import sqlite3
from pathlib import Path

log = logging.getLogger(__name__)


def open_state(path: Path, schema: str, *, afresh: bool = False) -> sqlite3.Connection:
    """A damaged file is replaced. If the disk is at fault, the database is kept in memory."""
    try:
        for suffix in ("", "-wal", "-shm") if afresh else ():
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        return _open(str(path), schema)
    except (sqlite3.Error, OSError) as error:
        log.warning("%s cannot be used: %s", path, error)
        unreadable = not afresh and not isinstance(error, sqlite3.OperationalError)
        return open_state(path, schema, afresh=True) if unreadable else _open(":memory:", schema)


def reopen_state(db: sqlite3.Connection, path: Path, schema: str, error: sqlite3.Error) -> sqlite3.Connection:
    log.warning("%s starts afresh: %s", path, error)
    db.close()
    # An operational error, such as a full disk, says nothing against the file.
    if isinstance(error, sqlite3.OperationalError):
        return _open(":memory:", schema)
    return open_state(path, schema, afresh=True)


def _open(path: str, schema: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=0.1, check_same_thread=False)
    try:
        # A hook never waits for the disk, and nothing here is worth more than that.
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; {schema}")
    except sqlite3.Error:
        db.close()
        raise
    return db
