"""The inbox item for a memory of the user's own that differs from a team's with the same key."""

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.memories import Memory


def teams_version(rows: Rows, selection: Selection, own: Memory) -> Memory | None:
    """Return the team's memory that one of the user's differs from, if the caller may see it. It may be read-only."""
    if not own.differs_from:
        return None
    record, _, store = own.differs_from.partition("@")
    found = rows.select(replace(selection, statuses=None, stores=(store,), id_prefix=record))
    return found[0].memory() if found else None
