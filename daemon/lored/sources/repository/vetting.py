"""Telling the memory files that a stranger's branch has brought from those of the repository and of the user.

An author's name proves nothing, since anyone can write any. A file counts if the default branch has it, or had it where
this branch forked, or if it was committed in this very clone, or has never been committed.
"""

import os
from pathlib import Path

from lored.index.terms import fold
from lored.sources.repository.folder import FOLDERS
from lored.system.git import Git

_DEFAULTS = ("refs/remotes/origin/HEAD", "refs/remotes/upstream/HEAD")
_USUAL = ("main", "master", "trunk")


def strangers(root: Path) -> dict[str, str]:
    """Git's id for each such file of the checked-out commit, by its path in any letter case."""
    git = Git(root)
    git.run("rev-parse", "--git-dir")
    if git.line("rev-parse", "--verify", "--quiet", "HEAD") is None:
        return {}
    names = os.fsdecode(git.run("ls-tree", "-z", "--name-only", "HEAD")).split("\0")
    tops = [name for name in names if fold(name) in FOLDERS]
    unknown = {path: file.id for path, file in git.tree("HEAD", *tops).items()} if tops else {}
    for commit in _default_branches(git) if unknown else ():
        for its in filter(None, (commit, git.line("merge-base", "HEAD", commit))):
            known = {file.id for file in git.tree(its, *FOLDERS).values()}
            if not (unknown := {path: id_ for path, id_ in unknown.items() if id_ not in known}):
                return {}
    if unknown:
        made_here = ("--walk-reflogs", "--grep-reflog=^commit", "--format=", "--raw", "--no-abbrev", "--no-renames")
        log = git.attempt("log", *made_here, "--root", "--all", "HEAD", "--", *FOLDERS)[1].decode(errors="replace")
        known = {row.split()[3] for row in log.split("\n") if row.startswith(":")}
        unknown = {path: id_ for path, id_ in unknown.items() if id_ not in known}
    return {fold(path): id_ for path, id_ in unknown.items()}


def _default_branches(git: Git) -> list[str]:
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
