"""The tasks that the daemon sends to the import worker, and the items that the worker finds in a store."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from lored.runtime.tasks import Task

Source = Literal["lorekit", "lorekeep", "rules", "mcp-memory", "markdown", "claude-mem"]


class FoundLine(Struct, frozen=True, tag=True):
    """A line in Lore's export format. Here and in the classes below, `where` is a location in the imported store."""

    where: str
    fields: dict[str, Any]
    # How often the other tool gave this memory to an agent, and when it last did.
    uses: int = 0
    last_used: datetime | None = None
    masked: int = 0


class Copy(Struct, frozen=True, tag=True):
    """A file to copy from `where` to the path `name` in Lore's store."""

    where: str
    name: str


class DeviceOnly(Struct, frozen=True, tag=True):
    """All that follows comes from a `device` store, and goes back to one."""


class FoundSetting(Struct, frozen=True, tag=True):
    where: str
    key: str
    value: Any


class ProjectFolder(Struct, frozen=True, tag=True):
    """The folder of a project."""

    where: str
    scope: str


class Skipped(Struct, frozen=True, tag=True):
    where: str
    why: str


class Note(Struct, frozen=True, tag=True):
    text: str


Found = FoundLine | Copy | DeviceOnly | FoundSetting | ProjectFolder | Skipped | Note


class FoundBatch(Struct, frozen=True):
    """An empty batch ends the import."""

    found: list[Found]


class Import(Task[FoundBatch], frozen=True):
    source: Source
    path: str
    # The paths of those parts of the store that are not under `path`, by the part's name.
    parts: dict[str, str]
    stores: str
    scope: str | None


class NextBatch(Task[FoundBatch], frozen=True):
    """Give the next batch of the store that is being imported."""
