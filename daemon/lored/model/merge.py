"""How the entries of one record combine, whatever the record's type.

Everything here is a function of the set of entries: neither order of arrival nor repetition changes a result.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import msgspec

from lored.model.entries import PURGE, STUB, UNDO, Entry, order, stub_of


class PurgeBody(msgspec.Struct, frozen=True, omit_defaults=True):
    """The body of a purge entry, which names the entries of its record that are to be erased."""

    entries: tuple[str, ...]
    # The entries were not deleted, but moved to the `device` store so that they no longer sync. Another device that has
    # added to them moves its additions to its own `device` store.
    moved: bool = False


class UndoBody(msgspec.Struct, frozen=True, omit_defaults=True):
    """The body of an undo entry, which names the entries of its record that no longer count."""

    entries: tuple[str, ...]
    # Entries that reverse those, as far as is possible, for a release that knows no undo. They never count here.
    inverses: tuple[str, ...] = ()


def preferred_copy(first: Entry, second: Entry) -> Entry:
    """Choose between two copies of one entry: a stub wins, then the lowest clock, then the lowest bytes."""
    return min(first, second, key=lambda copy: (copy.type != STUB, copy.clock, msgspec.json.encode(copy)))


class History:
    """The entries of one record in one store: each once, in order, with those purged shrunk to stubs."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        by_id: dict[str, Entry] = {}
        for entry in entries:
            by_id[entry.id] = preferred_copy(by_id[entry.id], entry) if entry.id in by_id else entry
        # The ids of purged entries that were passed in with their content, and so have yet to be erased.
        self.unerased_ids = {id_ for id_ in _purged_ids(by_id) & by_id.keys() if by_id[id_].type != STUB}
        for purged in self.unerased_ids:
            by_id[purged] = stub_of(by_id[purged])
        self._parents = {entry.id: entry.parents for entry in by_id.values()}
        self.entries = sorted(by_id.values(), key=order)
        self._undone = self._undone_ids()

    def _undone_ids(self) -> set[str]:
        """Return the ids of the entries that have been taken back.

        An undo loses against a concurrent entry that builds on what it names, since that entry may make no sense
        without it: an edit of a rule, say, whose approval is undone on another device.
        """
        undone: set[str] = set()
        for undo in (entry for entry in self.entries if entry.type == UNDO):
            body = msgspec.convert(undo.body, UndoBody)
            undone.update(body.inverses)
            children = _children_of(self.entries)
            in_line = _reachable([undo.id], self._parents) | _reachable([undo.id], children)
            concurrent = _reachable(body.entries, children) - in_line
            types = {entry.type for entry in self.entries if entry.id in body.entries}
            if not any(entry.id in concurrent and entry.type in types for entry in self.entries):
                undone.update(body.entries)
        return undone

    @property
    def missing_features(self) -> list[str]:
        """The features that this record needs and this version lacks. If there are any, the record is withheld."""
        return sorted({feature for entry in self.entries for feature in entry.missing_features})

    @property
    def clock(self) -> int:
        return self.entries[-1].clock if self.entries else 0

    @property
    def purged_at(self) -> datetime | None:
        return max((entry.time for entry in self.entries if entry.type == PURGE and entry.time), default=None)

    @property
    def content_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.type not in (STUB, PURGE)]

    def of_type(self, type_: str) -> list[Entry]:
        """Return the entries of a type that are in force."""
        if self.missing_features:
            return []
        return [entry for entry in self.entries if entry.type == type_ and entry.id not in self._undone]

    def latest(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return the `entries` that are not an ancestor of another of them. Several mean concurrent writes."""
        ancestors = _reachable((parent for entry in entries for parent in entry.parents), self._parents)
        return [entry for entry in entries if entry.id not in ancestors] or list(entries[-1:])

    def heads(self) -> tuple[str, ...]:
        """Return the parents for a new entry. Stubs are left out, so that writing a purged key starts afresh."""
        return tuple(entry.id for entry in self.latest(self.content_entries))


def _purged_ids(by_id: Mapping[str, Entry]) -> set[str]:
    """Return the ids of the stubs, of the entries that a purge names, and of all their descendants."""
    roots = [entry.id for entry in by_id.values() if entry.type == STUB]
    for entry in by_id.values():
        if entry.type == PURGE and isinstance(ids := entry.body.get("entries"), list):
            roots += [id_ for id_ in ids if isinstance(id_, str)]
    if not roots:
        return set()
    children = _children_of(by_id.values())
    # A purge entry is never purged, because it must still name entries that have yet to arrive.
    return {id_ for id_ in _reachable(roots, children) if id_ not in by_id or by_id[id_].type != PURGE}


def _children_of(entries: Iterable[Entry]) -> dict[str, list[str]]:
    children = defaultdict(list)
    for entry in entries:
        for parent in entry.parents:
            children[parent].append(entry.id)
    return children


def _reachable(start: Iterable[str], links: Mapping[str, Sequence[str]]) -> set[str]:
    reached: set[str] = set()
    stack = list(start)
    while stack:
        if (id_ := stack.pop()) not in reached:
            reached.add(id_)
            stack += links.get(id_, ())
    return reached
