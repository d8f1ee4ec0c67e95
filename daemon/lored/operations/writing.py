"""Operations that change memories."""

import asyncio
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.model.errors import Invalid, TooLarge
from lored.model.memories import Memory, short_id
from lored.model.screen import has_private_span
from lored.operations.call import Call
from lored.recall.addresses import find
from lored.recall.visibility import visible
from lored.sources.memories import LINE_FAULTS, Imported, parse_line, tally
from lored.system.workers import Pacer
from lored.writer.memories import MemoryWrites, Outcome, Plan, Written
from lored.writer.requests import Remember, Request, Revise

MOST_LINES = 1_000


class Receipt(Struct, frozen=True, kw_only=True):
    id: str
    scope: str
    key: str
    title: str
    store: str
    file: Annotated[str | None, Meta(description="The repository's file that it was also written to.")]
    outcome: Outcome
    revisions: int
    recurrences: int
    expires: datetime | None
    masked: Annotated[list[str], Meta(description="The kind of each secret that was masked.")]
    notices: list[str]


class ImportMemories(Request, frozen=True, kw_only=True):
    lines: Annotated[
        list[str], Meta(description="Up to 1,000 lines, each a `remember` request or a line of an export.")
    ]
    first_line: Annotated[int, Meta(description="The first line's number, for errors.")] = 1
    repeats: Annotated[
        dict[int, int], Meta(description="By line number, how many earlier lines of the file are the same as it.")
    ] = {}
    scope: Annotated[str | None, Meta(description="For lines that name no scope and no folder.")] = None


def _writes(call: Call) -> MemoryWrites:
    return MemoryWrites(call.caller, call.config.settings, call.daemon.places, publishing=bool(call.publishes_to))


async def remember(call: Call, request: Remember) -> Receipt:
    written = await call.daemon.writer.submit(await _writes(call).remember(request, call.idempotency_key))
    call.daemon.sessions.note_saved(call.caller, written.memory)
    return await receipt(call, written, request)


async def revise(call: Call, request: Revise) -> Receipt:
    memory = find(call.daemon.index.rows, call.caller, request.id).memory()
    written = await call.daemon.writer.submit(_writes(call).revise(memory, request, call.idempotency_key))
    if request.text is not None:
        call.daemon.sessions.note_saved(call.caller, written.memory)
    return await receipt(call, written, request)


async def import_memories(call: Call, request: ImportMemories) -> Imported:
    if len(request.lines) > MOST_LINES:
        raise TooLarge(f"One call takes at most {MOST_LINES:,} lines. Send them in parts.")
    writes: dict[str | None, MemoryWrites] = {None: _writes(call)}
    pacer = Pacer()
    plans: dict[int, Plan | Exception] = {}
    for number, text in enumerate(request.lines, request.first_line):
        if not text.strip():
            continue
        try:
            line = parse_line(text)
            if line.cwd not in writes:
                writes[line.cwd] = _writes(await call.moved_to(line.cwd, "write"))
            line = replace(line, scope=line.scope or (None if line.cwd else request.scope))
            # The key holds nothing of this run, so the same line gives the same entry on any day and any device.
            plans[number] = await writes[line.cwd].remember(line, f"import {request.repeats.get(number, 0)}")
        except LINE_FAULTS as error:
            plans[number] = error
        await pacer.breathe()
    # Submitted together, they share one fsync.
    outcomes: dict[int, asyncio.Future[Written] | Exception] = {
        number: plan if isinstance(plan, Exception) else call.daemon.writer.submit(plan)
        for number, plan in plans.items()
    }
    return await tally(outcomes)


async def _publish(call: Call, memory: Memory) -> tuple[str | None, list[str]]:
    """The memory is safe in the journal, so a file that cannot be written fails nothing."""
    if memory.audience or has_private_span(memory.text):
        return None, ["It is not for everyone, so the repository's files are left as they are."]
    if worktree := call.publishes_to:
        try:
            path = await call.daemon.worktrees.publish(worktree, replace(memory, scope=worktree.scope))
        except (OSError, Invalid) as error:
            return None, [f"It could not be written to the repository's files: {error}"]
        return str(path), [f"It is also in {path.relative_to(worktree.checkout.root)}, to be committed with the code."]
    return None, []


async def receipt(call: Call, written: Written, request: Remember | Revise) -> Receipt:
    file, notices = await _publish(call, written.memory) if written.publish else (None, [])
    memory, caller, rows = written.memory, call.caller, call.daemon.index.rows
    scope = rows.places.aliases.current(memory.scope)
    if written.outcome == "proposed":
        notices.append(f"It waits in the {memory.store} store until a member approves it.")
    if written.masked:
        count, kinds = len(written.masked), ", ".join(dict.fromkeys(written.masked))
        notices.append(f"Masked {count} secret{'s' * (count > 1)} before saving ({kinds}).")
    same_key = rows.select(replace(visible(rows, caller), key=memory.key))
    if shadow := next((row.shadowed_by for row in same_key if row.id == memory.id), None):
        notices.append(f"Here it is shadowed by {short_id(shadow)}, which has the same key.")
    if memory.store != caller.store and written.outcome != "proposed":
        notices.append(f"This memory is in the {memory.store} store.")
    bound = {binding.scope for binding in rows.places.bindings.values()}
    if request.text and request.title is None and written.outcome == "revised" and memory.telling_title:
        notices.append(f'It keeps its title, "{memory.title}". Send a title too if that no longer holds.')
    if call.config.problems and caller.kind == "person":
        notices.append("The configuration has a problem. See `lorectl status`.")
    if (
        isinstance(request, Remember)
        and scope.startswith("project::")
        and scope not in bound
        and scope != caller.place.project
    ):
        notices.append(f"No folder belongs to {scope} yet. Run `lorectl scopes bind {scope}` in its folder.")
    return Receipt(
        id=memory.id,
        scope=scope,
        key=memory.key,
        title=memory.title,
        store=memory.store,
        file=file,
        outcome=written.outcome,
        revisions=memory.revisions,
        recurrences=memory.recurrences,
        expires=memory.expires,
        masked=written.masked,
        notices=notices,
    )


def render_receipt(receipt: Receipt) -> str:
    line = f"{receipt.outcome.capitalize()}: {receipt.id} {receipt.scope}::{receipt.key}"
    if receipt.recurrences > 1:
        line += f" (met {receipt.recurrences} times)"
    return "\n".join([line, *receipt.notices])
