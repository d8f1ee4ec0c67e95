"""Matching folders against the `exclude` setting, which lists folders and globs of folders."""

import fnmatch
import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from lored.model.unicode import normalise_unicode

_HOME = re.compile(r"\A\$(?:HOME\b|\{HOME\})")
_WILDCARD = re.compile(r"[*?[]")


def is_excluded(paths: Iterable[str], patterns: Iterable[str], base: str, *, follow_links: bool) -> bool:
    """Whether any of the paths is in a folder that one of the patterns names.

    A relative pattern starts at `base`. With `follow_links`, a link that a pattern covers excludes its target too.
    """
    folded = [fold_path(path) + os.sep for path in paths]
    for pattern in patterns:
        if not pattern.strip() or "\0" in pattern:
            continue
        absolute = absolute_pattern(pattern, base)
        spellings = {absolute, os.path.realpath(absolute)}
        if any(fnmatch.fnmatchcase(path, os.path.join(fold_path(glob), "*")) for path in folded for glob in spellings):
            return True
        # A folder's name may contain brackets, so the pattern is also tried as a literal path.
        folders = {*spellings, *(_link_targets(absolute) if follow_links else ())}
        if any(path.startswith(os.path.join(fold_path(folder), "")) for path in folded for folder in folders):
            return True
    return False


def absolute_pattern(pattern: str, base: str) -> str:
    expanded = os.path.expanduser(_HOME.sub("~", pattern.strip()).removesuffix("/**"))
    return os.path.normpath(os.path.join(base, expanded))


def fold_path(path: str) -> str:
    """Fold letter case and Unicode form, as many disks do. On other disks this errs towards excluding too much."""
    return normalise_unicode("NFC", path).casefold()


def _link_targets(pattern: str) -> Iterator[str]:
    """Yield the real paths of the matching folders that are reached by a link, and of the links directly in any match.

    A host reports its working directory with links resolved, so the pattern's links must be resolved to match it.
    """
    for folder, is_linked in _matches(pattern):
        if is_linked:
            yield os.path.realpath(folder)
        for link in (name for name, is_link in _folders_in(folder) if is_link):
            target = os.path.realpath(os.path.join(folder, link))
            # A link to a folder further up would exclude this folder's siblings too.
            if not PurePath(folder).is_relative_to(target):
                yield target


def _matches(pattern: str) -> list[tuple[str, bool]]:
    """Return the folders that a pattern names, each with whether its path leads through a link."""
    anchor, *parts = PurePath(pattern).parts
    folders = [(anchor, False)]
    for part in parts:
        below = []
        for folder, is_linked in folders:
            if _WILDCARD.search(part):
                children = [
                    pair for pair in _folders_in(folder) if fnmatch.fnmatchcase(fold_path(pair[0]), fold_path(part))
                ]
            else:
                children = [(part, os.path.islink(os.path.join(folder, part)))]
            below += [(os.path.join(folder, name), is_linked or is_link) for name, is_link in children]
        folders = below
    return folders


def _folders_in(folder: str) -> list[tuple[str, bool]]:
    """Return the names of the folders and links in a folder, each with whether it is a link."""
    try:
        status = os.stat(folder)
        return _cached_listing(folder, status.st_mtime_ns, status.st_size, status.st_nlink)
    except OSError:
        return []


@functools.lru_cache(maxsize=256)
def _cached_listing(folder: str, *_cache_key: int) -> list[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        return [(entry.name, entry.is_symlink()) for entry in entries if entry.is_symlink() or entry.is_dir()]
