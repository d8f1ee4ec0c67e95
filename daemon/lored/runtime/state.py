"""The SQLite databases in `state/`. What they hold is useful, and never worth failing to start for."""

import contextlib
import logging
import sqlite3
from pathlib import Path

log = logging.getLogger(__name__)

# A hook never waits long for another process that holds the file.
_LOCK_SECONDS = 0.1


class StateDatabase:
    """A database that is opened when it is needed, and again after a fault. So no fault outlasts its cause."""

    def __init__(self, path: Path, schema: str) -> None:
        self._path = path
        self._schema = schema
        self._connection: sqlite3.Connection | None = None

    def connection(self) -> sqlite3.Connection:
        """Raises `sqlite3.Error` while the file cannot be opened."""
        if self._connection is None:
            self._connection = open_state(self._path, self._schema)
        return self._connection

    def is_writable(self) -> bool:
        """Tries a write that changes nothing, and waits for no lock."""
        self.close()
        try:
            with contextlib.closing(open_state(self._path, self._schema, lock_seconds=0)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                db.execute(f"PRAGMA user_version = {version}")
        except sqlite3.Error:
            return False
        return True

    def recover(self, error: sqlite3.Error) -> None:
        """Call this when a statement has failed. Only a damaged file is given up."""
        self.close()
        if is_damage(error):
            _discard(self._path, error)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def open_state(path: Path, schema: str, *, lock_seconds: float = _LOCK_SECONDS) -> sqlite3.Connection:
    """A damaged file is replaced. Any other fault is raised."""
    try:
        return _open(str(path), schema, lock_seconds)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        _discard(path, error)
    return _open(str(path), schema, lock_seconds)


def open_in_memory(schema: str) -> sqlite3.Connection:
    return _open(":memory:", schema, 0)


def is_damage(error: sqlite3.Error) -> bool:
    """Python has a subclass for every fault that says nothing against the file, such as a lock or a full disk."""
    return type(error) is sqlite3.DatabaseError


def _discard(path: Path, damage: sqlite3.Error) -> None:
    # A file that cannot be deleted is found to be damaged again at its next use, which then fails.
    with contextlib.suppress(OSError):
        for suffix in ("-wal", "-shm", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        log.warning("%s starts afresh: %s", path, damage)


def _open(path: str, schema: str, lock_seconds: float) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=lock_seconds, check_same_thread=False)
    try:
        # A hook never waits for the disk, and nothing here is worth more than that.
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; {schema}")
    except sqlite3.Error:
        db.close()
        raise
    return db
