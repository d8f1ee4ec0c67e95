"""Deleting the stray files that would outlive a purge: those that a kill has left half written, and hooks' payloads."""

import asyncio

from lore_client import files
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service


class Leftovers(Service):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def start(self) -> None:
        self._runtime.jobs.launch("Clearing leftovers", self._clear_after_last_daemon())

    async def forget_purged(self) -> None:
        await asyncio.to_thread(self._runtime.home.clear_leftovers)
        for path in self._runtime.home.logs.glob("payloads*.jsonl"):
            path.unlink()

    async def _clear_after_last_daemon(self) -> None:
        await asyncio.to_thread(self._runtime.home.clear_leftovers)
        # A file that the last daemon left a moment ago still looks as if it were being written, so look again later.
        await asyncio.sleep(files.ABANDONED_AFTER_SECONDS + 1)
        await asyncio.to_thread(self._runtime.home.clear_leftovers)
