"""Installing the daemon as a service, and starting it through its manager once it is one."""

import contextlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files, launch
from lore_client.setup import managers
from lore_client.setup.managers import Refused

_START_SECONDS = 5.0


class State(NamedTuple):
    manager: str
    installed: bool
    # Whether the manager will start it at login.
    enabled: bool
    # Whether its files are those that this installation would write.
    current: bool
    files: list[str]
    # Why there is no manager to install it with.
    unavailable: str | None


class Service:
    def __init__(self, home: str) -> None:
        self._home = home
        self._manager = managers.this_platforms()
        self._record = _record_of(home)

    @property
    def declined(self) -> bool:
        return bool(self._record.get("declined"))

    @property
    def supervises(self) -> bool:
        return self._manager.start is not None

    @property
    def installed_files(self) -> list[str]:
        return list(self._record.get("files", []))

    def state(self) -> State:
        name, installed = self._manager.name, self.installed_files
        try:
            self._manager.check_available()
            wanted = self._manager.files(self._home)
        except Refused as error:
            return State(name, bool(installed), False, False, installed, str(error))
        enabled = False
        with contextlib.suppress(Refused):
            enabled = bool(installed) and managers.run(self._manager.is_enabled) is not None
        current = all(path.is_file() and path.read_bytes() == content for path, content in wanted.items())
        return State(name, bool(installed), enabled, current, installed or list(map(str, wanted)), None)

    def install(self, stop_daemon: Callable[[], object]) -> None:
        """If the manager refuses, nothing stays behind."""
        self._manager.check_available()
        wanted = self._manager.files(self._home)
        for path, content in wanted.items():
            if path.exists() and str(path) not in self.installed_files and path.read_bytes() != content:
                raise Refused(f"{path} is there already, written by hand or for another home, and has to be removed")
        self._disable()
        if self.supervises:
            stop_daemon()
        self._save({"files": list(map(str, wanted)), "start": self._manager.start})
        try:
            for path, content in wanted.items():
                files.replace(path, content)
            for command in self._manager.enable(self._home):
                managers.run(command)
        except (Refused, OSError):
            self.uninstall()
            raise

    def uninstall(self, *, for_good: bool = False) -> None:
        """With `for_good`, `init` leaves it uninstalled."""
        if installed := list(map(Path, self.installed_files)):
            self._disable()
            for path in installed:
                path.unlink(missing_ok=True)
            self._save({})
        if for_good:
            self._save({"declined": True})

    def _disable(self) -> None:
        for command in self._manager.disable():
            with contextlib.suppress(Refused):  # It was not enabled.
                self._manager.check_available()
                managers.run(command)

    def _save(self, record: dict[str, Any]) -> None:
        launch.make_folder(self._home, "state")
        files.replace(_path_in(self._home), json.dumps(record, indent=1).encode())
        self._record = record


def start_through_manager(home: str) -> bool:
    """Whether a daemon answers now. One that was started by hand would race the manager's own."""
    if not (command := _record_of(home).get("start")):
        return False
    try:
        managers.run(command)
    except Refused:  # Hosts strip the variables by which `systemctl` finds its manager.
        return False
    deadline = time.monotonic() + _START_SECONDS
    while not launch.is_listening(home):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _path_in(home: str) -> Path:
    return Path(home, "state", "service.json")


def _record_of(home: str) -> dict[str, Any]:
    try:
        return dict(json.loads(_path_in(home).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
