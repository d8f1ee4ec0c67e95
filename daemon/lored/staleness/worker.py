"""The worker that compares a repository's memories with its code."""

import contextlib
import functools
import os
import time
from collections.abc import Iterable, Iterator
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
from lored.staleness.trees import CommitFiles, WorktreeFiles
from lored.system.git import Git, GitFailed
from lored.system.repositories import checkout_at, find_checkout

_MOST_MEMORIES = 5_000
# After this long, memories whose code references are not recorded yet are left for the next round.
_RECORDING_SECONDS = 20.0
# For this long after a memory is written, the worktree may still have the files as they were then.
_FRESH_SECONDS = 7 * 86_400


class _Baseline(msgspec.Struct, array_like=True):
    """The code that a memory named when it was written, with the commit of that moment and that commit's time."""

    # The memory's `staleness_basis` at the time. When that changes, the baseline is recorded anew.
    basis: str
    commit: str
    time: int
    references: list[CodeReference]


class _Checker:
    def __init__(self, task: CheckRepository) -> None:
        self._task = task
        self._root = os.fsdecode(task.root)
        self._git = Git(Path(self._root))
        checkout = checkout_at(self._root)
        self._branches = Branches(self._git, checkout.branch if checkout else None)
        self._tree = functools.lru_cache(maxsize=8)(functools.partial(CommitFiles, self._git))
        self._worktree = functools.cache(_worktree_at)
        self._commit = functools.cache(self._find_commit)

    def check(self, naming_code: Iterable[Memory], on_branches: Iterable[Memory]) -> Checked:
        file = StateFile(Path(os.fsdecode(self._task.references_file)), dict[str, _Baseline])
        stored = file.read_if_possible() or {}
        # Checking changes the references in place, so their stored form is taken first.
        stored_json = msgspec.json.encode(stored)
        baselines, checked = dict[str, _Baseline](), Checked()
        deadline = time.monotonic() + _RECORDING_SECONDS
        for memory in naming_code:
            if not (tip := self._branches.comparison_tip(_branch_of(memory))):
                continue
            baseline = stored.get(memory.id)
            if not baseline or baseline.basis != memory.staleness_basis:
                checked.more |= time.monotonic() > deadline
                baseline = None if checked.more else self._record(memory, tip)
            if baseline:
                baselines[memory.id] = baseline
                if faults := self._faults(baseline, tip):
                    checked.checks[memory.id] = StalenessCheck(baseline.basis, faults, landed=False)
        for memory in on_branches:
            if self._branches.is_merged(_branch_of(memory), memory.provenance and memory.provenance.commit):
                check = checked.checks.get(memory.id, StalenessCheck("", (), landed=False))
                checked.checks[memory.id] = check._replace(landed=True)
        if msgspec.json.encode(baselines) != stored_json:
            file.write(baselines)
        return checked

    def _record(self, memory: Memory, tip: Tip) -> _Baseline | None:
        """Make a memory's baseline, or return None if its commit has not been fetched yet."""
        moment, origin = memory.last_affirmed
        if origin and origin.repository not in self._task.names:
            origin = None
        if origin and origin.commit and origin.commit.isalnum():
            commit_and_time = self._commit(f"{origin.commit}^{{commit}}")
        else:
            commit_and_time = self._commit("--first-parent", f"--before={int(moment.timestamp())} +0000", tip.commit)
        if not commit_and_time:
            return None
        worktree, folder = None, ""
        if origin and origin.cwd and os.path.isdir(origin.cwd) and (checkout := find_checkout(origin.cwd)):
            folder = os.path.relpath(origin.cwd, checkout.root).replace(os.sep, "/")
            if time.time() - moment.timestamp() < _FRESH_SECONDS:
                worktree = self._worktree(checkout.root)
        commit, commit_time = commit_and_time.split()
        then = RepositoryAtWrite(self._tree(commit), worktree, moment.timestamp(), folder)
        return _Baseline(memory.staleness_basis, commit, int(commit_time), code_references(names_in(memory), then))

    def _find_commit(self, *arguments: str) -> str | None:
        return self._git.line("log", "-1", "--format=%H %ct", *arguments, "--")

    def _faults(self, baseline: _Baseline, tip: Tip) -> tuple[str, ...]:
        if not baseline.references:
            return ()
        tip = self._branches.tip_containing(baseline.commit, tip)
        # A clone that is behind the memory's commit cannot tell whether the memory is stale.
        if not (tip.time > baseline.time or self._branches.contains(tip.commit, baseline.commit)):
            return ()
        worktree = self._worktree(self._root) if tip.branch == self._branches.checked_out else None
        now = worktree or self._tree(tip.commit)

        def was_committed(reference: CodeReference) -> bool:
            is_file = reference.sort == "file"
            search = ["--", f":(literal){reference.path}"] if is_file else [f"-S{reference.name}", "--"]
            return bool(self._git.line("log", "-1", "--format=%H", f"{baseline.commit}..{tip.commit}", *search))

        def before() -> CommitFiles:
            # Git may have pruned the baseline's commit since.
            return self._tree(baseline.commit if self._commit(baseline.commit) else tip.commit)

        for reference in baseline.references:
            update_verdict(reference, now, before, was_committed)
        return tuple(sanitize(reference.fault) for reference in baseline.references if reference.fault)


def _branch_of(memory: Memory) -> str | None:
    if scopes.kind_of(memory.scope) == "branch":
        return memory.scope.split("::")[2]
    origin = memory.last_affirmed[1]
    return origin.branch if origin else None


def _worktree_at(root: str) -> WorktreeFiles | None:
    git = Git(Path(root))
    commit = git.line("rev-parse", "--verify", "--quiet", "HEAD")
    return WorktreeFiles(git, commit, root) if commit else None


def answer(task: CheckRepository) -> Checked:
    def is_for_this_worktree(memory: Memory) -> bool:
        # Each worktree has its own copy of a repository's memory files.
        return memory.store != REPO or (memory.provenance and memory.provenance.cwd) == os.fsdecode(task.root)

    selection = functools.partial(Selection, reaches=task.reaches, now=time.time())
    branches = tuple(scope for scope in task.scopes if scopes.kind_of(scope) == "branch")
    try:
        naming_code = filter(is_for_this_worktree, _select(task, selection(scopes=task.scopes, naming_code=True)))
        on_branches = _select(task, selection(scopes=branches, unasked=True))
        return _Checker(task).check(naming_code, (memory for memory in on_branches if memory.store != REPO))
    except (LoreError, GitFailed, OSError) as error:
        raise Unavailable(sanitize(str(error))[:300]) from None


def _select(task: CheckRepository, selection: Selection) -> Iterator[Memory]:
    """The memories are decoded one at a time, since thousands of them would take several times their stored size."""
    with contextlib.closing(database.connect(Path(os.fsdecode(task.index_folder)))) as db:
        return (row.memory() for row in Rows(db).select(selection, limit=_MOST_MEMORIES))
