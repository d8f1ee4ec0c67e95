"""Copying the notes in a host's own memory files to memories in the `device` store. The files are only read."""

import asyncio
import contextlib
import functools
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from lore_client import files
from lored.hosts.history.turns import HostHistory, HostMemory, Where
from lored.index.index import Index
from lored.learning.lessons import Placement
from lored.model import limits
from lored.model.caller import Caller, Provenance
from lored.model.entries import derive_id
from lored.model.errors import Purged, Unavailable
from lored.model.memories import one_line, shorten
from lored.model.passages import split_text
from lored.model.resolving import resolve
from lored.model.screen import sanitize
from lored.model.stores import DEVICE
from lored.system.config.settings import Settings
from lored.transcripts.bookmarks import Bookmarks
from lored.transcripts.placement import Placer
from lored.writer.places import Places
from lored.writer.recorded import RecordedWrites
from lored.writer.requests import MemoryState, Remember, Revise
from lored.writer.revising import RevisionWrites
from lored.writer.writer import Writer

_MAX_FILE_BYTES = 2 << 20


@dataclass
class Mirror:
    bookmarks: Bookmarks
    placer: Placer
    index: Index
    writer: Writer
    places: Places

    async def follow(self, history: HostHistory, path: Path) -> None:
        """Write the notes that have changed, and archive the memories of those that are gone."""
        stamp = history.stamp(path)
        notes = await asyncio.to_thread(_notes_in, history, path) if stamp else []
        if notes is None:
            return
        before = self.bookmarks.notes_of(path)
        after = {}
        for note in notes:
            if placing := await self._place(history.host, note):
                key = f"{history.host}/{note.key}"
                request = Remember(
                    key=key, title=note.title or "", text=note.text, scope=placing.scope, namespace=placing.namespace
                )
                origin = Provenance(kind="daemon", host=history.host, file=sanitize(str(path)))
                origin = origin.attributed_to(placing.written_in)
                digest = derive_id(repr(request), repr(origin))
                write = functools.partial(self._write, request, origin, f"mirror {stamp}")
                with contextlib.suppress(Purged):
                    after[digest] = before.get(digest) or await self.index.use(write)
        for id_ in set(before.values()) - set(after.values()):
            await self.index.use(functools.partial(self._archive, id_, path))
        # If no note was kept, no stamp is saved, so the file is read again at each scan in case the settings change.
        self.bookmarks.set_notes(history.host, path, stamp if after else None, after)

    async def _place(self, host: str, note: HostMemory) -> Placement | None:
        """Where a note belongs, which its first folder decides. None if Lore is off in any of its folders."""
        # A note that names no folder may be about an excluded one, so it is dropped if Lore is off anywhere.
        default = None if self.placer.leaves_anything_out() else os.path.expanduser("~")
        wheres = [Where(note.session, folder) for folder in note.folders or [default]]
        placings = [await self.placer.place(host, where, "import", "memory_files") for where in wheres]
        return placings[0] if all(placings) else None

    async def _write(self, request: Remember, origin: Provenance, idempotency_key: str) -> str:
        rows = self.index.rows
        scope = request.scope or ""
        record = rows.record_of(DEVICE, request.namespace or "", scope, request.key or "", origin.written_in(scope))
        existing = resolve(DEVICE, rows.history(DEVICE, record)) if record else None
        other_file = existing and existing.provenance and existing.provenance.file
        # Two clones of one repository each have memory files, and often of the same name.
        if other_file and other_file != origin.file and os.path.exists(other_file):
            request = replace(request, key=f"{request.key}-{derive_id(origin.file or '', digits=6)}")
        state = MemoryState(recurrences=1, provenance=origin)
        plan = await RecordedWrites(_caller(), Settings(), self.places).record(request, state, idempotency_key)
        return (await self.writer.submit(plan)).memory.id

    async def _archive(self, id_: str, path: Path) -> None:
        memory = resolve(DEVICE, self.index.rows.history(DEVICE, id_.partition("@")[0]))
        # A memory that somebody has rewritten since no longer mirrors the file, and stays.
        if memory and memory.provenance and memory.provenance.file == sanitize(str(path)):
            request = Revise(id=id_, action="archive", reason="It is no longer in the host's memory file.")
            revisions = RevisionWrites(_caller(), Settings(), self.places)
            await self.writer.submit(revisions.revise(memory, request, os.urandom(16).hex()))


def _caller() -> Caller:
    return Caller(kind="daemon", now=datetime.now(UTC), mode="local")


def _notes_in(history: HostHistory, path: Path) -> list[HostMemory] | None:
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise Unavailable(f"it is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
    if (notes := history.notes(path, sanitize(files.decode(data).text, markdown=True))) is None:
        return None
    by_key: dict[str, HostMemory] = {}
    for note in notes:
        # Screen again after parsing, since YAML's escapes could have hidden a secret from the first pass.
        title = note.title and shorten(sanitize(one_line(note.title)), limits.TITLE_CHARACTERS)
        for text in split_text(sanitize(note.text)):
            key = stem = sanitize(one_line(note.key))[:200]
            while key in by_key:
                key = f"{stem}/{sum(taken.startswith(stem) for taken in by_key) + 1}"
            by_key[key] = note._replace(key=key, title=title, text=text)
    return list(by_key.values())
