"""The `purge` operation."""

import asyncio
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.documents.library import Library
from lored.index import derivations
from lored.index.documents import Documents
from lored.index.passages import PassageIndex
from lored.index.rows import Rows
from lored.model import limits, scopes
from lored.model.errors import Conflict, Forbidden, Invalid, NotFound
from lored.model.memories import Memory
from lored.model.passages import PASSAGE
from lored.model.screen import sanitize
from lored.model.stores import DEVICE, OWN_STORES, REPO, is_team
from lored.purge import targets
from lored.purge.finder import Finder, PurgedScope
from lored.purge.service import Purger
from lored.purge.targets import PurgeTargets
from lored.recall.addresses import find
from lored.recall.passages import at_address
from lored.recall.visibility import visible, visible_passages
from lored.repo_files.worktrees import Worktrees
from lored.sync.backup import Backup
from lored.sync.status import StoreState, state_of, states_of
from lored.transcripts.archive import Archive
from lored.writer.requests import Request

_MOST_NAMED = 50
_RECORD = re.compile(r"[0-9a-f]{20}")
_Expected = Annotated[
    str | None, Meta(description="The `digest` of a dry run. If anything else would go now, nothing new is purged.")
]


class Purge(Request, frozen=True, kw_only=True):
    ids: Annotated[list[str], Meta(description="Memories. A passage's id names its session or document.")] = []
    sessions: Annotated[list[str], Meta(description="By the host's id, or the name of the session's file.")] = []
    documents: Annotated[list[str], Meta(description="Documents or folders of them, by absolute path.")] = []
    scope: Annotated[str | None, Meta(description="All that is in it. A repository takes its branches along.")] = None
    store: Annotated[
        str | None, Meta(description="Only in this store. A team's part of a scope goes only if it is named.")
    ] = None
    dry_run: Annotated[bool, Meta(description="Only say what would go.")] = False
    expected: _Expected = None


class Purged(Struct, frozen=True, kw_only=True):
    dry_run: bool
    records: Annotated[int, Meta(description="Memories, statements and extractions.")]
    sessions: int
    documents: int
    files: Annotated[int, Meta(description="Of a repository's own memory.")]
    named: Annotated[list[str], Meta(description="The first 50 things that go.")]
    notices: Annotated[list[str], Meta(description="What else it does, and what it cannot reach.")]
    stores: Annotated[list[StoreState], Meta(description="Those that it changes, as they stand afterwards.")]
    unfinished: Annotated[
        list[str], Meta(description="Why purged text is still on this device. The daemon keeps trying.")
    ] = []
    resumed: Annotated[bool, Meta(description="Whether an earlier purge was unfinished, and is taken up too.")] = False
    digest: Annotated[str, Meta(description="Stands for all that goes. See `expected`.")] = ""


class PurgeRetired(Request, frozen=True, kw_only=True):
    status: Literal["archived", "expired"]
    days: Annotated[float, Meta(ge=0, le=limits.TTL_DAYS, description="Only those unchanged for so long.")] = 0
    id: Annotated[str | None, Meta(description="Only this one.")] = None
    dry_run: Annotated[bool, Meta(description="Only say what would go.")] = False
    expected: _Expected = None


async def purge_retired(call: Call, request: PurgeRetired) -> Purged:
    caller, index = call.caller, call.index
    if caller.kind != "person" and (caller.token or not call.config.settings.review.agents_purge):
        raise Forbidden(
            f"Only the user purges, unless they set `review.agents_purge`. Ask them to run `lorectl purge "
            f"--{request.status}`."
        )
    selection = replace(
        visible(index.rows, caller, scopes.ALL),
        statuses=(request.status,),
        stores=OWN_STORES,
        until=caller.now.timestamp() - request.days * 86_400 if request.days else None,
        id_prefix=request.id and find(index.rows, caller, request.id).memory().record,
    )
    ids = await index.scan(lambda rows: [row.id for row in rows.select(selection)])
    if ids or request.expected or call.service(Purger).is_unfinished or _stores_to_erase(call, OWN_STORES):
        return await _purge(call, Purge(ids=ids, dry_run=request.dry_run, expected=request.expected))
    return Purged(dry_run=request.dry_run, records=0, sessions=0, documents=0, files=0, named=[], notices=[], stores=[])


