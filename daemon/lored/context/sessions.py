"""The memory loop: what each event of a session is answered with."""

import contextlib
import functools
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from lored.context.briefing import brief
from lored.context.matching import recall_for
from lored.hosts.events import CallOrigin, Event
from lored.index.generation import Generation
from lored.index.rule_rows import scopes_with_rules
from lored.learning.handoff_notices import Handoffs
from lored.model.activity.signatures import complaint_in
from lored.model.caller import Caller
from lored.model.entries import derive_id
from lored.model.memories import Memory, digest_of
from lored.recall.injection import WHOLE, Injection, Item, Shown, cost, defuse
from lored.recall.ledger import HANDOFF, OVERLAP, RULES, Context, Ledger, Use
from lored.recall.relevance import Wording
from lored.recall.search import abridge
from lored.rules.delivery import rules_for
from lored.system.config.settings import Settings
from lored.writer.provenance import recordable

K = TypeVar("K")
V = TypeVar("V")

_REPEATS_FOR_FRICTION = 3
_RECENT = 256
_MOST_UNANSWERED = 3
_ECHO_SECONDS = 5.0
_PROMPTS = 5
_PROMPT_CHARACTERS = 1_000
# Past 10,000 characters, Claude Code shows the model only a preview.
_MOST_AT_ONCE = 9_900
_WAITING = "This repository has memory files ({count}) that wait until the user accepts them with `lorectl trust`."
_REQUEST = (
    "Lore: {cause} If you learned something that would spare a later session the trouble, save it now with Lore's "
    "remember tool, quoting any error's exact words and what solved it. If not, just finish. This is asked only once."
)


