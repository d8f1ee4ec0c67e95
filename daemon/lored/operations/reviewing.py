"""The inbox, and deciding on what waits in it."""

import asyncio
import itertools
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from lored.knowledge import inbox
from lored.model import scopes
from lored.model.entries import derive_id
from lored.model.errors import Invalid
from lored.model.stores import OWN_STORES, PERSONAL, is_team
from lored.operations.call import Call
from lored.operations.graph import Limit, add_claims, viewing
from lored.recall.visibility import visible
from lored.sync.inbox import AboutFile, AboutMemory, files_waiting, memories_waiting
from lored.writer.requests import Request
from lored.writer.sharing import verdict


class ListInbox(Request, frozen=True, kw_only=True):
    limit: Limit = 50


class Inbox(Struct, frozen=True):
    items: list[inbox.WaitingFact]
    cut: bool


class Decide(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="An item's id, or its first six or more characters.")]
    verdict: Literal["approve", "reject"]


class Decided(Struct, frozen=True):
    verdict: str
    text: str


async def _from_sharing(call: Call) -> list[AboutMemory | AboutFile]:
    """A read-only store's are for its writers to decide."""
    index, teams = call.daemon.index.current, [its.name for its in call.config.settings.stores if not its.read_only]
    selection = replace(visible(index.rows, call.caller, scopes.ALL), stores=(*OWN_STORES, *teams))
    folders = [call.daemon.home.stores / store for store in (PERSONAL, *teams)]
    memories = await index.scan(lambda rows: list(memories_waiting(rows, selection)))
    return [*memories, *await asyncio.to_thread(lambda: list(files_waiting(folders)))]


async def review(call: Call, request: ListInbox) -> Inbox:
    items = [inbox.WaitingFact(*astuple(its.item)) for its in await _from_sharing(call)]
    items += await viewing(
        call, lambda view: list(itertools.islice(inbox.waiting(view), request.limit + 1)), scopes.ALL
    )
    return Inbox(items[: request.limit], len(items) > request.limit)


async def decide(call: Call, request: Decide) -> Decided:
    start = request.id.strip().lower()
    found = [its for its in await _from_sharing(call) if len(start) >= 6 and its.item.id.startswith(start)]
    if len(found) > 1:
        raise Invalid(f"{start[:40]!r} is the start of several items' ids. Give more of it.")
    if not found:
        return await _decide_on_fact(call, request)
    if isinstance(about := found[0], AboutMemory):
        memory = about.memory
        if is_team(memory.store):
            call.router.writable(memory.store, memory.scope)
        await call.daemon.writer.submit(verdict(memory, request.verdict, call.caller, about.rival))
    elif request.verdict == "approve":
        about.copy.unlink()
    elif about.original.is_dir() or about.copy.parent != about.original.parent:
        raise Invalid(f"A file and a folder had one name. Rename {about.copy} by hand.")
    else:
        about.copy.replace(about.original)
    return Decided(request.verdict, about.item.text)


async def _decide_on_fact(call: Call, request: Decide) -> Decided:
    approve, first_id = request.verdict == "approve", derive_id("entry", call.idempotency_key, request.id)
    text, claims = await viewing(call, lambda view: inbox.decide(view, request.id, approve=approve), scopes.ALL)
    await call.daemon.writer.submit(lambda draft: add_claims(call, draft, claims, first_id))
    return Decided(request.verdict, text)
