"""Reaching the daemon: where its socket is, and one HTTP exchange over it.

Every hook imports this, so it uses only modules that the interpreter has loaded anyway, and `_socket`.
Importing `socket`, `os` or `json` would double the time of a hook.
"""

import _socket
import posix
import sys
import time

# `sun_path` holds 107 bytes on Linux and 103 on macOS.
_SOCKET_PATH_BYTES = 103
# The variables that describe a caller: Lore's own, and those by which a host shows that one of its agents is calling.
_LORE_VARIABLES = (b"LORE_MODE", b"LORE_DENY", b"LORE_NS", b"LORE_LABELS")
_HOST_VARIABLES = (b"CLAUDECODE", b"CLAUDE_CODE_SESSION_ID", b"CODEX_THREAD_ID", b"CURSOR_AGENT", b"OPENCODE")


class TransportError(Exception):
    """The daemon gave no answer. The message says why, and what to do."""

    code = "unreachable"


class NotRunning(TransportError):
    code = "not_running"


class Interrupted(TransportError):
    """The daemon went away during the call, which may or may not have taken effect."""


class TimedOut(TransportError):
    code = "timed_out"


def find_home(given: str | None = None) -> str:
    """The home in its one spelling. Generated commands carry it, and so never pay for these imports."""
    import os

    home = given or os.environ.get("LORED_HOME")
    if not home:
        import platformdirs

        home = platformdirs.user_data_dir("lored", appauthor=False)
    return os.path.realpath(os.path.expanduser(home))


def socket_path(home: str) -> str:
    """Follows from the home alone, since hosts strip `TMPDIR` and `XDG_RUNTIME_DIR` from some of their children."""
    path = f"{home}/run/lored.sock"
    if len(_encode(path)) <= _SOCKET_PATH_BYTES:
        return path
    digest = 0xCBF29CE484222325  # FNV-1a, for want of hashlib.
    for byte in _encode(home):
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return f"/tmp/lored-{posix.getuid()}-{digest:016x}/lored.sock"


def check_private(folder: str) -> None:
    """Anyone can make a folder in /tmp. Never talk to a socket that another user could have put there."""
    status = posix.lstat(folder)
    if status.st_uid != posix.getuid() or status.st_mode & 0o170022 != 0o040000:
        raise TransportError(
            f"{folder} must be a folder that only you own and can write to, since it holds the daemon's socket. "
            "Remove it, or set LORED_HOME to a home of your own."
        )


def describe_caller(**facts: str | None) -> bytes:
    """The `Lore-Caller` header's value: the given facts, and the environment variables that describe the caller."""
    pairs = [(name.encode(), _encode(value)) for name, value in facts.items() if value is not None]
    pairs += [(name, posix.environ[name]) for name in _LORE_VARIABLES + _HOST_VARIABLES if name in posix.environ]
    return b"&".join(_quote(name) + b"=" + _quote(value) for name, value in pairs)


def working_directory() -> str | None:
    try:
        return posix.getcwd()
    except OSError:  # It was deleted.
        return None


def connect(home: str, timeout: float) -> _socket.socket:
    path = socket_path(home)
    try:
        check_private(path.rpartition("/")[0])
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.settimeout(max(timeout, 0.001))
            connection.connect(path)
        except OSError:
            connection.close()
            raise
    except OSError as error:
        if isinstance(error, FileNotFoundError) and (resolved := find_home(home)) != home:
            return connect(resolved, timeout)
        raise _explain(error, path) from None
    return connection


def _explain(error: OSError, path: str) -> TransportError:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return NotRunning("The daemon is not running. Start it with `lorectl start`.")
    if isinstance(error, PermissionError):
        return TransportError(
            f"Not permitted to reach {path} ({error.strerror}). In an agent's sandbox, use Lore's MCP tools, "
            "which run outside it. Otherwise check who owns that folder."
        )
    if isinstance(error, TimeoutError | BlockingIOError):
        return TimedOut("The daemon is too busy to take a call. Try again, or see `lorectl logs`.")
    return TransportError(f"Cannot reach {path}: {error.strerror}. Check that LORED_HOME names a folder.")


def post(home: str, route: str, body: bytes, headers: dict[bytes, bytes], timeout: float) -> tuple[int, bytes]:
    """Send one request, and return the reply's status and body."""
    deadline = time.monotonic() + timeout
    head = b"POST /v1/%b HTTP/1.1\r\nHost: lored\r\nConnection: close\r\n" % _quote(_encode(route))
    head += b"".join(b"%b: %b\r\n" % header for header in headers.items())
    connection = connect(home, timeout)
    try:
        try:
            connection.sendall(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
        except ConnectionError:
            pass  # The daemon may have refused an oversize request early, and said so.
        received = bytearray()
        while (reply := _complete_reply(received)) is None:
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (chunk := connection.recv(1 << 16)):
                raise ConnectionResetError
            received += chunk
        return reply
    except TimeoutError:
        raise TimedOut(f"The daemon did not answer within {timeout:.0f} s. See `lorectl logs`.") from None
    except (OSError, ValueError):
        raise Interrupted("The daemon went away before it answered. See `lorectl logs`.") from None
    finally:
        connection.close()


def _complete_reply(received: bytearray) -> tuple[int, bytes] | None:
    end = received.find(b"\r\n\r\n")
    if end < 0:
        return None
    length = received[:end].lower().partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]
    if len(received) < end + 4 + int(length or b"0"):
        return None
    return int(received[9:12]), bytes(received[end + 4 :])


def _encode(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def _quote(raw: bytes) -> bytes:
    return b"".join([b"%c" % byte if 44 < byte < 58 or 96 < byte < 123 else b"%%%02X" % byte for byte in raw])
