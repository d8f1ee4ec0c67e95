"""A daemon's life: start the services, serve the socket until told to stop, and close everything in reverse."""

import asyncio
import contextlib
import functools
import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aiohttp import web

from lore_client import __version__
from lored.runtime.clock import Clock
from lored.runtime.runtime import Runtime
from lored.runtime.scheduler import Scheduler
from lored.runtime.service import Service
from lored.serve.http import server_of
from lored.serve.routes import handle
from lored.serve.services import make_daemon
from lored.system import native
from lored.system.build import Build
from lored.system.config.settings import Settings
from lored.system.home import Home, HomeLock

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 3.0
# On stopping, clients that have connected get this long to send their request.
_STRAGGLER_SECONDS = 0.02
_HEADER_BYTES = 64 * 1024


class ProcessHandles(NamedTuple):
    """The resources that `main` acquires before the event loop starts, and the callback for a successful start."""

    lock: HomeLock
    listener: native.Listener
    supervisor: native.Supervisor
    on_ready: Callable[[], None]


async def run_as_process(home: Home, build: Build, handles: ProcessHandles) -> None:
    """Tune the whole process for being a daemon, and serve until a signal or a command stops it."""
    # A busy thread would otherwise hold up each turn of the event loop for 5 ms.
    sys.setswitchinterval(0.001)
    native.limit_heap()
    runtime = Runtime(home, build, Clock())
    scheduler = Scheduler(runtime)
    native.on_stop_signal(asyncio.get_running_loop(), scheduler.stopping.set)

    def on_ready() -> None:
        # Objects loaded so far are never freed. Freezing them shortens the garbage collections that delay a hook.
        gc.freeze()
        handles.on_ready()

    await serve(runtime, scheduler, handles._replace(on_ready=on_ready))


async def serve(runtime: Runtime, scheduler: Scheduler, handles: ProcessHandles) -> None:
    """Serve until `scheduler.stopping` is set."""
    home = runtime.home
    guard = HomeGuard(home, handles, scheduler.stopping)
    scheduler.add(guard)
    daemon = make_daemon(runtime, scheduler)
    server = server_of(functools.partial(handle, daemon), max_field_size=_HEADER_BYTES)
    runner = web.ServerRunner(server, shutdown_timeout=_DRAIN_SECONDS)
    async with contextlib.AsyncExitStack() as opened:
        opened.enter_context(_marked_as_running(home))
        opened.push_async_callback(scheduler.close)
        await scheduler.start()
        await runner.setup()
        opened.push_async_callback(runner.cleanup)
        opened.push_async_callback(guard.withdraw)
        await guard.serve(server)
        log.info("Lore %s is running as process %d at %s", __version__, os.getpid(), home.address)
        handles.on_ready()
        handles.supervisor.tell("READY=1")
        await scheduler.run()
    log.info("Stopped")


class HomeGuard(Service):
    """Makes the socket again if it is removed, and stops the daemon if its home is gone.

    This service ticks first, so that no other service recreates files in a home that has been deleted.
    """

    def __init__(self, home: Home, handles: ProcessHandles, stopping: asyncio.Event) -> None:
        self._home = home
        self._handles = handles
        self._stopping = stopping

    async def serve(self, server: web.Server) -> None:
        self._server = server
        await self._handles.listener.serve(server)

    async def tick(self, settings: Settings) -> None:
        lock, listener, supervisor, _ = self._handles
        supervisor.tell("WATCHDOG=1")
        if not lock.is_home_in_place():
            log.warning("The home is gone")
            self._stopping.set()
        elif not listener.is_in_place():
            self._home.create()
            if listener.open():
                log.warning("The socket was removed, and is made again")
                await listener.serve(self._server)
            else:
                log.warning("The service manager has taken over the socket")
                self._stopping.set()

    async def withdraw(self) -> None:
        """Let no new client in."""
        self._handles.supervisor.tell("STOPPING=1")
        self._handles.listener.withdraw()
        await asyncio.sleep(_STRAGGLER_SECONDS)
        self._handles.listener.close()


@contextlib.contextmanager
def _marked_as_running(home: Home) -> Iterator[None]:
    mark = home.run / "running"
    if mark.exists():
        log.warning("The last daemon was killed, or the machine went down. All that it had acknowledged is kept")
    with contextlib.suppress(OSError):
        mark.touch()
    yield
    with contextlib.suppress(OSError):
        mark.unlink()
