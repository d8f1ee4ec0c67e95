"""What the daemon asks of the document worker, and what the worker answers."""

from datetime import date

from msgspec import Struct

from lored.model.details import Details
from lored.model.graph.claims import Claim
from lored.model.standing import Standing
from lored.runtime.tasks import Task


class ParsedPassage(Struct, array_like=True):
    hash: str
    # How many passages before it in the document have the same hash.
    repeat: int
    line: int
    title: str
    text: str
    terms: str
    # Its `decision` holds the hash of the record's decision, which the daemon turns into an id.
    standing: Standing
    # For a decision record: its date, and for its decision also the other sections.
    decided_on: date | None = None
    details: Details | None = None


class Reply(Struct, omit_defaults=True):
    """A part of a document. Only the last part has the claims and the fault."""

    passages: list[ParsedPassage] = []
    more: bool = False
    # Each claim comes with the number of its line.
    claims: list[tuple[int, Claim]] = []
    fault: str | None = None
    purged: bool = False
    # Why the daemon was not permitted to open the file.
    denied: str | None = None


class ReadDocument(Task[Reply], frozen=True):
    # None asks for the next part of the same document.
    path: bytes | None
    # The watched folder, or the store's `raw/`, that the document is in.
    root: bytes = b""
