"""Answering a host's hook. If anything goes wrong, the answer is empty, so that the agent carries on."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import time
from typing import Any

import msgspec

from lored.callers.call import Call, Daemon
from lored.callers.origin import Origin, origin_of_hook
from lored.context.matching import match_text
from lored.context.sessions import Sessions
from lored.context.stopping import note_call_made, reason_to_stop
from lored.episodes.service import Episodes
from lored.hosts import HOSTS
from lored.hosts.events import Event, Host, text_in
from lored.index.meaning.service import Meaning
from lored.model.caller import Caller
from lored.model.decoding import decode_json, replace_surrogates
from lored.model.errors import LoreError, Unavailable
from lored.model.secrets import mask
from lored.projects.maps import ProjectMaps
from lored.recall.ledger import Ledger
from lored.recall.relevance import TextMatches
from lored.recall.search import abridge
from lored.repo_files.rule_sources import RuleSources
from lored.review.inbox_operations import reminder
from lored.serve.payloads import record_payload
from lored.staleness.service import StalenessChecks
from lored.sync.backup import Backup
from lored.system.config.workdirs import workdir_of
from lored.transcripts.follower import Follower
from lored.transcripts.hook_reports import HookReport

log = logging.getLogger(__name__)

# The longest wait for the index, and the time allowed for a hook that sends no deadline.
_WAIT_SECONDS = 2.0
# The time that a search by meaning must leave for the rest of the answer.
_AFTER_MEANING_SECONDS = 0.05
_PLAN_CHARACTERS = 30_000
_ANSWERING = "Answering a hook"


async def answer_hook(daemon: Daemon, host: Host, body: bytes | dict[str, Any], origin: Origin) -> bytes:
    try:
        answer = await _answer(daemon, host, body, origin)
    except (LoreError, TimeoutError) as error:
        log.info("A hook of %s got no answer: %s", host.name, str(error) or "the index is not ready")
    except Exception as error:
        daemon.runtime.jobs.failed(_ANSWERING, error)
    else:
        daemon.runtime.jobs.succeeded(_ANSWERING)
        return answer
    return b""


async def _answer(daemon: Daemon, host: Host, body: bytes | dict[str, Any], origin: Origin) -> bytes:
    payload = decode_json(body) if isinstance(body, bytes) else body
    event = None
    if isinstance(payload, dict):
        origin = origin_of_hook(origin, payload, text_in(payload, "session_id"))
        wired, host = host, HOSTS[origin.host or host.name]
        if host is wired or host.answers_others_hooks:
            event = host.parse(payload)
    if event and (probe := text_in(payload, "lore_probe")):
        # A probe comes from `lorectl doctor --deep`. It belongs to no session, and nothing of it is recorded.
        text = replace_surrogates(f"{probe[:64]} {daemon.runtime.home.path}")
        return msgspec.json.encode(host.render(payload, event, text))
    answer = b""
    if event and not _is_duplicate(daemon, event, body, payload, origin):
        # The hook after a call reports the same session again, so the one before it has only to decide.
        only_decides = event.kind == "pending_call"
        if not only_decides:
            _note_session(daemon.services.get(Follower), host, event, origin)
        deadline = origin.deadline or time.time() + _WAIT_SECONDS
        origin = dataclasses.replace(
            origin, session=event.session, subagent=event.subagent, cwd=event.cwd or origin.cwd, deadline=deadline
        )
        event = msgspec.structs.replace(event, text=abridge(event.text), plan=abridge(event.plan, _PLAN_CHARACTERS))
        output = None
        if reason := await _reason_to_stop(daemon, origin, event, deadline):
            output = host.render_refusal(reason)
        elif not only_decides:
            text, notice = await _respond(daemon, origin, event, deadline)
            output = host.render(payload, event, text) if text else None
            if notice:
                output = host.with_notice(output, notice)
        if output:
            answer = msgspec.json.encode(output)
    with contextlib.suppress(OSError, ValueError):
        record_payload(daemon, origin, payload, answer)
    return answer


def _is_duplicate(daemon: Daemon, event: Event, body: bytes | dict[str, Any], payload: Any, origin: Origin) -> bool:
    """Whether this event was just reported already, as when both the user's and a project's settings have the hook.

    Calls and prompts are compared by their fields, since one hook may send the whole payload and another only part.
    """
    name, prompt = text_in(payload, "hook_event_name") or event.kind, text_in(payload, "prompt")
    by_fields = event.call or prompt or isinstance(body, dict)
    identity = (event.session, event.call, name, prompt) if by_fields else body
    return daemon.services.get(Sessions).is_echo(hash(identity), origin.facts.get("wiring", "user"), time.monotonic())


def _note_session(follower: Follower, host: Host, event: Event, origin: Origin) -> None:
    with contextlib.suppress(OSError):  # On a full disk no transcript can be kept either.
        follower.note_session(host.name, event.session, event.transcript, origin.facts)
        if event.kind == "prompt":
            follower.silences.note_prompt(host.name, event.transcript)
        if event.session:
            report = HookReport(host.name, event.session, event.cwd or origin.cwd, time.time(), event.began)
            follower.note_report(report, origin.facts)


async def _caller_at_files(call: Call, event: Event) -> Caller | None:
    """If the event's first file is in another repository than the agent's folder, return a caller located there."""
    if not (event.files and os.path.isabs(event.files[0])):
        return None
    checkout = workdir_of(os.path.dirname(event.files[0])).checkout
    if not checkout or checkout == call.workdir.checkout:
        return None
    return (await call.daemon.call_for(call.origin, checkout.root, None, patience=0)).caller


def _why_nothing_is_recorded(call: Call) -> str:
    """Return a line for the user, or "" if they have switched Lore off themselves."""
    if call.config.settings.mode == "off":
        return ""
    if call.workdir.denied:
        return call.workdir.denied
    # Only a problem in the user's own settings is quoted, since a repository's settings may be untrusted.
    problem = call.config.problems[0] if call.config.doubtful == "user" else "`lorectl status` names the fault."
    return mask(f"Lore records nothing new until its settings are mended. {problem}").text


async def _reason_to_stop(daemon: Daemon, origin: Origin, event: Event, deadline: float) -> str:
    if not (event.is_before_call and (tool_call := event.tool_call)):
        return ""

    async def decide() -> str:
        return await reason_to_stop(await daemon.call_for(origin, None, None, patience=0), tool_call, deadline)

    if not daemon.index.is_ready:
        await asyncio.wait_for(daemon.index.ready(), _WAIT_SECONDS)
    return await daemon.index.use(decide)


async def _respond(daemon: Daemon, origin: Origin, event: Event, deadline: float) -> tuple[str, str]:
    """Return a text for the model, and one for the user."""
    if event.kind == "session_start":
        daemon.services.get(Sessions).expect_start(origin.host, event.session, deadline)
    warning = ""
    failing = daemon.runtime.jobs.long_failing(time.time())
    if failing and event.kind == "session_start" and not event.forgotten:
        job = failing[0]
        warning = f"Lore: {job[0].lower()}{job[1:]} has been failing for over a day. Run `lorectl doctor`."
    try:
        if not daemon.index.is_ready:
            await asyncio.wait_for(daemon.index.ready(), _WAIT_SECONDS)
        return await daemon.index.use(lambda: _respond_from_index(daemon, origin, event, deadline, warning))
    except Unavailable:
        # The job that keeps failing may be the building of the index.
        if not warning:
            raise
        return "", warning


async def _respond_from_index(
    daemon: Daemon, origin: Origin, event: Event, deadline: float, warning: str
) -> tuple[str, str]:
    is_start = event.kind == "session_start"
    # Only a session's start has time to wait until a repository's memory files are first read.
    patience = min(deadline - time.time() - 0.3, 1.0) if is_start else 0
    call = await daemon.call_for(origin, None, None, patience=patience)
    caller, settings = call.caller, call.config.settings
    if is_start and caller.mode == "remote":
        call.service(Backup).hurry()
    if is_start:
        await call.service(RuleSources).catch_up(caller.place.root, min(deadline - time.time() - 0.3, 1.5))
    await _notice_history(call, event, deadline)
    caller_at_files = await _caller_at_files(call, event)
    wording = await _match_prompt(call, event, deadline)
    await call.service(Ledger).wait_until_free()

    def is_in_time() -> bool:
        return time.time() < deadline

    text = call.service(Sessions).respond(
        event, caller, settings, is_in_time=is_in_time, caller_at_files=caller_at_files, wording=wording
    )
    if event.tool_call and not event.is_before_call and caller.mode != "off":
        await note_call_made(call, event.tool_call)
    is_new_session = is_start and not event.forgotten
    if caller.mode == "off" or call.config.doubtful:
        return text, _why_nothing_is_recorded(call) if is_new_session else ""
    _note_activity(call, event)
    if is_new_session and is_in_time() and not warning:
        return text, _daily_reminder(call)
    return text, warning


async def _notice_history(call: Call, event: Event, deadline: float) -> None:
    """Have the repository's new commits read. The first session in a clone waits a moment for the newest."""
    if event.kind in ("session_start", "prompt") and call.caller.mode != "off":
        episodes, place = call.service(Episodes), call.caller.place
        episodes.notice(place, call.workdir, call.config)
        if event.kind == "session_start":
            await episodes.wait_for_first_commits(place, min(deadline - time.time() - 0.5, 1.0))


async def _match_prompt(call: Call, event: Event, deadline: float) -> TextMatches | None:
    if event.kind != "prompt" or call.caller.mode == "off" or not call.config.settings.hooks.prompt:
        return None
    # Searching for a hook that has given up would only make those behind it late too.
    if time.time() >= deadline:
        return None
    seconds = min(deadline - time.time() - _AFTER_MEANING_SECONDS, _WAIT_SECONDS)
    return await match_text(call.index, call.service(Meaning), call.caller, event.text, seconds / 2)


def _note_activity(call: Call, event: Event) -> None:
    """Tell the services for project maps and staleness checks which project the agent is working in."""
    if event.kind in ("session_start", "prompt") and call.config.settings.map_projects:
        call.service(ProjectMaps).notice(call.caller.place)
    if event.kind in ("session_start", "prompt", "stop"):
        call.service(StalenessChecks).notice(call.caller.place)


def _daily_reminder(call: Call) -> str:
    """A line that tells the user of items in the inbox, at most once a day."""
    ledger, now = call.service(Ledger), call.caller.now
    if not call.config.settings.review.notify or ledger.has_noticed("inbox", now):
        return ""
    if text := reminder(call):
        ledger.note_notice("inbox", now)
    return text