async def purge(call: Call, request: Purge) -> Purged:
    if not (request.ids or request.sessions or request.documents or request.scope):
        raise Invalid("Name a memory, a session, a document or a scope.")
    return await _purge(call, request)


async def _purge(call: Call, request: Purge) -> Purged:
    backup = call.service(Backup)
    stores = _stores(call, request.store)
    stores_to_erase = _stores_to_erase(call, stores if call.caller.kind == "person" else OWN_STORES)
    resumed = call.service(Purger).is_unfinished or bool(stores_to_erase)
    await call.service(Purger).finish()
    # What other devices have pushed goes too. Nothing is pushed yet, since it may be what is about to be purged.
    if call.caller.mode == "remote":
        remotes = [state.name for state in states_of(call) if state.url and state.name in stores]
        await asyncio.gather(*(backup.sync(store, push=False) for store in remotes))
        await call.service(Purger).clean_up()
    await call.service(Library).read_all()
    await call.service(Worktrees).read_all()
    async with targets.holding(backup, (store for store in {*stores, DEVICE} if store != REPO)):
        doomed = await _find(call, request, stores)
        # What an unfinished purge has taken can no longer be found, though some of its text is still there.
        if doomed.missing and not resumed and request.expected != doomed.digest:
            raise NotFound(doomed.missing[0])
        if request.expected not in (None, doomed.digest):
            raise Conflict(
                "What this would purge has changed since it was listed, so nothing new was purged. "
                "Run it again to see the new list."
            )
        if doomed.stores and not request.dry_run:
            plan = await call.index.scan(lambda rows: targets.plan_for(doomed, rows, call.home.stores))
            await call.service(Purger).begin(plan)
    synced = sorted({*doomed.stores, *stores_to_erase} - {DEVICE})
    if not request.dry_run:
        await asyncio.gather(*map(backup.sync, synced))
        await call.service(Purger).clean_up()
    return Purged(
        dry_run=request.dry_run,
        records=len(doomed.records),
        sessions=len(doomed.sessions),
        documents=len(doomed.documents),
        files=len(doomed.files),
        named=[sanitize(its) for its in doomed.named[:_MOST_NAMED]],
        notices=_notices(call, doomed, synced, resumed=resumed),
        stores=[state_of(call, store) for store in synced],
        unfinished=_failures(call),
        resumed=resumed,
        digest=doomed.digest,
    )


def _stores_to_erase(call: Call, among: Collection[str]) -> list[str]:
    """The stores whose git history, here or on the remote, still has what an earlier purge took."""
    backup, found = call.service(Backup), []
    for state in (state for state in states_of(call) if state.name in among):
        erasure = backup.replicas[state.name].erasure
        is_on_remote = state.url and not state.read_only and (state.unerased or erasure.is_due_on_remote)
        if is_on_remote or erasure.is_due_here or state.name in backup.held_up:
            found.append(state.name)
    return found


def _failures(call: Call) -> list[str]:
    failures = call.service(Purger).failures
    if failures and call.caller.kind != "person":
        # They may name a file of a project that this agent has no part in.
        return ["The purge is unfinished. The user can see why with `lorectl status`."]
    return failures


def _stores(call: Call, named: str | None) -> list[str]:
    teams = [its.name for its in call.config.settings.stores if not its.read_only and call.caller.mode == "remote"]
    stores = [*OWN_STORES, REPO, *teams]
    if named not in (None, *stores):
        raise Invalid(f"From here, a purge can reach only these stores: {', '.join(stores)}.")
    return [named] if named else stores


