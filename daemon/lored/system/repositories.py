"""Reading a git repository's identity from its files. A hook cannot wait for a `git` process."""

import contextlib
import functools
import os
import re
import stat
from collections.abc import Iterator

from msgspec import Struct

from lored.model import scopes
from lored.model.decoding import scrub

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\s*\](.*)')
_URL = re.compile(r'\s*url\s*=\s*((?:"(?:[^"\\]|\\.)*"|[^#;"])*)', re.IGNORECASE)
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# How many clones of local clones are followed in search of the real remote.
_LOCAL_HOPS = 4


class Checkout(Struct, frozen=True):
    """One worktree of a repository."""

    root: str
    git_dir: str
    # Shared by all the repository's worktrees.
    common_dir: str

    @property
    def branch(self) -> str | None:
        ref = self._head().removeprefix("ref:").strip()
        # A repository that keeps its refs in a reftable has this stand-in for a HEAD.
        if not ref.startswith("refs/heads/") or ref == "refs/heads/.invalid":
            return None
        return scrub(ref.removeprefix("refs/heads/"))

    @property
    def commit(self) -> str | None:
        head = self._head()
        if head.startswith("ref:"):
            ref = head.removeprefix("ref:").strip()
            head = _read(f"{self.common_dir}/{ref}").strip()
            if not head:
                before, found, _ = _read(f"{self.common_dir}/packed-refs", 1 << 26).partition(f" {ref}\n")
                head = before.rpartition("\n")[2] if found else ""
        return head if _COMMIT.fullmatch(head) else None

    @property
    def mark(self) -> str:
        """Tells this repository from one made later at the same path, and stays the same when it is moved.

        File systems reuse inodes at once, so the age of a file that git writes only on `init` is the better sign.
        """
        for name in ("hooks/update.sample", "description"):
            with contextlib.suppress(OSError):
                return f"made-{os.stat(f'{self.common_dir}/{name}').st_mtime_ns}"
        with contextlib.suppress(OSError):
            return f"inode-{os.stat(self.common_dir).st_ino}"
        return ""

    def remote_scope(self, hops: int = _LOCAL_HOPS) -> str | None:
        url = _remote_url(_read(f"{self.common_dir}/config"))
        if url is None:
            return None
        path = url.removeprefix("file://")
        if ":" not in path or path.startswith("/"):
            path = os.path.realpath(os.path.join(os.path.dirname(self.common_dir), path))
            source = checkout_at(path.removesuffix("/.git")) if hops else None
            return (source and source.remote_scope(hops - 1)) or scopes.scope_of_remote(scrub(path))
        return scopes.scope_of_remote(scrub(url))

    def _head(self) -> str:
        return _read(f"{self.git_dir}/HEAD").strip()


def folders_above(folder: str) -> Iterator[str]:
    """A folder and those that hold it, short of the user's home folder and the root.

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
    # In a linked worktree or a submodule, `.git` is a file that points at the real folder.
    if (pointer := _read(git_dir)).startswith("gitdir:"):
        git_dir = os.path.realpath(os.path.join(root, pointer.removeprefix("gitdir:").strip()))
    if not os.path.isfile(f"{git_dir}/HEAD"):
        return None
    common = _read(f"{git_dir}/commondir").strip()
    return Checkout(root, git_dir, os.path.realpath(os.path.join(git_dir, common)) if common else git_dir)


@functools.lru_cache(maxsize=64)
def _remote_url(config: str) -> str | None:
    """The address of `origin`, else of the first remote."""
    urls: dict[str, str] = {}
    remote = None
    for line in config.removeprefix("\ufeff").split("\n"):
        if section := _SECTION.match(line):
            remote = section[2] if section[1].lower() == "remote" else None
            line = section[3]
        if remote and (url := _URL.match(line)) and url[1].strip():
            urls.setdefault(remote, re.sub(r'\\(.)|"', lambda found: found[1] or "", url[1].strip()))
    return urls.get("origin") or next(iter(urls.values()), None)


def _read(path: str, limit: int = 1 << 20) -> str:
    """A regular file's text, or nothing. Opening a pipe would hang the daemon."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return ""
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(min(limit, status.st_size))).replace("\0", "")
    except (OSError, ValueError):
        return ""
