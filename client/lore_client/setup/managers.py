"""The service managers: the files that each reads, and the commands that it takes."""

import os
import subprocess
import sys
from pathlib import Path
from string import Template

from lore_client import native
from lore_client.launch import daemon_command

Argv = list[str]

_TIMEOUT_SECONDS = 30


class ServiceManagerError(Exception):
    """A service manager did not do what it was asked."""


def run(argv: Argv) -> str:
    try:
        process = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", "it did not finish")
        raise ServiceManagerError(f"`{argv[0]}` could not be run ({cause})") from None
    if process.returncode:
        complaint = " ".join((process.stderr or process.stdout).split())
        raise ServiceManagerError(f"`{' '.join(argv)}` failed ({complaint[:300]})")
    return process.stdout


class ServiceManager:
    name: str
    # The command that starts the daemon. If it is None, clients start the daemon themselves.
    start: Argv | None = None
    # A command that succeeds if the daemon will be started at login.
    is_enabled: Argv
    disable: Argv

    def check_available(self) -> None:
        """Raises `ServiceManagerError` unless the manager is available, and its user's home folder is our `HOME`."""

    def files(self, home: str) -> dict[Path, bytes]:
        """The files that define the service, with their content."""
        raise NotImplementedError

    def enable(self, home: str) -> list[Argv]:
        """The commands that enable the service, once its files are written."""
        raise NotImplementedError


class Systemd(ServiceManager):
    name = "systemd"
    # The socket has to be disabled with the service, or the next request would start the service again.
    _UNITS = ("lored.socket", "lored.service")
    start = ["systemctl", "--user", "--no-block", "start", "lored.service"]
    is_enabled = ["systemctl", "--user", "is-enabled", "lored.service"]
    disable = ["systemctl", "--user", "disable", "--now", *_UNITS]

    def check_available(self) -> None:
        environment = run(["systemctl", "--user", "show-environment"]).splitlines()
        # systemctl shell-quotes a HOME that has special characters. Such a value is not compared.
        homes = (Path(line.removeprefix("HOME=")) for line in environment if line.startswith("HOME=/"))
        _check_same_home(next(homes, Path.home()))

    def files(self, home: str) -> dict[Path, bytes]:
        if not (home + sys.executable).isprintable():
            raise ServiceManagerError("a unit file cannot name a path with control characters")
        program, *arguments = daemon_command(home, "--service")
        words = [program, *(argument.replace("$", "$$") for argument in arguments)]
        command = " ".join(f'"{_escape(word)}"' for word in words)
        fields = {"command": command.replace("%", "%%"), "socket": native.address(home).replace("%", "%%")}
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
        return {folder / name: _fill_template(name, **fields).encode() for name in ("lored.service", "lored.socket")}

    def enable(self, home: str) -> list[Argv]:
        return [["systemctl", "--user", "daemon-reload"], ["systemctl", "--user", "enable", "--now", *self._UNITS]]


class Launchd(ServiceManager):
    name = "launchd"

    def __init__(self, uid: int, account_home: Path) -> None:
        self._account_home = account_home
        self._domain = f"gui/{uid}"
        self._plist = Path.home() / "Library/LaunchAgents/lored.plist"
        self.start = ["launchctl", "kickstart", f"{self._domain}/lored"]
        self.is_enabled = ["launchctl", "print", f"{self._domain}/lored"]
        self.disable = ["launchctl", "bootout", f"{self._domain}/lored"]

    def check_available(self) -> None:
        _check_same_home(self._account_home)
        run(["launchctl", "print", self._domain])

    def files(self, home: str) -> dict[Path, bytes]:
        from html import escape

        command = "".join(f"\n    <string>{escape(word)}</string>" for word in daemon_command(home, "--service"))
        return {self._plist: _fill_template("lored.plist", command=f"{command}\n  ").encode()}

    def enable(self, home: str) -> list[Argv]:
        return [["launchctl", "bootstrap", self._domain, str(self._plist)]]


class WindowsStartUp(ServiceManager):
    name = "Windows start-up"
    _KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
    is_enabled = ["reg", "query", _KEY, "/v", "lored"]
    disable = ["reg", "delete", _KEY, "/v", "lored", "/f"]

    def files(self, home: str) -> dict[Path, bytes]:
        program, *arguments = daemon_command(home, "--detached")
        command = subprocess.list2cmdline([str(Path(program).with_name("pythonw.exe")), *arguments])
        text = _fill_template("lored.reg", command=_escape(command))
        return {Path(home, "state", "lored.reg"): text.replace("\n", "\r\n").encode("utf-16")}

    def enable(self, home: str) -> list[Argv]:
        return [["reg", "import", str(path)] for path in self.files(home)]


def for_this_platform() -> ServiceManager:
    if sys.platform == "win32":
        return WindowsStartUp()
    if sys.platform == "darwin":
        import pwd

        return Launchd(os.getuid(), Path(pwd.getpwuid(os.getuid()).pw_dir))
    return Systemd()


def _check_same_home(served_home: Path) -> None:
    if served_home.resolve() != Path.home().resolve():
        raise ServiceManagerError(
            f"the service manager serves the home folder {served_home}, and HOME is {Path.home()}"
        )


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _fill_template(name: str, **fields: str) -> str:
    here = Path(__file__).resolve()
    # `service-units` is beside this file in a wheel, and at the repository's root in a checkout.
    folder = next(filter(Path.is_dir, (parent / "service-units" for parent in here.parents)))
    return Template((folder / name).read_text(encoding="utf-8")).substitute(fields)
