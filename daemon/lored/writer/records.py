"""Finding a memory's record within a group of writes, and adding a change to it."""

from datetime import datetime

from msgspec.structs import replace

from lored.model.caller import Provenance
from lored.model.errors import NotFound
from lored.model.memories import MEMORY, Change, Memory, memory_id, record_id, resolve
from lored.writer.changes import says_something
from lored.writer.writer import Draft


def holder(draft: Draft, store: str, namespace: str, scope: str, key: str) -> tuple[str, Memory | None]:
    """The record that a key is written to, and the memory that is there now."""
    record = draft.rows.record_of(store, namespace, scope, key) or record_id(namespace, scope, key)
    return record, resolve(store, draft.history(store, record))


def resolved(draft: Draft, store: str, record: str) -> Memory:
    if (memory := resolve(store, draft.history(store, record))) is None:
        raise NotFound(f"{memory_id(store, record)} was purged or is withheld. `lorectl status` says which.")
    return memory


def add_change(
    draft: Draft, store: str, record: str, change: Change, provenance: Provenance, *, time: datetime, id_: str
) -> tuple[Memory, bool]:
    """Returns the memory as it is then, and whether the change waits for review."""
    proposed = says_something(change) and draft.asks_for_review(store)
    draft.add(store, record, MEMORY, replace(change, proposed=proposed), provenance, time=time, id_=id_)
    return resolved(draft, store, record), proposed
