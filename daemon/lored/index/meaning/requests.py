"""What the daemon asks of the embedder, and what the embedder answers."""

from typing import Literal

from msgspec import Struct

from lored.runtime.tasks import Task

Source = Literal["memories", "passages"]
# How many rows of each source have no vector yet.
Backlog = dict[Source, int]
# A source that lacks more vectors than this is searched by its words alone.
MAX_BACKLOG = 100


class Near(Struct, frozen=True):
    # Each row's similarity by its number, nearest first. A row that has no vector yet is missing.
    similarity: dict[int, float]
    # How many rows with a vector passed the filters.
    among: int
    # The folder of the index that the row numbers belong to.
    folder: bytes


class UpdateVectors(Task[Backlog], frozen=True):
    """Bring the vectors up to date with the indexes in these folders. Without `wait`, the reply comes at once."""

    folders: dict[Source, bytes]
    wait: bool = False


class FindNearest(Task[Near | None], frozen=True, kw_only=True):
    """Find up to `limit` rows that are nearest to a text in meaning, and say how near the rows in `also` are."""

    text: str
    source: Source
    folder: bytes
    # Filters. A row's reach (who may see it), its scope and its status must each be listed. None is no filter.
    reaches: tuple[str, ...]
    scopes: tuple[str, ...] | None
    statuses: tuple[str, ...] | None = None
    limit: int = 0
    also: tuple[int, ...] = ()
    # Leave out the nearest rows that are near only for how the text is spelt, as "zod" is to "zzzqqq".
    beyond_spelling: bool = False
    # When nobody waits for the answer any more, in seconds since 1970.
    expires: float = 0
