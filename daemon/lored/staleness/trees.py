"""A repository's files, as a commit has them or as they are on the disk."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from lore_client import files
from lored.model.entries import derive_id
from lored.staleness.shapes import BINDINGS, KEYWORDS
from lored.system.git import Git

_FILE_BYTES = 2 << 20
_MOST_FILES = 6


class Tree:
    def __init__(self, git: Git, commit: str) -> None:
        self._git, self.commit = git, commit
        # For each path, an id that changes with its contents. `state` changes with any of them.
        self.ids = {path: file.id for path, file in git.tree(commit).items() if file.mode.startswith("100")}
        self.state = commit
        self._searched = (commit,)
        self._defining: dict[str, list[str]] = {}

    def read(self, path: str) -> str | None:
        """None if it is not there. One that is too large, or is no text, reads as empty."""
        if path not in self.ids:
            return None
        data = self._bytes(path)
        try:
            text = files.decode(data).text
        except files.NotText:
            text = data.decode("latin-1")
        return "" if len(data) > _FILE_BYTES or "\0" in text else re.sub(r"\r\n?", "\n", text)

    def _bytes(self, path: str) -> bytes:
        if int(self._git.run("cat-file", "-s", self.ids[path])) > _FILE_BYTES:
            return b""
        return self._git.run("cat-file", "blob", self.ids[path])

    def may_define(self, names: Collection[str]) -> dict[str, list[str]]:
        """For each name, the few files with a line that looks like its definition."""
        if wanted := [name for name in names if name not in self._defining]:
            patterns = (part for name in wanted for part in ("-e", name))
            options = ("-I", "-z", "-w", "-F", "--no-color", "--no-line-number", "--no-column", "--full-name")
            listed = self._git.attempt("grep", *options, *patterns, *self._searched, "--")[1]
            sure, likely = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
            for raw, _, said in (row.partition(b"\0") for row in listed.split(b"\n")):
                path, line = os.fsdecode(raw).removeprefix(f"{self.commit}:"), said[:300].decode(errors="replace")
                for name in (name for name in wanted if name in line):
                    if re.search(
                        rf"\b(?:{'|'.join(KEYWORDS)})\b[^=\"']*\b{name}\b|"
                        rf"^(?:(?:\w+ )*(?:{'|'.join(BINDINGS)}) )?{name} *[=:]",
                        line,
                    ):
                        sure[name].add(path)
                    elif re.search(
                        rf"^[^=(.]*\b{name}(?:<.*>)? *(?:= *(?:async *)?)?\([^;]*$|\b{name} *\(.*\{{", line
                    ) and not path.endswith(".py"):
                        likely[name].add(path)
            self._defining |= {
                name: [*sorted(sure[name]), *sorted(likely[name] - sure[name])][:_MOST_FILES] for name in wanted
            }
        return {name: self._defining[name] for name in names}


class Worktree(Tree):
    """With what is not committed yet."""

    def __init__(self, git: Git, commit: str, root: str) -> None:
        super().__init__(git, commit)
        self._root, self._searched, self._dirty = Path(root), ("--untracked",), set[str]()
        status = git.run("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")
        for path in (os.fsdecode(row[3:]) for row in status.split(b"\0") if row):
            self.ids.pop(path, None)
            self._dirty.add(path)
            if (file := self._root / path).is_file() and not file.is_symlink():
                self.ids[path] = f"{file.stat().st_mtime_ns}-{file.stat().st_size}"
        self.state = derive_id(commit, *(ascii((path, self.ids.get(path))) for path in sorted(self._dirty)))

    def _bytes(self, path: str) -> bytes:
        if path not in self._dirty:
            return super()._bytes(path)
        with (self._root / path).open("rb") as file:
            return file.read(_FILE_BYTES + 1)

    def is_unchanged_since(self, path: str, moment: float) -> bool:
        """For a file that is gone, its folder tells."""
        nearest = next(its for its in (self._root / path, *(self._root / path).parents) if its.exists())
        # A file's time comes from a clock that lags by some milliseconds.
        return nearest.stat().st_mtime < moment - 0.02
