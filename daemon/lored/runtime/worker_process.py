"""The main program of every worker's process: `python -m lored.runtime.worker_process MANNER WORKER ARGUMENTS`."""

import functools
import queue
import sys
import threading

from lored.runtime.tasks import Program, cause_of_death
from lored.system import native

# After this long without a task, a worker gives the memory that it has freed back to the system.
_TRIM_SECONDS = 1.0
_sending = threading.Lock()


def main() -> None:
    manner, name, *arguments = sys.argv[1:]
    # The daemon reports the last line that a worker has printed as the cause of its death.
    sys.excepthook = lambda _kind, error, _traceback: print(cause_of_death(error), file=sys.stderr)
    if manner != "urgent":
        native.lower_priority()
    if manner == "gentle":
        native.survive_sigterm()
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines, manner), daemon=True).start()
    program = Program(name, arguments)
    while True:
        number, _, task = _next_line(lines).partition(b" ")
        program.run(task, functools.partial(_send, number))


def _next_line(lines: "queue.SimpleQueue[bytes]") -> bytes:
    try:
        return lines.get(timeout=_TRIM_SECONDS)
    except queue.Empty:
        native.trim_heap()
        return lines.get()


def _listen(lines: "queue.SimpleQueue[bytes]", manner: str) -> None:
    """Queue the tasks. When the pipe closes, the daemon is gone, so the worker ends even in the middle of a task."""
    # Not `sys.stdin`, whose lock this thread would still hold when the interpreter exits.
    with open(0, "rb", closefd=False) as stdin:
        for line in stdin:
            lines.put(line)
    native.end_this_worker(gently=manner == "gentle")


def _send(number: bytes, reply: bytes) -> None:
    with _sending:
        # The first line break ends any line that a library's warning has left unfinished.
        sys.stdout.buffer.write(b"\n%b %b\n" % (number, reply))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