async def _find(call: Call, request: Purge, stores: list[str]) -> PurgeTargets:
    doomed = PurgeTargets()
    memories, others, documents = _addressed(call, request.ids, stores)
    scope = _purged_scope(call, request.scope) if request.scope else None
    in_scope = [store for store in stores if request.store or not is_team(store)]
    named = [_shelved(call, name) for name in request.documents]
    for path in named:
        documents += await _documents_at(call, path)
    records = [its for its in others if _RECORD.fullmatch(its) and any(call.index.rows.entries(s, its) for s in stores)]
    addresses = [its for its in others if its not in records]
    sessions = await _sessions(call, doomed, [*request.sessions, *addresses], scope if DEVICE in stores else None)
    turns = await asyncio.to_thread(
        lambda: {its.source: its.session for name in sessions for its in call.service(Archive).files.read(name) if its}
    )

    def gather(rows: Rows) -> list[Path]:
        finder = Finder(rows, doomed, stores)
        finder.memories(memories)
        for record in records:
            finder.record(record)
        finder.sessions(sessions, set(turns))
        finder.drawn_from(set(turns.values()))
        return finder.scope(scope, in_scope) if scope else []

    documents += await call.index.scan(gather)
    shelved = {path: shelf.store for path in documents if (shelf := call.service(Library).root_of(path))}
    traced = await targets.trace(
        doomed, call.service(Backup), {path: its for path, its in shelved.items() if its in stores}
    )
    for path in named:
        if not any(found.is_relative_to(path) for found in traced):
            doomed.missing.append(f"No document is or was at {path}, in the stores that you can write to.")
    await call.index.scan(lambda rows: Finder(rows, doomed, stores).documents(traced))
    if scope:
        doomed.scope = scope.name
        doomed.namesake = scope.directory.namesake_number(call.caller.place.lineage_for(scope.name))
    if not (doomed.stores or doomed.missing):
        doomed.missing.append(
            "Nothing is there to purge, in the stores that you can write to. `lorectl scopes` lists the scopes."
        )
    return doomed


def _purged_scope(call: Call, name: str) -> PurgedScope:
    directory, place = call.places.directory, call.caller.place
    return PurgedScope(directory.confirmed.current(place.parse_scope(name)), directory, place.all_lineages)


def _spared_scopes(call: Call, purged: str) -> list[str]:
    """Those that are read together with a scope, and yet are not known to be the same project."""
    directory, place = call.places.directory, call.caller.place
    names = [*directory.aliases.former(purged), directory.aliases.current(purged)]
    if purged == place.repository:
        names += place.former
    held = {scopes.repository_of(name) for name in derivations.scopes(call.index.rows)}
    return sorted({name for name in names if name in held and directory.confirmed.current(name) != purged})


def _addressed(call: Call, addresses: list[str], stores: list[str]) -> tuple[list[Memory], list[str], list[Path]]:
    """The memories, the addresses that may be of something else, and the documents."""
    rows, memories, others, documents = call.index.rows, [], [], []
    for address in addresses:
        try:
            memory = find(
                rows, call.caller, address, passages=True, store=stores[0] if len(stores) == 1 else None
            ).memory()
        except NotFound:
            others.append(address)
            continue
        if memory.store not in stores:
            raise Forbidden(f"{memory.address} is in the {memory.store} store, which cannot be written to from here.")
        if memory.kind == PASSAGE:
            documents.append(derivations.document_of(rows, memory.id))
        else:
            memories += [memory, *_other_copies(call, memory, address, stores)]
    return memories, others, documents


