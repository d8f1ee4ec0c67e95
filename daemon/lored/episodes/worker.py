"""The worker that reads sessions' files and git's history, and writes the index of episodes."""

import functools
import os
import posixpath
import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from lored.episodes.from_commits import Commit, episode_of, reverted_ids
from lored.episodes.from_sessions import episodes_in
from lored.episodes.index import EpisodeIndex
from lored.episodes.requests import (
    MOST_BRANCH_COMMITS,
    MOST_COMMITS,
    SESSIONS,
    ForgetWorktree,
    ReadCommits,
    ReadSessions,
    Worktree,
)
from lored.model.errors import Unavailable
from lored.model.screen import sanitize
from lored.repo_files.vetting import default_branches
from lored.store.sessions import SessionFiles
from lored.system import disk
from lored.system.config.layers import own_config
from lored.system.git import Git, GitFailed
from lored.system.home import Home
from lored.system.trust import Trust

_BATCH_SECONDS = 2.0
# The first batch is small, so that the newest commits can be told soon. Each later one is as large as all before it.
_FIRST_BATCH = 500
_LARGEST_BATCH = 4_000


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
        git = Git(Path(worktree.root))
        defaults = default_branches(git)
        histories = {worktree.default_key: _commit_ids(git, MOST_COMMITS, defaults)}
        if worktree.branch_key and git.line("rev-parse", "--verify", "--quiet", "HEAD"):
            histories[worktree.branch_key] = _commit_ids(git, MOST_BRANCH_COMMITS, ["HEAD", "--not", *defaults])
        is_left_out = functools.cache(functools.partial(self._is_left_out, Trust(self._home), worktree.root))
        remaining = 0
        for owner, ids in histories.items():
            known = self._index.stamps(owner)
            for id_ in known.keys() - ids:
                self._index.remove(owner, id_)
            missing = [id_ for id_ in ids if id_ not in known]
            size = min(max(len(known), _FIRST_BATCH), _LARGEST_BATCH)
            remaining += len(missing[size:])
            # Oldest first, so that the rows' order tells apart the commits of one second.
            commits = _read(git, missing[:size][::-1])
            originals = _originals(git, commits, is_left_out)
            branch = worktree.branch if owner == worktree.branch_key else None
            for commit in commits:
                is_wanted = commit.files and not any(is_left_out(posixpath.dirname(path)) for path in commit.files)
                drafts = [episode_of(commit, originals, worktree.scope, branch)] if is_wanted else []
                self._index.put(owner, commit.id, "", drafts)
        self._index.set_worktree(worktree.root, replace(worktree, state="") if remaining else worktree)
        return remaining

    def _is_left_out(self, trust: Trust, root: str, folder: str) -> bool:
        config = own_config(self._home, trust, os.path.join(root, folder))
        return config.settings.mode == "off" or not config.settings.commits or bool(config.doubtful)


def _commit_ids(git: Git, most: int, revisions: Sequence[str]) -> list[str]:
    """The newest commits, newest first. A merge is left out, since its own commits say what was done."""
    if not revisions:
        return []
    return git.run("rev-list", "--no-merges", "--date-order", f"--max-count={most}", *revisions, "--").decode().split()


def _read(git: Git, ids: Sequence[str]) -> list[Commit]:
    """Read commits by their whole ids. This needs no file's content, which a partial clone may lack."""
    if not ids:
        return []
    options = ("--stdin", "-r", "-z", "--root", "--always", "--name-only", "--no-renames", "--encoding=UTF-8")
    output = git.run("diff-tree", *options, "--format=%x00%H %ct %B", stdin="\n".join([*ids, ""]).encode())
    commits = []
    # A zero byte ends the message and each path, and one more begins each commit. A line break precedes the paths.
    for record in output.decode(errors="replace").strip("\0").split("\0\0"):
        header, _, paths = record.partition("\0")
        id_, seconds, message = header.split(" ", 2)
        files = paths.removeprefix("\n").split("\0") if paths else []
        commits.append(Commit(id_, int(seconds or 0), message, files))
    return commits


def _originals(git: Git, commits: Sequence[Commit], is_left_out: Callable[[str], bool]) -> dict[str, Commit]:
    """The commits that these say they revert, by the ids that they give.

    Only a commit in the revert's own history counts. A squashed branch may name one that was never merged.
    """
    originals = {}
    for commit in commits:
        for name in reverted_ids(commit):
            id_ = git.line("merge-base", name, commit.id)
            if id_ and id_.startswith(name):
                (original,) = _read(git, [id_])
                if not any(is_left_out(posixpath.dirname(path)) for path in original.files):
                    originals[name] = original
    return originals
