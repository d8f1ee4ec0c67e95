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
    """A clone's local and remote branches. Their names are in lower case, as in a scope."""

    def __init__(self, git: Git, checked_out: str | None) -> None:
        self._git = git
        self.checked_out = checked_out.lower() if checked_out else None
        prefixes = ("refs/remotes/origin", "refs/remotes/upstream", "refs/heads")
        listing = git.run("for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix)", *prefixes)
        rows = (row.split(" ") for row in os.fsdecode(listing).split("\n") if row)
        refs = {
            ref: Tip(ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1].lower(), commit, int(time or 0))
            for ref, commit, time in rows
        }
        # A local branch takes the place of a remote's.
        self._tips = {tip.branch: tip for ref, tip in sorted(refs.items(), reverse=True)}
        self._defaults = [refs[ref] for ref in default_branches(git) if ref in refs]
        self.is_merged = functools.cache(self._is_merged)
        self.contains = functools.cache(self._contains)

    def comparison_tip(self, branch: str | None) -> Tip | None:
        """Return the tip to compare a branch's memories with: its own while work goes on there, then the default's.

        Another branch that happens to be checked out is used only if neither exists.
        """
        own = self._tips.get((branch or "").lower())
        default = max(self._defaults, key=lambda tip: tip.time, default=None)
        if default and default.branch == self.checked_out:
            default = self._tips[default.branch]
        if not (own and default):
            return own or default or self._tips.get(self.checked_out or "")
        if own.branch == self.checked_out:
            return own
        is_finished = (
            own.branch == default.branch
            or self.contains(default.commit, own.commit)
            or self.is_merged(own.branch, None)
        )
        return default if is_finished else own

    def _contains(self, tip: str, commit: str) -> bool:
        return self._git.line("merge-base", "--is-ancestor", commit, tip) is not None

    def _is_merged(self, branch: str, known_commit: str | None) -> bool:
        """Whether a branch's work is in a default branch. `known_commit` stands in for a tip that git has forgotten."""
        if any(branch == default.branch for default in self._defaults):
            return False
        tip = self._tips[branch].commit if branch in self._tips else self._last_commits.get(branch, known_commit)
        if not tip or not self._git.line("rev-parse", "--verify", "--quiet", f"{tip}^{{commit}}"):
            return False
        return any(
            self._has_own_work(branch, tip, default.commit)
            if self.contains(default.commit, tip)
            else self._is_squashed_or_rebased(tip, default.commit)
            for default in self._defaults
        )

    def _has_own_work(self, branch: str, tip: str, default: str) -> bool:
        """Whether a branch whose tip is in the default branch had commits of its own, and is not merely new."""
        later_commits = self._git.line("rev-list", "--first-parent", "--parents", f"{tip}..{default}")
        # A tip that is not on the default branch's first-parent line came in through a merge commit.
        if later_commits and later_commits.split("\n")[-1].split()[1:2] != [tip]:
            return True
        return branch in self._committed_on

    def _is_squashed_or_rebased(self, tip: str, default: str) -> bool:
        """Whether the default branch has had the branch's final files, or its patches, one by one or squashed."""
        if not (fork := self._git.line("merge-base", tip, default)):
            return False
        if not (own_files := self._file_versions("diff-tree", "-r", fork, tip)):
            return False
        if own_files <= self._file_versions("log", "-2000", f"{fork}..{default}"):
            return True
        # `git cherry` puts a plus before each commit whose patch the default branch lacks.
        cherry = self._git.line("cherry", default, tip)
        if cherry and "+" not in cherry:
            return True
        options = ("-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color")
        squashed = b"commit %b\n\n%b" % (tip.encode(), self._git.run("diff-tree", "-r", *options, fork, tip))
        default_patches = self._git.run("log", *options, "--format=commit %H", "-200", f"{fork}..{default}")
        return bool(self._patch_ids(squashed) & self._patch_ids(default_patches))

    def _file_versions(self, command: str, *arguments: str) -> set[str]:
        """Return the new id and the path of each change that a git command lists. Adding counts as modifying."""
        changes = self._git.line(command, "--raw", "--no-abbrev", "--no-renames", "--format=", *arguments) or ""
        return {row.split(" ", 3)[-1].replace(" A\t", " M\t") for row in changes.split("\n") if row}

    def _patch_ids(self, patches: bytes) -> set[bytes]:
        return set(self._git.run("patch-id", "--stable", stdin=patches).split()[::2])

    def tip_containing(self, commit: str, tip: Tip) -> Tip:
        """Return the first of `tip`, develop, dev and the checked-out branch that has the commit, or else `tip`."""
        others = filter(None, map(self._tips.get, ("develop", "dev", self.checked_out or "")))
        return next((candidate for candidate in (tip, *others) if self.contains(candidate.commit, commit)), tip)

    @functools.cached_property
    def _reflog(self) -> list[tuple[str, str]]:
        """Each commit that HEAD has been at in this worktree, oldest first, with the action that took it there."""
        log = self._git.line("log", "--walk-reflogs", "--format=%H %gs", "-2000", "HEAD") or ""
        rows = (row.partition(" ") for row in reversed(log.split("\n")) if row)
        return [(commit, action.lower()) for commit, _, action in rows]

    @functools.cached_property
    def _last_commits(self) -> dict[str, str]:
        """For each branch, the commit that it was at when this worktree last switched away from it."""
        return {
            action.split()[3]: commit
            for (commit, _), (_, action) in itertools.pairwise(self._reflog)
            if action.startswith("checkout: moving from ")
        }

    @functools.cached_property
    def _committed_on(self) -> set[str]:
        """The branches on which a commit was made in this worktree."""
        branches = set()
        current = ""
        for _, action in self._reflog:
            if action.startswith("checkout: "):
                current = action.split()[-1]
            elif action.startswith("commit"):
                branches.add(current)
        return branches
