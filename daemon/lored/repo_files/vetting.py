"""Telling the memory files that a stranger's branch has brought from those of the repository and of the user.

An author's name proves nothing, since anyone can write any. A file counts if the default branch has it, or had it where
this branch forked, or if it was committed in this very clone, or is in no commit that has come from elsewhere.
"""

import itertools
import os
from pathlib import Path

from lored.index.terms import fold
from lored.repo_files.folder import FOLDERS
from lored.system.git import Git

_DEFAULTS = ("refs/remotes/origin/HEAD", "refs/remotes/upstream/HEAD")
_USUAL = ("main", "master", "trunk")


def strangers(root: Path, contents: dict[str, str]) -> dict[str, str]:
    """Git's id for each such file, by its path in any letter case. `contents` has the ids of the files as they are."""
    git = Git(root)
    git.run("rev-parse", "--git-dir")
    if git.line("rev-parse", "--verify", "--quiet", "HEAD") is None:
        return {}
    unknown = _files_of(git, "HEAD")
    # A merge that is not committed yet, or a reset, leaves a stranger's files looking like new ones.
    if uncommitted := {path: id_ for path, id_ in contents.items() if unknown.get(path) != id_}:
        fetched = {id_ for commit in _other_commits(git) for id_ in _files_of(git, commit).values()}
        unknown |= {path: id_ for path, id_ in uncommitted.items() if id_ in fetched}
    for commit in default_branches(git) if unknown else ():
        for its in filter(None, (commit, git.line("merge-base", "HEAD", commit))):
            known = {file.id for file in git.tree(its, *FOLDERS).values()}
            if not (unknown := {path: id_ for path, id_ in unknown.items() if id_ not in known}):
                return {}
    known = _made_here(git) if unknown else set()
    return {path: id_ for path, id_ in unknown.items() if id_ not in known}


def _files_of(git: Git, commit: str) -> dict[str, str]:
    names = os.fsdecode(git.run("ls-tree", "-z", "--name-only", commit)).split("\0")
    tops = [name for name in names if fold(name) in FOLDERS]
    return {fold(path): file.id for path, file in git.tree(commit, *tops).items()} if tops else {}


def _other_commits(git: Git) -> set[str]:
    newest = git.line("for-each-ref", "--sort=-committerdate", "--count=10", "--format=%(objectname)", "refs/remotes")
    passing = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "ORIG_HEAD", "FETCH_HEAD")
    commits = (git.line("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") for name in passing)
    return {*(newest or "").split(), *filter(None, commits)}


def _made_here(git: Git) -> set[str]:
    """To amend a commit makes only what the amendment changes."""
    raw = ("--raw", "--no-abbrev", "--no-renames")
    plain = ("--walk-reflogs", "--grep-reflog=^commit:", "--grep-reflog=^commit (initial)", "--format=", "--root")
    listed = git.attempt("log", *plain, *raw, "--all", "HEAD", "--", *FOLDERS)[1]
    moves = (git.line("log", "--walk-reflogs", "--format=%H %gs", "-500", "HEAD") or "").splitlines()
    for after, before in itertools.pairwise(moves):
        if after.partition(" ")[2].startswith("commit (amend)"):
            listed += git.attempt("diff-tree", "-r", *raw, before.split()[0], after.split()[0], "--", *FOLDERS)[1]
    return {row.split()[3] for row in listed.decode(errors="replace").split("\n") if row.startswith(":")}


def default_branches(git: Git) -> list[str]:
    """The remote's, and a local one of that name unless it follows another remote's, as a pull request's may."""
    rows = git.run(
        "for-each-ref",
        "--format=%(refname) %(symref) %(upstream) %(upstream:remotename)",
        "refs/heads",
        "refs/remotes/origin",
        "refs/remotes/upstream",
    )
    refs = {name: rest for name, *rest in (row.split(" ") for row in rows.decode(errors="replace").splitlines())}
    remote = [refs[name][0] for name in _DEFAULTS if name in refs and refs[name][0] in refs]
    remote = remote or [ref for name in _USUAL if (ref := f"refs/remotes/origin/{name}") in refs][:1]
    local = (f"refs/heads/{name}" for name in [ref.split("/", 3)[3] for ref in remote] or _USUAL)
    return remote + [ref for ref in local if ref in refs and refs[ref][2] in ("", "origin", "upstream")]
