"""The ledger: what each session was told, and which errors it met. It is on disk, so a restart repeats nothing.

It holds ids, paths, counts and digests, and for `lorectl why` each line that was told with the reason for it. It has no
prompt's or error's text, except where a line quotes a recorded session. Such a line goes when that session's file does.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from lored.index.index import Index
from lored.index.rows import Rows
from lored.model.caller import Caller
from lored.model.memories import Memory, body_checksum
from lored.model.stores import PERSONAL
from lored.recall.injection import TITLE_ONLY, WHOLE, InjectedItem, Injection, Shown, cost
from lored.recall.ledger_file import LedgerFailed, LedgerFile, Quoted
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.wall_clock import DAY
from lored.store.sessions import SessionFiles
from lored.system.config.settings import Settings
from lored.writer.provenance import recordable

# An injection is recorded under its hook's event, except for these: rules, a note of where an earlier session stopped,
# a warning that another live session has changed a file, a note that a failure is not new, and a request to save.
RULES, HANDOFF, OVERLAP, STANDING, REQUEST = "rules", "handoff", "overlap", "standing", "request"
# Memories that came with a file are recorded apart too, as is what a prompt is told of episodes.
PATHS, EPISODES = "paths", "episodes"
# The reason for which a guard refused a call, or a `before` rule held one. No budget limits these.
REFUSED, HELD = "refused", "held"
# A row with this event and no text marks the prompt that first stated a task.
_TASK = "task"
_KEPT_DAYS = 90
_SWEEP_SECONDS = 3_600.0


@dataclass
class ModelContext:
    """What Lore has injected into the context of one session or subagent since that context was last compacted."""

    # For each pair of a memory's id and the digest of its text, how many characters of that text were shown.
    shown: dict[tuple[str, int], int] = field(default_factory=dict)
    # How many characters have been injected. Rules are counted separately, since they have a budget of their own.
    spent: int = 0
    spent_on_rules: int = 0
    # The part of `spent` that went to memories that came with a file.
    spent_on_paths: int = 0
    # The events for which the text in the `instructions` settings has been injected.
    instructed: set[str] = field(default_factory=set)

    def add(self, event: str, injection: Injection) -> None:
        self.count(event, cost(injection.text), has_instructions=injection.has_instructions)
        for item in injection.items:
            self.shown[item.id, item.digest] = max(item.characters, self.shown.get((item.id, item.digest), 0))

    def count(self, event: str, characters: int, *, has_instructions: bool) -> None:
        if event == RULES:
            self.spent_on_rules += characters
        elif event not in (REFUSED, HELD):
            self.spent += characters
        if event == PATHS:
            self.spent_on_paths += characters
        if has_instructions:
            self.instructed.add(event)


class StatedTask(NamedTuple):
    """Whether a prompt has stated a task: ever in a session, and since the session was last compacted or cleared."""

    ever: bool = False
    in_context: bool = False


class Use(NamedTuple):
    deliveries: int = 0
    last: datetime | None = None


class Conduct(NamedTuple):
    """How often agents went against a rule, and how often Lore stopped a call for it."""

    broken: int = 0
    enforced: int = 0


class Ledger(Service):
    """A method raises `LedgerFailed` if the file fails, unless it says "never fails". Later calls use a stand-in."""

    def __init__(self, runtime: Runtime, index: Index) -> None:
        self._index = index
        self._clock = runtime.clock
        self._sessions = SessionFiles(runtime.home.stores)
        self._sweep_at = 0.0
        self._file = LedgerFile(runtime.home.state / "sessions.db")
        with contextlib.suppress(LedgerFailed), self._file.writing() as db:
            oldest = runtime.wall_clock.believed() - _KEPT_DAYS * DAY
            db.execute("DELETE FROM sessions WHERE seen < ?", (oldest,))
            db.execute("DELETE FROM starts WHERE time < ?", (oldest,))

    async def forget_purged(self) -> None:
        await self._file.forget_purged(lambda quoted: self._index.scan(lambda rows: self._purged_among(rows, quoted)))

    def _purged_among(self, rows: Rows, quoted: Quoted) -> Quoted:
        """Pick what a purge may have been about. Only what comes from a memory or a session that is still there stays.

        A document's line goes in any case, since it may name another document that has replaced it.
        """

        def stays(id_: str, source: str) -> bool:
            if source:
                return not self.is_session_gone(source)
            record, _, store = id_.partition("@")
            return bool(rows.entries(store or PERSONAL, record)) and not was_purged(rows, id_)

        lines = {line for line in quoted.lines if not stays(*line)}
        staying = {id_ for id_, _ in quoted.lines} - {id_ for id_, _ in lines}
        return Quoted([id_ for id_ in quoted.reasons if id_ not in staying and was_purged(rows, id_)], list(lines))

    def is_session_gone(self, file: str) -> bool:
        return not (self._sessions.folder / file).exists()

    async def tick(self, settings: Settings) -> None:
        if self._clock.now() >= self._sweep_at:
            self._forget_deleted_sessions()

    async def settle(self, settling: Settling) -> None:
        self._forget_deleted_sessions()

    def _forget_deleted_sessions(self) -> None:
        """Blank the lines that quote a session whose file has expired or been deleted."""
        self._sweep_at = self._clock.now() + _SWEEP_SECONDS
        if not self._file.is_free.is_set():
            return
        with contextlib.suppress(LedgerFailed):
            sources = self.ask("SELECT DISTINCT source FROM lines WHERE source != '' AND text != ''")
            if gone := [source for (source,) in sources if self.is_session_gone(source)]:
                query = "UPDATE lines SET text = '' WHERE source IN (SELECT value FROM json_each(?))"
                self._write(query, json.dumps(gone))
                self.ask("PRAGMA wal_checkpoint(TRUNCATE)")  # Until then, the file has the old pages.

    async def close(self) -> None:
        self._file.close()

    async def wait_until_free(self) -> None:
        """Wait until no purge is rewriting the file. A write would otherwise block the event loop for that long."""
        await self._file.is_free.wait()

    def note_session(self, caller: Caller, transcript: str | None = None) -> int | None:
        """Note that the caller's session is alive, and return its number. None if the caller is in no session."""
        id_ = recordable(caller.session)
        if not (caller.host and id_):
            return None
        query = """INSERT INTO sessions (n, host, id, transcript, cwd, seen) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT
            DO UPDATE SET transcript = coalesce(excluded.transcript, transcript), cwd = coalesce(excluded.cwd, cwd),
            seen = excluded.seen RETURNING n"""
        values = (caller.host, id_, recordable(transcript), recordable(caller.place.cwd), caller.now.timestamp())
        with self._file.writing_lazily() as db:
            return int(db.execute(query, (self._file.new_session_number(db), *values)).fetchall()[0][0])

    def note_start(self, host: str, session: str, time: float) -> None:
        """Note that a session is owed a briefing, unless it has had one since `time`. Never fails."""
        query = """INSERT INTO starts VALUES (?, ?, ?, 1) ON CONFLICT
            DO UPDATE SET time = excluded.time, is_owed = 1 WHERE excluded.time > time"""
        if (id_ := recordable(session)) and self._file.is_free.is_set():
            with contextlib.suppress(LedgerFailed), self._file.writing_lazily() as db:
                db.execute(query, (host, id_, time))

    def is_owed_briefing(self, caller: Caller) -> bool:
        query = "SELECT 1 FROM starts WHERE host = ? AND id = ? AND is_owed"
        return bool(self.ask(query, caller.host, recordable(caller.session)))

    def note_briefed(self, caller: Caller) -> None:
        query = "UPDATE starts SET is_owed = 0 WHERE host = ? AND id = ?"
        with self._file.writing_lazily() as db:
            db.execute(query, (caller.host, recordable(caller.session)))

    def note_end(self, caller: Caller) -> None:
        """Note that the caller's session has ended. It is alive again at its next event, as when it is resumed."""
        if caller.host and (id_ := recordable(caller.session)):
            now = caller.now.timestamp()
            # An ending matters only while its session would otherwise pass for live.
            self._write("DELETE FROM endings WHERE time < ?", now - DAY)
            self._write("REPLACE INTO endings VALUES (?, ?, ?)", caller.host, id_, now)

    def has_ended(self, host: str, id_: str) -> bool:
        query = """SELECT 1 FROM endings LEFT JOIN sessions USING (host, id)
            WHERE host = ? AND id = ? AND time >= coalesce(seen, 0)"""
        return bool(self.ask(query, host, id_))

    def note_task(self, session: int, caller: Caller) -> None:
        """Note that a prompt has stated a task."""
        query = "INSERT INTO injections VALUES (NULL, ?, ?, 1, ?, ?, 0, 0)"
        with self._file.writing_lazily() as db:
            db.execute(query, (session, caller.subagent or "", caller.now.timestamp(), _TASK))

    def stated_task(self, session: int, caller: Caller) -> StatedTask:
        query = "SELECT count(*), total(in_context) FROM injections WHERE session = ? AND subagent = ? AND event = ?"
        ((ever, in_context),) = self.ask(query, session, caller.subagent or "", _TASK)
        return StatedTask(bool(ever), bool(in_context))

    def folder_of(self, host: str, id_: str) -> str | None:
        rows = self.ask("SELECT cwd FROM sessions WHERE host = ? AND id = ?", host, id_)
        return str(rows[0][0]) if rows and rows[0][0] else None

    def context(self, session: int | None, caller: Caller) -> ModelContext:
        context = ModelContext()
        if session is None:
            return context
        where, values = "session = ? AND subagent = ? AND in_context", (session, caller.subagent or "")
        query = f"SELECT event, characters, has_instructions FROM injections WHERE {where}"
        for event, characters, has_instructions in self.ask(query, *values):
            context.count(event, characters, has_instructions=has_instructions)
        query = f"""SELECT memory, digest, max(items.characters) FROM injections JOIN items ON injection = n
            WHERE {where} GROUP BY 1, 2"""
        context.shown = {(memory, digest): characters for memory, digest, characters in self.ask(query, *values)}
        return context

    def told_at_prompts(self, session: int, caller: Caller) -> list[str]:
        """The ids of the memories that prompts have brought into the model's context, the latest prompt's first."""
        query = """SELECT memory FROM injections JOIN items ON injection = n
            WHERE session = ? AND subagent = ? AND in_context AND event = 'prompt' ORDER BY n DESC"""
        return list(dict.fromkeys(id_ for (id_,) in self.ask(query, session, caller.subagent or "")))

    def forget_context(self, session: int, caller: Caller) -> None:
        query = "UPDATE injections SET in_context = 0 WHERE session = ? AND subagent = ?"
        self._write(query, session, caller.subagent or "")

    def record(self, session: int, caller: Caller, event: str, injection: Injection) -> None:
        now = caller.now.timestamp()
        occasion = (caller.subagent or "", now, event)
        with self._file.writing_lazily() as db:
            # Only the last time that a memory was nearly injected is kept, which bounds a long session's rows.
            for miss in injection.missed:
                db.execute("REPLACE INTO misses VALUES (?, ?, ?, ?, ?, ?)", (session, miss.id, *occasion, miss.why))
            for id_ in injection.fixes:
                db.execute("INSERT OR IGNORE INTO offers VALUES (?, ?, ?, NULL)", (session, id_, now))
            if not (injection.text or injection.items):
                return
            query = "INSERT INTO injections VALUES (NULL, ?, ?, 1, ?, ?, ?, ?)"
            n = db.execute(query, (session, *occasion, cost(injection.text), injection.has_instructions)).lastrowid
            db.executemany(
                "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)",
                [(n, item.id, item.digest, item.characters, item.why, item.cost) for item in injection.items],
            )
            lines = [(n, item.id, item.text, item.source) for item in injection.items if item.text and injection.text]
            db.executemany("INSERT INTO lines VALUES (?, ?, ?, ?)", lines)
            if injection.text and event not in (HANDOFF, OVERLAP, STANDING, EPISODES):
                _count_deliveries(db, (item.id for item in injection.items if item.digest != TITLE_ONLY), caller.now)

    def note_saved(self, caller: Caller, memory: Memory) -> None:
        """Note that a session has written a memory, and so need not be shown it. Never fails."""
        with contextlib.suppress(LedgerFailed):
            if session := self.note_session(caller):
                item = InjectedItem(memory.id, memory.scope, memory.key, "written here", body_checksum(memory), WHOLE)
                self.note_has_saved(session)
                self.record(session, caller, "saved", Injection(items=(item,)))

    def note_fetched(self, caller: Caller, ids: Iterable[str]) -> None:
        """Count these memories as delivered, if an agent has asked for them. Never fails."""
        if caller.kind == "agent":
            with contextlib.suppress(LedgerFailed), self._file.writing() as db:
                _count_deliveries(db, ids, caller.now)

    def note_rules_fetched(self, caller: Caller, rules: Injection) -> None:
        """Note that an agent has asked for these rules, so that no hook repeats them. Never fails."""
        with contextlib.suppress(LedgerFailed):
            if rules.items and (session := self.note_session(caller)):
                self.record(session, caller, "context", Injection(items=rules.items))

    def note_tool_text(self, host: str | None, tool_set: str, part: str, text: str) -> None:
        """Note the size of the schemas or the instructions that a host has been sent over MCP. Never fails."""
        if host := recordable(host):
            with contextlib.suppress(LedgerFailed):
                self._write("REPLACE INTO tool_texts VALUES (?, ?, ?, ?)", host, tool_set, part, len(text))

    def shown_to(self, caller: Caller) -> Shown:
        """What the caller's model has been shown so far. Never fails."""
        with contextlib.suppress(LedgerFailed):
            return self.context(self.note_session(caller), caller).shown
        return {}

    def offers(self, host: str, id_: str) -> dict[str, float]:
        """The id of each fix that a session was shown, with the time at which it was first shown."""
        query = "SELECT memory, time FROM offers JOIN sessions ON session = n WHERE host = ? AND id = ?"
        return dict(self.ask(query, host, id_))

    def note_result(self, host: str, id_: str, memory: str, result: str) -> None:
        query = """UPDATE offers SET result = ? WHERE memory = ?
            AND session IN (SELECT n FROM sessions WHERE host = ? AND id = ?)"""
        self._write(query, result, memory, host, id_)

    def note_earlier_use(self, id_: str, use: Use) -> None:
        """Take over another tool's count of deliveries, if it is higher. Importing it again changes nothing."""
        query = """INSERT INTO deliveries VALUES (?, ?, ?) ON CONFLICT
            DO UPDATE SET count = max(count, excluded.count), last = max(last, excluded.last)"""
        with self._file.writing_lazily() as db:
            db.execute(query, (id_, use.deliveries, use.last.timestamp() if use.last else 0))

    def uses(self, ids: list[str] | None = None) -> dict[str, Use]:
        """How often each memory in `ids`, by default every one, has reached an agent on this device. Never fails."""
        try:
            if ids is None:
                rows = self.ask("SELECT * FROM deliveries")
            else:
                query = "SELECT * FROM deliveries WHERE memory IN (SELECT value FROM json_each(?))"
                rows = self.ask(query, json.dumps(ids))
        except LedgerFailed:
            return {}
        return {id_: Use(count, datetime.fromtimestamp(last, UTC)) for id_, count, last in rows}

    def note_conduct(self, ids: Iterable[str], conduct: Conduct) -> None:
        """Add to the counts of each of these rules."""
        query = """INSERT INTO conduct VALUES (?, ?, ?) ON CONFLICT
            DO UPDATE SET broken = broken + excluded.broken, enforced = enforced + excluded.enforced"""
        with self._file.writing_lazily() as db:
            db.executemany(query, [(id_, *conduct) for id_ in ids])

    def conduct(self) -> dict[str, Conduct]:
        """The counts of each rule that has been broken or enforced on this device. Never fails."""
        with contextlib.suppress(LedgerFailed):
            return {id_: Conduct(broken, enforced) for id_, broken, enforced in self.ask("SELECT * FROM conduct")}
        return {}

    def holds(self, session: int, caller: Caller) -> tuple[int, set[str]]:
        """How many calls have been held in a session, and the rules for which the caller's were since a compaction."""
        query = """SELECT n, subagent = ? AND in_context, memory FROM injections JOIN items ON injection = n
            WHERE session = ? AND event = ?"""
        rows = self.ask(query, caller.subagent or "", session, HELD)
        return len({n for n, _, _ in rows}), {id_ for _, is_known, id_ in rows if is_known}

    def note_met_triggers(self, session: int, met: Iterable[tuple[str, int]]) -> None:
        """Replace the triggers that a session's latest prompts have met, each given as a rule's id and a checksum."""
        with self._file.writing_lazily() as db:
            db.execute("DELETE FROM met_triggers WHERE session = ?", (session,))
            db.executemany("INSERT OR IGNORE INTO met_triggers VALUES (?, ?, ?)", [(session, *pair) for pair in met])

    def met_triggers(self, session: int) -> list[tuple[str, int]]:
        return self.ask("SELECT memory, checksum FROM met_triggers WHERE session = ?", session)

    def has_noticed(self, name: str, now: datetime) -> bool:
        """Whether the user has been given this notice within a day."""
        return bool(self.ask("SELECT 1 FROM notices WHERE name = ? AND abs(given - ?) < ?", name, now.timestamp(), DAY))

    def note_notice(self, name: str, now: datetime) -> None:
        self._write("REPLACE INTO notices VALUES (?, ?)", name, now.timestamp())

    def note_has_saved(self, session: int) -> None:
        self._write("UPDATE sessions SET saved = 1 WHERE n = ?", session)

    def note_failure(self, session: int, signature: str) -> None:
        query = "INSERT INTO failures VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1"
        with self._file.writing_lazily() as db:
            db.execute(query, (session, signature))

    def unsaved_repeats(self, session: int) -> int:
        """How often the session's most frequent error came, or 0 if the session has saved something."""
        query = "SELECT max(count) FROM failures JOIN sessions ON session = n WHERE n = ? AND NOT saved"
        return int(self.ask(query, session)[0][0] or 0)

    def claim_request(self, session: int, most: int) -> bool:
        """Note that the session is being asked to save a lesson. False if it has been asked `most` times before."""
        return self._write("UPDATE sessions SET asked = asked + 1 WHERE n = ? AND asked < ?", session, most) > 0

    def ask(self, query: str, *values: object) -> list[Any]:
        """Run a query that only reads."""
        with self._file.reading() as db:
            return db.execute(query, values).fetchall()

    def _write(self, query: str, *values: object) -> int:
        with self._file.writing() as db:
            return db.execute(query, values).rowcount


def was_purged(rows: Rows, id_: str) -> bool:
    record, _, store = id_.partition("@")
    # A key that is written again after a purge gets its old id back, so the history has to be checked too.
    return rows.address_of(id_) is None or rows.history(store or PERSONAL, record).purged_at is not None


def _count_deliveries(db: sqlite3.Connection, ids: Iterable[str], now: datetime) -> None:
    query = "INSERT INTO deliveries VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET count = count + 1, last = excluded.last"
    db.executemany(query, [(id_, now.timestamp()) for id_ in ids])
