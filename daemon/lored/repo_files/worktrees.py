"""Following the memory files of the worktrees that callers are in, through edits, pulls and branch switches."""

import asyncio
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import msgspec

from lored.index.index import Index
from lored.index.worktrees import WorktreeRows
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.memories import Memory
from lored.model.screen import sanitize
from lored.repo_files import folder
from lored.repo_files.requests import WHOLE_WORKTREE, MemoryFiles, ReadMemoryFiles
from lored.runtime.connections import Launch
from lored.runtime.following import FollowingService
from lored.runtime.pacing import Pacer
from lored.runtime.runtime import Runtime
from lored.runtime.workers import Worker
from lored.store.layout import fingerprint
from lored.system import disk
from lored.system.config.settings import Settings
from lored.system.git import variables_for_git
from lored.system.repositories import Checkout

_READING = "Reading repositories' memory files"
_MAX_FOLLOWED = 64
_READ_SECONDS = 120.0
_IDLE_SECONDS = 30.0


@dataclass
class Worktree:
    checkout: Checkout
    scope: str
    # How many of its files wait for `lorectl trust`, and the blob ids of those among them that a stranger wrote.
    waiting: int = 0
    strangers: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # What the daemon is not permitted to read, by its path from the root. The memories that were read from it stay.
    denied: dict[str, str] = field(default_factory=dict)
    # Set once the first attempt to read the files is over.
    first_read_done: asyncio.Event = field(default_factory=asyncio.Event)


