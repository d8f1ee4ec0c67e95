"""A daemon's life: open everything, serve until told to stop, and close everything in reverse."""

import asyncio
import contextlib
import functools
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from datetime import UTC, datetime

from aiohttp import web

from lore_client import __version__
from lored.index.index import Index
from lored.operations.call import Daemon
from lored.serve.listener import Listener
from lored.serve.routes import handle
from lored.serve.spool import drain_spool
from lored.sessions.ledger import Ledger
from lored.sessions.loop import Sessions
from lored.store.journal import open_journals
from lored.system import heap
from lored.system.home import Home, HomeLock
from lored.system.jobs import Jobs
from lored.system.trust import Trust
from lored.system.workers import Workers
from lored.writer.places import Places
from lored.writer.writer import Writer

log = logging.getLogger(__name__)

# The idle daemon's only timer. Each round costs a few `stat` calls.
_UPKEEP_SECONDS = 2.5
_DRAIN_SECONDS = 3.0
_HEADER_BYTES = 64 * 1024


async def run(home: Home, lock: HomeLock, listener: Listener, on_ready: Callable[[], None]) -> None:
    # A busy thread would otherwise hold up each turn of the event loop for 5 ms.
    sys.setswitchinterval(0.001)
    heap.limit_arenas()
    async with contextlib.AsyncExitStack() as opened:
        now, jobs, journals = datetime.now(UTC), Jobs(), open_journals(home.stores)
        index = Index(home, journals, jobs, Workers())
        opened.push_async_callback(index.close)
        opened.push_async_callback(jobs.stop)
        writer = Writer(journals, index, jobs)
        opened.push_async_callback(writer.close)
        sessions = Sessions(opened.enter_context(contextlib.closing(Ledger(home.state / "sessions.db", now))))
        daemon = Daemon(home, now, jobs, index, writer, Places(index, writer), sessions, Trust(home))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
        index.open()

        server = web.Server(functools.partial(handle, daemon), access_log=None, max_field_size=_HEADER_BYTES)
        runner = web.ServerRunner(server, shutdown_timeout=_DRAIN_SECONDS)
        await runner.setup()
        opened.push_async_callback(runner.cleanup)
        opened.callback(listener.remove)
        await _serve(runner, listener)
        # What is loaded by now lives for good, and need not be walked by the collector while a hook waits.
        gc.freeze()
        log.info("Lore %s is running as process %d at %s", __version__, os.getpid(), home.socket)
        on_ready()

        while not daemon.stopping.is_set():
            await jobs.start("Looking after the home", _look_after(daemon, lock, listener, runner))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(daemon.stopping.wait(), _UPKEEP_SECONDS)
    log.info("Stopped")


async def _serve(runner: web.ServerRunner, listener: Listener) -> None:
    await web.SockSite(runner, listener.socket, backlog=listener.BACKLOG).start()


async def _look_after(daemon: Daemon, lock: HomeLock, listener: Listener, runner: web.ServerRunner) -> None:
    if not lock.is_home_in_place():
        log.warning("The home is gone")
        daemon.stopping.set()
        return
    if not listener.is_in_place():
        log.warning("The socket was removed, and is made again")
        daemon.home.create()
        for site in list(runner.sites):
            await site.stop()
        listener.bind()
        await _serve(runner, listener)
    daemon.index.check()
    if daemon.index.is_ready and any(daemon.home.spool.glob("*.json")):
        daemon.jobs.start("Reading the spool", drain_spool(daemon))
