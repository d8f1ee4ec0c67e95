"""Operations that bring conversations in."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from lore_client.setup.recorded_hosts import history_folder
from lored.callers.call import Call
from lored.hosts.history import HISTORIES
from lored.hosts.history.turns import Where
from lored.learning.lessons import Placing
from lored.model import limits
from lored.model.errors import Forbidden, Invalid, LineError, TooLarge
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower
from lored.transcripts.history_import import Position, Step, import_step
from lored.transcripts.requests import ReadConversation
from lored.writer.requests import Request


class ImportHistory(Request, frozen=True, kw_only=True):
    host: Annotated[Literal["claude", "codex", "cursor", "opencode"], Meta(description="Whose history.")]
    path: Annotated[str | None, Meta(description="A transcript, or a folder of them. Default: the host's own.")] = None
    at: Annotated[Position | None, Meta(description="The `next` of the step before.")] = None
    dry_run: Annotated[bool, Meta(description="Only count the transcripts and their bytes.")] = False


class ImportConversation(Request, frozen=True, kw_only=True):
    lines: Annotated[
        list[str], Meta(description="Up to 1,000 lines, each with `session`, `id`, `speaker`, `time` and `text`.")
    ]
    source: Annotated[str, Meta(description="The file's name, with which each passage's source starts.")] = (
        "conversation"
    )
    first_line: Annotated[int, Meta(description="The first line's number, for errors.")] = 1
    scope: Annotated[str | None, Meta(description="Default: that of a write.")] = None


class ImportedTurns(Struct, frozen=True):
    imported: int
    unchanged: int
    errors: list[LineError]


async def import_history(call: Call, request: ImportHistory) -> Step:
    if request.path is not None and (not os.path.isabs(request.path) or "\0" in request.path):
        raise Invalid("`path` must be absolute.")
    folder = call.service(Follower).watching.get(request.host) or history_folder(request.host)
    history, within = HISTORIES[request.host](Path(folder)), Path(request.path) if request.path else None
    return await import_step(
        call.service(Follower), call.service(Archive), history, within, request.at, dry_run=request.dry_run
    )


async def import_conversation(call: Call, request: ImportConversation) -> ImportedTurns:
    if len(request.lines) > limits.IMPORT_LINES:
        raise TooLarge(f"One call takes at most {limits.IMPORT_LINES:,} lines. Send them in parts.")
    if (namespace := call.caller.writes_to) is None:
        raise Forbidden("You hold no namespace to write to. `status` names those that you hold.")
    scope = await call.places.scope_for_writing(call.caller, request.scope)
    placing = Placing(namespace, scope, written_in=call.caller.place.lineage_for(scope))

    async def place(_: Where) -> Placing:
        return placing

    outcome = await call.service(Archive).take(
        ReadConversation(request.source, request.lines, request.first_line), place
    )
    await call.service(Archive).commit()
    return ImportedTurns(outcome.imported, outcome.unchanged, outcome.errors)
