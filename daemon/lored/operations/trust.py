"""The operation that trusts a repository, or takes that back."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.health.status import scope_notices
from lored.repo_files.rule_sources import RuleSources
from lored.repo_files.worktrees import Worktrees
from lored.settings.operations import repository_file
from lored.writer.requests import Request

# Changing trust reads the trust file and writes it back, so of two changes at once, one would be lost.
_editing = asyncio.Lock()


class SetTrust(Request, frozen=True, kw_only=True):
    revoke: Annotated[bool, Meta(description="Take trust back.")] = False


class Trusted(Struct, frozen=True):
    folder: str
    trusted: bool
    applies: Annotated[list[str], Meta(description="The settings that were waiting for this.")]
    notices: list[str]


async def set_trust(call: Call, request: SetTrust) -> Trusted:
    folder = Path(repository_file(call)).parent
    async with _editing:
        await asyncio.to_thread(call.runtime.trust.set, *call.workdir.identity, trusted=not request.revoke)
    if not request.revoke and call.workdir.checkout:
        # A repository without a remote has no scope until something is kept for it.
        await call.places.scope_for_writing(call.caller, None)
    trusting = await call.in_folder(call.workdir.cwd, "manage")
    await _vouch_for_files(trusting, revoke=request.revoke)
    applies = list(call.config.waiting_for_trust)
    if count := call.caller.place.waiting_files:
        applies.append("1 memory file" if count == 1 else f"{count:,} memory files")
    source = call.service(RuleSources).at(call.workdir.root)
    if source and source.found.watched:
        applies.append("its rule files")
    notices = [" ".join(notice) for notice in scope_notices(await call.in_folder(call.workdir.cwd, "manage"))]
    return Trusted(str(folder), not request.revoke, [] if request.revoke else applies, notices)


async def _vouch_for_files(call: Call, *, revoke: bool) -> None:
    """Trust the files that are checked out now, whichever branch they came from, or revoke all such trust."""
    repository, _ = call.workdir.identity
    rule_sources = call.service(RuleSources)

    async def read_all() -> None:
        await call.service(Worktrees).read_all()
        await rule_sources.list_again(call.workdir.root)

    await read_all()
    source = rule_sources.at(call.workdir.root)
    strangers = [*(call.worktree.strangers if call.worktree else ()), *(source.found.waiting if source else ())]
    if revoke or strangers:
        vouched = [] if revoke else call.runtime.trust.vouched(repository) + strangers
        await asyncio.to_thread(call.runtime.trust.vouch, repository, vouched)
        await read_all()
