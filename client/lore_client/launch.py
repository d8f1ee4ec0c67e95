"""Starting the daemon on demand, and sending requests that are retried across its restart."""

import contextlib
import os
import sys
import threading
import time

from lore_client import native, transport
from lore_client.transport import Interrupted, NotRunning, TransportError

START_SECONDS = 30.0
# A daemon that was started by a client writes this to stderr once it accepts requests.
READY = b"\0"
_POLL_SECONDS = 0.01


def make_folder(home: str, *parts: str) -> str:
    """Create the home and a folder inside it, each accessible only to the user."""
    folder = home
    os.makedirs(folder, mode=0o700, exist_ok=True)
    for part in parts:
        folder = os.path.join(folder, part)
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def daemon_command(home: str, *options: str) -> list[str]:
    # -E and -P keep the user's PYTHONPATH and working directory off the daemon's import path.
    return [sys.executable, "-E", "-P", "-X", "utf8", "-m", "lored", "--home", os.path.abspath(home), *options]


def spawn(home: str) -> int:
    """Start a daemon, and return the read end of its stderr, where it writes `READY` or why it could not start.

    Several may be started at once: all but the one that gets the home's lock exit.
    """
    read_end, write_end = os.pipe()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LORE_")}
    try:
        native.spawn(daemon_command(home, "--detached"), environment, write_end)
    finally:
        os.close(write_end)
    return read_end


def start(home: str, deadline: float) -> None:
    """Start a daemon, and wait until it is ready or exits. Raise if it times out, or fails and no other one listens."""
    stderr = bytearray()

    def read_stderr(read_end: int) -> None:
        while READY not in stderr and (chunk := os.read(read_end, 4096)):
            stderr.extend(chunk)
        os.close(read_end)

    # The pipe is read in a thread, since Windows cannot wait on one with a timeout.
    reader = threading.Thread(target=read_stderr, args=(spawn(home),), daemon=True)
    reader.start()
    reader.join(deadline - time.monotonic())
    if reader.is_alive():
        raise TransportError("The daemon did not start in time. Run `lored` in a terminal to see why.")
    if READY not in stderr and stderr.strip() and not is_listening(home):
        raise TransportError(f"The daemon could not start. {stderr.decode(errors='replace').strip().splitlines()[-1]}")


def start_successor(home: str) -> None:
    """Start this installation's daemon to replace an outdated one. If it fails to start, the old one keeps serving."""
    with contextlib.suppress(TransportError):
        start(home, time.monotonic() + START_SECONDS)


def lock_holder(home: str) -> bytes | None:
    """Return a value that identifies the daemon process holding the home's lock, or None if no daemon holds it.

    Unlike connecting to the socket, this does not make systemd start the daemon.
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


def unwritable_home_error(home: str) -> str | None:
    """Return an error message if the home is not writable. The daemon cannot log that, since its log is in the home."""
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
    home: str, route: str, body: bytes, headers: dict[bytes, bytes], timeout: float, retry_for: float = START_SECONDS
) -> tuple[int, bytes]:
    """Send a request, starting the daemon and sending it again as needed.

    A request that writes must carry an idempotency key, since an interrupted one may have taken effect.
    """
    deadline = time.monotonic() + retry_for
    version_header = transport.VERSION_HEADER
    while True:
        try:
            status, reply = transport.post(home, route, body, headers | version_header, timeout)
            if status != transport.START_SUCCESSOR:
                return status, reply
            # Retry without the header, so that the outdated daemon answers if the new one fails to start.
            version_header = {}
            start_successor(home)
        except (NotRunning, Interrupted) as error:
            if time.monotonic() > deadline:
                raise
            if isinstance(error, NotRunning):
                start(home, deadline)
            time.sleep(_POLL_SECONDS)
