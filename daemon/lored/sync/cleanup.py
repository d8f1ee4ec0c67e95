"""The mark that says whether the derived files may still hold text that has been purged from a store.

It is kept on the disk, so a clean-up is known to be due after a purge here, after one that has arrived by sync, and
after a daemon has died at any point. `lored.purge.service` does the cleaning.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from lore_client import files
from lored.store import layout
from lored.system import native
from lored.system.home import Home

# Written to the mark's file, in place of a digest, just before text is removed from a store.
_STALE = "stale"


class CleanupMark:
    def __init__(self, home: Home) -> None:
        self._stores = home.stores
        # The file holds a digest of all the purges that the stores had at the last complete clean-up.
        self._path = home.state / "purges/cleaned"
        # A clean-up counts only if no change was under way, or began, while it ran.
        self._changes_begun = 0
        self._changes_ended = 0

    @property
    def is_due(self) -> bool:
        try:
            cleaned_for = self._path.read_bytes()
        except FileNotFoundError:
            cleaned_for = layout.NO_PURGES.encode()
        except OSError:
            return True
        return cleaned_for != layout.digest_of_purges(self._stores).encode()

    @contextlib.asynccontextmanager
    async def removing_text(self) -> AsyncIterator[None]:
        """Wrap any change that takes text out of a store. Marks a clean-up as due before the change begins."""
        self._changes_begun += 1
        try:
            await asyncio.to_thread(self._write, _STALE)
            yield
        finally:
            self._changes_ended += 1

    def state(self) -> tuple[str, int]:
        """Return what a clean-up that begins now will cover, to be passed to `note_cleaned` afterwards."""
        return layout.digest_of_purges(self._stores), self._changes_ended

    def note_cleaned(self, state: tuple[str, int]) -> None:
        purges, changes = state
        if self._changes_begun == changes:
            # Written on the event loop, since a thread could overwrite the mark of a change that begins meanwhile.
            self._write(purges)

    def _write(self, content: str) -> None:
        files.replace(self._path, content.encode())
        native.flush_folder(self._path.parent)
