"""`lore-mcp`: carries MCP frames between a host's stdio and the daemon, which is the real server.

Each frame is one request, and neither side keeps a session, so a restart of the daemon goes unnoticed.
To start fast, this module imports next to nothing until something goes wrong.
"""

import _thread
import sys
import time

from lore_client import native, transport

_USAGE = """Usage: lore-mcp [--ns A,B] [--tools SET] [--host HOST] [--cwd DIR] [--home DIR]

Serves Lore's MCP tools on stdin and stdout. An agent host runs this; `lorectl init` wires it.

  --ns A,B     See only these namespaces, and public.
  --tools SET  lore (default), or lorekit, lorekeep, lorekeep-old, vault or rules.
  --host HOST  The agent program that is calling.
  --cwd DIR    The agent's folder, if this is not started in it.
  --home DIR   Lore's home (default: $LORED_HOME, else the user's data folder).
"""
_CALL_SECONDS = 120.0
_HOOK_SECONDS = 0.28
_HOOK_CALL = b'"name":"%b"' % transport.HOOK_TOOL.encode()
_printing = _thread.allocate_lock()
# The frames that wait for their turn or their answer, by their numbers. Cancelling a call removes its frame.
_pending: dict[int, bytes] = {}


def main() -> None:
    options = _parse_options(sys.argv[1:])
    home = options.pop("home", None) or transport.find_home()
    # A relative --cwd is ignored: with no workspace open, Cursor passes `${workspaceFolder}` unexpanded.
    cwd = options.pop("cwd", "")
    is_absolute = cwd.startswith(("/", "\\")) or cwd[1:2] == ":"
    # No hook reports which session calls the tools of another `--tools` set, so this process counts as one session.
    if options.get("tools", "lore") != "lore":
        options["process"] = native.calls.urandom(8).hex()
    caller = transport.describe_caller(cwd=cwd if is_absolute else transport.working_directory(), **options)
    native.exit_with_parent()
    # Calls are answered in order: each call's thread waits for the previous call's lock. Hook calls skip this queue.
    last = _thread.allocate_lock()
    try:
        for number, frame in enumerate(sys.stdin.buffer):
            if number == 0:
                caller += transport.describe_client(frame)
            if _HOOK_CALL in frame[:400].replace(b" ", b"") and b'"hook_event_name"' in frame:
                _thread.start_new_thread(lambda *call: _print(_forward_hook(*call)), (home, frame, caller))
            elif frame.strip():
                if b"cancelled" in frame:
                    _cancel(frame)
                _pending[number] = frame
                before, last = last, _thread.allocate_lock()
                last.acquire()
                _thread.start_new_thread(_answer_in_turn, (home, number, caller, before, last))
        last.acquire()
    except KeyboardInterrupt:
        pass
    native.exit_now(0)


def _answer_in_turn(home: str, number: int, caller: bytes, before: _thread.LockType, own: _thread.LockType) -> None:
    before.acquire()
    try:
        frame = _pending.get(number)
        reply = _forward(home, frame, caller) if frame else b""
        if _pending.pop(number, None):
            _print(reply)
    finally:
        own.release()


def _cancel(frame: bytes) -> None:
    """If a frame cancels a call, see that the call gets no answer. One that has not begun is not made either."""
    notice = _object_in(frame)
    params = notice.get("params")
    if notice.get("method") == "notifications/cancelled" and isinstance(params, dict) and "requestId" in params:
        for number, pending in _pending.copy().items():
            request = _object_in(pending)
            if "id" in request and request["id"] == params["requestId"]:
                _pending.pop(number, None)


def _object_in(frame: bytes) -> dict[str, object]:
    import json

    try:
        message = json.loads(frame)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _print(reply: bytes) -> None:
    with _printing:
        try:
            sys.stdout.buffer.write(reply + b"\n" if reply else b"")
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            native.exit_now(0)


def _forward_hook(home: str, frame: bytes, caller: bytes) -> bytes:
    """Forward a call of the `hook` tool. Like `lore-hook`, give an empty answer on a timeout or any other failure."""
    headers = {b"Lore-Caller": caller, b"Lore-Deadline": b"%.3f" % (time.time() + _HOOK_SECONDS)}
    try:
        status, reply = transport.post(home, "mcp", frame, headers, _HOOK_SECONDS)
        if status < 300:
            return reply
    except (transport.TransportError, OSError) as error:
        from lore_client import launch

        try:
            if (
                isinstance(error, transport.NotRunning)
                and native.variable("LORE_MODE") != "off"
                and launch.lock_holder(home) is None
            ):
                native.calls.close(launch.spawn(home))
        except (transport.TransportError, OSError):
            pass
    return _reply_to(frame, {"result": {"content": [{"type": "text", "text": ""}], "resultType": "complete"}})


def _parse_options(arguments: list[str]) -> dict[str, str]:
    if "--help" in arguments:
        sys.stdout.write(_USAGE)
        sys.exit(0)
    options = {}
    while arguments:
        flag, equals, value = arguments.pop(0).partition("=")
        if flag not in ("--ns", "--tools", "--host", "--cwd", "--home") or not (equals or arguments):
            sys.stderr.write(f"lore-mcp: {flag} is not an option, or lacks its value.\n\n{_USAGE}")
            sys.exit(2)
        options[flag[2:]] = value if equals else arguments.pop(0)
    return options


def _forward(home: str, frame: bytes, caller: bytes) -> bytes:
    headers = {b"Lore-Caller": caller, b"Idempotency-Key": native.calls.urandom(16).hex().encode()}
    try:
        try:
            status, reply = transport.post(home, "mcp", frame, headers | transport.VERSION_HEADER, _CALL_SECONDS)
        except (transport.NotRunning, transport.Interrupted):
            status = None
        if status in (None, transport.START_SUCCESSOR):
            from lore_client import launch

            if status:
                launch.start_successor(home)
            status, reply = launch.post(home, "mcp", frame, headers, _CALL_SECONDS)
    except (transport.TransportError, OSError) as error:
        return _error_reply(frame, str(error))
    return reply if status and status < 300 else _error_reply(frame, reply)


def _error_reply(frame: bytes, cause: str | bytes) -> bytes:
    """Build an error reply to a frame that the daemon did not answer. With no reply, the host would wait for ever."""
    import json

    if isinstance(cause, bytes):
        try:
            cause = json.loads(cause)["error"]["message"]
        except (ValueError, LookupError):
            cause = "The daemon refused the call. See `lorectl logs`."
    return _reply_to(frame, {"error": {"code": -32603, "message": cause}})


def _reply_to(frame: bytes, outcome: dict[str, object]) -> bytes:
    """Build the JSON-RPC reply to a frame. Return b"" for a notification or a response, which need no reply."""
    import json

    try:
        request = json.loads(frame)
        if "id" not in request or "method" not in request:
            return b""
        id_ = request["id"]
    except (ValueError, TypeError, RecursionError):
        id_ = None
    return json.dumps({"jsonrpc": "2.0", "id": id_, **outcome}).encode()
