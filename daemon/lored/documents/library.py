"""Following the documents: edits, renames and deletions, of which only the changed passages are redone."""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import AsyncIterator, Callable, Container
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from lored.documents.roots import MARKDOWN, TEXT, Lister, Shelf, denial_of_shelf
from lored.documents.worker import Piece, Reply
from lored.hosts.history.turns import stamp_of
from lored.index.documents import Documents
from lored.index.generation import Generation
from lored.index.index import Index
from lored.model import scopes
from lored.model.caller import Caller, Provenance
from lored.model.entries import derive_id
from lored.model.errors import Invalid, Unavailable
from lored.model.graph.claims import Site
from lored.model.memories import Memory, memory_id, one_line
from lored.model.passages import PASSAGE, shaped
from lored.model.screen import check_namespace, stripped
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL
from lored.runtime.jobs import Jobs
from lored.runtime.pacing import Pacer
from lored.runtime.watcher import Hints, Watcher
from lored.runtime.workers import Resident, WorkerFailed
from lored.system import disk
from lored.system.config.layers import own_config
from lored.system.config.workdirs import workdir_of
from lored.system.home import Home
from lored.system.schemas import schema_file, schema_in_force
from lored.system.trust import Trust
from lored.writer.places import Places

_READING = "Reading the documents"
_PARSE_SECONDS = 300.0
_LINGER_SECONDS = 60.0
_LOOK_UP_SECONDS = 0.5
_PASSAGES_A_STEP = 10


class _Due(NamedTuple):
    shelf: Shelf
    # All that the rows depend on. Its last part is the time of the file's last change.
    stamp: str


