"""One complete index in a folder of its own. A rebuild makes a new generation while the old one goes on serving."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from lored.index import database
from lored.index.ingest import Ingest
from lored.index.rows import Rows
from lored.index.text import TextIndex
from lored.model.graph.schema import Schema
from lored.runtime.pacing import Pacer
from lored.store.journal import Journal
from lored.system import native
from lored.system.schemas import schema_in_force

T = TypeVar("T")

# About ten short entries, or two milliseconds.
_STEP_BYTES = 4096


class Generation:
    def __init__(self, folder: Path, stores: Path) -> None:
        self.folder = folder
        self._stores = stores
        with contextlib.ExitStack() as opened:
            self.rows = Rows(opened.enter_context(contextlib.closing(database.connect(folder))))
            self.text = TextIndex(folder, self.rows.db)
            self.text.follow_rows()
            # Each thread has a connection of its own.
            self._scanning = Rows(opened.enter_context(contextlib.closing(database.connect(folder))))
            self._upkeep = opened.enter_context(contextlib.closing(database.connect(folder)))
            self._scanner = opened.enter_context(ThreadPoolExecutor(1, "scan"))
            self._keeper = opened.enter_context(ThreadPoolExecutor(1, "upkeep"))
            self._opened = opened.pop_all()
        self._ingest = Ingest(self.rows, _STEP_BYTES)
        self._committing = asyncio.Lock()
        self._closed = False

    @property
    def schema(self) -> Schema:
        """What its claims are resolved by."""
        return schema_in_force(self._stores)

    def is_in_place(self) -> bool:
        return database.exists(self.folder) and self.text.exists()

    def changed_segments(self, journals: Iterable[Journal]) -> list[tuple[Journal, str, int]]:
        return self._ingest.changed_segments(journals)

    def forget_position(self, journal: Journal, name: str) -> None:
        self._ingest.forget_position(journal.store, name)

    async def read_segment(self, journal: Journal, name: str) -> None:
        pacer = Pacer()
        try:
            for _ in self._ingest.read_segment(journal, name):
                self.text.follow_rows()
                await pacer.yield_if_due()
        except Exception:
            # The step was rolled back, and so must be what was read from it.
            self.rows.reload_places()
            raise

    async def scan(self, query: Callable[[Rows], T]) -> T:
        """Run a query whose cost grows with the store, off the event loop."""
        self._scanning.places = self.rows.places
        return await asyncio.get_running_loop().run_in_executor(self._scanner, query, self._scanning)

    async def commit(self) -> None:
        """Move the overlay into tantivy, and SQLite's log into its file."""
        loop = asyncio.get_running_loop()
        async with self._committing:
            if self._closed:
                return
            documents = self.text.pending()
            # The rows first, so that a power cut never leaves the text index ahead of them.
            await loop.run_in_executor(self._keeper, database.checkpoint, self._upkeep)
            if documents:
                await loop.run_in_executor(self._keeper, self.text.commit, documents)
                self.text.committed()
            del documents
            await loop.run_in_executor(self._keeper, native.trim_heap)

    async def verify(self) -> None:
        loop = asyncio.get_running_loop()
        async with self._committing:
            if not self._closed:
                await loop.run_in_executor(self._keeper, self.text.verify)
                await loop.run_in_executor(self._keeper, database.verify, self._upkeep)

    async def close(self) -> None:
        """Waits for the threads, so that no file is removed under an open connection."""
        async with self._committing:
            self._closed = True
            await asyncio.to_thread(self._opened.close)
