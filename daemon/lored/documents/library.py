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

from lored.documents.requests import Piece, ReadDocument, Reply
from lored.documents.roots import MARKDOWN, TEXT, DocumentRoot, Lister, denial_of_root
from lored.hosts.history.turns import stamp_of
from lored.index.documents import Documents
from lored.index.index import Index
from lored.model import scopes
from lored.model.caller import Caller, Provenance
from lored.model.entries import derive_id
from lored.model.errors import Invalid, Unavailable
from lored.model.graph.claims import Site
from lored.model.memories import Memory, memory_id, one_line
from lored.model.passages import PASSAGE, wrap_as_memory
from lored.model.screen import check_namespace, sanitize
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.pacing import Pacer
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.watcher import Hints
from lored.runtime.workers import Worker
from lored.system import disk
from lored.system.config.settings import Settings
from lored.system.config.workdirs import workdir_of
from lored.system.schemas import schema_file, schema_in_force
from lored.writer.places import Places

_READING = "Reading the documents"
_PARSE_SECONDS = 300.0
_LOOK_UP_SECONDS = 0.5
_PASSAGES_A_STEP = 10


class _Due(NamedTuple):
    root: DocumentRoot
    # All that the rows depend on. Its last part is the time of the file's last change.
    stamp: str


class Library(Service):
    def __init__(self, runtime: Runtime, index: Index, places: Places) -> None:
        self.roots: list[DocumentRoot] = []
        self._runtime = runtime
        self._home = home = runtime.home
        self._index = index
        self._places = places
        self._hints = Hints([home.config, schema_file(home.stores)])
        self._lock = asyncio.Lock()
        launch = Launch(f"{__package__}.worker:DocumentWorker", (str(home.stores),))
        self._worker = Worker(runtime.workers, launch, self._lock)
        # None for a document that is gone.
        self._due: dict[Path, _Due | None] = {}
        # The paths that the system keeps from the daemon, each with the cause. What was read from them stays as it is.
        self._denied: dict[Path, str] = {}
        # The same for whole watched folders, whose scope cannot be told meanwhile.
        self._denied_roots: dict[Path, str] = {}
        # The folder of the index that has the documents.
        self._read_into: Path | None = None

    @property
    def backlog(self) -> int:
        return len(self._due)

    @property
    def is_busy(self) -> bool:
        """Whether the rows may lack documents that are there."""
        return bool(self._due) or not self._index.is_ready or self._read_into != self._index.folder

    async def start(self) -> None:
        jobs = self._runtime.jobs
        jobs.launch(_READING, self._hints.drive(self._runtime.clock, self._round, lambda: jobs.is_failing(_READING)))

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._read_into not in (None, self._index.folder):
            self._hints.add(self._hints.settings)  # A rebuilt index has no documents yet.

    async def settle(self, settling: Settling) -> None:
        await self.read_all()

    async def forget_purged(self) -> None:
        await self.read_all()

    async def read_all(self) -> None:
        """Look at every document now, whether or not the watcher has reported it."""
        await self._round(True)

    def root_of(self, path: Path) -> DocumentRoot | None:
        """The innermost, where one lies within another."""
        holding = (root for root in self.roots if path.is_relative_to(root.folder))
        return max(holding, key=lambda root: len(root.folder.parts), default=None)

    async def _round(self, everything: bool) -> None:
        async with self._lock:
            hints = self._hints.take()
            await self._runtime.jobs.run(
                _READING, self._index.use(lambda: self._read_changes(None if everything else hints))
            )

    async def _read_changes(self, hints: set[Path] | None) -> None:
        if hints is None or self._read_into != self._index.folder or self._touches_denied_root(hints):
            hints = None
            await self._arrange()
        index_folder = self._index.folder
        self._due, looked = await self._changed(hints), time.monotonic()
        self._read_into = index_folder
        while self._due:
            path, due = next(iter(self._due.items()))
            await self._read(path, due)
            del self._due[path]
            # What is saved now does not wait for a large folder that is being read for the first time.
            if self._hints.paths and time.monotonic() - looked > _LOOK_UP_SECONDS:
                fresh = await self._changed(self._hints.paths - self._hints.settings)
                self._due, looked = fresh | self._due | fresh, time.monotonic()
        if denied := self._denied | self._denied_roots:
            raise Unavailable(sanitize(disk.explain_denials(set(denied.values()))))

    def _touches_denied_root(self, hints: set[Path]) -> bool:
        return any(path.is_relative_to(folder) for path in hints for folder in self._denied_roots)

    async def _arrange(self) -> None:
        config = self._runtime.config()
        with contextlib.suppress(PermissionError):  # Listing it names the denial.
            (self._home.stores / PERSONAL / "raw").mkdir(parents=True, exist_ok=True)
        stores = [*OWN_STORES, *(team.name for team in config.settings.stores)]
        roots = [DocumentRoot(self._home.stores / store / "raw", store, scopes.GLOBAL, None) for store in stores]
        denied, known = {}, {root.folder: root for root in self.roots}
        for watched in config.settings.watch:
            folder = Path(os.path.realpath(Path(os.path.expanduser("~"), os.path.expanduser(watched.folder))))
            if denial := await asyncio.to_thread(denial_of_root, folder):
                denied[folder] = denial
                roots.append(known.get(folder) or DocumentRoot(folder, DEVICE, scopes.GLOBAL, watched.namespace))
            else:
                roots.append(await self._watched_root(folder, watched.namespace))
        self._denied_roots = denied
        # While the list of exclusions cannot be read, no folder is added.
        self.roots = roots if not config.doubtful else self.roots or roots[: len(stores)]
        self._hints.settings |= {schema_file(self._home.stores, store) for store in stores if store != DEVICE}
        self._runtime.watcher.follow(self._hints, [root.folder for root in self.roots], self._hints.settings)

    async def _watched_root(self, folder: Path, namespace: str) -> DocumentRoot:
        workdir, settings = workdir_of(str(folder)), self._runtime.config(str(folder)).settings
        place = await self._places.locate(
            workdir, settings, Caller(kind="daemon", now=datetime.now(UTC), mode=settings.mode)
        )
        scope = place.repository or scopes.GLOBAL
        return DocumentRoot(folder, DEVICE, scope, namespace, place.lineage_for(scope))

    async def _changed(self, hints: set[Path] | None) -> dict[Path, _Due | None]:
        places = None if hints is None else {path.parent if path.name == ".gitignore" else path for path in hints}
        found, denied = await asyncio.to_thread(self._listed, places)
        not_looked_at = {
            path: why for path, why in self._denied.items() if places is not None and not _is_within(path, places)
        }
        self._denied = not_looked_at | denied
        known = await self._index.scan(
            lambda rows: {
                path: stamp
                for place in ([None] if places is None else places)
                for path, stamp in Documents(rows).stamps(place).items()
            }
        )
        changed: dict[Path, _Due | None] = {path: due for path, due in found.items() if known.get(path) != due.stamp}
        unknowable = self._denied.keys() | self._denied_roots.keys()
        return changed | {path: None for path in known.keys() - found.keys() if not _is_within(path, unknowable)}

    def _listed(self, places: set[Path] | None) -> tuple[dict[Path, _Due], dict[Path, str]]:
        """The documents that are there, and the paths that are denied."""

        @functools.cache
        def is_off(folder: Path) -> bool:
            return folder == self._home.path or self._runtime.config(str(folder)).settings.mode == "off"

        found, denied, schema = {}, dict[Path, str](), schema_in_force(self._home.stores).digest
        for root in (root for root in self.roots if root.folder not in self._denied_roots):
            lister = Lister(root, is_off)
            for place in [root.folder] if places is None else places:
                start = place if place.is_relative_to(root.folder) else root.folder
                for path in lister.files_at(start) if start.is_relative_to(place) else ():
                    if self.root_of(path) == root and (stamp := (0, 0) if path.name == ".git" else stamp_of(path)):
                        belongs = f"{root.scope} {root.written_in} {root.namespace}"
                        found[path] = _Due(root, f"{schema} {belongs} {stamp[0]} {stamp[1]}")
            denied |= lister.denied
        return found, denied

    async def _read(self, path: Path, due: _Due | None) -> None:
        index_folder, pacer = self._index.folder, Pacer()
        documents, kept = Documents(self._index.rows), set[str]()

        async def step(change: Callable[[], object]) -> None:
            async with self._index.changing_rows(index_folder):
                change()
            await pacer.yield_if_due()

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
            async for reply in self._replies(path, due.root):
                if reply.denied:
                    # Its passages stay. It has no stamp now, so the next look tries it again.
                    self._denied[path] = reply.denied
                    return
                passages = [(self._passage(path, due.root, piece, written), piece.terms) for piece in reply.passages]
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
            claims = [(claim, self._site(path, due.root, line)) for line, claim in reply.claims]
            skipped = is_other or reply.purged
            await step(lambda: documents.finish(document, due.stamp, claims, written, reply.fault, skipped=skipped))

    async def _replies(self, path: Path, root: DocumentRoot) -> AsyncIterator[Reply]:
        task = ReadDocument(bytes(path))
        try:
            check_namespace(root.namespace_of(path))
            while True:
                reply = await self._worker.ask(task, seconds=_PARSE_SECONDS)
                task = ReadDocument(None)
                yield reply
                if not reply.more:
                    return
        except Invalid as error:
            yield Reply(fault=f"it was skipped: its folder under raw/ names its namespace. {str(error).rstrip('.')}")
        except WorkerFailed as error:
            yield Reply(fault=f"it could not be read ({sanitize(str(error))}); save it again to have another try")

    def _site(self, path: Path, root: DocumentRoot, line: int) -> Site:
        """What is in a store that syncs is named alike on every device."""
        top = root.folder.parent if root.store == PERSONAL else self._home.stores
        name = str(path) if root.store == DEVICE else path.relative_to(top).as_posix()
        return Site(root.namespace_of(path), root.scope, f"{_screened(name)}:{line}", root.store, root.written_in)

    def _passage(self, path: Path, root: DocumentRoot, piece: Piece, written: datetime) -> Memory:
        site = self._site(path, root, piece.line)
        identity = (
            ascii(site.source.rpartition(":")[0]),
            site.namespace,
            site.scope,
            piece.hash,
            piece.text,
            str(piece.repeat),
        )
        return wrap_as_memory(
            id=memory_id(root.store, derive_id(PASSAGE, ascii(path.name), *identity, digits=20)),
            store=root.store,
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
    return sanitize(one_line(name))
