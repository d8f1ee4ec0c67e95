"""The daemon's side of the sessions that it keeps: asking the transcript worker, and reading the index."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from lore_client import files
from lored.hosts.history.turns import Where, stamp_of
from lored.index.database import IndexUnusable, is_damage
from lored.index.meaning.service import PassagesState
from lored.index.passages import PREFIX, PassageIndex
from lored.learning.lessons import Placing
from lored.model.errors import Unavailable
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service
from lored.runtime.workers import Worker
from lored.store.sessions import SessionFiles
from lored.system.config.settings import Settings
from lored.transcripts.requests import BatchReport, CommitIndex, Keep, ReadConversation, ReadTranscript, Request, Tidy

log = logging.getLogger(__name__)
T = TypeVar("T")
Place = Callable[[Where], Awaitable[Placing | None]]

TIDYING = "Keeping the sessions"
_REMOVING = "Removing old indexes of the sessions"
_ANSWER_SECONDS = 600.0
# How long a search waits for a rebuild, before it makes do with the passages that are indexed so far.
_REBUILD_SECONDS = 5.0


class Archive(Service):
    # The index's folder, and the worker that writes in it.
    _folder: Path
    _worker: Worker

    def __init__(self, runtime: Runtime, state: PassagesState) -> None:
        self.files = SessionFiles(runtime.home.stores)
        self._home = runtime.home
        self._jobs = runtime.jobs
        self._clock = runtime.wall_clock
        self._workers = runtime.workers
        # Its folder is None until the worker has made the index.
        self._state = state
        # Only ever touched in the reading thread.
        self._index: PassageIndex | None = None
        self._reader = ThreadPoolExecutor(1, "passages")
        # Held for one batch, so that an import and the watcher take turns.
        self._lock = asyncio.Lock()
        self._use(next(self._home.index.glob(f"{PREFIX}*"), None))
        self._uncommitted = False
        self._verified = False
        self._catching_up: asyncio.Task[bool] | None = None

    @property
    def is_catching_up(self) -> bool:
        return self._catching_up is not None and not self._catching_up.done()

    async def look(self, query: Callable[[PassageIndex], T]) -> T | None:
        """Run a query off the event loop. None while there are no passages."""
        folder = self._folder
        try:
            return await self._query(query)
        except Exception as error:
            if not is_damage(error):
                raise
            async with self._lock:
                if folder == self._folder:
                    await self._discard(error)
        if self._catching_up:
            await asyncio.wait([self._catching_up], timeout=_REBUILD_SECONDS)
        return await self._query(query)

    async def scan(self, query: Callable[[PassageIndex], T]) -> T | None:
        """Like `look`, for a query that may read every passage, and so must not hold up the others."""

        def run(folder: Path) -> T:
            with contextlib.closing(PassageIndex(folder)) as index:
                return query(index)

        folder = await self.look(lambda index: index.folder)
        return await asyncio.to_thread(run, folder) if folder else None

    async def take(
        self,
        request: ReadTranscript | ReadConversation,
        place: Place,
        closed_among: Callable[[list[str]], list[str]] | None = None,
    ) -> BatchReport:
        """Read one batch, and keep its turns. They are on the disk on return, and findable after `commit`.

        `closed_among` says in which of the folders that a session's agent has looked into Lore is off. It may block.
        """

        async def attempt() -> BatchReport:
            report = await self._ask(request)
            if report.wheres or report.visited:
                placings = [await place(where) for where in report.wheres]
                self._uncommitted = True
                closed = (
                    await asyncio.to_thread(closed_among, report.visited) if closed_among and report.visited else []
                )
                kept = await self._ask(Keep(placings, closed, time.time(), self._clock.ahead_of_now()))
                report.imported, report.unchanged, report.left_out = kept.imported, kept.unchanged, kept.left_out
                report.lessons = kept.lessons
            return report

        return await self._in_turn(attempt)

    async def commit(self) -> None:
        async def attempt() -> None:
            if self._uncommitted:
                await self._ask(CommitIndex())
                self._uncommitted = False
                self._state.commits += 1
                await self._query(lambda index: index.text.reload())

        await self._in_turn(attempt)

    async def tidy(self, taken_before: float) -> None:
        """Follow the sessions' files, and delete those that are due. With nothing to do, no process is started."""

        def is_behind(index: PassageIndex) -> bool:
            if not self._verified:
                index.text.verify()
            self._verified = True
            differs = index.stamps() != self.files.stamps()
            return (
                differs
                or index.text.is_behind()
                or bool(index.taken_before(taken_before, time.time(), self._clock.jumps))
            )

        async def step() -> bool:
            behind = await self._query(is_behind)
            if behind is None:
                stamps = await asyncio.to_thread(self.files.stamps)
                behind = bool(stamps)
            if behind:
                self._uncommitted = True
                return (await self._ask(Tidy(taken_before, time.time(), self._clock.jumps))).more
            return False

        while True:
            more = await self._in_turn(step)
            await self.commit()
            if not more:
                return

    async def differs(self, names: set[str]) -> bool:
        """Whether any of these files has been changed other than by the transcript worker."""

        def compare(index: PassageIndex) -> bool:
            return any(index.stamps(name).get(name) != stamp_of(self.files.folder / name) for name in names)

        return await self._in_turn(lambda: self._query(compare)) is not False

    async def purge(self, names: set[str]) -> None:
        """Only a new index is free of their words. Returns once the other sessions are in it."""
        async with self._lock:
            await self._worker.stop()
            for name in names:
                await asyncio.to_thread(self.files.purge, name)
            await self._discard()
            # A purge has to know if this fails, which `_discard` only reports.
            await self._remove_old_indexes()
        await self.tidy(0)

    async def rebuild(self) -> None:
        async with self._lock:
            await self._discard()

    async def tick(self, settings: Settings) -> None:
        if not self._lock.locked():
            async with self._lock:
                if self._jobs.is_failing(_REMOVING):
                    await self._jobs.run(_REMOVING, self._remove_old_indexes())
                if self._index and not self._index.is_in_place():
                    await self._discard("it was deleted")

    async def close(self) -> None:
        await self._worker.stop()
        await asyncio.get_running_loop().run_in_executor(self._reader, self._close_index)
        self._reader.shutdown()

    async def _in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do work under the lock, and do it again if the worker has died or its index has to be replaced."""
        async with self._lock:
            try:
                return await work()
            except WorkerFailed as error:
                log.warning("The transcript worker is started again: %s", error)
            except Exception as error:
                if not is_damage(error):
                    raise
                await self._discard(error)
            return await work()

    async def _ask(self, request: Request) -> BatchReport:
        if self._state.folder and not self._folder.exists():
            raise IndexUnusable("it was deleted")
        report = await self._worker.ask(request, seconds=_ANSWER_SECONDS)
        self._state.folder = self._folder if self._folder.exists() else None
        if report.failure is not None:
            raise IndexUnusable(report.failure) if report.damage else Unavailable(report.failure)
        return report

    async def _query(self, query: Callable[[PassageIndex], T]) -> T | None:
        def run() -> T | None:
            if not self._state.folder:
                return None
            self._index = self._index or PassageIndex(self._folder)
            if not self._index.is_in_place():
                raise IndexUnusable("it was deleted")
            return query(self._index)

        return await asyncio.get_running_loop().run_in_executor(self._reader, run) if self._state.folder else None

    async def _discard(self, damage: object = None) -> None:
        """Start again in a new folder, since Windows may not let go of the old one's files at once."""
        if damage:
            log.warning("The index of passages is built anew: %s", damage)
        await self._worker.stop()
        self._use(None)
        await asyncio.get_running_loop().run_in_executor(self._reader, self._close_index)
        await self._jobs.run(_REMOVING, self._remove_old_indexes())
        if not self.is_catching_up:
            self._catching_up = self._jobs.launch(TIDYING, self.tidy(0))

    async def _remove_old_indexes(self) -> None:
        for folder in list(self._home.index.glob(f"{PREFIX}*")):
            if folder != self._folder:
                await asyncio.to_thread(files.remove_folder, folder)

    def _use(self, folder: Path | None) -> None:
        self._state.folder = folder
        self._folder = folder or self._home.index / f"{PREFIX}{os.urandom(6).hex()}"
        launch = Launch(f"{__package__}.worker:TranscriptWorker", (str(self._home.path), str(self._folder)))
        self._worker = Worker(self._workers, launch, self._lock)

    def _close_index(self) -> None:
        index, self._index = self._index, None
        if index:
            with contextlib.suppress(Exception):
                index.close()
