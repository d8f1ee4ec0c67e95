"""Keeping the index up to date with the documents, through edits, renames and deletions.

A document is read again when a scan finds that its stamp differs from the one in the index. The stamp has the file's
size and time, the schema, and its root's scope and namespace. `FollowingService` says when there is a scan, and a purge
or a rebuilt index brings a full one too. Only the passages that differ are indexed again.
"""

import asyncio
import contextlib
import functools
import itertools
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Container
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from lored.documents.batch import Batch
from lored.documents.obsidian import SETTINGS_FOLDER
from lored.documents.requests import ReadDocument, Reply
from lored.documents.roots import DocumentFile, DocumentRoot, Lister, code_owners_places, denial_of_root, is_document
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
from lored.runtime.runtime import Runtime
from lored.runtime.watcher import Watcher
from lored.runtime.workers import Worker
from lored.system import disk
from lored.system.config.settings import Settings
from lored.system.config.workdirs import workdir_of
from lored.system.schemas import schema_file, schema_in_force
from lored.writer.places import Places

_READING = "Reading the documents"
_PARSE_SECONDS = 300.0
_CHECK_HINTS_SECONDS = 0.5
# The most that is parsed before it is written to the index. A larger file is a batch of its own.
_BATCH_FILES, _BATCH_BYTES = 1_024, 1_500_000
# `catch_up` waits for this much however long it takes, so that a busy machine does not change what a script sees.
_FEW_FILES, _FEW_BYTES = 50, 500_000
# A change to one of these bears on everything in the folder that holds it.
_RULES_OF_A_FOLDER = (".gitignore", SETTINGS_FOLDER)


