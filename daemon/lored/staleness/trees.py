"""A repository's files, as a commit has them or as they are on the disk."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from lore_client import files
from lored.model.entries import derive_id
from lored.staleness.definitions import BEFORE_CALL, BINDING, KEYWORD
from lored.system.git import Git

_MAX_FILE_BYTES = 2 << 20
_MAX_FILES_PER_NAME = 6


class CommitFiles:
    """The files of one commit."""

    def __init__(self, git: Git, commit: str) -> None:
        self._git = git
        self.commit = commit
        # For each path, an id that changes with its contents. `state` changes with any of them.
        self.ids = {path: file.id for path, file in git.tree(commit).items() if file.mode.startswith("100")}
        self.state = commit
        self._grep_target = commit
        self._likely_paths: dict[str, list[str]] = {}

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if there is no such file. A binary or oversized file reads as empty."""
        if path not in self.ids:
            return None
        data = self._bytes(path)
        try:
            text = files.decode(data).text
        except files.NotText:
            text = data.decode("latin-1")
        return "" if len(data) > _MAX_FILE_BYTES or "\0" in text else re.sub(r"\r\n?", "\n", text)

    def _bytes(self, path: str) -> bytes:
        if int(self._git.run("cat-file", "-s", self.ids[path])) > _MAX_FILE_BYTES:
            return b""
        return self._git.run("cat-file", "blob", self.ids[path])

    def may_define(self, names: Collection[str]) -> dict[str, list[str]]:
        """Return for each name the few files with a line that looks like its definition, the likeliest first."""
        if new_names := [name for name in names if name not in self._likely_paths]:
            lines = self._grep(new_names)
            for name in new_names:
                ranked = sorted((rank, path) for path, line in lines if (rank := _definition_rank(path, line, name)))
                self._likely_paths[name] = list(dict.fromkeys(path for _, path in ranked))[:_MAX_FILES_PER_NAME]
        return {name: self._likely_paths[name] for name in names}

    def _grep(self, words: list[str]) -> list[tuple[str, str]]:
        """Return the path and the start of each line that has one of the words."""
        patterns = (part for word in words for part in ("-e", word))
        options = ("-I", "-z", "-w", "-F", "--no-color", "--no-line-number", "--no-column", "--full-name")
        output = self._git.attempt("grep", *options, *patterns, self._grep_target, "--")[1]
        rows = (row.partition(b"\0") for row in output.split(b"\n"))
        return [
            (os.fsdecode(path).removeprefix(f"{self.commit}:"), line[:300].decode(errors="replace"))
            for path, _, line in rows
        ]


class WorktreeFiles(CommitFiles):
    """The files of a checkout, with the changes that are not committed yet."""

    def __init__(self, git: Git, commit: str, root: str) -> None:
        super().__init__(git, commit)
        self._root = Path(root)
        self._grep_target = "--untracked"
        status = git.run("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")
        self._dirty = {os.fsdecode(row[3:]) for row in status.split(b"\0") if row}
        for path in sorted(self._dirty):
            self.ids.pop(path, None)
            if (file := self._root / path).is_file() and not file.is_symlink():
                self.ids[path] = f"{file.stat().st_mtime_ns}-{file.stat().st_size}"
        self.state = derive_id(commit, *(ascii((path, self.ids.get(path))) for path in sorted(self._dirty)))

    def _bytes(self, path: str) -> bytes:
        if path not in self._dirty:
            return super()._bytes(path)
        with (self._root / path).open("rb") as file:
            return file.read(_MAX_FILE_BYTES + 1)

    def is_unchanged_since(self, path: str, moment: float) -> bool:
        """Whether a file was last changed before `moment`. For a deleted file, its nearest folder's time is used."""
        file = self._root / path
        nearest = next(candidate for candidate in (file, *file.parents) if candidate.exists())
        # A file's time comes from a clock that lags by some milliseconds.
        return nearest.stat().st_mtime < moment - 0.02


def _definition_rank(path: str, line: str, name: str) -> int | None:
    """Return how much a line looks like the definition of `name`, from 1 (most) to 3, or None for not at all."""
    if name not in line:
        return None
    # The name follows a keyword, or is a top-level variable.
    if re.search(rf"\b{KEYWORD}\b[^=\"']*\b{name}\b|^(?:(?:\w+ )*{BINDING} )?{name} *[=:]", line):
        return 1
    if path.endswith(".py"):
        return None
    # The name follows a return type, and the line is not a prototype.
    after_type = rf"[\w>\])?*&](?<![=-]>)(?<!&&) +[*&]*(?:\w+::)*{name}(?:<.*>)? *\((?:[^;]*$|.*(?:\{{|=>))"
    if re.search(after_type, line) and not re.search(rf"\b{BEFORE_CALL} +{name}\b", line):
        return 2
    # The line starts a method without a return type, though it could as well be a call.
    if re.search(rf"^[^=(.]*\b{name}(?:<.*>)? *(?:= *(?:async *)?)?\([^;]*$|\b{name} *\(.*\{{", line):
        return 3
    return None
