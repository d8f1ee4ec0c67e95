"""Background work, and its failures, which `status` shows until the job succeeds again."""

import asyncio
import logging
from collections.abc import Awaitable

log = logging.getLogger(__name__)


class Jobs:
    """Supervises background work, so that none fails unseen or outlives the daemon."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        self._running: set[asyncio.Task[bool]] = set()

    def start(self, name: str, work: Awaitable[object]) -> asyncio.Task[bool]:
        """Run a job. The task's result says whether it succeeded."""
        task = asyncio.create_task(self._supervise(name, work), name=name)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def _supervise(self, name: str, work: Awaitable[object]) -> bool:
        try:
            await work
        except Exception as error:
            self.failed(name, error)
            return False
        self.succeeded(name)
        return True

    def failed(self, name: str, error: Exception) -> None:
        log.error("%s failed", name, exc_info=error)
        self.failures[name] = f"{name} failed: {error}"

    def succeeded(self, name: str) -> None:
        self.failures.pop(name, None)

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
