"""Living with a wall clock that may jump by years, either way, and come back."""

import asyncio
import contextlib
import logging
import math
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from lore_client import files

log = logging.getLogger(__name__)

DAY = 86_400
# Time services step a clock by less.
_JUMP_SECONDS = 300
# What is believed catches up with the wall clock by a day for each hour that the daemon runs.
_CATCH_UP = 24
_MOST_JUMPS = 20


class Alarm:
    """A moment on the wall clock. It also comes after as much running time, since the clock may be set back."""

    def __init__(self, at: float = -math.inf) -> None:
        self._at, self._at_latest = at, time.monotonic() + at - time.time()

    @property
    def is_due(self) -> bool:
        return time.time() >= self._at or time.monotonic() >= self._at_latest


class Jump(NamedTuple):
    """The clock went forward by `seconds`, so the times that it had shown from `first` to `last` may be too early."""

    first: float
    last: float
    seconds: float


class WallClock:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = _offset()
        self._believed, self._since, self._saved = time.time(), time.monotonic(), -math.inf
        with contextlib.suppress(OSError, ValueError):
            self._believed = self._saved = int(path.read_bytes())
        self._jumps_path, self._steady_since = path.with_name("clock-jumps.json"), time.time()
        self.jumps: list[Jump] = []
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self.jumps = msgspec.json.decode(self._jumps_path.read_bytes(), type=list[Jump])

    def believed(self) -> float:
        """The time to delete by. Under a date that is wrong by years, little goes before it is due."""
        now, running = time.time(), time.monotonic()
        reach = self._believed + _CATCH_UP * (running - self._since)
        self._believed, self._since = max(self._believed, min(now, reach)), running
        return min(now, self._believed)

    def ahead_of_now(self) -> float | None:
        """If the clock has been set back, the time that it had reached. Nothing tells yet which of the two is right."""
        self.believed()
        return self._believed if self._believed - time.time() > _JUMP_SECONDS else None

    async def check(self) -> None:
        """Called every few seconds."""
        before, self._offset = self._offset, _offset()
        # A short jump forward is most likely a sleep, which the monotonic clock does not count on every system.
        if (jump := self._offset - before) < -_JUMP_SECONDS:
            log.warning("The clock went back by %s", _span(-jump))
            self._steady_since = time.time()
        elif jump > DAY:
            log.warning("The clock went forward by %s, or the machine slept for as long", _span(jump))
            self.jumps = [*self.jumps, Jump(self._steady_since - _JUMP_SECONDS, time.time() - jump, jump)][
                -_MOST_JUMPS:
            ]
            self._steady_since = time.time()
            with contextlib.suppress(OSError):
                await asyncio.to_thread(files.replace, self._jumps_path, msgspec.json.encode(self.jumps))
        if self.believed() - self._saved > 3_600:
            with contextlib.suppress(OSError):
                await asyncio.to_thread(files.replace, self._path, b"%d" % self._believed)
                self._saved = self._believed


def _offset() -> float:
    return time.time() - time.monotonic()


def _span(seconds: float) -> str:
    unit, name = next(its for its in ((DAY, "days"), (3_600, "hours"), (60, "minutes")) if seconds >= 2 * its[0])
    return f"{seconds / unit:,.0f} {name}"
