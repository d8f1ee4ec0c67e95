"""A user who does not wait for Python to start. Most tests have this kind. See `docs/contributing.md`."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading

from lore_client import launch
from tests.support import forks
from tests.support.quick_daemon import InFork, InThread
from tests.support.user import BIN, User, clocks

_starting = threading.Lock()


class QuickUser(User):
    """Its `lorectl` is a fork. A daemon that this starts runs in a thread of the test, or, if another does, in a fork.

    Any other program is started as usual, and so is a daemon that such a program starts.
    """

    # The daemon that has this process's environment.
    _in_thread = None

    def __init__(self, folder, lore_home=None, *, may_use_thread=True):
        super().__init__(folder, lore_home)
        self._may_use_thread = may_use_thread
        self._started = {}

    def _execute(self, argv, cwd, env, stdin, timeout):
        # Python reads these as it starts, which a fork has behind it.
        needs_new_python = env.get("LANG") != "C.UTF-8" or any(name.startswith(("PYTHON", "LC_")) for name in env)
        if shutil.which(argv[0], path=env.get("PATH")) != str(BIN / "lorectl") or needs_new_python:
            return super()._execute(argv, cwd, env, stdin, timeout)
        with contextlib.ExitStack() as stack:
            stdio = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
            os.pwrite(stdio[0].fileno(), stdin, 0)
            descriptors = [file.fileno() for file in stdio]
            pid, connection = forks.fork("lorectl", "tests.support.forked_cli:main", argv, env, cwd, descriptors)
            stack.enter_context(connection).settimeout(timeout)
            try:
                while isinstance((told := forks.receive(connection))[0], dict):
                    self._start_daemon(**told[0], stderr=told[1][0])
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                raise
            for file in stdio:
                file.seek(0)
            return subprocess.CompletedProcess(argv, told[0], stdio[1].read(), stdio[2].read())

    def _start_daemon(self, home, env, stderr):
        os.set_inheritable(stderr, False)
        with _starting:
            if launch.lock_holder(home) is not None:
                # It is starting or stopping, and the client asks again.
                os.close(stderr)
                return
            self._end_daemon(home)
            if self._may_use_thread and QuickUser._in_thread is None:
                self._started[home] = QuickUser._in_thread = InThread(home, env, stderr)
            else:
                self._started[home] = InFork(home, env, stderr)
            clocks.add(self._started[home].control)

    def _end_daemon(self, home):
        if daemon := self._started.pop(home, None):
            clocks.discard(daemon.control)
            if daemon is QuickUser._in_thread:
                QuickUser._in_thread = None
            daemon.end()

    def daemons(self, home=None):
        raise AssertionError("A test that looks at a daemon's process, or kills it, needs the mark `real_processes`.")

    def close(self):
        with contextlib.ExitStack() as stack:
            stack.callback(super().close)
            for home in list(self._started):
                stack.callback(self._end_daemon, home)
