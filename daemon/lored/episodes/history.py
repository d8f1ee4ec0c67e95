"""Asking git for a worktree's commits. Only the episode worker does this."""

from collections.abc import Sequence
from pathlib import Path

from lored.episodes.from_commits import Commit, reverted_ids
from lored.learning.continuing import TRUNKS
from lored.repo_files.vetting import default_branches
from lored.system.config.subfolders import Exclusions
from lored.system.git import Git

# A reverted merge stands for at most this many of the commits that it brought.
_MOST_MERGED = 10


class History:
    def __init__(self, root: str, exclusions: Exclusions) -> None:
        self._git = Git(Path(root))
        self._exclusions = exclusions
        self._defaults = default_branches(self._git) or self._other_defaults()
        # A shallow clone's oldest commits lack their parents, so git cannot say what they changed.
        shallow = Path(root, self._git.line("rev-parse", "--git-path", "shallow") or "")
        self._cut_off = set(shallow.read_text().split()) if shallow.is_file() else set()

    def of_default_branch(self, most: int) -> list[str]:
        return self._ids(most, *self._defaults) if self._defaults else []

    def beyond_default_branch(self, most: int) -> list[str]:
        return self._ids(most, "HEAD", "--not", *self._defaults)

    def read(self, ids: Sequence[str]) -> list[Commit]:
        """Read commits by their whole ids. This needs no file's content, which a partial clone may lack."""
        if not ids:
            return []
        options = ("--stdin", "-r", "-z", "--root", "--always", "--name-only", "--no-renames", "--encoding=UTF-8")
        output = self._git.run("diff-tree", *options, "--format=%x00%H %ct %B", stdin="\n".join([*ids, ""]).encode())
        commits = []
        # A zero byte ends the message and each path, and one more begins each commit. A line break precedes the paths.
        for record in output.decode(errors="replace").strip("\0").split("\0\0"):
            header, _, paths = record.partition("\0")
            id_, seconds, message = header.split(" ", 2)
            files = paths.removeprefix("\n").split("\0") if paths else []
            commits.append(Commit(id_, int(seconds or 0), message, files))
        return commits

    def is_excluded(self, commit: Commit) -> bool:
        return any(map(self._exclusions.cover, commit.files))

    def reverted_by(self, commit: Commit) -> list[Commit]:
        """The commits that one says it reverts, and for a merge among them the commits that it brought.

        Only a commit in the revert's own history counts. A squashed branch may name one that was never merged.
        """
        ids = []
        for name in reverted_ids(commit):
            id_ = self._git.line("merge-base", name, commit.id)
            if id_ and id_.startswith(name):
                is_merge = self._git.line("rev-parse", "--verify", "--quiet", f"{id_}^2")
                ids += [id_, *(self._ids(_MOST_MERGED, f"{id_}^..{id_}") if is_merge else ())]
        return [original for original in self.read(ids) if not self.is_excluded(original)]

    def _ids(self, most: int, *revisions: str) -> list[str]:
        """The newest commits, newest first. A merge is left out, since its own commits say what was done."""
        listed = self._git.run("rev-list", "--no-merges", "--date-order", f"--max-count={most}", *revisions, "--")
        return [id_ for id_ in listed.decode().split() if id_ not in self._cut_off]

    def _other_defaults(self) -> list[str]:
        """The default branch where the remote is not called `origin`, or the branch is not called `main` or so."""
        refs = (self._git.line("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes") or "").split()
        remotes = (self._git.line("remote") or "").split()
        if len(remotes) == 1 and f"refs/remotes/{remotes[0]}/HEAD" in refs:
            return [f"refs/remotes/{remotes[0]}/HEAD"]
        trunks = [f"refs/heads/{name}" for name in TRUNKS if f"refs/heads/{name}" in refs]
        return trunks[:1] or (refs if len(refs) == 1 and not remotes else [])
