"""Keeps the index of episodes up to date with the sessions' files and with the repositories that are worked in.

A hook or a search *notices* its worktree. If that differs from the worktree as the index last *read* it, a job has the
worker catch up, batch by batch. The same job follows the sessions' files, and replaces an index that is damaged.
"""

import asyncio
import contextlib
import logging
import os
import shutil
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import TypeVar

from lore_client import files
from lored.episodes.index import EpisodeIndex
from lored.episodes.requests import SESSIONS, ForgetWorktree, ReadCommits, ReadSessions
from lored.episodes.visibility import VisibleEpisodes, visible_episodes
from lored.episodes.worktrees import Worktree, as_it_is_now, worktree_at
from lored.index.database import EPISODES_FOLDER, IndexUnusable, is_damage
from lored.index.meaning.service import PassagesState
from lored.model import scopes
from lored.model.caller import Caller, Place
from lored.model.errors import Unavailable
from lored.runtime.clock import Backoff
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.tasks import Task
from lored.runtime.workers import Worker
from lored.store.sessions import SessionFiles
from lored.system.config.layers import Config
from lored.system.config.settings import Settings
from lored.system.config.workdirs import Workdir, workdir_of
from lored.system.git import variables_for_git
from lored.writer.places import Places

log = logging.getLogger(__name__)
T = TypeVar("T")

_JOB = "Finding episodes in sessions and commits"
_WORKER_SECONDS = 600.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 10.0, 3_600.0


