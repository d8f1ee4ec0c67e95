"""Which Lore this daemon is, and when another should take its place."""

import os
import re
import time

import lore_client
from lore_client import __version__

# An outdated daemon asks one client at a time to start a successor, since that one's installation may be broken.
_ASKING_SECONDS = 60.0


class Build:
    def __init__(self, *, managed: bool) -> None:
        # Whether a service manager runs this daemon, and starts it again if it exits with an error.
        self.managed = managed
        self.restarting = False
        self.location = os.path.dirname(os.path.realpath(lore_client.__file__))
        self.newer_client: str | None = None
        self._installed = self._on_disk()
        self._asked = time.monotonic() - _ASKING_SECONDS

    def was_reinstalled(self) -> bool:
        """Whether this installation has been replaced in place, even by one of the same version."""
        return self._on_disk() not in (None, self._installed)

    def gives_way_to(self, version: str, location: str, *, managed: bool) -> bool:
        """An older daemon never evicts a newer one, and a service is only ever replaced through its manager."""
        if self.managed:
            return False
        if location == self.location and self.was_reinstalled():
            return True
        return _order(version) > _order(__version__) or (managed and _order(version) == _order(__version__))

    def wants_successor(self, client_version: str) -> bool:
        """Whether to have this client's installation start a daemon. True at most once a minute."""
        if newer := _order(client_version) > _order(__version__):
            self.newer_client = client_version[:40]
        # A service manager would only start this same installation again.
        outdated = self.was_reinstalled() or (newer and not self.managed)
        if not outdated or time.monotonic() - self._asked < _ASKING_SECONDS:
            return False
        self._asked = time.monotonic()
        return True

    def _on_disk(self) -> tuple[int, int] | None:
        try:
            status = os.stat(os.path.join(self.location, "__init__.py"))
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _order(version: str) -> tuple[int, ...]:
    release = re.match(r"\d{1,9}(?:\.\d{1,9}){0,5}", version)
    return tuple(map(int, release[0].split("."))) if release else ()
