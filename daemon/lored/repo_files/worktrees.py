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
from lored.runtime.pacing import Pacer
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.watcher import Hints
from lored.runtime.workers import Worker
from lored.store.layout import fingerprint
from lored.system import disk
from lored.system.config.settings import Settings
from lored.system.git import variables_for_git
from lored.system.repositories import Checkout

_READING = "Reading repositories' memory files"
_MOST_FOLLOWED = 64
_READ_SECONDS = 120.0
_IDLE_SECONDS = 30.0


@dataclass
class Worktree:
    checkout: Checkout
    scope: str
    # How many of its files wait for `lorectl trust`, and git's ids for those that do as a stranger's.
    waiting: int = 0
    strangers: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # What the system keeps from the daemon, by its path from the root. The memories that were read from it stay.
    denied: dict[str, str] = field(default_factory=dict)
    looked: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def signs(self) -> list[Path]:
        """The files that change with a commit, a pull or a switch."""
        return [Path(self.checkout.git_dir, name) for name in ("HEAD", "index", "logs/HEAD", "FETCH_HEAD")]


class Worktrees(Service):
    def __init__(self, runtime: Runtime, index: Index) -> None:
        self._trust = runtime.trust
        self._jobs = runtime.jobs
        self._runtime = runtime
        self._index = index
        self._followed: dict[str, Worktree] = {}
        self._hints = Hints([])
        self._lock = asyncio.Lock()
        launch = Launch(f"{__package__}.worker", variables=variables_for_git())
        self._worker = Worker(runtime.workers, launch, self._lock, idle_seconds=_IDLE_SECONDS)
        # The folder of the index that has the files' memories.
        self._read_into: Path | None = None

    async def start(self) -> None:
        drive = self._hints.drive(self._runtime.clock, self._round, lambda: self._jobs.is_failing(_READING))
        self._jobs.launch(_READING, drive)

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._read_into not in (None, self._index.folder):
            self._hints.add(set(map(Path, self._followed)))  # A rebuilt index has none of them yet.

    async def settle(self, settling: Settling) -> None:
        await self.read_all()

    async def forget_purged(self) -> None:
        await self.read_all()

    def notice(self, checkout: Checkout | None, scope: str | None) -> Worktree | None:
        """Called for every caller. None if the worktree has no folder of memories."""
        if not (checkout and scope and folder.folders_in(root := checkout.root)):
            return None
        worktree = self._followed.pop(root, None)
        is_new = worktree is None or (worktree.checkout, worktree.scope) != (checkout, scope)
        self._followed[root] = worktree = Worktree(checkout, scope) if is_new or worktree is None else worktree
        if is_new:
            self._followed = dict(list(self._followed.items())[-_MOST_FOLLOWED:])
            folders = [Path(its, name) for its in self._followed for name in folder.FOLDERS]
            self._runtime.watcher.follow(
                self._hints, folders, [path for its in self._followed.values() for path in its.signs]
            )
            self._hints.add({Path(root)})
        return worktree

    async def read_all(self) -> None:
        await self._round(True)

    async def publish(self, worktree: Worktree, memory: Memory) -> Path:
        async with self._lock:
            root = worktree.checkout.root
            known = WorktreeRows(self._index.rows, root).file_of(memory.scope, memory.key)
            path = await asyncio.to_thread(folder.publish, root, memory, known)
        await self._jobs.run(_READING, self._look_at([worktree]))
        return path

    async def _round(self, everything: bool) -> None:
        hints = self._hints.take()
        if due := [
            its
            for root, its in self._followed.items()
            if everything or hints & {*its.signs} or any(path.is_relative_to(root) for path in hints)
        ]:
            await self._jobs.run(_READING, self._look_at(due))

    async def _look_at(self, due: list[Worktree]) -> None:
        async def look() -> None:
            for worktree in due:
                try:
                    await self._look(worktree)
                except PermissionError as error:
                    worktree.denied = {WHOLE_WORKTREE: disk.explain(error)}

        try:
            async with self._lock:
                await self._index.use(look)
        finally:
            for worktree in due:
                worktree.looked.set()
        if denied := {why for worktree in self._followed.values() for why in worktree.denied.values()}:
            raise Unavailable(sanitize(disk.explain_denials(denied)))

    async def _look(self, worktree: Worktree) -> None:
        checkout = worktree.checkout
        index_folder = self._read_into = self._index.folder
        rows, trusted = (
            WorktreeRows(self._index.rows, checkout.root),
            self._trust.covers(checkout.common_dir, checkout.mark),
        )
        directory = self._index.rows.places
        names = [worktree.scope, *directory.aliases.former(worktree.scope)]
        # The files keep the scope that the repository had when they were written.
        if clone := directory.clones.get(checkout.common_dir):
            names += [former.scope for former in clone.former]
        task = ReadMemoryFiles(os.fsencode(checkout.root), names, self._trust.vouched(checkout.common_dir))
        for needed in (checkout.root, checkout.git_dir, checkout.common_dir):
            if denial := disk.denial_of(Path(needed)):
                raise denial
        listed, denied = await asyncio.to_thread(folder.listing, checkout.root)
        fetched = worktree.signs[-1].stat().st_mtime_ns if worktree.signs[-1].exists() else 0
        state = derive_id(fingerprint(listed), repr(task), f"{trusted} {checkout.commit} {fetched}")
        if not denied and (last := rows.last_scan()) and last[0] == state:
            found = msgspec.json.decode(last[1], type=MemoryFiles)
        else:
            found = MemoryFiles(denied=denied)
            if trusted and listed:
                found = await self._worker.ask(task, seconds=_READ_SECONDS)
            kept = _read_from(found.denied, rows.memories()) if trusted and found.denied else {}
            await self._replace(index_folder, rows, kept | {memory.id: memory for memory in found.memories})
            async with self._index.changing_rows(index_folder):
                # The system can lift a denial without touching a file, so such a look is never reused.
                reusable_for = "" if found.denied else state
                rows.save_scan(reusable_for, msgspec.json.encode(MemoryFiles([], found.waiting, found.faults)))
        worktree.waiting = len(found.waiting) if trusted else len(listed)
        worktree.strangers, worktree.faults, worktree.denied = found.waiting, found.faults, found.denied

    async def _replace(self, index_folder: Path, rows: WorktreeRows, wanted: dict[str, Memory]) -> None:
        had, pacer = rows.memories(), Pacer()
        for id_ in had.keys() | wanted.keys():
            if had.get(id_) != wanted.get(id_):
                async with self._index.changing_rows(index_folder):
                    rows.change(id_, wanted.get(id_))
                await pacer.yield_if_due()


def _read_from(places: Collection[str], memories: dict[str, Memory]) -> dict[str, Memory]:
    """The memories whose files are at or below these paths."""
    return {
        id_: memory
        for id_, memory in memories.items()
        if memory.provenance and any(map(PurePosixPath(memory.provenance.file or "").is_relative_to, places))
    }
