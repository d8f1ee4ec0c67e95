"""The client's platform code for Windows, where the daemon listens on a named pipe that `handshake` protects."""

import _winapi
import nt
import sys
import time
from _blake2 import blake2b

from lore_client import handshake

assert sys.platform == "win32"

# The built-in module behind `os`, which itself is slow to import.
calls = nt
exit_now = vars(nt)["_exit"]

# SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION: the pipe's server may identify the client, but not impersonate it.
_IDENTIFICATION_ONLY = 0x00100000 | 0x00010000
_VIRTUAL_TERMINAL_PROCESSING = 0x4
_CHUNK_BYTES = 32 * 1024
_BUSY_SECONDS = 0.002
# A lock on Windows also blocks reading, so the locked byte lies beyond the file's content.
_LOCKED_BYTE = 1 << 20


def variable(name: str) -> str | None:
    return next((value for key, value in nt.environ.items() if key.upper() == name), None)


def address(home: str) -> str:
    """The pipe's name. It includes a hash of the home's path, since all users of a machine share pipe names."""
    spelling = home.replace("/", "\\").lower().encode(errors="surrogatepass")
    return rf"\\.\pipe\lored-{blake2b(spelling, digest_size=12).hexdigest()}"


class Connection:
    """The client's end of the pipe, with the methods of a socket that `transport` uses."""

    def __init__(self, name: str, timeout: float) -> None:
        self._timeout = timeout
        deadline = time.monotonic() + timeout
        access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
        flags = _winapi.FILE_FLAG_OVERLAPPED | _IDENTIFICATION_ONLY
        while True:
            try:
                self._handle = _winapi.CreateFile(
                    name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL
                )
                return
            except OSError as error:
                # The pipe is busy for a moment after each new client, until the daemon opens its next instance.
                if error.winerror != _winapi.ERROR_PIPE_BUSY:
                    raise
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(_BUSY_SECONDS)

    def settimeout(self, timeout: float) -> None:
        self._timeout = timeout

    def sendall(self, data: bytes) -> None:
        sent = 0
        while sent < len(data):
            sent += self._finish(_winapi.WriteFile(self._handle, data[sent : sent + _CHUNK_BYTES], overlapped=True)[0])

    def recv(self, size: int) -> bytes:
        try:
            reading = _winapi.ReadFile(self._handle, size, overlapped=True)[0]
            self._finish(reading)
        except BrokenPipeError:
            return b""
        return reading.getbuffer() or b""

    def close(self) -> None:
        _winapi.CloseHandle(self._handle)

    def _finish(self, transfer: _winapi.Overlapped) -> int:
        if _winapi.WaitForSingleObject(transfer.event, int(self._timeout * 1000) + 1) == _winapi.WAIT_TIMEOUT:
            transfer.cancel()
            transfer.GetOverlappedResult(True)
            raise TimeoutError
        return transfer.GetOverlappedResult(True)[0]


def connect(home: str, timeout: float) -> Connection:
    connection = Connection(address(home), timeout)
    try:
        with open(f"{home}/{handshake.SECRET_FILE}", "rb") as file:
            handshake.greet(connection.sendall, connection.recv, file.read(), nt.urandom(handshake.NONCE_BYTES))
    except OSError:
        connection.close()
        raise
    return connection


def exit_with_parent() -> None:
    """Do nothing: the parent is a launcher whose job object ends this process, and the host's exit closes stdin."""


def spawn(argv: list[str], environment: dict[str, str], stderr: int) -> None:
    """Start a process that outlives the host's job object, and shows no window.

    DETACHED_PROCESS is not used: a virtual environment's python.exe starts the real Python, which would open a console.
    """
    import subprocess

    def start(flags: int) -> None:
        nowhere = subprocess.DEVNULL
        flags |= subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        subprocess.Popen(
            argv, stdin=nowhere, stdout=nowhere, stderr=stderr, cwd=sys.prefix, env=environment, creationflags=flags
        )

    try:
        start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # The job object forbids breaking away.
        start(0)


def open_locks(home: str, *, create: bool) -> list[int]:
    """Open the file that a daemon locks. Windows cannot delete an open file, so no second lock is needed as on Unix."""
    import os

    return [os.open(f"{home}/run/lock", os.O_RDWR | os.O_BINARY | (os.O_CREAT if create else 0), 0o600)]


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Lock a file, or return False if another process holds the lock. Closing the descriptor or exiting releases it."""
    import msvcrt
    import os

    os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError:
        return False
    return True


def copy_owner(path: str, uid: int, gid: int) -> None:
    """Do nothing: on Windows a new file inherits its folder's access list."""


def shell_command(argv: list[str]) -> str:
    """Build a command line. If the program's path has a space, use its short (8.3) form where there is one: cmd passes
    on quotes inside the first word, and a virtual environment's python.exe then splits that word at the space."""
    import ctypes

    from lore_client.shims import for_windows_shells

    short = ctypes.create_unicode_buffer(1024)
    has_short_name = " " in argv[0] and 0 < ctypes.windll.kernel32.GetShortPathNameW(argv[0], short, 1024) < 1024
    return for_windows_shells([short.value if has_short_name else argv[0], *argv[1:]])


def enable_styles(terminal: int) -> bool:
    """Ask a console to obey the escape codes for styles, and return whether it will."""
    import ctypes
    import msvcrt

    kernel, handle, mode = ctypes.windll.kernel32, ctypes.c_void_p(msvcrt.get_osfhandle(terminal)), ctypes.c_ulong()
    if not kernel.GetConsoleMode(handle, ctypes.byref(mode)):
        return False
    return bool(kernel.SetConsoleMode(handle, mode.value | _VIRTUAL_TERMINAL_PROCESSING))
