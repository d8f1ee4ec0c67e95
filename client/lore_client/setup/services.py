"""Installing the daemon as a service, and starting an installed service through the service manager."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import files, launch
from lore_client.setup import managers
from lore_client.setup.managers import ServiceManager, ServiceManagerError
from lore_client.setup.state import read_state, write_state

_START_SECONDS = 5.0


class ServiceState(NamedTuple):
    manager: str
    installed: bool
    # Whether the manager will start the daemon at login.
    enabled: bool
    # Whether the service's files are those that this installation would write.
    current: bool
    files: list[str]
    # Why the service manager cannot be used, or None if it can.
    unavailable: str | None


class Service:
    def __init__(self, home: str, manager: ServiceManager | None = None) -> None:
        self._home = home
        self._manager = manager or managers.for_this_platform()
        self._record = read_state(_record_path(home))
        # Whether the manager runs the daemon as its own process, rather than only launching it at login.
        self.supervises = self._manager.start is not None

    @property
    def declined(self) -> bool:
        """Whether the user has chosen to have no service."""
        return bool(self._record.get("declined"))

    @property
    def installed_files(self) -> list[str]:
        return list(self._record.get("files", []))

    def state(self) -> ServiceState:
        name = self._manager.name
        installed = self.installed_files
        try:
            self._manager.check_available()
            wanted = self._manager.expected_files(self._home)
        except ServiceManagerError as error:
            return ServiceState(name, bool(installed), False, False, installed, str(error))
        enabled = False
        if installed:
            with contextlib.suppress(ServiceManagerError):
                managers.run(self._manager.is_enabled)
                enabled = True
        current = all(path.is_file() and path.read_bytes() == content for path, content in wanted.items())
        return ServiceState(name, bool(installed), enabled, current, installed or list(map(str, wanted)), None)

    def install(self, stop_daemon: Callable[[], object]) -> None:
        """Write the service's files and enable it. If the manager refuses, the files are removed again."""
        self._manager.check_available()
        wanted = self._manager.files(self._home)
        for path, content in wanted.items():
            if path.exists() and str(path) not in self.installed_files and path.read_bytes() != content:
                raise ServiceManagerError(
                    f"{path} is there already, written by hand or for another home, and has to be removed"
                )
        self._disable()
        if self.supervises:
            stop_daemon()
        self._save({"files": list(map(str, wanted)), "start": self._manager.start})
        try:
            for path, content in wanted.items():
                files.replace(path, content)
            self._manager.enable(self._home)
        except (ServiceManagerError, OSError):
            self.uninstall()
            raise

    def uninstall(self, *, for_good: bool = False) -> None:
        """Disable the service and remove its files. With `for_good`, a later `init` does not install it again."""
        if installed := list(map(Path, self.installed_files)):
            self._disable()
            for path in installed:
                path.unlink(missing_ok=True)
            self._save({})
        if for_good:
            self._save({"declined": True})

    def _disable(self) -> None:
        with contextlib.suppress(ServiceManagerError):  # The service may not be enabled.
            self._manager.check_available()
            managers.run(self._manager.disable)

    def _save(self, record: dict[str, Any]) -> None:
        write_state(self._home, _record_path(self._home), record)
        self._record = record


def start_through_manager(home: str) -> bool:
    """Start the service, if there is one, and return whether a daemon answers. A direct start would race with it."""
    if not (command := read_state(_record_path(home)).get("start")):
        return False
    try:
        managers.run(command)
    except ServiceManagerError:  # Hosts may strip the environment variables that `systemctl` needs.
        return False
    deadline = time.monotonic() + _START_SECONDS
    while not launch.is_listening(home):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _record_path(home: str) -> Path:
    return Path(home, "state", "service.json")
