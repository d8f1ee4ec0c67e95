"""Which of a repository's paths lie in a subfolder where Lore is off. Each folder is looked at once."""

import os
import posixpath

from lored.system.config.layers import own_config
from lored.system.config.switches import Remembered, Switches
from lored.system.config.workdirs import has_settings
from lored.system.home import Home
from lored.system.trust import Trust


class Exclusions:
    def __init__(self, home: Home, root: str, *, by_patterns: bool = True, switch: str = "") -> None:
        """Without `by_patterns`, only subfolders with settings of their own are looked at, which is much faster.

        `switch` names a setting that excludes a folder too if it is off there.
        """
        self._switch = switch
        self._home = home
        self._root = root
        self._trust = Trust(home)
        self._switches = Switches(home.state)
        self._has_patterns = by_patterns and bool(own_config(home, self._trust, root).settings.exclude)
        # For each folder: whether it is off, and whether it or one above it has settings of its own.
        self._folders = {"": (False, False)}

    def cover(self, path: str) -> bool:
        # Git lists a submodule as if it were a file.
        is_folder = os.path.isdir(os.path.join(self._root, path))
        return self._look_at(path if is_folder else posixpath.dirname(path))[0]

    def _look_at(self, folder: str) -> tuple[bool, bool]:
        if folder not in self._folders:
            is_off, has_own = self._look_at(posixpath.dirname(folder).lstrip("/"))
            absolute = os.path.join(self._root, folder)
            has_own = has_own or has_settings(absolute) or self._switches.of(absolute) != Remembered()
            if not is_off and (has_own or self._has_patterns):
                config = own_config(self._home, self._trust, absolute)
                is_switched_off = bool(self._switch) and not getattr(config.settings, self._switch)
                is_off = config.settings.mode == "off" or is_switched_off or bool(config.doubtful)
            self._folders[folder] = is_off, has_own
        return self._folders[folder]
