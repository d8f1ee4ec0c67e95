"""opencode's database. It also holds accounts and credentials: only `session`, `message` and `part` are read."""

import os
import sqlite3
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lored.hosts.events import text_in
from lored.hosts.files import files_in
from lored.hosts.history.databases import database_stamp, reading
from lored.hosts.history.lines import NOT_UNDERSTOOD, decode_row
from lored.hosts.history.turns import (
    ASSISTANT,
    BATCH_BYTES,
    BATCH_CHARACTERS,
    SUBAGENT,
    USER,
    Act,
    Batch,
    Bookmark,
    History,
    Turn,
    Visit,
    Where,
    added_by,
    moment,
    result_of,
)
from lored.hosts.history.visits import paths_in
from lored.model.activity.steps import Deed

_BOOKKEEPING = frozenset(
    "agent compaction file patch reasoning retry snapshot step-finish step-start subtask tool".split()
)
# A reply that is still not finished after this long was cut off, and is taken as it stands.
_ABANDONED_MS = 3_600_000
# Several processes write, so the rows are only nearly in the order of their times.
_DISORDER_MS = 60_000
# A message that is older than its session is a fork's copy of the original's.
_PARTS = """
SELECT part.rowid, part.id, part.time_created, part.data, message.data, session.id, session.parent_id, session.directory
FROM part CROSS JOIN message ON message.id = part.message_id CROSS JOIN session ON session.id = part.session_id
WHERE part.rowid > ? AND message.time_created >= session.time_created ORDER BY part.rowid
"""


class OpencodeHistory(History):
    """Rows change in place, their numbers are reused, and there is no index by time. So the bookmark is the time of
    the oldest reply that was unfinished, else of the newest part, and a reading walks back to it from the last row."""

    host = "opencode"

    def databases(self) -> list[Path]:
        return [self.folder / "opencode.db"]

    def is_transcript(self, path: Path) -> bool:
        return path.suffix == ".db"

    def stamp(self, path: Path) -> tuple[int, int] | None:
        return database_stamp(path)

    def at_end(self, path: Path, size: int, now: float) -> Bookmark:
        return Bookmark(not_before=now, context={"since": str(int(now * 1000))})

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        context, seen, now = dict(bookmark.context), dict(bookmark.seen), int(time.time() * 1000)
        batch = Batch(mark := replace(bookmark, offset=0, context=context))
        since = newest = int(context.get("since", 0))
        size = characters = 0
        with reading(path) as db:
            start = bookmark.offset or _last_row_before(db, since - _DISORDER_MS)
            for row, id_, created, data, message, *session in db.execute(_PARTS, (start,)):
                created = created if isinstance(created, int) else now
                newest = max(newest, min(created, now))
                if str(id_) in seen or created < bookmark.not_before * 1000:
                    continue
                try:
                    part, size = decode_row(data), size + len(data)
                    if part["type"] == "tool" and (
                        paths := paths_in(part.get("state", {}).get("input"), str(session[-1]))
                    ):
                        batch.visits.append(Visit(_where(db, session), moment(created, datetime.now(UTC)), paths))
                    if _is_unfinished(part) and now - created < _ABANDONED_MS:
                        context.setdefault("unfinished", str(created))
                    elif turn := _turn(db, id_, created, part, message, session):
                        batch.turns.append(turn)
                        seen[str(id_)], characters = created, characters + len(turn.text)
                    elif part["type"] == "tool" and (deed := _deed(str(id_), created, part, session[-1])):
                        batch.acts.append(Act(_where(db, session), str(session[0]) if session[1] else "", deed))
                        seen[str(id_)] = created
                except NOT_UNDERSTOOD:
                    seen[str(id_)], batch.skipped = created, batch.skipped + 1
                if size > BATCH_BYTES or characters > BATCH_CHARACTERS:
                    mark.offset, batch.more = row, True
                    batch.progress = row / db.execute("SELECT max(rowid) FROM part").fetchone()[0]
                    break
        context["since"] = context.get("unfinished", str(newest))
        if not batch.more:
            context.pop("unfinished", None)
        # The next reading passes these again, and must not bring back one that was left out or has been deleted.
        mark.seen = {
            id_: created for id_, created in seen.items() if created >= int(context["since"]) - 2 * _DISORDER_MS
        }
        return batch


def _last_row_before(db: sqlite3.Connection, created: int) -> int:
    query = "SELECT rowid FROM part WHERE time_created < ? ORDER BY rowid DESC LIMIT 1"
    return 0 if created < 0 else int((db.execute(query, (created,)).fetchone() or [0])[0])


def _is_unfinished(part: dict[str, Any]) -> bool:
    if part["type"] == "tool":
        return text_in(part.get("state"), "status") in ("pending", "running")
    return part["type"] == "text" and "time" in part and not part["time"].get("end")


def _turn(db: sqlite3.Connection, id_: str, created: int, part: Any, data: str, session: list[Any]) -> Turn | None:
    if part["type"] in _BOOKKEEPING or part.get("synthetic") or part.get("ignored"):
        return None
    text, message = {"text": part.get("text")}[part["type"]], decode_row(data)
    speaker = {"user": USER, "assistant": ASSISTANT}[message["role"]]
    if not text.strip() or message.get("summary") is True:
        return None
    if session[1]:
        speaker = ASSISTANT if speaker == USER else SUBAGENT
    return Turn(_where(db, session), str(id_), speaker, moment(created, datetime.now(UTC)), text, bool(session[1]))


def _where(db: sqlite3.Connection, session: list[Any]) -> Where:
    root, parent, folder = session
    for _ in range(16):
        if parent:
            root, (parent,) = (
                parent,
                db.execute("SELECT parent_id FROM session WHERE id = ?", (parent,)).fetchone() or [None],
            )
    return Where(str(root), str(folder))


def _deed(id_: str, created: int, part: Any, folder: str) -> Deed | None:
    state = part.get("state")
    if text_in(state, "status") != "completed":
        return None
    given, about = state["input"], state.get("metadata") or {}
    ended = moment(state.get("time", {}).get("end", created), datetime.now(UTC))
    deed = Deed(id_, ended, "worked", os.path.join(folder, text_in(given, "workdir") or "."))
    if part["tool"] == "bash" and (command := text_in(given, "command")):
        return deed._replace(
            result=result_of(about.get("exit")), command=command, output=text_in(state, "output") or ""
        )
    if part["tool"] in ("edit", "multiedit", "write", "patch", "apply_patch"):
        added = added_by(given.get("oldString"), given.get("newString") or given.get("content"))
        return deed._replace(edits=dict.fromkeys(files_in(given, folder), added))
    return None
