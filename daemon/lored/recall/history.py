"""A memory's past: its revisions, and what it said at a given time."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from lored.index.rows import Rows
from lored.model.caller import Provenance
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.model.resolving import changes_in, resolve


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


def as_it_was(rows: Rows, memory: Memory, moment: datetime) -> Memory | None:
    """The memory as it stood at a moment, if it was live then."""
    then = resolve(memory.store, rows.history(memory.store, memory.record), until=moment)
    if then is None or then.status_at(moment) != ACTIVE:
        return None
    return msgspec.structs.replace(then, scope=memory.scope)
