"""The tokens of the listener. Only their hashes are kept."""

import asyncio
import hashlib
import hmac
import secrets
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from lore_client import files
from lored.model.errors import Conflict, NotFound, Unavailable
from lored.system.home import Home

Access = Literal["read-only", "write-only", "read-write"]


class Token(Struct, frozen=True):
    name: str
    access: Access
    # The first is the one written to.
    namespaces: tuple[str, ...]
    created: datetime
    # The team stores that it reaches, beside the personal one.
    stores: tuple[str, ...] = ()


class _Kept(Struct, frozen=True):
    token: Token
    sha256: str


class Tokens:
    """The file is read on every call, so that deleting it revokes them all."""

    def __init__(self, home: Home) -> None:
        self._path = home.state / "tokens.json"
        self._editing = asyncio.Lock()

    def all(self) -> list[Token]:
        return [its.token for its in self._read()]

    def bearer_of(self, secret: str) -> Token | None:
        digest = _hashed(secret)
        return next((its.token for its in self._read() if hmac.compare_digest(its.sha256, digest)), None)

    async def create(self, token: Token) -> str:
        """It is random enough that a slow hash would add nothing."""
        async with self._editing:
            if any(its.name == token.name for its in self.all()):
                raise Conflict(f"There is a token named {token.name}. Revoke it, or choose another name.")
            secret = f"lore_{secrets.token_hex(24)}"
            await self._write([*self._read(), _Kept(token, _hashed(secret))])
        return secret

    async def revoke(self, name: str) -> None:
        async with self._editing:
            if len(others := [its for its in self._read() if its.token.name != name]) == len(self.all()):
                raise NotFound(f"There is no token named {name[:80]!r}. `lorectl token list` shows them.")
            await self._write(others)

    def _read(self) -> list[_Kept]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[_Kept])
        except FileNotFoundError:
            return []
        except ValueError:
            raise Unavailable(
                "state/tokens.json in Lore's home is damaged. Delete it, and create the tokens anew."
            ) from None

    async def _write(self, kept: list[_Kept]) -> None:
        await asyncio.to_thread(files.replace, self._path, msgspec.json.encode(kept))


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
