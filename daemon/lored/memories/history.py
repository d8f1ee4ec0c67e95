"""A memory's revisions."""

from datetime import datetime
from typing import Any

from msgspec import UNSET, Struct

from lored.index.rows import Rows
from lored.model.caller import Provenance
from lored.model.memories import Memory
from lored.model.resolving import changes_in


class Revision(Struct, frozen=True, kw_only=True):
    revision: int
    entry: str
    time: datetime | None
    provenance: Provenance | None
    # The text as it stood after this revision.
    text: str
    # Only the fields that this revision set.
    changes: dict[str, Any]


def revisions_of(rows: Rows, memory: Memory) -> list[Revision]:
    """Oldest first. Texts that were written concurrently are all here, whichever is served."""
    revisions: list[Revision] = []
    text = ""
    for number, (entry, change) in enumerate(changes_in(rows.history(memory.store, memory.record)), 1):
        text = text if change.text is UNSET else change.text
        changes = {name: value for name, value in entry.body.items() if name not in ("namespace", "scope", "key")}
        revisions.append(
            Revision(
                revision=number, entry=entry.id, time=entry.time, provenance=entry.caller, text=text, changes=changes
            )
        )
    return revisions
