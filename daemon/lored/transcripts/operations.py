"""The operations that import a host's past history, and conversations in the neutral format."""

import asyncio
import os
import time
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from lore_client.setup.recorded_hosts import history_folder
from lored.callers.call import Call
from lored.hosts.history import HISTORIES
from lored.hosts.history.turns import Bookmark, HostHistory, Where, files_below
from lored.learning.lessons import Placement
from lored.model import limits
from lored.model.errors import Forbidden, Invalid, LineError, LoreError, NotFound, TooLarge
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower
from lored.transcripts.requests import ReadConversation
from lored.writer.requests import Request

_STEP_SECONDS = 2.0


class Position(Struct, frozen=True):
    # In hexadecimal, since a path need not be UTF-8.
    path: str
    bookmark: Bookmark


class ImportHistory(Request, frozen=True, kw_only=True):
    host: Annotated[Literal["claude", "codex", "cursor", "opencode"], Meta(description="Whose history.")]
    path: Annotated[str | None, Meta(description="A transcript, or a folder of them. Default: the host's own.")] = None
    at: Annotated[Position | None, Meta(description="The `next` of the step before.")] = None
    dry_run: Annotated[bool, Meta(description="Only count the transcripts and their bytes.")] = False


class ImportStep(Struct, kw_only=True):
    """What one call has done."""

    next: Position | None = None
    transcripts: int
    total_bytes: int
    done_bytes: int = 0
    imported: int = 0
    unchanged: int = 0
    left_out: int = 0
    skipped: int = 0
    errors: list[str] = []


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


async def import_history(call: Call, request: ImportHistory) -> ImportStep:
    """Import for a few seconds. The caller holds the position, so it can stop after any step."""
    if request.path is not None and (not os.path.isabs(request.path) or "\0" in request.path):
        raise Invalid("`path` must be absolute.")
    follower = call.service(Follower)
    history = HISTORIES[request.host](Path(follower.watching.get(request.host) or history_folder(request.host)))
    sizes = await asyncio.to_thread(_transcript_sizes, history, Path(request.path) if request.path else None)
    step = ImportStep(transcripts=len(sizes), total_bytes=sum(sizes.values()))
    if not request.dry_run:
        await _import_some(follower, history, sizes, request.at, step)
    await call.service(Archive).commit()
    return step


async def import_conversation(call: Call, request: ImportConversation) -> ImportedTurns:
    if len(request.lines) > limits.IMPORT_LINES:
        raise TooLarge(f"One call takes at most {limits.IMPORT_LINES:,} lines. Send them in parts.")
    if (namespace := call.caller.writes_to) is None:
        raise Forbidden("You hold no namespace to write to. The `status` tool names those that you hold.")
    scope = await call.places.scope_for_writing(call.caller, request.scope)
    placing = Placement(namespace, scope, written_in=call.caller.place.lineage_for(scope))

    async def place(_: Where) -> Placement:
        return placing

    archive = call.service(Archive)
    report = await archive.read_batch(ReadConversation(request.source, request.lines, request.first_line), place)
    await archive.commit()
    return ImportedTurns(report.imported, report.unchanged, report.errors)


async def _import_some(
    follower: Follower, history: HostHistory, sizes: dict[str, int], at: Position | None, step: ImportStep
) -> None:
    """Fill in `step`. Each transcript is read from its start, since a turn that is already kept adds nothing."""
    deadline = time.monotonic() + _STEP_SECONDS
    for name, size in sizes.items():
        if at and name < at.path:
            step.done_bytes += size
            continue
        path = Path(os.fsdecode(bytes.fromhex(name)))
        bookmark: Bookmark | None = at.bookmark if at and name == at.path else Bookmark(to_the_end=True)
        progress = 0.0
        while bookmark:
            if time.monotonic() >= deadline:
                step.done_bytes += int(size * progress)
                step.next = Position(name, bookmark)
                return
            try:
                report = await follower.read(history, path, bookmark, "import")
            except LoreError as error:
                step.errors.append(f"{path}: {error}.")
                break
            for count in ("imported", "unchanged", "left_out", "skipped"):
                setattr(step, count, getattr(step, count) + getattr(report, count))
            bookmark = report.bookmark if report.more else None
            progress = report.progress
        step.done_bytes += size


def _transcript_sizes(history: HostHistory, within: Path | None) -> dict[str, int]:
    """The size of each transcript to import, by its path in hexadecimal, in order."""
    if within is None:
        paths = history.past_transcripts()
    elif within.is_dir():
        # A host's own folder holds other files of the same kind, such as a list of all prompts.
        own = list(type(history)(within).past_transcripts()) if history.host != "cursor" else []
        paths = iter(own or filter(history.is_transcript, files_below(within)))
    elif history.stamp(within):
        paths = iter([within])
    else:
        raise NotFound(f"There is no file or folder {within}. Give a transcript, or a folder that holds some.")
    return dict(sorted((bytes(path).hex(), stamp[0]) for path in paths if (stamp := history.stamp(path))))