class Library:
    def __init__(self, home: Home, trust: Trust, jobs: Jobs, index: Index, places: Places, watcher: Watcher) -> None:
        self.shelves: list[Shelf] = []
        self._home, self._trust, self._jobs = home, trust, jobs
        self._index, self._places, self._watcher = index, places, watcher
        self._hints = Hints([home.config, schema_file(home.stores)])
        self._reader = Resident(f"{__package__}.worker", str(home.stores))
        self._lock = asyncio.Lock()
        # None for a document that is gone.
        self._due: dict[Path, _Due | None] = {}
        # The paths that the system keeps from the daemon, each with the cause. What was read from them stays as it is.
        self._denied: dict[Path, str] = {}
        # The same for whole watched folders, whose scope cannot be told meanwhile.
        self._denied_shelves: dict[Path, str] = {}
        self._read_into: Generation | None = None
        self._last_read = 0.0

    @property
    def backlog(self) -> int:
        return len(self._due)

    @property
    def is_busy(self) -> bool:
        """Whether the rows may lack documents that are there."""
        return bool(self._due) or not self._index.is_ready or self._read_into is not self._index.current

    def start(self) -> None:
        self._jobs.start(_READING, self._hints.drive(self._round, lambda: self._jobs.is_failing(_READING)))

    async def settle(self) -> None:
        await self._round(True)

    async def rest(self) -> None:
        """Called every few seconds."""
        if self._index.is_ready and self._read_into not in (None, self._index.current):
            self._hints.add(self._hints.settings)  # A rebuilt index has no documents yet.
        elif not self._lock.locked() and time.monotonic() - self._last_read > _LINGER_SECONDS:
            async with self._lock:
                await self._reader.stop()

    async def close(self) -> None:
        await self._reader.stop()

    def shelf_of(self, path: Path) -> Shelf | None:
        """The innermost, where one lies within another."""
        holding = (shelf for shelf in self.shelves if path.is_relative_to(shelf.folder))
        return max(holding, key=lambda shelf: len(shelf.folder.parts), default=None)

    async def _round(self, everything: bool) -> None:
        async with self._lock:
            hints = self._hints.take()
            await self._jobs.run(_READING, self._index.use(lambda: self._read_changes(None if everything else hints)))

    async def _read_changes(self, hints: set[Path] | None) -> None:
        if hints is None or self._read_into is not self._index.current or self._touches_denied_shelf(hints):
            hints = None
            await self._arrange()
        generation = self._index.current
        self._due, looked = await self._changed(hints), time.monotonic()
        self._read_into = generation
        while self._due:
            path, due = next(iter(self._due.items()))
            await self._read(path, due)
            del self._due[path]
            # What is saved now does not wait for a large folder that is being read for the first time.
            if self._hints.paths and time.monotonic() - looked > _LOOK_UP_SECONDS:
                fresh = await self._changed(self._hints.paths - self._hints.settings)
                self._due, looked = fresh | self._due | fresh, time.monotonic()
        if denied := self._denied | self._denied_shelves:
            raise Unavailable(stripped(disk.explain_denials(set(denied.values()))))

    def _touches_denied_shelf(self, hints: set[Path]) -> bool:
        return any(path.is_relative_to(folder) for path in hints for folder in self._denied_shelves)

    async def _arrange(self) -> None:
        config = own_config(self._home, self._trust)
        with contextlib.suppress(PermissionError):  # Listing it names the denial.
            (self._home.stores / PERSONAL / "raw").mkdir(parents=True, exist_ok=True)
        stores = [*OWN_STORES, *(team.name for team in config.settings.stores)]
        shelves = [Shelf(self._home.stores / store / "raw", store, scopes.GLOBAL, None) for store in stores]
        denied, known = {}, {shelf.folder: shelf for shelf in self.shelves}
        for watched in config.settings.watch:
            folder = Path(os.path.realpath(Path(os.path.expanduser("~"), os.path.expanduser(watched.folder))))
            if denial := await asyncio.to_thread(denial_of_shelf, folder):
                denied[folder] = denial
                shelves.append(known.get(folder) or Shelf(folder, DEVICE, scopes.GLOBAL, watched.namespace))
            else:
                shelves.append(await self._watched_shelf(folder, watched.namespace))
        self._denied_shelves = denied
        # While the list of exclusions cannot be read, no folder is added.
        self.shelves = shelves if not config.doubtful else self.shelves or shelves[: len(stores)]
        self._hints.settings |= {schema_file(self._home.stores, store) for store in stores if store != DEVICE}
        self._watcher.follow(self._hints, [shelf.folder for shelf in self.shelves], self._hints.settings)

    async def _watched_shelf(self, folder: Path, namespace: str) -> Shelf:
        workdir, settings = workdir_of(str(folder)), own_config(self._home, self._trust, str(folder)).settings
        place = await self._places.locate(
            workdir, settings, Caller(kind="daemon", now=datetime.now(UTC), mode=settings.mode)
        )
        scope = place.repository or scopes.GLOBAL
        return Shelf(folder, DEVICE, scope, namespace, place.lineage_for(scope))

    async def _changed(self, hints: set[Path] | None) -> dict[Path, _Due | None]:
        places = None if hints is None else {path.parent if path.name == ".gitignore" else path for path in hints}
        found, denied = await asyncio.to_thread(self._listed, places)
        not_looked_at = {
            path: why for path, why in self._denied.items() if places is not None and not _is_within(path, places)
        }
        self._denied = not_looked_at | denied
        known = await self._index.current.scan(
            lambda rows: {
                path: stamp
                for place in ([None] if places is None else places)
                for path, stamp in Documents(rows).stamps(place).items()
            }
        )
        changed: dict[Path, _Due | None] = {path: due for path, due in found.items() if known.get(path) != due.stamp}
        unknowable = self._denied.keys() | self._denied_shelves.keys()
        return changed | {path: None for path in known.keys() - found.keys() if not _is_within(path, unknowable)}

    def _listed(self, places: set[Path] | None) -> tuple[dict[Path, _Due], dict[Path, str]]:
        """The documents that are there, and the paths that are denied."""

        @functools.cache
        def is_off(folder: Path) -> bool:
            return folder == self._home.path or own_config(self._home, self._trust, str(folder)).settings.mode == "off"

        found, denied, schema = {}, dict[Path, str](), schema_in_force(self._home.stores).digest
        for shelf in (shelf for shelf in self.shelves if shelf.folder not in self._denied_shelves):
            lister = Lister(shelf, is_off)
            for place in [shelf.folder] if places is None else places:
                start = place if place.is_relative_to(shelf.folder) else shelf.folder
                for path in lister.files_at(start) if start.is_relative_to(place) else ():
                    if self.shelf_of(path) == shelf and (stamp := (0, 0) if path.name == ".git" else stamp_of(path)):
                        belongs = f"{shelf.scope} {shelf.written_in} {shelf.namespace}"
                        found[path] = _Due(shelf, f"{schema} {belongs} {stamp[0]} {stamp[1]}")
            denied |= lister.denied
        return found, denied

    async def _read(self, path: Path, due: _Due | None) -> None:
        generation, pacer = self._index.current, Pacer()
        documents, kept = Documents(generation.rows), set[str]()

        async def step(change: Callable[[], object]) -> None:
            async with self._index.changing_rows(generation):
                change()
            await pacer.breathe()

        document = documents.begin(path)
        reply, is_other = Reply(), path.suffix.lower() not in MARKDOWN + TEXT
        written = datetime.fromtimestamp(int(due.stamp.rpartition(" ")[2]) // 10**9, UTC) if due else datetime.now(UTC)
        if due and is_other:
            reply = Reply(
                fault="it is a repository of its own; watch it apart"
                if path.name == ".git"
                else "it is not Markdown or text"
            )
        elif due:
            async for reply in self._replies(path, due.shelf):
                if reply.denied:
                    # Its passages stay. It has no stamp now, so the next look tries it again.
                    self._denied[path] = reply.denied
                    return
                passages = [(self._passage(path, due.shelf, piece, written), piece.terms) for piece in reply.passages]
                kept |= {passage.id for passage, _ in passages}
                for start in range(0, len(passages), _PASSAGES_A_STEP):
                    await step(
                        functools.partial(documents.put_passages, document, passages[start : start + _PASSAGES_A_STEP])
                    )
        gone = documents.passages_of(document, but=kept)
        for start in range(0, len(gone), _PASSAGES_A_STEP):
            await step(functools.partial(documents.drop_passages, gone[start : start + _PASSAGES_A_STEP]))
        if due is None:
            await step(lambda: documents.forget(document))
        else:
            claims = [(claim, self._site(path, due.shelf, line)) for line, claim in reply.claims]
            skipped = is_other or reply.purged
            await step(lambda: documents.finish(document, due.stamp, claims, written, reply.fault, skipped=skipped))

    async def _replies(self, path: Path, shelf: Shelf) -> AsyncIterator[Reply]:
        request: bytes | None = bytes(path)
        try:
            check_namespace(shelf.namespace_of(path))
            while True:
                answer = await self._reader.ask(msgspec.json.encode(request), seconds=_PARSE_SECONDS)
                self._last_read, request = time.monotonic(), None
                yield (reply := msgspec.json.decode(answer, type=Reply))
                if not reply.more:
                    return
        except Invalid as error:
            yield Reply(fault=f"it was skipped: its folder under raw/ names its namespace. {str(error).rstrip('.')}")
        except WorkerFailed as error:
            yield Reply(fault=f"it could not be read ({stripped(str(error))}); save it again to have another try")

    def _site(self, path: Path, shelf: Shelf, line: int) -> Site:
        """What is in a store that syncs is named alike on every device."""
        top = shelf.folder.parent if shelf.store == PERSONAL else self._home.stores
        name = str(path) if shelf.store == DEVICE else path.relative_to(top).as_posix()
        return Site(shelf.namespace_of(path), shelf.scope, f"{_screened(name)}:{line}", shelf.store, shelf.written_in)

    def _passage(self, path: Path, shelf: Shelf, piece: Piece, written: datetime) -> Memory:
        site = self._site(path, shelf, piece.line)
        identity = (
            ascii(site.source.rpartition(":")[0]),
            site.namespace,
            site.scope,
            piece.hash,
            piece.text,
            str(piece.repeat),
        )
        return shaped(
            id=memory_id(shelf.store, derive_id(PASSAGE, ascii(path.name), *identity, digits=20)),
            store=shelf.store,
            namespace=site.namespace,
            scope=site.scope,
            key=piece.hash,
            title=piece.title,
            text=piece.text,
            status=PASSAGE,
            time=written,
            written_in=site.written_in,
            provenance=Provenance(kind="document", file=site.source),
        )


def _is_within(path: Path, places: Container[Path]) -> bool:
    return any(place in places for place in (path, *path.parents))


@functools.lru_cache(maxsize=16)
def _screened(name: str) -> str:
    return stripped(one_line(name))
