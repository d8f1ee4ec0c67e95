"""Spans for the user's own collector. A span has no field that could hold a text or a key."""

import logging

import msgspec
from msgspec import Struct

from lored.providers.access import network_variables
from lored.providers.responses import Kind, Usage
from lored.runtime.workers import Resident, WorkerFailed

log = logging.getLogger(__name__)

_EXPORT_SECONDS = 30


class Span(Struct, frozen=True):
    provider: str
    model: str
    start_ns: int
    end_ns: int
    response: Kind
    usage: Usage | None


async def export(url: str, spans: list[Span]) -> None:
    """A collector that is down costs the spans, and nothing else."""
    if not (url and spans):
        return
    worker = Resident("lored.providers.trace_worker", url, variables=network_variables())
    try:
        await worker.ask(msgspec.json.encode(spans), seconds=_EXPORT_SECONDS)
    except (WorkerFailed, OSError) as error:
        log.warning("%d spans did not reach %s: %s. Check `provider.traces_url`.", len(spans), url, error)
    finally:
        await worker.stop()
