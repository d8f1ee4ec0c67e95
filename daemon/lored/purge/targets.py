"""All that one purge takes, and the plan that is made of it."""

import contextlib
import shutil
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lored.index.rows import Rows
from lored.model.entries import derive_id
from lored.model.stores import DEVICE
from lored.purge.plans import PlannedFile, PurgePlan, StorePart
from lored.store import layout
from lored.sync.backup import Backup

# A store and a record, with the entries to name, or None for all that it has.
Records = dict[tuple[str, str], frozenset[str] | None]


@dataclass
class PurgeTargets:
    """All that one purge takes."""

    records: Records = field(default_factory=dict)
    # The names of sessions' files.
    sessions: set[str] = field(default_factory=set)
    # Each with its store. One outside the store's folder is watched, and is never altered.
    documents: dict[Path, str] = field(default_factory=dict)
    # By store, git's ids for what those documents have held.
    versions: dict[str, list[str]] = field(default_factory=dict)
    # A repository's own memory files.
    files: set[Path] = field(default_factory=set)
    # The scope whose project map goes.
    scope: str | None = None
    namesake: int = 0
    # For a person to read.
    named: list[str] = field(default_factory=list)
    # For each name in the request that leads to nothing, a sentence that says so.
    missing: list[str] = field(default_factory=list)

    @property
    def stores(self) -> list[str]:
        touched = {store for store, _ in self.records} | set(self.documents.values())
        return sorted(touched | ({DEVICE} if self.sessions or self.files else set()))

    @property
    def digest(self) -> str:
        """Of what a person is shown, and so agrees to."""
        return derive_id("purge", ascii(sorted(self.named)))


@contextlib.asynccontextmanager
async def holding(backup: Backup, stores: Iterable[str]) -> AsyncIterator[None]:
    """No sync may see half a purge."""
    async with contextlib.AsyncExitStack() as held:
        for store in sorted(stores):
            await held.enter_async_context(backup.replicas[store].lock)
        yield


async def trace(doomed: PurgeTargets, backup: Backup, documents: dict[Path, str]) -> dict[Path, str]:
    """With their earlier names and their copies, and for a folder with what was deleted from it."""
    found = {path: store for path, store in documents.items() if store == DEVICE or path.is_file()}
    for store in {*documents.values()} - {DEVICE} if shutil.which("git") else ():
        replica = backup.replicas[store]
        traced = await replica.trace(
            [path.relative_to(replica.folder).as_posix() for path, its in documents.items() if its == store]
        )
        found |= {replica.folder / name: store for name in traced.names}
        doomed.versions[store] = traced.versions
    return found


def plan_for(doomed: PurgeTargets, rows: Rows, stores: Path) -> PurgePlan:
    """Blocks: call it in a thread."""
    parts = {store: _part_of(doomed, rows, stores / store) for store in doomed.stores}
    # A watched folder's file is never deleted.
    files = [
        PlannedFile.at(path, store) for path, store in doomed.documents.items() if path.is_relative_to(stores / store)
    ]
    files += [PlannedFile.at(path, None) for path in sorted(doomed.files)]
    return PurgePlan(parts, sorted(doomed.sessions), list(filter(None, files)), doomed.scope, doomed.namesake)


def _part_of(doomed: PurgeTargets, rows: Rows, folder: Path) -> StorePart:
    store, entries = folder.name, {}
    for (record_store, record), named in doomed.records.items():
        if record_store == store:
            whole = rows.history(store, record).content_entries
            entries[record] = [entry.id for entry in whole if named is None or entry.id in named]

    digests, contents = set(), set(doomed.versions.get(store, ()))
    for path in (path for path, path_store in doomed.documents.items() if path_store == store):
        name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)
        digests.add(layout.path_digest(name))
        # A document that the daemon may not read is still purged, by its path.
        with contextlib.suppress(PermissionError):
            if path.is_file() and (data := path.read_bytes()).strip():
                contents.add(layout.blob_id(data))
    return StorePart(layout.PurgeNote(tuple(sorted(digests)), tuple(sorted(contents))), entries)
