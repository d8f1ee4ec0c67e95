"""Reaching the daemon, and one HTTP exchange with it.

Every hook imports this, so it uses only modules that are built into the interpreter.
Importing `socket`, `os` or `json` would double the time of a hook.
"""

import sys
import time

from lore_client import __version__, native

# Lore's own environment variables that describe a caller.
LORE_VARIABLES = ("LORE_MODE", "LORE_DENY", "LORE_NS", "LORE_LABELS")
# Other memory tools' variables, each with the variable of Lore's that it stands for.
VARIABLE_ALIASES = {
    "LOREKIT_MODE": "LORE_MODE",
    "LOREKIT_DENY": "LORE_DENY",
    "LOREKEEP_READ_NS": "LORE_NS",
    "LOREKEEP_NS": "LORE_NS",
}
# The vault tool's environment variables, each with the caller's label that it sets, such as `role` in `role:reviewer`.
LABEL_VARIABLES = {
    "LORE_USER_NAME": "user",
    "LORE_AGENT_NAME": "agent",
    "LORE_ROLE": "role",
    "LORE_SESSION_ID": "session",
    "LORE_RUN_ID": "run",
    "LORE_ENVIRONMENT": "environment",
}
CALLER_VARIABLES = (*LORE_VARIABLES, *VARIABLE_ALIASES, *LABEL_VARIABLES)
# A host sets these in the processes that its agents start.
HOST_VARIABLES = (
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_THREAD_ID",
    "COPILOT_AGENT",
    "COPILOT_AGENT_SESSION_ID",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "OPENCODE",
    "PI_CODING_AGENT",
    "PI_SESSION_ID",
    "GEMINI_CLI",
    "QWEN_CODE",
    "QWEN_CODE_SESSION_ID",
)

# A client that can start a daemon sends its version. An outdated daemon then asks it to start a newer one, with status
# 426 and no answer. A hook cannot wait for that, so it gets status 203 together with its answer.
VERSION_HEADER = {b"Lore-Version": __version__.encode()}
START_SUCCESSOR = 426
ANSWERED_START_SUCCESSOR = 203

# The MCP tool that a host's hook calls. It is left out of `tools/list`, so models never see it.
HOOK_TOOL = "hook"

# How long `lorectl` waits for an answer: enough for the index of a very large store to be built. Ctrl-C ends the wait.
COMMAND_SECONDS = 3600.0

NOT_RUNNING = "The daemon is not running. Start it with `lorectl start`."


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
    """The home's canonical path. The commands that `init` writes pass `--home`, to avoid the slow imports here."""
    import os

    home = given or os.environ.get("LORED_HOME") or _usual_home()
    if not home:
        import platformdirs

        home = platformdirs.user_data_dir("lored", appauthor=False)
    return os.path.realpath(os.path.expanduser(home))


def _usual_home() -> str | None:
    """What platformdirs would say in the usual cases, since importing it takes longer than a whole search."""
    data_folder = native.variable("XDG_DATA_HOME")
    user_folder = native.variable("HOME") or ""
    if data_folder:
        return f"{data_folder}/lored" if sys.platform == "linux" and data_folder.startswith("/") else None
    inside = {"linux": ".local/share", "darwin": "Library/Application Support"}.get(sys.platform)
    return f"{user_folder}/{inside}/lored" if inside and user_folder.startswith("/") else None


def describe_caller(**facts: str | None) -> bytes:
    """The `Lore-Caller` header's value: the given keywords, and the environment variables that describe the caller."""
    facts |= {name: native.variable(name) for name in (*CALLER_VARIABLES, *HOST_VARIABLES, "TZ")}
    return b"&".join(b"%b=%b" % (name.encode(), _quote(value)) for name, value in facts.items() if value is not None)


def command_headers() -> dict[bytes, bytes]:
    """The headers that tell the daemon who runs `lorectl`, and where."""
    return {b"Lore-Caller": describe_caller(cwd=working_directory(), utc_offset=str(time.localtime().tm_gmtoff))}


def describe_client(handshake: bytes) -> bytes:
    """What to add to `Lore-Caller` for the name in an MCP client's first frame, which later frames may not repeat."""
    after_key = handshake.partition(b'clientInfo"')[2].partition(b'"name"')[2]
    name = after_key.partition(b'"')[2].partition(b'"')[0][:60]
    return b"&client=" + _quote(name.decode("ascii", "ignore")) if name else b""


def native_path(path: str) -> str:
    """Turn `/c:/Users/ann`, which is how Cursor on Windows names a folder, into `C:\\Users\\ann`."""
    is_drive = path[:1] == "/" and path[1:2].isalpha() and path[2:4] in (":/", ":")
    return path[1].upper() + ":" + (path[3:] or "/").replace("/", "\\") if is_drive else path


def working_directory() -> str | None:
    try:
        return native.calls.getcwd()
    except OSError:  # The folder was deleted.
        return None


def connect(home: str, timeout: float) -> native.Connection:
    try:
        return native.connect(home, max(timeout, 0.001))
    except OSError as error:
        if isinstance(error, FileNotFoundError) and (resolved := find_home(home)) != home:
            return connect(resolved, timeout)
        raise _explain(error, native.address(home)) from None


def _explain(error: OSError, path: str) -> TransportError:
    if isinstance(error, FileNotFoundError | ConnectionError):
        return NotRunning(NOT_RUNNING)
    if isinstance(error, PermissionError):
        return TransportError(
            f"Not permitted to reach {path} ({error.strerror}). In an agent's sandbox, use Lore's MCP tools, "
            "which run outside it. Otherwise check who owns that folder."
        )
    if isinstance(error, TimeoutError | BlockingIOError):
        return TimedOut("The daemon is too busy to take a call. Try again, or see `lorectl logs`.")
    if error.errno is None:
        return TransportError(str(error))
    return TransportError(f"Cannot reach {path}: {error.strerror}. Check that LORED_HOME names a folder.")


def post(home: str, route: str, body: bytes, headers: dict[bytes, bytes], timeout: float) -> tuple[int, bytes]:
    """Send one request, and return the reply's status and body."""
    deadline = time.monotonic() + timeout
    head = b"POST /v1/%b HTTP/1.1\r\nHost: lored\r\nConnection: close\r\n" % _quote(route)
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
    """The status and body of an HTTP reply, or None if part of it has yet to arrive."""
    end = received.find(b"\r\n\r\n")
    if end < 0:
        return None
    length = received[:end].lower().partition(b"\r\ncontent-length:")[2].partition(b"\r\n")[0]
    if len(received) < end + 4 + int(length or b"0"):
        return None
    return int(received[9:12]), bytes(received[end + 4 :])


def _quote(text: str) -> bytes:
    """Percent-encode every byte except lower-case letters, digits and `-./`."""
    raw = text.encode(sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
    return b"".join([b"%c" % byte if 44 < byte < 58 or 96 < byte < 123 else b"%%%02X" % byte for byte in raw])
