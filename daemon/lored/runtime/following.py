"""The loop of a service that keeps something up to date with files on the disk."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from lored.runtime.clock import Backoff
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.watcher import Hints

_RETRY_SECONDS = 10.0
# The file watcher can miss a change silently, so everything is scanned this often.
_RESCAN_SECONDS = 300.0


class FollowingService(Service):
    """Calls `_scan` for the paths that the watcher reports.

    A full scan runs at start, when a settings file changes, on `wait`, and every five minutes. A failed scan's paths
    are not reported again, so after a failure the next full scan comes early, backing off while the failure lasts.
    """

    def __init__(self, runtime: Runtime, job_names: Sequence[str], settings_files: Iterable[Path] = ()) -> None:
        """A scan counts as failed while any of the named jobs is failing."""
        self._runtime = runtime
        self._jobs = runtime.jobs
        self._job_names = job_names
        self._hints = Hints(settings_files)
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        self._jobs.launch(self._job_names[0], self._follow())

    async def settle(self, settling: Settling) -> None:
        await self.read_all()

    async def read_all(self) -> None:
        """Look at every file now, whether or not the watcher has reported it."""
        async with self._lock:
            self._hints.take()
            await self._scan(None)

    async def _scan(self, hints: set[Path] | None) -> None:
        """Read what has changed at these paths, or everywhere if `hints` is None. Called with the lock held."""
        raise NotImplementedError

    async def _follow(self) -> None:
        clock = self._runtime.clock
        backoff = Backoff(clock, _RETRY_SECONDS, _RESCAN_SECONDS)
        while True:
            await self.read_all()
            if self._jobs.is_failing(*self._job_names):
                backoff.failed()
            else:
                backoff.reset()
            rescan_at = clock.now() + _RESCAN_SECONDS
            while not self._hints.needs_full_scan:
                if self._jobs.is_failing(*self._job_names):
                    rescan_at = min(rescan_at, clock.now() + backoff.pause)
                if not await clock.wait(self._hints.added, rescan_at - clock.now()) or self._hints.needs_full_scan:
                    break
                async with self._lock:
                    await self._scan(self._hints.take())
