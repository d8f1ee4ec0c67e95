"""Finding the memory and rule files that came from a stranger's branch, such as a pull request, and are not trusted.

An author's name proves nothing, since anyone can write any. A file is trusted if the default branch has it, or had it
where this branch forked, or if it was committed in this very clone, or is in no commit that has come from elsewhere.
"""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lored.index.terms import fold
from lored.system.git import Git

_REMOTE_HEADS = ("refs/remotes/origin/HEAD", "refs/remotes/upstream/HEAD")
_RAW_CHANGE = re.compile(r":\d+ \d+ \w+ (\w+) \w\0([^\0]+)\0")
_USUAL_BRANCHES = ("main", "master", "trunk")


def strangers_files(
    root: Path, blob_ids: dict[str, str], within: Sequence[str], *, may_move: bool = True
) -> dict[str, str]:
    """Return the blob id of each untrusted file. Both this and `blob_ids`, the files on disk, go by folded path.

    `within` names the folders and files, from the root, that the files are among. Unless they `may_move`, a trusted
    text counts only at its own path, as it must for a rule file, whose path says where it applies.
    """

    def identity(path: str, id_: str) -> tuple[str, str]:
        return "" if may_move else fold(path), id_

    git = Git(root, {"GIT_LITERAL_PATHSPECS": "1"})
    git.run("rev-parse", "--git-dir")  # Raises if git cannot use the repository, which must not pass for an empty one.
    if git.line("rev-parse", "--verify", "--quiet", "HEAD") is None:
        return {}
    suspects = _files_of(git, "HEAD", within)
    # A merge that is not committed yet, or a reset, leaves a stranger's files looking like new ones.
    if uncommitted := {path: id_ for path, id_ in blob_ids.items() if suspects.get(path) != id_}:
        fetched = {identity(*file) for commit in _other_commits(git) for file in _files_of(git, commit, within).items()}
        suspects |= {path: id_ for path, id_ in uncommitted.items() if identity(path, id_) in fetched}
    sources = _trusted_files(git, within)
    while suspects and (files := next(sources, None)) is not None:
        trusted = {identity(*file) for file in files}
        suspects = {path: id_ for path, id_ in suspects.items() if identity(path, id_) not in trusted}
    return suspects


def _trusted_files(git: Git, within: Sequence[str]) -> Iterator[set[tuple[str, str]]]:
    """Yield the trusted paths and blob ids one source at a time, so that git is run no more often than needed."""
    for branch in default_branches(git):
        for commit in filter(None, (branch, git.line("merge-base", "HEAD", branch))):
            yield {(path, file.id) for path, file in git.tree(commit, *within).items()}
    yield _committed_here(git, within)


def _files_of(git: Git, commit: str, within: Sequence[str]) -> dict[str, str]:
    # On many disks a commit's `.LORE` or `agents.md` is checked out over the file with the usual letter case.
    wanted = {fold(path) for path in within}
    names = os.fsdecode(git.run("ls-tree", "-z", "--name-only", commit)).split("\0")
    tops = [name for name in names if fold(name) in {path.partition("/")[0] for path in wanted}]
    files = {fold(path): file.id for path, file in git.tree(commit, *tops).items()} if tops else {}
    return {path: id_ for path, id_ in files.items() if path in wanted or path.partition("/")[0] in wanted}


def _other_commits(git: Git) -> set[str]:
    newest = git.line("for-each-ref", "--sort=-committerdate", "--count=10", "--format=%(objectname)", "refs/remotes")
    heads = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "ORIG_HEAD", "FETCH_HEAD")
    commits = (git.line("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") for name in heads)
    return {*(newest or "").split(), *filter(None, commits)}


def _committed_here(git: Git, within: Sequence[str]) -> set[tuple[str, str]]:
    """The paths and blob ids that this clone's own commits added. Of an amended commit, only the amendment counts."""
    raw = ("--raw", "-z", "--no-abbrev", "--no-renames")
    own = ("--walk-reflogs", "--grep-reflog=^commit:", "--grep-reflog=^commit (initial)", "--format=", "--root")
    diffs = git.attempt("log", *own, *raw, "--all", "HEAD", "--", *within)[1]
    reflog = (git.line("log", "--walk-reflogs", "--format=%H %gs", "-500", "HEAD") or "").splitlines()
    for after, before in itertools.pairwise(reflog):
        if after.partition(" ")[2].startswith("commit (amend)"):
            diffs += git.attempt("diff-tree", "-r", *raw, before.split()[0], after.split()[0], "--", *within)[1]
    return {(path, id_) for id_, path in _RAW_CHANGE.findall(diffs.decode(errors="replace"))}


def default_branches(git: Git) -> list[str]:
    """The remote's default branch, and the local one of that name unless it tracks a fork, as a pull request's may."""
    rows = git.run(
        "for-each-ref",
        "--format=%(refname) %(symref) %(upstream) %(upstream:remotename)",
        "refs/heads",
        "refs/remotes/origin",
        "refs/remotes/upstream",
    )
    refs = {name: rest for name, *rest in (row.split(" ") for row in rows.decode(errors="replace").splitlines())}
    remote = [refs[name][0] for name in _REMOTE_HEADS if name in refs and refs[name][0] in refs]
    remote = remote or [ref for name in _USUAL_BRANCHES if (ref := f"refs/remotes/origin/{name}") in refs][:1]
    local = (f"refs/heads/{name}" for name in [ref.split("/", 3)[3] for ref in remote] or _USUAL_BRANCHES)
    return remote + [ref for ref in local if ref in refs and refs[ref][2] in ("", "origin", "upstream")]
