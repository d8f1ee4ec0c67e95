"""How each store stands against its remote, as `status`, `backup`, `diff` and `store` tell it."""

import shutil
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.model.stores import PERSONAL
from lored.store.layout import read_manifest
from lored.sync.backup import Backup, remote_of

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


def states_of(call: Call) -> list[StoreState]:
    settings = call.runtime.network_config().settings
    return [state_of(call, store) for store in (PERSONAL, *(team.name for team in settings.stores))]


def state_of(call: Call, store: str) -> StoreState:
    backup = call.service(Backup)
    settings, replica = call.runtime.network_config().settings, backup.open(store)
    remote, team, standing, failure = (
        remote_of(settings, store),
        settings.team(store),
        replica.status,
        backup.failure_of(store),
    )
    ahead, behind = (standing.ahead + replica.uncommitted, standing.behind) if remote else (0, 0)
    states: dict[State, object] = {
        "paused": remote and settings.mode != "remote",
        "failing": failure,
        "no git": not remote and not shutil.which("git"),
        "no remote": not remote,
        "ahead": ahead,
        "behind": behind or not standing.synced,
        "synced": True,
    }
    manifest = read_manifest(replica.folder) if team else None
    return StoreState(
        name=store,
        folder=str(replica.folder),
        url=remote.url if remote else None,
        state=next(state for state, holds in states.items() if holds),
        ahead=ahead,
        behind=behind,
        synced=standing.synced if remote else None,
        failure=Failure(failure.code, str(failure)) if failure else None,
        held_back=standing.held_back,
        unerased=(standing.unerased or None) if remote else None,
        read_only=bool(team and team.read_only),
        review=bool(manifest and manifest.review),
        namespaces=list(team.namespaces) if team else [],
        scopes=list(team.scopes) if team else [],
    )


def for_an_agent(state: StoreState) -> StoreState:
    """The rest may name what is in a namespace that it does not hold."""
    failure = state.failure and Failure(state.failure.code, "The user can see why with `lorectl status`.")
    return replace(state, failure=failure, held_back={}, unerased=None, namespaces=[], scopes=[])


def problems_of(states: list[StoreState]) -> list[str]:
    problems = [its.unerased for its in states if its.unerased]
    for its in states:
        # An image beside a page is no fault. `diff` names it.
        held = [(path, why) for path, why in its.held_back.items() if "not text" not in why]
        problems += [f"{its.folder}/{path} is held back from the backup: {why}." for path, why in held[:_MOST_NAMED]]
        problems += [f"More files of {its.name} are held back. `lorectl diff` names them."] * (len(held) > _MOST_NAMED)
    return problems
