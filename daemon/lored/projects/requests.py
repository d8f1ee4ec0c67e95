"""What the daemon asks of the project worker, and what the worker answers."""

from datetime import datetime

from msgspec import Struct

from lored.runtime.tasks import Task


class Section(Struct, frozen=True):
    name: str
    files: int
    languages: list[str]


class ProjectMap(Struct, frozen=True):
    """Names and counts, and nothing that is in a file."""

    files: int
    sections: list[Section]
    languages: dict[str, int]
    manifests: list[str]


class LoggedCommit(Struct, frozen=True):
    id: str
    time: datetime
    message: str


class PullRequestStates(Struct, omit_defaults=True):
    closed: list[str] = []
    # A message for each pull request whose state could not be found out.
    faults: list[str] = []


class MapProject(Task[ProjectMap], frozen=True):
    root: bytes


class ListCommits(Task[list[LoggedCommit]], frozen=True):
    root: bytes
    since: datetime


class CheckPullRequests(Task[PullRequestStates], frozen=True):
    # For each `OWNER/REPO#NUMBER`, a clone of that repository if this device has one.
    clones: dict[str, str | None]
    ask_github: bool
