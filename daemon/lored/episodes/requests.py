"""What the daemon asks of the episode worker."""

from lored.episodes.worktrees import Worktree
from lored.runtime.tasks import Task

# The owner of every session's episodes. Commits are owned by a `Worktree`'s keys.
SESSIONS = "sessions"
# How many of the default branch's newest commits are read, and how many more of a trusted repository's other branch.
MOST_COMMITS = 20_000
MOST_BRANCH_COMMITS = 500


class ReadSessions(Task[bool], frozen=True):
    """Bring the sessions' episodes up to date for a while, and answer whether more remain."""


class ReadCommits(Task[int], frozen=True):
    """Read a batch of the newest commits that the index lacks, and answer how many remain."""

    worktree: Worktree


class ForgetWorktree(Task[None], frozen=True):
    root: str
