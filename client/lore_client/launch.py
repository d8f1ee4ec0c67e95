"""Starting the daemon on demand, and calls that outlive its restart."""

import os
import select
import subprocess
import sys
import time

from lore_client import transport
from lore_client.transport import Interrupted, NotRunning, TransportError

START_SECONDS = 30.0
_POLL_SECONDS = 0.01


def make_folder(home: str, *parts: str) -> str:
    """Create the home and a folder inside it, each for the user alone."""
    folder = home
    os.makedirs(folder, mode=0o700, exist_ok=True)
    for part in parts:
        folder = os.path.join(folder, part)
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def spawn(home: str) -> int:
    """Start a daemon that is nobody's child, so that a host ending its own process tree leaves it be.

    Returns a descriptor that yields what the daemon prints on failing to start, and ends when it exits or is ready.
    Several may be started at once: all but the one that gets the home's lock leave again.
    """
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            subprocess.Popen(
                # -E and -P keep the project's PYTHONPATH and folder out of the daemon's imports.
                [sys.executable, "-E", "-P", "-m", "lored", "--home", os.path.abspath(home), "--detached"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=writing,
                cwd="/",
                env={name: value for name, value in os.environ.items() if not name.startswith("LORE_")},
                start_new_session=True,
            )
        except OSError as error:
            os.write(writing, str(error).encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    return reading


def start(home: str, deadline: float) -> None:
    """Start a daemon, and wait until it takes calls, or has gone without complaint."""
    reading = spawn(home)
    said = b""
    try:
        while time.monotonic() < deadline:
            if select.select([reading], [], [], _POLL_SECONDS)[0]:
                if not (chunk := os.read(reading, 4096)):
                    break
                said += chunk
        else:
            raise TransportError("The daemon did not start in time. Run `lored` in a terminal to see why.")
    finally:
        os.close(reading)
    if said.strip() and not is_listening(home):
        raise TransportError(f"The daemon could not start. {said.decode(errors='replace').strip().splitlines()[-1]}")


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
    deadline = time.monotonic() + patience
    while True:
        try:
            return transport.post(home, route, body, headers, timeout)
        except (NotRunning, Interrupted) as error:
            if time.monotonic() > deadline:
                raise
            if isinstance(error, NotRunning):
                start(home, deadline)
            time.sleep(_POLL_SECONDS)
