"""A working directory, and what the file system says about it."""

import os

from msgspec import Struct

from lored.system import disk
from lored.system.repositories import Checkout, Remotes, checkout_at, folders_above

REPOSITORY_FILE, LOREKIT_FILE = ".lore.toml", ".lorekit.json"


class Workdir(Struct, frozen=True):
    cwd: str | None
    checkout: Checkout | None = None
    # The folder whose `.lore.toml` applies, whether or not it has one.
    root: str | None = None
    remotes: Remotes = Remotes(None, None)
    # Other paths that stand for the working directory: the one that the caller gave, if that leads through a link,
    # and for a linked worktree the same place in the main worktree.
    other_paths: tuple[str, ...] = ()
    # A message with cause and remedy, if the daemon may not read the folder. Its checkout and root are then unknown.
    denied: str | None = None

    @property
    def identity(self) -> tuple[str, str]:
        """What `lorectl trust` applies to: a repository's common git folder and its `mark_of`, or a plain folder."""
        return (self.checkout.common_dir, self.checkout.mark) if self.checkout else (self.root or "", "")

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.cwd, *self.other_paths) if self.cwd else ()

    @property
    def main_root(self) -> str | None:
        """The root, or for a linked worktree the root of the main worktree."""
        return _main_root(self.checkout) if self.checkout else self.root

    @property
    def config_file(self) -> str | None:
        return self.root and os.path.join(self.root, REPOSITORY_FILE)


def workdir_of(cwd: str | None) -> Workdir:
    if cwd is None:
        return Workdir(None)
    real, given = os.path.realpath(cwd), os.path.abspath(cwd)
    other_paths = [given] if given != real else []
    folders = list(folders_above(real))
    try:
        checkouts = list(filter(None, map(checkout_at, folders)))
        for checkout in checkouts:
            if _main_root(checkout) != checkout.root:
                within = os.path.relpath(real, checkout.root)
                other_paths.append(os.path.normpath(os.path.join(_main_root(checkout), within)))
        if checkouts:
            return Workdir(real, checkouts[0], checkouts[0].root, checkouts[0].remotes(), tuple(other_paths))
    except PermissionError as error:
        denied = f"Lore cannot tell which project this folder belongs to, because {disk.explain(error)}."
        return Workdir(real, other_paths=tuple(other_paths), denied=denied)
    root = next(filter(has_settings, folders), real if folders else None)
    return Workdir(real, root=root, other_paths=tuple(other_paths))


def has_settings(folder: str) -> bool:
    return any(os.path.lexists(os.path.join(folder, name)) for name in (REPOSITORY_FILE, LOREKIT_FILE))


def _main_root(checkout: Checkout) -> str:
    is_linked = checkout.git_dir != checkout.common_dir
    return checkout.common_dir.removesuffix(f"{os.sep}.git") if is_linked else checkout.root
