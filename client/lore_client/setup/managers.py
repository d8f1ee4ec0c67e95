"""The service managers: the files that each reads, and the commands that it takes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from string import Template

from lore_client import native
from lore_client.launch import daemon_command

Argv = list[str]

_TIMEOUT_SECONDS = 30
# launchd gives a job 20 seconds to exit (`ExitTimeOut` in the plist), and cannot load it again before it has.
_UNLOADING_SECONDS = 25.0
# What `launchctl bootstrap` exits with meanwhile: "Input/output error" or "Operation already in progress".
_STILL_UNLOADING = (5, 37)
# Homebrew's folders on Apple silicon and on Intel, and then launchd's own PATH.
_USUAL_MAC_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")


class ServiceManagerError(Exception):
    """A service manager did not do what it was asked."""

    def __init__(self, message: str, exit_status: int | None = None) -> None:
        super().__init__(message)
        self.exit_status = exit_status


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
        raise ServiceManagerError(f"`{' '.join(argv)}` failed ({complaint[:300]})", process.returncode)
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

    def expected_files(self, home: str) -> dict[Path, bytes]:
        """What the files of an installed service hold if it is up to date."""
        return self.files(home)

    def enable(self, home: str) -> None:
        """Enable the service, once its files are written."""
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

    def enable(self, home: str) -> None:
        run(["systemctl", "--user", "daemon-reload"])
        run(["systemctl", "--user", "enable", "--now", *self._UNITS])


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
        return self._files_with(home, _search_path())

    def expected_files(self, home: str) -> dict[Path, bytes]:
        """The service keeps the PATH that it was installed with, so a shell with another does not find it outdated."""
        import plistlib
        from xml.parsers.expat import ExpatError

        try:
            installed_path = plistlib.loads(self._plist.read_bytes())["EnvironmentVariables"]["PATH"]
        except (OSError, ValueError, ExpatError, KeyError, TypeError):
            return self.files(home)
        return self._files_with(home, str(installed_path))

    def _files_with(self, home: str, search_path: str) -> dict[Path, bytes]:
        from html import escape

        command = "".join(f"\n    <string>{escape(word)}</string>" for word in daemon_command(home, "--service"))
        text = _fill_template("lored.plist", command=f"{command}\n  ", search_path=escape(search_path))
        return {self._plist: text.encode()}

    def enable(self, home: str) -> None:
        # `bootout` returns before the old job is gone.
        deadline = time.monotonic() + _UNLOADING_SECONDS
        while True:
            try:
                run(["launchctl", "bootstrap", self._domain, str(self._plist)])
                return
            except ServiceManagerError as error:
                if error.exit_status not in _STILL_UNLOADING or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)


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

    def enable(self, home: str) -> None:
        for path in self.files(home):
            run(["reg", "import", str(path)])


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


def _search_path() -> str:
    """The PATH for a launchd job: this shell's, without the folders that belong to one project, and the usual ones."""
    project_environment = os.environ.get("VIRTUAL_ENV")
    folders = []
    for folder in map(Path, os.get_exec_path()):
        is_a_projects = "node_modules" in folder.parts or str(folder.parent) == project_environment
        if folder.is_absolute() and str(folder).isprintable() and not is_a_projects:
            folders.append(str(folder))
    return ":".join(dict.fromkeys([*folders, *_USUAL_MAC_FOLDERS]))


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _fill_template(name: str, **fields: str) -> str:
    here = Path(__file__).resolve()
    # `service-units` is beside this file in a wheel, and at the repository's root in a checkout.
    folder = next(filter(Path.is_dir, (parent / "service-units" for parent in here.parents)))
    return Template((folder / name).read_text(encoding="utf-8")).substitute(fields)
