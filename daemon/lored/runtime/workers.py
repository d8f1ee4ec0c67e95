"""Keeping slow work off the event loop: starting workers when they are needed, and ending them when they are not."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import TypeVar

from lored.model.errors import LoreError
from lored.runtime import connections
from lored.runtime.clock import Clock, Timer
from lored.runtime.connections import InlineConnection, Launch, ProcessConnection, WorkerFailed
from lored.runtime.service import Service
from lored.runtime.tasks import Task
from lored.system.config.settings import Settings

R = TypeVar("R")
Connection = ProcessConnection | InlineConnection

# A worker stays this long after its last task, since the next one is seldom far off.
_IDLE_SECONDS = 60.0


class Workers(Service):
    """Knows the workers that are running, so that none outlives the daemon or stays for long without work."""

    def __init__(self, clock: Clock, *, inline: bool = False, commands_at_once: int = 2) -> None:
        self.clock = clock
        self.running: set[Worker] = set()
        self._inline = inline
        self._command_slots = asyncio.Semaphore(commands_at_once)
        self._alone = asyncio.Lock()

    async def connect(self, launch: Launch) -> Connection:
        return InlineConnection(launch) if self._inline else await ProcessConnection.open(launch)

    async def ask_once(self, launch: Launch, task: Task[R], *, seconds: float) -> R:
        async with contextlib.aclosing(await self.connect(launch)) as connection:
            try:
                return await connection.ask(task, seconds=seconds)
            except WorkerFailed as error:
                raise WorkerFailed(f"A worker has failed: {error}. See `lorectl logs`.") from None

    async def ask_alone(self, launch: Launch, task: Task[R], *, seconds: float) -> R:
        """Like `ask_once`, for upkeep that can wait. To save memory such tasks take turns, and idle workers leave."""
        async with self._alone:
            for worker in list(self.running):
                await worker.stop_unless_busy()
            return await self.ask_once(launch, task, seconds=seconds)

    async def run_command(self, argv: list[str], *, seconds: float, variables: Mapping[str, str] = {}) -> bytes:
        """Run another program, such as git, and return what it has printed."""
        async with self._command_slots:
            process = await connections.spawn(argv, variables)
            assert process.stdout
            try:
                async with connections.deadline(seconds):
                    printed = await process.stdout.read()
                    await process.wait()
            finally:
                await connections.end(process)
        if process.returncode:
            raise connections.failure_of(printed, process.returncode)
        return printed

    async def tick(self, settings: Settings) -> None:
        for worker in list(self.running):
            await worker.stop_if_idle()

    async def close(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in list(self.running)))


class Worker:
    """A long-lived worker that does one task at a time. It starts on first use, and restarts if it has died."""

    def __init__(
        self, workers: Workers, launch: Launch, lock: asyncio.Lock, *, idle_seconds: float = _IDLE_SECONDS
    ) -> None:
        """The caller holds `lock` during `ask`, and across tasks that depend on each other, to prevent an idle stop."""
        self._workers = workers
        self._launch = launch
        self._lock = lock
        self._idle_seconds = idle_seconds
        self._idle = Timer(workers.clock)
        self._connection: Connection | None = None

    async def ask(self, task: Task[R], *, seconds: float) -> R:
        if self._connection is None or not self._connection.is_alive:
            await self.stop()
            self._connection = await self._workers.connect(self._launch)
            self._workers.running.add(self)
        try:
            return await self._connection.ask(task, seconds=seconds)
        except BaseException as error:
            # Unless the worker has answered, it may still be busy with a task that nobody waits for any more.
            if isinstance(error, WorkerFailed) or not isinstance(error, LoreError):
                await self.stop()
            raise
        finally:
            self._idle.set(self._idle_seconds)

    async def stop_if_idle(self) -> None:
        if self._idle.is_due:
            await self.stop_unless_busy()

    async def stop_unless_busy(self) -> None:
        if not self._lock.locked():
            async with self._lock:
                await self.stop()

    async def stop(self) -> None:
        connection, self._connection = self._connection, None
        self._workers.running.discard(self)
        if connection:
            await connection.aclose()
