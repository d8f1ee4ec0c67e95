"""Deciding when each store is committed and synced."""

import asyncio
import math
import shutil
import time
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

# Changes that keep coming share a commit.
_BETWEEN_SECONDS = 4.0
_FIRST_RETRY_SECONDS = 5.0
_LAST_RETRY_SECONDS = 600.0
# A tick comes every few seconds, so a longer gap on the wall clock means that the machine has slept.
_SLEEP_SECONDS = 8.0


@dataclass
class _Schedule:
    """When one store is next committed and synced. Its times are the clock's running time."""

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
    if team := settings.team(store):
        return Remote(team.url, "team", silence, team.read_only)
    return Remote(settings.backup.url, "personal", silence) if store == PERSONAL and settings.backup.url else None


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
                self._hints, [its / "raw" for its in folders], [its / layout.SCHEMA for its in folders]
            )
        return self.replicas[store]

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
        slept, self._last_tick = abs(time.time() - self._last_tick) > _SLEEP_SECONDS, time.time()
        touched = self._hints.take()
        for store, replica in list(self.replicas.items()):
            if schedule := self._schedules.get(store):
                schedule.changed |= any(path.is_relative_to(replica.folder) for path in touched)
                if slept:
                    # The network may take a moment to return, so the retries start over too.
                    schedule.exchange_at = -math.inf
                    schedule.backoff.reset()
        self._start_due()

    def note_change(self, store: str) -> None:
        """Something has been committed or fetched outside the schedule."""
        if (standing := self.replicas[store].status).ahead or standing.behind:
            self._schedules[store].exchange_at = min(
                self._schedules[store].exchange_at, self._clock.now() + _BETWEEN_SECONDS
            )

    def hurry(self) -> None:
        """A session has started. It does not wait for this."""
        due = [its for its in self._schedules.values() if its.remote]
        for schedule in due:
            schedule.exchange_at = -math.inf
        if due:
            asyncio.get_running_loop().call_later(0.05, self._start_due)

    async def sync(self, store: str, *, push: bool = True) -> None:
        """Now, whatever the schedule. A failure is for `failure_of` to tell."""
        await self._run(store, exchange=True, push=push, insist=True)

    def _start_due(self) -> None:
        if not self._index.is_ready:
            return
        settings, now = self._runtime.network_config().settings, self._clock.now()
        for team in settings.stores:
            self.open(team.name)
        for store, schedule in self._schedules.items():
            replica = self.replicas[store]
            if (remote := remote_of(settings, store) if settings.mode == "remote" else None) != schedule.remote:
                schedule.remote, schedule.exchange_at = remote, -math.inf
                schedule.backoff.reset()
            if replica.lock.locked() or (schedule.task and not schedule.task.done()) or store in self.held_up:
                continue
            changed = schedule.changed or replica.uncommitted > 0
            due = changed or now >= schedule.exchange_at or residue.has_unscrubbed(self._index.rows, store)
            if due and now - schedule.started >= _BETWEEN_SECONDS * (1 + schedule.backoff.is_failing):
                work = self._run(store, exchange=now >= schedule.exchange_at)
                schedule.task = self._jobs.launch("Scheduling the backups", work)

    async def _run(self, store: str, *, exchange: bool, push: bool = True, insist: bool = False) -> None:
        replica, schedule = self.replicas[store], self._schedules[store]
        committing, syncing = _job_names(store)
        async with replica.lock:
            if self.replicas.get(store) is not replica:
                return
            settings = self._runtime.network_config().settings
            remote = schedule.remote = remote_of(settings, store) if settings.mode == "remote" else None
            schedule.started, schedule.changed, job = self._clock.now(), False, committing
            try:
                if store in self.held_up:
                    raise Unavailable("It waits for a purge to finish. `lorectl status` says what holds that up.")
                await replica.scrub()
                changed = await self._commit(replica, remote, always=insist or (exchange and remote is not None))
                if changed or self._jobs.is_failing(committing):
                    self._jobs.succeeded(committing)
                if remote and (exchange or (changed and not schedule.backoff.is_failing)):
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

    async def _commit(self, replica: Replica, remote: Remote | None, *, always: bool) -> bool:
        """Returns whether it has run. Without a remote, memory works where git is not installed."""
        if replica.journal.store == DEVICE or not (remote or shutil.which("git")):
            replica.note_committed()
            return False
        if due := always or bool(replica.uncommitted) or replica.erasure.is_due_here or await replica.has_changed():
            await replica.commit(counting=remote is not None)
        return due


async def _exchange(replica: Replica, remote: Remote, schedule: _Schedule, *, push: bool, insist: bool) -> None:
    """Rewriting a history is costly, so a remote that keeps refusing it is asked less and less often."""
    erase = push and not remote.read_only and (insist or schedule.erasing.is_due)
    await replica.exchange(remote, push=push, erase=erase)
    if remote.read_only or not replica.erasure.is_due_on_remote:
        schedule.erasing.reset()
    elif erase or not schedule.erasing.is_failing:
        schedule.erasing.failed()


def _job_names(store: str) -> tuple[str, str]:
    return f"Committing the {store} store", f"Syncing the {store} store"
