"""Operations on the stores' remotes: backing up, comparing, and joining or leaving a team store."""

import asyncio
from collections import Counter
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.documents.library import Library
from lored.index import derivations
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.errors import Conflict, Forbidden, Invalid, LoreError, NotFound
from lored.model.memories import memory_id
from lored.model.screen import check_namespace
from lored.model.stores import PERSONAL, check_team
from lored.purge.device_only import keep_on_device
from lored.purge.service import Purger
from lored.settings.operations import save_setting
from lored.store import layout
from lored.sync.backup import Backup, remote_of
from lored.sync.requests import Difference, Remote
from lored.sync.status import Failure, StoreState, for_an_agent, state_of, states_of
from lored.system.config.settings import TeamStore
from lored.system.config.sharing import check_remote, same_remote
from lored.writer.requests import Request

_Url = Annotated[str, Meta(description="Any git remote. A path must be absolute.")]


class Back(Request, frozen=True, kw_only=True):
    store: Annotated[str | None, Meta(description="Only this store.")] = None


class Stores(Struct, frozen=True):
    stores: list[StoreState]


class Connect(Request, frozen=True, kw_only=True):
    url: _Url
    keep: Annotated[list[str], Meta(description="Scopes, or their prefixes, to move to this device first.")] = []
    dry_run: Annotated[bool, Meta(description="Only test the remote, and list what would be pushed.")] = False


class Pushed(Struct, frozen=True):
    scope: Annotated[str, Meta(description="A repository counts with its branches.")]
    memories: Annotated[int, Meta(description="In any state. With none, it has only facts.")]
    kept: Annotated[bool, Meta(description="Whether it stays on this device instead.")]


class Connected(Struct, frozen=True):
    scopes: list[Pushed]
    documents: int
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


class AddStore(Request, frozen=True, kw_only=True):
    name: str
    url: _Url
    read_only: bool = False
    namespaces: Annotated[list[str], Meta(description="Those it grants, beside public. Default: all.")] = []
    scopes: Annotated[list[str], Meta(description="Those, or their prefixes, whose deliberate writes go to it.")] = []
    review: Annotated[Literal["on", "off"] | None, Meta(description="Whether it asks for review, of all members.")] = (
        None
    )


class RemoveStore(Request, frozen=True, kw_only=True):
    name: str
    force: Annotated[bool, Meta(description="Even if it has changes that were never pushed.")] = False


async def list_stores(call: Call, _: Request) -> Stores:
    return Stores(states_of(call))


async def back_up(call: Call, request: Back) -> Stores:
    chosen = _chosen(call, request.store)
    if any(its.url for its in chosen):
        check_may_sync(call)
    await call.service(Purger).finish()
    await asyncio.gather(*(call.service(Backup).sync(its.name) for its in chosen))
    await call.service(Purger).clean_up()
    await call.service(Library).read_all()
    states = [state_of(call, its.name) for its in chosen]
    return Stores(states if call.caller.kind == "person" else list(map(for_an_agent, states)))


async def connect(call: Call, request: Connect) -> Connected:
    settings = call.config.settings
    _check_new_remote(call, request.url, PERSONAL)
    keep = list(dict.fromkeys([*settings.backup.keep, *(_prefix(call, its) for its in request.keep)]))
    replica = call.service(Backup).replicas[PERSONAL]
    if request.keep and settings.backup.url and same_remote(settings.backup.url, request.url):
        await call.service(Backup).sync(PERSONAL, push=False)  # What other devices have pushed is kept too.
    pushed = await call.index.scan(lambda rows: _pushed(rows, keep))
    async with replica.lock:
        await replica.fetch(Remote(request.url, "personal", settings.backup.timeout_seconds), testing=True)
        if not request.dry_run:
            await save_setting(call, "backup.keep", keep)
            pushed_before = bool(settings.backup.url or replica.status.synced)
            await keep_on_device(
                keep, replica, call.index, call.writer, call.service(Purger), pushed_before=pushed_before
            )
            await call.service(Purger).clean_up()
            await save_setting(call, "backup.url", request.url)
    if not request.dry_run:
        await back_up(call, Back(store=PERSONAL))
    listed = await asyncio.to_thread(layout.list_synced_files, replica.folder)
    return Connected(pushed, sum(path.startswith("raw/") for path in listed), [state_of(call, PERSONAL)])


def _pushed(rows: Rows, keep: list[str]) -> list[Pushed]:
    counts: Counter[str] = Counter()
    for scope, count in derivations.sizes(rows, PERSONAL):
        kind, _, rest = (scope := rows.places.aliases.current(scope)).partition("::")
        counts[f"repo::{rest.partition('::')[0]}" if kind == "branch" else scope] += count
    return [
        Pushed(scope, count, any(scopes.is_within(scope, its) for its in keep))
        for scope, count in sorted(counts.items())
    ]


async def compare(call: Call, request: Back) -> Comparison:
    return Comparison(list(await asyncio.gather(*(_compare(call, its.name) for its in _chosen(call, request.store)))))


