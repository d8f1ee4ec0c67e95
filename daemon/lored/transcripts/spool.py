"""The pointers to sessions that hooks leave on the disk while the daemon is down."""

import contextlib
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from lored.model.decoding import decode_json
from lored.model.errors import LoreError

log = logging.getLogger(__name__)


class Pointer(Struct, frozen=True):
    host: str
    # The `Lore-Caller` header that the hook would have sent.
    caller: str
    session: str
    transcript: str | None = None
    cwd: str | None = None
    source: str | None = None
    time: float = 0.0


async def drain(folder: Path, take: Callable[[Pointer], Awaitable[None]]) -> None:
    # A session's start comes first, since it says whether the transcript has a past.
    for path in sorted(folder.glob("*.json"), key=lambda path: not path.stem.endswith("-start")):
        try:
            await take(msgspec.convert(decode_json(path.read_bytes()), Pointer))
        except FileNotFoundError:  # Another job has just taken it.
            continue
        except (LoreError, msgspec.ValidationError, PermissionError, IsADirectoryError) as error:
            log.warning("The pointer %s is dropped: %s", path.name, error)
        with contextlib.suppress(OSError):
            path.unlink()
