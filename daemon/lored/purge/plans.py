"""What a purge has yet to remove. The plan is saved first, so that the purge can be finished after a restart."""

import contextlib
import logging
import os
import stat
from pathlib import Path

import msgspec
from msgspec import Struct

from lored.model.stores import DEVICE
from lored.runtime.state_file import DamagedFile, StateFile
from lored.store.layout import PurgeNote, blob_id
from lored.system import disk, native

log = logging.getLogger(__name__)


class PlannedFile(Struct, frozen=True):
    """A file as it was when the purge was planned, so that a later one at the same path is left alone."""

    # Bytes, since a file's name need not be UTF-8.
    path: bytes
    # None for a repository's own memory file.
    store: str | None
    size: int
    mtime_ns: int
    # Git's id for the file's content. None if the daemon may not read the file.
    content: str | None

    @classmethod
    def at(cls, path: Path, store: str | None) -> "PlannedFile | None":
        """Describe the file at a path, or return None if there is none. Blocks: call it in a thread."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                try:
                    content = blob_id(path.read_bytes())
                except PermissionError:
                    content = None
                return cls(os.fsencode(path), store, status.st_size, status.st_mtime_ns, content)
        return None

    def delete(self) -> None:
        """Delete the file unless it has changed. Blocks: call it in a thread."""
        path = Path(os.fsdecode(self.path))
        if (present := self.at(path, self.store)) is None:
            return
        if self.content and present.content:
            is_same = self.content == present.content
        else:
            is_same = (self.size, self.mtime_ns) == (present.size, present.mtime_ns)
        if is_same:
            path.unlink(missing_ok=True)
        else:
            log.warning("%s has changed since it was purged, and stays. If it has the old text, purge it again", path)


class StorePart(Struct, frozen=True):
    """What goes from one store's journal and history."""

    note: PurgeNote
    # By record, the ids of the entries that go. Ids are listed so that a later write under the same key is left alone.
    entries: dict[str, list[str]]
    # Whether the entries have only been moved to the device store.
    moved: bool = False


class PurgePlan(Struct):
    """The ids, digests and paths of what a purge takes, without any text. Each part is removed once it is done."""

    stores: dict[str, StorePart]
    # The names of sessions' files.
    sessions: list[str] = []
    # The stores' documents, and repositories' own memory files.
    files: list[PlannedFile] = []
    # The scope whose project map goes.
    scope: str | None = None
    namesake: int = 0
    # The id also names the plan's note in each store, so that doing a part twice leaves one note.
    id: str = msgspec.field(default_factory=lambda: os.urandom(8).hex())

    @property
    def stores_to_lock(self) -> set[str]:
        stores = {*self.stores, *(file.store for file in self.files if file.store)}
        if self.sessions or self.files or self.scope:
            stores.add(DEVICE)
        return stores

    @property
    def stores_held_up(self) -> set[str]:
        """The stores that must not sync yet.

        An undeleted document holds up its store only if it was unreadable. Otherwise the purge's note names its
        content, which keeps it out of git.
        """
        return {*self.stores, *(file.store for file in self.files if file.store and file.content is None)}


class PurgePlans:
    """The unfinished plans, a file each."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "purges"
        self.unfinished: dict[str, PurgePlan] = {}
        # Why a plan on the disk is missing from `unfinished`.
        self.unreadable: str | None = None
        self.read()

    def read(self) -> None:
        """Take in the plans on the disk that are not known yet."""
        self.unreadable = None
        try:
            paths = sorted(path for path in self._folder.iterdir() if path.suffix == ".json")
        except FileNotFoundError:
            return
        except OSError as error:
            self.unreadable = disk.explain(error)
            return
        for path in paths:
            try:
                if plan := StateFile(path, PurgePlan).read_strictly():
                    self.unfinished.setdefault(plan.id, plan)
            except OSError as error:
                self.unreadable = disk.explain(error)
            except DamagedFile:
                self.unreadable = f"{path} is damaged. Run your last purge again, and then delete that file"

    def save(self, plan: PurgePlan) -> None:
        """Write a plan and flush it to the disk. Blocks: call it in a thread."""
        self._file_of(plan).write(plan)
        for folder in (self._folder, self._folder.parent):
            native.flush_folder(folder)

    def delete(self, plan: PurgePlan) -> None:
        self._file_of(plan).delete()
        del self.unfinished[plan.id]

    def _file_of(self, plan: PurgePlan) -> StateFile[PurgePlan]:
        return StateFile(self._folder / f"{plan.id}.json", PurgePlan)
