"""This device's copy of the privacy switches, such as `mode = "off"`, that folders set in their `.lore.toml`.

A `.lore.toml` is often untracked, so `git clean`, `git stash` or a change of branch takes it away without anybody
meaning to switch Lore on. So a file's last switches still apply while it is missing. A switch set with `lorectl config`
applies until `lorectl config` changes it, since git may also put back an older version of a tracked file.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from lored.model.entries import derive_id
from lored.runtime.state_file import StateFile
from lored.system.repositories import mark_of, survives_move

# Reading settings may save switches, and happens in several threads.
_saving = threading.Lock()


class Remembered(Struct, frozen=True, omit_defaults=True):
    # The switches that the folder's file had when it was last read, and those set with `lorectl config`.
    last_seen: dict[str, Any] = {}
    commanded: dict[str, Any] = {}


_NOTHING = Remembered()


class Switches:
    def __init__(self, state: Path) -> None:
        if_damaged = "only the folders' own files switch Lore off"
        self._file = StateFile(state / "switches.json", dict[str, Remembered], if_damaged=if_damaged)
        self._by_folder = self._file.read() or {}

    @property
    def keep_anything_out(self) -> bool:
        return bool(self._by_folder)

    def of(self, folder: str) -> Remembered:
        matches = (self._by_folder.get(name) for name in _keys_of(folder)) if self._by_folder else ()
        return next(filter(None, matches), _NOTHING)

    def note_seen(self, folder: str, values: Mapping[str, Any]) -> None:
        """Remember the switches among the values that the folder's file sets."""
        remembered = self.of(folder)
        private = privacy_switches(values)
        if private != remembered.last_seen:
            # The file still applies, so a disk that is full need not stop the call.
            with contextlib.suppress(OSError):
                self._save(folder, Remembered(private, remembered.commanded))

    def note_commanded(self, folder: str, key: str, value: Any) -> None:
        """Remember a value that a person has set for the folder with `lorectl config`. None removes it."""
        remembered = self.of(folder)
        last_seen = {name: seen for name, seen in remembered.last_seen.items() if name != key}
        commanded = {name: given for name, given in remembered.commanded.items() if name != key}
        changed = Remembered(last_seen, commanded | privacy_switches({key: value}))
        if changed != remembered:
            self._save(folder, changed)

    def _save(self, folder: str, remembered: Remembered) -> None:
        with _saving:
            by_folder = (self._file.read() or {}) | dict.fromkeys(_keys_of(folder), remembered)
            self._by_folder = {name: values for name, values in by_folder.items() if values != _NOTHING}
            self._file.write(self._by_folder)


def privacy_switches(values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the settings that keep something from being recorded or synced."""
    switches: dict[str, Any] = {}
    for key, value in values.items():
        if key in ("deny", "exclude") and value:
            switches[key] = list(value)
        elif (key == "mode" and value in ("off", "local")) or (key.startswith("sessions.") and value is False):
            switches[key] = value
    return switches


def _keys_of(folder: str) -> list[str]:
    """A folder's keys in the file: a digest of its path and, so that a repository can be moved, one of `mark_of`."""
    with contextlib.suppress(PermissionError):
        if os.path.isdir(git_dir := os.path.join(folder, ".git")) and survives_move(mark := mark_of(git_dir)):
            return [_digest(folder), _digest(mark)]
    return [_digest(folder)]


@functools.lru_cache(maxsize=512)
def _digest(folder: str) -> str:
    """Only a digest is stored, because Lore must not keep the name of a folder in which it is off."""
    return derive_id(ascii(folder), digits=20)
