"""Faults that the daemon has got over by itself. They are the warnings of its log, which `status` repeats for a day."""

import logging
import time
from datetime import UTC, datetime

from msgspec import Struct

from lored.model.secrets import mask
from lored.runtime.clock import DAY

_MOST = 10


class Incident(Struct, frozen=True):
    time: datetime
    text: str


class Incidents(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[str, tuple[float, Incident]] = {}
        logging.getLogger("lored").addHandler(self)

    @property
    def recent(self) -> list[Incident]:
        return [incident for seen, incident in self._seen.values() if time.monotonic() - seen < DAY]

    def emit(self, record: logging.LogRecord) -> None:
        # An error is a failure that lasts, and is among the problems until it ends.
        if record.levelno == logging.WARNING:
            text = mask(record.getMessage()).text
            others = [item for item in self._seen.items() if item[0] != text]
            self._seen = dict([*others, (text, (time.monotonic(), Incident(datetime.now(UTC), text)))][-_MOST:])
