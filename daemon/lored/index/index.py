"""Opening the index, keeping it up to date with the journals, and rebuilding it if it is damaged or missing."""

import asyncio
import contextlib
import logging
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from lore_client import embedding, files
from lored.index import build, passages
from lored.index.database import EPISODES_FOLDER, IndexUnusable, is_damage
from lored.index.generation import Generation
from lored.index.rows import Rows
from lored.index.text import TextIndex
from lored.model.errors import Unavailable
from lored.model.graph.schema import Schema
from lored.runtime.clock import Backoff
from lored.runtime.connections import Launch
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.store.journal import Journal
from lored.system import disk
from lored.system.config.settings import Settings
from lored.system.schemas import schema_in_force

log = logging.getLogger(__name__)
T = TypeVar("T")

_BUILDING = "Building the index"
_CATCHING_UP = "Adding to the index"
_COMMITTING = "Committing the index"
_REMOVING = "Removing old indexes"
# A commit is put off for this long, so that several changes share it.
_COMMIT_SECONDS = 1.0
# With more uncommitted changes than this in the text index's memory (its overlay), writers wait for a commit.
_MOST_UNCOMMITTED = 1_000
# A bulk write with more changes than this is committed at once, since filling the overlay would hold up the event loop.
_MOST_FOLLOWED = 100
# Journals up to this size are indexed in a thread, which takes less time than starting a worker process.
_SMALL_BYTES = 200_000
_BUILD_SECONDS = 6 * 3600
# How long opening an index waits for its check for damage. A longer check goes on while the index is in use.
_VERIFY_SECONDS = 0.1
_RETRY_SECONDS = 30.0
_MOST_FINDINGS = 20


