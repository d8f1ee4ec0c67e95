"""The bearer tokens that the HTTP listener accepts. Only their hashes are kept."""

import asyncio
import hashlib
import hmac
import secrets
from datetime import datetime
from typing import Literal

from msgspec import Struct

from lored.model.errors import Conflict, NotFound, Unavailable
from lored.runtime.service import Service
from lored.runtime.state_file import DamagedFile, StateFile
from lored.system.home import Home

Access = Literal["read-only", "write-only", "read-write"]


class Token(Struct, frozen=True):
    name: str
    access: Access
    # The namespaces that the token can read. Its writes go to the first.
    namespaces: tuple[str, ...]
    created: datetime
    # The team stores that the token can use, besides the personal store.
    stores: tuple[str, ...] = ()


class _Stored(Struct, frozen=True):
    token: Token
    sha256: str


class Tokens(Service):
    """Keeps the tokens in `tokens.json`. The file is read on every call, so deleting it revokes every token."""

    def __init__(self, home: Home) -> None:
        self._file = StateFile(home.state / "tokens.json", list[_Stored])
        self._editing = asyncio.Lock()

    def all(self) -> list[Token]:
        return [stored.token for stored in self._read()]

    def bearer_of(self, secret: str) -> Token | None:
        digest = _hashed(secret)
        return next((stored.token for stored in self._read() if hmac.compare_digest(stored.sha256, digest)), None)

    async def create(self, token: Token) -> str:
        """Store a token and return its secret, which is random enough that a slow hash would add nothing."""
        async with self._editing:
            if any(other.name == token.name for other in self.all()):
                raise Conflict(f"There is a token named {token.name}. Revoke it, or choose another name.")
            secret = f"lore_{secrets.token_hex(24)}"
            await self._file.save([*self._read(), _Stored(token, _hashed(secret))])
        return secret

    async def revoke(self, name: str) -> None:
        async with self._editing:
            if not any(token.name == name for token in self.all()):
                raise NotFound(f"There is no token named {name[:80]!r}. `lorectl token list` shows them.")
            await self._file.save([stored for stored in self._read() if stored.token.name != name])

    def _read(self) -> list[_Stored]:
        try:
            return self._file.read_strictly() or []
        except DamagedFile:
            raise Unavailable(
                "state/tokens.json in Lore's home is damaged. Delete it, and create the tokens anew."
            ) from None


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
