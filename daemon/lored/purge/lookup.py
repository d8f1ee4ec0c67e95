"""Resolving the ids, sessions, paths and scope in a request to the targets of a purge."""

import asyncio
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from lored.callers.call import Call
from lored.documents.library import Library
from lored.episodes import lookup
from lored.index.documents import Documents
from lored.index.passages import PassageIndex
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.errors import Forbidden, Invalid, NotFound
from lored.model.memories import Memory
from lored.model.stores import DEVICE, OWN_STORES, REPO, RULE_FILES, is_team
from lored.purge import queries
from lored.purge.finder import Finder, PurgedScope
from lored.purge.requests import Purge
from lored.purge.targets import PurgeTargets
from lored.recall.addresses import find_exactly
from lored.recall.passages import at_address
from lored.recall.visibility import visible, visible_passages
from lored.sync.backup import Backup
from lored.sync.requests import Trace
from lored.transcripts import forks
from lored.transcripts.archive import Archive

_RECORD = re.compile(r"[0-9a-f]{20}")


async def find_targets(call: Call, request: Purge, stores: list[str]) -> PurgeTargets:
    """Find all that a request takes from these stores, whose locks the caller must hold."""
    targets = PurgeTargets()
    memories, documents, other_ids = _look_up_ids(call, request.ids, stores)
    scope = _parse_scope(call, request.scope) if request.scope else None
    named_paths = [_path_in_root(call.service(Library), name) for name in request.documents]
    for path in named_paths:
        documents += await _documents_at(call, path)
    record_ids = filter(_RECORD.fullmatch, other_ids)
    records = [id_ for id_ in record_ids if any(call.index.rows.entries(store, id_) for store in stores)]
    session_names = request.sessions + [_session_name(call, id_) for id_ in other_ids if id_ not in records]
    sessions = await _find_sessions(call, targets, session_names, scope if DEVICE in stores else None)
    sessions_by_source = await asyncio.to_thread(_sessions_by_source, call.service(Archive), sessions)

    def add_from_index(rows: Rows) -> list[Path]:
        finder = Finder(rows, targets, stores)
        finder.add_memories(memories)
        finder.add_withheld(records)
        finder.add_sessions(sessions, sessions_by_source)
        # A team's part of a scope goes only if the request names that team's store.
        scope_stores = [store for store in stores if request.store or not is_team(store)]
        return finder.add_scope(scope, scope_stores) if scope else []

    documents += await call.index.scan(add_from_index)
    await _add_documents(call, targets, documents, named_paths, stores)
    if scope:
        targets.scope = scope.name
        targets.namesake = scope.directory.namesake_number(call.caller.place.lineage_for(scope.name))
    if not (targets.stores or targets.missing):
        targets.missing.append(
            "Nothing is there to purge, in the stores that you can write to. `lorectl scopes` lists the scopes."
        )
    return targets


def _session_name(call: Call, address: str) -> str:
    """An episode's id names its whole session, as a passage's does."""
    if not (hit := lookup.at_address(call, address)):
        return address
    if not hit.episode.session_file:
        raise Invalid(
            f"{address} is a commit, and Lore never alters a repository's history. To have Lore forget that history, "
            "run `lorectl config set --repo commits false` there."
        )
    return hit.episode.session_file


def _parse_scope(call: Call, name: str) -> PurgedScope:
    directory, place = call.places.directory, call.caller.place
    return PurgedScope(directory.confirmed.current(place.parse_scope(name)), directory, place.all_lineages)


def _look_up_ids(call: Call, addresses: list[str], stores: list[str]) -> tuple[list[Memory], list[Path], list[str]]:
    """Return the memories and the documents at these addresses, and the addresses that lead to neither."""
    rows = call.index.rows
    only_store = stores[0] if len(stores) == 1 else None
    memories, documents, other_ids = [], [], []
    for address in addresses:
        try:
            memory = find_exactly(rows, call.caller, address, passages=True, store=only_store).memory()
        except NotFound:
            other_ids.append(address)
            continue
        if memory.store == RULE_FILES:
            raise Forbidden(f"That rule follows its file, so delete it there. {memory.details.evidence}")
        if memory.store not in stores:
            raise Forbidden(f"{memory.address} is in the {memory.store} store, which cannot be written to from here.")
        if memory.origin:
            documents.append(queries.document_of(rows, memory.id))
        else:
            memories += [memory, *_other_copies(call, memory, address, stores)]
    return memories, documents, other_ids


