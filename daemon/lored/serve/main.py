"""`lored`: become the home's one owner, or leave.

Many clients may start a daemon at the same moment, so the lock is taken before anything slow is imported.
"""

import argparse
import os
import sys
import time
from pathlib import Path

from lore_client import __version__, transport
from lore_client.launch import is_listening
from lored.serve.listener import Listener
from lored.system.home import Home, HomeLock

# How long the lock's holder gets to either answer or finish stopping.
_HANDOVER_SECONDS = 10.0


def main() -> None:
    parser = argparse.ArgumentParser("lored", description="Run Lore's daemon in the foreground.")
    parser.add_argument("--home", help="default: $LORED_HOME, else the user's data folder")
    parser.add_argument("--detached", action="store_true", help="log to the file only, as when a client starts it")
    parser.add_argument("--version", action="version", version=f"lored {__version__}")
    options = parser.parse_args()
    home = Home(Path(transport.find_home(options.home)))
    os.umask(0o077)
    try:
        home.create()
        lock = HomeLock(home)
        if not _become_owner(home, lock):
            if not options.detached:
                print(f"A daemon is already running for {home.path}.", file=sys.stderr)
            return  # Not a failure: a service manager would start it again and again.
        # Bound at once, so that clients queue up instead of starting more daemons.
        listener = Listener(home)

        import asyncio

        from lored.serve import daemon, logs

        logs.start_logging(home, to_terminal=not options.detached)
        asyncio.run(daemon.run(home, lock, listener, logs.release_stderr if options.detached else lambda: None))
    except transport.TransportError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Cannot use {home.path} as the home: {error}. Mend that, or set LORED_HOME to another folder.")


def _become_owner(home: Home, lock: HomeLock) -> bool:
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while not lock.acquire():
        if is_listening(str(home.path)) or time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
