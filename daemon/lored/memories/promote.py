"""The `promote` operation, which hands memories over to a team store or publishes them in their repository's files."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.memories.remember import Receipt, receipt
from lored.memories.team_handoffs import share_handoff
from lored.model.details import FIX
from lored.model.errors import Conflict, Forbidden, Invalid, LoreError, Unavailable
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, short_id
from lored.model.screen import check_namespace
from lored.model.secrets import mask
from lored.model.sharing import version_of
from lored.model.stores import OWN_STORES, REPO, RULE_FILES, is_team
from lored.recall.addresses import find
from lored.recall.ledger import Ledger
from lored.repo_files.folder import FOLDERS, folders_in
from lored.writer.records import WriteResult
from lored.writer.requests import Request
from lored.writer.sharing import SharingWrites

_NEW_KEY = "It has a new key, since the old one had words that you have edited out."


class Promote(Request, frozen=True, kw_only=True):
    ids: Annotated[list[str], Meta(description="Ids, or SCOPE::KEY addresses.", max_length=1_000)] = []
    to: Annotated[str | None, Meta(description="A team store, or repo. Default: the only one that takes writes.")] = (
        None
    )
    namespace: Annotated[str | None, Meta(description="In the team store. Default: the first that it grants.")] = None
    handoff: Annotated[bool, Meta(description="Give the team the hand-off of the last session on this branch.")] = False


class Promoted(Struct, frozen=True):
    memories: list[Receipt]
    folder: Annotated[str | None, Meta(description="The repository's folder of memories.")]
    notices: list[str]
    failed: Annotated[dict[str, str], Meta(description="The ids that were not promoted, each with why.")] = {}


async def promote(call: Call, request: Promote) -> Promoted:
    writable = [store.name for store in call.config.settings.stores if not store.read_only]
    if not request.to and len(writable) != 1:
        if not writable:
            raise Invalid(
                "You have joined no team store that takes writes. Join one with `lorectl store add`, "
                "or use `lorectl promote --to repo` for this repository's own files."
            )
        choices = " or --to ".join([*writable, REPO])
        raise Invalid(f"Say where to: --to {choices}.")
    target = request.to or writable[0]
    if target == REPO and request.handoff:
        raise Invalid("A hand-off goes to a team store, and not into the repository's files.")
    if target != REPO and not (request.ids or request.handoff):
        raise Invalid("Name the memory to promote.")
    receipts = [await share_handoff(call, target, request.namespace)] if request.handoff else []
    publishable: list[Memory] = []
    errors: dict[str, LoreError] = {}
    for address in dict.fromkeys(request.ids):
        try:
            memory = find(call.index.rows, call.caller, address).memory()
            _check_promotable(call, memory, target)
            if target == REPO:
                publishable.append(memory)
            else:
                receipts.append(await _to_team(call, memory, target, request.namespace))
        except Unavailable:
            raise
        except LoreError as error:
            errors[address] = error
    if errors and not (receipts or publishable):
        raise next(iter(errors.values()))
    reply = await _to_repository(call, publishable) if target == REPO else Promoted(receipts, None, [])
    return replace(reply, failed={mask(address).text: mask(str(error)).text for address, error in errors.items()})


def _check_promotable(call: Call, memory: Memory, target: str) -> None:
    if memory.store == RULE_FILES:
        raise Conflict(f"That rule is shared through its file already. {memory.details.evidence}")
    if (status := memory.status_at(call.caller.now)) != ACTIVE:
        where = f" in {memory.store}" if is_team(memory.store) else ""
        raise Conflict(f"{memory.address} is {status}{where}. Restore it first.")
    if memory.kind == FIX and memory.details.automatic:
        raise Conflict(f"{memory.address} is unreviewed. Read it, then `lorectl review approve {short_id(memory.id)}`.")
    scope = call.caller.place.repository
    if target == REPO and scope and (memory.scope != scope or memory.audience or is_team(memory.store)):
        raise Invalid(f"A repository's files hold only your own memories of {scope}, and none with an audience.")
    if target == REPO and memory.details.handoff:
        raise Conflict(f"{memory.address} is a hand-off, which goes only to a team store.")


async def _to_team(call: Call, memory: Memory, store: str, namespace: str | None) -> Receipt:
    if memory.store == store:
        return await receipt(call, WriteResult(memory, "unchanged", []))
    namespace = namespace and check_namespace(namespace)
    route = call.router.route_deliberate_write(
        memory.scope, namespace or memory.namespace, named=bool(namespace), store=store
    )
    written = await call.writer.submit(call.writes(SharingWrites).promote(memory, route))
    reply = await _receipt_for(call, memory, written)
    return replace(reply, notices=[*reply.notices, *_handover_notices(memory, written)])


async def _receipt_for(call: Call, memory: Memory, written: WriteResult) -> Receipt:
    """Pass a promoted memory's uses on to any memory that takes its place, and return the receipt."""
    if written.memory.id != memory.id:
        # Otherwise that would count as never used, and `archive --unused` would take it from everyone.
        ledger = call.service(Ledger)
        for use in ledger.uses([memory.id]).values():
            ledger.note_earlier_use(written.memory.id, use)
    reply = await receipt(call, written)
    return reply if written.memory.key == memory.key else replace(reply, notices=[*reply.notices, _NEW_KEY])


def _handover_notices(memory: Memory, written: WriteResult) -> Iterator[str]:
    team = written.memory
    if memory.store not in OWN_STORES or memory.details.handoff:
        return
    if written.outcome == "proposed":
        yield "Until then, you are served your own version."
    elif version_of(team) != version_of(memory):
        yield "The team has changed it since you first promoted it, and its version now applies to you too."
    elif written.outcome == "revised":
        yield f"It replaces the version that {team.store} had, which stays in the history."
    if written.outcome != "proposed":
        yield f"From now on, editing or archiving it does so for everyone in {team.store}."
    if memory.details.pinned and not team.details.pinned:
        yield "Your pin stays your own. To pin it for the whole team, pin it again."
    if memory.details.read_only:
        yield "It is read-only for your teammates too."


async def _to_repository(call: Call, memories: list[Memory]) -> Promoted:
    checkout, scope = call.workdir.checkout, call.caller.place.repository
    if not (checkout and scope):
        raise Invalid("This folder is in no repository. Run this inside the one that is to have the memory.")
    call.router.check_may_leave(scope)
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
    receipts = [
        await _receipt_for(call, memory, await call.writer.submit(call.writes(SharingWrites).publish(memory)))
        for memory in memories
        if memory.store != REPO
    ]
    return Promoted(receipts, folders_in(checkout.root)[0], notices)