class Episodes(Service):
    # The index's folder, and the worker that writes in it.
    _folder: Path
    _worker: Worker

    def __init__(self, runtime: Runtime, places: Places, passages: PassagesState) -> None:
        self._runtime = runtime
        self._places = places
        self._passages = passages
        self._files = SessionFiles(runtime.home.stores)
        self._parent = runtime.home.index / EPISODES_FOLDER
        self._index: EpisodeIndex | None = None
        # Each worktree by its root: as a caller last found it, and as its history was last read.
        self._noticed: dict[str, Worktree] = {}
        self._read: dict[str, Worktree] = {}
        # For each worktree that is being read, how many of its commits remain.
        self.remaining: dict[str, int] = {}
        # What `_passages` was when the sessions were last read. It changes with any session's file.
        self._sessions_state: object = None
        self._lock = asyncio.Lock()
        self._batch_done = asyncio.Event()
        self._backoff = Backoff(runtime.clock, _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)
        self._switch_to(next(self._parent.glob("*"), None))

    def notice(self, place: Place, workdir: Workdir, config: Config) -> None:
        """Note that somebody works in a folder, and start reading its history if that has changed. This is quick."""
        if worktree := worktree_at(self._runtime, workdir, config, place.repository or scopes.GLOBAL):
            is_news = worktree != self._noticed.get(worktree.root)
            self._noticed[worktree.root] = worktree
            if is_news and worktree != self._read.get(worktree.root):
                self._runtime.jobs.launch(_JOB, self._catch_up())
        elif workdir.root:
            self._noticed.pop(workdir.root, None)

    def is_reading(self, place: Place) -> bool:
        worktree = self._noticed.get(place.root or "")
        return (
            worktree is not None and worktree != self._read.get(worktree.root) and self._runtime.jobs.is_running(_JOB)
        )

    async def wait_for_commits(self, place: Place, seconds: float) -> None:
        """Wait a while for all of a noticed worktree's history."""
        await self._wait_while(lambda: self.is_reading(place), seconds)

    async def wait_for_first_commits(self, place: Place, seconds: float) -> None:
        """Wait a while for the first batch of a clone that has never been read."""

        def is_unread() -> bool:
            known = {worktree.default_key for worktree in self._read.values()}
            return self.is_reading(place) and self._noticed[place.root or ""].default_key not in known

        await self._wait_while(is_unread, seconds)

    async def _wait_while(self, condition: Callable[[], bool], seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while condition():
                    self._batch_done.clear()
                    await self._batch_done.wait()

    def look(
        self, caller: Caller, in_scopes: tuple[str, ...] | None, query: Callable[[VisibleEpisodes], T]
    ) -> T | None:
        """Run a quick query on what a caller may see, after `notice`. None if there are no episodes to look at."""
        try:
            return self._query(self._index, caller, in_scopes, query) if self._index else None
        except Exception as error:
            self._replace_if_damaged(error)
            return None

    async def scan(
        self, caller: Caller, in_scopes: tuple[str, ...] | None, query: Callable[[VisibleEpisodes], T]
    ) -> T | None:
        """Like `look`, in a thread, for a query that may read every episode."""

        def run(folder: Path) -> T | None:
            with contextlib.closing(EpisodeIndex(folder)) as index:
                return self._query(index, caller, in_scopes, query)

        try:
            return await asyncio.to_thread(run, self._folder) if self._index else None
        except Exception as error:
            self._replace_if_damaged(error)
            return None

    async def tick(self, settings: Settings) -> None:
        is_deleted = self._index is not None and not self._folder.exists()
        is_retry_due = self._runtime.jobs.is_failing(_JOB) and self._backoff.is_due
        if (is_deleted or is_retry_due or self._sessions_state != astuple(self._passages)) and not self._lock.locked():
            self._runtime.jobs.launch(_JOB, self._catch_up())
        if self._index:
            self._index.text.close_if_idle()

    async def apply_settings(self) -> None:
        self._sessions_state = None

    async def settle(self, settling: Settling) -> None:
        place = settling.place
        if place.root:
            self.notice(place, workdir_of(place.cwd), self._runtime.config(place.cwd))
        await self._runtime.jobs.run(_JOB, self._catch_up())

    async def forget_purged(self) -> None:
        # Deleted words linger in the text index, so it is made anew.
        await self.rebuild()
        self._runtime.jobs.launch(_JOB, self._catch_up())

    def forget_scope(self, scope: str) -> None:
        """Do not read a purged scope's commits again until somebody works there."""
        for worktrees in (self._noticed, self._read):
            for root in [root for root, worktree in worktrees.items() if worktree.scope == scope]:
                del worktrees[root]

    async def rebuild(self) -> None:
        async with self._lock:
            self._noticed = self._read | self._noticed
            await self._discard()

    async def close(self) -> None:
        await self._worker.stop()
        self._close_index()

    def _query(
        self,
        index: EpisodeIndex,
        caller: Caller,
        in_scopes: tuple[str, ...] | None,
        query: Callable[[VisibleEpisodes], T],
    ) -> T | None:
        here = self._noticed.get(caller.place.root or "")
        visible = visible_episodes(
            index, self._runtime.home, caller, self._places.directory, here, in_scopes, self._is_current
        )
        return query(visible) if visible.groups else None

    def _is_current(self, worktree: Worktree) -> bool:
        """Whether a worktree's commits may still be shown, though the settings may have changed since."""
        now = as_it_is_now(self._runtime, worktree)
        return now is not None and now.default_key == worktree.default_key

    async def _catch_up(self) -> None:
        try:
            async with self._lock:
                try:
                    await self._read_all()
                except Exception as error:
                    if not (is_damage(error) or isinstance(error, WorkerFailed)):
                        raise
                    log.warning("The index of episodes is built anew: %s", error)
                    self._noticed = self._read | self._noticed
                    await self._discard()
                    await self._read_all()
        except Exception:
            self._backoff.failed()
            raise
        else:
            self._backoff.reset()
        finally:
            self.remaining.clear()
            # This runs once the job has ended, so that whoever wakes up does not wait for it again.
            asyncio.get_running_loop().call_soon(self._batch_done.set)

    async def _read_all(self) -> None:
        self._sessions_state = astuple(self._passages)
        if self._index and not self._folder.exists():
            raise IndexUnusable("it was deleted")
        if not self._index and self._folder.exists():
            self._index = await asyncio.to_thread(_open_verified, self._folder)
            self._read = self._index.worktrees()
        failures = []
        # The worktrees that are being worked in go first.
        for root in dict.fromkeys([*reversed(self._noticed), *self._read]) if shutil.which("git") else ():
            try:
                await self._read_worktree(root)
            except Unavailable as error:
                failures.append(f"The history of {root} cannot be read: {str(error)[:300].rstrip('.')}")
        on_disk = {name: str(stamp) for name, stamp in (await asyncio.to_thread(self._files.stamps)).items()}
        more = on_disk != (self._index.stamps(SESSIONS) if self._index else {})
        while more:
            more = await self._ask(ReadSessions())
        if failures:
            raise Unavailable(f"{failures[0]}. Mend that, or run `lorectl config set --repo commits false` there.")

    async def _read_worktree(self, root: str) -> None:
        last_seen = self._noticed.get(root) or self._read.get(root)
        worktree = as_it_is_now(self._runtime, last_seen) if last_seen else None
        if worktree is None:
            self._noticed.pop(root, None)
            if self._read.pop(root, None):
                await self._ask(ForgetWorktree(root))
            return
        while worktree != self._read.get(root):
            self.remaining[root] = await self._ask(ReadCommits(worktree))
            assert self._index
            self._read = self._index.worktrees()
            self._batch_done.set()

    async def _ask(self, task: Task[T]) -> T:
        reply = await self._worker.ask(task, seconds=_WORKER_SECONDS)
        if self._index:
            self._index.text.reload()
        else:
            self._index = EpisodeIndex(self._folder)
        return reply

    def _replace_if_damaged(self, error: Exception) -> None:
        async def replace_index(folder: Path) -> None:
            if folder == self._folder:
                await self.rebuild()
            await self._catch_up()

        if not is_damage(error):
            raise error
        log.warning("The index of episodes is built anew: %s", error)
        self._close_index()
        self._runtime.jobs.launch(_JOB, replace_index(self._folder))

    async def _discard(self) -> None:
        """Go on in a new folder, since Windows may not let go of the old one's files at once."""
        await self.close()
        self._read = {}
        self._sessions_state = None
        self._switch_to(None)
        await asyncio.to_thread(files.remove_folder, self._parent)

    def _switch_to(self, folder: Path | None) -> None:
        self._folder = folder or self._parent / os.urandom(6).hex()
        arguments = (str(self._runtime.home.path), str(self._folder))
        launch = Launch(f"{__package__}.worker:EpisodeWorker", arguments, variables_for_git())
        self._worker = Worker(self._runtime.workers, launch, self._lock)

    def _close_index(self) -> None:
        index, self._index = self._index, None
        if index:
            index.close()


def _open_verified(folder: Path) -> EpisodeIndex:
    index = EpisodeIndex(folder)
    try:
        index.text.verify()
    except BaseException:
        index.close()
        raise
    return index