def _other_copies(call: Call, memory: Memory, address: str, stores: list[str]) -> list[Memory]:
    """Return the user's other memories with the same key that go with this one."""
    own_stores = tuple(store for store in (*OWN_STORES, REPO) if store in stores)
    rows = call.index.rows
    same_key = replace(visible(rows, call.caller, memory.scope), statuses=None, key=memory.key, stores=own_stores)
    copies = [row.memory() for row in rows.select(same_key) if row.id != memory.id]
    if not memory.id.startswith(address.strip().lower().partition("@")[0]):
        # The address is a key, so every copy goes. Otherwise the next copy would be served in this one's place.
        return copies
    # The address is an id. Only what became this memory goes too: a proposal, a team memory's or a file's original.
    return [
        copy
        for copy in copies
        if copy.successor in (memory.address, memory.id) or (memory.store == REPO and copy.published)
    ]


def _path_in_root(library: Library, name: str) -> Path:
    """Return a path as the index has it: starting with its document root's folder, even if that is a link."""
    if not os.path.isabs(name) or "\0" in name:
        raise Invalid("A document's path must be absolute.")
    path = Path(os.path.realpath(name))
    for root in library.roots:
        if path.is_relative_to(real_folder := root.folder.resolve()):
            return root.folder / path.relative_to(real_folder)
    raise NotFound(f"{path} is in no store's raw/ and in no watched folder. `lorectl watch list` shows those.")


async def _documents_at(call: Call, path: Path) -> list[Path]:
    """Return the documents at or under a path. A store's path counts even if nothing is there, as git may have it."""
    indexed = await call.index.scan(lambda rows: list(Documents(rows).stamps(path)))
    return [*indexed, path] if path.is_relative_to(call.home.stores) or os.path.isfile(path) else indexed


async def _add_documents(
    call: Call, targets: PurgeTargets, paths: list[Path], named_paths: list[Path], stores: list[str]
) -> None:
    """Add documents, with their earlier names, their copies, and what was deleted from the folders among them."""
    library = call.service(Library)
    store_of = {path: root.store for path in paths if (root := library.root_of(path)) and root.store in stores}
    documents = {path: store for path, store in store_of.items() if store == DEVICE or path.is_file()}
    for store in {*store_of.values()} - {DEVICE} if shutil.which("git") else ():
        replica = call.service(Backup).replicas[store]
        names = [path.relative_to(replica.folder).as_posix() for path in store_of if store_of[path] == store]
        await replica.commit(counting=False)
        report = await replica.ask(Trace(names))
        documents |= {replica.folder / name: store for name in report.names}
        targets.versions[store] = report.versions
    for path in named_paths:
        if not any(document.is_relative_to(path) for document in documents):
            targets.missing.append(f"No document is or was at {path}, in the stores that you can write to.")
    await call.index.scan(lambda rows: Finder(rows, targets, stores).add_documents(documents))


async def _find_sessions(
    call: Call, targets: PurgeTargets, names: list[str], scope: PurgedScope | None
) -> dict[str, str]:
    """Return the files of these sessions, their forks' and the scope's, with descriptions. Note unknown names."""
    everywhere = visible(call.index.rows, call.caller, scopes.ALL)
    missing = list(names)

    def describe_files(index: PassageIndex) -> dict[str, str]:
        first_passages = dict(index.first_passages())
        selection = visible_passages(index, call.caller, everywhere, call.places.directory)
        files = []
        for reach, written_scope, _ in index.tallies():
            if scope and scope.covers(written_scope) and not scope.spares_reach(reach):
                files += index.files_in(reach, written_scope)
        named_files = []
        for name in names:
            passage = at_address(index, selection, name)
            file_name = os.path.basename(name)
            matches = [file for file, first in first_passages.items() if first.session == name or file == file_name]
            if passage and not matches:
                matches = [passage.file]
            if matches:
                missing.remove(name)
                named_files += matches
        files += named_files + forks.sharing_turns(call.service(Archive).files, named_files, first_passages)
        descriptions = {}
        for file in files:
            first = first_passages[file]
            descriptions[file] = f"session {first.session} of {first.host or 'an import'}, from {first.time.date()}"
        return descriptions

    await call.service(Archive).tidy(0)
    descriptions = await call.service(Archive).scan(describe_files) if names or scope else None
    for name in missing:
        targets.missing.append(
            f"Nothing is at {name[:200]!r}. Give an id or SCOPE::KEY as a search shows it, or a session's id."
        )
    return descriptions or {}


def _sessions_by_source(archive: Archive, files: Iterable[str]) -> dict[str, str]:
    return {turn.source: turn.session for file in files for turn in archive.files.read(file) if turn}
