"""What the daemon asks of the transcript worker, and what it answers. A conversation's text stays in the worker."""

from msgspec import Struct

from lored.hosts.history.turns import Bookmark, Where
from lored.learning.lessons import Lessons, Placement
from lored.model.errors import LineError
from lored.runtime.tasks import Task
from lored.runtime.wall_clock import Jump


class BatchReport(Struct, omit_defaults=True):
    # The distinct places of the batch's turns, for each of which the daemon has to find a `Placement`.
    wheres: list[Where] = []
    # The other folders that the sessions' tools have entered or read from.
    visited: list[str] = []
    bookmark: Bookmark | None = None
    more: bool = False
    progress: float = 1.0
    skipped: int = 0
    # How many turns the batch has, whether or not they may be kept.
    turns: int = 0
    errors: list[LineError] = []
    # How many turns were new, were stored already, and were not allowed to be kept.
    imported: int = 0
    unchanged: int = 0
    left_out: int = 0
    lessons: list[Lessons] = []
    failure: str | None = None
    # Whether the failure means that the index has to be rebuilt.
    damage: bool = False


class ReadTranscript(Task[BatchReport], frozen=True):
    """Read the next batch, and hold its turns."""

    host: str
    # As bytes, since a path need not be UTF-8.
    folder: bytes
    path: bytes
    bookmark: Bookmark


class ReadConversation(Task[BatchReport], frozen=True):
    """Read lines of the neutral format, and hold their turns."""

    source: str
    lines: list[str]
    first_line: int


class Keep(Task[BatchReport], frozen=True):
    """Store the turns that are held: a placing for each of their `wheres`, or None for those to drop."""

    placings: list[Placement | None]
    # The `visited` folders in which Lore is off.
    closed: list[str]
    # The daemon's time, and, if its clock has been set back, the time that the clock had reached before.
    now: float
    clock_had_reached: float | None


class Tidy(Task[BatchReport], frozen=True):
    """Bring the index up to date with some of the sessions' files, and delete those that are due."""

    taken_before: float
    now: float
    jumps: list[Jump]


class CommitIndex(Task[BatchReport], frozen=True):
    """Make what has been kept findable."""


Request = ReadTranscript | ReadConversation | Keep | Tidy | CommitIndex
