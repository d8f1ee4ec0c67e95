"""Answering a host's hook. Whatever goes wrong, the answer is silence."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import time
from typing import Any

import msgspec

from lored.callers.call import Call, Daemon
from lored.callers.identity import Origin, call_for
from lored.context.matching import sensed
from lored.hosts.events import Event, Host, text_in
from lored.model.caller import Caller
from lored.model.decoding import decode_json, scrub
from lored.model.errors import LoreError, Unavailable
from lored.model.secrets import mask
from lored.recall.search import abridge
from lored.review.inbox_operations import reminder
from lored.serve.payloads import record_payload
from lored.system.config.workdirs import workdir_of
from lored.transcripts.hook_reports import SessionSign

log = logging.getLogger(__name__)

# How long a hook that names no deadline is kept waiting for the index.
_PATIENCE_SECONDS = 2.0
_AFTER_MEANING_SECONDS = 0.05
_ANSWERING = "Answering a hook"


async def answer_hook(daemon: Daemon, host: Host, body: bytes | dict[str, Any], origin: Origin) -> bytes:
    try:
        answer = await _answer(daemon, host, body, origin)
    except (LoreError, TimeoutError) as error:
        log.info("A hook of %s got no answer: %s", host.name, str(error) or "the index is not ready")
    except Exception as error:
        daemon.jobs.failed(_ANSWERING, error)
    else:
        daemon.jobs.succeeded(_ANSWERING)
        return answer
    return b""


async def _answer(daemon: Daemon, host: Host, body: bytes | dict[str, Any], origin: Origin) -> bytes:
    payload = decode_json(body) if isinstance(body, bytes) else body
    event = host.parse(payload) if isinstance(payload, dict) else None
    answer = b""
    if event and (probe := text_in(payload, "lore_probe")):
        # From `lorectl doctor --deep`. It is no session, and leaves no trace.
        return msgspec.json.encode(host.render(payload, event, scrub(f"{probe[:64]} {daemon.home.path}")))
    # One wiring may send the whole payload, and another only some of its fields.
    same = (
        (event.session, event.call, payload["hook_event_name"])
        if event and (event.call or isinstance(body, dict))
        else body
    )
    if event and not daemon.sessions.is_echo(hash(same), origin.facts.get("wiring", "user"), time.monotonic()):
        with contextlib.suppress(OSError):  # On a full disk no transcript can be kept either.
            daemon.follower.note_session(host.name, event.session, event.transcript, origin.facts)
            if event.session:
                sign = SessionSign(host.name, event.session, event.cwd or origin.cwd, time.time(), event.began)
                daemon.follower.note_report(sign, origin.facts)
        deadline = origin.deadline or time.time() + _PATIENCE_SECONDS
        origin = dataclasses.replace(
            origin, session=event.session, subagent=event.subagent, cwd=event.cwd or origin.cwd, deadline=deadline
        )
        text, notice = await _respond(
            daemon, origin, msgspec.structs.replace(event, text=abridge(event.text)), deadline
        )
        printed = host.render(payload, event, text) if text else None
        printed = host.with_notice(printed, notice) if notice else printed
        answer = msgspec.json.encode(printed) if printed else b""
    with contextlib.suppress(OSError, ValueError):
        record_payload(daemon, origin, payload, answer)
    return answer


async def _where_the_files_are(daemon: Daemon, origin: Origin, call: Call, event: Event) -> Caller | None:
    """An agent that was started above several repositories, or in another, gets the rules of the file's own."""
    folder = os.path.dirname(event.files[0]) if event.files and os.path.isabs(event.files[0]) else None
    if not folder or not (checkout := workdir_of(folder).checkout) or checkout == call.workdir.checkout:
        return None
    return (await call_for(daemon, origin, checkout.root, None, patience=0)).caller


def _why_nothing_is_recorded(call: Call) -> str:
    """A line for the user, unless Lore is off because they have said so."""
    if call.config.settings.mode == "off":
        return ""
    if call.workdir.denied:
        return call.workdir.denied
    # A repository's file may be a stranger's, so it is not quoted.
    problem = call.config.problems[0] if call.config.doubtful == "user" else "`lorectl status` names the fault."
    return mask(f"Lore records nothing new until its settings are mended. {problem}").text


async def _respond(daemon: Daemon, origin: Origin, event: Event, deadline: float) -> tuple[str, str]:
    """A text for the model, and one for the user."""

    notice = ""

    async def respond() -> tuple[str, str]:
        starting = event.kind == "session_start"
        call = await call_for(daemon, origin, None, None, patience=min(deadline - time.time() - 0.3, 1.0) * starting)
        if starting and call.caller.mode == "remote":
            daemon.backup.hurry()
        caller, settings, at = (
            call.caller,
            call.config.settings,
            await _where_the_files_are(daemon, origin, call, event),
        )
        wording = None
        if event.kind == "prompt" and caller.mode != "off" and settings.hooks.prompt:
            seconds = min(deadline - time.time() - _AFTER_MEANING_SECONDS, _PATIENCE_SECONDS)
            wording = await sensed(daemon.index.current, daemon.meaning, caller, event.text, seconds / 2)
        heard = time.time() < deadline
        text = daemon.sessions.respond(
            daemon.index.current, event, caller, settings, heard=heard, at=at, wording=wording
        )
        if caller.mode == "off" or call.config.doubtful:
            return text, _why_nothing_is_recorded(call) if starting and not event.forgotten else ""
        if event.kind in ("session_start", "prompt") and settings.map_projects:
            daemon.projects.notice(caller.place)
        if event.kind in ("session_start", "prompt", "stop"):
            daemon.inspector.notice(caller.place)
        if starting and heard and event.answerable and settings.review.notify and not (notice or event.forgotten):
            return text, daemon.sessions.once_a_day("inbox", caller.now, lambda: reminder(call))
        return text, notice

    if event.kind == "session_start" and not event.forgotten and (failing := daemon.jobs.long_failing(time.time())):
        notice = f"Lore: {failing[0][0].lower()}{failing[0][1:]} has been failing for over a day. Run `lorectl doctor`."
    try:
        if not daemon.index.is_ready:
            await asyncio.wait_for(daemon.index.ready(), _PATIENCE_SECONDS)
        return await daemon.index.use(respond)
    except Unavailable:
        if not notice:
            raise
        return "", notice  # It is the index that cannot be built.
