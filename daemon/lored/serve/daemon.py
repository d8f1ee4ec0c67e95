"""A daemon's life: open everything, serve until told to stop, and close everything in reverse."""

import asyncio
import contextlib
import functools
import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from aiohttp import web

from lore_client import __version__, files
from lored.callers.call import Daemon
from lored.callers.tokens import Tokens
from lored.context.sessions import Sessions
from lored.digests.scheduler import Scribe
from lored.documents.library import Library
from lored.graph.compiler import Compiler
from lored.graph.wiki_service import Publisher
from lored.index.index import Index
from lored.index.meaning.service import Meaning
from lored.learning.handoff_notices import Handoffs
from lored.learning.service import Learner
from lored.learning.trails import TrailFiles
from lored.projects.maps import Atlas
from lored.providers import Models
from lored.purge.operations import clean_derived
from lored.purge.service import Purger
from lored.recall.ledger import Ledger
from lored.repo_files.worktrees import Worktrees
from lored.review.lifetimes import Lifetimes
from lored.runtime.clock import WallClock
from lored.runtime.incidents import Incidents
from lored.runtime.jobs import Jobs
from lored.runtime.watcher import Watcher
from lored.runtime.workers import Workers
from lored.serve.browser import Browser
from lored.serve.http import server_of
from lored.serve.listener import Listener
from lored.serve.routes import handle
from lored.serve.transcripts import identify
from lored.staleness.service import Inspector
from lored.store.journal import open_journals
from lored.sync.backup import Backup
from lored.system import native
from lored.system.build import Build
from lored.system.config.layers import own_config
from lored.system.home import Home, HomeLock
from lored.system.trust import Trust
from lored.transcripts.archive import Archive
from lored.transcripts.bookmarks import Bookmarks
from lored.transcripts.follower import Follower
from lored.transcripts.mirror import Mirror
from lored.transcripts.placement import Placer
from lored.transcripts.spool import drain_spool
from lored.writer.places import Places
from lored.writer.writer import Writer

log = logging.getLogger(__name__)

# Each round costs a few `stat` calls.
_UPKEEP_SECONDS = 2.5
_DRAIN_SECONDS = 3.0
# For clients that have connected and not yet sent their request.
_STRAGGLER_SECONDS = 0.02
_HEADER_BYTES = 64 * 1024


class Life(NamedTuple):
    """What the process has taken hold of before the event loop starts."""

    build: Build
    lock: HomeLock
    listener: native.Listener
    supervisor: native.Supervisor
    on_ready: Callable[[], None]


async def run(home: Home, life: Life) -> bool:
    """Returns whether a service manager should start the daemon again, now that it has been upgraded."""
    # A busy thread would otherwise hold up each turn of the event loop for 5 ms.
    sys.setswitchinterval(0.001)
    native.limit_heap()
    async with contextlib.AsyncExitStack() as opened:
        daemon = _open(home, life.build, opened)
        native.on_stop_signal(asyncio.get_running_loop(), daemon.stopping.set)
        daemon.index.open()
        await daemon.sessions.handoffs.load()
        await daemon.follower.start()
        daemon.library.start()
        daemon.worktrees.start()
        listener = Listener(daemon)
        daemon.on_config.append(listener.follow)
        opened.push_async_callback(listener.close)

        server = server_of(functools.partial(handle, daemon), max_field_size=_HEADER_BYTES)
        runner = web.ServerRunner(server, shutdown_timeout=_DRAIN_SECONDS)
        await runner.setup()
        opened.push_async_callback(runner.cleanup)
        opened.push_async_callback(_withdraw, life)
        await life.listener.serve(server)
        # What is loaded by now lives for good, and need not be walked by the collector while a hook waits.
        gc.freeze()
        log.info("Lore %s is running as process %d at %s", __version__, os.getpid(), home.address)
        life.on_ready()
        life.supervisor.tell("READY=1")
        daemon.jobs.start("Clearing leftovers", _clear_leftovers(home))

        while not daemon.stopping.is_set():
            life.supervisor.tell("WATCHDOG=1")
            await daemon.jobs.run("Looking after the home", _look_after(daemon, life, server))
            await listener.follow()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(daemon.stopping.wait(), _UPKEEP_SECONDS)
    log.info("Stopped")
    return life.build.restarting


