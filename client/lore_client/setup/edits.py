"""Applying edits to hosts' files, and remembering enough to undo them exactly."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files, launch
from lore_client.setup.documents import Document


class Unusable(Exception):
    """A settings file is not what its host could read either. It is left alone."""


class Edit(NamedTuple):
    path: Path
    kind: type[Document]
    change: Callable[[Any], None]


class Wiring:
    """What `init` has added to which file, and the answers that it was given. Kept in the home's `state/`."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._path = Path(home, "state", "wiring.json")
        self._record: dict[str, dict[str, Any]] = {"added": {}, "folders": {}, "answers": {}}
        # Without the record, Lore's hooks and server are still recognised and removed.
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._record |= json.loads(self._path.read_bytes())

    @property
    def answers(self) -> dict[str, Any]:
        """Changes to this are saved with the next `apply`."""
        return self._record["answers"]

    def may_hold_ours(self, edit: Edit) -> bool:
        """A broken file that Lore has never been in need not stop an uninstall."""
        try:
            return str(edit.path) in self._record["added"] or b"lore" in edit.path.read_bytes().replace(b"\0", b"")
        except OSError:
            return edit.path.exists()

    def preview(self, edits: list[Edit]) -> dict[Path, list[str]]:
        """What would change in each file. Fails if any cannot be edited, so that none is."""
        edited = {edit.path: self._edited(edit)[1] for edit in edits}
        return {path: document.changes for path, document in edited.items() if document.changes}

    def apply(self, edits: list[Edit]) -> None:
        for edit in edits:
            # Read again at the last moment: a running host rewrites its files often.
            saved, document = self._edited(edit)
            if document.changes:
                if document.is_empty() and not edit.path.is_symlink() and document.take_back(()):
                    self._remove(edit.path)
                else:
                    self._record["folders"] |= {
                        str(folder): True for folder in edit.path.parents if not folder.exists()
                    }
                    files.replace(edit.path, saved.encode(document.text))
            self._record["added"][str(edit.path)] = document.added
            if not edit.path.exists() and document.added in ([], [[]]):
                del self._record["added"][str(edit.path)]
            self._save()

    def _remove(self, path: Path) -> None:
        path.unlink()
        for folder in path.parents:
            if str(folder) not in self._record["folders"] or any(folder.iterdir()):
                break
            folder.rmdir()
            del self._record["folders"][str(folder)]

    def _edited(self, edit: Edit) -> tuple[files.Text, Document]:
        added = list(self._record["added"].get(str(edit.path), []))
        try:
            saved = files.decode(edit.path.read_bytes()) if edit.path.exists() else files.Text("")
            document = edit.kind(saved.text, added)
            if not edit.path.exists():
                document.note_added(())
            edit.change(document)
            document.finish()
            target = Path(os.path.realpath(edit.path))
            if document.changes and target.exists() and not all(os.access(p, os.W_OK) for p in (target, target.parent)):
                raise ValueError("it is read-only")
        except (ValueError, OSError, RecursionError) as error:
            raise Unusable(
                f"{edit.path} cannot be edited: {error}. It was left alone. Mend it, and run this again."
            ) from None
        return saved, document

    def _save(self) -> None:
        if self._record["answers"] or self._path.exists():
            launch.make_folder(self._home, "state")
            files.replace(self._path, json.dumps(self._record, indent=1).encode())
