"""Deciding when each store is committed and synced."""

import asyncio
import contextlib
import math
import shutil
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from lore_client import files
from lored.index import residue
from lored.index.index import Index
from lored.model.errors import LoreError, Unavailable
from lored.model.stores import DEVICE, PERSONAL
from lored.runtime.clock import Backoff
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service
from lored.runtime.watcher import Hints
from lored.store import layout
from lored.store.journal import Journal
from lored.sync.cleanup import CleanupMark
from lored.sync.replica import Replica
from lored.sync.requests import Remote
from lored.system import disk
from lored.system.config.settings import Settings
from lored.writer.writer import Writer

# The least time between two commits of a store, so that changes that keep coming share one.
_BETWEEN_SECONDS = 4.0
_FIRST_RETRY_SECONDS = 5.0
_LAST_RETRY_SECONDS = 600.0
# A tick comes every few seconds, so a longer gap on the wall clock means that the machine has slept.
_SLEEP_SECONDS = 8.0


@dataclass
class _Schedule:
    """When one store is next committed and synced. The times are those of `Clock.now`, not of the wall clock."""

    backoff: Backoff
    # When to ask again a remote that has refused to have its history rewritten.
    erasing: Backoff
    changed: bool = True
    started: float = -math.inf
    exchange_at: float = -math.inf
    failure: LoreError | None = None
    remote: Remote | None = None
    task: "asyncio.Task[bool] | None" = None


def remote_of(settings: Settings, store: str) -> Remote | None:
    silence = settings.backup.timeout_seconds
    sign = store in settings.backup.sign
    if team := settings.team(store):
        return Remote(team.url, "team", silence, team.read_only, sign)
    if store == PERSONAL and settings.backup.url:
        return Remote(settings.backup.url, "personal", silence, sign=sign)
    return None


