"""The service managers: the files that each reads, and the commands that it takes."""

import os
import subprocess
import sys
from pathlib import Path
from string import Template

from lore_client import native
from lore_client.launch import daemon_command

Argv = list[str]

_SECONDS = 30


class Refused(Exception):
    """A service manager did not do what it was asked."""


def run(argv: Argv) -> str:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refused(f"`{argv[0]}` could not be run ({getattr(error, 'strerror', 'it did not finish')})") from None
    if done.returncode:
        raise Refused(f"`{' '.join(argv)}` failed ({' '.join((done.stderr or done.stdout).split())[:300]})")
    return done.stdout


class Manager:
    name: str
    # How a client has the daemon started. Without it, the client starts one itself.
    start: Argv | None = None
    # Succeeds if the daemon will be started at login.
    is_enabled: Argv

    def check_available(self) -> None:
        """Raises `Refused` unless the manager is there, and serves the account whose home folder this is."""

    def files(self, home: str) -> dict[Path, bytes]:
        raise NotImplementedError

    def enable(self, home: str) -> list[Argv]:
        raise NotImplementedError

    def disable(self) -> list[Argv]:
        raise NotImplementedError


class Systemd(Manager):
    name = "systemd"
    start = ["systemctl", "--user", "--no-block", "start", "lored.service"]
    is_enabled = ["systemctl", "--user", "is-enabled", "lored.service"]

    def check_available(self) -> None:
        environment = run(["systemctl", "--user", "show-environment"]).splitlines()
        # A value with odd characters is printed in the shell's quotes.
        theirs = next((line[5:] for line in environment if line.startswith("HOME=/")), Path.home())
        _check_same_home(Path(theirs))

    def files(self, home: str) -> dict[Path, bytes]:
        if not (home + sys.executable).isprintable():
            raise Refused("a unit file cannot name a path with control characters")
        program, *arguments = daemon_command(home, "--service")
        words = [program, *(argument.replace("$", "$$") for argument in arguments)]
        command = " ".join(f'"{_backslashed(word)}"' for word in words)
        fields = {"command": command.replace("%", "%%"), "socket": native.address(home).replace("%", "%%")}
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
        return {folder / name: _filled(name, **fields).encode() for name in ("lored.service", "lored.socket")}

    def enable(self, home: str) -> list[Argv]:
        return [["systemctl", "--user", "daemon-reload"], ["systemctl", "--user", "enable", "--now", *_UNITS]]

    def disable(self) -> list[Argv]:
        return [["systemctl", "--user", "disable", "--now", *_UNITS]]


# The socket too, or the next call would start the service again.
_UNITS = ("lored.socket", "lored.service")


class Launchd(Manager):
    name = "launchd"

    def __init__(self, uid: int, account_home: Path) -> None:
        self._account_home = account_home
        self._domain = f"gui/{uid}"
        self._plist = Path.home() / "Library/LaunchAgents/lored.plist"
        self.start = ["launchctl", "kickstart", f"{self._domain}/lored"]
        self.is_enabled = ["launchctl", "print", f"{self._domain}/lored"]

    def check_available(self) -> None:
        _check_same_home(self._account_home)
        run(["launchctl", "print", self._domain])

    def files(self, home: str) -> dict[Path, bytes]:
        from html import escape

        command = "".join(f"\n    <string>{escape(word)}</string>" for word in daemon_command(home, "--service"))
        return {self._plist: _filled("lored.plist", command=f"{command}\n  ").encode()}

    def enable(self, home: str) -> list[Argv]:
        return [["launchctl", "bootstrap", self._domain, str(self._plist)]]

    def disable(self) -> list[Argv]:
        return [["launchctl", "bootout", f"{self._domain}/lored"]]


class WindowsStartUp(Manager):
    name = "Windows start-up"
    _KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
    is_enabled = ["reg", "query", _KEY, "/v", "lored"]

    def files(self, home: str) -> dict[Path, bytes]:
        program, *arguments = daemon_command(home, "--detached")
        command = subprocess.list2cmdline([str(Path(program).with_name("pythonw.exe")), *arguments])
        text = _filled("lored.reg", command=_backslashed(command))
        return {Path(home, "state", "lored.reg"): text.replace("\n", "\r\n").encode("utf-16")}

    def enable(self, home: str) -> list[Argv]:
        return [["reg", "import", str(path)] for path in self.files(home)]

    def disable(self) -> list[Argv]:
        return [["reg", "delete", self._KEY, "/v", "lored", "/f"]]


def this_platforms() -> Manager:
    if sys.platform == "win32":
        return WindowsStartUp()
    if sys.platform == "darwin":
        import pwd

        return Launchd(os.getuid(), Path(pwd.getpwuid(os.getuid()).pw_dir))
    return Systemd()


def _check_same_home(theirs: Path) -> None:
    if theirs.resolve() != Path.home().resolve():
        raise Refused(f"the service manager serves the home folder {theirs}, and HOME is {Path.home()}")


def _backslashed(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _filled(name: str, **fields: str) -> str:
    here = Path(__file__).resolve()
    # A wheel has the folder beside this file, and a checkout at its top.
    folder = next(filter(Path.is_dir, (parent / "service-units" for parent in here.parents)))
    return Template((folder / name).read_text(encoding="utf-8")).substitute(fields)
