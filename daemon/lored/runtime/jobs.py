"""Background work: when each job last succeeded, and its failure, which `status` shows until it succeeds again."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from lore_client import files
from lored.model.errors import LoreError
from lored.model.secrets import mask
from lored.runtime.workers import WorkerFailed
from lored.system import disk

log = logging.getLogger(__name__)

_LONG_SECONDS = 86_400


class Job(Struct):
    name: str
    last_success: datetime | None = None
    failing_since: datetime | None = None


class Jobs:
    """Supervises background work, so that none fails unseen or outlives the daemon.

    The dates are kept in a file, so that a daemon that is often restarted still knows how long a job has been failing.
    """

    def __init__(self, path: Path) -> None:
        self.failures: dict[str, str] = {}
        self._path = path
        self._jobs: dict[str, Job] = {}
        self._unsaved = False
        self._running: set[asyncio.Task[bool]] = set()
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            saved = msgspec.json.decode(path.read_bytes(), type=list[Job])
            self._jobs = {job.name: job for job in saved}

    @property
    def all(self) -> list[Job]:
        return [self._jobs[name] for name in sorted(self._jobs)]

    def is_failing(self, *names: str) -> bool:
        return any(name in self.failures for name in names)

    def long_failing(self, now: float) -> list[str]:
        since = {name: self._jobs[name].failing_since for name in self.failures}
        return [name for name, start in since.items() if start and now - start.timestamp() >= _LONG_SECONDS]

    def start(self, name: str, work: Awaitable[object]) -> asyncio.Task[bool]:
        """Run a job. The task's result says whether it succeeded."""
        task = asyncio.create_task(self.run(name, work), name=name)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def run(self, name: str, work: Awaitable[object]) -> bool:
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
            # An error that names its cause needs no traceback.
            is_named = isinstance(error, LoreError | WorkerFailed | OSError) or disk.is_disk_fault(error)
            log.error("%s", failure, exc_info=None if is_named else error)
        self.failures[name] = failure
        if (job := self._jobs.setdefault(name, Job(name))).failing_since is None:
            job.failing_since, self._unsaved = datetime.now(UTC), True

    def succeeded(self, name: str) -> None:
        self.failures.pop(name, None)
        job = self._jobs.setdefault(name, Job(name))
        self._unsaved |= job.failing_since is not None
        job.last_success, job.failing_since = datetime.now(UTC), None

    def forget(self, name: str) -> None:
        """For a job that is no longer wanted."""
        self.failures.pop(name, None)
        self._unsaved |= self._jobs.pop(name, None) is not None

    async def save(self, *, always: bool = False) -> None:
        """Writes only when a job has begun or ceased to fail, so an idle daemon leaves the disk alone."""
        if (self._unsaved or always) and self._path.parent.is_dir():
            self._unsaved = False
            with contextlib.suppress(OSError):
                await asyncio.to_thread(files.replace, self._path, msgspec.json.encode(self.all))

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self.save(always=True)
