"""The records that every host's history is translated into, and the base class of the readers.

A turn is a user's prompt or a model's reply. An act is a shell command or a file edit. Of any other tool call, only
the paths are taken (a `Visit`), so nothing that Lore's own tools returned is recorded.
"""

import os
import stat
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from lored.hosts.user_words import approved_plan, typed_by_user
from lored.model.activity.deeds import Deed, Result

USER = "user"
ASSISTANT = "assistant"
# The speaker for each `role` in a transcript.
SPEAKERS = {"user": USER, "assistant": ASSISTANT}
# The turn in which the user approves a plan has the id of the plan's turn, followed by this.
APPROVAL_SUFFIX = "-approval"


class Where(Struct, frozen=True):
    """Where a turn took place. This decides its scope and namespace, and whether it is recorded at all."""

    session: str
    # The agent's folder at the time, and the one in which its session began. None if the transcript does not say.
    cwd: str | None
    start: str | None = None
    # The git branch, if the transcript is a better source for it than the folder's present checkout.
    branch: str | None = None


class Turn(NamedTuple):
    where: Where
    id: str
    speaker: str
    time: datetime
    text: str
    # Whether the turn is between an agent and its subagent.
    aside: bool = False

    def as_aside(self) -> "Turn":
        """Relabel a turn from a subagent's transcript, where the `user` is really the parent agent."""
        return self._replace(speaker=ASSISTANT if self.speaker == USER else "subagent", aside=True)


def spoken_turns(turn: Turn) -> list[Turn]:
    """Reduce a transcript's message to what its speaker really said. That may be nothing, or two turns."""
    # In a subagent's transcript it is the parent agent that writes the prompts.
    is_prompt = turn.speaker == (ASSISTANT if turn.aside else USER)
    if not is_prompt:
        return [turn] if turn.text.strip() else []
    words = typed_by_user(turn.text)
    if plan := approved_plan(turn.text):
        # The plan is worth finding again, but its sentences are the agent's and not the user's instructions.
        return [turn._replace(speaker=ASSISTANT, text=plan), turn._replace(id=turn.id + APPROVAL_SUFFIX, text=words)]
    return [turn._replace(text=words)] if words else []


class Act(NamedTuple):
    where: Where
    # The id of the subagent that acted, if any.
    actor: str
    deed: Deed


class Visit(NamedTuple):
    """The paths, other than the session's folder, that one tool call refers to."""

    where: Where
    time: datetime
    paths: tuple[str, ...]


class Bookmark(Struct, omit_defaults=True):
    """How far a transcript has been read."""

    offset: int = 0
    # A checksum of the bytes just before `offset`, to tell a file that has grown from one that was replaced.
    check: int | None = None
    # The Unix time up to which turns have been handled. They are not taken again, even if the file is replaced.
    until: float = 0.0
    # Skip rows up to this time or, if rows have no times, below this offset. Set for a replaced file or a database.
    not_before: float = 0.0
    not_below: int = 0
    # Whether to take a last row that has no newline. An import does, since it reads a file only once.
    to_the_end: bool = False
    # For a database: the ids and times of the rows near the bookmark that have been handled.
    seen: dict[str, int] = {}
    # Facts from earlier rows that later rows do not repeat, such as the session's id and folder.
    context: dict[str, str] = {}


class Batch(Struct):
    # These limits bound the reader's memory, and how long a new turn waits behind an import.
    MAX_BYTES = 4 << 20
    MAX_CHARACTERS = 400_000

    bookmark: Bookmark
    turns: list[Turn] = []
    acts: list[Act] = []
    visits: list[Visit] = []
    # How many rows were not understood.
    skipped: int = 0
    more: bool = False
    # The share of the transcript that has been read.
    progress: float = 1.0


class HostMemory(NamedTuple):
    """One memory in a host's memory file."""

    key: str
    title: str | None
    text: str
    # The folders that the memory is about. The first decides its scope. Empty if it applies everywhere.
    folders: tuple[str, ...]
    session: str = ""


class HostHistory:
    host: str
    # Whether a forked session's transcript repeats the original's turns with the same ids, which identify the copies.
    forks_keep_ids = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def folders(self) -> list[Path]:
        """The folders to watch, recursively, for transcripts and memory files."""
        return []

    def databases(self) -> list[Path]:
        """Transcripts that are single files at known places."""
        return []

    def is_transcript(self, path: Path) -> bool:
        return path.suffix == ".jsonl"

    def is_live(self, path: Path) -> bool:
        """Whether to follow a transcript as it changes. A compressed copy of an old one is read only by an import."""
        return True

    def is_memory_file(self, path: Path) -> bool:
        return False

    def may_be_about_any_folder(self, path: Path) -> bool:
        """Whether a memory file is shared by all projects, and so may have notes that name no folder."""
        return True

    def past_transcripts(self) -> Iterator[Path]:
        """Every transcript that an import takes."""
        paths = [*self.databases(), *(path for folder in self.folders() for path in files_below(folder))]
        return filter(self.is_transcript, paths)

    def stamp(self, path: Path) -> tuple[int, int] | None:
        """A file's size and the time of its last change, or None if it is not a regular file."""
        return stamp_of(path)

    def at_end(self, path: Path, size: int, now: float) -> Bookmark:
        """Return a bookmark that skips all that the transcript holds so far."""
        return Bookmark(offset=size, until=now)

    def at_time(self, path: Path, size: int, moment: float) -> Bookmark:
        """Return a bookmark that skips what was said up to a past moment, or all so far if that cannot be told."""
        return self.at_end(path, size, moment)

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        raise NotImplementedError

    def notes(self, path: Path, text: str) -> list[HostMemory] | None:
        """Split a memory file into its memories. None if the folder that it is about cannot be found yet."""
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


def result_of(status: object) -> Result:
    """Classify an exit status. A command that timed out (124) or was ended by a signal neither worked nor failed."""
    if not isinstance(status, int) or status < 0 or status in (124, 129, 130, 137, 141, 143):
        return "void"
    return "failed" if status else "worked"
