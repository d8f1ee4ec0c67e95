"""Which files of a folder are documents."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files
from lored.model.caller import PUBLIC
from lored.model.coverage import is_glob
from lored.model.lineage import WrittenIn
from lored.system import disk
from lored.system.config.workdirs import workdir_of
from lored.system.repositories import find_checkout

MARKDOWN = (".md", ".markdown", ".mdx")
TEXT = (".txt", ".text", ".rst", ".adoc", ".org")
_IGNORE_BYTES = 1 << 20


class DocumentRoot(NamedTuple):
    folder: Path
    store: str
    scope: str
    # None for a store's `raw/`, in which the first folder names it.
    namespace: str | None
    written_in: WrittenIn | None = None

    @property
    def is_gone(self) -> bool:
        """A folder that the system keeps from the daemon may well be there."""
        return not os.path.isdir(self.folder) and disk.denial_of(self.folder) is None

    def namespace_of(self, path: Path) -> str:
        first, *rest = path.relative_to(self.folder).parts
        return self.namespace or (first if rest else PUBLIC)


def denial_of_root(folder: Path) -> str | None:
    """A watched folder also needs the repository around it, which decides its scope and what is ignored."""
    if denial := disk.denial_of(folder):
        return disk.explain(denial)
    if unknown_project := workdir_of(str(folder)).denied:
        return unknown_project.rstrip(".")
    return None


class Lister:
    """Lists a shelf's files, but for hidden ones, those that git ignores, and those in a folder that `is_off`."""

    def __init__(self, shelf: DocumentRoot, is_off: Callable[[Path], bool]) -> None:
        # The paths that the system has kept from it, each with the cause. They are not known to be gone.
        self.denied: dict[Path, str] = {}
        self._top = shelf.folder
        self._is_off = is_off
        checkout = find_checkout(str(shelf.folder)) if shelf.namespace else None
        self._root = Path(checkout.root) if checkout else None
        self._excludes = Path(checkout.common_dir, "info/exclude") if checkout else None
        self._rules: dict[Path, Any] = {}

    def files_at(self, place: Path) -> Iterator[Path]:
        """Those at or below a path on the shelf."""
        above = [folder for folder in reversed(place.parents) if folder.is_relative_to(self._top)]
        if not all(self._admits(folder, is_folder=True) and not self._is_apart(folder) for folder in above):
            return
        if not os.path.isdir(place):
            if self._admits(place, is_folder=False) and os.path.isfile(place):
                yield place
            return
        if not self._admits(place, is_folder=True):
            return
        for parent, folders, names in os.walk(place):
            if self._is_apart(Path(parent)):
                folders.clear()
                yield Path(parent, ".git")
                continue
            folders[:] = [name for name in folders if self._admits(Path(parent, name), is_folder=True)]
            yield from (path for name in names if self._admits(path := Path(parent, name), is_folder=False))

    def _admits(self, path: Path, *, is_folder: bool) -> bool:
        try:
            if not self._is_wanted(path, is_folder=is_folder):
                return False
            denial = disk.denial_of(path)
        except PermissionError as error:
            # While a `.gitignore` cannot be read, nothing says whether the paths below it may be.
            denial = error
        if denial:
            self.denied[path] = disk.explain(denial)
        return denial is None

    def _is_apart(self, folder: Path) -> bool:
        """A repository within a watched folder has a scope and ignores of its own. Its `.git` is listed, to name it."""
        return folder != self._top and os.path.lexists(folder / ".git")

    def _is_wanted(self, path: Path, *, is_folder: bool) -> bool:
        if path == self._top:
            return not self._is_off(path)
        if path.name.startswith(".") or path.name.endswith("~") or path.name == "node_modules":
            return False
        if os.path.islink(path) and (is_folder or not path.resolve().is_relative_to(self._top.resolve())):
            return False  # A repository must not be able to name a file outside itself.
        return not (self._is_ignored(path, is_folder) or (is_folder and self._is_off(path)))

    def _is_ignored(self, path: Path, is_folder: bool) -> bool:
        if self._root is None or self._excludes is None:
            return False
        sources = [(folder, folder / ".gitignore") for folder in path.parents if folder.is_relative_to(self._root)]
        # The nearest file that has an opinion decides.
        for folder, file in (*sources, (self._root, self._excludes)):
            if rules := self._rules_in(file):
                verdict = rules.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
                if verdict is not None:
                    return bool(verdict)
        return False

    def _rules_in(self, file: Path) -> Any:
        import pathspec

        if file not in self._rules:
            rules = None
            try:
                if file.is_file() and file.stat().st_size <= _IGNORE_BYTES:
                    lines = files.decode(file.read_bytes()).text.splitlines()
                    rules = pathspec.GitIgnoreSpec.from_lines(filter(is_glob, lines))
            except PermissionError:
                raise
            except (OSError, ValueError):
                pass
            self._rules[file] = rules
        return self._rules[file]