def _other_copies(call: Call, memory: Memory, address: str, stores: list[str]) -> list[Memory]:
    """A key means each of one's own copies, or the next would be served. A file takes what it was published from,
    and an approved proposal what it has left in the device store.
    """
    rows, by_id = call.index.rows, memory.id.startswith(address.strip().lower().partition("@")[0])
    own = tuple(store for store in (*OWN_STORES, REPO) if store in stores)
    same = replace(visible(rows, call.caller, memory.scope), statuses=None, key=memory.key, stores=own)
    others = (row.memory() for row in rows.select(same) if row.id != memory.id)
    if not by_id:
        return list(others)
    return [
        other for other in others if other.successor == memory.address or (memory.store == REPO and other.published)
    ]


def _shelved(call: Call, name: str) -> Path:
    """A path as the library spells it."""
    if not os.path.isabs(name) or "\0" in name:
        raise Invalid("A document's path must be absolute.")
    library, path = call.service(Library), Path(os.path.realpath(name))
    shelves = ((shelf.folder, shelf.folder.resolve()) for shelf in library.roots)
    if (
        path_ := next((its / path.relative_to(real) for its, real in shelves if path.is_relative_to(real)), None)
    ) is None:
        raise NotFound(f"{path} is in no store's raw/ and in no watched folder. `lorectl watch list` shows those.")
    return path_


async def _documents_at(call: Call, path: Path) -> list[Path]:
    """What has been deleted from a store can be named too, since git may still have it."""
    known = await call.index.scan(lambda rows: list(Documents(rows).stamps(path)))
    return [*known, path] if path.is_relative_to(call.home.stores) or os.path.isfile(path) else known


async def _sessions(call: Call, doomed: PurgeTargets, names: list[str], scope: PurgedScope | None) -> dict[str, str]:
    """Their files, each with a description. The names that lead to none are noted as missing."""
    everywhere = visible(call.index.rows, call.caller, scopes.ALL)
    missing = list(names)

    def look(index: PassageIndex) -> dict[str, str]:
        firsts, span = (
            dict(index.first_passages()),
            visible_passages(index, call.caller, everywhere, call.places.directory),
        )
        files = []
        for reach, written_scope, _ in index.tallies():
            if scope and scope.covers(written_scope) and not scope.spares_reach(reach):
                files += index.files_in(reach, written_scope)
        for name in names:
            row = at_address(index, span, name)
            found = [file for file, its in firsts.items() if its.session == name or file == os.path.basename(name)]
            if found := found or ([row.file] if row else []):
                missing.remove(name)
                files += found
        return {
            file: f"session {(its := firsts[file]).session} of {its.host or 'an import'}, from {its.time.date()}"
            for file in files
        }

    await call.service(Archive).tidy(0)
    found = await call.service(Archive).scan(look) if names or scope else {}
    for name in missing:
        doomed.missing.append(
            f"Nothing is at {name[:200]!r}. Give an id or SCOPE::KEY as a search shows it, or a session's id."
        )
    return found or {}


def _notices(call: Call, doomed: PurgeTargets, synced: list[str], *, resumed: bool) -> list[str]:
    remotes = ", ".join(url for store in synced if (url := state_of(call, store).url))
    watched = any(not path.is_relative_to(call.home.stores) for path in doomed.documents)
    notices = {
        "An earlier purge was unfinished, and is taken up again. What it has taken can no longer be named.": resumed,
        **dict.fromkeys(map(sanitize, doomed.missing[:_MOST_NAMED]), True),
        "It goes from the journals, the index, the wiki and the git history here.": True,
        f"The history of {remotes} is rewritten. Other devices follow when they sync.": remotes,
        "A watched folder is never altered. Its file stays, and is not read again.": watched,
        "A host's own transcript stays. The session is never recorded or imported again.": doomed.sessions,
        "If the repository has committed a file, its own history still has it.": doomed.files,
    }
    told = [notice for notice, applies in notices.items() if applies]
    for name in _spared_scopes(call, doomed.scope) if doomed.scope else ():
        told.append(f"{name} is read together with this scope, and is left as it is. Purge it with --scope {name}.")
    return told
