"""The worker that reads sessions' files and git's history, and writes the index of episodes."""

import functools
import sqlite3
import time
from pathlib import Path

from msgspec.structs import replace

from lored.episodes.from_commits import episode_of
from lored.episodes.from_sessions import episodes_in
from lored.episodes.history import History
from lored.episodes.index import EpisodeIndex
from lored.episodes.requests import (
    MOST_BRANCH_COMMITS,
    MOST_COMMITS,
    SESSIONS,
    ForgetWorktree,
    ReadCommits,
    ReadSessions,
)
from lored.episodes.worktrees import Worktree
from lored.model.errors import Unavailable
from lored.model.screen import sanitize
from lored.store.sessions import SessionFiles
from lored.system import disk
from lored.system.config.subfolders import Exclusions
from lored.system.git import GitFailed
from lored.system.home import Home

_BATCH_SECONDS = 2.0
# The first batch is small, so that the newest commits can be told soon. Each later one is as large as all before it.
_FIRST_BATCH = 500
_LARGEST_BATCH = 4_000
# The stamp of a commit that changes a folder where Lore is off. The folder's name must not be kept.
_LEFT_OUT = "left out"


class EpisodeWorker:
    def __init__(self, home_folder: str, index_folder: str) -> None:
        self._home = Home(Path(home_folder))
        self._index_folder = Path(index_folder)
        self._files = SessionFiles(self._home.stores)

    @functools.cached_property
    def _index(self) -> EpisodeIndex:
        folder = self._index_folder
        return EpisodeIndex(folder) if folder.exists() else EpisodeIndex.create(folder)

    def answer(self, task: ReadSessions | ReadCommits | ForgetWorktree) -> bool | int | None:
        reply: bool | int | None = None
        try:
            if isinstance(task, ReadSessions):
                reply = self._read_sessions()
            elif isinstance(task, ReadCommits):
                reply = self._read_commits(task.worktree)
            else:
                self._index.set_worktree(task.root, None)
            self._index.commit()
        except (GitFailed, OSError, sqlite3.OperationalError) as error:
            # Closing takes back the unfinished changes. Any other error ends the worker, and the index is built anew.
            self.close()
            raise Unavailable(sanitize(str(error) if isinstance(error, GitFailed) else disk.explain(error))) from None
        return reply

    def close(self) -> None:
        if index := vars(self).pop("_index", None):
            index.close()

    def _read_sessions(self) -> bool:
        deadline = time.monotonic() + _BATCH_SECONDS
        indexed = self._index.stamps(SESSIONS)
        on_disk = self._files.stamps()
        for name in indexed.keys() - on_disk.keys():
            self._index.remove(SESSIONS, name)
            self._index.text.erase_deleted()
        for name, stamp in on_disk.items():
            if indexed.get(name) != str(stamp):
                try:
                    lines = list(filter(None, self._files.read(name)))
                except FileNotFoundError:
                    lines = []
                self._index.put(SESSIONS, name, str(stamp), episodes_in(name, lines))
                if time.monotonic() > deadline:
                    return True
        return False

    def _read_commits(self, worktree: Worktree) -> int:
        history = History(worktree.root, Exclusions(self._home, worktree.root, switch="commits"))
        wanted = {worktree.default_key: history.of_default_branch(MOST_COMMITS)}
        if worktree.branch_key:
            wanted[worktree.branch_key] = history.beyond_default_branch(MOST_BRANCH_COMMITS)
        remaining = 0
        for owner, ids in wanted.items():
            self._forget_switched_on(history, owner, ids)
            known = self._index.stamps(owner)
            for id_ in known.keys() - ids:
                self._index.remove(owner, id_)
            missing = [id_ for id_ in ids if id_ not in known]
            size = min(max(len(known), _FIRST_BATCH), _LARGEST_BATCH)
            remaining += len(missing[size:])
            branch = worktree.branch if owner == worktree.branch_key else None
            # Oldest first, so that the rows' order tells apart the commits of one second.
            for commit in history.read(missing[:size][::-1]):
                if history.is_excluded(commit):
                    self._index.put(owner, commit.id, _LEFT_OUT, [])
                else:
                    drafts = [episode_of(commit, history.reverted_by, worktree.scope, branch)] if commit.files else []
                    self._index.put(owner, commit.id, "", drafts)
        if not remaining:
            self._drop_switched_off(worktree.root, list(wanted))
        self._index.set_worktree(worktree.root, replace(worktree, state="") if remaining else worktree)
        return remaining

    def _forget_switched_on(self, history: History, owner: str, ids: list[str]) -> None:
        """Forget the commits that were left out for a folder that is on again, so that they are read anew."""
        stamps = self._index.stamps(owner)
        for commit in history.read([id_ for id_ in ids if stamps.get(id_) == _LEFT_OUT]):
            if not history.is_excluded(commit):
                self._index.remove(owner, commit.id)

    def _drop_switched_off(self, root: str, owners: list[str]) -> None:
        """Drop the episodes of commits in a subfolder that has been switched off since they were read."""
        exclusions = Exclusions(self._home, root, by_patterns=False, switch="commits")
        for owner in owners:
            groups = [group.n for group in self._index.groups() if group.owner == owner]
            for path in filter(exclusions.cover, self._index.paths(groups)):
                for row in list(self._index.changing(groups, path)):
                    self._index.put(owner, row.episode().commit, _LEFT_OUT, [])
                    self._index.text.erase_deleted()
