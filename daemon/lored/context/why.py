"""The `why` operation: what a session was told, and what it nearly was."""

import contextlib
import functools
import os
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.context.accounts import Moment, Session, moments_of, sessions_in
from lored.model.caller import EVERY
from lored.model.errors import Forbidden, Invalid, NotFound
from lored.model.stores import REPO
from lored.recall.addresses import find
from lored.recall.ledger import Ledger
from lored.writer.requests import Request

_MOST_OTHERS = 20


class Why(Request, frozen=True, kw_only=True):
    session: Annotated[
        str | None, Meta(description="The host's id for it, or how that starts. Default: the latest in this project.")
    ] = None


class Account(Struct, frozen=True):
    session: Session
    moments: Annotated[list[Moment], Meta(description="Oldest first.")]
    others: Annotated[list[Session], Meta(description="The latest other sessions in this project.")]


async def why(call: Call, request: Why) -> Account:
    ledger, root, wanted = call.service(Ledger), call.caller.place.root, (request.session or "").strip()
    if EVERY not in call.caller.namespaces:
        raise Forbidden("A session's account covers every namespace. Ask without narrowing them.")
    every = sessions_in(ledger)
    here = [its for its in every if not root or f"{its.cwd}{os.sep}".startswith(f"{root}{os.sep}")]
    named = [its for its in every if its.id == wanted] or [its for its in every if its.id.startswith(wanted)]
    if not (found := named if wanted else here[:1]):
        what = f"session whose id starts with {wanted[:60]!r}" if wanted else "session here"
        raise NotFound(f"Lore's hooks have seen no {what} in the last 90 days. `lorectl doctor` checks the hooks.")
    if len({its.id for its in found}) > 1:
        raise Invalid(f"That fits several sessions: {', '.join(its.id for its in found[:5])}. Give more of the id.")

    session = found[0]
    moments = moments_of(ledger, session, functools.partial(_describe, call))
    unknown = (its.id for moment in moments for its in (*moment.injected, *moment.nearly) if not its.address)
    if call.caller.kind == "person" and any(id_.endswith(f"@{REPO}") for id_ in unknown):
        # A repository's own memory files are seen only from its folder.
        moments = moments_of(ledger, session, functools.partial(_describe, await call.moved_to(session.cwd, "read")))
    return Account(session, moments, [its for its in here if its != session][:_MOST_OTHERS])


def _describe(call: Call, id_: str) -> tuple[str, str] | None:
    with contextlib.suppress(NotFound, Invalid):
        memory = find(call.index.rows, call.caller, id_, passages=True).memory()
        return memory.origin or memory.address, memory.title
    return None
