"""Following each live session from event to event, and recording what the assembler tells it."""

import functools
from collections.abc import Callable
from typing import TypeVar

from lored.context import asking
from lored.context.assembler import AnswerPart, Assembler, Occasion, requests_taken_over, text_of
from lored.context.leads import Lead, leads_for
from lored.context.matching import injectable
from lored.episodes.service import Episodes
from lored.hosts.events import CallOrigin, Event
from lored.index.index import Index
from lored.learning.detour_watch import DetourWatch
from lored.learning.intents import looks_back, says_to_carry_on, states_task, subject_of
from lored.learning.service import Learner
from lored.learning.triggers import trigger_in
from lored.model.activity.outputs import complaint_in
from lored.model.caller import Caller
from lored.model.details import RULE
from lored.model.entries import derive_id
from lored.model.lifecycles import ACTIVE
from lored.model.screen import sanitize
from lored.recall.injection import Injection
from lored.recall.ledger import REQUEST, Conduct, Ledger
from lored.recall.relevance import TextMatches, match_by_words
from lored.recall.search import abridge
from lored.rules.met_triggers import task_from, triggers_met
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service
from lored.system.config.settings import Settings

K = TypeVar("K")
V = TypeVar("V")

# Each session's last `_PROMPTS` prompts are kept in memory, cut to `PROMPT_CHARACTERS`.
PROMPT_CHARACTERS = 1_000
_PROMPTS = 5
_REPEATS_BEFORE_ASKING = 3
_MOST_REMEMBERED = 256
_MOST_POSTPONED = 3
_ECHO_SECONDS = 5.0
_BRIEFINGS = ("session_start", "subagent")


