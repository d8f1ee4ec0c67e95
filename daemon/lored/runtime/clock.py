"""The monotonic clock and the timers that schedules use. Unlike the wall clock, it never jumps."""

import asyncio
import time


class Clock:
    """The real passage of time. Tests give the daemon a subclass that can skip ahead."""

    def now(self) -> float:
        """Seconds since some arbitrary moment."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, event: asyncio.Event, seconds: float) -> bool:
        """Wait until the event is set or the time is up, and return whether it is set."""
        tasks = [asyncio.create_task(event.wait()), asyncio.create_task(self.sleep(seconds))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        return event.is_set()


class Timer:
    """Says when a pause is over. A new timer is due at once."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.due = clock.now()

    @property
    def is_due(self) -> bool:
        return self._clock.now() >= self.due

    def set(self, seconds: float) -> None:
        self.due = self._clock.now() + seconds


class Backoff(Timer):
    """Says when to try again. Each failure in a row doubles the pause, from `first` seconds up to `last`."""

    def __init__(self, clock: Clock, first: float, last: float) -> None:
        super().__init__(clock)
        self._first = first
        self._last = last
        self.reset()

    def reset(self) -> None:
        self.pause = self._first
        self.is_failing = False
        self.set(0)

    def failed(self) -> None:
        if self.is_failing:
            self.pause = min(2 * self.pause, self._last)
        self.is_failing = True
        self.set(self.pause)
