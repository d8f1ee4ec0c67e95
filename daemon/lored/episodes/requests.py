"""What the daemon asks of the episode worker."""

from msgspec import Struct

from lored.runtime.tasks import Task

# The owner of every session's episodes. Commits are owned by a `Worktree`'s keys.
SESSIONS = "sessions"
# How many of the default branch's newest commits are read, and how many more of a trusted repository's other branch.
MOST_COMMITS = 20_000
MOST_BRANCH_COMMITS = 500


class Worktree(Struct, frozen=True):
    """A worktree whose history is read."""

    root: str
    scope: str
    branch: str | None
    # The key of the default branch's commits, which a clone's worktrees share. It changes with the exclusions.
    default_key: str
    # The key of the other commits that are checked out here. Empty if the repository is not trusted.
    branch_key: str
    # This changes whenever the history may have.
    state: str


class ReadSessions(Task[bool], frozen=True):
    """Bring the sessions' episodes up to date for a while, and answer whether more remain."""


class ReadCommits(Task[int], frozen=True):
    """Read a batch of the newest commits that the index lacks, and answer how many remain."""

    worktree: Worktree


class ForgetWorktree(Task[None], frozen=True):
    root: str
