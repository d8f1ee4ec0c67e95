"""Editing hosts' settings files, and remembering enough to undo it exactly."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files, launch
from lore_client.setup.jsontext import JsonText
from lore_client.setup.jsontext import Path as JsonPath


class Unusable(Exception):
    """A settings file is not what its host could read either. It is left alone."""


class Settings(JsonText):
    """A settings file being edited. What Lore adds to it is noted, so that only that is ever taken out."""

    def __init__(self, text: str, added: list[list[str | int]]) -> None:
        super().__init__(text)
        self.added = added
        self.changes: list[str] = []

    def container(self, path: JsonPath, empty: dict[str, Any] | list[Any]) -> Any:
        """The object or list at a path, added if it is not there."""
        parent = self.container(path[:-1], {}) if len(path) > 1 else self.get()
        if parent.get(path[-1]) is None:
            self.set(path, empty)
            self.note_added(path)
        if not isinstance(value := self.get(*path), type(empty)):
            raise ValueError(f"`{'.'.join(map(str, path))}` should be {'a list' if empty == [] else 'an object'}")
        return value

    def note_added(self, path: JsonPath) -> None:
        if list(path) not in self.added:
            self.added.append(list(path))

    def take_back(self, path: JsonPath) -> bool:
        """Whether Lore added this. From now on it is no longer Lore's."""
        if added := list(path) in self.added:
            self.added.remove(list(path))
        return added

    def tidy(self) -> None:
        """Remove the objects and lists that Lore added and that are empty again."""
        for path in sorted(self.added, key=len, reverse=True):
            if path and self.get(*path) in ({}, []):
                self.remove(tuple(path))
                self.added.remove(path)


class Edit(NamedTuple):
    path: Path
    change: Callable[[Settings], None]


class Wiring:
    """What `init` has added to which file, and the answers that it was given. Kept in the home's `state/`."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._path = Path(home, "state", "wiring.json")
        self._record: dict[str, dict[str, Any]] = {"added": {}, "folders": {}, "answers": {}}
        # Without the record, Lore's hooks and server are still recognised and removed.
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._record |= json.loads(self._path.read_bytes())

    def files_named(self, name: str) -> list[Path]:
        return [path for path in map(Path, self._record["added"]) if path.name == name]

    def recalls(self, question: str, default: bool) -> bool:
        return bool(self._record["answers"].get(question, default))

    def remember(self, question: str, answer: bool) -> None:
        self._record["answers"][question] = answer

    def preview(self, edits: list[Edit]) -> dict[Path, list[str]]:
        """What would change in each file. Fails if any cannot be edited, so that none is."""
        edited = {edit.path: self._edited(edit)[1] for edit in edits}
        return {path: settings.changes for path, settings in edited.items() if settings.changes}

    def apply(self, edits: list[Edit]) -> None:
        for edit in edits:
            # Read again at the last moment: a running host rewrites its files often.
            saved, settings = self._edited(edit)
            if settings.changes:
                ours_and_empty = not settings.get() and settings.take_back(())
                self._record["added"][str(edit.path)] = settings.added
                if ours_and_empty and not edit.path.is_symlink():
                    edit.path.unlink()
                    if self._record["folders"].pop(str(edit.path.parent), False):
                        with contextlib.suppress(OSError):  # The host has put files of its own there.
                            edit.path.parent.rmdir()
                else:
                    if not edit.path.parent.exists():
                        self._record["folders"][str(edit.path.parent)] = True
                    files.replace(edit.path, saved.encode(settings.text))
            self._save()

    def _edited(self, edit: Edit) -> tuple[files.Text, Settings]:
        added = list(self._record["added"].get(str(edit.path), []))
        try:
            saved = files.decode(edit.path.read_bytes()) if edit.path.exists() else files.Text("")
            settings = Settings(saved.text if saved.text.strip() else "{}\n", added)
            if not isinstance(settings.get(), dict):
                raise ValueError("it should hold a JSON object")
            if not edit.path.exists():
                settings.note_added(())
            edit.change(settings)
            settings.tidy()
            target = Path(os.path.realpath(edit.path))
            if (
                settings.changes
                and target.exists()
                and not (os.access(target, os.W_OK) and os.access(target.parent, os.W_OK))
            ):
                raise ValueError("it is read-only")
        except (ValueError, OSError, RecursionError) as error:
            raise Unusable(
                f"{edit.path} cannot be edited: {error}. It was left alone. Mend it, and run this again."
            ) from None
        return saved, settings

    def _save(self) -> None:
        if self._record["added"] or self._record["answers"]:
            launch.make_folder(self._home, "state")
            files.replace(self._path, json.dumps(self._record, indent=1).encode())
