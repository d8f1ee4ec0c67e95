"""Operations on the configuration, and on trust."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lored.model.errors import Invalid
from lored.operations.call import Call
from lored.operations.reporting import left_behind
from lored.system.config.editing import set_setting
from lored.system.config.reading import check_name, setting_name
from lored.system.config.settings import FIELDS
from lored.writer.requests import Request

# Each edit reads a file and writes it back, so two at once would lose one.
_editing = asyncio.Lock()


class ShowConfig(Request, frozen=True, kw_only=True):
    key: Annotated[str | None, Meta(description="Only this setting.")] = None


class Setting(Struct, frozen=True):
    key: str
    value: Any
    layer: Annotated[str, Meta(description="What decided it: default, user, repository or environment.")]


class Configuration(Struct, frozen=True, kw_only=True):
    settings: list[Setting]
    user_file: str
    repository_file: str | None
    trusted: bool
    waiting: Annotated[list[str], Meta(description="The repository's settings that wait for trust.")]
    problems: list[str]


class SetConfig(Request, frozen=True, kw_only=True):
    key: Annotated[str, Meta(description="A setting's dotted name.")]
    value: Annotated[str | None, Meta(description="As typed on a command line. Absent, the setting is removed.")] = None
    repository: Annotated[bool, Meta(description="Change the repository's file, not the user's.")] = False


class SetTrust(Request, frozen=True, kw_only=True):
    revoke: Annotated[bool, Meta(description="Take trust back.")] = False


class Trusted(Struct, frozen=True):
    folder: str
    trusted: bool
    applies: Annotated[list[str], Meta(description="The settings that were waiting for this.")]
    notices: list[str]


async def show_config(call: Call, request: ShowConfig) -> Configuration:
    config = call.config
    settings = []
    wanted = setting_name(request.key or "")
    for key in [key for key in FIELDS if not wanted or key.startswith(f"{wanted}.")] or [check_name(wanted)]:
        value: Any = config.settings
        for part in key.split("."):
            value = getattr(value, part)
        settings.append(Setting(key, value, config.decided_by[key]))
    return Configuration(
        settings=settings,
        user_file=str(call.daemon.home.config),
        repository_file=call.workdir.config_file,
        trusted=call.daemon.trust.covers(*call.workdir.identity),
        waiting=list(config.waiting),
        problems=list(config.problems),
    )


async def set_config(call: Call, request: SetConfig) -> Configuration:
    path = Path(_repository_file(call)) if request.repository else call.daemon.home.config
    if request.repository and path.resolve().parent != path.parent:
        raise Invalid(f"{path} links to a file elsewhere, so it was left alone. Replace the link with a file.")
    async with _editing:
        await asyncio.to_thread(
            set_setting, "repository" if request.repository else "user", path, request.key, request.value
        )
    for follow in call.daemon.on_config:
        await follow()
    key = "defaults" if request.key.startswith("defaults.") else request.key
    return await show_config(await call.moved_to(call.workdir.cwd, "manage"), ShowConfig(key=key))


async def save_setting(call: Call, key: str, value: object) -> None:
    """For a setting of the user's that a command keeps. An empty value removes it."""
    import tomlkit  # Costs memory and start-up time, and is rarely needed.

    if call.config.problems:
        raise Invalid("The configuration has a problem, so it is left as it is. See `lorectl status`.")
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(msgspec.to_builtins(value))
        text = array.multiline(len(value) > 1).as_string()
    await set_config(call, SetConfig(key=key, value=None if value in (None, "", [], ()) else text))


async def set_trust(call: Call, request: SetTrust) -> Trusted:
    folder = Path(_repository_file(call)).parent
    async with _editing:
        await asyncio.to_thread(call.daemon.trust.set, *call.workdir.identity, trusted=not request.revoke)
    applies = list(call.config.waiting) + await _vouch_for_files(call, revoke=request.revoke)
    notices = left_behind(await call.moved_to(call.workdir.cwd, "manage"))
    return Trusted(str(folder), not request.revoke, [] if request.revoke else applies, notices)


async def _vouch_for_files(call: Call, *, revoke: bool) -> list[str]:
    """Trust takes in the memory files that are checked out now, whichever branch has brought them."""
    daemon, worktree, repository = call.daemon, call.worktree, call.workdir.identity[0]
    await daemon.worktrees.settle()
    if revoke or (worktree and worktree.strangers):
        vouched = daemon.trust.vouched(repository) + worktree.strangers if worktree and not revoke else []
        await asyncio.to_thread(daemon.trust.vouch, repository, vouched)
        await daemon.worktrees.settle()
    count = call.caller.place.waiting_files
    return [f"{count:,} memory file{'s' * (count > 1)}"] * bool(count)


def _repository_file(call: Call) -> str:
    if call.workdir.config_file is None:
        raise Invalid("This folder belongs to no repository or project. Run this inside one.")
    return call.workdir.config_file
