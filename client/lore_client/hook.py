"""`lore-hook [--home DIR] [--wiring NAME] HOST`: hands a host's event to the daemon, and prints the answer.

It never hurts the agent: whatever happens, it exits 0 before its deadline, having printed a whole answer or nothing.
Exit code 2 would block the user's prompt, so not even a wrong argument is an error.
"""

import _thread
import sys
import time

from lore_client import native, transport

# 300 ms and 2 s for the whole process, less the interpreter's start and exit.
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
        self.leaving = _thread.allocate_lock()
        _thread.start_new_thread(self._watch, ())

    @property
    def left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def _watch(self) -> None:
        while (left := self.left) > 0:
            time.sleep(left)
        # An answer that is being printed gets a moment to finish.
        self.leaving.acquire(timeout=0.03)
        native.leave(0)


def main() -> None:
    try:
        watchdog = _Watchdog()
        _forward(sys.argv[1:], watchdog)
    finally:
        # Also skips the interpreter's shutdown, which takes longer than the call.
        native.leave(0)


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

        # Or the daemon, which sees the transcript but not this environment, would record the session.
        if native.calls.access(home, 0):
            spool.leave_pointer(home, host, payload, caller)
        return
    starting = b"sessionstart" in payload.partition(b'"hook_event_name"')[2][:24].lower()
    if starting:
        watchdog.seconds = _SESSION_START_SECONDS
    # The daemon must not count as shown what it finds after this process has left.
    headers = {b"Lore-Caller": caller, b"Lore-Deadline": b"%.3f" % (time.time() + watchdog.left)}
    try:
        status, answer = transport.post(
            home, f"hook/{host}", payload, headers | transport.VERSION_HEADER, watchdog.left
        )
    except (transport.NotRunning, transport.Interrupted):
        from lore_client import launch, spool

        spool.leave_pointer(home, host, payload, caller)
        # A home that has an owner and no socket is changing hands, which is worth the wait.
        if not starting and launch.owner(home) is None:
            launch.spawn(home)
            return
        status, answer = launch.post(home, f"hook/{host}", payload, headers, watchdog.left, watchdog.left)
    with watchdog.leaving:
        while answer and status < 300:
            answer = answer[native.calls.write(1, answer) :]
    if status == transport.ANSWERED_START_SUCCESSOR:
        from lore_client import launch

        launch.spawn(home)
