"""Traces of model calls, for the user's collector. A span has no field that could hold a text or a key."""

import contextlib
import logging

from msgspec import Struct

from lored.model.errors import Unavailable
from lored.providers.access import network_variables
from lored.providers.responses import Kind, Usage
from lored.runtime.connections import Launch, ProcessConnection
from lored.runtime.tasks import Task

log = logging.getLogger(__name__)

_EXPORT_SECONDS = 30


class Span(Struct, frozen=True):
    provider: str
    model: str
    start_ns: int
    end_ns: int
    response: Kind
    usage: Usage | None


class SendSpans(Task[None], frozen=True):
    url: str
    spans: list[Span]


async def export(url: str, spans: list[Span]) -> None:
    """Send spans to a collector. If it is down, they are dropped with a warning."""
    if not (url and spans):
        return
    launch = Launch("lored.providers.trace_worker", variables=network_variables())
    try:
        async with contextlib.aclosing(await ProcessConnection.open(launch)) as worker:
            await worker.ask(SendSpans(url, spans), seconds=_EXPORT_SECONDS)
    except (Unavailable, OSError) as error:
        log.warning("%d spans did not reach %s: %s. Check `provider.traces_url`.", len(spans), url, error)
