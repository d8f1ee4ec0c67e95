"""The rows of repositories' own memory files. They come from the files, so a rebuilt index gets them anew."""

import os

from lored.index.packing import MEMORIES
from lored.index.reaches import reach_of
from lored.index.rows import Rows
from lored.index.upsert import drop, put
from lored.model.caller import PUBLIC
from lored.model.entries import derive_id
from lored.model.memories import Memory
from lored.model.stores import REPO


def store_of(root: str) -> str:
    """Each worktree's files are granted apart, to the callers that are in it."""
    return f"{REPO}:{derive_id(ascii(root), digits=16)}"


class WorktreeRows:
    """Each method that changes something is one transaction."""

    def __init__(self, rows: Rows, root: str) -> None:
        self._rows, self._db = rows, rows.db
        self._root, self._reach = os.fsencode(root), reach_of(store_of(root), PUBLIC)

    def last_look(self) -> tuple[str, bytes] | None:
        """The state of the files when they were read, and what else was found then."""
        row: tuple[str, bytes] | None = self._db.execute(
            "SELECT state, found FROM worktrees WHERE root = ?", (self._root,)
        ).fetchone()
        return row

    def memories(self) -> dict[str, Memory]:
        rows = self._db.execute("SELECT id, data FROM memories WHERE store = 'repo' AND reach = ?", (self._reach,))
        return {id_: MEMORIES.unpack(data) for id_, data in rows}

    def file_of(self, scope: str, key: str) -> str | None:
        query = "SELECT data FROM memories INDEXED BY memories_by_key WHERE (key, scope, reach) = (?, ?, ?)"
        origins = (
            MEMORIES.unpack(data).provenance
            for (data,) in self._db.execute(query, (key, scope, self._reach)).fetchall()
        )
        return next((origin.file for origin in origins if origin), None)

    def change(self, id_: str, memory: Memory | None) -> None:
        with self._db:
            put(self._rows, memory, reach=self._reach) if memory else drop(self._rows, id_)

    def note_look(self, state: str, found: bytes) -> None:
        with self._db:
            self._db.execute("REPLACE INTO worktrees VALUES (?, ?, ?)", (self._root, state, found))
