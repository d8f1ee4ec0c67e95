"""Deciding when `wiki/` and `graph/facts.jsonl` are brought up to date."""

import asyncio

from lored.graph import wiki_worker
from lored.index.index import Index
from lored.model.errors import Unavailable
from lored.runtime.clock import Timer
from lored.runtime.connections import Launch
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.system.config.settings import Settings

_WRITING = "Writing the wiki"
# Up to this many changes are written in a thread, which takes less time than starting a worker process.
_FEW_CHANGES = 100
# Writing waits for the index to stop changing, but no longer than this.
_MAX_DELAY_SECONDS = 60.0
_WORKER_SECONDS = 6 * 3600


class WikiWriter(Service):
    can_wait = True

    def __init__(self, runtime: Runtime, index: Index) -> None:
        self._home = runtime.home
        self._jobs = runtime.jobs
        self._workers = runtime.workers
        self._index = index
        self._lock = asyncio.Lock()
        # The state of the index at the last tick, and the state that the files show.
        self._state_at_tick: object = None
        self._state_written: object = None
        self._overdue = Timer(runtime.clock)
        self._overdue.set(_MAX_DELAY_SECONDS)

    async def tick(self, settings: Settings) -> None:
        if settings.wiki and self._index.is_ready and not self._lock.locked():
            state = self._state()
            is_steady = state == self._state_at_tick and not self._jobs.is_failing(_WRITING)
            self._state_at_tick = state
            if (is_steady or self._overdue.is_due) and self._is_outdated(state):
                self._jobs.launch(_WRITING, self._write(whole=False))

    async def settle(self, settling: Settling) -> None:
        if settling.settings.wiki:
            await self._jobs.run(_WRITING, self._write(whole=False))

    async def forget_purged(self) -> None:
        if (self._home.wiki.exists() or self._home.graph.exists()) and not await self.rewrite():
            raise Unavailable("the wiki could not be written. `lorectl status` says why")

    async def rewrite(self) -> bool:
        """Compare every page with what it should be and mend it. Returns whether that succeeded."""
        return await self._jobs.run(_WRITING, self._write(whole=True))

    def _state(self) -> object:
        return self._index.folder, wiki_worker.position_of(self._index.rows.db, self._index.schema)

    def _is_outdated(self, state: object) -> bool:
        return state != self._state_written or not wiki_worker.are_in_place(self._home)

    async def _write(self, *, whole: bool) -> None:
        async def write() -> None:
            state, folder = self._state(), self._index.folder
            if whole or self._is_outdated(state):
                if not await asyncio.to_thread(wiki_worker.update, self._home, folder, whole=whole, most=_FEW_CHANGES):
                    task = wiki_worker.UpdateWiki(bytes(self._home.path), bytes(folder), whole)
                    await self._workers.ask_alone(Launch(wiki_worker.__name__), task, seconds=_WORKER_SECONDS)
                self._state_written = state

        async with self._lock:
            try:
                await self._index.use(write)
            finally:
                self._overdue.set(_MAX_DELAY_SECONDS)
