"""The platform code for Linux and macOS. `asyncio` is imported late, so that the socket is bound without delay."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lore_client import native
from lore_client.launch import is_listening

if TYPE_CHECKING:
    import asyncio

assert sys.platform != "win32"

# The flag of `os.open` for binary mode, which only Windows needs.
BINARY = 0
# How a worker is started, so that `end_worker` reaches its children too.
WORKER_OPTIONS: dict[str, Any] = {"start_new_session": True}

_BACKLOG = 1024
_GRACE_SECONDS = 0.1
_FIRST_PASSED_DESCRIPTOR = 3
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_AT_FDCWD = -100
_STATX_FIELDS = 0x100 | 0x800  # STATX_INO | STATX_BTIME
# Reads from a `struct statx` the mask of filled fields, the inode, and the creation time in seconds and nanoseconds.
_STATX = struct.Struct("=I28xQ40xqI164x")
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


class Listener:
    """The daemon's socket: its own, or one that systemd holds. Only the holder of the home's lock may open it."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._path = Path(native.address(home))
        self._passed = _passed_socket(self._path)
        self._server: asyncio.Server | None = None

    @property
    def is_passed(self) -> bool:
        """Whether systemd has passed the socket to this daemon."""
        return self._passed is not None

    def open(self) -> bool:
        """Bind the socket. Returns False if it is in use, which means that systemd holds it and will start a daemon."""
        if self._passed and self._server is None and self._path.is_socket():
            self._socket = self._passed
        else:
            self._passed = None
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            native.check_private(str(self._path.parent))
            self._path.parent.chmod(0o700)
            if is_listening(self._home):
                return False
            # Whatever is there was left by a daemon that is dead, or we would not hold the lock.
            self._path.unlink(missing_ok=True)
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.bind(str(self._path))
            self._path.chmod(0o600)
            self._socket.listen(_BACKLOG)
        self._bound_status = self._path.stat()
        return True

    async def serve(self, protocol: "Callable[[], asyncio.Protocol]") -> None:
        import asyncio

        if self._server:
            self._server.close()
        self._server = await asyncio.get_running_loop().create_server(protocol, sock=self._socket, backlog=_BACKLOG)

    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self._bound_status, self._path.stat())
        except OSError:
            return False

    def withdraw(self) -> None:
        """Stop accepting clients. If systemd holds the socket, new clients queue there for the next daemon."""
        if self._passed:
            self.close()
        elif self.is_in_place():
            self._path.unlink()
            if self._path.parent.name != "run":
                with contextlib.suppress(OSError):
                    self._path.parent.rmdir()

    def close(self) -> None:
        if self._server:
            self._server.close()


def _passed_socket(path: Path) -> socket.socket | None:
    pid, count, _ = (os.environ.pop(f"LISTEN_{name}", "") for name in ("PID", "FDS", "FDNAMES"))
    if pid != str(os.getpid()) or count != "1":
        return None
    passed = socket.socket(fileno=_FIRST_PASSED_DESCRIPTOR)
    passed.set_inheritable(False)
    if (passed.family, passed.type, passed.getsockname()) != (socket.AF_UNIX, socket.SOCK_STREAM, str(path)):
        raise OSError(f"The service's socket is not the stream socket {path}. Run `lorectl service install` again.")
    return passed


class Supervisor:
    """Tells systemd, if it is listening, that the daemon is ready, alive or stopping."""

    def __init__(self) -> None:
        # The variable is removed, so that no child process can notify systemd in the daemon's name.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address

    def tell(self, message: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)


def on_stop_signal(loop: "asyncio.AbstractEventLoop", stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, stop)


def make_private(folder: Path) -> None:
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    folder.chmod(0o700)


def is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def flush(descriptor: int) -> None:
    if sys.platform == "darwin":
        # On macOS fsync stops at the drive's cache. Some file systems there lack the stronger call.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def lower_priority() -> None:
    """Lower this process's priority."""
    os.nice(10)


def lower_thread_priority() -> None:
    """Lower this thread's priority. Only Linux keeps a priority for each thread."""
    if sys.platform == "linux":
        os.nice(19)


def end_worker(process: "asyncio.subprocess.Process") -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def survive_sigterm() -> None:
    """Let a worker survive the SIGTERM that ends its children. Call this in the main thread."""
    # An empty handler is used because the children would inherit `SIG_IGN`.
    signal.signal(signal.SIGTERM, lambda *_: None)


def end_this_worker(*, gently: bool = False) -> None:
    """Kill the calling worker and its children. With `gently`, the children first get SIGTERM and a moment to exit."""
    if os.getpgrp() == os.getpid():
        if gently:
            os.killpg(os.getpid(), signal.SIGTERM)
            time.sleep(_GRACE_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def limit_heap() -> None:
    """Limit how much freed memory glibc keeps. By default it keeps a heap for each thread after a burst of work."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)
        # Left to itself the threshold rises after each large block, and large blocks then stay in the heap.
        mallopt(_M_MMAP_THRESHOLD, 512 * 1024)


def trim_heap() -> None:
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)


def birth_of(path: str) -> tuple[int, int] | None:
    """Return a file's creation time in nanoseconds, and its inode. None if the file system does not say."""
    if sys.platform == "darwin":
        with contextlib.suppress(OSError):
            status = os.stat(path)
            return int(status.st_birthtime * 1e9), status.st_ino
    # Python's `os.stat` does not give Linux's birth time.
    statx = getattr(_LIBC, "statx", None)
    buffer = ctypes.create_string_buffer(_STATX.size)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_FIELDS, buffer) != 0:
        return None
    mask, inode, seconds, nanoseconds = _STATX.unpack(buffer.raw)
    return (seconds * 10**9 + nanoseconds, inode) if mask & _STATX_FIELDS == _STATX_FIELDS else None
