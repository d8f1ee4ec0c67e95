"""The SQLite databases in `state/`. Their contents can be spared, so a damaged one is replaced with an empty one."""

import contextlib
import logging
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

# How long to wait for another process's lock on the file. It is short, so that a hook is not held up.
LOCK_SECONDS = 0.1


class StateDatabase:
    """A database that is opened on first use and reopened after an error, so it recovers once the cause is gone."""

    def __init__(self, path: Path, schema: str, *, lock_seconds: float = LOCK_SECONDS) -> None:
        self.path = path
        # How long a statement waits for another connection's lock. A change counts from the next opening.
        self.lock_seconds = lock_seconds
        self._schema = schema
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    def connection(self) -> sqlite3.Connection:
        """Raises `sqlite3.Error` while the file cannot be opened."""
        if self._connection is None:
            self._connection = open_state(self.path, self._schema, lock_seconds=self.lock_seconds)
        return self._connection

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction, from any thread. Errors become `OSError`, so none is taken for damage to the index."""
        with self._lock:
            try:
                with self.connection() as db:
                    yield db
            except sqlite3.Error as error:
                self.recover(error)
                if _is_damage(error):
                    raise OSError(f"{self.path} was damaged, and starts afresh") from None
                raise OSError(f"{self.path} cannot be used ({error})") from None

    def run(self, query: str, *values: object) -> list[Any]:
        """Run one statement in a transaction of its own, and return its rows."""
        with self.transaction() as db:
            return db.execute(query, values).fetchall()

    def is_writable(self) -> bool:
        """Try a write that changes nothing, without waiting for any lock."""
        self.close()
        try:
            with contextlib.closing(open_state(self.path, self._schema, lock_seconds=0)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                db.execute(f"PRAGMA user_version = {version}")
        except sqlite3.Error:
            return False
        return True

    def recover(self, error: sqlite3.Error) -> None:
        """Call this when a statement has failed. The file is deleted only if it is damaged."""
        self.close()
        if _is_damage(error):
            _discard(self.path, error)

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None


def open_state(path: Path, schema: str, *, lock_seconds: float = LOCK_SECONDS) -> sqlite3.Connection:
    """Open a database, or replace it with an empty one if it is damaged. Any other fault is raised."""
    try:
        return _open(str(path), schema, lock_seconds)
    except sqlite3.Error as error:
        if not _is_damage(error):
            raise
        _discard(path, error)
    return _open(str(path), schema, lock_seconds)


def open_in_memory(schema: str) -> sqlite3.Connection:
    return _open(":memory:", schema, 0)


def _is_damage(error: sqlite3.Error) -> bool:
    """Python raises `DatabaseError` itself for a damaged file, and a subclass for a lock, a full disk and the like."""
    return type(error) is sqlite3.DatabaseError


def _discard(path: Path, damage: sqlite3.Error) -> None:
    # If the file cannot be deleted, its next use finds the damage again and fails.
    with contextlib.suppress(OSError):
        for suffix in ("-wal", "-shm", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        log.warning("%s starts afresh: %s", path, damage)


def _open(path: str, schema: str, lock_seconds: float) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=lock_seconds, check_same_thread=False)
    try:
        # Writes are not flushed to the disk: a power cut may lose the last few, but no hook has to wait.
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; {schema}")
    except sqlite3.Error:
        db.close()
        raise
    return db
