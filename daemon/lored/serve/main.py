"""`lored`: take the home's lock and serve, or exit if another daemon keeps it.

Many clients may start a daemon at the same moment, so the lock is taken before anything slow is imported.
"""

import argparse
import contextlib
import json
import os
import sys
import time
from pathlib import Path

from lore_client import __version__, transport
from lore_client.launch import is_listening
from lore_client.setup import services
from lored.system import native
from lored.system.build import Build
from lored.system.home import Home, HomeLock

# How long to wait for the daemon that holds the lock to either answer or finish stopping.
_HANDOVER_SECONDS = 20.0
# The exit status that asks a service manager for a restart. Any non-zero one would do; this is `EX_TEMPFAIL`.
_START_ME_AGAIN = 75


def main() -> None:
    parser = argparse.ArgumentParser("lored", description="Run Lore's daemon in the foreground.")
    parser.add_argument("--home", help="default: $LORED_HOME, else the user's data folder")
    parser.add_argument("--detached", action="store_true", help="log to the file only, as when a client starts it")
    parser.add_argument("--service", action="store_true", help="a service manager runs it, and restarts it on failure")
    parser.add_argument("--version", action="version", version=f"lored {__version__}")
    options = parser.parse_args()
    home, build = Home(Path(transport.find_home(options.home))), Build(managed=options.service)
    os.umask(0o077)
    try:
        if _run(home, build, detached=options.detached):
            sys.exit(_START_ME_AGAIN)
    except (transport.TransportError, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            print(f"Cannot use {home.path} as the home: {error}. Mend that, or set LORED_HOME.", file=sys.stderr)
        else:
            print(error, file=sys.stderr)
        # A service exits with 0, or launchd would restart the failing daemon every ten seconds, for ever.
        sys.exit(0 if build.managed else 1)


def _run(home: Home, build: Build, *, detached: bool) -> bool:
    """Returns whether the service manager should start the daemon again. Finding one running is no failure."""
    home.create()
    listener, supervisor = native.Listener(str(home.path)), native.Supervisor()
    if detached and services.start_through_manager(str(home.path)):
        return False
    lock = HomeLock(home)
    # The socket is opened before the slow imports, so that clients queue on it instead of starting more daemons.
    if not (_become_owner(home, lock, build, listener) and listener.open()):
        if not detached:
            print(f"A daemon is already running for {home.path}.", file=sys.stderr)
        return False

    import asyncio

    from lored.serve import daemon, logs

    logs.start_logging(home, to_terminal=not (detached or build.managed))
    life = daemon.ProcessHandles(lock, listener, supervisor, logs.release_stderr if detached else lambda: None)
    asyncio.run(daemon.run_as_process(home, build, life))
    lock.release()
    return build.restarting


def _become_owner(home: Home, lock: HomeLock, build: Build, listener: native.Listener) -> bool:
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while not lock.acquire():
        # If systemd passed us the socket, no other daemon answers there. The lock's holder notices that, and exits.
        if not listener.is_passed and is_listening(str(home.path)):
            with contextlib.suppress(transport.NotRunning, transport.Interrupted):
                if not _ask_to_give_way(home, build, dry_run=True):
                    return False
                # An installation that cannot even be imported must not evict one that works.
                import lored.serve.daemon  # noqa: F401

                lock.claim()
                _ask_to_give_way(home, build, dry_run=False)
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def _ask_to_give_way(home: Home, build: Build, *, dry_run: bool) -> bool:
    request = {"version": __version__, "location": build.location, "managed": build.managed, "dry_run": dry_run}
    status, reply = transport.post(str(home.path), "hand_over", json.dumps(request).encode(), {}, _HANDOVER_SECONDS)
    return status == 200 and bool(json.loads(reply)["giving_way"])
