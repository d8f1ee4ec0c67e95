"""The `context` operation: returns what a hook would inject, or the answer of an operation that has no tool."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope
from lored.context.assembler import AnswerPart, Assembler, Occasion, in_reading_order, text_of
from lored.context.matching import match_text
from lored.context.sessions import PROMPT_CHARACTERS
from lored.digests import moment_operations
from lored.digests import operations as digests
from lored.episodes import lookup
from lored.episodes.service import Episodes
from lored.hosts.events import Event
from lored.index.meaning.service import Meaning
from lored.learning.intents import states_task
from lored.learning.service import Learner
from lored.model.errors import Invalid
from lored.projects import operations
from lored.recall.injection import TITLE_ONLY, cost
from lored.recall.ledger import EPISODES, HANDOFF, RULES, Ledger
from lored.recall.relevance import TextMatches
from lored.recall.search import abridge
from lored.review import done_tasks, groom_operations, inbox_operations, procedures
from lored.system.config.settings import MOST_CHARACTERS, BriefingShape
from lored.writer.requests import Request

_MEANING_SECONDS = 2.0
_NO_MEMORIES = (HANDOFF, EPISODES)


class Context(Request, frozen=True, kw_only=True):
    task: Annotated[str | None, Meta(description="What you are about to do.")] = None
    files: Annotated[list[str], Meta(description="Files that you will touch.", max_length=200)] = []
    view: Annotated[
        Literal[
            "project", "inbox", "lint", "duplicates", "done_tasks", "procedures", "digest", "key", "rules", "moments"
        ]
        | None,
        Meta(description="Instead of a briefing. digest gathers material; key suggests one for `task`."),
    ] = None
    period: Annotated[str | None, Meta(description="For digest.")] = None
    done: Annotated[moment_operations.Done, Meta(description="For moments: those that you have finished with.")] = []
    prompt: Annotated[str | None, Meta(description="Preview what this prompt would bring up.")] = None
    error: Annotated[str | None, Meta(description="Preview what this error would bring up.")] = None
    subagent: Annotated[bool, Meta(description="Preview a subagent's briefing.")] = False
    shape: Annotated[BriefingShape | None, Meta(description="Give the full briefing, in this shape.")] = None
    budget: Annotated[
        Annotated[int, Meta(ge=1, le=MOST_CHARACTERS)] | None, Meta(description="The most characters to return.")
    ] = None


class Included(Struct, frozen=True):
    id: str
    scope: str
    key: str
    why: str


class Briefing(Struct, frozen=True):
    text: Annotated[str, Meta(description="Exactly what the model would receive. Empty if nothing.")]
    characters: int
    memories: list[Included]


async def context(call: Call, request: Context) -> Briefing:
    if request.view == "rules":
        shown = call.service(Ledger).shown_to(call.caller)
        parts = _assembler(call, request).unsent_rules(request.task or "", request.files, shown)
        _note_fetched(call, parts)
        text = text_of(parts)
        return Briefing(text, cost(text), [])
    if request.view:
        text = await _view(call, request)
        return Briefing(text, cost(text), [])
    parts = await _assemble(call, request)
    if not (request.prompt or request.error or request.subagent):
        _note_fetched(call, parts)
    items = [
        item for part in in_reading_order(parts) if part.event not in _NO_MEMORIES for item in part.injection.items
    ]
    text = text_of(parts)
    return Briefing(text, cost(text), [Included(item.id, item.scope, item.key, item.why) for item in items])


async def _assemble(call: Call, request: Context) -> list[AnswerPart]:
    is_about_task = bool(request.task or request.files)
    if [is_about_task, bool(request.prompt), bool(request.error), request.subagent].count(True) > 1:
        raise Invalid(
            "Ask for one thing at a time: a task with its files, a prompt, an error or a subagent's briefing."
        )
    assembler = _assembler(call, request)
    if request.task or request.prompt:
        await lookup.caught_up(call)
    if is_about_task:
        wording = await _wording(call, "\n".join([request.task or "", *request.files]))
        return assembler.for_task(request.task or "", request.files, wording)
    if request.prompt:
        event = Event(kind="prompt", text=abridge(request.prompt))
        task = abridge(event.text, PROMPT_CHARACTERS)
        occasion = Occasion([event], await _wording(call, event.text), task=task)
        # A preview shows the prompt as the first of its session.
        occasion = occasion._replace(is_first_task=states_task(event.text), wants_handoff=True)
    elif request.error:
        occasion = Occasion([Event(kind="failure", text=abridge(request.error))])
    elif request.subagent:
        occasion = Occasion([Event(kind="subagent")])
    else:
        was_asked_for = call.caller.kind == "agent" or request.shape is not None
        occasion = Occasion([Event(kind="session_start")], wants_handoff=True, was_asked_for=was_asked_for)
    return assembler.for_occasion(occasion)


def _assembler(call: Call, request: Context) -> Assembler:
    settings = call.config.settings
    if request.shape:
        settings = replace(settings, briefing=replace(settings.briefing, shape=request.shape))
    if call.caller.kind == "agent":
        # An agent that asks for its briefing is not previewing a hook, and gets it even where that hook is off.
        settings = replace(settings, hooks=replace(settings.hooks, session_start=True))
    return Assembler(
        call.index, call.service(Learner), call.service(Episodes), call.caller, settings, limit=request.budget
    )


async def _wording(call: Call, text: str) -> TextMatches:
    return await match_text(call.index, call.service(Meaning), call.caller, text, _MEANING_SECONDS)


def _note_fetched(call: Call, parts: list[AnswerPart]) -> None:
    ledger = call.service(Ledger)
    for event, injection in parts:
        if event == RULES:
            ledger.note_rules_fetched(call.caller, injection)
        if event not in _NO_MEMORIES:
            ledger.note_fetched(call.caller, (item.id for item in injection.items if item.digest != TITLE_ONLY))


async def _view(call: Call, request: Context) -> str:
    """Render another operation's answer. A model reaches operations that have no tool of their own this way."""
    match request.view:
        case "project":
            return operations.render_projects(await operations.own_project(call, request))
        case "inbox":
            return inbox_operations.render_inbox(await inbox_operations.review(call, inbox_operations.ListInbox()))
        case "lint":
            return groom_operations.render_findings(await groom_operations.lint(call, InScope()))
        case "duplicates":
            return groom_operations.render_clusters(await groom_operations.dedupe(call, groom_operations.Dedupe()))
        case "done_tasks":
            return done_tasks.render_suggestions(await done_tasks.reconcile(call, InScope()))
        case "procedures":
            candidates = await procedures.procedure_candidates(call, procedures.ListCandidates())
            return procedures.render_candidates(candidates)
        case "digest":
            gather = digests.Gather(period=request.period) if request.period else digests.Gather()
            return digests.render_material(await digests.digest_material(call, gather))
        case "moments":
            # A caller that cannot save lessons must not use up the moments.
            writer = await call.in_folder(request.cwd, "write")
            batch = await moment_operations.next_moments(writer, moment_operations.NextMoments(done=request.done))
            return moment_operations.render_moments(batch)
        case _:
            key = await groom_operations.suggest_key(call, groom_operations.SuggestKey(text=request.task or ""))
            return groom_operations.render_key(key)


def render_briefing(reply: Briefing) -> str:
    return reply.text or "Lore has nothing on this. Its recall tool searches more widely."
