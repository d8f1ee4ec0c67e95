"""Faults that the daemon has recovered from. They are the warnings in its log, which `status` repeats for a day."""

import logging
import time
from datetime import UTC, datetime

from msgspec import Struct

from lored.model.secrets import mask
from lored.runtime.service import Service
from lored.runtime.wall_clock import DAY

_MOST = 10


class Incident(Struct, frozen=True):
    time: datetime
    text: str


class Incidents(Service):
    def __init__(self) -> None:
        # Incidents by their text, oldest first, each with the monotonic time at which it was last logged.
        self._incidents: dict[str, tuple[float, Incident]] = {}
        self._handler = logging.Handler()
        # `_note` is a filter so that it sees every record. It returns False, since this handler cannot emit any.
        self._handler.addFilter(self._note)
        logging.getLogger("lored").addHandler(self._handler)

    @property
    def recent(self) -> list[Incident]:
        return [incident for logged, incident in self._incidents.values() if time.monotonic() - logged < DAY]

    async def close(self) -> None:
        logging.getLogger("lored").removeHandler(self._handler)

    def _note(self, record: logging.LogRecord) -> bool:
        # Errors are left out: they stand for failures that last, which `status` shows as problems.
        if record.levelno == logging.WARNING:
            text = mask(record.getMessage()).text
            others = [item for item in self._incidents.items() if item[0] != text]
            latest = (text, (time.monotonic(), Incident(datetime.now(UTC), text)))
            self._incidents = dict([*others, latest][-_MOST:])
        return False
