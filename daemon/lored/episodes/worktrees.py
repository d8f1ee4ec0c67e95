"""The worktrees whose history is read, and how to tell without running git that it may have changed."""

import os
from datetime import UTC, datetime

from msgspec import Struct

from lored.model.entries import derive_id
from lored.runtime.runtime import Runtime
from lored.system.config.layers import Config
from lored.system.config.workdirs import Workdir, workdir_of
from lored.writer.provenance import recordable

# Git changes one of these whenever it moves a branch that may be the default one.
_REFS = ("refs/heads", "refs/remotes/origin", "packed-refs", "reftable", "shallow")


class Worktree(Struct, frozen=True):
    root: str
    scope: str
    branch: str | None
    # The owner, in the index, of the default branch's commits, which a clone's worktrees share. It changes with the
    # setting `exclude`, so that what was read before is hidden at once.
    default_key: str
    # The owner of the other commits that are checked out here. Empty if the repository is not trusted.
    branch_key: str
    # This changes whenever the history may have. The index has it empty until all the commits have been read.
    state: str


def worktree_at(runtime: Runtime, workdir: Workdir, config: Config, scope: str) -> Worktree | None:
    """Describe a folder's worktree as it is now. None if it has none, or its history may not be read."""
    checkout, settings = workdir.checkout, config.settings
    if not checkout or recordable(checkout.root) != checkout.root or config.doubtful:
        return None
    if settings.mode == "off" or not settings.commits or not (commit := checkout.commit):
        return None
    identity, branch = workdir.identity, recordable(checkout.branch)
    default_key = derive_id(ascii([identity, scope, settings.exclude]), digits=16)
    is_trusted = runtime.trust.covers(*identity)
    branch_key = derive_id(default_key, checkout.root, branch or "", digits=16) if is_trusted else ""
    # The switches change when Lore sees that a subfolder is off. The day is there for one that it has not yet seen.
    watched = [*(f"{checkout.common_dir}/{name}" for name in _REFS), str(runtime.home.state / "switches.json")]
    state = ascii([commit, checkout.fetched, *map(_changed_at, watched), datetime.now(UTC).date().isoformat()])
    return Worktree(checkout.root, scope, branch, default_key, branch_key, state)


def as_it_is_now(runtime: Runtime, worktree: Worktree) -> Worktree | None:
    now = worktree_at(runtime, workdir_of(worktree.root), runtime.config(worktree.root), worktree.scope)
    return now if now and now.root == worktree.root else None


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
