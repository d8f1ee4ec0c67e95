"""The daemon's socket. Only the holder of the home's lock may touch it."""

import contextlib
import os
import socket

from lore_client import transport
from lored.system.home import Home


class Listener:
    BACKLOG = 1024

    def __init__(self, home: Home) -> None:
        self._path = home.socket
        self.bind()

    def bind(self) -> None:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        transport.check_private(str(self._path.parent))
        self._path.parent.chmod(0o700)
        # Whatever is there was left by a daemon that is dead, or we would not hold the lock.
        self._path.unlink(missing_ok=True)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(str(self._path))
        self._path.chmod(0o600)
        self.socket.listen(self.BACKLOG)
        self._bound = self._path.stat()

    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self._bound, self._path.stat())
        except OSError:
            return False

    def remove(self) -> None:
        if self.is_in_place():
            self._path.unlink()
            if self._path.parent.name != "run":
                with contextlib.suppress(OSError):
                    self._path.parent.rmdir()
