"""A runtime in the test's own process, for tests of a single service."""

import asyncio

from lored.runtime.clock import Clock
from lored.runtime.runtime import Runtime
from lored.system.build import Build
from lored.system.home import Home


class SkippingClock(Clock):
    """Runs like the real one, and can also be put forward."""

    def __init__(self):
        self._skipped = 0.0
        self._skipping = asyncio.Event()

    def now(self):
        return super().now() + self._skipped

    async def sleep(self, seconds):
        end = self.now() + seconds
        while (left := end - self.now()) > 0:
            try:
                await asyncio.wait_for(self._skipping.wait(), left)
            except TimeoutError:
                return

    def skip(self, seconds):
        """Call this on the event loop of those who sleep."""
        self._skipped += seconds
        self._skipping.set()
        self._skipping = asyncio.Event()


def runtime_in(folder, *, inline_workers=False):
    home = Home(folder / "home")
    home.create()
    return Runtime(home, Build(managed=False), SkippingClock(), inline_workers=inline_workers)
