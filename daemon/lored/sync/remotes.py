"""The rules for giving the personal store a remote, and for joining and leaving a team store."""

import asyncio
from collections import Counter
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.index import inventory
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import Place
from lored.model.errors import Conflict, Forbidden, Invalid, LoreError, NotFound
from lored.model.lifecycles import ARCHIVED
from lored.model.screen import check_namespace
from lored.model.stores import OWN_STORES, PERSONAL, check_team
from lored.recall.visibility import visible
from lored.settings.operations import save_setting
from lored.store import layout
from lored.sync.backup import Backup
from lored.sync.requests import Fetch, Remote
from lored.sync.status import state_of, states_of
from lored.system.config.settings import TeamStore
from lored.system.config.sharing import check_remote, same_remote
from lored.writer.requests import Request
from lored.writer.sharing import SharingWrites

Url = Annotated[str, Meta(description="Any git remote. A path must be absolute.")]
_Review = Annotated[Literal["on", "off"] | None, Meta(description="Whether it asks for review, of all members.")]


class Pushed(Struct, frozen=True):
    scope: Annotated[str, Meta(description="A repository counts with its branches.")]
    memories: Annotated[int, Meta(description="In any state. With none, it has only facts.")]
    kept: Annotated[bool, Meta(description="Whether it stays on this device instead.")]


class AddStore(Request, frozen=True, kw_only=True):
    name: str
    url: Url
    read_only: bool = False
    namespaces: Annotated[list[str], Meta(description="Those it grants, beside public. Default: all.")] = []
    scopes: Annotated[list[str], Meta(description="Those, or their prefixes, whose deliberate writes go to it.")] = []
    review: _Review = None


class RemoveStore(Request, frozen=True, kw_only=True):
    name: str
    force: Annotated[bool, Meta(description="Even if it has changes that were never pushed.")] = False


def check_may_sync(call: Call) -> None:
    for config in (call.config, call.runtime.network_config()):
        if (mode := config.settings.mode) != "remote":
            raise Forbidden(
                f"The mode is {mode}, as decided by: {config.decided_by['mode']}. No remote is called until it is "
                "remote. See `lorectl config show`."
            )


def check_new_remote(call: Call, url: str, store: str) -> None:
    check_may_sync(call)
    check_remote(url)
    if ":" not in url and not url.startswith(("/", "\\\\")):
        raise Invalid("A remote's path must be absolute.")
    for other in states_of(call):
        if other.name != store and other.url and same_remote(other.url, url):
            raise Conflict(f"That is the remote of the {other.name} store. Each store needs a repository of its own.")


def parse_prefix(place: Place, text: str) -> str:
    """Parse a prefix of scopes, or a word that stands for one of the caller's own scopes."""
    is_own_scope = text.strip().lower() in ("repo", "branch", "project")
    return place.parse_scope(text) if is_own_scope else scopes.parse_prefix(text)


def count_pushed(rows: Rows, keep: list[str]) -> list[Pushed]:
    """Count the personal store's memories by scope, and mark the scopes that `keep` holds on this device."""
    counts: Counter[str] = Counter()
    for written_scope, count in inventory.sizes(rows, PERSONAL):
        scope = rows.places.aliases.current(written_scope)
        repository = scopes.repository_of(scope) if scope.startswith("branch::") else None
        counts[repository or scope] += count
    return [
        Pushed(scope, count, any(scopes.is_within(scope, prefix) for prefix in keep))
        for scope, count in sorted(counts.items())
    ]


async def join_team(call: Call, request: AddStore) -> str:
    """Add a team store and sync it, or change the settings of one that is there. Returns its name."""
    settings, backup = call.config.settings, call.service(Backup)
    name = check_team(request.name)
    check_new_remote(call, request.url, name)
    existing = settings.team(name)
    if existing and not same_remote(existing.url, request.url):
        raise Conflict(f"The store {name} has another remote. Remove it first, or change its address in config.toml.")
    if not existing and (call.home.stores / name / "journal").exists():
        raise Conflict(f"{call.home.stores / name} is left from another store. Run `lorectl store remove {name}`.")
    if request.read_only and (request.scopes or request.review is not None):
        raise Invalid("A read-only store takes no writes, so it has no scopes, and its review cannot be changed.")
    namespaces = tuple(dict.fromkeys(map(check_namespace, request.namespaces)))
    prefixes = tuple(parse_prefix(call.caller.place, text) for text in request.scopes)
    team = TeamStore(name, request.url, request.read_only, namespaces, prefixes)
    remote = Remote(team.url, "team", settings.backup.timeout_seconds, team.read_only)
    replica = backup.open(name)
    try:
        async with replica.lock:
            await replica.ask(Fetch(remote, testing=True))
            await save_setting(call, "stores", [*(other for other in settings.stores if other.name != name), team])
    except LoreError:
        if not existing:
            await backup.discard(name)
        raise
    await backup.sync(name)
    if request.review is not None and not backup.failure_of(name):
        await asyncio.to_thread(layout.write_manifest, replica.folder, layout.Manifest("team", request.review == "on"))
        await backup.sync(name)
    return name


async def leave_team(call: Call, request: RemoveStore) -> int:
    """Remove a team store from this device. Returns how many memories that the user had promoted are theirs again."""
    settings, backup = call.config.settings, call.service(Backup)
    name = request.name
    if name not in backup.replicas or name != check_team(name):
        raise NotFound(f"There is no team store {name[:40]!r}. `lorectl store list` shows those that there are.")
    if not request.force:
        if settings.team(name) is None:
            raise Conflict(f"Nothing is known of the remote of {name}. Add --force to delete its folder.")
        await backup.sync(name)
        if (state := state_of(call, name)).ahead or state.held_back:
            raise Conflict(
                f"{name} has changes that its remote lacks. See `lorectl diff`, or add --force to drop them."
            )
    taken_back = await _take_back(call, name)
    await save_setting(call, "stores", [team for team in settings.stores if team.name != name])
    async with backup.cleanup.removing_text():
        await backup.discard(name)
    return taken_back


async def _take_back(call: Call, store: str) -> int:
    """Bring each memory that the user has handed over to a store up to date with the team's version."""

    selection = replace(visible(call.index.rows, call.caller, scopes.ALL), statuses=(ARCHIVED,), stores=OWN_STORES)
    archived = await call.index.scan(lambda rows: [row.memory() for row in rows.select(selection)])
    originals = [own for own in archived if (own.shared_as or "").endswith(f"@{store}")]
    for own in originals:
        await call.writer.submit(call.writes(SharingWrites).take_back(own))
    for own in (own for own in archived if own.purged_from == store):
        await call.writer.submit(call.writes(SharingWrites).archive_purged(own))
    return len(originals)
