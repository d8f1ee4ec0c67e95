"""The home's layout, and the lock that makes one daemon its owner."""

import contextlib
import os
from pathlib import Path

from lore_client import files
from lore_client import native as client
from lore_client.launch import make_folder
from lored.system import native


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.keys = path / "keys.env"
        self.stores = path / "stores"
        self.index = path / "index"
        self.wiki = path / "wiki"
        self.graph = path / "graph"
        self.state = path / "state"
        self.logs = path / "logs"
        self.run = path / "run"
        self.spool = self.run / "spool"
        self.address = client.address(str(path))

    def create(self) -> None:
        for folder in (self.stores, self.state, self.logs, self.run):
            make_folder(str(self.path), folder.name)
        native.make_private(self.path)

    def clear_leftovers(self) -> None:
        """What a kill has left half written. It takes up room, and would outlive a purge."""
        for folder in (self.stores, self.state):
            files.clear_leftovers(folder)


class HomeLock:
    """Held for the life of the process, and released by the OS however that ends. No process id is ever trusted."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.path.stat()
        self._waiting = client.open_locks(str(home.path), create=True)
        self._held: list[int] = []
        self._claim: int | None = None

    def claim(self) -> None:
        """Be next. Otherwise a daemon of the old installation, started by an impatient client, could get in between."""
        if self._claim is None:
            self._claim = self._try_claim(shared=False)

    def _try_claim(self, *, shared: bool) -> int | None:
        descriptor = os.open(self._home.run / "next", os.O_RDWR | os.O_CREAT, 0o600)
        if client.try_lock(descriptor, shared=shared):
            return descriptor
        os.close(descriptor)
        return None

    def acquire(self) -> bool:
        if self._claim is None and (self._home.run / "next").exists():
            if (probe := self._try_claim(shared=True)) is None:
                return False
            os.close(probe)
        while self._waiting and client.try_lock(self._waiting[0]):
            self._held.append(held := self._waiting.pop(0))
            if not self._waiting:
                # Lets a client tell this run from the next. A full disk must not stop the daemon.
                with contextlib.suppress(OSError):
                    os.lseek(held, 0, os.SEEK_SET)
                    os.write(held, os.urandom(8).hex().encode())
        if self._claim is not None and not self._waiting:
            os.close(self._claim)
            self._claim = None
        return not self._waiting

    def release(self) -> None:
        """Once everything is closed, a successor need not wait for the interpreter to finish too."""
        while self._held:
            os.close(self._held.pop())

    def is_home_in_place(self) -> bool:
        """False once the folder that was locked has been deleted or moved away."""
        with contextlib.suppress(OSError):
            return os.path.samestat(self._folder, self._home.path.stat())
        return False
