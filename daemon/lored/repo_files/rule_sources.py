"""Following the rule files of the trusted worktrees that callers are in, through edits, pulls and branch switches."""

import asyncio
import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from lored.index.copies import note_copies
from lored.index.index import Index
from lored.index.worktrees import WorktreeRows
from lored.model.entries import derive_id
from lored.model.stores import RULE_FILES
from lored.repo_files.requests import MemoryFiles, ReadRuleFiles
from lored.repo_files.rule_files import USUAL_FILES, USUAL_FOLDERS
from lored.repo_files.worktrees import git_files_of, is_touched, replace_rows
from lored.runtime.connections import Launch
from lored.runtime.following import FollowingService
from lored.runtime.runtime import Runtime
from lored.runtime.service import Settling
from lored.runtime.workers import Worker
from lored.system.config.settings import Settings
from lored.system.git import variables_for_git
from lored.system.repositories import Checkout

_READING = "Reading repositories' rule files"
_MAX_FOLLOWED = 64
_READ_SECONDS = 120.0
_IDLE_SECONDS = 30.0
# A new rule file in a subfolder is found only by listing the worktree. A session's start has that done this seldom.
_LISTING_SECONDS = 300.0


@dataclass
class RuleSource:
    checkout: Checkout
    scope: str
    # The result of the last reading, without its rules, and the state of the files at that time.
    found: MemoryFiles = field(default_factory=MemoryFiles)
    state: str = ""
    # When the worktree was last listed, by the daemon's clock. None if it is to be listed again.
    listed: float | None = None
    is_read: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def paths(self) -> list[Path]:
        return [Path(self.checkout.root, path) for path in {*USUAL_FILES, *USUAL_FOLDERS, *self.found.watched}]


class RuleSources(FollowingService):
    def __init__(self, runtime: Runtime, index: Index) -> None:
        super().__init__(runtime, [_READING], [runtime.home.config])
        self._index = index
        # The worktrees by their roots, the most recently used last.
        self._followed: dict[str, RuleSource] = {}
        launch = Launch(f"{__package__}.rule_worker", variables=variables_for_git())
        self._worker = Worker(runtime.workers, launch, self._lock, idle_seconds=_IDLE_SECONDS)
        # The index's folder at the last reading. A rebuilt index has another folder, and none of the rules yet.
        self._index_folder: Path | None = None

    def at(self, root: str | None) -> RuleSource | None:
        return self._followed.get(root or "")

    async def follow(self, checkout: Checkout, scope: str, patience: float) -> None:
        """Start or go on following a trusted worktree, and wait a while for its first reading."""
        source = self._followed.pop(checkout.root, None)
        if not source or (source.checkout, source.scope) != (checkout, scope):
            source = RuleSource(checkout, scope)
            self._followed = dict(list(self._followed.items())[1 - _MAX_FOLLOWED :])
            self._hints.add({Path(checkout.root)})
        self._followed[checkout.root] = source
        await self._wait_for(source, patience)

    async def catch_up(self, root: str | None, patience: float) -> None:
        """At a session's start: wait a while for a change that was saved a moment ago."""
        if source := self.at(root):
            if self._state_of(source) != source.state:
                source.is_read.clear()
            if source.listed is not None and self._runtime.clock.now() - source.listed > _LISTING_SECONDS:
                source.listed = None
            if source.listed is None or not source.is_read.is_set():
                self._hints.add({Path(source.checkout.root)})
            await self._wait_for(source, patience)

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._index_folder not in (None, self._index.folder):
            self._hints.add(set(map(Path, self._followed)))

    async def settle(self, settling: Settling) -> None:
        await self.list_again(settling.place.root)

    async def list_again(self, root: str | None) -> None:
        """Read every change now, and look for new rule files anywhere in this worktree."""
        if source := self.at(root):
            source.listed = None
        await self.read_all()

    async def forget_purged(self) -> None:
        await self.read_all()

    async def _wait_for(self, source: RuleSource, patience: float) -> None:
        if not source.is_read.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(source.is_read.wait(), patience)

    async def _scan(self, hints: set[Path] | None) -> None:
        async def read_each() -> None:
            for source in sources:
                await self._read(source)

        sources = [each for each in self._followed.values() if hints is None or is_touched(each.checkout, hints)]
        if not sources:
            return
        await self._jobs.run(_READING, self._index.use(read_each))
        for source in sources:
            source.is_read.set()
        folders = [Path(root, name) for root in self._followed for name in USUAL_FOLDERS]
        followed = self._followed.values()
        files = [path for source in followed for path in (*source.paths, *git_files_of(source.checkout))]
        self._runtime.watcher.follow(self._hints, folders, files)
        # The watcher has missed any change that came before it was told of the file.
        if not self._jobs.is_failing(_READING):
            self._hints.add({Path(each.checkout.root) for each in sources if self._state_of(each) != each.state})

    async def _read(self, source: RuleSource) -> None:
        """Update a worktree's rows, unless nothing that they depend on has changed since the last time."""
        checkout = source.checkout
        index_folder = self._index_folder = self._index.folder
        rows = WorktreeRows(self._index.rows, checkout.root, RULE_FILES)
        last = rows.last_scan()
        if last and not source.state:
            source.found = msgspec.json.decode(last[1], type=MemoryFiles)
        state = self._state_of(source)
        if last and last[0] == state:
            source.state = state
            # What an earlier daemon read is good enough to answer with, while the worktree is listed again.
            source.is_read.set()
            if source.listed is not None:
                return
        source.listed = self._runtime.clock.now()
        result = MemoryFiles()
        if self._may_read(checkout):
            vouched = self._runtime.trust.vouched(checkout.common_dir)
            task = ReadRuleFiles(str(self._runtime.home.path), os.fsencode(checkout.root), source.scope, vouched)
            result = await self._worker.ask(task, seconds=_READ_SECONDS)
        await replace_rows(self._index, index_folder, rows, {memory.id: memory for memory in result.memories})
        # If other files are watched now, the state changes, and they are read once more. So no edit slips between.
        source.found, source.state = msgspec.structs.replace(result, memories=[]), state
        async with self._index.changing_rows(index_folder):
            # What a stranger's branch has in place of a file says nothing of a copy.
            if not (result.waiting or result.faults):
                note_copies(self._index.rows, checkout.root, source.scope, result.memories, result.watched)
            rows.save_scan(state, msgspec.json.encode(source.found))

    def _may_read(self, checkout: Checkout) -> bool:
        settings = self._runtime.config(checkout.root).settings
        is_trusted = self._runtime.trust.covers(checkout.common_dir, checkout.mark)
        return is_trusted and settings.mode != "off" and settings.rule_files and os.path.isdir(checkout.root)

    def _state_of(self, source: RuleSource) -> str:
        checkout, home = source.checkout, self._runtime.home
        own_files = (home.config, home.state / "trust.json", home.state / "vouched.json", home.state / "switches.json")
        paths = [*sorted(source.paths), Path(checkout.root, ".lore.toml"), *own_files]
        return derive_id(ascii([source.scope, checkout.commit, checkout.fetched, *map(_stamp_of, paths)]))


def _stamp_of(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
