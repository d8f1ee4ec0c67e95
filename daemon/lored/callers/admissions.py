"""Which browsers may use the web page that `lorectl ui` opens, and on which port it is served.

A browser that is let in needs two secrets for every call:

- The key is kept in the storage of the page's origin, and the page's script sends it in a header. No server on another
  port can get it, whereas a browser sends a cookie to every port of a host.
- The cookie gives no access by itself. The browser forgets it on closing, which makes the stored key worthless.

While the daemon is down, another program may take its port and be sent both. So a key lasts for one run of the daemon.
The browser derives each run's key from a seed, which it gets when it is let in and never sends.
"""

import hashlib
import hmac
import logging
import os
import secrets
import time
from typing import NamedTuple

from msgspec import Struct

from lored.runtime.service import Service
from lored.runtime.state_file import StateFile
from lored.system.home import Home

log = logging.getLogger(__name__)

_TOKEN_SECONDS = 300.0
_MOST_BROWSERS = 20


class Credential(NamedTuple):
    key: str
    cookie: str


class _Invitation(NamedTuple):
    ends: float
    view: str


class _Served(Struct):
    """What the next run needs in order to serve the page as this one does."""

    wanted_port: int
    port: int
    seeds: dict[str, str]


class Admissions(Service):
    """Issues and checks browsers' secrets. Tokens and cookies are looked up by digest, so timing reveals nothing."""

    def __init__(self, home: Home) -> None:
        self._file = StateFile(home.state / "page.json", _Served)
        served = self._file.read_if_possible()
        # The setting `ui.port` when the page was last asked for. None while the page is off.
        self.wanted_port = served.wanted_port if served else None
        # The port that links name. It is another than the wanted one if that was taken.
        self.port = served.port if served else None
        self._port_chosen_for = self.wanted_port
        # The random name of this run, from which its keys are derived. It is no secret.
        self.run = os.urandom(16).hex()
        self._invitations: dict[bytes, _Invitation] = {}
        # Each browser's seed, by the digest of its cookie, oldest first.
        self._seeds = served.seeds if served else {}

    @property
    def ports_to_try(self) -> list[int]:
        """The port that earlier links name, unless the setting has changed since, and then the wanted one."""
        former = self.port if self._port_chosen_for == self.wanted_port else None
        return list(dict.fromkeys(filter(None, [former, self.wanted_port])))

    def note_port(self, port: int) -> None:
        """Note where the page is served. Whoever has its former port may have read the seeds, so those are dropped."""
        if port != self.port:
            self._seeds.clear()
        self.port, self._port_chosen_for = port, self.wanted_port
        self._save()

    def let_all_out(self) -> None:
        self.wanted_port = self.port = None
        self._invitations.clear()
        self._seeds.clear()
        self._file.delete()

    def invite(self, view: str) -> str:
        """A token that lets one browser in, at this view."""
        now, token = time.time(), secrets.token_urlsafe(32)
        self._invitations = {
            digest: invitation for digest, invitation in self._invitations.items() if invitation.ends > now
        }
        self._invitations[_digest(token)] = _Invitation(now + _TOKEN_SECONDS, view)
        return token

    def redeem(self, token: str) -> str | None:
        """Use a token up, and return the view that it leads to. None if it is wrong, used or too old."""
        invitation = self._invitations.pop(_digest(token), None)
        return invitation.view if invitation and invitation.ends > time.time() else None

    def admit(self) -> tuple[Credential, str]:
        """A new browser's credential for this run, and its seed."""
        seed, cookie = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._seeds[_digest(cookie).hex()] = seed
        self._seeds = dict(list(self._seeds.items())[-_MOST_BROWSERS:])
        self._save()
        return Credential(self._key_from(seed), cookie), seed

    def knows(self, credential: Credential) -> bool:
        seed = self._seeds.get(_digest(credential.cookie).hex())
        return seed is not None and hmac.compare_digest(_digest(credential.key), _digest(self._key_from(seed)))

    def _key_from(self, seed: str) -> str:
        return hmac.new(seed.encode(), self.run.encode(), "sha256").hexdigest()

    def _save(self) -> None:
        # This is rare, and is done on the event loop so that a late write cannot bring back what `let_all_out` deleted.
        if self.wanted_port and self.port:
            try:
                self._file.write(_Served(self.wanted_port, self.port, self._seeds))
            except OSError as error:
                log.warning("%s cannot be written, so links will not work after a restart: %s", self._file.path, error)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(ascii(secret).encode()).digest()
