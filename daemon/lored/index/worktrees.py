"""The index's rows for memory files inside repositories. No journal holds them, so a rebuild reads the files again."""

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
    """The name of the store for one worktree's files. Only callers in that worktree are granted the store."""
    return f"{REPO}:{derive_id(ascii(root), digits=16)}"


class WorktreeRows:
    """Reads and writes one worktree's rows. Each method that writes is one transaction."""

    def __init__(self, rows: Rows, root: str, store: str = REPO) -> None:
        """`store` is `REPO` for the worktree's memory files, or `RULE_FILES`."""
        self._rows, self._db = rows, rows.db
        self._store = store
        self._root = os.fsencode(root)
        self._reach = reach_of(store_of(root), PUBLIC)

    def last_scan(self) -> tuple[str, bytes] | None:
        """What `save_scan` stored: a digest of the files' state, and the encoded results other than memories."""
        query = "SELECT state, found FROM worktrees WHERE root = ? AND store = ?"
        row: tuple[str, bytes] | None = self._db.execute(query, (self._root, self._store)).fetchone()
        return row

    def memories(self) -> dict[str, Memory]:
        # The store's name has to be in the text of the query for SQLite to use that store's index.
        query = f"SELECT id, data FROM memories WHERE store = '{self._store}' AND reach = ?"
        rows = self._db.execute(query, (self._reach,))
        return {id_: MEMORIES.unpack(data) for id_, data in rows}

    def file_of(self, scope: str, key: str) -> str | None:
        query = "SELECT data FROM memories INDEXED BY memories_by_key WHERE (key, scope, reach, store) = (?, ?, ?, ?)"
        rows = self._db.execute(query, (key, scope, self._reach, self._store)).fetchall()
        origins = (MEMORIES.unpack(data).provenance for (data,) in rows)
        return next((origin.file for origin in origins if origin), None)

    def change(self, id_: str, memory: Memory | None) -> None:
        with self._db:
            if memory:
                put(self._rows, memory, reach=self._reach)
            else:
                drop(self._rows, id_)

    def save_scan(self, state: str, found: bytes) -> None:
        with self._db:
            self._db.execute("REPLACE INTO worktrees VALUES (?, ?, ?, ?)", (self._root, self._store, state, found))
