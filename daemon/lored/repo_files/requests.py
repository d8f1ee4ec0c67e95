"""What the daemon asks of the worker that reads memory files, and what that answers."""

from msgspec import Struct

from lored.model.memories import Memory
from lored.runtime.tasks import Task

# The key in `denied` for the worktree as a whole.
WHOLE_WORKTREE = "."


class MemoryFiles(Struct, omit_defaults=True):
    memories: list[Memory] = []
    # The blob ids of the files that came from an untrusted branch (see `vetting`), and wait for `lorectl trust`.
    waiting: list[str] = []
    faults: list[str] = []
    # What the daemon is not permitted to read, by its path from the root, each with the cause.
    denied: dict[str, str] = {}
    # For rule files: what gives no rule and why, and the paths whose change calls for another reading.
    left_out: list[str] = []
    watched: list[str] = []


class ReadMemoryFiles(Task[MemoryFiles], frozen=True):
    root: bytes
    # The repository's scope, and then its former names.
    scopes: list[str]
    # The blob ids of the files that `lorectl trust` has vouched for.
    vouched: list[str]


class ReadRuleFiles(Task[MemoryFiles], frozen=True):
    home: str
    root: bytes
    scope: str
    vouched: list[str]