class Sessions:
    def __init__(self, ledger: Ledger, handoffs: Handoffs) -> None:
        self.ledger, self.handoffs = ledger, handoffs
        self._announced: dict[str, CallOrigin] = {}
        self._unanswered: dict[tuple[str | None, ...], list[Event]] = {}
        # What a rule's triggers are looked for in. Prompts are never written to the ledger.
        self._prompts: dict[tuple[str | None, str | None], tuple[str, ...]] = {}
        self._compacted: dict[int, bool] = {}
        self._fired: dict[int, tuple[str, float]] = {}

    def announced(self, call: str) -> CallOrigin | None:
        return self._announced.get(call)

    def is_echo(self, digest: int, wiring: str, now: float) -> bool:
        """Whether another wiring has just reported this payload: a host runs the user's, a project's and a plugin's."""
        first, when = self._fired.get(digest, (wiring, now))
        if first != wiring and now - when < _ECHO_SECONDS:
            return True
        _keep(self._fired, digest, (wiring, now))
        return False

    def respond(
        self,
        index: Generation,
        event: Event,
        caller: Caller,
        settings: Settings,
        *,
        heard: bool,
        at: Caller | None = None,
        wording: Wording | None = None,
    ) -> str:
        """The text for the model, usually none. If the hook has given up (`heard` is false), the event only counts.

        `at` is the caller in the repository of the event's files, if that is another. `wording` is that of a prompt.
        """
        if caller.mode == "off":
            return ""
        if event.kind == "lore_call":
            _keep(self._announced, event.call or "", CallOrigin(event.session, event.subagent, event.cwd))
            return ""
        with self._ledger_may_fail():
            session = self.note_session(caller, event.transcript)
            if event.kind == "stop":
                return self._ask_for_lesson(session, event, caller, settings) if heard and session else ""
            if session:
                self._count(session, event, caller)
        whose = (caller.host, caller.session, caller.subagent)
        due = self._unanswered.pop(whose, [])
        # Only its host's silence puts an event off. One that merely came too late is dropped.
        if hasattr(settings.budgets, event.kind) and (heard or not event.answerable):
            due = _with(due, event)
        if not (heard and event.answerable):
            if due and session:
                _keep(self._unanswered, whose, due)
            return ""
        texts = [
            self._inject(index, session, its, caller, settings, wording if its is event else None)
            for its in due
            if getattr(settings.hooks, its.kind)
        ]
        if session and settings.sessions.handoff and settings.sessions.record:
            texts += self._hand_off(index, session, due, event.files, caller, settings)
        if settings.hooks.rules and (event.files or any(its.kind != "failure" for its in due)):
            room = _MOST_AT_ONCE - sum(map(cost, texts))
            texts.insert(0, self._send_rules(index, session, event.files, at or caller, settings, room))
        return "\n".join(filter(None, texts))

    def _hand_off(
        self,
        index: Generation,
        session: int,
        due: list[Event],
        files: Sequence[str],
        caller: Caller,
        settings: Settings,
    ) -> Iterator[str]:
        """The first prompt is a second chance, for a transcript that had not been read when the session started."""
        is_first = len(self._prompts.get((caller.host, caller.session), ())) == 1
        starts = any(its.kind == "session_start" or (its.kind == "prompt" and is_first) for its in due)
        tellers: list[tuple[str, Callable[[int, Shown], Injection]]] = []
        if starts and settings.hooks.session_start and not caller.subagent:
            owns = (False, True) if self._compacted.pop(session, False) else (False,)
            tellers += [(HANDOFF, functools.partial(self.handoffs.tell, index.rows, caller, own=own)) for own in owns]
        if files:
            tellers.append((OVERLAP, functools.partial(self.handoffs.overlap, index.rows, caller, files)))
        for name, tell in tellers:
            # Most often there is nothing to tell, and then the ledger need not be read.
            if tell(settings.budgets.handoff, {}).text:
                with self._ledger_may_fail():
                    context = self.ledger.context(session, caller)
                    injection = tell(
                        min(settings.budgets.handoff, settings.budgets.total - context.spent), context.shown
                    )
                    self.ledger.record(session, caller, name, injection)
                yield injection.text

    def _send_rules(
        self,
        index: Generation,
        session: int | None,
        files: Sequence[str],
        caller: Caller,
        settings: Settings,
        room: int,
    ) -> str:
        if caller.mode == "off" or not scopes_with_rules(index.rows, caller.place.scopes):
            return ""
        with self._ledger_may_fail():
            context = self.ledger.context(session, caller) if session else Context({}, 0, set())
        task = "\n".join(reversed(self._prompts.get((caller.host, caller.session), ())))
        budget, spare = min(settings.budgets.rules, room), settings.budgets.total - context.spent_on_rules
        injection = rules_for(index.rows, caller, files, task, context.shown, budget=budget, spare=spare)
        if session and (injection.text or injection.missed):
            with self._ledger_may_fail():
                self.ledger.record(session, caller, RULES, injection)
        return injection.text

    def _count(self, session: int, event: Event, caller: Caller) -> None:
        if event.forgotten:
            self.ledger.forget_context(session, caller)
            _keep(self._compacted, session, True)
        if event.kind == "prompt":
            earlier = self._prompts.pop(key := (caller.host, caller.session), ())
            _keep(self._prompts, key, (*earlier, abridge(event.text, _PROMPT_CHARACTERS))[-_PROMPTS:])
        if event.kind == "failure" and not caller.subagent:
            # A digest, since an error may hold a secret. A command that fails without a word is known by its own.
            lines = complaint_in(event.text, caller.place.root).signature or (event.text or event.command,)
            self.ledger.note_failure(session, derive_id("failure", event.file or "", *lines, digits=16))
        if event.kind == "saved":
            self.ledger.note_saved(session)

    def _inject(
        self,
        index: Generation,
        session: int | None,
        event: Event,
        caller: Caller,
        settings: Settings,
        wording: Wording | None,
    ) -> str:
        with self._ledger_may_fail():
            context = self.ledger.context(session, caller) if session else Context({}, 0, set())
        injection = injection_for(index, event, caller, settings, context, wording)
        if session and (injection.text or injection.missed):
            with self._ledger_may_fail():
                self.ledger.record(session, caller, event.kind, injection)
        return injection.text

    def note_session(self, caller: Caller, transcript: str | None = None) -> int | None:
        if not (caller.host and (id_ := recordable(caller.session))):
            return None
        return self.ledger.session(caller.host, id_, caller.now, recordable(transcript), recordable(caller.place.cwd))

    def note_saved(self, caller: Caller, memory: Memory) -> None:
        # The memory is safe already, and its writer must be told so whatever happens here.
        with contextlib.suppress(LedgerFailed), self._ledger_may_fail():
            if session := self.note_session(caller):
                item = Item(memory.id, memory.scope, memory.key, "written here", digest_of(memory), WHOLE)
                self.ledger.note_saved(session)
                self.ledger.record(session, caller, "saved", Injection(items=(item,)))

    def note_fetched(self, caller: Caller, ids: Iterable[str]) -> None:
        """An agent has asked for these. A person's look is a preview, and does not count."""
        with contextlib.suppress(LedgerFailed), self._ledger_may_fail():
            self.ledger.note_delivered(ids if caller.kind == "agent" else (), caller.now)

    def shown_to(self, caller: Caller) -> Shown:
        with contextlib.suppress(LedgerFailed), self._ledger_may_fail():
            if session := self.note_session(caller):
                return self.ledger.context(session, caller).shown
        return {}

    def note_sent(self, caller: Caller, rules: Injection) -> None:
        """An agent has asked for these, so no hook repeats them."""
        with contextlib.suppress(LedgerFailed), self._ledger_may_fail():
            if rules.items and (session := self.note_session(caller)):
                self.ledger.record(session, caller, "context", Injection(items=rules.items))

    def uses(self, ids: list[str] | None = None) -> dict[str, Use]:
        with contextlib.suppress(LedgerFailed), self._ledger_may_fail():
            return self.ledger.uses(ids)
        return {}

    def once_a_day(self, name: str, now: datetime, notice: Callable[[], str]) -> str:
        with self._ledger_may_fail():
            if self.ledger.has_noticed(name, now):
                return ""
        if text := notice():
            with self._ledger_may_fail():
                self.ledger.note_notice(name, now)
        return text

    def _ask_for_lesson(self, session: int, event: Event, caller: Caller, settings: Settings) -> str:
        if settings.hooks.stop == "off" or event.continued or caller.subagent or caller.writes_to is None:
            return ""
        repeats = self.ledger.unsaved_repeats(session)
        friction = repeats >= _REPEATS_FOR_FRICTION
        # The claim is recorded before the request is made, so no failure can make it loop.
        if not (friction or settings.hooks.stop == "always") or not self.ledger.claim_request(session):
            return ""
        cause = f"the same error came up {repeats} times in this session." if friction else "this turn is ending."
        request = f"{_REQUEST.format(cause=cause)}\n{defuse(settings.instructions.stop)}".strip()
        # Some hosts record it as the user's words. The tags keep it out of the passages.
        text = f"<lore-request>{request}</lore-request>"
        self.ledger.record(session, caller, "stop", Injection(text))
        return text

    @contextlib.contextmanager
    def _ledger_may_fail(self) -> Iterator[None]:
        """Keeps the ledger's faults from being taken for damage to the index."""
        try:
            yield
        except sqlite3.Error as error:
            self.ledger.recover(error)
            raise LedgerFailed(str(error)) from None


