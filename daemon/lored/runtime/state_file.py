"""A JSON file in which the daemon or a worker keeps something from one run to the next."""

import functools
import logging
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from lore_client import files

log = logging.getLogger(__name__)
T = TypeVar("T")


class DamagedFile(ValueError):
    """The file can be read, but does not hold what it should."""


class StateFile(Generic[T]):
    """A typed JSON file. Nothing is cached, so a temporary error, such as a denied read, does not affect later reads.

    The three read methods differ in which failures they turn into None.
    """

    def __init__(self, path: Path, shape: type[T], *, if_damaged: str = "it starts afresh") -> None:
        """`if_damaged` completes the warning "PATH is damaged, so ..."."""
        self.path = path
        self._shape = shape
        self._if_damaged = if_damaged

    def read_strictly(self) -> T | None:
        """Return None only if the file is missing. Use this for contents that only a person may decide to discard."""
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=self._shape)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            raise DamagedFile(str(error)) from None

    def read(self) -> T | None:
        """Return None if the file is missing or damaged. An unreadable one raises `OSError`, so is not overwritten."""
        try:
            return self.read_strictly()
        except DamagedFile as error:
            _warn_once(f"{self.path} is damaged, so {self._if_damaged}: {error}")
            return None

    def read_if_possible(self) -> T | None:
        """Return None if the file is missing, damaged or unreadable."""
        try:
            return self.read()
        except OSError:
            return None

    def write(self, value: T) -> None:
        """Replace the file atomically. This blocks until the disk has it."""
        files.replace(self.path, msgspec.json.encode(value))

    async def save(self, value: T) -> None:
        """Like `write`, but off the event loop."""
        # Workers use this module too, and asyncio would add 7 MB to each of them.
        import asyncio

        await asyncio.to_thread(files.replace, self.path, msgspec.json.encode(value))

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


@functools.lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    """Log each message only once, since some files are read for every hook and would fill the log."""
    log.warning("%s", message)
