"""The worker that compares a repository's memories with its code."""

import contextlib
import functools
import os
import time
from pathlib import Path

import msgspec

from lored.index import database
from lored.index.memory_checks import StalenessCheck
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model import scopes
from lored.model.code_names import names_in
from lored.model.errors import LoreError, Unavailable
from lored.model.memories import Memory
from lored.model.screen import sanitize
from lored.model.stores import REPO
from lored.runtime.state_file import StateFile
from lored.staleness.branches import Branches, Tip
from lored.staleness.references import CodeReference, RepositoryAtWrite, code_references, update_verdict
from lored.staleness.requests import Checked, CheckRepository
from lored.staleness.trees import Tree, Worktree
from lored.system.git import Git, GitFailed
from lored.system.repositories import checkout_at, find_checkout

_MOST_MEMORIES = 5_000
# After this long, the memories that are not tied yet are left for the next round.
_TYING_SECONDS = 20.0
# For so long after a memory is written, the worktree may still have the files as they were then.
_FRESH_SECONDS = 7 * 86_400


class _Tied(msgspec.Struct, array_like=True):
    basis: str
    commit: str
    time: int
    ties: list[CodeReference]


class Checker:
    def __init__(self, errand: CheckRepository) -> None:
        self._errand, self._root = errand, os.fsdecode(errand.root)
        self._git, checkout = Git(Path(self._root)), checkout_at(self._root)
        self._branches = Branches(self._git, checkout.branch if checkout else None)
        self._tree = functools.lru_cache(maxsize=8)(functools.partial(Tree, self._git))
        self._worktree = functools.cache(_worktree_at)
        self._commit = functools.cache(self._find_commit)

    def check(self, naming: list[Memory], on_branches: list[Memory]) -> Checked:
        file = StateFile(Path(os.fsdecode(self._errand.ties)), dict[str, _Tied])
        had = file.read_if_possible() or {}
        before, tied, checked = msgspec.json.encode(had), dict[str, _Tied](), Checked()
        deadline = time.monotonic() + _TYING_SECONDS
        for memory in naming:
            if not (tip := self._branches.comparison_tip(_branch_of(memory))):
                continue
            its = had.get(memory.id)
            if not its or its.basis != memory.staleness_basis:
                checked.more |= time.monotonic() > deadline
                its = None if checked.more else self._tie(memory, tip)
            if its:
                tied[memory.id] = its
                if faults := self._faults(its, tip):
                    checked.checks[memory.id] = StalenessCheck(its.basis, faults, False)
        for memory in on_branches:
            if self._branches.is_merged(_branch_of(memory), memory.provenance and memory.provenance.commit):
                checked.checks[memory.id] = checked.checks.get(memory.id, StalenessCheck("", (), True))._replace(
                    landed=True
                )
        if msgspec.json.encode(tied) != before:
            file.write(tied)
        return checked

    def _tie(self, memory: Memory, tip: Tip) -> _Tied | None:
        """None while its commit has not been fetched. One that names no commit of this repository goes by its time."""
        moment, origin = memory.last_affirmed
        is_ours = origin and origin.repository in self._errand.names
        named = origin.commit if origin and is_ours and origin.commit and origin.commit.isalnum() else None
        which = (
            [f"{named}^{{commit}}"]
            if named
            else ["--first-parent", f"--before={int(moment.timestamp())} +0000", tip.commit]
        )
        if not (found := self._commit(*which)):
            return None
        checkout = (
            find_checkout(origin.cwd) if origin and is_ours and origin.cwd and os.path.isdir(origin.cwd) else None
        )
        is_fresh = time.time() - moment.timestamp() < _FRESH_SECONDS
        worktree = self._worktree(checkout.root) if checkout and is_fresh else None
        folder = (
            os.path.relpath(origin.cwd, checkout.root).replace(os.sep, "/")
            if checkout and origin and origin.cwd
            else ""
        )
        commit, its_time = found.split()
        then = RepositoryAtWrite(self._tree(commit), worktree, moment.timestamp(), folder)
        return _Tied(memory.staleness_basis, commit, int(its_time), code_references(names_in(memory), then))

    def _find_commit(self, *which: str) -> str | None:
        return self._git.line("log", "-1", "--format=%H %ct", *which, "--")

    def _faults(self, tied: _Tied, tip: Tip) -> tuple[str, ...]:
        tip = self._branches.tip_containing(tied.commit, tip) if tied.ties else tip
        # A clone that is behind the memory has nothing to say of it.
        if not tied.ties or not (tip.time > tied.time or self._branches.contains(tip.commit, tied.commit)):
            return ()
        now = (tip.branch == self._branches.checked_out and self._worktree(self._root)) or self._tree(tip.commit)

        def was_committed(tie: CodeReference) -> bool:
            search = ["--", f":(literal){tie.path}"] if tie.sort == "file" else [f"-S{tie.name}", "--"]
            return bool(self._git.line("log", "-1", "--format=%H", f"{tied.commit}..{tip.commit}", *search))

        def before() -> Tree:
            """Its commit may have been pruned since."""
            return self._tree(tied.commit if self._commit(tied.commit) else tip.commit)

        for tie in tied.ties:
            update_verdict(tie, now, before, was_committed)
        return tuple(sanitize(tie.fault) for tie in tied.ties if tie.fault)


def _branch_of(memory: Memory) -> str | None:
    if scopes.kind_of(memory.scope) == "branch":
        return memory.scope.split("::")[2]
    origin = memory.last_affirmed[1]
    return origin.branch if origin else None


def _worktree_at(root: str) -> Worktree | None:
    git = Git(Path(root))
    commit = git.line("rev-parse", "--verify", "--quiet", "HEAD")
    return Worktree(git, commit, root) if commit else None


def answer(task: CheckRepository) -> Checked:
    try:
        return _check(task)
    except (LoreError, GitFailed, OSError) as error:
        raise Unavailable(sanitize(str(error))[:300]) from None


def _check(errand: CheckRepository) -> Checked:
    with contextlib.closing(database.connect(Path(os.fsdecode(errand.index)))) as db:
        rows = Rows(db)
        branches = tuple(its for its in errand.scopes if scopes.kind_of(its) == "branch")
        everything = functools.partial(Selection, reaches=errand.reaches, now=time.time())
        naming = [
            its.memory()
            for its in rows.select(everything(scopes=errand.scopes, naming_code=True), limit=_MOST_MEMORIES)
        ]
        on_branches = [
            its.memory() for its in rows.select(everything(scopes=branches, unasked=True), limit=_MOST_MEMORIES)
        ]
    # A repository's own memory files are each worktree's.
    own = [
        its
        for its in naming
        if its.store != REPO or (its.provenance and its.provenance.cwd) == os.fsdecode(errand.root)
    ]
    return Checker(errand).check(own, [its for its in on_branches if its.store != REPO])
