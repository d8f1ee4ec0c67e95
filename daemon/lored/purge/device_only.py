"""Moving scopes from the personal store to the device store, so that they do not sync. Such scopes are "kept"."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from lored.index import inventory
from lored.index.index import Index
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import Provenance
from lored.model.entries import derive_id
from lored.model.places import Alias, Clone
from lored.model.stores import DEVICE, PERSONAL
from lored.purge import queries
from lored.purge.plans import PurgePlan, StorePart
from lored.purge.service import Purger
from lored.store import layout
from lored.sync.replica import Replica
from lored.writer.provenance import without_place
from lored.writer.routing import is_kept_on_device
from lored.writer.writer import Draft, Writer

_RECORDS_AT_ONCE = 500
# The fields of a body that name another entry.
_VERDICTS = {"approves", "rejects"}


def _records_within(rows: Rows, prefixes: Sequence[str]) -> list[str]:
    """Return the personal store's memories, statements and aliases in the scopes with these prefixes."""
    aliases = rows.places.aliases
    names = [scope for scope in inventory.scopes(rows) if is_kept_on_device([scope], prefixes, aliases)]
    records = [memory.record for memory in queries.memories_in(rows, names) if memory.store == PERSONAL]
    # A prefix may match another name of a clone than its memories' scope, such as a fork's own name.
    for clone in _kept_clones(rows, prefixes):
        clone_scopes = [scope for scope in inventory.scopes(rows) if scopes.repository_of(scope) == clone.scope]
        for memory in queries.memories_in(rows, clone_scopes):
            cwd = memory.provenance and memory.provenance.cwd
            if memory.store == PERSONAL and cwd and PurePath(cwd).is_relative_to(PurePath(clone.folder).parent):
                records.append(memory.record)
    records += [record for store, record in inventory.claim_records_in(rows, names) if store == PERSONAL]
    moves = (
        Alias(old, new).record for old, new in aliases.moved.items() if is_kept_on_device([old], prefixes, aliases)
    )
    return records + [record for record in moves if rows.history(PERSONAL, record).content_entries]


def _kept_clones(rows: Rows, prefixes: Sequence[str]) -> list[Clone]:
    aliases = rows.places.aliases
    clones = (clone for clone in rows.places.clones.values() if PurePath(clone.folder).name == ".git")
    return [clone for clone in clones if is_kept_on_device((name.scope for name in clone.names), prefixes, aliases)]


def _names_a_kept_place(rows: Rows, prefixes: Sequence[str]) -> Callable[[Provenance], bool]:
    aliases = rows.places.aliases
    projects = rows.places.projects.values()
    folders = [project.folder for project in projects if is_kept_on_device([project.scope], prefixes, aliases)]
    folders += [str(PurePath(clone.folder).parent) for clone in _kept_clones(rows, prefixes)]

    @functools.cache
    def is_kept_place(repository: str | None, cwd: str | None) -> bool:
        in_project = cwd is not None and any(map(PurePath(cwd).is_relative_to, folders))
        return in_project or (repository is not None and is_kept_on_device([repository], prefixes, aliases))

    return lambda provenance: is_kept_place(provenance.repository, provenance.cwd)


async def keep_on_device(
    prefixes: Sequence[str], personal: Replica, index: Index, writer: Writer, purger: Purger, *, pushed_before: bool
) -> None:
    """Take the scopes with these prefixes out of the personal store, whose lock the caller must hold.

    A record in a kept scope is copied to the device store. A record in another scope that was written from a kept
    repository is written again without that origin. Either way, the original entries are then taken out.
    """
    if not prefixes:
        return
    is_revealing = _names_a_kept_place(index.rows, prefixes)

    def writes_for(rows: Rows) -> dict[str, Callable[[Draft], set[str]]]:
        revealing = queries.written_by(rows, PERSONAL, is_revealing)
        staying = {record: functools.partial(_write_again, record, is_revealing) for record in revealing}
        return staying | {record: functools.partial(_copy, record) for record in _records_within(rows, prefixes)}

    if not (writes := await index.scan(writes_for)):
        return
    records, replaced = list(writes), dict[str, set[str]]()
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        batch = records[start : start + _RECORDS_AT_ONCE]
        replaced |= zip(batch, await asyncio.gather(*(writer.submit(writes[record]) for record in batch)), strict=True)
    if pushed_before:
        entries = {record: sorted(ids) for record, ids in replaced.items()}
        await purger.begin(PurgePlan({PERSONAL: StorePart(layout.PurgeNote(), entries, moved=True)}))
    else:
        # Not a purge, which would sync and remove entries with the same ids from a device that imported the same file.
        await personal.drop(replaced)


def _copy(record: str, draft: Draft) -> set[str]:
    return draft.copy(record, PERSONAL, DEVICE)


def _write_again(record: str, is_revealing: Callable[[Provenance], bool], draft: Draft) -> set[str]:
    """Copy under new ids the entries that name a kept place, and those that build on them. Returns the old ids."""
    new_ids: dict[str, str] = {}
    copies = []
    for entry in draft.history(PERSONAL, record).content_entries:
        caller = without_place(entry.caller) if entry.caller and is_revealing(entry.caller) else entry.caller
        if caller != entry.caller or not new_ids.keys().isdisjoint(entry.parents):
            new_ids[entry.id] = derive_id("without place", entry.id)
            verdicts = {name: new_ids.get(entry.body[name], entry.body[name]) for name in entry.body.keys() & _VERDICTS}
            parents = tuple(new_ids.get(parent, parent) for parent in entry.parents)
            body = entry.body | verdicts
            copies.append(replace(entry, id=new_ids[entry.id], parents=parents, caller=caller, body=body))
    draft.adopt(PERSONAL, record, copies)
    return set(new_ids)
