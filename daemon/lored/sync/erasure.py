"""Which purges have been erased from a store's git history. The git worker records this, and the daemon reads it."""

from collections.abc import Container
from pathlib import Path

from lore_client import files
from lored.store import layout


class Erasure:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._notes = folder / ".git/lore"
        # While this file is there, the local history may hold purged text.
        self._taint = self._notes / "tainted"
        # This file lists the purges for which the local history has been erased.
        self._erased_for = self._notes / "erased"

    @property
    def is_due_here(self) -> bool:
        return self._notes.is_dir() and (self._taint.exists() or self._erased_here() != self._purge_files())

    @property
    def is_due_on_remote(self) -> bool:
        """Whether the remote's history has yet to be rewritten, as of the last sync."""
        marks = map(layout.erased_mark_of, layout.purges_in(self._folder))
        return not all((self._folder / mark).exists() for mark in marks)

    def is_due_in(self, tree: Container[str]) -> bool:
        """Whether the history behind a commit with these files has yet to be rewritten for one of our purges."""
        return any(layout.erased_mark_of(path) not in tree for path in layout.purges_in(self._folder))

    def documents_still_here(self) -> layout.PurgeNote:
        """The purged documents that the local history may still have."""
        erased = {layout.PURGES + name for name in self._erased_here()}
        # Until the remote's history is replaced, each sync brings it back here. So a purge is done once more then.
        new_marks = {layout.PURGES + name for name in self._purge_files()} - erased
        already_erased = [path for path in erased if layout.erased_mark_of(path) not in new_marks]
        return layout.purged_documents(self._folder, but=already_erased)

    def note_tainted(self) -> None:
        files.replace(self._taint, b"")

    def note_erased_here(self) -> None:
        files.replace(self._erased_for, " ".join(self._purge_files()).encode())
        self._taint.unlink(missing_ok=True)

    def _purge_files(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob(f"{layout.PURGES}[0-9a-f]*"))

    def _erased_here(self) -> list[str]:
        return self._erased_for.read_text(encoding="utf-8").split() if self._erased_for.exists() else []
