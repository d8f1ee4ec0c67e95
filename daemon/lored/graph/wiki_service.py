"""Deciding when the derived files are brought up to date, and by whom."""

import asyncio
import time

from lored.graph import wiki_worker
from lored.index.generation import Generation
from lored.index.index import Index
from lored.runtime.jobs import Jobs
from lored.runtime.workers import Workers
from lored.system.home import Home

_PUBLISHING = "Writing the wiki"
# Fewer changes than this are dealt with sooner than a worker can start.
_FEW = 100
_LATEST_SECONDS = 60.0
_WORKER_SECONDS = 6 * 3600


class Publisher:
    def __init__(self, home: Home, index: Index, jobs: Jobs, workers: Workers) -> None:
        self._home, self._index, self._jobs, self._workers = home, index, jobs, workers
        self._lock = asyncio.Lock()
        self._seen: object = None
        self._done: object = None
        self._last = time.monotonic()

    def follow(self) -> None:
        """Called every few seconds. It begins once the rows have stayed as they are, or after a minute."""
        if self._index.is_ready and not self._lock.locked():
            state, overdue = self._state(self._index.current), time.monotonic() - self._last > _LATEST_SECONDS
            steady, self._seen = state == self._seen and not self._jobs.is_failing(_PUBLISHING), state
            if (steady or overdue) and (state != self._done or not wiki_worker.are_in_place(self._home)):
                self._jobs.start(_PUBLISHING, self._publish(whole=False))

    async def settle(self, *, whole: bool = False) -> bool:
        """With `whole`, every page is compared with what it should be. Returns whether it succeeded."""
        return await self._jobs.run(_PUBLISHING, self._publish(whole=whole))

    def _state(self, generation: Generation) -> object:
        return generation.folder, wiki_worker.position_of(generation.rows.db, generation.schema)

    async def _publish(self, *, whole: bool) -> None:
        async def publish() -> None:
            state, folder = self._state(self._index.current), self._index.current.folder
            if whole or state != self._done or not wiki_worker.are_in_place(self._home):
                if not await asyncio.to_thread(wiki_worker.update, self._home, folder, whole=whole, most=_FEW):
                    arguments = (str(self._home.path), str(folder), "whole" if whole else "changes")
                    await self._workers.run_module(wiki_worker.__name__, *arguments, seconds=_WORKER_SECONDS)
                self._done = state

        async with self._lock:
            try:
                await self._index.use(publish)
            finally:
                self._last = time.monotonic()
