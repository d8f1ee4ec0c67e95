"""What the daemon asks of an importer, and what it finds."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from lored.runtime.tasks import Task

Source = Literal["lorekit", "lorekeep", "rules", "mcp-memory", "markdown"]


class Line(Struct, frozen=True, tag=True):
    where: str
    fields: dict[str, Any]
    # How often the other tool gave it to an agent, and when last.
    uses: int = 0
    last_used: datetime | None = None
    masked: int = 0


class Copy(Struct, frozen=True, tag=True):
    """A file, for its path in the store."""

    where: str
    name: str


class Setting(Struct, frozen=True, tag=True):
    where: str
    key: str
    value: Any


class Folder(Struct, frozen=True, tag=True):
    """The folder of a project."""

    where: str
    scope: str


class LeftOut(Struct, frozen=True, tag=True):
    where: str
    why: str


class Note(Struct, frozen=True, tag=True):
    text: str


Found = Line | Copy | Setting | Folder | LeftOut | Note


class Batch(Struct, frozen=True):
    """An empty batch ends the import."""

    found: list[Found]


class Import(Task[Batch], frozen=True):
    source: Source
    path: str
    # Parts of the store that lie elsewhere.
    parts: dict[str, str]
    stores: str
    scope: str | None


class ReadOn(Task[Batch], frozen=True):
    """Give the next batch of the store that is being imported."""