class Index(Service):
    """The index of the journals. Do not keep `rows` or `text` across an `await`: a rebuild may replace them."""

    def __init__(self, runtime: Runtime, journals: dict[str, Journal]) -> None:
        self._home = runtime.home
        self._jobs = runtime.jobs
        self._workers = runtime.workers
        self._clock = runtime.clock
        self._journals = journals
        self._generation: Generation | None = None
        # False when the generation may lack entries that are in the journals.
        self._caught_up = False
        self._building: asyncio.Task[bool] | None = None
        self._committing: asyncio.Task[bool] | None = None
        self._verifying: asyncio.Task[bool] | None = None
        # After a worker's build has failed, callers get that failure for a while, and do not each start another.
        self._backoff = Backoff(runtime.clock, _RETRY_SECONDS, _RETRY_SECONDS)
        # Held while the journals or the generation are being changed.
        self._lock = asyncio.Lock()
        # How many writers hold the lock or wait for it.
        self._writers = 0

    @property
    def _current(self) -> Generation:
        if self._generation is None:
            raise IndexUnusable("it is being rebuilt")
        return self._generation

    @property
    def rows(self) -> Rows:
        return self._current.rows

    @property
    def text(self) -> TextIndex:
        return self._current.text

    @property
    def schema(self) -> Schema:
        """The schema by which the graph's claims are resolved."""
        return schema_in_force(self._home.stores)

    @property
    def folder(self) -> Path:
        """The present generation's folder. Every rebuild changes it, so callers compare it to detect a rebuild."""
        return self._current.folder

    @property
    def is_ready(self) -> bool:
        return self._generation is not None

    @property
    def is_building(self) -> bool:
        return self._building is not None and not self._building.done()

    @property
    def backlog(self) -> int:
        """How many journal segments are waiting to be indexed."""
        if self.is_building or not (self._generation and self._caught_up):
            with contextlib.suppress(OSError):  # The segments may be waiting because they cannot be read.
                return max(1, sum(len(journal.segments()) for journal in self._journals.values()))
            return 1
        return 0

    def findings(self) -> list[str]:
        first, count = self.rows.findings(_MOST_FINDINGS) if self._generation else ([], 0)
        stores = self._home.stores
        findings = [f"Line {line} of {stores / store / 'journal' / name} {what}." for store, name, line, what in first]
        if count > len(first):
            findings.append(f"{count - len(first)} more lines were set aside or withheld.")
        return findings

    async def start(self) -> None:
        self._building = self._jobs.launch(_BUILDING, self._open())

    async def ready(self) -> None:
        while self._generation is None:
            failed_build = None if self._backoff.is_due else self._building
            await self._wait_for_build(failed_build or self._start_build())
            self._backoff.reset()

    async def use(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do work that needs the index, and do it again if the index turns out damaged or is replaced under it."""
        for last_try in (False, False, True):
            await self.ready()
            generation = self._current
            try:
                if not self._caught_up:
                    await self._try_to_catch_up()
                return await work()
            except Exception as error:
                was_closed = generation is not self._generation and isinstance(error, sqlite3.ProgrammingError)
                if last_try or not (is_damage(error) or was_closed):
                    raise
                self._discard(generation, error)
        raise AssertionError("the last try returns or raises")

    async def scan(self, query: Callable[[Rows], T]) -> T:
        """Run a query whose cost grows with the store, off the event loop."""
        generation = self._current
        result = await generation.scan(query)
        self.check_not_replaced(generation.folder)
        return result

    def check_not_replaced(self, folder: Path) -> None:
        """Make `use` start its work again if the generation has changed, since row numbers differ between them."""
        if folder != self.folder:
            raise IndexUnusable("it has been replaced")

    @contextlib.asynccontextmanager
    async def changing(self) -> AsyncIterator[Generation]:
        self._writers += 1
        try:
            async with self._lock:
                yield self._current
        finally:
            self._writers -= 1

    @contextlib.asynccontextmanager
    async def changing_rows(self, folder: Path) -> AsyncIterator[None]:
        """Lock the index in `folder` for one write of rows that no journal holds, and then update the text index."""
        async with self.changing() as generation:
            self.check_not_replaced(folder)
            yield
            generation.text.follow_rows()
            await self.take_in(generation, [])

    async def write_in_bulk(self, folder: Path, work: Callable[[Rows], Iterator[int]]) -> None:
        """Write rows that no journal holds, off the event loop, and update the text index in `folder`.

        `work` yields how many rows it has just written, wherever its transaction may end. It ends as soon as
        another writer is waiting.
        """
        steps = work(self._current.bulk_rows)
        are_left = True
        while are_left:
            async with self.changing_rows(folder):
                generation = self._current
                are_left = await generation.write_some(steps, must_give_way=lambda: self._writers > 1)
                are_many = generation.text.unfollowed > _MOST_FOLLOWED
                if are_many:
                    generation.text.leave_to_commit()
            if are_many:
                await self._jobs.launch(_COMMITTING, self._commit(generation))

    async def take_in(self, generation: Generation, segments: Iterable[tuple[Journal, str]]) -> None:
        """Index what is new in some segments. Call it inside `changing`."""
        try:
            for journal, name in segments:
                await generation.read_segment(journal, name)
                await self._commit_if_overlay_full(generation)
            await self._commit_if_overlay_full(generation)
        except BaseException:
            self._caught_up = False
            raise
        self._plan_commit()

    def _plan_commit(self) -> None:
        if self._committing is None:
            self._committing = self._jobs.launch(_COMMITTING, self._commit_soon())

    async def put_in_place(self, journal: Journal, name: str, staged: Path, stamp: tuple[int, int] | None) -> bool:
        """Install `staged` as a journal's segment file, and index it. False if the segment changed since `stamp`."""
        async with self.changing() as generation:
            if placed := await asyncio.to_thread(journal.put_in_place, name, staged, stamp):
                generation.ingest.forget_position(journal.store, name)
                await self.take_in(generation, [(journal, name)])
            return placed

    async def require_caught_up(self, generation: Generation) -> None:
        """Catch up if need be, since a write must build on all that is in the journals. Call it inside `changing`."""
        if not self._caught_up:
            await self._catch_up(generation)

    async def catch_up(self) -> None:
        """Index the journal entries that are not indexed yet, such as those that another program has added."""
        async with self.changing() as generation:
            await self._catch_up(generation)

    async def settle(self, settling: Settling) -> None:
        """Wait until everything in the journals is indexed and committed."""
        for task in (self._building, self._verifying):
            if task:
                await asyncio.wait([task])
        await self.use(self._settle)

    async def _settle(self) -> None:
        if not self._current.is_in_place():
            raise IndexUnusable("it was deleted")
        await self.catch_up()
        await self._mark_expired()
        await self.commit()

    async def rebuild(self) -> None:
        if self._building:
            await asyncio.wait([self._building])
        await self._wait_for_build(self._start_build())

    async def commit(self) -> None:
        await self._current.commit()

    async def tick(self, settings: Settings) -> None:
        # The user may delete the index's folder at any time, even while the daemon runs.
        if not self._generation or self.is_building:
            return
        if not self._generation.is_in_place():
            if self._backoff.is_due:
                log.warning("The index is built anew: it was deleted")
                self._start_build()
        elif not self._lock.locked():
            self._generation.text.close_if_idle()
            self._jobs.launch("Marking what has expired", self.use(self._mark_expired))
            if self._jobs.is_failing(_COMMITTING):
                self._plan_commit()
            if self._jobs.is_failing(_REMOVING):
                self._jobs.launch(_REMOVING, self.forget_purged())

    async def forget_purged(self) -> None:
        """Remove the old generations, which may hold purged text."""
        while self._building and not self._building.done():
            await asyncio.wait([self._building])
        await self._remove_all_but(self._current)
        self._jobs.forget(_REMOVING)

    async def _mark_expired(self) -> None:
        while True:
            async with self.changing() as generation:
                if not generation.mark_expired(time.time()):
                    return
                await self.take_in(generation, [])
            await asyncio.sleep(0)

    async def close(self) -> None:
        if generation := self._generation:
            self._generation = None
            with contextlib.suppress(Exception):  # What is not committed now is replayed at the next start.
                await generation.commit()
            await generation.close()

    async def _try_to_catch_up(self) -> None:
        """Catch up, but only note a disk fault: on a full disk, what is indexed already can still be read."""
        try:
            await self.catch_up()
        except Exception as error:
            if is_damage(error) or not disk.is_disk_fault(error):
                raise
            self._jobs.failed(_CATCHING_UP, error)

    async def _catch_up(self, generation: Generation) -> None:
        await self.take_in(generation, generation.ingest.changed_segments(self._journals.values()))
        self._caught_up = True
        self._jobs.forget(_CATCHING_UP)

    async def _open(self) -> None:
        try:
            name = (self._home.index / "current").read_text(encoding="ascii").strip()
            await self._adopt(Generation(self._home.index / name), verify=True)
        except Exception as error:
            if not isinstance(error, FileNotFoundError):
                log.warning("The index is built anew: %s", error)
            await self._build()

    def _start_build(self) -> asyncio.Task[bool]:
        if self._building is None or self._building.done():
            self._building = self._jobs.launch(_BUILDING, self._build())
        return self._building

    async def _wait_for_build(self, building: asyncio.Task[bool]) -> None:
        if not await asyncio.shield(building):
            raise Unavailable(f"{self._jobs.failures[_BUILDING]}. Then run `lorectl reindex`.")

    async def _build(self) -> None:
        # A build is tried up to three times, since a sync may replace a segment that it has read already.
        for _ in range(2):
            with contextlib.suppress(IndexUnusable):
                return await self._build_once()
        return await self._build_once()

    async def _build_once(self) -> None:
        folder = self._home.index / os.urandom(6).hex()
        task = build.BuildIndex(bytes(self._home.stores), bytes(folder))
        size = sum(status.st_size for journal in self._journals.values() for status in journal.segments().values())
        try:
            if size <= _SMALL_BYTES:
                await asyncio.to_thread(build.answer, task)
            else:
                await self._workers.ask_once(Launch(build.__name__), task, seconds=_BUILD_SECONDS)
            await asyncio.to_thread(files.replace, self._home.index / "current", folder.name.encode())
            await self._adopt(Generation(folder), verify=False)
        except Exception:
            if size > _SMALL_BYTES:
                self._backoff.failed()
            await self._jobs.run(_REMOVING, asyncio.to_thread(files.remove_folder, folder))
            raise
        log.info("The index was built from %d bytes of journals", size)

    async def _adopt(self, generation: Generation, *, verify: bool) -> None:
        try:
            if verify:
                checking = asyncio.ensure_future(generation.verify())
                if (await asyncio.wait([checking], timeout=_VERIFY_SECONDS))[0]:
                    checking.result()
                else:
                    in_background = self._rebuilding_on_damage(generation, checking)
                    self._verifying = self._jobs.launch("Verifying the index", in_background)
            async with self._lock:
                await self._catch_up(generation)
                replaced, self._generation = self._generation, generation
        except BaseException:
            await generation.close()
            raise
        if replaced:
            await replaced.close()
        await self._jobs.run(_REMOVING, self._remove_all_but(generation))

    async def _remove_all_but(self, generation: Generation) -> None:
        # The folders are listed before anything is awaited, so a build that starts meanwhile keeps its folder.
        for path in list(self._home.index.iterdir()):
            other_indexes = (passages.PREFIX, embedding.VECTORS_FOLDER, EPISODES_FOLDER)
            is_generation = path.is_dir() and not path.name.startswith(other_indexes)
            if is_generation and path != generation.folder:
                # Removal is tried twice, because the thread that writes the wiki may add a file during the first try.
                with contextlib.suppress(OSError):
                    await asyncio.to_thread(files.remove_folder, path)
                await asyncio.to_thread(files.remove_folder, path)

    def _discard(self, generation: Generation, error: Exception) -> None:
        if self._generation is generation:
            log.warning("The index is built anew: %s", error)
            self._generation = None
            self._building = self._jobs.launch(_BUILDING, self._close_and_rebuild(generation, self._building))

    async def _close_and_rebuild(self, generation: Generation, earlier_build: asyncio.Task[bool] | None) -> None:
        async with self._lock:  # A write may still be using the generation.
            await generation.close()
        if earlier_build:
            await asyncio.wait([earlier_build])
        if self._generation is None:
            await self._build()

    async def _commit_if_overlay_full(self, generation: Generation) -> None:
        if generation.text.uncommitted > _MOST_UNCOMMITTED:
            await self._jobs.launch(_COMMITTING, self._commit(generation))

    async def _commit_soon(self) -> None:
        try:
            await self._clock.sleep(_COMMIT_SECONDS)
        finally:
            self._committing = None
        if self._generation:
            await self._commit(self._generation)

    async def _commit(self, generation: Generation) -> None:
        await self._rebuilding_on_damage(generation, generation.commit())

    async def _rebuilding_on_damage(self, generation: Generation, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            if not is_damage(error):
                raise
            self._discard(generation, error)
