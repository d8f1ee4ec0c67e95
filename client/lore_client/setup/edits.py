"""Applying edits to hosts' files, and remembering enough to undo them exactly."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files
from lore_client.setup.host_files import WHOLE_FILE, HostFile
from lore_client.setup.state import read_state, write_state


class UnusableFile(Exception):
    """A host's file is malformed, read-only or otherwise unsafe to edit. Lore leaves it unchanged."""


class FileEdit(NamedTuple):
    path: Path
    kind: type[HostFile]
    # A function that takes the file, as an instance of `kind`, and changes it in memory.
    change: Callable[[Any], None]


class WiringRecord:
    """Applies edits, and records what `init` added to each file, the folders it created and the user's answers."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._path = Path(home, "state", "wiring.json")
        # If the record is lost, Lore's hooks and server are still recognised by their commands, and can be removed.
        self._record: dict[str, dict[str, Any]] = {"added": {}, "folders": {}, "answers": {}} | read_state(self._path)
        # The user's choices for each wired host. The next `apply` saves any change to them.
        self.answers: dict[str, dict[str, Any]] = self._record["answers"]

    def may_hold_ours(self, edit: FileEdit) -> bool:
        """Whether a file may hold entries of Lore's. Uninstall skips the rest, so a broken one cannot stop it."""
        try:
            return str(edit.path) in self._record["added"] or b"lore" in edit.path.read_bytes().replace(b"\0", b"")
        except OSError:
            return edit.path.exists()

    def preview(self, edits: list[FileEdit]) -> dict[Path, list[str]]:
        """List what would change in each file, writing nothing. Raises UnusableFile if any file cannot be edited."""
        edited = {edit.path: self._edited(edit)[1] for edit in edits}
        return {path: file.changes for path, file in edited.items() if file.changes}

    def apply(self, edits: list[FileEdit]) -> None:
        for edit in edits:
            # Read again at the last moment: a running host rewrites its files often.
            original, file = self._edited(edit)
            if file.changes:
                if file.is_empty() and not edit.path.is_symlink() and file.disown(WHOLE_FILE):
                    self._remove(edit.path)
                else:
                    new_folders = [str(folder) for folder in edit.path.parents if not folder.exists()]
                    self._record["folders"] |= dict.fromkeys(new_folders, True)
                    files.replace(edit.path, original.encode(file.text))
            self._record["added"][str(edit.path)] = file.added
            if not edit.path.exists() and file.added in ([], [list(WHOLE_FILE)]):
                del self._record["added"][str(edit.path)]
            if self.answers or self._path.exists():
                write_state(self._home, self._path, self._record)

    def _remove(self, path: Path) -> None:
        """Delete a file, and the folders that Lore created for it if they are now empty."""
        path.unlink()
        for folder in path.parents:
            if str(folder) not in self._record["folders"] or any(folder.iterdir()):
                break
            folder.rmdir()
            del self._record["folders"][str(folder)]

    def _edited(self, edit: FileEdit) -> tuple[files.DecodedText, HostFile]:
        """Make an edit in memory. Return the file's original text and encoding, and the edited file."""
        added = list(self._record["added"].get(str(edit.path), []))
        try:
            original = files.decode(edit.path.read_bytes()) if edit.path.exists() else files.DecodedText("")
            file = edit.kind(original.text, added)
            if not edit.path.exists():
                file.note_added(WHOLE_FILE)
            edit.change(file)
            file.finish()
            target = Path(os.path.realpath(edit.path))
            if file.changes and target.exists() and not all(os.access(p, os.W_OK) for p in (target, target.parent)):
                raise ValueError("it is read-only")
        except (ValueError, OSError, RecursionError) as error:
            raise UnusableFile(
                f"{edit.path} cannot be edited: {error}. It was left alone. Mend it, and run this again."
            ) from None
        return original, file