class Worktrees(FollowingService):
    def __init__(self, runtime: Runtime, index: Index) -> None:
        super().__init__(runtime, [_READING])
        self._index = index
        # The worktrees by their roots, the most recently used last.
        self._followed: dict[str, Worktree] = {}
        launch = Launch(f"{__package__}.worker", variables=variables_for_git())
        self._worker = Worker(runtime.workers, launch, self._lock, idle_seconds=_IDLE_SECONDS)
        # The index's folder at the last read. A rebuilt index has another folder, and none of the memories yet.
        self._index_folder: Path | None = None

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._index_folder not in (None, self._index.folder):
            self._hints.add(set(map(Path, self._followed)))

    async def forget_purged(self) -> None:
        await self.read_all()

    def follow(self, checkout: Checkout | None, scope: str | None) -> Worktree | None:
        """Start or go on following a caller's worktree. None if it has no folder of memories."""
        if not (checkout and scope and folder.folders_in(checkout.root)):
            return None
        worktree = self._followed.pop(checkout.root, None)
        if worktree and (worktree.checkout, worktree.scope) == (checkout, scope):
            self._followed[checkout.root] = worktree
            return worktree
        self._followed[checkout.root] = worktree = Worktree(checkout, scope)
        self._followed = dict(list(self._followed.items())[-_MAX_FOLLOWED:])
        folders = [Path(root, name) for root in self._followed for name in folder.FOLDERS]
        git_files = [path for followed in self._followed.values() for path in git_files_of(followed.checkout)]
        self._runtime.watcher.follow(self._hints, folders, git_files)
        self._hints.add({Path(checkout.root)})
        return worktree

    async def publish(self, worktree: Worktree, memory: Memory) -> Path:
        async with self._lock:
            root = worktree.checkout.root
            indexed_file = WorktreeRows(self._index.rows, root).file_of(memory.scope, memory.key)
            path = await asyncio.to_thread(folder.publish, root, memory, indexed_file)
            await self._jobs.run(_READING, self._read([worktree]))
        return path

    async def _scan(self, hints: set[Path] | None) -> None:
        touched = [
            worktree for worktree in self._followed.values() if hints is None or is_touched(worktree.checkout, hints)
        ]
        if touched:
            await self._jobs.run(_READING, self._read(touched))

    async def _read(self, worktrees: list[Worktree]) -> None:
        async def read_each() -> None:
            for worktree in worktrees:
                try:
                    await self._read_one(worktree)
                except PermissionError as error:
                    worktree.denied = {WHOLE_WORKTREE: disk.explain(error)}

        try:
            await self._index.use(read_each)
        finally:
            for worktree in worktrees:
                worktree.first_read_done.set()
        if causes := {cause for worktree in self._followed.values() for cause in worktree.denied.values()}:
            raise Unavailable(sanitize(disk.explain_denials(causes)))

    async def _read_one(self, worktree: Worktree) -> None:
        """Update a worktree's rows, unless nothing that they depend on has changed since the last time."""
        checkout = worktree.checkout
        index_folder = self._index_folder = self._index.folder
        rows = WorktreeRows(self._index.rows, checkout.root)
        trusted = self._runtime.trust.covers(checkout.common_dir, checkout.mark)
        vouched = self._runtime.trust.vouched(checkout.common_dir)
        task = ReadMemoryFiles(os.fsencode(checkout.root), self._scope_names(worktree), vouched)
        for needed in (checkout.root, checkout.git_dir, checkout.common_dir):
            if denial := disk.denial_of(Path(needed)):
                raise denial
        stamps, denied = await asyncio.to_thread(folder.list_files, checkout.root)
        fetch_head = Path(checkout.git_dir, "FETCH_HEAD")
        fetched_at = fetch_head.stat().st_mtime_ns if fetch_head.exists() else 0
        state = derive_id(fingerprint(stamps), repr(task), f"{trusted} {checkout.commit} {fetched_at}")
        if not denied and (last := rows.last_scan()) and last[0] == state:
            result = msgspec.json.decode(last[1], type=MemoryFiles)
        else:
            result = MemoryFiles(denied=denied)
            if trusted and stamps:
                result = await self._worker.ask(task, seconds=_READ_SECONDS)
            unreadable = _memories_below(result.denied, rows.memories()) if trusted and result.denied else {}
            memories = unreadable | {memory.id: memory for memory in result.memories}
            await replace_rows(self._index, index_folder, rows, memories)
            async with self._index.changing_rows(index_folder):
                # A denial can be lifted without any file changing, so a result that has one is never reused.
                reusable_for = "" if result.denied else state
                rows.save_scan(reusable_for, msgspec.json.encode(MemoryFiles([], result.waiting, result.faults)))
        worktree.waiting = len(result.waiting) if trusted else len(stamps)
        worktree.strangers = result.waiting
        worktree.faults = result.faults
        worktree.denied = result.denied

    def _scope_names(self, worktree: Worktree) -> list[str]:
        """The repository's scope and then its former ones, since a file keeps the scope that it was written with."""
        places = self._index.rows.places
        names = [worktree.scope, *places.aliases.former(worktree.scope)]
        if clone := places.clones.get(worktree.checkout.common_dir):
            names += [former.scope for former in clone.former]
        return names


def git_files_of(checkout: Checkout) -> list[Path]:
    """The files that change with a commit, a pull or a switch."""
    return [Path(checkout.git_dir, name) for name in ("HEAD", "index", "logs/HEAD", "FETCH_HEAD")]


def is_touched(checkout: Checkout, paths: set[Path]) -> bool:
    return not paths.isdisjoint(git_files_of(checkout)) or any(path.is_relative_to(checkout.root) for path in paths)


async def replace_rows(index: Index, index_folder: Path, rows: WorktreeRows, new: dict[str, Memory]) -> None:
    old = rows.memories()
    pacer = Pacer()
    # The new ones keep their order, which is that of their files. Those that are gone go first.
    for id_ in [*(old.keys() - new.keys()), *new]:
        if old.get(id_) != new.get(id_):
            async with index.changing_rows(index_folder):
                rows.change(id_, new.get(id_))
            await pacer.yield_if_due()


def _memories_below(paths: Collection[str], memories: dict[str, Memory]) -> dict[str, Memory]:
    return {
        id_: memory
        for id_, memory in memories.items()
        if memory.provenance and any(map(PurePosixPath(memory.provenance.file or "").is_relative_to, paths))
    }