class _Listing(NamedTuple):
    files: dict[Path, DocumentFile]
    # The paths that the daemon is not permitted to read, each with the cause.
    denied: dict[Path, str]
    # What must be watched to notice a change: all the folders of watched roots, and each `Lister.rule_files`.
    folders: frozenset[str]
    rule_files: set[Path]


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
        self._queue: dict[Path, DocumentFile | None] = {}
        # The part of the queue that is being read. It may not have rows in the index yet.
        self._in_hand: dict[Path, DocumentFile | None] = {}
        # How many files the next batch may have. It starts small, so that what has just been saved is soon findable.
        self._batch_files = 1
        self._queued_at = time.monotonic()
        # Held while the queue is filled. A request may fill it during a scan, which holds `_lock` to its end.
        self._queueing = asyncio.Lock()
        self._queue_changed = asyncio.Condition()
        # The user's folders have a watcher of their own, which keeps out of the subfolders that are not listed.
        self._watcher = Watcher(selective=True)
        self._listed_folders: frozenset[str] = frozenset()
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
    def backlog_by_root(self) -> Counter[Path]:
        """How many files of each root wait to be read."""
        return Counter(file.root.folder for file in self._queue.values() if file)

    @property
    def is_busy(self) -> bool:
        """Whether the index may still lack some documents."""
        return bool(self._queue) or not self._index.is_ready or self._index_folder != self._index.folder

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._index_folder not in (None, self._index.folder):
            self._hints.add(self._hints.settings_files)

    async def forget_purged(self) -> None:
        await self.read_all()

    async def close(self) -> None:
        await self._watcher.close()

    async def catch_up(self, within: Path | None, seconds: float | None) -> None:
        """Look at every file now, and wait until the changed ones at or below a path, or anywhere, have been read.

        Unless they are few, the wait ends after `seconds`, and the reading goes on in the background.
        """
        await self._index.use(lambda: self._queue_changes(None))
        reading = self._jobs.launch(_READING, self._read_queue_in_turn())
        awaited = await self._queued_within(None if within is None else {within})
        size = sum(file.size for path in awaited if (file := self._queue.get(path)))
        are_few = len(awaited) <= _FEW_FILES and size <= _FEW_BYTES
        are_read = asyncio.create_task(self._wait_until_read(awaited))
        try:
            timeout = None if are_few else seconds
            await asyncio.wait([reading, are_read], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            are_read.cancel()

    async def _wait_until_read(self, paths: list[Path]) -> None:
        async with self._queue_changed:
            await self._queue_changed.wait_for(lambda: not any(path in self._queue for path in reversed(paths)))

    def root_of(self, path: Path) -> DocumentRoot | None:
        """The innermost root that holds a path."""
        holding = (root for root in self.roots if path.is_relative_to(root.folder))
        return max(holding, key=lambda root: len(root.folder.parts), default=None)

    async def _scan(self, hints: set[Path] | None) -> None:
        await self._jobs.run(_READING, self._index.use(lambda: self._read_changes(hints)))

    async def _read_changes(self, hints: set[Path] | None) -> None:
        await self._queue_changes(hints)
        await self._read_queue()

    async def _queue_changes(self, hints: set[Path] | None) -> None:
        async with self._queueing:
            touches_denied_root = self._denied_roots and any(
                _is_within(path, self._denied_roots) for path in hints or ()
            )
            if hints is None or self._index_folder != self._index.folder or touches_denied_root:
                hints = None
                await self._update_roots()
            index_folder = self._index.folder
            changed = await self._find_changed(hints)
            # What has just been saved, added or removed goes first, so that it need not wait for a large folder.
            fresh = {path: file for path, file in changed.items() if (path, file) not in self._queue.items()}
            waiting = {path: file for path, file in self._queue.items() if hints is not None or path in changed}
            self._queue = fresh | waiting | fresh
            self._index_folder = index_folder
            self._queued_at = time.monotonic()
            if fresh:
                self._batch_files = 1

    async def _read_queue_in_turn(self) -> None:
        async with self._lock:
            await self._index.use(self._read_queue)

    async def _read_queue(self) -> None:
        while True:
            async with self._queueing:
                self._in_hand = self._next_batch()
            if not self._in_hand:
                break
            done = await self._read(self._in_hand)
            async with self._queueing:
                for path, file in done:
                    # The file stays in the queue if it was found to have changed again while it was read.
                    if (path, file) in self._queue.items():
                        del self._queue[path]
            async with self._queue_changed:
                self._queue_changed.notify_all()
            if self._queue and (just_saved := self._just_saved()):
                self._hints.paths -= just_saved
                await self._queue_changes(just_saved)
        if denied := self._denied | self._denied_roots:
            raise Unavailable(sanitize(disk.explain_denials(set(denied.values()))))

    def _next_batch(self) -> dict[Path, DocumentFile | None]:
        files: dict[Path, DocumentFile | None] = {}
        size = 0
        for path, file in itertools.islice(self._queue.items(), self._batch_files):
            size += file.size if file else 0
            if files and size > _BATCH_BYTES:
                break
            files[path] = file
        self._batch_files = min(2 * self._batch_files, _BATCH_FILES)
        return files

    def _just_saved(self) -> set[Path]:
        """The paths that the watcher has reported, unless they were looked at a moment ago."""
        if time.monotonic() - self._queued_at < _CHECK_HINTS_SECONDS:
            return set()
        return self._hints.paths - self._hints.settings_files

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
        roots += await self._code_owners_roots([root for root in roots if root.folder not in denied])
        self._denied_roots = denied
        # While the list of exclusions cannot be read, no watched folder is added.
        self.roots = (self.roots or roots[: len(stores)]) if config.doubtful else roots
        self._hints.settings_files |= {schema_file(self._home.stores, store) for store in stores if store != DEVICE}
        self._update_watchers()

    async def _code_owners_roots(self, roots: list[DocumentRoot]) -> list[DocumentRoot]:
        """The `CODEOWNERS` file of each repository in which something is watched, unless a root has it already."""
        watched = {root.folder for root in roots}
        found: dict[Path, DocumentRoot] = {}
        for root in roots:
            if root.namespace:
                places = await asyncio.to_thread(code_owners_places, root.folder)
                self._hints.settings_files |= set(places)
                # A link is not followed, since a repository must not be able to name a file outside itself.
                file = next((place for place in places if os.path.isfile(place) and place.resolve() == place), None)
                if file and file not in found and watched.isdisjoint([file, file.parent]):
                    found[file] = (await self._watched_root(file, root.namespace))._replace(is_implied=True)
        return list(found.values())

    def _update_watchers(self) -> None:
        watched = [root.folder for root in self.roots if root.namespace]
        # A root that is gone may come back as a file or as a folder, so it is followed as both.
        folders = [path for path in watched if not os.path.isfile(path)]
        files = [path for path in watched if not os.path.isdir(path)]
        raw_folders = [root.folder for root in self.roots if not root.namespace]
        self._runtime.watcher.follow(self._hints, raw_folders, [*self._hints.settings_files, *files])
        self._watcher.select(self._listed_folders)
        self._watcher.follow(self._hints, folders, [])

    async def _watched_root(self, folder: Path, namespace: str) -> DocumentRoot:
        settings = self._runtime.config(str(folder)).settings
        caller = Caller(kind="daemon", now=datetime.now(UTC), mode=settings.mode)
        place = await self._places.locate(workdir_of(str(folder)), settings, caller)
        scope = place.repository or scopes.GLOBAL
        return DocumentRoot(folder, DEVICE, scope, namespace, place.lineage_for(scope))

    async def _find_changed(self, hints: set[Path] | None) -> dict[Path, DocumentFile | None]:
        """The documents whose stamps differ from the index's, with None for those that are gone."""
        places = None if hints is None else {path.parent if path.name in _RULES_OF_A_FOLDER else path for path in hints}
        listing = await asyncio.to_thread(self._list_files, places)
        self._listed_folders = listing.folders
        self._hints.settings_files |= listing.rule_files
        self._update_watchers()
        files, denied = listing.files, listing.denied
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
        # A full scan replaces the queue. Any other must take back a queued file that has been deleted since.
        queued = await self._queued_within(places) if places is not None else list(self._in_hand)
        gone = {*indexed, *queued} - files.keys()
        return changed | {path: None for path in gone if not _is_within(path, unreadable)}

    async def _queued_within(self, places: set[Path] | None) -> list[Path]:
        queued = list(self._queue)
        if places is None:
            return queued
        return await asyncio.to_thread(lambda: [path for path in queued if _is_within(path, places)])

    def _list_files(self, places: set[Path] | None) -> _Listing:
        """List the documents at or below these paths, or in all roots."""

        @functools.cache
        def is_off(folder: Path) -> bool:
            return folder == self._home.path or self._runtime.config(str(folder)).settings.mode == "off"

        files = {}
        root_folders = {root.folder for root in self.roots}
        root_of = functools.cache(self.root_of)
        denied: dict[Path, str] = {}
        rule_files: set[Path] = set()
        folders = {name for name in self._listed_folders if places is not None and not _is_within(Path(name), places)}
        schema = schema_in_force(self._home.stores).digest
        for root in (root for root in self.roots if root.folder not in self._denied_roots):
            lister = Lister(root, is_off)
            for place in [root.folder] if places is None else places:
                # A path from the watcher may also be a folder above the root, or be unrelated to the root.
                start = place if place.is_relative_to(root.folder) else root.folder
                for path in lister.files_at(start) if start.is_relative_to(place) else ():
                    is_own = root_of(path if path in root_folders else path.parent) == root
                    if is_own and (stat := (0, 0) if path.name == ".git" else stamp_of(path)):
                        size, mtime_ns = stat
                        stamp = f"{schema} {root.scope} {root.written_in} {root.namespace} {size} {mtime_ns}"
                        files[path] = DocumentFile(root, stamp, size, mtime_ns)
            denied |= lister.denied
            rule_files |= lister.rule_files
            if root.namespace:
                folders |= lister.folders
        return _Listing(files, denied, frozenset(folders), rule_files)

    async def _read(self, files: dict[Path, DocumentFile | None]) -> list[tuple[Path, DocumentFile | None]]:
        """Bring documents' rows up to date, and return those that were read. A newer change cuts that short."""
        batch = Batch(self._index)
        done = []
        for path, file in files.items():
            batch.start_document(path, file)
            if file:
                async for reply in self._parse(path, file.root):
                    if reply.denied:
                        self._denied[path] = reply.denied
                    await batch.add_part(reply)
            done.append((path, file))
            if batch.is_full or self._batch_files == 1 or self._just_saved():
                break
        await batch.finish()
        return done

    async def _parse(self, path: Path, root: DocumentRoot) -> AsyncIterator[Reply]:
        """Yield a document's parts, of which there is always at least one."""
        if not is_document(path):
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
