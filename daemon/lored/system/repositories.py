"""Reading a git repository's identity from its files, because a hook cannot wait for a `git` process.

A file that the system does not let the daemon read raises `PermissionError`. Taking it for missing would give the
repository another scope.
"""

import contextlib
import functools
import os
import re
import stat
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from lored.model.decoding import replace_surrogates
from lored.system import reftable

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\s*\](.*)')
_SETTING = re.compile(r'\s*([\w-]+)\s*=\s*((?:"(?:[^"\\]|\\.)*"|[^#;"])*)')
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# A repository that keeps its refs in a reftable has this stand-in for a HEAD.
_HEAD_IN_REFTABLE = "ref: refs/heads/.invalid"
# A remote may be another clone on this machine. At most this many such steps are followed to find the real remote.
_LOCAL_HOPS = 4


class Remotes(NamedTuple):
    """The addresses that a repository's scope depends on."""

    # The address of `origin`, or else of the first remote.
    main: str | None
    upstream: str | None


class Checkout(Struct, frozen=True):
    """One worktree of a repository."""

    root: str
    git_dir: str
    # The git folder that all of the repository's worktrees share.
    common_dir: str

    @property
    def branch(self) -> str | None:
        ref = self._head().removeprefix("ref:").strip()
        return replace_surrogates(ref.removeprefix("refs/heads/")) if ref.startswith("refs/heads/") else None

    @property
    def commit(self) -> str | None:
        head = self._head()
        if head.startswith("ref:"):
            head = self._ref(head.removeprefix("ref:").strip())
        return head if _COMMIT.fullmatch(head) else None

    @property
    def default_branches(self) -> list[str]:
        """The branches that the remotes' `HEAD` named when they were cloned."""
        heads = {remote: self._ref_file(f"refs/remotes/{remote}/HEAD") for remote in ("origin", "upstream")}
        return [head.removeprefix(f"ref: refs/remotes/{remote}/") for remote, head in heads.items() if head]

    @property
    def mark(self) -> str:
        return mark_of(self.common_dir)

    @property
    def is_shallow(self) -> bool:
        return _status(f"{self.common_dir}/shallow") is not None

    @property
    def fetched(self) -> int | None:
        """The time of the last `git fetch`, in nanoseconds."""
        status = _status(f"{self.git_dir}/FETCH_HEAD")
        return status.st_mtime_ns if status else None

    def remotes(self, hops: int = _LOCAL_HOPS) -> Remotes:
        urls = _values_in(_read(f"{self.common_dir}/config"), "remote", "url")
        main = urls.get("origin") or next(iter(urls.values()), None)
        upstream = urls.get("upstream") if urls.get("upstream") != main else None
        main = self._original_url(main, hops)
        # If the upstream is a local folder that the daemon may not read, its address is used as it stands.
        with contextlib.suppress(PermissionError):
            upstream = self._original_url(upstream, hops)
        return Remotes(main, upstream)

    def superproject(self) -> "Checkout | None":
        """The repository that this one is a submodule of."""
        outer = find_checkout(os.path.dirname(self.root))
        if outer is None:
            return None
        paths = _values_in(_read(f"{outer.root}/.gitmodules"), "submodule", "path").values()
        return outer if any(os.path.normpath(os.path.join(outer.root, path)) == self.root for path in paths) else None

    def _original_url(self, url: str | None, hops: int) -> str | None:
        """Return a remote's address. If the remote is another clone on this machine, return that clone's remote."""
        if url is None:
            return None
        path = url.removeprefix("file://")
        if ":" in path and not path.startswith("/"):
            return replace_surrogates(url)
        path = os.path.realpath(os.path.join(os.path.dirname(self.common_dir), path))
        source = checkout_at(path.removesuffix("/.git")) if hops else None
        source_url = source.remotes(hops - 1).main if source else None
        return source_url or replace_surrogates(path)

    def _head(self) -> str:
        head = _read(f"{self.git_dir}/HEAD").strip()
        return reftable.look_up(self.git_dir, "HEAD") if head == _HEAD_IN_REFTABLE else head

    def _ref_file(self, name: str) -> str:
        """The content of a symbolic ref, which git never packs."""
        return _read(f"{self.common_dir}/{name}").strip() or reftable.look_up(self.common_dir, name)

    def _ref(self, name: str) -> str:
        if loose := _read(f"{self.common_dir}/{name}").strip():
            return loose
        before, match, _ = _read(f"{self.common_dir}/packed-refs", 1 << 26).partition(f" {name}\n")
        return before.rpartition("\n")[2] if match else reftable.look_up(self.common_dir, name)


def mark_of(common_dir: str) -> str:
    """Return a repository's mark: a text that survives a move, and differs for a new repository at the same path.

    Where possible the mark is the time of a file that git writes only on `init`, since file systems reuse inodes.
    """
    for name in ("hooks/update.sample", "description"):
        if status := _status(f"{common_dir}/{name}"):
            return f"made-{status.st_mtime_ns}"
    status = _status(common_dir)
    return f"inode-{status.st_ino}" if status else ""


def survives_move(mark: str) -> bool:
    """Whether a mark identifies a repository at any path. An inode does not, since another folder may reuse it."""
    return mark.startswith("made-")


def folders_above(folder: str) -> Iterator[str]:
    """Yield a folder and its ancestors, stopping before the user's home folder or the root.

    Those two belong to no project, even where the home folder is a repository of dot files.
    """
    user_home = _user_home()
    while folder != user_home and (parent := os.path.dirname(folder)) != folder:
        yield folder
        folder = parent


@functools.cache
def _user_home() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def find_checkout(folder: str) -> Checkout | None:
    return next(filter(None, map(checkout_at, folders_above(folder))), None)


def checkout_at(root: str) -> Checkout | None:
    git_dir = f"{root}/.git"
    if (status := _status(git_dir)) is None:
        return None
    # In a linked worktree or a submodule, `.git` is a file that points at the real folder.
    if stat.S_ISREG(status.st_mode) and (pointer := _read(git_dir)).startswith("gitdir:"):
        git_dir = os.path.realpath(os.path.join(root, pointer.removeprefix("gitdir:").strip()))
    head = _status(f"{git_dir}/HEAD")
    if head is None or not stat.S_ISREG(head.st_mode):
        return None
    common = _read(f"{git_dir}/commondir").strip()
    return Checkout(root, git_dir, os.path.realpath(os.path.join(git_dir, common)) if common else git_dir)


@functools.lru_cache(maxsize=64)
def _values_in(config: str, kind: str, setting: str) -> dict[str, str]:
    """Parse a git config, and return the first value of `setting` in each `[kind "NAME"]` section, by NAME."""
    values: dict[str, str] = {}
    name = None
    for line in config.removeprefix("\ufeff").split("\n"):
        if section := _SECTION.match(line):
            name = section[2] if section[1].lower() == kind else None
            line = section[3]
        match = _SETTING.match(line)
        if name and match and match[1].lower() == setting and match[2].strip():
            values.setdefault(name, re.sub(r'\\(.)|"', lambda escape: escape[1] or "", match[2].strip()))
    return values


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except PermissionError:
        raise
    except (OSError, ValueError):
        return None


def _read(path: str, limit: int = 1 << 20) -> str:
    """Return a regular file's text, and an empty string for anything else, since opening a pipe would hang."""
    status = _status(path)
    if status is None or not stat.S_ISREG(status.st_mode):
        return ""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(min(limit, status.st_size))).replace("\0", "")
    except FileNotFoundError:
        return ""
