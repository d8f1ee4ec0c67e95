"""Whether a write would change a file that a rule guards, directly or by removing or searching a folder around it."""

import collections
import contextlib
import fnmatch
import functools
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from lored.model.caller import Place
from lored.model.coverage import covers, required_substring
from lored.model.memories import Memory
from lored.rules.acts import Write
from lored.rules.delivery import files_in_scope
from lored.rules.written_files import ANY_FILE
from lored.system.gitignore import IgnoreRules
from lored.system.repositories import find_checkout

# How many folders of a guarded path are listed to see whether `find` would pick a file there.
_MOST_LISTINGS = 50
# How many names are read, for one call, in the folders that it would remove or search. The hook is waiting meanwhile.
_MOST_NAMES = 5_000


class GuardedFiles:
    """An instance is for one tool call, and lists each folder once for all rules."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._names_left = _MOST_NAMES
        self._paths_inside = functools.cache(self._list)

    def changed_by(self, rule: Memory, write: Write) -> str | None:
        """The path, from the repository's root, that a write would change and that the rule covers."""
        for file in files_in_scope(self._place, rule.scope, [write.path]):
            if file != "." and _is_guarded(rule, file, write.path):
                return file
            if write.removes_tree:
                return next(self._guarded_inside(rule, write.path, "" if file == "." else f"{file}/"), None)
            if write.picked_name:
                return next(self._guarded_picks(rule, write, file.removesuffix(ANY_FILE)), None)
        return None

    def _guarded_picks(self, rule: Memory, write: Write, prefix: str) -> Iterator[str]:
        """Yield the rule's files that `find` would pick in a folder, whose path from the root is `prefix`."""
        searched = os.path.dirname(write.path)
        for guarded in self._guarded_inside(rule, searched, prefix):
            files = [guarded]
            start = os.path.join(searched, guarded.removeprefix(prefix))
            for folder, subfolders, names in itertools.islice(os.walk(start), _MOST_LISTINGS):
                _leave_out_caches(subfolders)
                files += [f"{guarded}{folder.removeprefix(start)}/{name}".replace(os.sep, "/") for name in names]
            picked = (file for file in files if fnmatch.fnmatchcase(os.path.basename(file), write.picked_name))
            yield from (file for file in picked if covers(rule, file))

    def _guarded_inside(self, rule: Memory, folder: str, prefix: str) -> Iterator[str]:
        """Yield those of a rule's paths that exist inside a folder, whose path from the root is `prefix`."""
        for path in rule.paths or [rule.details.section or ""]:
            fixed = re.sub(r"[^/]*[*?].*", "", path).removeprefix("./").strip("/")
            if fixed.startswith(prefix) and fixed and os.path.lexists(os.path.join(folder, fixed.removeprefix(prefix))):
                yield fixed
        # A pattern such as `**/generated/` or `*.lock` does not say where its files are, so we have to look.
        if rule.paths:
            needed = required_substring(rule)
            for inside in self._paths_inside(folder):
                if needed in prefix + inside and covers(rule, prefix + inside):
                    yield (prefix + inside).rstrip("/")

    def _list(self, top: str) -> list[str]:
        """The paths inside a folder, the shallowest first, with a slash after each folder's.

        A folder that git ignores is not entered, or a guard on `*.lock` would keep `node_modules` from being removed.
        """
        checkout = find_checkout(top)
        ignore_rules = IgnoreRules(checkout) if checkout else None
        paths: list[str] = []
        waiting = collections.deque([""])
        while waiting and self._names_left > 0:
            folder = waiting.popleft()
            with contextlib.suppress(OSError):
                if ignore_rules and ignore_rules.ignores(Path(top, folder), is_folder=True):
                    continue
                with os.scandir(os.path.join(top, folder)) as entries:
                    listed = list(itertools.islice(entries, self._names_left))
                self._names_left -= len(listed)
                subfolders = [entry.name for entry in listed if entry.is_dir(follow_symlinks=False)]
                _leave_out_caches(subfolders)
                paths += [f"{folder}{entry.name}" for entry in listed if not entry.is_dir(follow_symlinks=False)]
                paths += [f"{folder}{name}/" for name in subfolders]
                waiting += [f"{folder}{name}/" for name in subfolders if name != ".git"]
        return paths


def _leave_out_caches(subfolders: list[str]) -> None:
    """Agents clear Python's caches all over a repository, and nobody means a guard to keep those."""
    if "__pycache__" in subfolders:
        subfolders.remove("__pycache__")


def _is_guarded(rule: Memory, file: str, path: str) -> bool:
    """Whether a rule covers a path, or whatever is put in it if it is a folder, or is new and named like one."""
    if covers(rule, file):
        return True
    is_folder = os.path.isdir(path) or not (os.path.lexists(path) or os.path.splitext(path)[1])
    if not (is_folder and covers(rule, f"{file}/{ANY_FILE}")):
        return False
    exceptions = tuple(glob[1:] for glob in rule.paths if glob.startswith("!"))
    return not (exceptions and covers(replace(rule, paths=exceptions), file))
