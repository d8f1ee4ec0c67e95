"""Promoting a memory to a team store, or to its repository's own files."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.memories.remember import Receipt, receipt
from lored.model.details import FIX
from lored.model.errors import Conflict, Forbidden, Invalid
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, short_id
from lored.model.screen import check_namespace
from lored.model.stores import REPO, is_team
from lored.recall.addresses import find
from lored.repo_files.folder import FOLDERS, folders_in
from lored.writer.requests import Request, Revise
from lored.writer.sharing import plan_promotion, plan_publication


class Promote(Request, frozen=True, kw_only=True):
    ids: Annotated[list[str], Meta(description="Ids, or SCOPE::KEY addresses.", max_length=1_000)] = []
    to: Annotated[str | None, Meta(description="A team store, or repo. Default: the only one that takes writes.")] = (
        None
    )
    namespace: Annotated[str | None, Meta(description="In the team store. Default: the first that it grants.")] = None


class Promoted(Struct, frozen=True):
    memories: list[Receipt]
    folder: Annotated[str | None, Meta(description="The repository's folder of memories.")]
    notices: list[str]


async def promote(call: Call, request: Promote) -> Promoted:
    writable = [its.name for its in call.config.settings.stores if not its.read_only]
    if (to := request.to or (writable[0] if len(writable) == 1 else None)) is None:
        raise Invalid(
            f"Say where to: --to {' or --to '.join([*writable, REPO])}. `lorectl store add` adds a team store."
        )
    memories = [find(call.index.rows, call.caller, address).memory() for address in request.ids]
    for memory in memories:
        if memory.store == to != REPO:
            raise Conflict(f"{memory.address} is in {to} already.")
        if (status := memory.status_at(call.caller.now)) != ACTIVE:
            raise Conflict(f"{memory.address} is {status}. Restore it first.")
        if memory.details.handoff:
            raise Conflict(f"{memory.address} is a hand-off, which is only for your own devices.")
        if memory.kind == FIX and memory.details.automatic:
            raise Conflict(
                f"{memory.address} is unreviewed. Read it, then `lorectl review approve {short_id(memory.id)}`."
            )
    if to == REPO:
        return await _to_repository(call, memories)
    if not memories:
        raise Invalid("Name the memory to promote.")
    named = request.namespace and check_namespace(request.namespace)
    routes = [
        call.router.route_deliberate_write(its.scope, named or its.namespace, named=bool(named), store=to)
        for its in memories
    ]
    receipts = []
    for memory, route in zip(memories, routes, strict=True):
        written = await call.writer.submit(plan_promotion(memory, route, call.caller, call.places.directory))
        receipts.append(await receipt(call, written, Revise(id=memory.id)))
    return Promoted(receipts, None, [])


async def _to_repository(call: Call, memories: list[Memory]) -> Promoted:
    checkout, scope = call.workdir.checkout, call.caller.place.repository
    if not (checkout and scope):
        raise Invalid("This folder is in no repository. Run this inside the one that is to have the memory.")
    call.router.check_may_leave(scope)
    for memory in memories:
        if memory.scope != scope or memory.audience or is_team(memory.store):
            raise Invalid(f"A repository's files hold only your own memories of {scope}, and none with an audience.")
    notices = []
    if not call.runtime.trust.covers(*call.workdir.identity):
        if call.config.waiting_for_trust or call.caller.place.waiting_files:
            raise Forbidden(
                "This repository has settings or memory files that wait. Look at them, then `lorectl trust`."
            )
        await asyncio.to_thread(call.runtime.trust.set, *call.workdir.identity, trusted=True)
        notices.append("The repository is trusted now, so that its memory files are read.")
    if not folders_in(checkout.root):
        Path(checkout.root, FOLDERS[0]).mkdir()
        # Git keeps no empty folder.
        Path(checkout.root, FOLDERS[0], ".gitkeep").touch()
        notices.append("From now on, what you and your agents save for this repository is also written there.")
    call = await call.moved_to(call.workdir.cwd, "manage")
    receipts = []
    for memory in (its for its in memories if its.store != REPO):
        written = await call.writer.submit(plan_publication(memory, call.caller))
        receipts.append(await receipt(call, written, Revise(id=memory.id)))
    return Promoted(receipts, folders_in(checkout.root)[0], notices)