def _with(due: list[Event], event: Event) -> list[Event]:
    """One briefing at most, which no run of failures pushes out, and then the latest of the other events."""
    briefings = [its for its in (*due, event) if its.kind == "session_start"]
    others = [its for its in (*due, event) if its.kind != "session_start"]
    return briefings[-1:] + others[-_MOST_UNANSWERED:]


def _keep(recent: dict[K, V], key: K, value: V) -> None:
    recent[key] = value
    if len(recent) > _RECENT:
        del recent[next(iter(recent))]


class LedgerFailed(Exception):
    pass


def injection_for(
    index: Generation,
    event: Event,
    caller: Caller,
    settings: Settings,
    context: Context,
    wording: Wording | None = None,
) -> Injection:
    """What a context is told at an event. `lorectl context` previews this."""
    budget = min(getattr(settings.budgets, event.kind), settings.budgets.total - context.spent)
    instructions = "" if event.kind in context.instructed else getattr(settings.instructions, event.kind)
    if budget <= 0:
        return Injection()
    if event.kind in ("session_start", "subagent"):
        waiting = caller.place.waiting_files if event.kind == "session_start" and not context.spent else 0
        remark = _WAITING.format(count=waiting) if waiting else ""
        style, subagent = settings.briefing, event.kind == "subagent"
        return brief(
            index, caller, style, budget, context.shown, instructions=instructions, remark=remark, subagent=subagent
        )
    return recall_for(
        index,
        caller,
        event.kind,
        event.text,
        budget,
        context.shown,
        command=event.command,
        wording=wording,
        instructions=instructions,
    )
