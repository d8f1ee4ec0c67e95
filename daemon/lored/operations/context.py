"""The `context` operation: what a hook would inject, on request. Nothing is recorded."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.hosts.events import Event, Happening
from lored.model.errors import Invalid
from lored.operations.call import Call
from lored.recall.briefing import brief_for_task, for_files
from lored.recall.injection import cost
from lored.sessions.ledger import Context as Told
from lored.sessions.loop import injection_for
from lored.system.config.settings import MOST_CHARACTERS, Shape
from lored.writer.requests import Request


class Context(Request, frozen=True, kw_only=True):
    task: Annotated[str | None, Meta(description="What you are about to do.")] = None
    files: Annotated[list[str], Meta(description="Files that you will touch.", max_length=200)] = []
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
    if request.budget:
        settings = replace(settings, budgets=replace(settings.budgets, **{kind: request.budget}))

    if request.task or request.files:
        covering = await for_files(call.daemon.index.current, caller, request.files) if request.files else []
        about = "\n".join([request.task or "", *request.files])
        injection = brief_for_task(call.daemon.index.current, caller, about, covering, settings.budgets.session_start)
    else:
        event = Event(kind=kind, text=request.prompt or request.error or "")
        injection = injection_for(call.daemon.index.current, event, caller, settings, Told({}, 0, set()))
    included = [Included(item.id, item.scope, item.key, item.why) for item in injection.items]
    return Briefing(injection.text, cost(injection.text), included)


def render_briefing(reply: Briefing) -> str:
    return reply.text or "Lore has nothing on this. Its recall tool searches more widely."
