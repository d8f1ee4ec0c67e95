"""One complete index in a folder of its own. A rebuild makes a new generation while the old one goes on serving."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from lored.index import database
from lored.index.ingest import Ingest
from lored.index.rows import Rows
from lored.index.text import TextIndex
from lored.runtime.pacing import Pacer
from lored.store.journal import Journal
from lored.system import native

T = TypeVar("T")

# How much of a journal is indexed between chances to yield: about ten short entries, or two milliseconds' work.
_STEP_BYTES = 4096
# The most rows in one transaction of a bulk write. A commit writes each changed page whole, so small transactions
# write many times the rows' size. A large one needs memory, for its pages and for the text index's commit.
_BULK_ROWS = 5_000
# The updates that `mark_expired` makes: a row's old status, its new one, and the SQL condition on the present time.
_EXPIRY_CHANGES = (("active", "expired", "expires <= ?"), ("expired", "active", "expires > ?"))


class Generation:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with contextlib.ExitStack() as opened:
            self.rows = Rows(opened.enter_context(contextlib.closing(database.connect(folder))))
            self.text = TextIndex(folder, self.rows.db)
            self.text.follow_rows()
            # Each thread has a connection of its own.
            self._scan_rows = Rows(opened.enter_context(contextlib.closing(database.connect(folder))))
            self.bulk_rows = Rows(opened.enter_context(contextlib.closing(database.connect(folder))))
            database.tune_for_bulk(self.bulk_rows.db)
            self._upkeep_db = opened.enter_context(contextlib.closing(database.connect(folder)))
            self._scan_thread = opened.enter_context(ThreadPoolExecutor(1, "scan"))
            self._bulk_thread = opened.enter_context(ThreadPoolExecutor(1, "bulk"))
            self._upkeep_thread = opened.enter_context(ThreadPoolExecutor(1, "upkeep"))
            self._opened = opened.pop_all()
        self.ingest = Ingest(self.rows, _STEP_BYTES)
        self._committing = asyncio.Lock()
        self._closed = False

    def is_in_place(self) -> bool:
        return database.exists(self.folder) and self.text.exists()

    async def read_segment(self, journal: Journal, name: str) -> None:
        pacer = Pacer()
        try:
            for _ in self.ingest.read_segment(journal, name):
                self.text.follow_rows()
                await pacer.yield_if_due()
        except Exception:
            # The failed step was rolled back in SQLite, so the bindings and aliases held in memory must be too.
            self.rows.reload_places()
            raise

    def mark_expired(self, now: float) -> bool:
        """Mark a batch of rows as expired, or as active again if the clock went back. Returns whether any changed.

        The status only lets an SQLite index skip expired rows. Every read still compares `expires` with the time.
        """
        db = self.rows.db
        for before, after, condition in _EXPIRY_CHANGES:
            query = f"SELECT n FROM memories INDEXED BY memories_expiring WHERE status = ? AND {condition} LIMIT 100"
            if numbers := db.execute(query, (before, now)).fetchall():
                with db:
                    db.executemany(f"UPDATE memories SET status = '{after}' WHERE n = ?", numbers)
                    db.executemany("REPLACE INTO changes (n) VALUES (?)", numbers)
                self.text.follow_rows()
                return True
        return False

    async def scan(self, query: Callable[[Rows], T]) -> T:
        """Run a query whose cost grows with the store, off the event loop."""
        self._scan_rows.places = self.rows.places
        return await asyncio.get_running_loop().run_in_executor(self._scan_thread, query, self._scan_rows)

    async def write_some(self, steps: Iterator[int], must_give_way: Callable[[], bool]) -> bool:
        """Run one transaction's worth of steps, which use `bulk_rows`, off the event loop. True if any may be left."""

        def write() -> bool:
            with self.bulk_rows.db as db:
                are_left = any(written >= _BULK_ROWS or must_give_way() for written in itertools.accumulate(steps))
            db.execute("PRAGMA shrink_memory")
            native.trim_heap()
            return are_left

        self.bulk_rows.places = self.rows.places
        return await asyncio.get_running_loop().run_in_executor(self._bulk_thread, write)

    async def commit(self) -> None:
        """Commit the rows' new changes to tantivy, and checkpoint SQLite's log."""
        loop = asyncio.get_running_loop()
        async with self._committing:
            if self._closed:
                return
            documents = await loop.run_in_executor(self._upkeep_thread, self.text.pending, self._upkeep_db)
            # The rows go to disk first, so that a power cut never leaves the text index ahead of them.
            await loop.run_in_executor(self._upkeep_thread, database.checkpoint, self._upkeep_db)
            if documents:
                await loop.run_in_executor(self._upkeep_thread, self.text.commit, documents)
                self.text.committed()
            del documents
            await loop.run_in_executor(self._upkeep_thread, native.trim_heap)

    async def verify(self) -> None:
        loop = asyncio.get_running_loop()
        async with self._committing:
            if not self._closed:
                await loop.run_in_executor(self._upkeep_thread, self.text.verify)
                await loop.run_in_executor(self._upkeep_thread, database.verify, self._upkeep_db)

    async def close(self) -> None:
        """Close everything and wait for the threads, so that no file is removed under an open connection."""
        async with self._committing:
            self._closed = True
            await asyncio.to_thread(self._opened.close)
