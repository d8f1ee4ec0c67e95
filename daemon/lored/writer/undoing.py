"""Taking back journal entries of any type, by appending an `undo` entry that names them."""

from datetime import datetime

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from lored.model.entries import UNDO, derive_id
from lored.model.errors import Conflict
from lored.model.lifecycles import ARCHIVED, REJECTED, WAITING
from lored.model.memories import MEMORY, Change, MemoryStatus
from lored.model.merge import History, UndoBody
from lored.model.places import ALIAS, Alias
from lored.model.resolving import changes_in, resolve
from lored.writer.bindings import BY_PERSON
from lored.writer.changes import change_to_copy, with_identity
from lored.writer.records import current_memory
from lored.writer.writer import Draft


class Added(Struct, frozen=True):
    """The entries of one type that were added to one record."""

    store: str
    record: str
    type: str
    ids: list[str]
    # The result of `state_of` just after they were added.
    state: str


def state_of(history: History, type_: str) -> str:
    """A digest of the entries in force. It is the same again once all later entries have been undone."""
    return derive_id(*(entry.id for entry in history.of_type(type_)))


def take_back(draft: Draft, additions: list[Added], now: datetime) -> None:
    """Undo all of `additions`, or none of them if one of their records has changed since."""
    for added in additions:
        history = draft.history(added.store, added.record)
        if state_of(history, added.type) != added.state:
            memory = resolve(added.store, history)
            raise Conflict(f"{memory.address if memory else 'It'} has changed since that decision.")
    for added in additions:
        history = draft.history(added.store, added.record)
        without = History(entry for entry in history.entries if entry.id not in added.ids)
        if added.type == MEMORY and resolve(added.store, without) is None:
            # The decision made this memory. Its text stays in the journal, so it has to stay where a purge can find it.
            _add(draft, added, Change(status=MemoryStatus(ARCHIVED, "The decision that made it was undone.")), now)
            continue
        inverses = _add_inverses(draft, added, without, now)
        draft.add(added.store, added.record, UNDO, UndoBody(tuple(added.ids), tuple(inverses)), BY_PERSON, time=now)


def _add_inverses(draft: Draft, added: Added, without: History, now: datetime) -> list[str]:
    """Add ordinary entries after which a release that knows no `undo` serves what it served before. Returns their ids.

    This release ignores them. They cannot do the whole job, as no ordinary entry makes a proposal wait again, brings
    back a conflict or lowers a count.
    """
    history = draft.history(added.store, added.record)
    if added.type == ALIAS:
        old = history.of_type(ALIAS)[-1].body["old"]
        earlier = [msgspec.convert(entry.body, Alias) for entry in without.of_type(ALIAS)]
        return [_add(draft, added, earlier[-1] if earlier else Alias(old, old), now)]
    if (before := resolve(added.store, without)) is None or added.type != MEMORY:
        return []
    changes = [change for entry, change in changes_in(history) if entry.id in added.ids]
    approved = [change.approves for change in changes if change.approves is not UNSET]
    ids = [_add(draft, added, Change(rejects=proposal), now) for proposal in approved]
    if before.status not in (WAITING, REJECTED):
        change = change_to_copy(before, current_memory(draft, added.store, added.record), {}, now)
        if change != Change():
            change = replace(change, note="A decision in review was undone.")
            ids.append(_add(draft, added, with_identity(change, before.namespace, before.scope, before.key), now))
    return ids


def _add(draft: Draft, added: Added, body: Struct, now: datetime) -> str:
    draft.add(added.store, added.record, added.type, body, BY_PERSON, time=now)
    return draft.entries[added.store][-1].id
