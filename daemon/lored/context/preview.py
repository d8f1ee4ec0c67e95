"""The `context` operation: what a hook would inject, on request, and the views that a model has no tool for."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope
from lored.context.matching import brief_for_task, for_files, sensed
from lored.context.sessions import injection_for
from lored.hosts.events import Event, Happening
from lored.model.errors import Invalid
from lored.projects import operations
from lored.recall.injection import TITLE_ONLY, Injection, cost
from lored.recall.ledger import Context as Told
from lored.review import groom_operations, inbox_operations, suggest_operations
from lored.rules.delivery import rules_for
from lored.system.config.settings import MOST_CHARACTERS, Shape
from lored.writer.requests import Request

_MEANING_SECONDS = 2.0


class Context(Request, frozen=True, kw_only=True):
    task: Annotated[str | None, Meta(description="What you are about to do.")] = None
    files: Annotated[list[str], Meta(description="Files that you will touch.", max_length=200)] = []
    view: Annotated[
        Literal["project", "inbox", "lint", "duplicates", "done_tasks", "procedures", "digest", "key", "rules"] | None,
        Meta(description="In place of a briefing. digest gathers material; key suggests one for `task`."),
    ] = None
    period: Annotated[str | None, Meta(description="For digest.")] = None
    prompt: Annotated[str | None, Meta(description="Preview what this prompt would bring up.")] = None
    error: Annotated[str | None, Meta(description="Preview what this error would bring up.")] = None
    subagent: Annotated[bool, Meta(description="Preview a subagent's briefing.")] = False
    shape: Annotated[Shape | None, Meta(description="In place of the configured shape.")] = None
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
    if request.view:
        return Briefing(text := await _view(call, request), cost(text), [])
    previews: dict[Happening, object] = {
        "prompt": request.prompt,
        "failure": request.error,
        "subagent": request.subagent,
    }
    asked = [kind for kind, given in previews.items() if given]
    if len(asked) + bool(request.task or request.files) > 1:
        raise Invalid(
            "Ask for one thing at a time: a task with its files, a prompt, an error or a subagent's briefing."
        )
    kind = asked[0] if asked else "session_start"
    settings, caller = call.config.settings, call.caller
    if request.shape:
        settings = replace(settings, briefing=replace(settings.briefing, shape=request.shape))
    about = "\n".join([request.task or request.prompt or "", *request.files])
    wording = await sensed(call.daemon.index.current, call.daemon.meaning, caller, about, _MEANING_SECONDS)
    index, budget = call.daemon.index.current, request.budget or getattr(settings.budgets, kind)
    sent = Injection()
    if kind != "failure" and (settings.hooks.rules or request.task or request.files):
        # What is asked for has one budget, of which the rules come first. A hook's rules have their own.
        room = request.budget or (MOST_CHARACTERS - budget if request.files else settings.budgets.rules)
        sent = rules_for(
            index.rows, caller, request.files, request.task or request.prompt or "", {}, budget=room, spare=room
        )
        budget -= cost(sent.text) + 1 if request.budget and sent.text else 0
    if request.task or request.files:
        covering = await for_files(index, caller, request.files) if request.files else []
        rest = brief_for_task(index, caller, wording, covering, budget)
    else:
        event = Event(kind=kind, text=request.prompt or request.error or "")
        settings = replace(settings, budgets=replace(settings.budgets, **{kind: budget}))
        rest = injection_for(index, event, caller, settings, Told({}, 0, set()), wording if request.prompt else None)
    handoff = Injection()
    if (
        kind == "session_start"
        and not (request.task or request.files)
        and settings.sessions.handoff
        and settings.sessions.record
    ):
        room = budget - cost(rest.text) - 1 if request.budget else settings.budgets.handoff
        handoff = call.daemon.sessions.handoffs.tell(index.rows, caller, room, {})
    injection = Injection("\n".join(filter(None, [sent.text, rest.text, handoff.text])), sent.items + rest.items)
    if not asked:
        call.daemon.sessions.note_sent(caller, sent)
        call.daemon.sessions.note_fetched(caller, (its.id for its in injection.items if its.digest != TITLE_ONLY))
    included = [Included(item.id, item.scope, item.key, item.why) for item in injection.items]
    return Briefing(injection.text, cost(injection.text), included)


async def _view(call: Call, request: Context) -> str:
    """Other operations' answers, for a model, which has only eight tools."""
    match request.view:
        case "project":
            return operations.render_projects(await operations.own_project(call, request))
        case "rules":
            return _unsent_rules(call, request)
        case "inbox":
            return inbox_operations.render_inbox(await inbox_operations.review(call, inbox_operations.ListInbox()))
        case "lint":
            return groom_operations.render_findings(await groom_operations.lint(call, InScope()))
        case "duplicates":
            return groom_operations.render_clusters(await groom_operations.dedupe(call, groom_operations.Dedupe()))
        case "done_tasks":
            return suggest_operations.render_suggestions(await suggest_operations.reconcile(call, InScope()))
        case "procedures":
            return suggest_operations.render_candidates(
                await suggest_operations.procedure_candidates(call, suggest_operations.ListCandidates())
            )
        case "digest":
            gather = suggest_operations.Gather(period=request.period) if request.period else suggest_operations.Gather()
            return suggest_operations.render_material(await suggest_operations.digest_material(call, gather))
        case _:
            return groom_operations.render_key(
                await groom_operations.suggest_key(call, groom_operations.SuggestKey(text=request.task or ""))
            )


def _unsent_rules(call: Call, request: Context) -> str:
    """For the files, or with none for everywhere. What the session has been sent is left out."""
    room, shown = request.budget or MOST_CHARACTERS, call.daemon.sessions.shown_to(call.caller)
    sent = rules_for(
        call.daemon.index.rows, call.caller, request.files, request.task or "", shown, budget=room, spare=room
    )
    call.daemon.sessions.note_sent(call.caller, sent)
    call.daemon.sessions.note_fetched(call.caller, (its.id for its in sent.items if its.digest != TITLE_ONLY))
    return sent.text


def render_briefing(reply: Briefing) -> str:
    return reply.text or "Lore has nothing on this. Its recall tool searches more widely."