async def _compare(call: Call, store: str) -> Compared:
    backup = call.service(Backup)
    replica, settings, failure = backup.replicas[store], call.runtime.network_config().settings, None
    if state_of(call, store).state == "no git":
        return Compared(state_of(call, store), None, None)
    async with replica.lock:
        remote = remote_of(settings, store)
        await replica.commit(counting=remote is not None)
        if remote is None:
            return Compared(state_of(call, store), None, None)
        try:
            if settings.mode == call.caller.mode == "remote":
                await replica.fetch(remote)
        except LoreError as error:
            failure = Failure(error.code, str(error))
        outcome = await replica.compare()
    backup.note_change(store)

    def named(difference: Difference | None) -> Changes | None:
        if difference is None:
            return None
        rows = call.index.rows
        addresses = [rows.address_of(memory_id(store, record)) or said for record, said in difference.records.items()]
        return Changes(difference.entries, difference.files, sorted(set(addresses)), difference.paths)

    state = state_of(call, store)
    return Compared(
        replace(state, state="failing", failure=failure) if failure else state,
        named(outcome.ahead),
        named(outcome.behind),
    )


async def add_store(call: Call, request: AddStore) -> Stores:
    """With the name and the address of one that is there, it changes that one's settings."""
    settings, name = call.config.settings, check_team(request.name)
    _check_new_remote(call, request.url, name)
    if (known := settings.team(name)) and not same_remote(known.url, request.url):
        raise Conflict(f"The store {name} has another remote. Remove it first, or change its address in config.toml.")
    if not known and (call.home.stores / name / "journal").exists():
        raise Conflict(f"{call.home.stores / name} is left from another store. Run `lorectl store remove {name}`.")
    if request.read_only and (request.scopes or request.review is not None):
        raise Invalid("A read-only store takes no writes, so it has no scopes, and its review cannot be changed.")
    namespaces = tuple(dict.fromkeys(map(check_namespace, request.namespaces)))
    team = TeamStore(
        name, request.url, request.read_only, namespaces, tuple(_prefix(call, its) for its in request.scopes)
    )
    replica, remote = (
        call.service(Backup).open(name),
        Remote(team.url, "team", settings.backup.timeout_seconds, team.read_only),
    )
    try:
        async with replica.lock:
            await replica.fetch(remote, testing=True)
            await save_setting(call, "stores", [*(its for its in settings.stores if its.name != name), team])
    except LoreError:
        if not known:
            await call.service(Backup).discard(name)
        raise
    await call.service(Backup).sync(name)
    if request.review is not None and not call.service(Backup).failure_of(name):
        await asyncio.to_thread(layout.write_manifest, replica.folder, layout.Manifest("team", request.review == "on"))
        await call.service(Backup).sync(name)
    await call.service(Purger).clean_up()
    await call.service(Library).read_all()
    return Stores([state_of(call, name)])


async def remove_store(call: Call, request: RemoveStore) -> Stores:
    settings, name = call.config.settings, request.name
    if name not in call.service(Backup).replicas or name != check_team(name):
        raise NotFound(f"There is no team store {name[:40]!r}. `lorectl store list` shows those that there are.")
    if not request.force:
        if settings.team(name) is None:
            raise Conflict(f"Nothing is known of the remote of {name}. Add --force to delete its folder.")
        await call.service(Backup).sync(name)
        if (state := state_of(call, name)).ahead or state.held_back:
            raise Conflict(
                f"{name} has changes that its remote lacks. See `lorectl diff`, or add --force to drop them."
            )
    await save_setting(call, "stores", [its for its in settings.stores if its.name != name])
    async with call.service(Backup).cleanup.removing_text():
        await call.service(Backup).discard(name)
    await call.service(Purger).clean_up()
    return Stores(states_of(call))


def _chosen(call: Call, store: str | None) -> list[StoreState]:
    if not (chosen := [its for its in states_of(call) if store in (None, its.name)]):
        raise NotFound(f"There is no store {(store or '')[:40]!r} that syncs. `lorectl store list` shows them.")
    return chosen


def check_may_sync(call: Call) -> None:
    for config in (call.config, call.runtime.network_config()):
        if (mode := config.settings.mode) != "remote":
            raise Forbidden(
                f"The mode is {mode}, as decided by: {config.decided_by['mode']}. No remote is called until it is "
                "remote. See `lorectl config show`."
            )


def _check_new_remote(call: Call, url: str, store: str) -> None:
    check_may_sync(call)
    check_remote(url)
    if ":" not in url and not url.startswith(("/", "\\\\")):
        raise Invalid("A remote's path must be absolute.")
    for other in states_of(call):
        if other.name != store and other.url and same_remote(other.url, url):
            raise Conflict(f"That is the remote of the {other.name} store. Each store needs a repository of its own.")


def _prefix(call: Call, text: str) -> str:
    here = text.strip().lower() in ("repo", "branch", "project")
    return call.caller.place.parse_scope(text) if here else scopes.parse_prefix(text)