class Sessions(Service):
    def __init__(self, runtime: Runtime, index: Index, ledger: Ledger, learner: Learner, episodes: Episodes) -> None:
        self._home = runtime.home
        self._index = index
        self._ledger = ledger
        self._learner = learner
        self._episodes = episodes
        # For the id of each call to one of Lore's tools, the session, subagent and folder that a hook reported for it.
        self._announced: dict[str, CallOrigin] = {}
        # For each host, session and subagent, the events whose answers are put off until its next event.
        self._postponed: dict[tuple[str | None, ...], list[Event]] = {}
        # For each host and session whose start is being answered, when that hook will give up.
        self._start_deadlines: dict[tuple[str | None, str | None], float] = {}
        # For each host and session, the latest prompts. They are never written to the ledger.
        self._prompts: dict[tuple[str | None, str | None], tuple[str, ...]] = {}
        # For each session, the memories that weakly match its task.
        self._leads: dict[int | None, list[Lead]] = {}
        # For each session, the failures that it has not yet got past.
        self._detours: dict[int, DetourWatch] = {}
        # For each session, a request to save a lesson that waits for an event at which the host takes an answer.
        self._requests: dict[int, str] = {}
        # The sessions that have been compacted, and have not yet been reminded of what they were doing before.
        # Each has the ids of the memories that its prompts had brought up.
        self._compacted: dict[int | None, list[str]] = {}
        # For each payload's hash, the wiring (see `is_echo`) that last reported it, and when.
        self._reported: dict[int, tuple[str, float]] = {}

    def announced(self, call: str) -> CallOrigin | None:
        return self._announced.get(call)

    def is_echo(self, digest: int, wiring: str, now: float) -> bool:
        """Whether another wiring has just reported this payload.

        A wiring is a place where Lore's hooks are configured: the user's settings, a project's, or a plugin. A host
        runs the hooks from all three, so one event can arrive several times.
        """
        first_wiring, reported_at = self._reported.get(digest, (wiring, now))
        if first_wiring != wiring and now - reported_at < _ECHO_SECONDS:
            return True
        _remember(self._reported, digest, (wiring, now))
        return False

    def expect_start(self, host: str | None, session: str | None, deadline: float) -> None:
        """Note that a start's hook is waiting for its briefing. Copilot sends the first prompt meanwhile."""
        _remember(self._start_deadlines, (host, session), deadline)

    def respond(
        self,
        event: Event,
        caller: Caller,
        settings: Settings,
        *,
        is_in_time: Callable[[], bool],
        caller_at_files: Caller | None = None,
        wording: TextMatches | None = None,
    ) -> str:
        """Note an event, and return the text for the model, which is usually none.

        Once `is_in_time` returns False, the hook has given up waiting, and the event is only noted.
        """
        if caller.mode == "off":
            return ""
        if event.kind == "lore_call":
            _remember(self._announced, event.call or "", CallOrigin(event.session, event.subagent, event.cwd))
            return ""
        if event.kind == "session_end":
            self._ledger.note_end(caller)
            return ""
        session = self._ledger.note_session(caller, event.transcript)
        if event.kind == "stop":
            return self._ask_for_lesson(session, event, caller, settings) if is_in_time() and session else ""
        if session:
            self._note(session, event, caller)
            self._prepare_request(session, event, caller, settings)
        agent = (caller.host, caller.session, caller.subagent)
        waiting = self._postponed.pop(agent, [])
        if event.kind == "session_start":
            self._start_deadlines.pop((caller.host, caller.session), None)
        if session and not (waiting or caller.subagent or event.began) and self._has_missed_briefing(caller):
            waiting = [Event(kind="session_start")]
        events = _queued(waiting, event) if hasattr(settings.budgets, event.kind) else waiting
        if event.answerable and is_in_time():
            occasion = self._occasion(session, events, caller)._replace(
                wording=wording,
                files=event.files,
                caller_at_files=caller_at_files,
                tool_call=event.tool_call,
                leads=self._leads.get(session, ()),
            )
            parts = self._assemble(session, occasion, caller, settings)
            # Assembling can be slow, as when it first loads a library. What nobody hears must not count as told.
            if is_in_time():
                return self._tell(session, occasion, parts, caller)
        # Some hosts ignore a hook's output at certain events, so we answer those at the next event.
        # So we do if a briefing comes too late. Any other event whose hook timed out is dropped.
        postponed = waiting if event.answerable and event.kind not in _BRIEFINGS else events
        if postponed and session:
            _remember(self._postponed, agent, postponed)
        return ""

    def _has_missed_briefing(self, caller: Caller) -> bool:
        """Whether the session's start went unanswered, because the daemon was down or has restarted since."""
        is_being_answered = caller.now.timestamp() < self._start_deadlines.get((caller.host, caller.session), 0)
        return not is_being_answered and self._ledger.is_owed_briefing(caller)

    def _occasion(self, session: int | None, events: list[Event], caller: Caller) -> Occasion:
        prompts = self._prompts.get((caller.host, caller.session), ())
        task = "\n".join(reversed(prompts))
        is_start = any(event.kind == "session_start" for event in events)
        is_prompt = bool(events) and events[-1].kind == "prompt"
        if session is None or caller.subagent or not (is_start or is_prompt):
            return Occasion(events, task=task)
        stated = self._ledger.stated_task(session, caller)
        was_compacted = session in self._compacted
        prompt = events[-1].text if is_prompt else ""
        # Once a session has a task of its own, a bare "go on" refers to that.
        may_mean_other_work = looks_back(prompt) or (says_to_carry_on(prompt) and bool(subject_of(prompt)))
        return Occasion(
            events,
            task=task,
            is_first_task=is_prompt and not stated.in_context and states_task(prompt),
            wants_handoff=was_compacted or not stated.ever or may_mean_other_work,
            has_task=stated.ever,
            was_compacted=was_compacted,
            lost_ids=self._compacted.get(session, ()),
        )

    def _assemble(
        self, session: int | None, occasion: Occasion, caller: Caller, settings: Settings
    ) -> list[AnswerPart]:
        read_context = functools.partial(self._ledger.context, session, caller)
        assembler = Assembler(self._index, self._learner, self._episodes, caller, settings, read_context)
        return assembler.for_occasion(occasion)

    def _tell(self, session: int | None, occasion: Occasion, parts: list[AnswerPart], caller: Caller) -> str:
        """Record an answer as told, and return its text with any request that is due."""
        if not session:
            return text_of(parts)
        if occasion.was_compacted:
            del self._compacted[session]
        if not caller.subagent and any(event.kind == "session_start" for event in occasion.events):
            self._ledger.note_briefed(caller)
        if occasion.is_first_task:
            self._ledger.note_task(session, caller)
        for part in parts:
            self._ledger.record(session, caller, part.event, part.injection)
        self._note_leads(session, occasion, parts, caller)
        return "\n".join(filter(None, [text_of(parts), self._due_request(session, caller)]))

    def _note_leads(self, session: int, occasion: Occasion, parts: list[AnswerPart], caller: Caller) -> None:
        """Keep the weak matches for the session's task: the one that it is given, or the one that it takes over."""
        taken_over = requests_taken_over(parts)
        tasks = [occasion.wording] if occasion.is_first_task and occasion.wording else []
        if tasks or taken_over:
            selection = injectable(self._index, caller)
            tasks += [match_by_words(self._index, selection, request) for request in taken_over]
            leads = [lead for task in tasks for lead in leads_for(self._index, selection, task)]
            _remember(self._leads, session, list(dict.fromkeys([*leads, *self._leads.get(session, ())])))

    def _note(self, session: int, event: Event, caller: Caller) -> None:
        if event.forgotten:
            lost_ids = self._ledger.told_at_prompts(session, caller) or self._compacted.get(session, [])
            self._ledger.forget_context(session, caller)
            if event.began:
                # After `/clear`, the user does not want the work to go on.
                self._leads.pop(session, None)
                self._compacted.pop(session, None)
            else:
                _remember(self._compacted, session, lost_ids)
        self._note_prompts(session, event, caller)
        if event.kind == "failure" and not caller.subagent:
            # Only a digest is kept, since an error may hold a secret. With no output, the command is hashed instead.
            lines = complaint_in(event.text, caller.place.root).lines[:2] or (event.text or event.command,)
            self._ledger.note_failure(session, derive_id("failure", event.file or "", *lines, digits=16))
        if event.kind == "saved":
            self._ledger.note_has_saved(session)

    def _note_prompts(self, session: int, event: Event, caller: Caller) -> None:
        """Keep the session's latest prompts. After a restart, the triggers that they had met stand in for them."""
        rows, key = self._index.rows, (caller.host, caller.session)
        if key not in self._prompts:
            stand_in = task_from(rows, caller, self._ledger.met_triggers(session))
            _remember(self._prompts, key, (stand_in,) if stand_in else ())
        if event.kind == "prompt":
            prompts = (*self._prompts.pop(key), abridge(event.text, PROMPT_CHARACTERS))[-_PROMPTS:]
            _remember(self._prompts, key, prompts)
            self._ledger.note_met_triggers(session, triggers_met(rows, caller, "\n".join(reversed(prompts))))

    def _prepare_request(self, session: int, event: Event, caller: Caller, settings: Settings) -> None:
        """If this is a moment at which the agent may have learned something, word a request to save that."""
        if caller.subagent or (settings.hooks.stop == "off" and event.kind != "prompt"):
            return
        if event.kind == "prompt":
            self._notice_correction(session, event.text, caller, settings)
        elif event.kind == "failure":
            _remember(self._detours, session, self._detours.get(session) or DetourWatch())
            self._detours[session].note_failure(event.command, event.text, caller.place.root)
        elif event.kind in ("success", "file") and session in self._detours:
            self._detours[session].note_files(event.command, event.files)
            detour = self._detours[session].note_success(event.command) if event.kind == "success" else None
            if detour and asking.may_ask(self._home, caller, settings):
                _remember(self._requests, session, asking.request_after_detour(self._index, caller, detour))

    def _notice_correction(self, session: int, prompt: str, caller: Caller, settings: Settings) -> None:
        """Ask for a correction, or whatever else is to be remembered, to be saved. Count a rule that it repeats."""
        is_first = len(self._prompts[caller.host, caller.session]) == 1
        # The request quotes a sentence, so the prompt is screened whole first. That is seldom needed.
        trigger = trigger_in(prompt, is_first=is_first) and trigger_in(sanitize(prompt, said=True), is_first=is_first)
        if not trigger:
            return
        repeated = asking.memory_repeated_by(self._index, caller, trigger)
        if repeated and (repeated.kind, repeated.status) == (RULE, ACTIVE):
            self._ledger.note_conduct([repeated.id], Conduct(broken=1))
        if asking.may_ask(self._home, caller, settings):
            _remember(self._requests, session, asking.request_after_prompt(self._index, caller, trigger, repeated))

    def _due_request(self, session: int, caller: Caller) -> str:
        request = "" if caller.subagent else self._requests.pop(session, "")
        if not (request and self._ledger.claim_request(session, asking.MOST_REQUESTS)):
            return ""
        self._ledger.record(session, caller, REQUEST, Injection(request))
        return request

    def _ask_for_lesson(self, session: int, event: Event, caller: Caller, settings: Settings) -> str:
        if settings.hooks.stop == "off" or event.continued or caller.subagent or caller.writes_to is None:
            return ""
        repeats = self._ledger.unsaved_repeats(session)
        is_stuck = repeats >= _REPEATS_BEFORE_ASKING
        # The ledger notes the request before it is sent, so that no failure can make Lore ask again and again.
        if not (is_stuck or settings.hooks.stop == "always") or not self._ledger.claim_request(session, 1):
            return ""
        cause = f"the same error came up {repeats} times in this session." if is_stuck else "this turn is ending."
        request = asking.request_at_the_end(cause, settings)
        self._ledger.record(session, caller, "stop", Injection(request))
        return request


def _queued(events: list[Event], latest: Event) -> list[Event]:
    """Add an event to those that wait. The last session start is always kept, with the last few other events."""
    starts = [event for event in (*events, latest) if event.kind == "session_start"]
    others = [event for event in (*events, latest) if event.kind != "session_start"]
    return starts[-1:] + others[-_MOST_POSTPONED:]


def _remember(recent: dict[K, V], key: K, value: V) -> None:
    """Put a value in a dictionary that forgets its oldest key when it is full."""
    recent[key] = value
    if len(recent) > _MOST_REMEMBERED:
        del recent[next(iter(recent))]
