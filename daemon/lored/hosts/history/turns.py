"""A host's history, in terms that hold for every host.

A turn is what was said: a prompt of the user's, or a reply of the model's. An act is a command or an edit. Other tools
are passed over, and so is anything that Lore's own returned.
"""

import os
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from lored.model.activity.steps import Deed, Result

USER, ASSISTANT, SUBAGENT = "user", "assistant", "subagent"
# How much is read at once. It bounds the reader's memory, and how long a new turn waits behind an import.
BATCH_BYTES = 4 << 20
BATCH_CHARACTERS = 400_000


class Where(Struct, frozen=True):
    """What decides a turn's scope and namespace, and whether it is kept at all."""

    session: str
    # The agent's folder at the time, and the one in which its session began. None if the transcript does not say.
    cwd: str | None
    start: str | None = None
    # Only if the transcript knows better than the folder does now.
    branch: str | None = None


class Turn(NamedTuple):
    where: Where
    id: str
    speaker: str
    time: datetime
    text: str
    # It is between an agent and its subagent.
    aside: bool = False


class Act(NamedTuple):
    where: Where
    # Which subagent did it, if one did.
    actor: str
    deed: Deed


class Visit(NamedTuple):
    """A tool's call, as far as it names paths other than the session's folder."""

    where: Where
    time: datetime
    paths: tuple[str, ...]


class Bookmark(Struct, omit_defaults=True):
    """How far a transcript has been read."""

    offset: int = 0
    # Tells a file that has grown from one that was replaced.
    check: int | None = None
    # Seconds since 1970. What was said until then has been dealt with, even if the file has to be read again.
    until: float = 0.0
    # For a file that has been replaced: what to pass over in it, by time or, for want of times, by offset.
    not_before: float = 0.0
    not_below: int = 0
    # For an import, which will not come back: take a last row that has no newline.
    to_the_end: bool = False
    # For a database: the rows near the bookmark that have been dealt with, and their times.
    seen: dict[str, int] = {}
    # What earlier rows said that later ones do not repeat.
    context: dict[str, str] = {}


class Batch(Struct):
    bookmark: Bookmark
    turns: list[Turn] = []
    acts: list[Act] = []
    visits: list[Visit] = []
    # Rows that were not understood.
    skipped: int = 0
    more: bool = False
    # The share of the transcript that has been read.
    progress: float = 1.0


class Note(NamedTuple):
    """One memory in a host's memory file."""

    key: str
    title: str | None
    text: str
    # The folders that it is about, of which the first decides its scope. None for everywhere.
    folders: tuple[str, ...]
    session: str = ""


class History:
    host: str
    # Whether a fork's transcript starts with the turns of the original, under ids that no other turn has.
    forks_keep_ids = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def folders(self) -> list[Path]:
        """Those to watch, with all that is below them."""
        return []

    def databases(self) -> list[Path]:
        """Transcripts that are single files at known places."""
        return []

    def is_transcript(self, path: Path) -> bool:
        return path.suffix == ".jsonl"

    def is_live(self, path: Path) -> bool:
        """False for a transcript that is only an older one in another form, and so is left to an import."""
        return True

    def is_memory_file(self, path: Path) -> bool:
        return False

    def may_be_about_any_folder(self, path: Path) -> bool:
        """Whether a memory file is shared by all projects, and so may have notes that name no folder."""
        return True

    def past(self) -> Iterator[Path]:
        """Every transcript that an import takes."""
        found = [*self.databases(), *(path for folder in self.folders() for path in files_below(folder))]
        return filter(self.is_transcript, found)

    def stamp(self, path: Path) -> tuple[int, int] | None:
        """A file's size and the time of its last change, or None if it is not a regular file."""
        return stamp_of(path)

    def at_end(self, path: Path, size: int, now: float) -> Bookmark:
        return Bookmark(offset=size, until=now)

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        raise NotImplementedError

    def notes(self, path: Path, text: str) -> list[Note] | None:
        """None if it cannot be told yet which folder the file is about."""
        return []


def time_of(event: Turn | Act) -> datetime:
    return event.time if isinstance(event, Turn) else event.deed.time


def stamp_of(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def files_below(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)


def moment(value: object, otherwise: datetime) -> datetime:
    """A host's time: ISO 8601, or milliseconds."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC)
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return otherwise


def said_in(content: object) -> str:
    """The text of a message's content, which is a text or a list of blocks."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise TypeError("a message has no content")
    return "\n\n".join(
        block["text"] for block in content if isinstance(block, dict) and block.get("type") in ("text", "Text")
    )


def result_of(status: object) -> Result:
    """From an exit status. From 124 on, it means a time limit or a signal, but for a program that cannot be run."""
    if not isinstance(status, int) or status < 0 or status in (124, 129, 130, 137, 141, 143):
        return "void"
    return "failed" if status else "worked"


def added_by(old: object, new: object) -> str:
    """The lines that an edit's new text has and its old one lacks."""
    had = {line.strip().rstrip(",") for line in old.split("\n")} if isinstance(old, str) else set()
    lines = new.split("\n") if isinstance(new, str) else []
    return "\n".join(line for line in lines if line.strip().rstrip(",") not in had)


def added_in(diff: object) -> str:
    lines = diff.split("\n") if isinstance(diff, str) else []
    old, new = ("\n".join(its[1:] for its in lines if its[:1] == sign != its[1:2]) for sign in "-+")
    return added_by(old, new)
