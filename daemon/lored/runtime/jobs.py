"""Background work: when each job last succeeded, and its failure, which `status` shows until it succeeds again."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from lored.model.errors import LoreError
from lored.model.secrets import mask
from lored.runtime.service import Service
from lored.runtime.state_file import StateFile
from lored.system import disk
from lored.system.config.settings import Settings

log = logging.getLogger(__name__)

_LONG_SECONDS = 86_400


class Job(Struct):
    name: str
    last_success: datetime | None = None
    failing_since: datetime | None = None


class Jobs(Service):
    """Supervises background work, so that none fails unseen or outlives the daemon.

    The dates are kept in a file, so that a daemon that is often restarted still knows how long a job has been failing.
    """

    def __init__(self, path: Path) -> None:
        self.failures: dict[str, str] = {}
        self._file = StateFile(path, list[Job])
        self._jobs = {job.name: job for job in self._file.read_if_possible() or []}
        self._jobs.pop("Looking after the home", None)  # The first release's file has this job, which no longer runs.
        self._unsaved = False
        self._running: set[asyncio.Task[bool]] = set()

    @property
    def all(self) -> list[Job]:
        return [self._jobs[name] for name in sorted(self._jobs)]

    def is_failing(self, *names: str) -> bool:
        return any(name in self.failures for name in names)

    def is_running(self, name: str) -> bool:
        """Whether a job that `launch` has started under this name is still under way."""
        return any(task.get_name() == name and not task.done() for task in self._running)

    def long_failing(self, now: float) -> list[str]:
        since = {name: self._jobs[name].failing_since for name in self.failures}
        return [name for name, start in since.items() if start and now - start.timestamp() >= _LONG_SECONDS]

    def launch(self, name: str, work: Awaitable[object]) -> asyncio.Task[bool]:
        """Run a job in the background. The task's result says whether it succeeded."""
        task = asyncio.create_task(self.run(name, work), name=name)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def run(self, name: str, work: Awaitable[object]) -> bool:
        """Run a job, and return whether it succeeded."""
        try:
            await work
        except Exception as error:
            self.failed(name, error)
            return False
        self.succeeded(name)
        return True

    def failed(self, name: str, error: Exception) -> None:
        failure = mask(f"{name} failed: {disk.explain(error)}").text
        if self.failures.get(name) != failure:
            # A Lore, system or disk error explains itself, so only other errors are logged with a traceback.
            is_named = isinstance(error, LoreError | OSError) or disk.is_disk_fault(error)
            log.error("%s", failure, exc_info=None if is_named else error)
        self.failures[name] = failure
        job = self._jobs.setdefault(name, Job(name))
        if job.failing_since is None:
            job.failing_since = datetime.now(UTC)
            self._unsaved = True

    def succeeded(self, name: str) -> None:
        self.failures.pop(name, None)
        job = self._jobs.setdefault(name, Job(name))
        self._unsaved |= job.failing_since is not None
        job.last_success, job.failing_since = datetime.now(UTC), None

    def forget(self, name: str) -> None:
        """Drop a job that is no longer wanted, along with any failure of it."""
        self.failures.pop(name, None)
        self._unsaved |= self._jobs.pop(name, None) is not None

    async def tick(self, settings: Settings) -> None:
        # The file is written only when a job has begun or ceased to fail, so an idle daemon leaves the disk alone.
        if self._unsaved:
            await self._save()

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._save()

    async def _save(self) -> None:
        # Saving must not bring back a home that has been deleted.
        if self._file.path.parent.is_dir():
            self._unsaved = False
            with contextlib.suppress(OSError):
                await self._file.save(self.all)
