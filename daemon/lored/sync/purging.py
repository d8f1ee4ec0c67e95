"""Carrying out a purge: notes, stubs, sessions and files. The stores' next sync takes it to git and the remote."""

import asyncio
import contextlib
import functools
import itertools
import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from lored.model.caller import Provenance
from lored.model.entries import PURGE
from lored.model.merge import Purge
from lored.model.stores import DEVICE
from lored.sources.sessions.archive import Archive
from lored.store import layout
from lored.sync.backup import Backup
from lored.writer.writer import Draft, Writer

_RECORDS_A_WRITE = 20
_WRITES_AT_ONCE = 50

# A store and a record, with the entries to name, or None for all that it has.
Records = dict[tuple[str, str], frozenset[str] | None]


@dataclass
class Doomed:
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
    # For a person to read.
    named: list[str] = field(default_factory=list)

    @property
    def stores(self) -> list[str]:
        touched = {store for store, _ in self.records} | set(self.documents.values())
        return sorted(touched | ({DEVICE} if self.sessions or self.files else set()))


@contextlib.asynccontextmanager
async def holding(backup: Backup, stores: Iterable[str]) -> AsyncIterator[None]:
    """No sync may see half a purge."""
    async with contextlib.AsyncExitStack() as held:
        for store in sorted(stores):
            await held.enter_async_context(backup.replicas[store].lock)
        yield


async def trace(doomed: Doomed, backup: Backup, documents: dict[Path, str]) -> dict[Path, str]:
    """With their earlier names and their copies, and for a folder with what was deleted from it."""
    found = {path: store for path, store in documents.items() if path.is_file() or store == DEVICE}
    for store in {*documents.values()} - {DEVICE} if shutil.which("git") else ():
        replica = backup.replicas[store]
        traced = await replica.trace(
            [path.relative_to(replica.folder).as_posix() for path, its in documents.items() if its == store]
        )
        found |= {replica.folder / name: store for name in traced.names}
        doomed.versions[store] = traced.versions
    return found


async def purge(doomed: Doomed, backup: Backup, writer: Writer, archive: Archive, now: datetime) -> None:
    """Call it while `holding` the stores."""
    for store in doomed.stores:
        documents = [path for path, its in doomed.documents.items() if its == store]
        await asyncio.to_thread(
            _purge_documents, backup.replicas[store].folder, documents, doomed.versions.get(store, [])
        )
    await purge_records(doomed.records, writer, now)
    for path in doomed.files:
        path.unlink(missing_ok=True)
    if doomed.sessions:
        await archive.purge(doomed.sessions)
    for store in doomed.stores:
        await backup.replicas[store].scrub()


async def purge_records(records: Records, writer: Writer, now: datetime, *, moved: bool = False) -> None:
    def plan(some: Sequence[tuple[str, str]], draft: Draft) -> None:
        for store, record in some:
            named = records[store, record]
            if ids := tuple(its.id for its in draft.history(store, record).whole if named is None or its.id in named):
                draft.add(store, record, PURGE, Purge(ids, moved), Provenance(kind="person"), time=now)

    waiting = iter(records)
    parts = iter(lambda: list(itertools.islice(waiting, _RECORDS_A_WRITE)), [])
    while group := list(itertools.islice(parts, _WRITES_AT_ONCE)):
        await asyncio.gather(*(writer.submit(functools.partial(plan, some)) for some in group))


def _purge_documents(folder: Path, documents: list[Path], versions: list[str]) -> None:
    """The note comes last, since a device that has it is taken to have deleted them."""
    own = [path for path in documents if path.is_relative_to(folder)]
    contents = {layout.blob_id(data) for path in documents if path.is_file() and (data := path.read_bytes()).strip()}
    names = [path.relative_to(folder).as_posix() if path in own else str(path) for path in documents]
    for path in own:
        path.unlink(missing_ok=True)
    layout.add_purge(
        folder,
        layout.PurgeNote(tuple(sorted({*map(layout.path_digest, names)})), tuple(sorted({*contents, *versions}))),
    )
