"""The operations that purge: they catch up, find the targets, start the purge, sync, and report."""

import asyncio
from collections.abc import Collection

from msgspec.structs import replace

from lored.callers.call import Call
from lored.documents.library import Library
from lored.index import inventory
from lored.model import scopes
from lored.model.errors import Conflict, Forbidden, Invalid, NotFound
from lored.model.memories import Memory
from lored.model.screen import sanitize
from lored.model.stores import DEVICE, OWN_STORES, REPO
from lored.purge.lookup import find_targets
from lored.purge.requests import Purge, PurgeReport, PurgeRetired
from lored.purge.service import Purger
from lored.purge.targets import PurgeTargets, plan_for
from lored.recall.addresses import find
from lored.recall.visibility import visible
from lored.repo_files.worktrees import Worktrees
from lored.sync.backup import Backup
from lored.sync.status import StoreState, state_of, states_of

_MOST_NAMED = 50


async def purge_retired(call: Call, request: PurgeRetired) -> PurgeReport:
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
    ids = await index.scan(lambda rows: [row.id for row in rows.select(selection) if _is_retired(row.memory())])
    if ids or request.expected or call.service(Purger).is_unfinished or _stores_to_erase(call, OWN_STORES):
        return await _purge(call, Purge(ids=ids, dry_run=request.dry_run, expected=request.expected))
    return PurgeReport(
        dry_run=request.dry_run, records=0, sessions=0, documents=0, files=0, named=[], notices=[], stores=[]
    )


def _is_retired(memory: Memory) -> bool:
    """A promoted memory's original is listed as archived, but nobody archived it, and purging it takes the team's."""
    return not (memory.shared_as or memory.purged_from)


async def purge(call: Call, request: Purge) -> PurgeReport:
    if not (request.ids or request.sessions or request.documents or request.scope):
        raise Invalid("Name a memory, a session, a document or a scope.")
    return await _purge(call, request)


async def _purge(call: Call, request: Purge) -> PurgeReport:
    backup, purger = call.service(Backup), call.service(Purger)
    stores = _reachable_stores(call, request.store)
    stores_to_erase = _stores_to_erase(call, stores if call.caller.kind == "person" else OWN_STORES)
    resumed = purger.is_unfinished or bool(stores_to_erase)
    await _catch_up(call, stores)
    async with backup.locking({*stores, DEVICE} - {REPO}):
        targets = await find_targets(call, request, stores)
        # An unknown name is no error while a purge is unfinished: that purge may already have removed it.
        if targets.missing and not resumed and request.expected != targets.digest:
            raise NotFound(targets.missing[0])
        if request.expected not in (None, targets.digest):
            raise Conflict(
                "What this would purge has changed since it was listed, so nothing new was purged. "
                "Run it again to see the new list."
            )
        if targets.stores and not request.dry_run:
            await purger.begin(await call.index.scan(lambda rows: plan_for(targets, rows, call.home.stores)))
    stores_to_sync = sorted({*targets.stores, *stores_to_erase} - {DEVICE})
    if not request.dry_run:
        await asyncio.gather(*map(backup.sync, stores_to_sync))
        await purger.clean_up()
    states = [state_of(call, store) for store in stores_to_sync]
    failures = purger.failures
    if failures and call.caller.kind != "person":
        # A failure may name a file of a project that this agent has no part in.
        failures = ["The purge is unfinished. The user can see why with `lorectl status`."]
    return PurgeReport(
        dry_run=request.dry_run,
        records=len(targets.records),
        sessions=len(targets.sessions),
        documents=len(targets.documents),
        files=len(targets.files),
        named=[sanitize(description) for description in targets.descriptions[:_MOST_NAMED]],
        notices=_notices(call, targets, [state.url for state in states if state.url], resumed=resumed),
        stores=states,
        unfinished=failures,
        resumed=resumed,
        digest=targets.digest,
    )


async def _catch_up(call: Call, stores: list[str]) -> None:
    """Finish earlier purges, and take in what other devices have pushed and what has changed on the disk."""
    await call.service(Purger).finish()
    if call.caller.mode == "remote":
        with_remote = [state.name for state in states_of(call) if state.url and state.name in stores]
        # Nothing is pushed yet, since it may be what is about to be purged.
        await asyncio.gather(*(call.service(Backup).sync(store, push=False) for store in with_remote))
        await call.service(Purger).clean_up()
    await call.service(Library).read_all()
    await call.service(Worktrees).read_all()


def _stores_to_erase(call: Call, among: Collection[str]) -> list[str]:
    """Return the stores whose git history, here or on the remote, still has what an earlier purge took."""
    backup = call.service(Backup)

    def has_purged_text(state: StoreState) -> bool:
        erasure = backup.replicas[state.name].erasure
        is_on_remote = state.url and not state.read_only and (state.unerased or erasure.is_due_on_remote)
        return bool(is_on_remote) or erasure.is_due_here or state.name in backup.held_up

    return [state.name for state in states_of(call) if state.name in among and has_purged_text(state)]


def _reachable_stores(call: Call, only: str | None) -> list[str]:
    teams = [team.name for team in call.config.settings.stores if not team.read_only and call.caller.mode == "remote"]
    stores = [*OWN_STORES, REPO, *teams]
    if only not in (None, *stores):
        raise Invalid(f"From here, a purge can reach only these stores: {', '.join(stores)}.")
    return [only] if only else stores


def _notices(call: Call, targets: PurgeTargets, urls: list[str], *, resumed: bool) -> list[str]:
    is_watched = any(not path.is_relative_to(call.home.stores) for path in targets.documents)
    conditions = {
        "An earlier purge was unfinished, and is taken up again. What it has taken can no longer be named.": resumed,
        **dict.fromkeys(map(sanitize, targets.missing[:_MOST_NAMED]), True),
        **dict.fromkeys(map(sanitize, targets.copies_left[:_MOST_NAMED]), True),
        "It goes from the journals, the index, the wiki and the git history here.": True,
        f"The history of {', '.join(urls)} is rewritten. Other devices follow when they sync.": urls,
        "A watched folder is never altered. Its file stays, and is not read again.": is_watched,
        "A host's own transcript stays. The session is never recorded or imported again.": targets.sessions,
        "If the repository has committed a file, its own history still has it.": targets.files,
    }
    notices = [notice for notice, applies in conditions.items() if applies]
    for name in _spared_scopes(call, targets.scope) if targets.scope else ():
        notices.append(f"{name} is read together with this scope, and is left as it is. Purge it with --scope {name}.")
    return notices


def _spared_scopes(call: Call, purged: str) -> list[str]:
    """Return the scopes that are read together with the purged one, yet are not known to be the same project."""
    directory, place = call.places.directory, call.caller.place
    names = [*directory.aliases.former(purged), directory.aliases.current(purged)]
    if purged == place.repository:
        names += place.former
    in_use = {scopes.repository_of(name) for name in inventory.scopes(call.index.rows)}
    return sorted({name for name in names if name in in_use and directory.confirmed.current(name) != purged})
