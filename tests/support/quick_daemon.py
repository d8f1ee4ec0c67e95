"""The real daemon on the real socket, with inline workers and a clock that can skip, in a thread or in a fork.

The test holds one end of a socket pair. On it, it sends seconds to skip, and closing it stops the daemon.
"""

import asyncio
import contextlib
import logging
import os
import socket
import sys
import threading
import time
from pathlib import Path
from unittest import mock

from lore_client.launch import READY
from lored.runtime import connections
from lored.runtime.runtime import Runtime
from lored.runtime.scheduler import Scheduler
from lored.serve import daemon, logs
from lored.system import native
from lored.system.build import Build
from lored.system.home import Home, HomeLock
from tests.support import forks
from tests.support.runtimes import SkippingClock


def run(folder, control, stderr):
    """What `lored --detached` does, less what concerns the whole process. `stderr` is its starter's pipe."""

    def on_ready():
        with contextlib.suppress(OSError):
            stderr.write(READY)

    home = Home(Path(folder))
    home.create()
    lock, listener = HomeLock(home), native.Listener(folder)
    try:
        if lock.acquire() and listener.open():
            with _logging_to(home), forking_api_workers():
                asyncio.run(_serve(home, daemon.ProcessHandles(lock, listener, native.Supervisor(), on_ready), control))
    finally:
        lock.release()


async def _serve(home, life, control):
    runtime = Runtime(home, Build(managed=False), SkippingClock(), inline_workers=True)
    scheduler, loop = Scheduler(runtime), asyncio.get_running_loop()

    def obey():
        if tenths := control.recv(4096):
            runtime.clock.skip(sum(tenths) / 10)
        else:
            loop.remove_reader(control)
            scheduler.stopping.set()

    loop.add_reader(control, obey)
    await daemon.serve(runtime, scheduler, life)


@contextlib.contextmanager
def _logging_to(home):
    """The daemon's own log, beside pytest's handlers. It is only ever set up where there are no others."""
    root = logging.getLogger()
    level = root.level
    with mock.patch.object(root, "handlers", []):
        logs.start_logging(home, to_terminal=False)
        (handler,) = root.handlers
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        handler.close()
        root.setLevel(level)
        logging.captureWarnings(False)
        logging.raiseExceptions = True


def forking_api_workers():
    """The worker that calls providers is never inline, since it gets the key in its environment, and loads for long."""
    spawn = connections.spawn

    def spawn_or_fork(argv, variables):
        if "lored.providers.api_worker:Client" in argv:
            at = argv.index("-m") + 1
            argv = [*forks.stand_in("api_worker", f"{argv[at]}:main"), *argv[at + 1 :]]
        return spawn(argv, variables)

    return mock.patch.object(connections, "spawn", spawn_or_fork)


class InThread:
    """A daemon in this process, whose environment becomes the daemon's. So there can be only one at a time."""

    def __init__(self, home, env, stderr):
        self.control, theirs = socket.socketpair()
        self._environment = mock.patch.dict(os.environ, env, clear=True)
        self._environment.start()
        time.tzset()
        _forget_the_last_daemon()
        self._failure = None
        self._thread = threading.Thread(target=self._run, args=(home, theirs, stderr), name="lored", daemon=True)
        self._thread.start()

    def _run(self, home, control, stderr):
        with control, open(stderr, "wb", buffering=0) as pipe:
            try:
                run(home, control, pipe)
            except BaseException as error:
                self._failure = error
                with contextlib.suppress(OSError):
                    pipe.write(repr(error).encode())

    def end(self):
        self.control.close()
        self._thread.join(60)
        self._environment.stop()
        time.tzset()
        assert not self._thread.is_alive(), "the daemon does not stop"
        if self._failure:
            raise self._failure


def _forget_the_last_daemon():
    """Empty the caches, some of which hold what was true of another user. The model's depend on nothing outside."""
    for name, module in list(sys.modules.items()):
        if name.startswith("lored.") and not name.startswith("lored.model"):
            for value in list(vars(module).values()):
                if hasattr(value, "cache_clear") and value.__module__ == name:
                    value.cache_clear()


class InFork:
    def __init__(self, home, env, stderr):
        self.control, theirs = socket.socketpair()
        with theirs, open(os.devnull, "wb") as nowhere, open(stderr, "wb"):
            stdio = [theirs.fileno(), nowhere.fileno(), stderr]
            self._pid, self._life = forks.fork("lored", f"{__name__}:main", ["lored", home], env, "/", stdio)

    def end(self):
        self.control.close()
        with self._life:
            self._life.settimeout(60)
            assert forks.receive(self._life)[0] == 0, "the daemon has failed"


def main():
    """In the fork."""
    os.umask(0o077)
    with open(2, "wb", buffering=0, closefd=False) as stderr:
        run(sys.argv[1], socket.socket(fileno=os.dup(0)), stderr)
