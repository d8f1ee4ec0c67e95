"""Changing a setting that is a list, without dropping from it what keeps something private."""

import glob
import os
from typing import Any

import msgspec

from lored.model.errors import Conflict, NotFound
from lored.system.config.exclusions import absolute_pattern

_PRIVACY_LISTS = ("exclude", "deny", "backup.keep", "agents")


def as_folder(item: str, cwd: str | None, base: str, in_repository: bool) -> str:
    """Rewrite a relative path that exists in `cwd` for a settings file, in which relative paths start at `base`."""
    if cwd is None or os.path.isabs(item) or item.startswith(("~", "$")):
        return item
    typed = os.path.normpath(os.path.join(cwd, item))
    if not (os.path.lexists(typed) or glob.glob(typed)):
        return item
    return os.path.relpath(typed, base) if in_repository else typed


def without(key: str, items: list[Any], unwanted: Any, base: str) -> list[Any]:
    remaining = [item for item in items if not _is_same(key, item, unwanted, base)]
    if len(remaining) == len(items):
        raise NotFound(f"`{key}` does not list {unwanted}. It lists: {_listed(items) or 'nothing'}.")
    return remaining


def check_nothing_is_dropped(key: str, before: list[Any], after: list[Any], base: str) -> None:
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
