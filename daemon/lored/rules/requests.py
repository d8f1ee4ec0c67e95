"""What the daemon asks of the worker that looks for rules, and what the worker answers."""

from msgspec import Struct

from lored.runtime.tasks import Task


class Candidate(Struct, frozen=True, omit_defaults=True):
    text: str
    evidence: str
    paths: list[str] = []
    section: str | None = None
    always: bool = False
    links: list[str] = []


class Found(Struct, omit_defaults=True):
    candidates: list[Candidate] = []
    # What could not be read, each with why.
    faults: list[str] = []


class Discover(Task[Found], frozen=True):
    """Look in a project's instruction files and in the configuration of its tools."""

    root: str


class ReadDocuments(Task[Found], frozen=True):
    paths: list[str]
