"""The ledger's database. While its file cannot be used, one in memory stands in, so that hooks are still answered."""

import asyncio
import contextlib
import itertools
import json
import logging
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lored.model.errors import Unavailable
from lored.runtime.state_database import LOCK_SECONDS, StateDatabase, open_in_memory

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 0.001
# How long a write waits for the file while a purge rewrites it. After that, writes go to the stand-in and are lost.
_REWRITE_SECONDS = 5.0
# The stand-in numbers its sessions from here, so that a hook under way never confuses one with a session in the file.
_FIRST_STAND_IN_NUMBER = 1 << 40

# An injection is `in_context` until its session or subagent is compacted, after which the model no longer has it.
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS sessions (
    n INTEGER PRIMARY KEY, host TEXT, id TEXT, transcript TEXT, cwd TEXT, seen REAL,
    saved INTEGER DEFAULT 0, asked INTEGER DEFAULT 0, UNIQUE (host, id)
);
CREATE TABLE IF NOT EXISTS injections (
    n INTEGER PRIMARY KEY, session INTEGER REFERENCES sessions ON DELETE CASCADE, subagent TEXT, in_context INTEGER,
    time REAL, event TEXT, characters INTEGER, has_instructions INTEGER
);
CREATE INDEX IF NOT EXISTS injections_by_context ON injections (session, subagent, in_context);
CREATE TABLE IF NOT EXISTS items (
    injection INTEGER REFERENCES injections ON DELETE CASCADE, memory TEXT, digest INTEGER, characters INTEGER,
    why TEXT, cost INTEGER, PRIMARY KEY (injection, memory)
) WITHOUT ROWID;
-- The text of each item as it was told. `source` is the file of the session that it quotes, if any.
CREATE TABLE IF NOT EXISTS lines (
    injection INTEGER REFERENCES injections ON DELETE CASCADE, memory TEXT, text TEXT, source TEXT
);
CREATE INDEX IF NOT EXISTS lines_by_item ON lines (injection, memory);
CREATE TABLE IF NOT EXISTS misses (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, memory TEXT, subagent TEXT, time REAL, event TEXT, why TEXT,
    PRIMARY KEY (session, memory)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS offers (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, memory TEXT, time REAL, result TEXT,
    PRIMARY KEY (session, memory)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS deliveries (memory TEXT PRIMARY KEY, count INTEGER, last REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS conduct (memory TEXT PRIMARY KEY, broken INTEGER, enforced INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS met_triggers (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, memory TEXT, checksum INTEGER,
    PRIMARY KEY (session, memory, checksum)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tool_texts (
    host TEXT, tool_set TEXT, part TEXT, characters INTEGER, PRIMARY KEY (host, tool_set, part)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notices (name TEXT PRIMARY KEY, given REAL) WITHOUT ROWID;
-- A session's latest start, and whether the briefing for it has yet to be given.
CREATE TABLE IF NOT EXISTS starts (
    host TEXT, id TEXT, time REAL, is_owed INTEGER, PRIMARY KEY (host, id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS endings (host TEXT, id TEXT, time REAL, PRIMARY KEY (host, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS failures (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, signature TEXT, count INTEGER,
    PRIMARY KEY (session, signature)
) WITHOUT ROWID;
"""


class LedgerFailed(Exception):
    pass


class Quoted(NamedTuple):
    """The ids of items that have a recorded reason, and the id and source of those that have a recorded line."""

    reasons: list[str]
    lines: list[tuple[str, str]]


class LedgerFile:
    def __init__(self, path: Path) -> None:
        self._file = StateDatabase(path, _SCHEMA)
        self._stand_in: sqlite3.Connection | None = None
        self._stand_in_numbers = itertools.count(_FIRST_STAND_IN_NUMBER)
        self._committing: asyncio.TimerHandle | None = None
        # Clear while a thread is rewriting the file.
        self.is_free = asyncio.Event()
        self.is_free.set()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection. SQLite's errors become `LedgerFailed`, or they would pass for damage to the index."""
        try:
            yield self._connection()
        except sqlite3.Error as error:
            self._recover(error)
            raise LedgerFailed(str(error)) from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as db, db:
            yield db

    @contextlib.contextmanager
    def writing_lazily(self) -> Iterator[sqlite3.Connection]:
        """Commit a moment later, since commits would be a tenth of a hook's time. Reads see the rows meanwhile."""
        with self.reading() as db:
            yield db
        self._committing = self._committing or asyncio.get_running_loop().call_later(_COMMIT_SECONDS, self._commit)
        if not self.is_free.is_set():
            self._commit()  # One open transaction after another would keep a purge from getting the lock.

    def new_session_number(self, db: sqlite3.Connection) -> int | None:
        """The number for a new session in the stand-in. For the file it is None, which lets SQLite choose."""
        return next(self._stand_in_numbers) if db is self._stand_in else None

    async def forget_purged(self, choose: Callable[[Quoted], Awaitable[Quoted]]) -> None:
        """Erase the lines and the reasons that `choose` picks. A reason quotes some of a memory's words.

        Raises `Unavailable` unless the words are gone from the file.
        """
        # The threads get a connection of their own.
        own = StateDatabase(self._file.path, _SCHEMA, lock_seconds=0.5)
        try:
            self.close()  # The file is opened anew, in case another has been put in its place.
            purged = await choose(await asyncio.to_thread(_quoted, own))
            with self._being_rewritten():
                await asyncio.to_thread(_erase, own, purged)
        except OSError as error:
            cause = error.__context__ or error
            raise Unavailable(
                f"{self._file.path} cannot be cleared ({cause}). "
                "Close any program that has it open, and check the disk."
            ) from None
        finally:
            own.close()

    def close(self) -> None:
        self._commit()
        self._file.close()
        self._drop_stand_in()

    @contextlib.contextmanager
    def _being_rewritten(self) -> Iterator[None]:
        """Mark the file as busy. Reads go on, and a write blocks the event loop, so hooks first await `is_free`."""
        self.close()
        self._file.lock_seconds = _REWRITE_SECONDS
        self.is_free.clear()
        try:
            yield
        finally:
            self.is_free.set()
            self._file.lock_seconds = LOCK_SECONDS
            self.close()

    def _connection(self) -> sqlite3.Connection:
        if self._stand_in and not self._stand_in.in_transaction and self._file.is_writable():
            self._drop_stand_in()
        return self._stand_in or self._file.connection()

    def _drop_stand_in(self) -> None:
        if self._stand_in:
            self._stand_in.close()
            self._stand_in = None

    def _commit(self) -> None:
        if self._committing:
            self._committing.cancel()
            self._committing = None
            with contextlib.suppress(LedgerFailed), self.reading() as db:
                db.commit()

    def _recover(self, error: sqlite3.Error) -> None:
        """Switch to the database in memory after an error. At worst a session is then told something twice."""
        self._file.recover(error)
        if self._stand_in:
            self._stand_in.rollback()
        else:
            log.warning("%s could not be used, and is tried again: %s", self._file.path, error)
            self._stand_in = open_in_memory(_SCHEMA)


def _quoted(database: StateDatabase) -> Quoted:
    query = "SELECT memory FROM items WHERE why != '' UNION SELECT memory FROM misses WHERE why != ''"
    return Quoted([id_ for (id_,) in database.run(query)], database.run("SELECT DISTINCT memory, source FROM lines"))


def _erase(database: StateDatabase, purged: Quoted) -> None:
    for table in ("items", "misses"):
        query = f"UPDATE {table} SET why = '' WHERE memory IN (SELECT value FROM json_each(?))"
        database.run(query, json.dumps(purged.reasons))
    query = "DELETE FROM lines WHERE memory || ' ' || source IN (SELECT value FROM json_each(?))"
    database.run(query, json.dumps([f"{id_} {source}" for id_, source in purged.lines]))
    with database.transaction() as db:
        db.execute("VACUUM")
        # The old pages stay on the disk while another process reads them, and SQLite raises no error for that.
        (is_blocked, _, _) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise sqlite3.OperationalError("another process is reading it")
