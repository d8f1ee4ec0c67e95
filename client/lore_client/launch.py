"""Starting the daemon on demand, and calls that outlive its restart."""

import contextlib
import os
import sys
import threading
import time

from lore_client import native, transport
from lore_client.transport import Interrupted, NotRunning, TransportError

START_SECONDS = 30.0
# What a daemon that a client has started prints once it takes calls.
READY = b"\0"
_POLL_SECONDS = 0.01


def make_folder(home: str, *parts: str) -> str:
    """Create the home and a folder inside it, each for the user alone."""
    folder = home
    os.makedirs(folder, mode=0o700, exist_ok=True)
    for part in parts:
        folder = os.path.join(folder, part)
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def daemon_command(home: str, *options: str) -> list[str]:
    # -E and -P keep the project's PYTHONPATH and folder out of the daemon's imports.
    return [sys.executable, "-E", "-P", "-X", "utf8", "-m", "lored", "--home", os.path.abspath(home), *options]


def spawn(home: str) -> int:
    """Start a daemon, and return a descriptor that yields `READY`, or what it prints on failing to start.

    Several may be started at once: all but the one that gets the home's lock leave again.
    """
    reading, writing = os.pipe()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LORE_")}
    try:
        native.spawn(daemon_command(home, "--detached"), environment, writing)
    finally:
        os.close(writing)
    return reading


def start(home: str, deadline: float) -> None:
    """Start a daemon, and wait until it takes calls, or has gone without complaint."""
    said = bytearray()

    def listen(reading: int) -> None:
        while READY not in said and (chunk := os.read(reading, 4096)):
            said.extend(chunk)
        os.close(reading)

    # A thread, since on Windows there is no waiting on a pipe with a timeout.
    listener = threading.Thread(target=listen, args=(spawn(home),), daemon=True)
    listener.start()
    listener.join(deadline - time.monotonic())
    if listener.is_alive():
        raise TransportError("The daemon did not start in time. Run `lored` in a terminal to see why.")
    if READY not in said and said.strip() and not is_listening(home):
        raise TransportError(f"The daemon could not start. {said.decode(errors='replace').strip().splitlines()[-1]}")


def start_successor(home: str) -> None:
    """Have this installation's daemon take over. If it cannot, the outdated one goes on serving."""
    with contextlib.suppress(TransportError):
        start(home, time.monotonic() + START_SECONDS)


def owner(home: str) -> bytes | None:
    """None if no daemon holds the home. Otherwise something that differs for each run of one.

    Unlike a connection, this does not make systemd start it.
    """
    try:
        locks = native.open_locks(home, create=False)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        if all(native.try_lock(descriptor, shared=True) for descriptor in locks):
            return None
    finally:
        for descriptor in locks:
            os.close(descriptor)
    with contextlib.suppress(OSError), open(os.path.join(home, "run", "lock"), "rb", buffering=0) as file:
        return file.read(64)
    return b""


def obstacle(home: str) -> str | None:
    """What would keep a daemon from starting in a home that exists. Its log cannot say, being in there too."""
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=os.path.join(home, "run"), buffering=0) as file:
            file.write(b"\0")
    except FileNotFoundError:
        return None
    except OSError as error:
        return f"The daemon is not running, and cannot write to {home}: {error.strerror}. Mend that, or set LORED_HOME."
    return None


def is_listening(home: str) -> bool:
    try:
        transport.connect(home, 1).close()
    except NotRunning:
        return False
    return True


def post(
    home: str, route: str, body: bytes, headers: dict[bytes, bytes], timeout: float, patience: float = START_SECONDS
) -> tuple[int, bytes]:
    """Send a request, starting the daemon and sending it again as needed.

    A request that writes must carry an idempotency key, since an interrupted one may have taken effect.
    """
    deadline, offer = time.monotonic() + patience, transport.VERSION_HEADER
    while True:
        try:
            status, reply = transport.post(home, route, body, headers | offer, timeout)
            if status != transport.START_SUCCESSOR:
                return status, reply
            offer = {}
            start_successor(home)
        except (NotRunning, Interrupted) as error:
            if time.monotonic() > deadline:
                raise
            if isinstance(error, NotRunning):
                start(home, deadline)
            time.sleep(_POLL_SECONDS)
