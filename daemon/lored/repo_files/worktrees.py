"""Following the memory files of the worktrees that callers are in, through edits, pulls and branch switches."""

import asyncio
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import msgspec

from lored.index.generation import Generation
from lored.index.index import Index
from lored.index.worktrees import WorktreeRows
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.memories import Memory
from lored.model.screen import stripped
from lored.repo_files import folder
from lored.repo_files.requests import WHOLE_WORKTREE, Found, Look
from lored.runtime.jobs import Jobs
from lored.runtime.pacing import Pacer
from lored.runtime.watcher import Hints, Watcher
from lored.runtime.workers import Resident
from lored.store.layout import fingerprint
from lored.system import disk
from lored.system.git import variables_for_git
from lored.system.repositories import Checkout
from lored.system.trust import Trust

_READING = "Reading repositories' memory files"
_MOST_FOLLOWED = 64
_READ_SECONDS = 120.0
_LINGER_SECONDS = 30.0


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


class Worktrees:
    def __init__(self, trust: Trust, jobs: Jobs, index: Index, watcher: Watcher) -> None:
        self._trust, self._jobs, self._index, self._watcher = trust, jobs, index, watcher
        self._followed: dict[str, Worktree] = {}
        self._hints = Hints([])
        self._reader = Resident(f"{__package__}.worker", variables=variables_for_git())
        self._lock = asyncio.Lock()
        self._read_into: Generation | None = None
        self._last_read = 0.0

    def start(self) -> None:
        self._jobs.start(_READING, self._hints.drive(self._round, lambda: self._jobs.is_failing(_READING)))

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
            self._watcher.follow(self._hints, folders, [path for its in self._followed.values() for path in its.signs])
            self._hints.add({Path(root)})
        return worktree

    async def settle(self) -> None:
        await self._round(True)

    async def publish(self, worktree: Worktree, memory: Memory) -> Path:
        async with self._lock:
            root = worktree.checkout.root
            known = WorktreeRows(self._index.rows, root).file_of(memory.scope, memory.key)
            path = await asyncio.to_thread(folder.publish, root, memory, known)
        await self._jobs.run(_READING, self._look_at([worktree]))
        return path

    async def rest(self) -> None:
        """Called every few seconds."""
        if self._index.is_ready and self._read_into not in (None, self._index.current):
            self._hints.add(set(map(Path, self._followed)))  # A rebuilt index has none of them yet.
        if not self._lock.locked() and time.monotonic() - self._last_read > _LINGER_SECONDS:
            async with self._lock:
                await self._reader.stop()

    async def close(self) -> None:
        await self._reader.stop()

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
            raise Unavailable(stripped(disk.explain_denials(denied)))

    async def _look(self, worktree: Worktree) -> None:
        checkout = worktree.checkout
        generation = self._read_into = self._index.current
        rows, trusted = (
            WorktreeRows(generation.rows, checkout.root),
            self._trust.covers(checkout.common_dir, checkout.mark),
        )
        directory = generation.rows.places
        names = [worktree.scope, *directory.aliases.former(worktree.scope)]
        # The files keep the scope that the repository had when they were written.
        if clone := directory.clones.get(checkout.common_dir):
            names += [former.scope for former in clone.former]
        request = msgspec.json.encode(Look(os.fsencode(checkout.root), names, self._trust.vouched(checkout.common_dir)))
        for needed in (checkout.root, checkout.git_dir, checkout.common_dir):
            if denial := disk.denial_of(Path(needed)):
                raise denial
        listed, denied = await asyncio.to_thread(folder.listing, checkout.root)
        fetched = worktree.signs[-1].stat().st_mtime_ns if worktree.signs[-1].exists() else 0
        state = derive_id(fingerprint(listed), request.decode(), f"{trusted} {checkout.commit} {fetched}")
        if not denied and (last := rows.last_look()) and last[0] == state:
            found = msgspec.json.decode(last[1], type=Found)
        else:
            found = Found(denied=denied)
            if trusted and listed:
                found = msgspec.json.decode(await self._reader.ask(request, seconds=_READ_SECONDS), type=Found)
                self._last_read = time.monotonic()
            kept = _read_from(found.denied, rows.memories()) if trusted and found.denied else {}
            await self._replace(generation, rows, kept | {memory.id: memory for memory in found.memories})
            async with self._index.changing_rows(generation):
                # The system can lift a denial without touching a file, so such a look is never reused.
                reusable_for = "" if found.denied else state
                rows.note_look(reusable_for, msgspec.json.encode(Found([], found.waiting, found.faults)))
        worktree.waiting = len(found.waiting) if trusted else len(listed)
        worktree.strangers, worktree.faults, worktree.denied = found.waiting, found.faults, found.denied

    async def _replace(self, generation: Generation, rows: WorktreeRows, wanted: dict[str, Memory]) -> None:
        had, pacer = rows.memories(), Pacer()
        for id_ in had.keys() | wanted.keys():
            if had.get(id_) != wanted.get(id_):
                async with self._index.changing_rows(generation):
                    rows.change(id_, wanted.get(id_))
                await pacer.breathe()


def _read_from(places: Collection[str], memories: dict[str, Memory]) -> dict[str, Memory]:
    """The memories whose files are at or below these paths."""
    return {
        id_: memory
        for id_, memory in memories.items()
        if memory.provenance and any(map(PurePosixPath(memory.provenance.file or "").is_relative_to, places))
    }
