"""What the daemon asks of a store's git worker, and what the worker answers."""

from typing import Literal

from msgspec import Struct

from lored.runtime.tasks import Task


class Remote(Struct, frozen=True):
    url: str
    kind: Literal["personal", "team"]
    silence: float
    read_only: bool = False


class Staged(Struct, frozen=True):
    """A segment beside its place. Only the daemon puts it there, between two writes."""

    name: str
    # The size and time of the one that it replaces.
    stamp: tuple[int, int] | None
    # Whether it takes any entry's text away.
    purges: bool

    @property
    def file(self) -> str:
        return f".staged-{self.name}"


class Difference(Struct, frozen=True):
    """What one side has and the other lacks."""

    entries: int = 0
    files: int = 0
    # The first of each, only on request. A record is given by its memory's address, where an entry says that.
    records: dict[str, str] = {}
    paths: list[str] = []


class GitReport(Struct, omit_defaults=True):
    staged: list[Staged] = []
    # The store or the remote changed meanwhile, and the step has to be done again.
    again: bool = False
    # Of the files as they were committed.
    fingerprint: str | None = None
    # The files that are not committed, each with why.
    held_back: dict[str, str] | None = None
    ahead: Difference | None = None
    behind: Difference | None = None
    # Why purged text may still be on the remote; empty if it is not.
    unerased: str | None = None
    # What was traced: paths, and git's ids.
    names: list[str] = []
    versions: list[str] = []
    removed_locks: list[str] = []
    # How many lost files were brought back from git.
    restored: int = 0


class Commit(Task[GitReport], frozen=True):
    """Commit the store's files, and erase from the local history what has been purged."""

    # What is ahead and behind is counted only where there is a remote.
    counting: bool
    # Documents that a person has had deleted. However many they are, they are not taken for lost.
    deleted: list[str] = []


class Fetch(Task[GitReport], frozen=True):
    remote: Remote
    # Also try whether a push would be let in.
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
    # False, for a store that has never been pushed, leaves no trace of them.
    stubs: bool = True


class Trace(Task[GitReport], frozen=True):
    """Find every name and version that these documents, or those in these folders, have had, and their copies."""

    paths: list[str]


Request = Commit | Fetch | Compare | Merge | Publish | Scrub | Trace
