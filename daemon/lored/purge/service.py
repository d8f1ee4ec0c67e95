"""Carrying out purges, and going on with those that a failure or the last daemon's death has left unfinished.

Each step is safe to repeat. The package's docstring lists the steps.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from lored.episodes.service import Episodes
from lored.index.index import Index
from lored.model.caller import Provenance
from lored.model.entries import PURGE
from lored.model.errors import Unavailable
from lored.model.merge import PurgeBody
from lored.projects.maps import ProjectId, ProjectMaps
from lored.purge.plans import PlannedFile, PurgePlan, PurgePlans, StorePart
from lored.runtime.clock import Backoff
from lored.runtime.runtime import Runtime
from lored.runtime.scheduler import Scheduler, attempt_all
from lored.runtime.service import Service, Settling
from lored.store import layout
from lored.sync.backup import Backup
from lored.system import disk
from lored.system.config.settings import Settings
from lored.transcripts.archive import Archive
from lored.writer.writer import Draft, Writer

_READING = "Reading the plan of an unfinished purge"
_FINISHING = "Finishing a purge"
_CLEANING = "Taking purged text out of the index and the other derived files"
_LOOKING = "Looking for unfinished purges"
_RECORDS_A_WRITE = 20
_WRITES_AT_ONCE = 50
_FIRST_RETRY_SECONDS = 2.0
_LAST_RETRY_SECONDS = 60.0


@dataclass(eq=False)
class Purger(Service):
    runtime: Runtime
    scheduler: Scheduler
    index: Index
    writer: Writer
    backup: Backup
    archive: Archive
    projects: ProjectMaps
    episodes: Episodes

    def __post_init__(self) -> None:
        self._jobs = self.runtime.jobs
        self._plans = PurgePlans(self.runtime.home.state)
        self._cleaning = asyncio.Lock()
        # The `CleanupMark.state` at the index's last rebuild, so that retrying a later step does not rebuild again.
        self._rebuilt_for: object = None
        self._backoff = Backoff(self.runtime.clock, _FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS)
        self._hold_up_stores()

    @property
    def is_unfinished(self) -> bool:
        """Whether this device's files may still hold purged text. For git's history, see `Replica.erasure`."""
        return bool(self._plans.unfinished or self._plans.unreadable) or self._needs_cleaning

    @property
    def failures(self) -> list[str]:
        return [self._jobs.failures[name] for name in (_READING, _FINISHING, _CLEANING) if self._jobs.is_failing(name)]

    async def tick(self, settings: Settings) -> None:
        if not self._jobs.is_running(_LOOKING) and self._backoff.is_due and self.is_unfinished:
            self._jobs.launch(_LOOKING, self.finish())

    async def settle(self, settling: Settling) -> None:
        await self.finish()

    async def begin(self, plan: PurgePlan) -> None:
        """Save a plan and carry it out. The caller must hold its stores' locks. A saved plan that fails is retried."""
        try:
            await asyncio.to_thread(self._plans.save, plan)
        except OSError as error:
            raise Unavailable(f"Nothing was purged: {disk.explain(error)}.") from None
        self._plans.unfinished[plan.id] = plan
        await self._attempt(plan)

    async def finish(self) -> None:
        """Go on with every unfinished purge now, whatever the schedule. `failures` tells what could not be done."""
        self._read_plans_again()
        for plan in list(self._plans.unfinished.values()):
            async with self.backup.locking(plan.stores_to_lock & self.backup.replicas.keys()):
                # Another task may have finished the plan while this one waited for the locks.
                if self._plans.unfinished.get(plan.id) is plan:
                    await self._attempt(plan)
        await self.clean_up()
        if self.failures:
            self._backoff.failed()
        else:
            self._backoff.reset()

    async def clean_up(self) -> None:
        """Take purged text out of all that is derived, if that is due. `status` reports a failure."""
        async with self._cleaning:
            if self._needs_cleaning:
                await self._jobs.run(_CLEANING, self._clean())

    @property
    def _needs_cleaning(self) -> bool:
        return self._jobs.is_failing(_CLEANING) or self.backup.cleanup.is_due

    async def _clean(self) -> None:
        state = self.backup.cleanup.state()
        if self._rebuilt_for != state:
            # Deleted rows linger in SQLite's pages and tantivy's files, so only a new index is free of them.
            await self.index.rebuild()
            self._rebuilt_for = state
        await self.scheduler.forget_purged()
        self.backup.cleanup.note_cleaned(state)

    def _hold_up_stores(self) -> None:
        self.backup.held_up = {store for plan in self._plans.unfinished.values() for store in plan.stores_held_up}

    def _read_plans_again(self) -> None:
        if self._plans.unreadable:
            self._plans.read()
            self._hold_up_stores()
        if self._plans.unreadable:
            self._jobs.failed(_READING, Unavailable(self._plans.unreadable))
        else:
            self._jobs.forget(_READING)

    async def _attempt(self, plan: PurgePlan) -> None:
        try:
            await self._carry_out(plan)
        except Exception as error:
            self._jobs.failed(_FINISHING, error)
        finally:
            self._hold_up_stores()
        if not self._plans.unfinished:
            self._jobs.succeeded(_FINISHING)

    async def _carry_out(self, plan: PurgePlan) -> None:
        steps: list[Callable[[], Awaitable[None]]] = [
            functools.partial(self._delete_files, plan),
            *(functools.partial(self._purge_store, plan, store) for store in plan.stores),
            functools.partial(self._purge_sessions, plan),
            functools.partial(self._delete_map, plan),
        ]
        try:
            await attempt_all(steps)
        except Exception:
            await asyncio.to_thread(self._plans.save, plan)
            raise
        self._plans.delete(plan)

    async def _purge_store(self, plan: PurgePlan, store: str) -> None:
        # A team store may have been removed since.
        if replica := self.backup.replicas.get(store):
            part = plan.stores[store]
            async with self.backup.cleanup.removing_text():
                await asyncio.to_thread(layout.add_purge, replica.folder, part.note, plan.id)
                await self.index.use(lambda: self._purge_entries(store, part))
                await replica.scrub()
        del plan.stores[store]

    async def _purge_entries(self, store: str, part: StorePart) -> None:
        def add_purges(records: list[str], draft: Draft) -> None:
            for record in records:
                planned, entries = set(part.entries[record]), draft.history(store, record).content_entries
                if ids := tuple(entry.id for entry in entries if entry.id in planned):
                    purge = PurgeBody(ids, part.moved)
                    draft.add(store, record, PURGE, purge, Provenance(kind="person"), time=datetime.now(UTC))

        records = list(part.entries)
        batches = [records[start : start + _RECORDS_A_WRITE] for start in range(0, len(records), _RECORDS_A_WRITE)]
        for start in range(0, len(batches), _WRITES_AT_ONCE):
            group = batches[start : start + _WRITES_AT_ONCE]
            await asyncio.gather(*(self.writer.submit(functools.partial(add_purges, batch)) for batch in group))

    async def _delete_files(self, plan: PurgePlan) -> None:
        async def delete(file: PlannedFile) -> None:
            await asyncio.to_thread(file.delete)
            plan.files.remove(file)

        if plan.files:
            async with self.backup.cleanup.removing_text():
                await attempt_all([functools.partial(delete, file) for file in plan.files])

    async def _purge_sessions(self, plan: PurgePlan) -> None:
        if plan.sessions:
            async with self.backup.cleanup.removing_text():
                await self.archive.purge(set(plan.sessions))
            plan.sessions = []

    async def _delete_map(self, plan: PurgePlan) -> None:
        if plan.scope:
            self.projects.forget(ProjectId(plan.scope, plan.namesake))
            self.episodes.forget_scope(plan.scope)
            plan.scope = None
