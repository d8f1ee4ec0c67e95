"""When to try again what has failed."""

import time


class Backoff:
    """Each failure in a row doubles the pause, from `first` seconds up to `last`. It goes by running time."""

    def __init__(self, first: float, last: float) -> None:
        self._first, self._last = first, last
        self.reset()

    def reset(self) -> None:
        self.pause, self.due, self.is_failing = self._first, 0.0, False

    def failed(self) -> None:
        self.pause = min(2 * self.pause, self._last) if self.is_failing else self._first
        self.due, self.is_failing = time.monotonic() + self.pause, True

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.due
