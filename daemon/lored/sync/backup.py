"""Deciding when each store is committed and synced."""

import asyncio
import math
import os
import shutil
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from lore_client import files
from lored.index import residue
from lored.index.index import Index
from lored.model.errors import LoreError, Unavailable
from lored.model.stores import DEVICE, PERSONAL
from lored.purge.plans import PurgePlans
from lored.runtime.backoff import Backoff
from lored.runtime.jobs import Jobs
from lored.runtime.watcher import Hints, Watcher
from lored.store import layout
from lored.store.journal import Journal
from lored.sync.cleanup import Cleanup
from lored.sync.replica import Replica
from lored.sync.requests import Remote
from lored.system import disk
from lored.system.config.layers import Config, load_config
from lored.system.config.settings import Settings
from lored.system.config.workdirs import workdir_of
from lored.system.home import Home
from lored.system.trust import Trust
from lored.writer.writer import Writer

# Changes that keep coming share a commit.
_BETWEEN_SECONDS = 4.0
_FIRST_RETRY_SECONDS = 5.0
_LAST_RETRY_SECONDS = 600.0
# `follow` is called every few seconds, so a longer gap on the wall clock means that the machine has slept.
_SLEEP_SECONDS = 8.0


@dataclass
class _Schedule:
    """Its times are monotonic."""

    changed: bool = True
    started: float = -math.inf
    exchange_at: float = -math.inf
    backoff: Backoff = field(default_factory=lambda: Backoff(_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS))
    # When to ask again a remote that has refused to have its history rewritten.
    erasing: Backoff = field(default_factory=lambda: Backoff(_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS))
    failure: LoreError | None = None
    remote: Remote | None = None
    task: "asyncio.Task[bool] | None" = None


def remote_of(settings: Settings, store: str) -> Remote | None:
    silence = settings.backup.timeout_seconds
    if team := settings.team(store):
        return Remote(team.url, "team", silence, team.read_only)
    return Remote(settings.backup.url, "personal", silence) if store == PERSONAL and settings.backup.url else None


class Backup:
    def __init__(
        self,
        home: Home,
        trust: Trust,
        jobs: Jobs,
        index: Index,
        writer: Writer,
        journals: dict[str, Journal],
        watcher: Watcher,
        clean_derived: Callable[[], Awaitable[None]],
    ) -> None:
        self._home, self._trust, self._jobs, self._index = home, trust, jobs, index
        self._writer, self._journals, self._watcher = writer, journals, watcher
        self.purge_plans = PurgePlans(home.state)
        self.cleanup = Cleanup(home, jobs, index, clean_derived)
        self.replicas: dict[str, Replica] = {}
        self._schedules: dict[str, _Schedule] = {}
        self._hints = Hints([])
        self._last_tick = time.time()
        for store in list(journals):
            self.open(store)

    @property
    def config(self) -> Config:
        mode, deny = os.environ.get("LORE_MODE"), os.environ.get("LORE_DENY")
        return load_config(self._home, self._trust, workdir_of(None), mode, deny)

    def failure_of(self, store: str) -> LoreError | None:
        return self._schedules[store].failure

    def open(self, store: str) -> Replica:
        if store not in self.replicas:
            journal = self._journals.setdefault(store, Journal(self._home.stores, store))
            self.replicas[store] = Replica(journal, self._index, self._writer, self.cleanup)
            self._schedules[store] = _Schedule()
            folders = [replica.folder for name, replica in self.replicas.items() if name != DEVICE]
            self._watcher.follow(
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

    async def close(self) -> None:
        await asyncio.gather(*(replica.close() for replica in self.replicas.values()))

    async def follow(self) -> None:
        """Called every few seconds."""
        slept, self._last_tick = abs(time.time() - self._last_tick) > _SLEEP_SECONDS, time.time()
        touched = self._hints.take()
        for store, replica in list(self.replicas.items()):
            if schedule := self._schedules.get(store):
                schedule.changed |= any(path.is_relative_to(replica.folder) for path in touched)
                if slept:
                    # The network may take a moment to return, so the retries start over too.
                    schedule.exchange_at = -math.inf
                    schedule.backoff.reset()
                await replica.rest()
        self._start_due()

    def note_change(self, store: str) -> None:
        """Something has been committed or fetched outside the schedule."""
        if (standing := self.replicas[store].standing).ahead or standing.behind:
            self._schedules[store].exchange_at = min(
                self._schedules[store].exchange_at, time.monotonic() + _BETWEEN_SECONDS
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
        settings, now = self.config.settings, time.monotonic()
        for team in settings.stores:
            self.open(team.name)
        for store, schedule in self._schedules.items():
            replica = self.replicas[store]
            if (remote := remote_of(settings, store) if settings.mode == "remote" else None) != schedule.remote:
                schedule.remote, schedule.exchange_at = remote, -math.inf
                schedule.backoff.reset()
            if replica.lock.locked() or (schedule.task and not schedule.task.done()) or self.purge_plans.hold_up(store):
                continue
            changed = schedule.changed or replica.uncommitted > 0
            due = changed or now >= schedule.exchange_at or residue.has_unscrubbed(self._index.rows, store)
            if due and now - schedule.started >= _BETWEEN_SECONDS * (1 + schedule.backoff.is_failing):
                work = self._run(store, exchange=now >= schedule.exchange_at)
                schedule.task = self._jobs.start("Scheduling the backups", work)

    async def _run(self, store: str, *, exchange: bool, push: bool = True, insist: bool = False) -> None:
        replica, schedule = self.replicas[store], self._schedules[store]
        committing, syncing = _job_names(store)
        async with replica.lock:
            if self.replicas.get(store) is not replica:
                return
            settings = self.config.settings
            remote = schedule.remote = remote_of(settings, store) if settings.mode == "remote" else None
            schedule.started, schedule.changed, job = time.monotonic(), False, committing
            try:
                if self.purge_plans.hold_up(store):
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
                    schedule.exchange_at = time.monotonic() + settings.backup.interval_seconds
                    if remote and schedule.erasing.is_failing:
                        schedule.exchange_at = min(schedule.exchange_at, schedule.erasing.due)
            except (LoreError, OSError) as error:
                schedule.failure = error if isinstance(error, LoreError) else Unavailable(disk.explain(error))
                self._jobs.failed(job, schedule.failure)
                schedule.backoff.failed()
                schedule.exchange_at = schedule.backoff.due
        await self.cleanup.run()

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
