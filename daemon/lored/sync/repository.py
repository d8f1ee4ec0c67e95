"""A store's git repository. Git only stores and transfers objects: it never checks out a file into the store."""

import contextlib
import functools
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lore_client import files
from lored.store import layout
from lored.sync.erasure import Erasure
from lored.system import disk
from lored.system.git import Git, GitFailed, TreeEntry

MAIN = "refs/heads/main"
# The remote's tip as it was last fetched, and as it was when it was last merged.
TIP = "refs/remotes/origin/main"
BASE = "refs/lore/base"
_SCRATCH = "refs/lore/scratch"
REGULAR = "100644"
EMPTY = TreeEntry(REGULAR, layout.blob_id(b""))
_LOCK_SECONDS = 2.0
_LOOSE_OBJECTS = 1_000
_BLOBS_AT_ONCE = 50

Tree = dict[str, TreeEntry]
Refs = dict[str, str]


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git_dir = folder / ".git"
        # The folder for Lore's own state files about this repository.
        self.notes = self.git_dir / "lore"
        self.erasure = Erasure(folder)
        folder.mkdir(parents=True, exist_ok=True)
        # Without GIT_DIR, a broken `.git` would make git search upwards, and use a repository that contains the home.
        self.git = Git(folder, {"GIT_DIR": str(self.git_dir)})
        self.tree = functools.lru_cache(maxsize=6)(self._tree)

    def prepare(self) -> list[str]:
        """Create the repository if need be. Remove the lock files that a dead git has left, and return their paths."""
        if not self.notes.is_dir():
            self.tree.cache_clear()
            Git(self.folder).run("init", "--quiet", "--template=", "--object-format=sha1", str(self.folder))
            self.git.run("symbolic-ref", "HEAD", MAIN)
            self.notes.mkdir()
        # Lore runs no git here at this point, but a person may, so wait a moment for that to finish.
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
        status, _, stderr = self.git.attempt("fsck", "--no-dangling", "--no-progress")
        # A check that was killed, or that ran into a fault of the disk, says nothing of the repository.
        hindered = status < 0 or any(os.strerror(code) in stderr for code in disk.ERRNOS)
        return status != 0 and not hindered and self.git_dir.exists()

    def set_aside(self) -> Path:
        """Move a damaged repository out of the way. Only the history of documents that was never pushed is lost."""
        aside = self.folder / ".git-damaged"
        files.remove_folder(aside)
        return self.git_dir.rename(aside)

    def refs(self) -> Refs:
        rows = os.fsdecode(self.git.run("for-each-ref", "--format=%(refname) %(objectname)")).splitlines()
        return dict(row.split(" ") for row in rows)

    def move(self, refs: Mapping[str, str | None]) -> None:
        lines = (f"update {name} {id_}\n" if id_ else f"delete {name}\n" for name, id_ in refs.items())
        self.git.run("update-ref", "--stdin", stdin=os.fsencode("".join(lines)))
        if refs.get(MAIN):
            # Git's index is updated only for a person who runs `git status` here.
            self.git.attempt("read-tree", MAIN)

    def _tree(self, commit: str | None) -> Tree:
        return self.git.tree(commit) if commit else {}

    def contents_of(self, ids: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
        """Yield each name with the content of its blob. Only a few are in memory at a time."""
        names = list(ids)
        for start in range(0, len(names), _BLOBS_AT_ONCE):
            batch = names[start : start + _BLOBS_AT_ONCE]
            blobs = self.git.blobs(ids[name] for name in batch)
            yield from ((name, blobs[ids[name]]) for name in batch)

    def document_versions(self, commit: str, *, since: str | None) -> set[str]:
        """Return the blob ids of all documents' versions that were committed after `since`, up to `commit`."""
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

    def sync_base(self, refs: Refs) -> str | None:
        """Return the commit that this device and the remote both started from."""
        # The common ancestor is right even if the remote was set back or emptied.
        common = self.merge_base(refs.get(MAIN), refs.get(TIP))
        purges = {*layout.purges_in(self.folder), *filter(layout.is_purge, self.tree(refs.get(TIP)))}
        if TIP not in refs or purges <= self.tree(common).keys():
            return common
        # A purge has rewritten one of the histories since that ancestor.
        return refs.get(BASE, common)

    def commit(
        self, parent: str | None, tree: Tree, contents: Mapping[str, bytes], message: str = "Update the store"
    ) -> str | None:
        """Make a commit without moving a branch, or return the parent if nothing differs. `contents` has new blobs."""
        if tree == (before := self.tree(parent)):
            return parent
        identity = os.fsencode("{} <{}>".format(*self._user))
        stream = [
            b"reset %b\ncommit %b\nmark :1\n" % (_SCRATCH.encode(), _SCRATCH.encode()),
            b"committer %b %d +0000\ndata %d\n%b\n" % (identity, time.time(), len(message), message.encode()),
            b"from %b\n" % parent.encode() if parent else b"",
            *(b"D %b\n" % _quoted(path) for path in before.keys() - tree.keys()),
        ]
        for path, file in sorted(tree.items()):
            if file == before.get(path):
                continue
            if (data := contents.get(file.id)) is None:
                stream.append(b"M %b %b %b\n" % (file.mode.encode(), file.id.encode(), _quoted(path)))
            else:
                stream += [b"M %b inline %b\ndata %d\n" % (file.mode.encode(), _quoted(path), len(data)), data, b"\n"]
        return self._import(b"".join([*stream, b"\nget-mark :1\n"])).decode().strip()

    def _import(self, stream: bytes) -> bytes:
        # With `--done`, a stream that was cut short moves nothing.
        return self.git.run("fast-import", "--quiet", "--force", "--done", stdin=stream + b"done\n")

    def sign_history(self, commit: str, *, since: str | None, silence: float) -> str:
        """Make a signed copy of each commit after `since`, and return the copy's tip. No branch is moved.

        The user becomes the committer of each, since a hosting service checks the signature against the committer.
        """
        commits = f"{since}..{commit}" if since else commit
        fields = "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B"
        log = self.git.run("log", "-z", "--reverse", "--topo-order", "--date=raw", "--encoding=UTF-8", fields, commits)
        committer = {"GIT_COMMITTER_NAME": self._user[0], "GIT_COMMITTER_EMAIL": self._user[1]}
        copies: dict[str, str] = {}
        for record in os.fsdecode(log).split("\0")[:-1]:
            id_, tree, parents, name, email, date, message = record.split("\n", 6)
            arguments = ["commit-tree", "-S", "-m", message, tree]
            for parent in parents.split():
                arguments += ["-p", copies.get(parent, parent)]
            author = {"GIT_AUTHOR_NAME": name or "Lore", "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
            copies[id_] = self.git.run_guarded(*arguments, silence=silence, variables=author | committer).strip()
        return copies.get(commit, commit)

    @functools.cached_property
    def _user(self) -> tuple[str, str]:
        """The name and the email address for commits."""
        name, email = (self.git.line("config", f"user.{part}") or "" for part in ("name", "email"))
        plain = str.maketrans("", "", "<>\n")
        return name.translate(plain) or "Lore", email.translate(plain) or "lore@localhost"

    def copy_history(self, commit: str, *, excluding: Iterable[str]) -> str | None:
        """Copy a history without some paths, and return the copy's tip. None if nothing is left."""
        pathspecs = (f":(exclude,literal){path}" for path in sorted(excluding))
        self.move({_SCRATCH: commit})
        stream = self.git.run("fast-export", "--no-data", "--reencode=no", _SCRATCH, "--", ".", *pathspecs)
        self.move({_SCRATCH: None})
        self._import(stream)
        return self.refs().get(_SCRATCH)

    def prune(self) -> None:
        """Delete git's logs and temporary files, and every ref and object that MAIN, TIP and BASE do not need."""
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
        # Loose objects are estimated from one of their 256 folders, as git does. Asking git would cost a process.
        with contextlib.suppress(FileNotFoundError, GitFailed):
            if len(os.listdir(self.git_dir / "objects/17")) > _LOOSE_OBJECTS / 256:
                self.git.run("-c", f"gc.auto={_LOOSE_OBJECTS}", "gc", "--auto", "--quiet", "--prune=1.hour.ago")


def _quoted(path: str) -> bytes:
    return b'"%b"' % b"".join(
        b"\\%03o" % byte if byte < 32 or byte in b'"\\' else bytes([byte]) for byte in os.fsencode(path)
    )
