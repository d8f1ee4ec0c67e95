"""What the daemon asks of the surveyor, and what that answers."""

from datetime import datetime

from msgspec import Struct


class Map(Struct, frozen=True, tag=True):
    root: str


class Discover(Struct, frozen=True, tag=True):
    """In the instruction files and the tools' configuration."""

    root: str


class ReadDocuments(Struct, frozen=True, tag=True):
    paths: list[str]


class ListCommits(Struct, frozen=True, tag=True):
    root: str
    since: datetime


class CheckPullRequests(Struct, frozen=True, tag=True):
    """Each as `OWNER/REPO#NUMBER`, with a clone of that repository if this device has one."""

    clones: dict[str, str | None]
    ask_github: bool


Request = Map | Discover | ReadDocuments | ListCommits | CheckPullRequests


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


class Candidate(Struct, frozen=True, omit_defaults=True):
    text: str
    evidence: str
    paths: list[str] = []
    section: str | None = None
    always: bool = False
    links: list[str] = []


class Commit(Struct, frozen=True):
    id: str
    time: datetime
    message: str


class Found(Struct, omit_defaults=True):
    map: ProjectMap | None = None
    candidates: list[Candidate] = []
    commits: list[Commit] = []
    closed: list[str] = []
    # What could not be read, each with why.
    faults: list[str] = []
