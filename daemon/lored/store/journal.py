"""A store's journal: a folder of JSON Lines files (segments), each appended to by one run of one daemon."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from lored.model.entries import Entry, to_line
from lored.model.stores import OWN_STORES, is_team
from lored.system import native

# The size at which a new segment is started. Git stores a whole new copy of a changed file, so segments stay small.
SEAL_BYTES = 256 * 1024


class Journal:
    def __init__(self, stores: Path, store: str) -> None:
        self.store = store
        self.folder = stores / store / "journal"
        # How many entries this run has written.
        self.appended = 0
        self._descriptor: int | None = None
        self._path = self.folder
        self._size = 0

    def segments(self) -> dict[str, os.stat_result]:
        statuses = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(self.folder) as listing:
            for item in listing:
                if item.name.endswith(".jsonl") and not item.name.startswith(".") and item.is_file():
                    statuses[item.name] = item.stat()
        return statuses

    def append(self, entries: Sequence[Entry]) -> str:
        """Add entries and return their segment's name once they are on the disk. Blocks: call it in a thread."""
        data = b"".join(map(to_line, entries))
        descriptor = self._open_segment()
        try:
            remaining = memoryview(data)
            while remaining:
                remaining = remaining[os.write(descriptor, remaining) :]
            native.flush(descriptor)
        except OSError:
            # After a failed write or fsync the file's end is unreliable. Cut it off, and never append here again.
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, self._size)
                if not self._size:
                    self._path.unlink()
            self.seal()
            raise
        self._size += len(data)
        self.appended += len(entries)
        return self._path.name

    def put_in_place(self, name: str, staged: Path, stamp: tuple[int, int] | None) -> bool:
        """Replace a segment with a staged file. Return False if the segment's size and time differ from `stamp`.

        Either way the segment is never appended to again, so that a second try succeeds. Blocks: call it in a thread.
        """
        if (path := self.folder / name) == self._path:
            self.seal()
        if not staged.exists():
            return False
        status = path.stat() if path.exists() else None
        if stamp != (status and (status.st_size, status.st_mtime_ns)):
            staged.unlink()
            return False
        staged.replace(path)
        native.flush_folder(self.folder)
        return True

    def seal(self) -> None:
        """Close the open segment. The next append starts a new one."""
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def _open_segment(self) -> int:
        if self._descriptor is not None and self._size < SEAL_BYTES and self._is_untouched(self._descriptor):
            return self._descriptor
        self.seal()
        self.folder.mkdir(parents=True, exist_ok=True)
        # The name is random, because a copied home would repeat a name made from a device's id or a counter.
        self._path = self.folder / f"{os.urandom(12).hex()}.jsonl"
        self._size = 0
        try:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | native.BINARY, 0o600)
        except OSError as error:
            error.filename = str(self.folder)
            raise
        try:
            # A new file survives a power cut only if the folders above it, up to the home, are flushed too.
            for folder in (self.folder, *self.folder.parents[:3]):
                native.flush_folder(folder)
        except OSError:
            os.close(descriptor)
            raise
        self._descriptor = descriptor
        return descriptor

    def _is_untouched(self, descriptor: int) -> bool:
        """Whether the open segment is as we left it. An append to a deleted, replaced or cut file would be lost."""
        try:
            status = self._path.stat()
        except OSError:
            return False
        return status.st_size == self._size and os.path.samestat(status, os.fstat(descriptor))


def open_journals(stores: Path) -> dict[str, Journal]:
    teams = sorted(path.name for path in stores.glob("*") if is_team(path.name) and path.is_dir())
    return {store: Journal(stores, store) for store in (*OWN_STORES, *teams)}
