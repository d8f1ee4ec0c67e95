"""The daemon's log: rotated, and masked like everything else that Lore writes."""

import contextlib
import logging
import logging.handlers
import os

from lore_client.launch import READY
from lored.model.secrets import mask
from lored.system.home import Home

_FILE_BYTES = 1_000_000
_OLD_FILES = 3


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record)).text


def start_logging(home: Home, *, to_terminal: bool) -> None:
    handlers: list[logging.Handler] = [
        logging.handlers.RotatingFileHandler(
            home.logs / "lored.log", "a", _FILE_BYTES, _OLD_FILES, "utf-8", errors="backslashreplace"
        )
    ]
    if to_terminal:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=handlers)
    logging.captureWarnings(True)
    # The handler's own complaint about a full disk would print the record unmasked.
    logging.raiseExceptions = False


def release_stderr() -> None:
    """Tell the client that started this daemon, if it is still there, that the start has succeeded."""
    with contextlib.suppress(OSError):
        os.write(2, READY)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    os.close(nowhere)
