"""Taking purged text out of all that is derived: the index, the wiki, the ledger and the rest.

Whether that is due follows from what is on the disk. So it is done after a purge here, after one that has arrived by
sync, and by the next daemon if one dies at any point.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

from lore_client import files
from lored.index.index import Index
from lored.runtime.jobs import Jobs
from lored.store import layout
from lored.system import native
from lored.system.home import Home

CLEANING = "Taking purged text out of the index and the other derived files"
# In place of a digest: stubs have been put in since the last cleanup.
_STALE = "stale"


class Cleanup:
    def __init__(self, home: Home, jobs: Jobs, index: Index, clean_derived: Callable[[], Awaitable[None]]) -> None:
        """`clean_derived` deals with all but the index, once that has been built anew. It raises if text stays."""
        self._home, self._jobs, self._index, self._clean_derived = home, jobs, index, clean_derived
        # It holds the digest of the stores' purges for which the last cleanup was completed.
        self._record = home.state / "purges/cleaned"
        self._lock = asyncio.Lock()
        # A cleanup counts only if no change was under way, or began, while it ran.
        self._changes_begun = 0
        self._changes_ended = 0
        # What the index was last built anew for, so that trying a later step again does not repeat that.
        self._rebuilt_for: tuple[str, int] | None = None

    @property
    def is_due(self) -> bool:
        try:
            cleaned_for = self._record.read_bytes()
        except FileNotFoundError:
            cleaned_for = layout.NO_PURGES.encode()
        except OSError:
            return True
        return self._jobs.is_failing(CLEANING) or cleaned_for != layout.all_purges(self._home.stores).encode()

    @contextlib.asynccontextmanager
    async def after(self) -> AsyncIterator[None]:
        """Around any change that takes text out of a store. A cleanup is due from before the change begins."""
        self._changes_begun += 1
        try:
            await asyncio.to_thread(self._write_record, _STALE)
            yield
        finally:
            self._changes_ended += 1

    async def run(self) -> None:
        """If one is due. `status` reports a failure until a later run succeeds."""
        async with self._lock:
            if self.is_due:
                await self._jobs.run(CLEANING, self._clean())

    async def _clean(self) -> None:
        purges, changes = layout.all_purges(self._home.stores), self._changes_ended
        if self._rebuilt_for != (purges, changes):
            # Deleted rows linger in SQLite's pages and tantivy's files, so only a new index is free of them.
            await self._index.rebuild()
            self._rebuilt_for = (purges, changes)
        await attempt_all([self._index.remove_old_generations, self._clean_derived])
        if self._changes_begun == changes:
            # Not in a thread, or it could overwrite the record of a change that begins meanwhile.
            self._write_record(purges)

    def _write_record(self, content: str) -> None:
        files.replace(self._record, content.encode())
        native.flush_folder(self._record.parent)


async def attempt_all(steps: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """A step of a purge that fails must not leave the later ones' text in place. The first failure is raised last."""
    failures = []
    for step in steps:
        try:
            await step()
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
