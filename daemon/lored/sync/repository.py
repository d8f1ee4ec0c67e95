"""A store's git repository. Git only keeps and carries objects here: it never writes a file of the store."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from lore_client import files
from lored.store import layout
from lored.system import disk
from lored.system.git import Git, GitFailed, TreeEntry

MAIN = "refs/heads/main"
# The remote's tip as it was last fetched, and as it was when it was last merged.
TIP = "refs/remotes/origin/main"
BASE = "refs/lore/base"
_SCRATCH = "refs/lore/scratch"
REGULAR = "100644"
_LOCK_SECONDS = 2.0
_LOOSE_OBJECTS = 1_000
_BLOBS_AT_ONCE = 50

Tree = dict[str, TreeEntry]


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git_dir = folder / ".git"
        # Lore's own notes on the repository.
        self.notes = self.git_dir / "lore"
        folder.mkdir(parents=True, exist_ok=True)
        # Named outright, or a broken one would lead git up to a repository that holds the home.
        self.git = Git(folder, {"GIT_DIR": str(self.git_dir)})
        self.tree = functools.lru_cache(maxsize=6)(self._tree)

    def prepare(self) -> list[str]:
        """Returns the locks that had been left behind."""
        if not self.notes.is_dir():
            self.tree.cache_clear()
            Git(self.folder).run("init", "--quiet", "--template=", "--object-format=sha1", str(self.folder))
            self.git.run("symbolic-ref", "HEAD", MAIN)
            self.notes.mkdir()
        # No git of ours is running. A person's gets a moment to finish.
        deadline = time.monotonic() + _LOCK_SECONDS
        while (locks := self._locks()) and time.monotonic() < deadline:
            time.sleep(0.05)
        for lock in locks:
            lock.unlink(missing_ok=True)
        return [str(lock) for lock in locks]

    def _locks(self) -> list[Path]:
        patterns = ("*.lock", "refs/**/*.lock", "reftable/*.lock", "objects/info/*.lock", "gc.pid")
        return [path for pattern in patterns for path in self.git_dir.glob(pattern)]

    def is_damaged(self) -> bool:
        status, _, said = self.git.attempt("fsck", "--no-dangling", "--no-progress")
        # A check that was killed, or that the machine got in the way of, says nothing of the repository.
        hindered = status < 0 or any(os.strerror(code) in said for code in disk.ERRNOS)
        return status != 0 and not hindered and self.git_dir.exists()

    def set_aside(self) -> Path:
        """The files and the remote are the truth. Only the history of documents that were never pushed is lost."""
        aside = self.folder / ".git-damaged"
        files.remove_folder(aside)
        return self.git_dir.rename(aside)

    def refs(self) -> dict[str, str]:
        rows = os.fsdecode(self.git.run("for-each-ref", "--format=%(refname) %(objectname)")).splitlines()
        return dict(row.split(" ") for row in rows)

    def move(self, refs: Mapping[str, str | None]) -> None:
        lines = (f"update {name} {id_}\n" if id_ else f"delete {name}\n" for name, id_ in refs.items())
        self.git.run("update-ref", "--stdin", stdin=os.fsencode("".join(lines)))
        if refs.get(MAIN):
            # Only for a person who runs `git status` here.
            self.git.attempt("read-tree", MAIN)

    def _tree(self, commit: str | None) -> Tree:
        return self.git.tree(commit) if commit else {}

    def contents_of(self, ids: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
        """Each name with the content of its blob. Only a few are in memory at a time."""
        names = list(ids)
        for start in range(0, len(names), _BLOBS_AT_ONCE):
            batch = names[start : start + _BLOBS_AT_ONCE]
            blobs = self.git.blobs(ids[name] for name in batch)
            yield from ((name, blobs[ids[name]]) for name in batch)

    def document_versions(self, commit: str, *, since: str | None) -> set[str]:
        """The ids of all that was committed in `raw/` up to one commit, and after another."""
        commits = f"{since}..{commit}" if since else commit
        log = self.git.run(
            "log", "--format=", "--raw", "--no-abbrev", "--no-renames", "-m", "--root", commits, "--", "raw"
        )
        changes = (row.split() for row in log.split(b"\n") if row.startswith(b":"))
        return {change[3].decode() for change in changes if change[1].startswith(b"100")}

    def merge_base(self, first: str | None, second: str | None) -> str | None:
        if first and second:
            return first if first == second else self.git.line("merge-base", first, second)
        return None

    def commit(self, parent: str | None, tree: Tree, contents: Mapping[str, bytes], message: str) -> str | None:
        """Moves no branch. `contents` has the blobs that git may lack. With no change, the parent is returned."""
        if tree == (before := self.tree(parent)):
            return parent
        stream = [
            b"reset %b\ncommit %b\nmark :1\n" % (_SCRATCH.encode(), _SCRATCH.encode()),
            b"committer %b %d +0000\ndata %d\n%b\n" % (self._identity, time.time(), len(message), message.encode()),
            b"from %b\n" % parent.encode() if parent else b"",
            *(b"D %b\n" % _quoted(path) for path in before.keys() - tree.keys()),
        ]
        for path, file in sorted(tree.items()):
            if file != before.get(path):
                data = contents.get(file.id)
                stream.append(
                    b"M %b %b %b\n"
                    % (file.mode.encode(), b"inline" if data is not None else file.id.encode(), _quoted(path))
                )
                stream += [b"data %d\n" % len(data), data, b"\n"] if data is not None else []
        return self._import(b"".join([*stream, b"\nget-mark :1\n"])).decode().strip()

    def _import(self, stream: bytes) -> bytes:
        # With `--done`, a stream that was cut short moves nothing.
        return self.git.run("fast-import", "--quiet", "--force", "--done", stdin=stream + b"done\n")

    @functools.cached_property
    def _identity(self) -> bytes:
        name, email = (self.git.line("config", f"user.{part}") or "" for part in ("name", "email"))
        plain = str.maketrans("", "", "<>\n")
        return os.fsencode(f"{name.translate(plain) or 'Lore'} <{email.translate(plain) or 'lore@localhost'}>")

    def erased(self, commit: str | None, purged: layout.PurgeNote) -> str | None:
        """A history without the journal, which holds its own, and without the purged documents under any name."""
        if commit is None:
            return None
        digests, contents, gone = set(purged.paths), set(purged.contents), {"journal"}
        if digests:
            gone.update(self.lineage(commit, lambda path, id_: id_ in contents or layout.path_digest(path) in digests))
        pathspecs = (f":(exclude,literal){path}" for path in sorted(gone))
        self.move({_SCRATCH: commit})
        stream = self.git.run(
            *("fast-export", "--no-data", "--reencode=no", _SCRATCH, "--", "."),
            *pathspecs,
        )
        self.move({_SCRATCH: None})
        self._import(stream)
        return self.refs().get(_SCRATCH)

    def lineage(self, commit: str, is_meant: Callable[[str, str], bool]) -> dict[str, set[str]]:
        """The names that some documents have had, each with its versions. `is_meant` is given a path and an id."""
        log = self.git.run("log", "--format=", "--raw", "--no-abbrev", "-z", "-M", "-m", "--root", commit, "--", "raw")
        fields, found = iter(os.fsdecode(log).split("\0")), dict[str, set[str]]()
        # Newest first, so a renamed file's later name is known before its earlier one is met.
        for about in filter(str.strip, fields):
            *_, id_, status = about.split()
            paths = [next(fields) for _ in range(2 if status[0] in "RC" else 1)]
            if any(path in found or is_meant(path, id_) for path in paths[-1:]):
                for path in paths:
                    found.setdefault(path, set()).update([id_] * (status != "D"))
        return found

    def prune(self) -> None:
        """Leave nothing that the three refs do not reach."""
        self.move({name: None for name in self.refs() if name not in (MAIN, TIP, BASE)})
        for leftover in (self.git_dir / "logs", self.folder / ".git-damaged", *self.notes.glob("trial*")):
            files.remove_folder(leftover)
        for pattern in ("*_HEAD", "index", "fast_import_crash_*", "objects/*/tmp_*", "objects/pack/*.keep"):
            for path in self.git_dir.glob(pattern):
                path.unlink()
        self.tree.cache_clear()
        self.git.run("gc", "--quiet", "--prune=now")
        self.git.attempt("read-tree", MAIN)

    def tidy(self) -> None:
        # One of the 256 folders stands for all, as in git's own estimate. Asking git would cost a process.
        with contextlib.suppress(FileNotFoundError, GitFailed):
            if len(os.listdir(self.git_dir / "objects/17")) > _LOOSE_OBJECTS / 256:
                self.git.run("-c", f"gc.auto={_LOOSE_OBJECTS}", "gc", "--auto", "--quiet", "--prune=1.hour.ago")


def _quoted(path: str) -> bytes:
    return b'"%b"' % b"".join(
        b"\\%03o" % byte if byte < 32 or byte in b'"\\' else bytes([byte]) for byte in os.fsencode(path)
    )
