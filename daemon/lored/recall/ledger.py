"""What each session has been told and has run into. Kept on disk, so that a restart repeats nothing.

It holds ids, counts and digests, and never a prompt or an error.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from lored.model.caller import Caller
from lored.model.errors import Unavailable
from lored.recall.injection import TITLE_ONLY, Injection, cost
from lored.runtime.clock import WallClock
from lored.runtime.state import StateDatabase, open_in_memory

log = logging.getLogger(__name__)

# The event under which rules are recorded, whichever brought them.
RULES = "rules"
# Where another session stopped, and that a live one has changed a file.
HANDOFF, OVERLAP = "handoff", "overlap"
_COMMIT_SECONDS = 0.001
_KEPT = timedelta(days=90)
# The stand-in numbers its sessions from here, so that a hook under way never takes one of them for one of the file's.
_FIRST_STAND_IN_NUMBER = 1 << 40
# A context is what one model instance has read: a session's or a subagent's, since its last compaction.
_SCHEMA = """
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
CREATE TABLE IF NOT EXISTS misses (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, memory TEXT, subagent TEXT, time REAL, event TEXT, why TEXT,
    PRIMARY KEY (session, memory)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS offers (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, memory TEXT, time REAL, result TEXT,
    PRIMARY KEY (session, memory)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS deliveries (memory TEXT PRIMARY KEY, count INTEGER, last REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notices (name TEXT PRIMARY KEY, given REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS failures (
    session INTEGER REFERENCES sessions ON DELETE CASCADE, signature TEXT, count INTEGER,
    PRIMARY KEY (session, signature)
) WITHOUT ROWID;
"""


class Context(NamedTuple):
    shown: dict[tuple[str, int], int]
    spent: int
    # The events whose extra instructions have been given.
    instructed: set[str]
    spent_on_rules: int = 0


class Use(NamedTuple):
    deliveries: int = 0
    last: datetime | None = None


class Ledger:
    """While the file cannot be used, a database in memory stands in for it, so that hooks are still answered."""

    def __init__(self, path: Path, clock: WallClock) -> None:
        self._path = path
        self._committing: asyncio.TimerHandle | None = None
        self._file = StateDatabase(path, _SCHEMA)
        self._stand_in: sqlite3.Connection | None = None
        self._stand_in_numbers = itertools.count(_FIRST_STAND_IN_NUMBER)
        try:
            with self._db as db:
                db.execute("DELETE FROM sessions WHERE seen < ?", (clock.believed() - _KEPT.total_seconds(),))
        except sqlite3.Error as error:
            self.recover(error)

    def close(self) -> None:
        self._commit()
        self._file.close()
        self._drop_stand_in()

    @property
    def _db(self) -> sqlite3.Connection:
        """The file again as soon as that works. Inside `with self._db as db`, use `db`, or the two may differ."""
        if self._stand_in and not self._stand_in.in_transaction and self._file.is_writable():
            self._drop_stand_in()
        return self._stand_in or self._file.connection()

    def _drop_stand_in(self) -> None:
        if self._stand_in:
            self._stand_in.close()
            self._stand_in = None

    @contextlib.contextmanager
    def _after_the_reply(self) -> Iterator[None]:
        """Commit a moment later. A hook's commits would be a tenth of its time, and reads see the rows meanwhile."""
        yield
        self._committing = self._committing or asyncio.get_running_loop().call_later(_COMMIT_SECONDS, self._commit)

    def _commit(self) -> None:
        if self._committing:
            self._committing.cancel()
            self._committing = None
            try:
                self._db.commit()
            except sqlite3.Error as error:
                self.recover(error)

    def recover(self, error: sqlite3.Error) -> None:
        """Start again after a failure. At worst a session is told something twice."""
        self._file.recover(error)
        if self._stand_in:
            self._stand_in.rollback()
        else:
            log.warning("%s could not be used, and is tried again: %s", self._path, error)
            self._stand_in = open_in_memory(_SCHEMA)

    def session(self, host: str, id_: str, now: datetime, transcript: str | None = None, cwd: str | None = None) -> int:
        """Note that a session is alive, and return its number."""
        with self._after_the_reply():
            db = self._db
            number = next(self._stand_in_numbers) if db is self._stand_in else None
            rows = db.execute(
                """INSERT INTO sessions (n, host, id, transcript, cwd, seen) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT
                DO UPDATE SET transcript = coalesce(excluded.transcript, transcript), cwd = coalesce(excluded.cwd, cwd),
                seen = excluded.seen RETURNING n""",
                (number, host, id_, transcript, cwd, now.timestamp()),
            ).fetchall()
        return int(rows[0][0])

    def folder_of(self, host: str, id_: str) -> str | None:
        row = self._db.execute("SELECT cwd FROM sessions WHERE host = ? AND id = ?", (host, id_)).fetchone()
        return str(row[0]) if row and row[0] else None

    def context(self, session: int, caller: Caller) -> Context:
        where, values = "session = ? AND subagent = ? AND in_context", (session, caller.subagent or "")
        given = self._db.execute(f"SELECT event, characters, has_instructions FROM injections WHERE {where}", values)
        events = given.fetchall()
        items = self._db.execute(
            "SELECT memory, digest, max(items.characters) FROM injections JOIN items ON injection = n "
            f"WHERE {where} GROUP BY 1, 2",
            values,
        )
        shown = {(memory, digest): characters for memory, digest, characters in items}
        on_rules = sum(characters for event, characters, _ in events if event == RULES)
        spent = sum(event[1] for event in events) - on_rules
        return Context(shown, spent, {event[0] for event in events if event[2]}, on_rules)

    def forget_context(self, session: int, caller: Caller) -> None:
        with self._db as db:
            query = "UPDATE injections SET in_context = 0 WHERE session = ? AND subagent = ?"
            db.execute(query, (session, caller.subagent or ""))

    def record(self, session: int, caller: Caller, event: str, injection: Injection) -> None:
        values = (session, caller.subagent or "", now := caller.now.timestamp(), event)
        with self._after_the_reply():
            # Only a memory's latest miss is kept, so a long session's rows are bounded.
            for miss in injection.missed:
                self._db.execute(
                    "REPLACE INTO misses VALUES (?, ?, ?, ?, ?, ?)", (session, miss.id, *values[1:], miss.why)
                )
            if not (injection.text or injection.items):
                return
            query = "INSERT INTO injections VALUES (NULL, ?, ?, 1, ?, ?, ?, ?)"
            n = self._db.execute(query, (*values, cost(injection.text), injection.has_instructions)).lastrowid
            self._db.executemany(
                "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)",
                [(n, item.id, item.digest, item.characters, item.why, item.cost) for item in injection.items],
            )
            for id_ in injection.fixes:
                self._db.execute("INSERT OR IGNORE INTO offers VALUES (?, ?, ?, NULL)", (session, id_, now))
            if injection.text and event not in (HANDOFF, OVERLAP):
                _count(self._db, (item.id for item in injection.items if item.digest != TITLE_ONLY), caller.now)

    def offers(self, host: str, id_: str) -> dict[str, float]:
        """The fixes that a session was shown, each with when."""
        query = "SELECT memory, time FROM offers JOIN sessions ON session = n WHERE host = ? AND id = ?"
        return dict(self._db.execute(query, (host, id_)).fetchall())

    def note_result(self, host: str, id_: str, memory: str, result: str) -> None:
        query = """UPDATE offers SET result = ? WHERE memory = ?
            AND session IN (SELECT n FROM sessions WHERE host = ? AND id = ?)"""
        with self._db as db:
            db.execute(query, (result, memory, host, id_))

    def ask(self, query: str, *values: object) -> list[Any]:
        """For reports, which only read."""
        return self._db.execute(query, values).fetchall()

    def note_delivered(self, ids: Iterable[str], now: datetime) -> None:
        with self._db as db:
            _count(db, ids, now)

    def note_earlier_use(self, id_: str, use: Use) -> None:
        """Another tool's count. It raises this one's, and so changes nothing the second time."""
        query = """INSERT INTO deliveries VALUES (?, ?, ?) ON CONFLICT
            DO UPDATE SET count = max(count, excluded.count), last = max(last, excluded.last)"""
        with self._after_the_reply():
            self._db.execute(query, (id_, use.deliveries, use.last.timestamp() if use.last else 0))

    def uses(self, ids: list[str] | None = None) -> dict[str, Use]:
        """How often each of these memories, or of all, has reached an agent on this device."""
        among = " WHERE memory IN (SELECT value FROM json_each(?))" * (ids is not None)
        rows = self._db.execute(f"SELECT * FROM deliveries{among}", [json.dumps(ids)] * (ids is not None))
        return {id_: Use(count, datetime.fromtimestamp(last, UTC)) for id_, count, last in rows}

    def has_noticed(self, name: str, now: datetime) -> bool:
        """Whether the user has been told this within a day."""
        query = "SELECT 1 FROM notices WHERE name = ? AND abs(given - ?) < 86400"
        return self._db.execute(query, (name, now.timestamp())).fetchone() is not None

    def note_notice(self, name: str, now: datetime) -> None:
        with self._db as db:
            db.execute("REPLACE INTO notices VALUES (?, ?)", (name, now.timestamp()))

    def note_saved(self, session: int) -> None:
        with self._db as db:
            db.execute("UPDATE sessions SET saved = 1 WHERE n = ?", (session,))

    def note_failure(self, session: int, signature: str) -> None:
        with self._after_the_reply():
            query = "INSERT INTO failures VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1"
            self._db.execute(query, (session, signature))

    def unsaved_repeats(self, session: int) -> int:
        """How often the session's most frequent error came; none if it has saved something."""
        query = "SELECT max(count) FROM failures JOIN sessions ON session = n WHERE n = ? AND NOT saved"
        return int(self._db.execute(query, (session,)).fetchone()[0] or 0)

    def claim_request(self, session: int) -> bool:
        """True once for each session."""
        with self._db as db:
            return bool(db.execute("UPDATE sessions SET asked = 1 WHERE n = ? AND NOT asked", (session,)).rowcount)

    def forget_reasons(self, was_purged: Callable[[str], bool]) -> None:
        """Why a memory was shown quotes some of its words, which must not outlive a purge.

        This works on the file, never on the stand-in, and raises `Unavailable` unless the words are gone from it.
        """
        self._commit()
        self._drop_stand_in()
        # It is opened anew, in case another file has been put in its place.
        self._file.close()
        try:
            _forget_reasons(self._file.connection(), was_purged)
        except sqlite3.Error as error:
            self.recover(error)
            raise Unavailable(
                f"{self._path} cannot be cleared ({error}). Close any program that has it open, and check the disk."
            ) from None


def _forget_reasons(db: sqlite3.Connection, was_purged: Callable[[str], bool]) -> None:
    for table in ("items", "misses"):
        quoted = db.execute(f"SELECT DISTINCT memory FROM {table} WHERE why != ''").fetchall()
        purged = [id_ for (id_,) in quoted if was_purged(id_)]
        with db:
            query = f"UPDATE {table} SET why = '' WHERE memory IN (SELECT value FROM json_each(?))"
            db.execute(query, (json.dumps(purged),))
    db.execute("VACUUM")
    # The old pages stay on the disk while another process reads them, and SQLite raises no error for that.
    (is_blocked, _, _) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_blocked:
        raise sqlite3.OperationalError("another process is reading it")


def _count(db: sqlite3.Connection, ids: Iterable[str], now: datetime) -> None:
    query = "INSERT INTO deliveries VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1, last = excluded.last"
    db.executemany(query, [(id_, now.timestamp()) for id_ in ids])
