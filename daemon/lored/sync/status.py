"""Each store's sync status, as the commands `status`, `backup`, `diff` and `store` report it."""

import asyncio
import shutil
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.model.errors import LoreError, NotFound
from lored.model.memories import memory_id
from lored.model.stores import PERSONAL
from lored.store.layout import read_manifest
from lored.sync.backup import Backup, remote_of
from lored.sync.requests import Compare, Difference, Fetch
from lored.writer.requests import Request

State = Literal["synced", "ahead", "behind", "failing", "paused", "no remote", "no git"]
_MOST_NAMED = 10


class Failure(Struct, frozen=True):
    code: Annotated[str, Meta(description="Such as unreachable or unauthorised.")]
    message: str


class StoreState(Struct, frozen=True, kw_only=True):
    name: str
    folder: str
    url: str | None
    state: State
    ahead: Annotated[int, Meta(description="Entries and files that the remote lacks.")]
    behind: Annotated[int, Meta(description="Those that were fetched and are not merged yet.")]
    synced: Annotated[datetime | None, Meta(description="The last exchange that succeeded.")]
    failure: Failure | None
    held_back: Annotated[dict[str, str], Meta(description="The files that are not committed, each with why.")]
    unerased: Annotated[str | None, Meta(description="Why purged text may still be on the remote.")]
    read_only: bool
    review: Annotated[bool, Meta(description="Whether a change to a memory waits for a member's approval.")]
    namespaces: Annotated[list[str], Meta(description="Those that it grants; none means all.")]
    scopes: Annotated[list[str], Meta(description="Those whose deliberate writes go to it.")]


class Back(Request, frozen=True, kw_only=True):
    store: Annotated[str | None, Meta(description="Only this store.")] = None


class Stores(Struct, frozen=True):
    stores: list[StoreState]


class Changes(Struct, frozen=True):
    entries: int
    files: int
    memories: Annotated[list[str], Meta(description="The addresses of the first of them.")]
    paths: list[str]


class Compared(Struct, frozen=True):
    store: StoreState
    ahead: Changes | None
    behind: Annotated[Changes | None, Meta(description="As of the last fetch, if this one has failed.")]


class Comparison(Struct, frozen=True):
    stores: list[Compared]


async def list_stores(call: Call, _: Request) -> Stores:
    return Stores(states_of(call))


def states_of(call: Call, only: str | None = None) -> list[StoreState]:
    """Return the state of every store that syncs, or `only` of the one with that name."""
    teams = call.runtime.network_config().settings.stores
    states = [state_of(call, store) for store in (PERSONAL, *(team.name for team in teams))]
    if only is not None and not any(state.name == only for state in states):
        raise NotFound(f"There is no store {only[:40]!r} that syncs. `lorectl store list` shows them.")
    return [state for state in states if only in (None, state.name)]


def state_of(call: Call, store: str) -> StoreState:
    backup, settings = call.service(Backup), call.runtime.network_config().settings
    replica = backup.open(store)
    status = replica.status
    failure = backup.failure_of(store)
    remote, team = remote_of(settings, store), settings.team(store)
    ahead, behind = (status.ahead + replica.uncommitted, status.behind) if remote else (0, 0)
    # The store is in the first of these states whose condition holds.
    conditions: dict[State, object] = {
        "paused": remote and settings.mode != "remote",
        "failing": failure,
        "no git": not remote and not shutil.which("git"),
        "no remote": not remote,
        "ahead": ahead,
        "behind": behind or not status.synced,
        "synced": True,
    }
    manifest = read_manifest(replica.folder) if team else None
    return StoreState(
        name=store,
        folder=str(replica.folder),
        url=remote.url if remote else None,
        state=next(state for state, holds in conditions.items() if holds),
        ahead=ahead,
        behind=behind,
        synced=status.synced if remote else None,
        failure=Failure(failure.code, str(failure)) if failure else None,
        held_back=status.held_back,
        unerased=(status.unerased or None) if remote else None,
        read_only=bool(team and team.read_only),
        review=bool(manifest and manifest.review),
        namespaces=list(team.namespaces) if team else [],
        scopes=list(team.scopes) if team else [],
    )


def for_an_agent(state: StoreState) -> StoreState:
    """Blank the fields that may name something in a namespace that the agent may not see."""
    failure = state.failure and Failure(state.failure.code, "The user can see why with `lorectl status`.")
    return replace(state, failure=failure, held_back={}, unerased=None, namespaces=[], scopes=[])


def problems_of(states: list[StoreState]) -> list[str]:
    problems = [state.unerased for state in states if state.unerased]
    for state in states:
        # A file that is not text, such as an image beside a page, is no problem. `lorectl diff` names it.
        held_back = [(path, reason) for path, reason in state.held_back.items() if "not text" not in reason]
        for path, reason in held_back[:_MOST_NAMED]:
            problems.append(f"{state.folder}/{path} is held back from the backup: {reason}.")
        if len(held_back) > _MOST_NAMED:
            problems.append(f"More files of {state.name} are held back. `lorectl diff` names them.")
    return problems


async def compare(call: Call, request: Back) -> Comparison:
    return Comparison(await asyncio.gather(*(_compare(call, state.name) for state in states_of(call, request.store))))


async def _compare(call: Call, store: str) -> Compared:
    backup = call.service(Backup)
    replica = backup.replicas[store]
    settings = call.runtime.network_config().settings
    if (state := state_of(call, store)).state == "no git":
        return Compared(state, None, None)
    failure = None
    async with replica.lock:
        remote = remote_of(settings, store)
        await replica.commit(counting=remote is not None)
        if remote is None:
            return Compared(state_of(call, store), None, None)
        try:
            if settings.mode == call.caller.mode == "remote":
                await replica.ask(Fetch(remote))
        except LoreError as error:
            failure = Failure(error.code, str(error))
        report = await replica.ask(Compare())
    backup.note_change(store)
    state = state_of(call, store)
    if failure:
        state = replace(state, state="failing", failure=failure)
    ahead, behind = (_changes(call.index.rows, store, side) if side else None for side in (report.ahead, report.behind))
    return Compared(state, ahead, behind)


def _changes(rows: Rows, store: str, difference: Difference) -> Changes:
    addresses = {rows.address_of(memory_id(store, record)) or name for record, name in difference.records.items()}
    return Changes(difference.entries, difference.files, sorted(addresses), difference.paths)
