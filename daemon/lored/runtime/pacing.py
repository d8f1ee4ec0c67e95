"""Doing long work on the event loop in slices."""

import asyncio
import time

# Slices are short because answering a hook takes several turns of the event loop, and each may wait for a slice.
_SLICE_SECONDS = 0.002


class Pacer:
    """Awaited between the small steps of a long job on the event loop, so that hooks get their turn."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def yield_if_due(self) -> None:
        """Let other tasks run, if the job has had its slice."""
        if time.monotonic() - self._since > _SLICE_SECONDS:
            await asyncio.sleep(0)
            self._since = time.monotonic()
