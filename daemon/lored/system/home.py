"""The layout of Lore's home folder, and the lock that lets only one daemon use it."""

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
        """Delete the temporary files that a killed daemon has left. They take up room, and would outlive a purge."""
        for folder in (self.stores, self.state):
            files.clear_leftovers(folder)


class HomeLock:
    """The lock that a daemon holds on its home. The OS releases it however the process ends, so no pid is needed."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder_status = home.path.stat()
        self._still_to_lock = client.open_locks(str(home.path), create=True)
        self._locked: list[int] = []
        self._claim: int | None = None

    def claim(self) -> None:
        """Reserve the lock before its holder exits, so that another daemon of the old installation cannot take it."""
        if self._claim is None:
            self._claim = self._try_claim(shared=False)

    def _try_claim(self, *, shared: bool) -> int | None:
        descriptor = os.open(self._home.run / "next", os.O_RDWR | os.O_CREAT, 0o600)
        if client.try_lock(descriptor, shared=shared):
            return descriptor
        os.close(descriptor)
        return None

    def acquire(self) -> bool:
        """Try to take the lock without waiting. Fails if another daemon holds it, or has reserved it by `claim`."""
        if self._claim is None and (self._home.run / "next").exists():
            if (probe := self._try_claim(shared=True)) is None:
                return False
            os.close(probe)
        while self._still_to_lock and client.try_lock(self._still_to_lock[0]):
            self._locked.append(self._still_to_lock.pop(0))
            if not self._still_to_lock:
                # A random id in the lock file lets a client tell this run from the next. A full disk may prevent it.
                with contextlib.suppress(OSError):
                    os.lseek(self._locked[-1], 0, os.SEEK_SET)
                    os.write(self._locked[-1], os.urandom(8).hex().encode())
        if self._claim is not None and not self._still_to_lock:
            os.close(self._claim)
            self._claim = None
        return not self._still_to_lock

    def release(self) -> None:
        """Release the lock once everything is closed, so that a successor need not wait for the interpreter to exit."""
        while self._locked:
            os.close(self._locked.pop())

    def is_home_in_place(self) -> bool:
        """False once the folder that was locked has been deleted or moved away."""
        with contextlib.suppress(OSError):
            return os.path.samestat(self._folder_status, self._home.path.stat())
        return False
