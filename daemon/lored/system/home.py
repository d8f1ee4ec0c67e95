"""The home's layout, and the lock that makes one daemon its owner."""

import contextlib
import fcntl
import os
from pathlib import Path

from lore_client import transport
from lore_client.launch import make_folder


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.stores = path / "stores"
        self.index = path / "index"
        self.state = path / "state"
        self.logs = path / "logs"
        self.run = path / "run"
        self.spool = self.run / "spool"
        self.socket = Path(transport.socket_path(str(path)))

    def create(self) -> None:
        for folder in (self.stores, self.state, self.logs, self.run):
            make_folder(str(self.path), folder.name)
        if self.path.stat().st_uid != os.getuid():
            raise PermissionError(f"{self.path} belongs to another user")
        self.path.chmod(0o700)


class HomeLock:
    """Held for the life of the process, and released by the OS however that ends. No process id is ever trusted.

    Both `run/lock` and the home folder itself are locked: the file because NFS cannot lock a folder, and the folder
    because deleting `run/` would otherwise let a second daemon in.
    """

    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = os.open(home.run / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._folder = os.open(home.path, os.O_RDONLY)

    def acquire(self) -> bool:
        try:
            fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            pass
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def is_home_in_place(self) -> bool:
        """False once the folder that was locked has been deleted or moved away."""
        with contextlib.suppress(OSError):
            return os.path.samestat(os.fstat(self._folder), self._home.path.stat())
        return False
