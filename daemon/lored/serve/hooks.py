"""Answering a host's hook. Whatever goes wrong, the answer is silence."""

import asyncio
import dataclasses
import logging
import time
import zlib
from collections.abc import Mapping

import msgspec

from lored.hosts.events import Host
from lored.model.decoding import decode_json
from lored.model.errors import LoreError
from lored.operations.call import Daemon
from lored.recall.search import abridge
from lored.serve.callers import call_for, origin_of

log = logging.getLogger(__name__)

# How long a hook that names no deadline is kept waiting for the index.
_PATIENCE_SECONDS = 2.0
_ANSWERING = "Answering a hook"


async def answer_hook(daemon: Daemon, host: Host, body: bytes, headers: Mapping[str, str]) -> bytes:
    try:
        answer = await _answer(daemon, host, body, headers)
    except (LoreError, TimeoutError) as error:
        log.info("A hook of %s got no answer: %s", host.name, str(error) or "the index is not ready")
    except Exception as error:
        daemon.jobs.failed(_ANSWERING, error)
    else:
        daemon.jobs.succeeded(_ANSWERING)
        return answer
    return b""


async def _answer(daemon: Daemon, host: Host, body: bytes, headers: Mapping[str, str]) -> bytes:
    payload = decode_json(body)
    parsed = host.parse(payload) if isinstance(payload, dict) else None
    if parsed is None:
        return b""
    event = msgspec.structs.replace(parsed, text=abridge(parsed.text))
    origin = origin_of(headers, agent=True, host=host.name)
    if daemon.sessions.is_echo(zlib.crc32(body), origin.facts.get("wiring", "user"), time.monotonic()):
        return b""
    origin = dataclasses.replace(origin, session=event.session, subagent=event.subagent, cwd=event.cwd or origin.cwd)
    deadline = float(headers.get("Lore-Deadline", time.time() + _PATIENCE_SECONDS))

    async def respond() -> str:
        call = await call_for(daemon, origin, None, None)
        heard = time.time() < deadline
        return daemon.sessions.respond(daemon.index.current, event, call.caller, call.config.settings, heard=heard)

    if not daemon.index.is_ready:
        await asyncio.wait_for(daemon.index.ready(), _PATIENCE_SECONDS)
    text = await daemon.index.use(respond)
    return msgspec.json.encode(host.render(payload, event, text)) if text else b""
