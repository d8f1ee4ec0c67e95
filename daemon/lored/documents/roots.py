"""The folders that hold documents, and which of their files count. A single watched file is a root too."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lored.documents.obsidian import Templates
from lored.model.caller import PUBLIC
from lored.model.graph import code_owners
from lored.model.lineage import WrittenIn
from lored.system import disk
from lored.system.config.workdirs import workdir_of
from lored.system.gitignore import IgnoreRules
from lored.system.repositories import find_checkout

MARKDOWN = (".md", ".markdown", ".mdx")
TEXT = (".txt", ".text", ".rst", ".adoc", ".org")


def is_document(path: Path) -> bool:
    """Whether a file's name is that of a type that Lore reads."""
    return path.suffix.lower() in MARKDOWN + TEXT or path.name == code_owners.FILE_NAME


class DocumentRoot(NamedTuple):
    # For a single watched file, the file itself.
    folder: Path
    store: str
    scope: str
    # None for a store's `raw/`, where the first subfolder names the namespace.
    namespace: str | None
    written_in: WrittenIn | None = None
    # Whether this is a `CODEOWNERS` file, which is read because something else in its repository is watched.
    is_implied: bool = False

    @property
    def is_gone(self) -> bool:
        """Whether the folder is missing, as opposed to one that the daemon is not permitted to see."""
        return not os.path.exists(self.folder) and disk.denial_of(self.folder) is None

    def namespace_of(self, path: Path) -> str:
        if self.namespace:
            return self.namespace
        first, *rest = path.relative_to(self.folder).parts
        return first if rest else PUBLIC


class DocumentFile(NamedTuple):
    root: DocumentRoot
    # See `library.py`.
    stamp: str
    size: int
    mtime_ns: int


def code_owners_places(watched: Path) -> list[Path]:
    """Where the repository around a watched path may keep its `CODEOWNERS`. The first file that exists counts."""
    checkout = find_checkout(str(watched))
    return [Path(checkout.root, place) for place in code_owners.PLACES] if checkout else []


def denial_of_root(folder: Path) -> str | None:
    """Why the daemon may not read a watched folder, or the repository around it, which decides its scope."""
    if denial := disk.denial_of(folder):
        return disk.explain(denial)
    if unknown_project := workdir_of(str(folder)).denied:
        return unknown_project.rstrip(".")
    return None


class Lister:
    """Lists a root's files, except hidden ones, those that git ignores, templates, and those where Lore `is_off`."""

    def __init__(self, root: DocumentRoot, is_off: Callable[[Path], bool]) -> None:
        # The paths that the daemon was not permitted to read, each with the cause.
        self.denied: dict[Path, str] = {}
        # The folders whose files have been listed.
        self.folders: set[str] = set()
        self._templates = Templates()
        self._top = root.folder
        self._is_off = is_off
        checkout = find_checkout(str(root.folder)) if root.namespace else None
        self._ignore_rules = IgnoreRules(checkout) if checkout else None

    @property
    def rule_files(self) -> set[Path]:
        """The files that decide what is listed, and that lie outside `folders`."""
        if self._ignore_rules is None or not self.folders:
            return self._templates.settings_files
        return {*self._templates.settings_files, *self._ignore_rules.files_above(self._top)}

    def files_at(self, place: Path) -> Iterator[Path]:
        """The files at or below a path in the root. Of a nested repository only `.git` is listed, to report it."""
        above = [folder for folder in reversed(place.parents) if folder.is_relative_to(self._top)]
        if not all(self._admits(folder, is_folder=True) and not self._is_nested(folder) for folder in above):
            return
        if not os.path.isdir(place):
            if self._admits(place, is_folder=False) and os.path.isfile(place):
                yield place
            return
        if not self._admits(place, is_folder=True):
            return
        for parent, folders, names in os.walk(place):
            if self._is_nested(Path(parent)):
                folders.clear()
                yield Path(parent, ".git")
                continue
            self.folders.add(parent)
            folders[:] = [name for name in folders if self._admits(Path(parent, name), is_folder=True)]
            paths = (Path(parent, name) for name in names)
            yield from (path for path in paths if self._admits(path, is_folder=False))

    def _admits(self, path: Path, *, is_folder: bool) -> bool:
        try:
            if not self._is_wanted(path, is_folder=is_folder):
                return False
            denial = disk.denial_of(path)
        except PermissionError as error:
            # While a `.gitignore` cannot be read, there is no telling whether the paths below it are ignored.
            denial = error
        if denial:
            self.denied[path] = disk.explain(denial)
        return denial is None

    def _is_nested(self, folder: Path) -> bool:
        """Whether a folder is another repository, which has a scope and ignore rules of its own."""
        return folder != self._top and os.path.lexists(folder / ".git")

    def _is_wanted(self, path: Path, *, is_folder: bool) -> bool:
        if path == self._top:
            return not (self._is_off(path) or self._templates.hold(path))
        if path.name.startswith(".") or path.name.endswith("~") or path.name == "node_modules":
            return False
        if os.path.islink(path) and (is_folder or not path.resolve().is_relative_to(self._top.resolve())):
            return False  # A repository must not be able to name a file outside itself.
        if self._ignore_rules and self._ignore_rules.ignores(path, is_folder=is_folder):
            return False
        return not (is_folder and (self._is_off(path) or self._templates.hold(path)))
