"""What the daemon asks of a store's git worker, and what the worker answers."""

from typing import Literal

from msgspec import Struct

from lored.runtime.tasks import Task


class Remote(Struct, frozen=True):
    url: str
    kind: Literal["personal", "team"]
    # For how many seconds git may print nothing before the remote counts as unreachable.
    silence: float
    read_only: bool = False
    # Whether the commits that are pushed to it are signed.
    sign: bool = False


class Staged(Struct, frozen=True):
    """A segment's new version, in a temporary file beside it. The daemon renames that file between two writes."""

    name: str
    # The size and modification time of the segment that is to be replaced. None if there is no such file yet.
    stamp: tuple[int, int] | None
    # Whether the new version removes the text of any entry.
    purges: bool

    @property
    def file(self) -> str:
        return f".staged-{self.name}"


class Difference(Struct, frozen=True):
    """What one side has and the other lacks."""

    entries: int = 0
    files: int = 0
    # The first records and files that differ, for `Compare` only. A record maps to its memory's address or its type.
    records: dict[str, str] = {}
    paths: list[str] = []


class GitReport(Struct, omit_defaults=True):
    staged: list[Staged] = []
    # The store or the remote changed meanwhile, and the step has to be done again.
    again: bool = False
    # A digest of the files' sizes and times as they were committed. None if the step makes no commit.
    fingerprint: str | None = None
    # The files that a commit has left out, each with the reason.
    held_back: dict[str, str] = {}
    ahead: Difference | None = None
    behind: Difference | None = None
    # Why purged text may still be on the remote. Empty if there is no such warning, and None if the step did not check.
    unerased: str | None = None
    # The answer to `Trace`: the documents' paths, and git's ids for their versions.
    names: list[str] = []
    versions: list[str] = []
    removed_locks: list[str] = []
    # How many lost files were brought back from git.
    restored: int = 0


class Commit(Task[GitReport], frozen=True):
    """Commit the store's files, and erase from the local history what has been purged."""

    # Whether to count how far the store is ahead of its remote, and behind it.
    counting: bool
    # Documents that were deleted by a command. However many there are, they are not treated as lost and restored.
    deleted: list[str] = []


class Fetch(Task[GitReport], frozen=True):
    remote: Remote
    # Whether to test, too, that the remote would accept a push.
    testing: bool = False


class Compare(Task[GitReport], frozen=True):
    """Name what is ahead and behind."""


class Merge(Task[GitReport], frozen=True):
    """Write the documents that have been fetched, and stage the segments."""


class Publish(Task[GitReport], frozen=True):
    """Commit on the remote's tip, and push."""

    remote: Remote
    push: bool
    # Whether to rewrite the remote's history, if a purge calls for that. False for a while after a refusal.
    erase: bool


class Scrub(Task[GitReport], frozen=True):
    """Stage the segments that hold any of these entries, by record, with stubs in their place."""

    purged: dict[str, set[str]]
    # If False, the entries are removed altogether, which is safe only in a store that has never been pushed.
    stubs: bool = True


class Trace(Task[GitReport], frozen=True):
    # Documents, or folders of them, whose earlier names and versions are wanted.
    paths: list[str]


GitTask = Commit | Fetch | Compare | Merge | Publish | Scrub | Trace
