"""Coping with a wall clock that may be set years forward or back, and later corrected."""

import contextlib
import logging
import math
import time
from pathlib import Path
from typing import NamedTuple

from lored.runtime.service import Service
from lored.runtime.state_file import StateFile
from lored.system.config.settings import Settings

log = logging.getLogger(__name__)

DAY = 86_400
# A smaller change of the clock counts as a routine correction, such as NTP's, and not as a jump.
_JUMP_SECONDS = 300
# After a jump forward, the believed time catches up with the wall clock by a day for each hour that the daemon runs.
_CATCH_UP_RATE = 24
_MOST_JUMPS = 20
_SAVE_SECONDS = 3_600


class Alarm:
    """Due at a wall-clock time, or once the same interval has passed on the monotonic clock, if that comes first."""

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


class WallClock(Service):
    """Notices jumps of the wall clock, and keeps a "believed" time that follows a jump forward only gradually."""

    def __init__(self, path: Path) -> None:
        self._offset = _offset()
        self._steady_since = time.time()
        self._believed_file = StateFile(path, int)
        self._saved = self._believed_file.read_if_possible() or 0
        self._believed = self._saved or time.time()
        self._believed_at = time.monotonic()
        self._jumps_file = StateFile(path.with_name("clock-jumps.json"), list[Jump])
        self.jumps = self._jumps_file.read_if_possible() or []

    def believed(self) -> float:
        """The time for deciding what is old enough to delete. It lags a jump forward, so little is deleted early."""
        now, running = time.time(), time.monotonic()
        latest_credible = self._believed + _CATCH_UP_RATE * (running - self._believed_at)
        self._believed = max(self._believed, min(now, latest_credible))
        self._believed_at = running
        return min(now, self._believed)

    def ahead_of_now(self) -> float | None:
        """If the clock has been set back, return the time that it had reached before, which may be the right one."""
        self.believed()
        return self._believed if self._believed - time.time() > _JUMP_SECONDS else None

    async def tick(self, settings: Settings) -> None:
        offset_before, self._offset = self._offset, _offset()
        jump = self._offset - offset_before
        # A short jump forward is most likely a sleep, which the monotonic clock does not count on every system.
        if jump < -_JUMP_SECONDS:
            log.warning("The clock went back by %s", _in_words(-jump))
            self._steady_since = time.time()
        elif jump > DAY:
            log.warning("The clock went forward by %s, or the machine slept for as long", _in_words(jump))
            latest = Jump(self._steady_since - _JUMP_SECONDS, time.time() - jump, jump)
            self.jumps = [*self.jumps, latest][-_MOST_JUMPS:]
            self._steady_since = time.time()
            with contextlib.suppress(OSError):
                await self._jumps_file.save(self.jumps)
        if self.believed() - self._saved > _SAVE_SECONDS:
            with contextlib.suppress(OSError):
                await self._believed_file.save(int(self._believed))
                self._saved = int(self._believed)


def _offset() -> float:
    return time.time() - time.monotonic()


def _in_words(seconds: float) -> str:
    if seconds >= 2 * DAY:
        return f"{seconds / DAY:,.0f} days"
    return f"{seconds / 3_600:,.0f} hours" if seconds >= 7_200 else f"{seconds / 60:,.0f} minutes"
