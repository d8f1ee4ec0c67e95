"""Which browsers may use the web page that `lorectl ui` opens.

A browser that is let in gets two secrets, and needs both for every call:

- The key is kept in the storage of the page's origin, and the page's script sends it in a header. No server on another
  port can get it, whereas a browser sends a cookie to every port of a host.
- The cookie gives no access by itself. The browser forgets it on closing, which makes the stored key worthless.
"""

import hashlib
import secrets
import time
from typing import NamedTuple

from lored.runtime.service import Service

_TOKEN_SECONDS = 300.0


class Credential(NamedTuple):
    key: str
    cookie: str


class _Invitation(NamedTuple):
    ends: float
    view: str


class Admissions(Service):
    """Issues and checks browsers' secrets. Only digests are stored, so a lookup's timing reveals nothing."""

    def __init__(self) -> None:
        # The port that `lorectl ui` asked for, and the port on which the page is served. None while the page is off.
        self.wanted_port: int | None = None
        self.port: int | None = None
        self._invitations: dict[bytes, _Invitation] = {}
        self._admitted: set[bytes] = set()

    def let_all_out(self) -> None:
        self.wanted_port = None
        self._invitations.clear()
        self._admitted.clear()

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

    def admit(self) -> Credential:
        credential = Credential(secrets.token_urlsafe(32), secrets.token_urlsafe(32))
        self._admitted.add(_digest(*credential))
        return credential

    def knows(self, credential: Credential) -> bool:
        return _digest(*credential) in self._admitted


def _digest(*parts: str) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
