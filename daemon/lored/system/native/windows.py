"""The platform code for Windows. It has the names of `unix.py`, where they are described."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lore_client import files, handshake, native
from lored.system.native.gate import Gate

assert sys.platform == "win32"

BINARY = os.O_BINARY
WORKER_OPTIONS: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS}


class Listener:
    """The daemon's named pipe. Only the holder of the home's lock may open it."""

    is_passed = False

    def __init__(self, home: str) -> None:
        self._name = native.address(home)
        self._file = Path(home, handshake.SECRET_FILE)
        self._secret = os.urandom(handshake.SECRET_BYTES)
        self._servers: list[asyncio.windows_events.PipeServer] = []

    def open(self) -> bool:
        files.replace(self._file, self._secret)
        return True

    async def serve(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        loop: Any = asyncio.get_running_loop()
        try:
            self._servers = self._servers or await loop.start_serving_pipe(
                lambda: Gate(self._secret, protocol), self._name
            )
        except PermissionError:
            raise OSError(f"Another program has taken {self._name}. Set LORED_HOME to another folder.") from None

    def is_in_place(self) -> bool:
        return self._file.exists()

    def withdraw(self) -> None:
        self.close()

    def close(self) -> None:
        for server in self._servers:
            server.close()


class Supervisor:
    def tell(self, message: str) -> None:
        """Do nothing: on Windows the daemon runs from a start-up entry, which no service manager watches."""


def on_stop_signal(loop: asyncio.AbstractEventLoop, stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))


def make_private(folder: Path) -> None:
    """Do nothing: a folder in the user's profile is private already, as is one that Python made with mode 0700."""


def is_private(status: os.stat_result) -> bool:
    """Always true: a file is as private as the home that it is in, and its mode means nothing on Windows."""
    return True


def flush(descriptor: int) -> None:
    os.fsync(descriptor)


def flush_folder(folder: Path) -> None:
    """Do nothing: NTFS records a new file's name together with the file."""


def lower_priority() -> None:
    """Do nothing: a worker is started with a low priority."""


def lower_thread_priority() -> None:
    """Do nothing: the whole worker has a low priority."""


def end_worker(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        process.kill()


def survive_sigterm() -> None:
    """Do nothing: on Windows no signal is sent to a worker's children."""


def end_this_worker(*, gently: bool = False) -> None:
    os._exit(1)


def limit_heap() -> None:
    """Do nothing: the system's heap needs no tuning."""


def trim_heap() -> None:
    """Do nothing: the system's heap gives memory back by itself."""


def birth_of(path: str) -> tuple[int, int] | None:
    """Return a file's creation time in nanoseconds, and its file number."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    # Before Python 3.12, `st_ctime` is the only name for the creation time.
    return getattr(status, "st_birthtime_ns", status.st_ctime_ns), status.st_ino
