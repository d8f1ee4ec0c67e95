"""`lore-hook [--home DIR] [--wiring NAME] HOST`: hands a host's event to the daemon, and prints the answer.

A hook must not disturb the agent, so it always exits 0 before its deadline, having printed a whole answer or nothing.
Exit code 2 would block the user's prompt, so not even a wrong argument is an error.
"""

import _thread
import sys
import time

from lore_client import native, transport

# A hook may take 300 ms, or 2 s at session start. These deadlines leave time for the interpreter to start and exit.
_SECONDS = 0.25
_SESSION_START_SECONDS = 1.9
_USAGE = """Usage: lore-hook [--home DIR] [--wiring NAME] HOST
An agent host runs this with an event on stdin; `lorectl init` wires it.
"""


class _Watchdog:
    """Ends the process at its deadline, whatever it is stuck on: stdin, the socket or the disk."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.seconds = _SECONDS
        self.printing = _thread.allocate_lock()
        _thread.start_new_thread(self._watch, ())

    @property
    def seconds_left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def _watch(self) -> None:
        while (seconds := self.seconds_left) > 0:
            time.sleep(seconds)
        # If the main thread is printing an answer, give it a moment to finish.
        self.printing.acquire(timeout=0.03)
        native.exit_now(0)


def main() -> None:
    try:
        watchdog = _Watchdog()
        _forward(sys.argv[1:], watchdog)
    finally:
        # Exiting here hides any exception, and skips the interpreter's shutdown, which takes longer than the request.
        native.exit_now(0)


def _forward(arguments: list[str], watchdog: _Watchdog) -> None:
    options = dict(zip(arguments[:-1:2], arguments[1:-1:2], strict=False))
    if len(arguments) % 2 == 0 or options.keys() - {"--home", "--wiring"} or not arguments[-1].isalpha():
        sys.stderr.write(_USAGE)
        return
    host = arguments[-1]
    payload = b"".join(iter(lambda: native.calls.read(0, 1 << 20), b""))
    home = options.get("--home") or transport.find_home()
    caller = transport.describe_caller(cwd=transport.working_directory(), wiring=options.get("--wiring"))
    if native.variable("LORE_MODE") == "off":
        from lore_client import spool

        # Leave the daemon a file that says Lore is off for this session. Otherwise it would record the transcript.
        if native.calls.access(home, 0):
            spool.write_pointer(home, host, payload, caller)
        return
    # VS Code's documentation has the second spelling.
    after_key = payload.partition(b'"hook_event_name"')[2] or payload.partition(b'"hookEventName"')[2]
    is_session_start = b"sessionstart" in after_key[:24].lower()
    if is_session_start:
        watchdog.seconds = _SESSION_START_SECONDS
    # The daemon is told the deadline, so that it does not count a late answer as shown to the agent.
    headers = {b"Lore-Caller": caller, b"Lore-Deadline": b"%.3f" % (time.time() + watchdog.seconds_left)}
    route = f"hook/{host}"
    try:
        status, answer = transport.post(home, route, payload, headers | transport.VERSION_HEADER, watchdog.seconds_left)
    except (transport.NotRunning, transport.Interrupted):
        from lore_client import launch, spool

        spool.write_pointer(home, host, payload, caller)
        # Wait for a daemon only at session start, or if one holds the home's lock (it is starting or being replaced).
        if not is_session_start and launch.lock_holder(home) is None:
            launch.spawn(home)
            return
        status, answer = launch.post(home, route, payload, headers, watchdog.seconds_left, watchdog.seconds_left)
    with watchdog.printing:
        while answer and status < 300:
            answer = answer[native.calls.write(1, answer) :]
    if status == transport.ANSWERED_START_SUCCESSOR:
        from lore_client import launch

        launch.spawn(home)
