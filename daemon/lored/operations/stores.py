"""The operations on stores that need both sync and purge, since a sync may bring a purge from another device."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.documents.library import Library
from lored.model.stores import PERSONAL
from lored.purge.device_only import keep_on_device
from lored.purge.service import Purger
from lored.settings.operations import save_setting
from lored.store import layout
from lored.sync import remotes
from lored.sync.backup import Backup
from lored.sync.requests import Fetch, Remote
from lored.sync.status import Back, Stores, StoreState, for_an_agent, state_of, states_of
from lored.system.config.sharing import same_remote
from lored.writer.requests import Request


class Connect(Request, frozen=True, kw_only=True):
    url: remotes.Url
    keep: Annotated[list[str], Meta(description="Scopes, or their prefixes, to move to this device first.")] = []
    dry_run: Annotated[bool, Meta(description="Only test the remote, and list what would be pushed.")] = False


class Connected(Struct, frozen=True):
    scopes: list[remotes.Pushed]
    documents: int
    stores: list[StoreState]


class Left(Struct, frozen=True):
    stores: list[StoreState]
    taken_back: Annotated[int, Meta(description="How many memories that you had promoted are your own again.")]


async def back_up(call: Call, request: Back) -> Stores:
    states = states_of(call, request.store)
    if any(state.url for state in states):
        remotes.check_may_sync(call)
    await call.service(Purger).finish()
    await asyncio.gather(*(call.service(Backup).sync(state.name) for state in states))
    await call.service(Purger).clean_up()
    await call.service(Library).read_all()
    states = [state_of(call, state.name) for state in states]
    return Stores(states if call.caller.kind == "person" else list(map(for_an_agent, states)))


async def connect(call: Call, request: Connect) -> Connected:
    settings, purger = call.config.settings.backup, call.service(Purger)
    remotes.check_new_remote(call, request.url, PERSONAL)
    prefixes = [remotes.parse_prefix(call.caller.place, text) for text in request.keep]
    keep = list(dict.fromkeys([*settings.keep, *prefixes]))
    replica = call.service(Backup).replicas[PERSONAL]
    if request.keep and settings.url and same_remote(settings.url, request.url):
        await call.service(Backup).sync(PERSONAL, push=False)  # So `keep` covers what other devices pushed.
    pushed = await call.index.scan(lambda rows: remotes.count_pushed(rows, keep))
    async with replica.lock:
        await replica.ask(Fetch(Remote(request.url, "personal", settings.timeout_seconds), testing=True))
        if not request.dry_run:
            await save_setting(call, "backup.keep", keep)
            pushed_before = bool(settings.url or replica.status.synced)
            await keep_on_device(keep, replica, call.index, call.writer, purger, pushed_before=pushed_before)
            await purger.clean_up()
            await save_setting(call, "backup.url", request.url)
    if not request.dry_run:
        await back_up(call, Back(store=PERSONAL))
    paths = await asyncio.to_thread(layout.list_synced_files, replica.folder)
    return Connected(pushed, sum(path.startswith("raw/") for path in paths), [state_of(call, PERSONAL)])


async def add_store(call: Call, request: remotes.AddStore) -> Stores:
    name = await remotes.join_team(call, request)
    await call.service(Purger).clean_up()
    await call.service(Library).read_all()
    return Stores([state_of(call, name)])


async def remove_store(call: Call, request: remotes.RemoveStore) -> Left:
    taken_back = await remotes.leave_team(call, request)
    await call.service(Purger).clean_up()
    return Left(states_of(call), taken_back)