class Backup(Service):
    def __init__(self, runtime: Runtime, index: Index, writer: Writer, journals: dict[str, Journal]) -> None:
        self._runtime = runtime
        self._jobs = runtime.jobs
        self._clock = runtime.clock
        self._index = index
        self._writer = writer
        self._journals = journals
        self.cleanup = CleanupMark(runtime.home)
        # The stores that must not sync, because a purge of theirs is unfinished.
        self.held_up: set[str] = set()
        self.replicas: dict[str, Replica] = {}
        self._schedules: dict[str, _Schedule] = {}
        self._hints = Hints([])
        self._last_tick = time.time()
        for store in list(journals):
            self.open(store)

    def failure_of(self, store: str) -> LoreError | None:
        return self._schedules[store].failure

    def open(self, store: str) -> Replica:
        if store not in self.replicas:
            journal = self._journals.setdefault(store, Journal(self._runtime.home.stores, store))
            self.replicas[store] = Replica(self._runtime.workers, journal, self._index, self._writer, self.cleanup)
            retries = (self._clock, _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)
            self._schedules[store] = _Schedule(Backoff(*retries), Backoff(*retries))
            folders = [replica.folder for name, replica in self.replicas.items() if name != DEVICE]
            self._runtime.watcher.follow(
                self._hints, [path / "raw" for path in folders], [path / layout.SCHEMA for path in folders]
            )
        return self.replicas[store]

    @contextlib.asynccontextmanager
    async def locking(self, stores: Iterable[str]) -> AsyncIterator[None]:
        """Keep these stores from being committed or synced meanwhile, so that no sync sees half a purge."""
        async with contextlib.AsyncExitStack() as locks:
            for store in sorted(stores):
                await locks.enter_async_context(self.replicas[store].lock)
            yield

    async def discard(self, store: str) -> None:
        """Delete this device's copy of a team store."""
        async with (replica := self.replicas[store]).lock:
            await replica.close()
            async with self._index.changing():
                self._journals[store].seal()
                try:
                    await asyncio.to_thread(files.remove_folder, replica.folder)
                except OSError as error:
                    raise Unavailable(
                        f"{replica.folder} could not be deleted: {disk.explain(error)}. "
                        f"Then run `lorectl store remove {store} --force`."
                    ) from None
                del self._journals[store], self.replicas[store], self._schedules[store]
        for name in _job_names(store):
            self._jobs.forget(name)

    async def tick(self, settings: Settings) -> None:
        has_slept = abs(time.time() - self._last_tick) > _SLEEP_SECONDS
        self._last_tick = time.time()
        touched = self._hints.take()
        for store, schedule in self._schedules.items():
            schedule.changed |= any(path.is_relative_to(self.replicas[store].folder) for path in touched)
            if has_slept:
                # The network may take a moment to return, so the retries start over too.
                schedule.exchange_at = -math.inf
                schedule.backoff.reset()
        self._start_due()

    def note_change(self, store: str) -> None:
        """Sync soon if a commit or fetch outside the schedule has left the store ahead or behind."""
        status, schedule = self.replicas[store].status, self._schedules[store]
        if status.ahead or status.behind:
            schedule.exchange_at = min(schedule.exchange_at, self._clock.now() + _BETWEEN_SECONDS)

    def hurry(self) -> None:
        """Sync every store in the background, because a session has started."""
        schedules = [schedule for schedule in self._schedules.values() if schedule.remote]
        for schedule in schedules:
            schedule.exchange_at = -math.inf
        if schedules:
            asyncio.get_running_loop().call_later(0.05, self._start_due)

    async def sync(self, store: str, *, push: bool = True) -> None:
        """Commit and sync now, whatever the schedule. A failure is not raised, but kept for `failure_of`."""
        await self._run(store, exchange=True, push=push, insist=True)

    def _start_due(self) -> None:
        if not self._index.is_ready:
            return
        settings, now = self._runtime.network_config().settings, self._clock.now()
        for team in settings.stores:
            self.open(team.name)
        for store, schedule in self._schedules.items():
            replica = self.replicas[store]
            if (remote := _allowed_remote(settings, store)) != schedule.remote:
                schedule.remote, schedule.exchange_at = remote, -math.inf
                schedule.backoff.reset()
            if replica.lock.locked() or (schedule.task and not schedule.task.done()) or store in self.held_up:
                continue
            exchange = now >= schedule.exchange_at
            is_due = exchange or schedule.changed or replica.uncommitted > 0
            pause = 2 * _BETWEEN_SECONDS if schedule.backoff.is_failing else _BETWEEN_SECONDS
            if (is_due or residue.has_unscrubbed(self._index.rows, store)) and now - schedule.started >= pause:
                schedule.task = self._jobs.launch("Scheduling the backups", self._run(store, exchange=exchange))

    async def _run(self, store: str, *, exchange: bool, push: bool = True, insist: bool = False) -> None:
        replica, schedule = self.replicas[store], self._schedules[store]
        committing, syncing = _job_names(store)
        async with replica.lock:
            if self.replicas.get(store) is not replica:
                return
            settings = self._runtime.network_config().settings
            remote = schedule.remote = _allowed_remote(settings, store)
            schedule.started = self._clock.now()
            schedule.changed = False
            job = committing
            try:
                if store in self.held_up:
                    raise Unavailable("It waits for a purge to finish. `lorectl status` says what holds that up.")
                await replica.scrub()
                committed = await _commit(replica, remote, always=insist or (exchange and remote is not None))
                if committed or self._jobs.is_failing(committing):
                    self._jobs.succeeded(committing)
                if remote and (exchange or (committed and not schedule.backoff.is_failing)):
                    job = syncing
                    await _exchange(replica, remote, schedule, push=push, insist=insist)
                    self._jobs.succeeded(syncing)
                elif remote is None:
                    self._jobs.forget(syncing)
                if job == syncing or not remote:
                    schedule.failure = None
                    schedule.backoff.reset()
                    schedule.exchange_at = self._clock.now() + settings.backup.interval_seconds
                    if remote and schedule.erasing.is_failing:
                        schedule.exchange_at = min(schedule.exchange_at, schedule.erasing.due)
            except (LoreError, OSError) as error:
                schedule.failure = error if isinstance(error, LoreError) else Unavailable(disk.explain(error))
                self._jobs.failed(job, schedule.failure)
                schedule.backoff.failed()
                schedule.exchange_at = schedule.backoff.due


def _allowed_remote(settings: Settings, store: str) -> Remote | None:
    return remote_of(settings, store) if settings.mode == "remote" else None


async def _commit(replica: Replica, remote: Remote | None, *, always: bool) -> bool:
    """Commit if that is due, and return whether it was. If git is missing, a store without a remote is skipped."""
    if replica.journal.store == DEVICE or not (remote or shutil.which("git")):
        replica.note_committed()
        return False
    if is_due := always or bool(replica.uncommitted) or replica.erasure.is_due_here or await replica.has_changed():
        await replica.commit(counting=remote is not None)
    return is_due


async def _exchange(replica: Replica, remote: Remote, schedule: _Schedule, *, push: bool, insist: bool) -> None:
    # Rewriting a history is costly, so a remote that keeps refusing it is asked less and less often.
    erase = push and not remote.read_only and (insist or schedule.erasing.is_due)
    await replica.exchange(remote, push=push, erase=erase)
    if remote.read_only or not replica.erasure.is_due_on_remote:
        schedule.erasing.reset()
    elif erase or not schedule.erasing.is_failing:
        schedule.erasing.failed()


def _job_names(store: str) -> tuple[str, str]:
    return f"Committing the {store} store", f"Syncing the {store} store"