def _open(home: Home, build: Build, opened: contextlib.AsyncExitStack) -> Daemon:
    incidents, clock = Incidents(), WallClock(home.state / "clock")
    opened.enter_context(_marked_as_running(home))
    now, jobs, journals = datetime.now(UTC), Jobs(home.state / "jobs.json"), open_journals(home.stores)
    ledger = opened.enter_context(contextlib.closing(Ledger(home.state / "sessions.db", clock)))
    bookmarks = opened.enter_context(contextlib.closing(Bookmarks(home.state / "bookmarks.db")))
    models = opened.enter_context(contextlib.closing(Models(home)))
    workers, watcher, trust = Workers(), Watcher(), Trust(home)
    index, archive = Index(home, journals, jobs, workers), Archive(home, jobs, clock)
    writer = Writer(journals, index, jobs)
    places = Places(index, writer)
    placer = Placer(home, trust, lambda *session: identify(daemon, *session), places, bookmarks)
    mirror = Mirror(bookmarks, placer, index, writer, places)
    handoffs = Handoffs(TrailFiles(home.state), archive.files, clock)
    learner = Learner(jobs, index, writer, places, ledger, handoffs)
    daemon: Daemon = Daemon(
        home,
        now,
        clock,
        jobs,
        incidents,
        index,
        writer,
        places,
        Sessions(ledger, handoffs),
        trust,
        build,
        archive,
        Follower(home, trust, clock, jobs, bookmarks, archive, placer, mirror, watcher, learner.learn),
        Library(home, trust, jobs, index, places, watcher),
        Compiler(index, writer, jobs, models),
        Publisher(home, index, jobs, workers),
        Worktrees(trust, jobs, index, watcher),
        backup := Backup(home, trust, jobs, index, writer, journals, watcher, lambda: clean_derived(daemon)),
        Tokens(home),
        atlas := Atlas(home, jobs),
        Lifetimes(jobs, index, writer, atlas),
        Scribe(home, jobs, index, archive, writer, places, models),
        learner,
        Inspector(home, trust, jobs, index),
        Meaning(home, jobs, index, archive.position),
        Browser(lambda: daemon),
        Purger(jobs, index, writer, backup, archive, atlas),
    )
    # The last is closed first.
    parts = (index, archive, daemon.meaning, daemon.library, daemon.worktrees, daemon.backup, writer, daemon.page)
    for close in (*(part.close for part in parts), jobs.stop):
        opened.push_async_callback(close)
    opened.callback(watcher.stop)
    return daemon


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


async def _clear_leftovers(home: Home) -> None:
    await asyncio.to_thread(home.clear_leftovers)
    # A client starts the next daemon at once, when what the last one left still passes for being written.
    await asyncio.sleep(files.WRITING_SECONDS + 1)
    await asyncio.to_thread(home.clear_leftovers)


async def _withdraw(life: Life) -> None:
    life.supervisor.tell("STOPPING=1")
    life.listener.withdraw()
    await asyncio.sleep(_STRAGGLER_SECONDS)
    life.listener.close()


async def _look_after(daemon: Daemon, life: Life, server: web.Server) -> None:
    if not life.lock.is_home_in_place():
        log.warning("The home is gone")
        daemon.stopping.set()
        return
    if not life.listener.is_in_place():
        daemon.home.create()
        if not life.listener.open():
            log.warning("The service manager has taken over the socket")
            daemon.stopping.set()
            return
        log.warning("The socket was removed, and is made again")
        await life.listener.serve(server)
    daemon.index.check()
    await daemon.clock.check()
    if daemon.index.is_ready and any(daemon.home.spool.glob("*.json")):
        daemon.jobs.start("Reading the spool", drain_spool(daemon))
    await daemon.archive.rest()
    await daemon.library.rest()
    await daemon.worktrees.rest()
    daemon.purger.follow()
    await daemon.backup.follow()
    daemon.projects.follow()
    settings = own_config(daemon.home, daemon.trust).settings
    daemon.meaning.follow(settings.semantic)
    if not daemon.library.is_busy:
        daemon.compiler.follow(settings)
        daemon.scribe.follow(settings)
        daemon.lifetimes.follow(settings)
        daemon.learner.follow(settings)
        daemon.inspector.follow()
        if settings.wiki:
            daemon.publisher.follow()
    await daemon.jobs.save()
