"""The `promote` operation, which copies memories to a team store or publishes them in their repository's files."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.memories.remember import Receipt, receipt
from lored.model.caller import Caller
from lored.model.details import FIX
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid
from lored.model.lifecycles import ACTIVE
from lored.model.memories import MEMORY, Change, Memory, short_id
from lored.model.scope_directory import ScopeDirectory
from lored.model.screen import check_namespace
from lored.model.stores import REPO, RULE_FILES, is_team
from lored.recall.addresses import find
from lored.repo_files.folder import FOLDERS, folders_in
from lored.writer.changes import change_to_copy, with_identity
from lored.writer.provenance import provenance_of
from lored.writer.records import WriteResult, add_change, current_memory, locate_key
from lored.writer.requests import Request
from lored.writer.routing import Route
from lored.writer.writer import Draft
from lored.writer.writes import Plan

# The details that are cleared in a team's copy. They refer to memories and sessions that the team does not have.
_OWN_DETAILS = dict.fromkeys(("automatic", "merged", "dismissed", "supersedes"))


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
    writable = [store.name for store in call.config.settings.stores if not store.read_only]
    if not request.to and len(writable) != 1:
        choices = " or --to ".join([*writable, REPO])
        raise Invalid(f"Say where to: --to {choices}. `lorectl store add` adds a team store.")
    target = request.to or writable[0]
    memories = [find(call.index.rows, call.caller, address).memory() for address in request.ids]
    for memory in memories:
        _check_promotable(memory, target, call.caller.now)
    if target == REPO:
        return await _to_repository(call, memories)
    if not memories:
        raise Invalid("Name the memory to promote.")
    namespace = request.namespace and check_namespace(request.namespace)
    routes = [
        call.router.route_deliberate_write(item.scope, namespace or item.namespace, named=bool(namespace), store=target)
        for item in memories
    ]
    receipts = []
    for memory, route in zip(memories, routes, strict=True):
        written = await call.writer.submit(_plan_promotion(memory, route, call.caller, call.places.directory))
        receipts.append(await receipt(call, written))
    return Promoted(receipts, None, [])


def _check_promotable(memory: Memory, target: str, now: datetime) -> None:
    if memory.store == RULE_FILES:
        raise Conflict(f"That rule is shared through its file already. {memory.details.evidence}")
    if memory.store == target and target != REPO:
        raise Conflict(f"{memory.address} is in {target} already.")
    if (status := memory.status_at(now)) != ACTIVE:
        raise Conflict(f"{memory.address} is {status}. Restore it first.")
    if memory.details.handoff:
        raise Conflict(f"{memory.address} is a hand-off, which is only for your own devices.")
    if memory.kind == FIX and memory.details.automatic:
        raise Conflict(f"{memory.address} is unreviewed. Read it, then `lorectl review approve {short_id(memory.id)}`.")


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
    call = await call.in_folder(call.workdir.cwd, "manage")
    plans = [_plan_publication(memory, call.caller) for memory in memories if memory.store != REPO]
    receipts = [await receipt(call, await call.writer.submit(plan)) for plan in plans]
    return Promoted(receipts, folders_in(checkout.root)[0], notices)


def _plan_promotion(memory: Memory, route: Route, caller: Caller, places: ScopeDirectory) -> Plan:
    """Plan to copy a memory, as it is now, to a team store. Neither earlier nor later revisions are copied."""
    written_in = memory.written_in
    here = caller.place.lineage_for(memory.scope)
    if here and not (written_in and written_in.lineage) and not places.are_namesakes(written_in, here):
        written_in = here

    def plan(draft: Draft) -> WriteResult:
        record, before = locate_key(draft, route.store, route.namespace, memory.scope, memory.key, written_in)
        # The entry's id is derived, so promoting twice, even on two devices, makes one copy. The id changes when the
        # copy is purged and with each edit of the text, even back to an earlier text, so that it can be promoted again.
        purged_at = str(draft.history(route.store, record).purged_at)
        entries = draft.history(memory.store, memory.record).content_entries
        last_edit = next((entry.id for entry in reversed(entries) if "text" in entry.body), "")
        id_ = derive_id("promotion", route.store, record, memory.record, memory.digest, last_edit, purged_at)
        change = change_to_copy(memory, before, {"details": _OWN_DETAILS}, caller.now)
        if before and (change == Change() or draft.locate_entry(id_)):
            return WriteResult(before, "unchanged", [])
        # The text is always included, so that the copy survives if earlier entries there are purged or rejected.
        change = replace(change, text=memory.text, source=memory.record, met=0 if before else 1)
        change = with_identity(change, route.namespace, (before or memory).scope, memory.key)
        author = memory.provenance if memory.provenance and memory.provenance.kind != "file" else provenance_of(caller)
        author = author.attributed_to(written_in)
        after, proposed = add_change(draft, route.store, record, change, author, time=caller.now, id_=id_)
        if proposed:
            return WriteResult(after, "proposed", [])
        return WriteResult(after, "revised" if before else "created", [])

    return plan


def _plan_publication(memory: Memory, caller: Caller) -> Plan:
    """Plan to mark a memory as one that is also written to its repository's memory files."""

    def plan(draft: Draft) -> WriteResult:
        change = Change(published=True)
        draft.add(memory.store, memory.record, MEMORY, change, provenance_of(caller), time=caller.now)
        return WriteResult(current_memory(draft, memory.store, memory.record), "revised", [], publish=True)

    return plan
