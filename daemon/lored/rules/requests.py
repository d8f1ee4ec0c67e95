"""What the daemon asks of the worker that looks for rules, and what the worker answers."""

from msgspec import Struct

from lored.runtime.tasks import Task


class Candidate(Struct, frozen=True, omit_defaults=True):
    """A rule that has been found. Its fields are passed on to `Remember` by name."""

    text: str
    evidence: str
    paths: list[str] = []
    section: str | None = None
    always: bool = False
    links: list[str] = []


class Found(Struct, omit_defaults=True):
    candidates: list[Candidate] = []
    # A message for each file that could not be read.
    faults: list[str] = []


class Discover(Task[Found], frozen=True):
    """Look in a project's instruction files and in the configuration of its tools."""

    root: str


class ReadDocuments(Task[Found], frozen=True):
    paths: list[str]
