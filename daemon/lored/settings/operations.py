"""Operations on the configuration."""

import asyncio
import glob
import os
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.model.errors import Conflict, Invalid, NotFound
from lored.system.config.editing import as_text, is_list, parsed_setting, set_setting
from lored.system.config.exclusions import absolute_pattern
from lored.system.config.reading import LayerName, check_name, check_setting, read_layer, setting_name
from lored.system.config.settings import FIELDS
from lored.system.config.switches import Switches
from lored.writer.requests import Request

# The list settings that keep something private. Setting one is refused if it would lose a value, unless `drop` is sent.
_PRIVACY_LISTS = ("exclude", "deny", "backup.keep", "agents")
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
    change: Annotated[
        Literal["set", "add", "remove"], Meta(description="For a list: replace it, or add or remove this one value.")
    ] = "set"
    drop: Annotated[
        bool, Meta(description="Let `set` drop values from a list that keeps things private, such as `exclude`.")
    ] = False


async def show_config(call: Call, request: ShowConfig) -> Configuration:
    config = call.config
    wanted = setting_name(request.key or "")
    keys = [key for key in FIELDS if not wanted or key.startswith(f"{wanted}.")] or [check_name(wanted)]
    return Configuration(
        settings=[Setting(key, attrgetter(key)(config.settings), config.decided_by[key]) for key in keys],
        user_file=str(call.home.config),
        repository_file=call.workdir.config_file,
        trusted=call.runtime.trust.covers(*call.workdir.identity),
        waiting=list(config.waiting_for_trust),
        problems=list(config.problems),
    )


async def set_config(call: Call, request: SetConfig) -> Configuration:
    path = Path(repository_file(call)) if request.repository else call.home.config
    if request.repository and path.resolve().parent != path.parent:
        raise Invalid(f"{path} links to a file elsewhere, so it was left alone. Replace the link with a file.")
    async with _editing:
        await asyncio.to_thread(_edit, call, request, path)
    await call.daemon.services.apply_settings()
    key = "defaults" if request.key.startswith("defaults.") else request.key
    return await show_config(await call.in_folder(call.workdir.cwd, "manage"), ShowConfig(key=key))


def _edit(call: Call, request: SetConfig, path: Path) -> None:
    """Change a settings file. For a repository's, also update the privacy switches that this device remembers."""
    layer: LayerName = "repository" if request.repository else "user"
    key, text = setting_name(request.key), request.value
    switches = Switches(call.home.state)
    own_folder = str(path.parent)
    # A linked worktree's switches are remembered for the whole repository.
    main_folder = call.workdir.main_root or own_folder
    if is_list(key):
        saved = read_layer(layer, str(path))
        if key.rpartition(".")[2] in saved.unreadable_guards and not request.drop:
            raise Conflict(
                f"`{key}` in {path} cannot be read, so all that it lists would be dropped. Mend it in an editor."
            )
        before = list(saved.values.get(key, ()))
        for remembered in map(switches.of, (own_folder, main_folder) if request.repository else ()):
            switched = remembered.commanded if path.exists() else remembered.last_seen | remembered.commanded
            before += [item for item in switched.get(key, ()) if item not in before]
        text = _changed_list(call, request, layer, before)
    elif request.change != "set":
        raise Invalid(f"`{check_name(key)}` is not a list. Change it with `lorectl config set`.")
    set_setting(layer, path, request.key, text)
    if request.repository and key in FIELDS:
        switches.note_commanded(own_folder, key, None)
        switches.note_commanded(main_folder, key, None if text is None else parsed_setting(layer, key, text))


def _changed_list(call: Call, request: SetConfig, layer: LayerName, before: list[Any]) -> str | None:
    """The list's new value, as `set_setting` takes it."""
    key, item = setting_name(request.key), request.value
    base = (call.workdir.root or "") if request.repository else os.path.expanduser("~")
    if request.change == "set":
        after = [] if item is None else list(parsed_setting(layer, key, item))
        if key == "exclude":
            typed = after
            after = [_as_folder(folder, call.workdir.cwd, base, request.repository) for folder in typed]
            item = item if after == typed else as_text(after)
        if not request.drop:
            _check_nothing_is_dropped(key, before, after, base)
        return item
    if not item:
        raise Invalid(f"Give the value to {request.change}.")
    if key == "exclude" and item not in before:
        item = _as_folder(item, call.workdir.cwd, base, request.repository)
    (value,) = check_setting(layer, key, [item])
    if request.change == "add":
        return as_text(before if value in before else [*before, value])
    remaining = _without(key, before, value, base)
    return as_text(remaining) if remaining else None


async def save_setting(call: Call, key: str, value: object) -> None:
    """Save a setting in the user's file, on behalf of another operation. An empty value removes the setting."""
    if call.config.problems:
        raise Invalid("The configuration has a problem, so it is left as it is. See `lorectl status`.")
    await set_config(call, SetConfig(key=key, value=None if value in (None, "", [], ()) else as_text(value)))


def repository_file(call: Call) -> str:
    if call.workdir.config_file is None:
        raise Invalid("This folder belongs to no repository or project. Run this inside one.")
    return call.workdir.config_file


def _as_folder(item: str, cwd: str | None, base: str, in_repository: bool) -> str:
    """Rewrite a relative path that exists in `cwd` for a settings file, in which relative paths start at `base`."""
    if cwd is None or os.path.isabs(item) or item.startswith(("~", "$")):
        return item
    typed = os.path.normpath(os.path.join(cwd, item))
    if not (os.path.lexists(typed) or glob.glob(typed)):
        return item
    return os.path.relpath(typed, base) if in_repository else typed


def _without(key: str, items: list[Any], unwanted: Any, base: str) -> list[Any]:
    remaining = [item for item in items if not _is_same(key, item, unwanted, base)]
    if len(remaining) == len(items):
        raise NotFound(f"`{key}` does not list {unwanted}. It lists: {_listed(items) or 'nothing'}.")
    return remaining


def _check_nothing_is_dropped(key: str, before: list[Any], after: list[Any], base: str) -> None:
    dropped = [old for old in before if not any(_is_same(key, old, new, base) for new in after)]
    if key in _PRIVACY_LISTS and dropped:
        raise Conflict(
            f"That would drop {_listed(dropped)} from `{key}`, which keeps things private. "
            f"To add to the list, use `lorectl config add {key} VALUE`."
        )


def _is_same(key: str, first: Any, second: Any, base: str) -> bool:
    if key == "exclude":
        return absolute_pattern(first, base) == absolute_pattern(second, base)
    return bool(msgspec.to_builtins(first) == msgspec.to_builtins(second))


def _listed(items: list[Any]) -> str:
    return ", ".join(item if isinstance(item, str) else msgspec.json.encode(item).decode() for item in items)
