"""The one list of services, which drives the tick, `wait`, the clean-up after a purge, and shutdown."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling

log = logging.getLogger(__name__)
S = TypeVar("S", bound=Service)

# An idle tick costs a few `stat` calls.
TICK_SECONDS = 2.5


class Scheduler:
    """Calls the services in the order in which they were added, and closes them in reverse.

    A service that fails never keeps the others from being called.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._services: dict[type[Service], Service] = {}
        # Set this to stop the daemon.
        self.stopping = asyncio.Event()

    def add(self, *services: Service) -> None:
        for service in services:
            self._services[type(service)] = service

    def get(self, kind: type[S]) -> S:
        service = self._services[kind]
        assert isinstance(service, kind)
        return service

    async def start(self) -> None:
        for service in self._services.values():
            await self._report_failure(f"Starting the service {type(service).__name__}", service.start())

    async def run(self) -> None:
        """Tick until the daemon is to stop."""
        while not self.stopping.is_set():
            await self._report_failure("Running the schedule", self.tick())
            await self._runtime.clock.wait(self.stopping, TICK_SECONDS)

    async def tick(self) -> None:
        settings = self._runtime.config().settings
        is_busy = False
        for service in self._services.values():
            if self.stopping.is_set():
                return
            if not (is_busy and service.can_wait):
                await self._report_failure(f"Running the service {type(service).__name__}", service.tick(settings))
            is_busy = is_busy or service.is_busy

    async def apply_settings(self) -> None:
        await attempt_all(service.apply_settings for service in self._services.values())

    async def settle(self, settling: Settling) -> None:
        await attempt_all(functools.partial(service.settle, settling) for service in self._services.values())

    async def forget_purged(self) -> None:
        await attempt_all(service.forget_purged for service in self._services.values())

    async def close(self) -> None:
        for service in reversed(self._services.values()):
            try:
                await service.close()
            except Exception:
                log.exception("Closing the service %s failed", type(service).__name__)

    async def _report_failure(self, name: str, work: Awaitable[None]) -> None:
        """Await the work. If it fails, `status` shows that under this name until it succeeds."""
        try:
            await work
        except Exception as error:
            self._runtime.jobs.failed(name, error)
        else:
            self._runtime.jobs.forget(name)


async def attempt_all(steps: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """Run every step, even if some fail, and then raise the first failure."""
    failures = []
    for step in steps:
        try:
            await step()
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
