"""Keeping the index up to date with the documents, through edits, renames and deletions.

A document is read again when a scan finds that its stamp differs from the one in the index. The stamp has the file's
size and time, the schema, and its root's scope and namespace. `FollowingService` says when there is a scan, and a purge
or a rebuilt index brings a full one too. Only the passages that differ are indexed again.
"""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import AsyncIterator, Container
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from lored.documents.passages import passage_of, site_of
from lored.documents.requests import ReadDocument, Reply
from lored.documents.roots import MARKDOWN, TEXT, DocumentRoot, Lister, denial_of_root
from lored.hosts.history.turns import stamp_of
from lored.index.documents import Documents
from lored.index.index import Index
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.errors import Invalid, Unavailable
from lored.model.screen import check_namespace, sanitize
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.following import FollowingService
from lored.runtime.pacing import Pacer
from lored.runtime.runtime import Runtime
from lored.runtime.workers import Worker
from lored.system import disk
from lored.system.config.settings import Settings
from lored.system.config.workdirs import workdir_of
from lored.system.schemas import schema_file, schema_in_force
from lored.writer.places import Places

_READING = "Reading the documents"
_PARSE_SECONDS = 300.0
_CHECK_HINTS_SECONDS = 0.5
_PASSAGES_PER_STEP = 10


class _File(NamedTuple):
    root: DocumentRoot
    stamp: str
    mtime_ns: int


