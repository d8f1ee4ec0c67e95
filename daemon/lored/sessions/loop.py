"""The memory loop: what each event of a session is answered with."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from lored.hosts.events import Event
from lored.index.generation import Generation
from lored.model.caller import Caller
from lored.model.memories import Memory
from lored.recall.briefing import brief, recall_for
from lored.recall.injection import WHOLE, Injection, Item, defuse, digest_of
from lored.sessions.failures import signature
from lored.sessions.ledger import Context, Ledger
from lored.system.config.settings import Settings
from lored.writer.provenance import recordable

_REPEATS_FOR_FRICTION = 3
_CALLS_KEPT = 256
_COMMAND_CHARACTERS = 300
_REQUEST = (
    "Lore: {cause} If you learned something that would spare a later session the trouble, save it now with Lore's "
    "remember tool, quoting any error's exact words and what solved it. If not, just finish. This is asked only once."
)


class Announcement(NamedTuple):
    """Where a call to one of Lore's tools comes from, as its hook saw it."""

    session: str | None
    subagent: str | None
    cwd: str | None


class Sessions:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._announced: dict[str, Announcement] = {}

    def announcement_of(self, call: str | None) -> Announcement | None:
        """An MCP server learns its session once, at launch, and is not told when `/clear` starts another."""
        return self._announced.get(call or "")

    def respond(self, index: Generation, event: Event, caller: Caller, settings: Settings, *, heard: bool) -> str:
        """The text for the model, usually none. If the hook has given up (`heard` is false), the event only counts."""
        if caller.mode == "off":
            return ""
        if event.kind == "lore_call":
            self._note_announcement(event)
            return ""
        with self._ledger_may_fail():
            session = self.note_session(caller, event.transcript)
            if event.kind == "stop":
                return self._ask_for_lesson(session, event, caller, settings) if heard and session else ""
            if session and event.forgotten:
                self.ledger.forget_context(session, caller)
            if session and event.kind == "failure" and not caller.subagent:
                self.ledger.note_failure(session, signature(event))
            context = self.ledger.context(session, caller) if session else Context({}, 0, set())
        if not heard or not getattr(settings.hooks, event.kind):
            return ""
        injection = injection_for(index, event, caller, settings, context)
        if session and injection.text:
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
                self.ledger.note_saved(session, caller, item)

    def _note_announcement(self, event: Event) -> None:
        if event.call:
            self._announced[event.call] = Announcement(event.session, event.subagent, event.cwd)
            if len(self._announced) > _CALLS_KEPT:
                del self._announced[next(iter(self._announced))]

    def _ask_for_lesson(self, session: int, event: Event, caller: Caller, settings: Settings) -> str:
        if settings.hooks.stop == "off" or event.continued or caller.subagent or caller.writes_to is None:
            return ""
        repeats = self.ledger.unsaved_repeats(session)
        friction = repeats >= _REPEATS_FOR_FRICTION
        # The claim is recorded before the request is made, so no failure can make it loop.
        if not (friction or settings.hooks.stop == "always") or not self.ledger.claim_request(session):
            return ""
        cause = f"the same error came up {repeats} times in this session." if friction else "this turn is ending."
        text = f"{_REQUEST.format(cause=cause)}\n{defuse(settings.instructions.stop)}".strip()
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


class LedgerFailed(Exception):
    pass


def injection_for(index: Generation, event: Event, caller: Caller, settings: Settings, context: Context) -> Injection:
    """What a context is told at an event. `lorectl context` previews this."""
    budget = min(getattr(settings.budgets, event.kind), settings.budgets.total - context.spent)
    instructions = "" if event.kind in context.instructed else getattr(settings.instructions, event.kind)
    if budget <= 0:
        return Injection()
    if event.kind in ("session_start", "subagent"):
        return brief(index, caller, settings.briefing, budget, context.shown, instructions=instructions)
    # A command that fails without a word, as `grep` does on finding nothing, has no error to match.
    text = event.text.strip() and f"{event.command[:_COMMAND_CHARACTERS]}\n{event.text}".strip()
    return recall_for(index, caller, event.kind, text, budget, context.shown, instructions=instructions)
