"""What the daemon asks of the worker that reads memory files, and what that answers."""

from msgspec import Struct

from lored.model.memories import Memory
from lored.runtime.tasks import Task

# The root's own path from the root.
WHOLE_WORKTREE = "."


class MemoryFiles(Struct, omit_defaults=True):
    memories: list[Memory] = []
    # Git's ids for those that wait, as a stranger's.
    waiting: list[str] = []
    faults: list[str] = []
    # The files and folders that the system keeps from the daemon, by their paths from the root, each with the cause.
    denied: dict[str, str] = {}


class ReadMemoryFiles(Task[MemoryFiles], frozen=True):
    root: bytes
    # The repository's scope, and then its former names.
    scopes: list[str]
    # Git's ids for the files that `lorectl trust` has vouched for.
    vouched: list[str]
