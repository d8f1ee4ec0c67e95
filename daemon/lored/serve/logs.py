"""The daemon's log: rotated, and masked like everything else that Lore writes."""

import contextlib
import logging
import logging.handlers
import os

from aiohttp.http import HttpProcessingError

from lore_client.launch import READY
from lored.model.secrets import mask
from lored.system.home import Home

_FILE_BYTES = 1_000_000
_OLD_FILES = 3


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record)).text


def _without_the_request(record: logging.LogRecord) -> bool:
    """aiohttp quotes a request that it cannot parse, cut at any point, and half a secret is not recognised."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "A request was not valid HTTP (%s)", (type(error).__name__,), None
    return True


def start_logging(home: Home, *, to_terminal: bool) -> None:
    handlers: list[logging.Handler] = [
        logging.handlers.RotatingFileHandler(
            home.logs / "lored.log", "a", _FILE_BYTES, _OLD_FILES, "utf-8", errors="backslashreplace"
        )
    ]
    if to_terminal:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.addFilter(_without_the_request)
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
