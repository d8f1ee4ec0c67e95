"""Which repositories the user has trusted on this device."""

import json
import logging

from lore_client import files
from lored.system.home import Home

log = logging.getLogger(__name__)


class Trust:
    """Maps a repository's git common directory to its mark, so that another cloned in its place is not trusted."""

    def __init__(self, home: Home) -> None:
        self._path = home.state / "trust.json"
        self._vouched_path = home.state / "vouched.json"
        self._trusted: dict[str, str] = {}
        self._vouched: dict[str, list[str]] = {}
        try:
            self._trusted = dict(json.loads(self._path.read_bytes()))
            self._vouched = dict(json.loads(self._vouched_path.read_bytes()))
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError) as error:
            log.warning("%s could not be read, so each repository needs `lorectl trust` again: %s", self._path, error)

    def covers(self, folder: str, mark: str) -> bool:
        return self._trusted.get(folder) == mark

    def vouched(self, folder: str) -> list[str]:
        """Git's ids for the memory files from other branches that the user has accepted."""
        return self._vouched.get(folder, [])

    def vouch(self, folder: str, ids: list[str]) -> None:
        changed = self._vouched | {folder: sorted({*ids})}
        files.replace(self._vouched_path, json.dumps(changed).encode())
        self._vouched = changed

    def set(self, folder: str, mark: str, *, trusted: bool) -> None:
        changed = {known: its_mark for known, its_mark in self._trusted.items() if known != folder}
        if trusted:
            changed[folder] = mark
        files.replace(self._path, json.dumps(changed, indent=1).encode())
        self._trusted = changed
