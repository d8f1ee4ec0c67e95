"""Windows: a named pipe, on which both sides prove that they can read a private file."""

import _winapi
import nt
import sys
import time
from _blake2 import blake2b

from lore_client import handshake

assert sys.platform == "win32"

# What `os` would offer, without the cost of importing it.
calls = nt
leave = vars(nt)["_exit"]

# The pipe's server may learn who we are, and may not act as us.
_IDENTIFICATION_ONLY = 0x00100000 | 0x00010000
_CHUNK_BYTES = 32 * 1024
_BUSY_SECONDS = 0.002
# A lock on Windows also stops reading, so it is on a byte past the file's content.
_LOCKED_BYTE = 1 << 20


def variable(name: str) -> str | None:
    return next((value for known, value in nt.environ.items() if known.upper() == name), None)


def address(home: str) -> str:
    """Pipes' names are the whole machine's. The home's path sets one user's apart from another's."""
    spelling = home.replace("/", "\\").lower().encode(errors="surrogatepass")
    return rf"\\.\pipe\lored-{blake2b(spelling, digest_size=12).hexdigest()}"


class Connection:
    """One end of the pipe, with as much of a socket's interface as a call needs."""

    def __init__(self, name: str, timeout: float) -> None:
        self._timeout = timeout
        deadline = time.monotonic() + timeout
        access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED
        while True:
            try:
                self._handle = _winapi.CreateFile(
                    name, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags | _IDENTIFICATION_ONLY, _winapi.NULL
                )
                return
            except OSError as error:
                # The daemon opens the next instance of its pipe once it has accepted a client on the last.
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


def leave_with_parent() -> None:
    """The parent is a launcher, whose job ends this process with it. The host's end shows as the end of stdin."""


def spawn(argv: list[str], environment: dict[str, str], stderr: int) -> None:
    """Start a process that outlives the host's job, and shows no window.

    Not DETACHED_PROCESS: a virtual environment's python.exe starts the real one, which would then open a console.
    """
    import subprocess

    def start(flags: int) -> None:
        nowhere, flags = subprocess.DEVNULL, flags | subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        subprocess.Popen(
            argv, stdin=nowhere, stdout=nowhere, stderr=stderr, cwd=sys.prefix, env=environment, creationflags=flags
        )

    try:
        start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # The job allows no one to leave it.
        start(0)


def open_locks(home: str, *, create: bool) -> list[int]:
    """What the home's owner locks. An open file cannot be deleted, so one is enough."""
    import os

    return [os.open(f"{home}/run/lock", os.O_RDWR | os.O_BINARY | os.O_CREAT * create, 0o600)]


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """False if another process holds it. Closing the descriptor, or any end of the process, releases it."""
    import msvcrt
    import os

    os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError:
        return False
    return True


def copy_owner(path: str, uid: int, gid: int) -> None:
    """A new file inherits its folder's access list."""


def shell_command(argv: list[str]) -> str:
    """With the program's short name, if the volume has those: cmd passes quotes within the first word on as they
    are, and a virtual environment's python.exe then splits it at the space."""
    import ctypes

    from lore_client.shims import for_windows_shells

    short = ctypes.create_unicode_buffer(1024)
    has_short_name = " " in argv[0] and 0 < ctypes.windll.kernel32.GetShortPathNameW(argv[0], short, 1024) < 1024
    return for_windows_shells([short.value if has_short_name else argv[0], *argv[1:]])
