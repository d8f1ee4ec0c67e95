"""Which branch a memory is compared with, and whether a branch has been merged."""

import functools
import itertools
import os
from typing import NamedTuple

from lored.repo_files.vetting import default_branches
from lored.system.git import Git


class Tip(NamedTuple):
    branch: str
    commit: str
    time: int


class Branches:
    """Names are in lower case, as in a scope."""

    def __init__(self, git: Git, checked_out: str | None) -> None:
        self._git, self.checked_out = git, checked_out and checked_out.lower()
        listed = git.run(
            "for-each-ref",
            "--format=%(refname) %(objectname) %(committerdate:unix)",
            "refs/remotes/origin",
            "refs/remotes/upstream",
            "refs/heads",
        )
        rows = (row.split(" ") for row in os.fsdecode(listed).split("\n") if row)
        refs = {
            ref: Tip(ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1].lower(), commit, int(time or 0))
            for ref, commit, time in rows
        }
        # A local branch takes the place of a remote's.
        self._tips = {tip.branch: tip for ref, tip in sorted(refs.items(), reverse=True)}
        self._defaults = [refs[ref] for ref in default_branches(git) if ref in refs]
        self.is_merged = functools.cache(self._is_merged)
        self.contains = functools.cache(self._contains)

    def line_of(self, branch: str | None) -> Tip | None:
        """A branch while work goes on there, and after that the default one. Never merely what is checked out."""
        own = self._tips.get((branch or "").lower())
        default = max(self._defaults, key=lambda tip: tip.time, default=None)
        if default and default.branch == self.checked_out:
            default = self._tips[default.branch]
        if not (own and default):
            return own or default or self._tips.get(self.checked_out or "")
        if own.branch == self.checked_out:
            return own
        is_over = (
            own.branch == default.branch
            or self.contains(default.commit, own.commit)
            or self.is_merged(own.branch, None)
        )
        return default if is_over else own

    def _contains(self, tip: str, commit: str) -> bool:
        return self._git.line("merge-base", "--is-ancestor", commit, tip) is not None

    def _is_merged(self, branch: str, known: str | None) -> bool:
        """`known` is a commit that the branch was at, in case nothing else is left of it."""
        if any(branch == its.branch for its in self._defaults):
            return False
        tip = self._tips[branch].commit if branch in self._tips else self._left_at.get(branch, known)
        if not tip or not self._git.line("rev-parse", "--verify", "--quiet", f"{tip}^{{commit}}"):
            return False
        return any(
            self._has_own_work(branch, tip, its.commit)
            if self.contains(its.commit, tip)
            else self._is_copied(tip, its.commit)
            for its in self._defaults
        )

    def _has_own_work(self, branch: str, tip: str, default: str) -> bool:
        """A branch that has only just been made is in the default branch too."""
        line = self._git.line("rev-list", "--first-parent", "--parents", f"{tip}..{default}") or ""
        if line and line.split("\n")[-1].split()[1:2] != [tip]:
            return True
        return branch in self._committed_on

    def _is_copied(self, tip: str, default: str) -> bool:
        """By a squash or a rebase: the default branch has had each file as the branch left it, its whole patch, or
        each of its patches."""
        if not (fork := self._git.line("merge-base", tip, default)):
            return False
        raw = ("--raw", "--no-abbrev", "--no-renames", "--format=")
        changes = (
            self._git.line("diff-tree", "-r", *raw, fork, tip),
            self._git.line("log", *raw, "-2000", f"{fork}..{default}"),
        )
        own, theirs = (
            {row.split(" ", 3)[-1].replace(" A\t", " M\t") for row in (its or "").split("\n") if row} for its in changes
        )
        patches = self._git.line("cherry", default, tip) or "+"
        if not own or own <= theirs or "+" not in patches:
            return bool(own)
        bare = ("-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color")
        squashed = self._patch_ids(
            b"commit %b\n\n%b" % (tip.encode(), self._git.run("diff-tree", "-r", *bare, fork, tip))
        )
        return bool(
            squashed & self._patch_ids(self._git.run("log", *bare, "--format=commit %H", "-200", f"{fork}..{default}"))
        )

    def _patch_ids(self, patches: bytes) -> set[bytes]:
        return set(self._git.run("patch-id", "--stable", stdin=patches).split()[::2])

    def holding(self, commit: str, tip: Tip) -> Tip:
        """Work that has not reached `tip` may be where features gather, or on the branch that is checked out."""
        others = filter(None, map(self._tips.get, ("develop", "dev", self.checked_out or "")))
        return next((its for its in (tip, *others) if self.contains(its.commit, commit)), tip)

    @functools.cached_property
    def _moves(self) -> list[tuple[str, str]]:
        """What HEAD has done in this worktree, oldest first: each commit, and how it got there."""
        log = self._git.line("log", "--walk-reflogs", "--format=%H %gs", "-2000", "HEAD") or ""
        return [(row[: row.find(" ")], row.partition(" ")[2].lower()) for row in reversed(log.split("\n")) if row]

    @functools.cached_property
    def _left_at(self) -> dict[str, str]:
        pairs = itertools.pairwise(self._moves)
        return {
            move.split()[3]: commit for (commit, _), (_, move) in pairs if move.startswith("checkout: moving from ")
        }

    @functools.cached_property
    def _committed_on(self) -> set[str]:
        branches, current = set[str](), ""
        for _, move in self._moves:
            current = move.split()[-1] if move.startswith("checkout: ") else current
            branches |= {current} if move.startswith("commit") else set()
        return branches
