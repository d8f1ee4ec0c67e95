"""The daemon's side of the kept sessions: the transcript worker writes their index, and a thread here reads it."""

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
from lored.learning.lessons import Placement
from lored.model.errors import Unavailable
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service
from lored.runtime.workers import Worker
from lored.store.sessions import SessionFiles
from lored.system.config.settings import Settings
from lored.transcripts import forks
from lored.transcripts.requests import BatchReport, CommitIndex, Keep, ReadConversation, ReadTranscript, Request, Tidy

log = logging.getLogger(__name__)
T = TypeVar("T")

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
        # `state.folder` is None until the worker has made the index.
        self._state = state
        # The open index, which only the reader's thread touches.
        self._index: PassageIndex | None = None
        self._reader = ThreadPoolExecutor(1, "passages")
        # The lock is held for one batch, so that an import and the watcher take turns.
        self._lock = asyncio.Lock()
        self._switch_to(next(self._home.index.glob(f"{PREFIX}*"), None))
        self._uncommitted = False
        self._verified = False
        self._rebuild: asyncio.Task[bool] | None = None

    @property
    def is_rebuilding(self) -> bool:
        return self._rebuild is not None and not self._rebuild.done()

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
        if self._rebuild:
            await asyncio.wait([self._rebuild], timeout=_REBUILD_SECONDS)
        return await self._query(query)

    async def scan(self, query: Callable[[PassageIndex], T]) -> T | None:
        """Like `look`, for a query that may read every passage, and so must not hold up the others."""

        def run(folder: Path) -> T:
            with contextlib.closing(PassageIndex(folder)) as index:
                return query(index)

        folder = await self.look(lambda index: index.folder)
        return await asyncio.to_thread(run, folder) if folder else None

    async def read_batch(
        self,
        request: ReadTranscript | ReadConversation,
        place: Callable[[Where], Awaitable[Placement | None]],
        off_limits: Callable[[list[str]], list[str]] | None = None,
    ) -> BatchReport:
        """Read one batch, and keep its turns. They are on the disk on return, and findable after `commit`.

        `off_limits` picks, from the folders that the agent has looked into, those where Lore is off. It may block.
        """

        async def attempt() -> BatchReport:
            report = await self._ask(request)
            if not (report.wheres or report.visited):
                return report
            placings = [await place(where) for where in report.wheres]
            self._uncommitted = True
            closed = await asyncio.to_thread(off_limits, report.visited) if off_limits and report.visited else []
            stored = await self._ask(Keep(placings, closed, time.time(), self._clock.ahead_of_now()))
            report.imported, report.unchanged, report.left_out = stored.imported, stored.unchanged, stored.left_out
            report.lessons = stored.lessons
            return report

        return await self._locked_with_retry(attempt)

    async def commit(self) -> None:
        async def attempt() -> None:
            if self._uncommitted:
                await self._ask(CommitIndex())
                self._uncommitted = False
                self._state.commits += 1
                await self._query(lambda index: index.text.reload())

        await self._locked_with_retry(attempt)

    async def tidy(self, taken_before: float) -> None:
        """Index the changed sessions' files, and delete expired ones. With nothing to do, no worker is started."""

        def is_behind(index: PassageIndex) -> bool:
            if not self._verified:
                index.text.verify()
            self._verified = True
            if index.stamps() != self.files.stamps() or index.text.is_behind():
                return True
            return bool(index.taken_before(taken_before, time.time(), self._clock.jumps))

        async def step() -> bool:
            behind = await self._query(is_behind)
            if behind is None:  # There is no index yet.
                behind = bool(await asyncio.to_thread(self.files.stamps))
            if not behind:
                return False
            self._uncommitted = True
            return (await self._ask(Tidy(taken_before, time.time(), self._clock.jumps))).more

        while await self._locked_with_retry(step):
            await self.commit()
        await self.commit()

    async def were_edited(self, names: set[str]) -> bool:
        """Whether any of these files has been changed other than by the transcript worker."""

        def compare(index: PassageIndex) -> bool:
            return any(index.stamps(name).get(name) != stamp_of(self.files.folder / name) for name in names)

        return await self._locked_with_retry(lambda: self._query(compare)) is not False

    async def purge(self, names: set[str]) -> None:
        """Purge these sessions, and wait for a new index of the others, since the old one keeps deleted words."""
        async with self._lock:
            await self._worker.stop()
            await asyncio.to_thread(forks.keep_out_of_forks, self.files, names, self._home.state)
            for name in names:
                await asyncio.to_thread(self.files.purge, name)
            await self._discard()
            # `_discard` has tried this too, but only reports a failure. A purge needs the exception.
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
                if self._index:
                    self._index.text.close_if_idle()

    async def close(self) -> None:
        await self._worker.stop()
        await asyncio.get_running_loop().run_in_executor(self._reader, self._close_index)
        self._reader.shutdown()

    async def _locked_with_retry(self, work: Callable[[], Awaitable[T]]) -> T:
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
            if not self._state.folder:  # The index was discarded while the query waited for the thread.
                return None
            self._index = self._index or PassageIndex(self._folder)
            if not self._index.is_in_place():
                raise IndexUnusable("it was deleted")
            return query(self._index)

        return await asyncio.get_running_loop().run_in_executor(self._reader, run) if self._state.folder else None

    async def _discard(self, damage: object = None) -> None:
        """Rebuild the index in a new folder, since Windows may not let go of the old one's files at once."""
        if damage:
            log.warning("The index of passages is built anew: %s", damage)
        await self._worker.stop()
        self._switch_to(None)
        await asyncio.get_running_loop().run_in_executor(self._reader, self._close_index)
        await self._jobs.run(_REMOVING, self._remove_old_indexes())
        if not self.is_rebuilding:
            self._rebuild = self._jobs.launch(TIDYING, self.tidy(0))

    async def _remove_old_indexes(self) -> None:
        for folder in list(self._home.index.glob(f"{PREFIX}*")):
            if folder != self._folder:
                await asyncio.to_thread(files.remove_folder, folder)

    def _switch_to(self, folder: Path | None) -> None:
        self._state.folder = folder
        self._folder = folder or self._home.index / f"{PREFIX}{os.urandom(6).hex()}"
        launch = Launch(f"{__package__}.worker:TranscriptWorker", (str(self._home.path), str(self._folder)))
        self._worker = Worker(self._workers, launch, self._lock)

    def _close_index(self) -> None:
        index, self._index = self._index, None
        if index:
            with contextlib.suppress(Exception):
                index.close()
