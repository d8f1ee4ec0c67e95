"""The `why` operation: what was injected into a session, and what was nearly injected."""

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
    if EVERY not in call.caller.namespaces:
        raise Forbidden("A session's account covers every namespace. Ask without narrowing them.")
    ledger, root = call.service(Ledger), call.caller.place.root
    sessions = sessions_in(ledger)
    here = [session for session in sessions if not root or f"{session.cwd}{os.sep}".startswith(f"{root}{os.sep}")]
    prefix = (request.session or "").strip()
    session = _choose(sessions if prefix else here[:1], prefix)
    moments = moments_of(ledger, session, functools.partial(_describe, call))
    unknown = (item.id for moment in moments for item in (*moment.injected, *moment.nearly) if not item.address)
    if call.caller.kind == "person" and any(id_.endswith(f"@{REPO}") for id_ in unknown):
        # A repository's own memory files are visible only from its folder, so ask again from there.
        moments = moments_of(ledger, session, functools.partial(_describe, await call.moved_to(session.cwd, "read")))
    return Account(session, moments, [other for other in here if other != session][:_MOST_OTHERS])


def _choose(sessions: list[Session], prefix: str) -> Session:
    matches = [session for session in sessions if session.id.startswith(prefix)]
    matches = [session for session in matches if session.id == prefix] or matches
    if not matches:
        what = f"session whose id starts with {prefix[:60]!r}" if prefix else "session here"
        raise NotFound(f"Lore's hooks have seen no {what} in the last 90 days. `lorectl doctor` checks the hooks.")
    if len({session.id for session in matches}) > 1:
        choices = ", ".join(session.id for session in matches[:5])
        raise Invalid(f"That fits several sessions: {choices}. Give more of the id.")
    return matches[0]


def _describe(call: Call, id_: str) -> tuple[str, str] | None:
    with contextlib.suppress(NotFound, Invalid):
        memory = find(call.index.rows, call.caller, id_, passages=True).memory()
        return memory.origin or memory.address, memory.title
    return None
