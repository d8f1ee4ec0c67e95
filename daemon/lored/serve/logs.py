"""The daemon's log: rotated, and masked like everything else that Lore writes."""

import contextlib
import logging
import os
from logging.handlers import RotatingFileHandler

from aiohttp.http import HttpProcessingError

from lore_client.launch import READY
from lored.model.secrets import mask
from lored.system.home import Home

_FILE_BYTES = 1_000_000
_OLD_FILES = 3


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record)).text


def _hide_invalid_request(record: logging.LogRecord) -> bool:
    """Drop aiohttp's quote of a request that it cannot parse. The quote may cut a secret, which masking then misses."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg = f"A request was not valid HTTP ({type(error).__name__})"
        record.args = record.exc_info = None
    return True


def start_logging(home: Home, *, to_terminal: bool) -> None:
    path = home.logs / "lored.log"
    handlers: list[logging.Handler] = [
        RotatingFileHandler(path, "a", _FILE_BYTES, _OLD_FILES, "utf-8", errors="backslashreplace")
    ]
    if to_terminal:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.addFilter(_hide_invalid_request)
        handler.setFormatter(_MaskingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=handlers)
    logging.captureWarnings(True)
    # When a handler fails, as on a full disk, logging would otherwise print the record unmasked.
    logging.raiseExceptions = False


def release_stderr() -> None:
    """Tell the client that started this daemon, if it is still there, that the start has succeeded."""
    with contextlib.suppress(OSError):
        os.write(2, READY)
    devnull = os.open(os.devnull, os.O_WRONLY)
    os.dup2(devnull, 2)
    os.close(devnull)
