"""What the daemon asks of the embedder, and what that answers."""

from typing import Literal

from msgspec import Struct

Source = Literal["memories", "passages"]


class Follow(Struct, frozen=True, tag=True):
    """Bring the vectors up to date with these indexes' folders. The answer comes at once, unless it is to `wait`."""

    folders: dict[Source, bytes]
    wait: bool = False


class Ask(Struct, frozen=True, tag=True, kw_only=True):
    """The rows that are nearest to a text in meaning, and how near some others are."""

    text: str
    source: Source
    folder: bytes
    # As the index has them. None means any.
    reaches: tuple[str, ...]
    scopes: tuple[str, ...] | None
    statuses: tuple[str, ...] | None = None
    limit: int = 0
    also: tuple[int, ...] = ()
    # When nobody waits for the answer any more, in seconds since 1970.
    expires: float = 0


class State(Struct, frozen=True, omit_defaults=True):
    # How many rows of each source have no vector yet.
    backlog: dict[Source, int] = {}


class Near(Struct, frozen=True):
    # By row number, nearest first. A row that has no vector yet is missing.
    similarity: dict[int, float]
    # How many rows there were to choose from.
    among: int
    folder: bytes


# A source that lacks more vectors than this is searched by its words alone.
MOST_BEHIND = 100
