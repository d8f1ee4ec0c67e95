"""Reads opencode's database. It holds credentials too, so only the tables `session`, `message` and `part` are read."""

import os
import sqlite3
import time
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from lored.hosts.events import text_in
from lored.hosts.files import files_in
from lored.hosts.history.parsing import NOT_UNDERSTOOD, added_lines, decode_row, parse_time, read_transaction
from lored.hosts.history.turns import (
    SPEAKERS,
    Act,
    Batch,
    Bookmark,
    HostHistory,
    Turn,
    Visit,
    Where,
    result_of,
    spoken_turns,
    stamp_of,
)
from lored.hosts.history.visits import paths_in
from lored.model.activity.deeds import Deed

_PARTS_WITHOUT_TURNS = frozenset(
    "agent compaction file patch reasoning retry snapshot step-finish step-start subtask tool".split()
)
# A reply that is still not finished after this long was cut off, and is taken as it stands.
_ABANDONED_MS = 3_600_000
# How far a row may be out of time order. Several processes write to the database at once.
_DISORDER_MS = 60_000
# The query skips a message that is older than its session: a fork has copied it from the original session.
_PARTS = """
SELECT part.rowid, part.id, part.time_created, part.data, message.data, session.id, session.parent_id, session.directory
FROM part CROSS JOIN message ON message.id = part.message_id CROSS JOIN session ON session.id = part.session_id
WHERE part.rowid > ? AND message.time_created >= session.time_created ORDER BY part.rowid
"""


class _Session(NamedTuple):
    id: str
    # Only a subagent's session has a parent.
    parent: str | None
    folder: str


class OpencodeHistory(HostHistory):
    """The bookmark is a time, `since`, because opencode changes rows in place and reuses rowids.

    `since` is when the oldest unfinished part (a piece of a message) was created, or else the newest part. The table
    has no index by time, so each read searches backwards from the last row for that time.
    """

    host = "opencode"

    def databases(self) -> list[Path]:
        return [self.folder / "opencode.db"]

    def is_transcript(self, path: Path) -> bool:
        return path.suffix == ".db"

    def stamp(self, path: Path) -> tuple[int, int] | None:
        # Include the write-ahead log, where changes go first. Ignore an empty log, which a mere reader leaves behind.
        stamp, log = stamp_of(path), stamp_of(path.with_name(f"{path.name}-wal"))
        return (stamp[0] + log[0], max(stamp[1], log[1])) if stamp and log and log[0] else stamp

    def at_end(self, path: Path, size: int, now: float) -> Bookmark:
        return Bookmark(not_before=now, context={"since": str(int(now * 1000))})

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        context, seen = dict(bookmark.context), dict(bookmark.seen)
        batch = Batch(replace(bookmark, offset=0, context=context))
        now = int(time.time() * 1000)
        newest = int(context.get("since", 0))
        size = characters = 0
        with read_transaction(path) as db:
            start = bookmark.offset or _last_row_before(db, newest - _DISORDER_MS)
            for rowid, raw_id, raw_time, data, message, *session_columns in db.execute(_PARTS, (start,)):
                id_, session = str(raw_id), _Session(*session_columns)
                created = raw_time if isinstance(raw_time, int) else now
                newest = max(newest, min(created, now))
                if id_ in seen or created < bookmark.not_before * 1000:
                    continue
                try:
                    part = decode_row(data)
                    size += len(data)
                    batch.visits += _visits(db, created, part, session)
                    if _is_unfinished(part) and now - created < _ABANDONED_MS:
                        context.setdefault("unfinished", str(created))
                    elif turn := _turn(db, id_, created, part, message, session):
                        batch.turns += spoken_turns(turn)
                        characters += len(turn.text)
                        seen[id_] = created
                    elif deed := _deed(id_, created, part, session.folder):
                        batch.acts.append(Act(_where(db, session), str(session.id) if session.parent else "", deed))
                        seen[id_] = created
                except NOT_UNDERSTOOD:
                    batch.skipped += 1
                    seen[id_] = created
                if size > Batch.MAX_BYTES or characters > Batch.MAX_CHARACTERS:
                    batch.bookmark.offset, batch.more = rowid, True
                    batch.progress = rowid / db.execute("SELECT max(rowid) FROM part").fetchone()[0]
                    break
        context["since"] = context.get("unfinished", str(newest))
        if not batch.more:
            context.pop("unfinished", None)
        # The next read sees the recent rows again. Remember them, or a skipped or deleted turn would come back.
        oldest = int(context["since"]) - 2 * _DISORDER_MS
        batch.bookmark.seen = {id_: created for id_, created in seen.items() if created >= oldest}
        return batch


def _last_row_before(db: sqlite3.Connection, created: int) -> int:
    query = "SELECT rowid FROM part WHERE time_created < ? ORDER BY rowid DESC LIMIT 1"
    return 0 if created < 0 else int((db.execute(query, (created,)).fetchone() or [0])[0])


def _is_unfinished(part: dict[str, Any]) -> bool:
    if part["type"] == "tool":
        return text_in(part.get("state"), "status") in ("pending", "running")
    return part["type"] == "text" and "time" in part and not part["time"].get("end")


def _visits(db: sqlite3.Connection, created: int, part: Any, session: _Session) -> list[Visit]:
    paths = paths_in(part.get("state", {}).get("input"), str(session.folder)) if part["type"] == "tool" else ()
    return [Visit(_where(db, session), parse_time(created), paths)] if paths else []


def _turn(db: sqlite3.Connection, id_: str, created: int, part: Any, data: str, session: _Session) -> Turn | None:
    if part["type"] in _PARTS_WITHOUT_TURNS or part.get("synthetic") or part.get("ignored"):
        return None
    if part["type"] != "text":
        raise ValueError("an unknown part")
    message = decode_row(data)
    speaker = SPEAKERS[message["role"]]
    if not part["text"].strip() or message.get("summary") is True:
        return None
    turn = Turn(_where(db, session), id_, speaker, parse_time(created), part["text"])
    return turn.as_aside() if session.parent else turn


def _where(db: sqlite3.Connection, session: _Session) -> Where:
    """Place a subagent's turns in the top-level session that it descends from."""
    root, parent, folder = session
    for _ in range(16):
        if parent:
            root = parent
            (parent,) = db.execute("SELECT parent_id FROM session WHERE id = ?", (root,)).fetchone() or [None]
    return Where(str(root), str(folder))


def _deed(id_: str, created: int, part: Any, folder: str) -> Deed | None:
    """Return the shell command or the edit in a part, if the part is a completed call to such a tool."""
    state = part.get("state")
    if part["type"] != "tool" or text_in(state, "status") != "completed":
        return None
    tool_input = state["input"]
    ended = parse_time(state.get("time", {}).get("end", created))
    deed = Deed(id_, ended, "worked", os.path.join(folder, text_in(tool_input, "workdir") or "."))
    if part["tool"] == "bash" and (command := text_in(tool_input, "command")):
        result = result_of((state.get("metadata") or {}).get("exit"))
        return deed._replace(result=result, command=command, output=text_in(state, "output") or "")
    if part["tool"] in ("edit", "multiedit", "write", "patch", "apply_patch"):
        added = added_lines(tool_input.get("oldString"), tool_input.get("newString") or tool_input.get("content"))
        return deed._replace(edits=dict.fromkeys(files_in(tool_input, folder), added))
    return None
