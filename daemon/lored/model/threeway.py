"""Merging two changed versions of a JSON document, given the one that both started from."""

from typing import Any

_ABSENT = object()


class MergeConflict(Exception):
    """Both sides have changed one value, differently."""


def merge_json(base: Any, ours: Any, theirs: Any) -> Any:
    if ours in (theirs, base):
        return theirs
    if theirs == base:
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict):
        base = base if isinstance(base, dict) else {}
        members = {
            name: merge_json(*(side.get(name, _ABSENT) for side in (base, ours, theirs))) for name in theirs | ours
        }
        return {name: value for name, value in members.items() if value is not _ABSENT}
    if isinstance(ours, list) and isinstance(theirs, list):
        base = base if isinstance(base, list) else []
        surviving = [item for item in theirs if item in ours or item not in base]
        return surviving + [item for item in ours if item not in theirs and item not in base]
    raise MergeConflict