class Library(FollowingService):
    def __init__(self, runtime: Runtime, index: Index, places: Places) -> None:
        self._home = home = runtime.home
        super().__init__(runtime, [_READING], [home.config, schema_file(home.stores)])
        self.roots: list[DocumentRoot] = []
        self._index = index
        self._places = places
        launch = Launch(f"{__package__}.worker:DocumentWorker", (str(home.stores),))
        self._worker = Worker(runtime.workers, launch, self._lock)
        # The documents to read, with None for one that is gone.
        self._queue: dict[Path, _File | None] = {}
        # The paths that the daemon is not permitted to read, each with the cause. Their rows stay as they are.
        self._denied: dict[Path, str] = {}
        # The same for whole watched folders. While one is denied, its scope cannot be worked out.
        self._denied_roots: dict[Path, str] = {}
        # The index's folder at the last scan. A rebuilt index has another folder, and no documents yet.
        self._index_folder: Path | None = None

    @property
    def backlog(self) -> int:
        return len(self._queue)

    @property
    def is_busy(self) -> bool:
        """Whether the index may still lack some documents."""
        return bool(self._queue) or not self._index.is_ready or self._index_folder != self._index.folder

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._index_folder not in (None, self._index.folder):
            self._hints.add(self._hints.settings_files)

    async def forget_purged(self) -> None:
        await self.read_all()

    def root_of(self, path: Path) -> DocumentRoot | None:
        """The innermost root that holds a path."""
        holding = (root for root in self.roots if path.is_relative_to(root.folder))
        return max(holding, key=lambda root: len(root.folder.parts), default=None)

    async def _scan(self, hints: set[Path] | None) -> None:
        await self._jobs.run(_READING, self._index.use(lambda: self._read_changes(hints)))

    async def _read_changes(self, hints: set[Path] | None) -> None:
        touches_denied_root = self._denied_roots and any(_is_within(path, self._denied_roots) for path in hints or ())
        if hints is None or self._index_folder != self._index.folder or touches_denied_root:
            hints = None
            await self._update_roots()
        index_folder = self._index.folder
        self._queue = await self._find_changed(hints)
        self._index_folder = index_folder
        checked_at = time.monotonic()
        while self._queue:
            path, file = next(iter(self._queue.items()))
            await self._read(path, file)
            del self._queue[path]
            # A file that has just been saved goes to the front, so that it need not wait for a large new folder.
            if self._hints.paths and time.monotonic() - checked_at > _CHECK_HINTS_SECONDS:
                just_saved = await self._find_changed(self._hints.paths - self._hints.settings_files)
                self._queue = just_saved | self._queue | just_saved
                checked_at = time.monotonic()
        if denied := self._denied | self._denied_roots:
            raise Unavailable(sanitize(disk.explain_denials(set(denied.values()))))

    async def _update_roots(self) -> None:
        config = self._runtime.config()
        with contextlib.suppress(PermissionError):  # The denial is reported when the folder is listed.
            (self._home.stores / PERSONAL / "raw").mkdir(parents=True, exist_ok=True)
        stores = [*OWN_STORES, *(team.name for team in config.settings.stores)]
        roots = [DocumentRoot(self._home.stores / store / "raw", store, scopes.GLOBAL, None) for store in stores]
        old_roots = {root.folder: root for root in self.roots}
        denied = {}
        for watched in config.settings.watch:
            folder = Path(os.path.realpath(Path(os.path.expanduser("~"), os.path.expanduser(watched.folder))))
            if denial := await asyncio.to_thread(denial_of_root, folder):
                denied[folder] = denial
                roots.append(old_roots.get(folder) or DocumentRoot(folder, DEVICE, scopes.GLOBAL, watched.namespace))
            else:
                roots.append(await self._watched_root(folder, watched.namespace))
        self._denied_roots = denied
        # While the list of exclusions cannot be read, no watched folder is added.
        self.roots = (self.roots or roots[: len(stores)]) if config.doubtful else roots
        self._hints.settings_files |= {schema_file(self._home.stores, store) for store in stores if store != DEVICE}
        self._runtime.watcher.follow(self._hints, [root.folder for root in self.roots], self._hints.settings_files)

    async def _watched_root(self, folder: Path, namespace: str) -> DocumentRoot:
        settings = self._runtime.config(str(folder)).settings
        caller = Caller(kind="daemon", now=datetime.now(UTC), mode=settings.mode)
        place = await self._places.locate(workdir_of(str(folder)), settings, caller)
        scope = place.repository or scopes.GLOBAL
        return DocumentRoot(folder, DEVICE, scope, namespace, place.lineage_for(scope))

    async def _find_changed(self, hints: set[Path] | None) -> dict[Path, _File | None]:
        """The documents whose stamps differ from the index's, with None for those that are gone."""
        places = None if hints is None else {path.parent if path.name == ".gitignore" else path for path in hints}
        files, denied = await asyncio.to_thread(self._list_files, places)
        if places is not None:
            denied = {path: cause for path, cause in self._denied.items() if not _is_within(path, places)} | denied
        self._denied = denied
        indexed = await self._index.scan(
            lambda rows: {
                path: stamp
                for place in ([None] if places is None else places)
                for path, stamp in Documents(rows).stamps(place).items()
            }
        )
        changed = {path: file for path, file in files.items() if indexed.get(path) != file.stamp}
        unreadable = self._denied | self._denied_roots
        return changed | {path: None for path in indexed.keys() - files.keys() if not _is_within(path, unreadable)}

    def _list_files(self, places: set[Path] | None) -> tuple[dict[Path, _File], dict[Path, str]]:
        """The documents at or below these paths, or in all roots, and the paths that are denied."""

        @functools.cache
        def is_off(folder: Path) -> bool:
            return folder == self._home.path or self._runtime.config(str(folder)).settings.mode == "off"

        files = {}
        denied: dict[Path, str] = {}
        schema = schema_in_force(self._home.stores).digest
        for root in (root for root in self.roots if root.folder not in self._denied_roots):
            lister = Lister(root, is_off)
            for place in [root.folder] if places is None else places:
                # A path from the watcher may also be a folder above the root, or be unrelated to the root.
                start = place if place.is_relative_to(root.folder) else root.folder
                for path in lister.files_at(start) if start.is_relative_to(place) else ():
                    if self.root_of(path) == root and (stat := (0, 0) if path.name == ".git" else stamp_of(path)):
                        size, mtime_ns = stat
                        stamp = f"{schema} {root.scope} {root.written_in} {root.namespace} {size} {mtime_ns}"
                        files[path] = _File(root, stamp, mtime_ns)
            denied |= lister.denied
        return files, denied

    async def _read(self, path: Path, file: _File | None) -> None:
        """Bring one document's rows up to date, in steps that are too short to hold up a hook."""
        index_folder = self._index.folder
        documents = Documents(self._index.rows)
        pacer = Pacer()

        @contextlib.asynccontextmanager
        async def step() -> AsyncIterator[None]:
            async with self._index.changing_rows(index_folder):
                yield
            await pacer.yield_if_due()

        async def drop_passages_except(ids: set[str]) -> None:
            gone = documents.passages_of(document, but=ids)
            for start in range(0, len(gone), _PASSAGES_PER_STEP):
                async with step():
                    documents.drop_passages(gone[start : start + _PASSAGES_PER_STEP])

        document = documents.begin(path)
        if file is None:
            await drop_passages_except(set())
            async with step():
                documents.forget(document)
            return
        written = datetime.fromtimestamp(file.mtime_ns // 10**9, UTC)
        current_ids: set[str] = set()
        async for reply in self._parse(path, file.root):
            if reply.denied:
                # The passages stay. `begin` has cleared the stamp, so the next scan tries the file again.
                self._denied[path] = reply.denied
                return
            passages = [(passage_of(path, file.root, parsed, written), parsed.terms) for parsed in reply.passages]
            current_ids |= {passage.id for passage, _ in passages}
            for start in range(0, len(passages), _PASSAGES_PER_STEP):
                async with step():
                    documents.put_passages(document, passages[start : start + _PASSAGES_PER_STEP])
        await drop_passages_except(current_ids)
        claims = [(claim, site_of(path, file.root, line)) for line, claim in reply.claims]
        skipped = reply.purged or path.suffix.lower() not in MARKDOWN + TEXT
        async with step():
            documents.finish(document, file.stamp, claims, written, reply.fault, skipped=skipped)

    async def _parse(self, path: Path, root: DocumentRoot) -> AsyncIterator[Reply]:
        """Yield a document's parts, of which there is always at least one."""
        if path.suffix.lower() not in MARKDOWN + TEXT:
            is_git = path.name == ".git"
            fault = "it is a repository of its own; watch it apart" if is_git else "it is not Markdown or text"
            yield Reply(fault=fault)
            return
        try:
            check_namespace(root.namespace_of(path))
            reply = await self._worker.ask(ReadDocument(bytes(path), bytes(root.folder)), seconds=_PARSE_SECONDS)
            while reply.more:
                yield reply
                reply = await self._worker.ask(ReadDocument(None), seconds=_PARSE_SECONDS)
            yield reply
        except Invalid as error:
            yield Reply(fault=f"it was skipped: its folder under raw/ names its namespace. {str(error).rstrip('.')}")
        except WorkerFailed as error:
            yield Reply(fault=f"it could not be read ({sanitize(str(error))}); save it again to have another try")


def _is_within(path: Path, places: Container[Path]) -> bool:
    return any(place in places for place in (path, *path.parents))
