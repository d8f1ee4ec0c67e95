"""The running daemon's version and installation, and the rules for when another daemon replaces it."""

import os
import re
import time

import lore_client
from lore_client import __version__

# An outdated daemon asks a client to start a new daemon. That may fail, so it asks again after this long.
_ASK_AGAIN_SECONDS = 60.0


class Build:
    def __init__(self, *, managed: bool) -> None:
        # Whether a service manager runs this daemon, and starts it again if it exits with an error.
        self.managed = managed
        self.restarting = False
        self.location = os.path.dirname(os.path.realpath(lore_client.__file__))
        self.newer_client: str | None = None
        self._stamp_at_start = self._installation_stamp()
        self._last_asked = time.monotonic() - _ASK_AGAIN_SECONDS

    def was_reinstalled(self) -> bool:
        """Whether this installation has been replaced in place, even by one of the same version."""
        return self._installation_stamp() not in (None, self._stamp_at_start)

    def gives_way_to(self, version: str, location: str, *, managed: bool) -> bool:
        """Whether this daemon should exit in favour of one with that version and location.

        It should if the other is newer, comes from a reinstall at this location, or is a service of the same version.
        A daemon that runs as a service never gives way: only its service manager replaces it.
        """
        if self.managed:
            return False
        if location == self.location and self.was_reinstalled():
            return True
        return _release_of(version) > _release_of(__version__) or (
            managed and _release_of(version) == _release_of(__version__)
        )

    def wants_successor(self, client_version: str) -> bool:
        """Whether to have this client's installation start a daemon. True at most once a minute."""
        is_newer = _release_of(client_version) > _release_of(__version__)
        if is_newer:
            self.newer_client = client_version[:40]
        # A service manager would only start this same installation again.
        outdated = self.was_reinstalled() or (is_newer and not self.managed)
        if not outdated or time.monotonic() - self._last_asked < _ASK_AGAIN_SECONDS:
            return False
        self._last_asked = time.monotonic()
        return True

    def _installation_stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(os.path.join(self.location, "__init__.py"))
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _release_of(version: str) -> tuple[int, ...]:
    release = re.match(r"\d{1,9}(?:\.\d{1,9}){0,5}", version)
    return tuple(map(int, release[0].split("."))) if release else ()
