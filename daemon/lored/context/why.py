"""The `why` operation: what was injected into a session, and what was nearly injected."""

import contextlib
import os
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.context.session_list import Session, newest_first, with_requests
from lored.context.told import Reason, Recorded, describe
from lored.model.errors import Forbidden, Invalid, NotFound
from lored.recall.ledger import Ledger
from lored.writer.requests import Request

_MOST_OTHERS = 20


class Why(Request, frozen=True, kw_only=True):
    session: Annotated[
        str | None, Meta(description="The host's id for it, or how that starts. Default: the latest in this project.")
    ] = None


class Moment(Struct, frozen=True, kw_only=True):
    time: datetime
    event: str
    subagent: str | None
    characters: Annotated[int, Meta(description="Of the whole injection, with its frame.")] = 0
    injected: list[Reason] = []
    nearly: Annotated[list[Reason], Meta(description="Each memory comes only where it was last left out.")] = []


class Account(Struct, frozen=True):
    session: Session
    moments: Annotated[list[Moment], Meta(description="Oldest first.")]
    others: Annotated[list[Session], Meta(description="The latest other sessions in this project.")]


async def why(call: Call, request: Why) -> Account:
    sessions = newest_first(call)
    root = call.caller.place.root
    here = [session for session in sessions if not root or f"{session.cwd}{os.sep}".startswith(f"{root}{os.sep}")]
    prefix = (request.session or "").strip()
    chosen = _choose(sessions if prefix else here[:1], prefix)
    session, *others = await with_requests(call, [chosen, *[other for other in here if other != chosen][:_MOST_OTHERS]])
    if call.caller.kind == "person":
        # A repository's own files and commits are visible only from its folder, unless Lore is switched off there.
        with contextlib.suppress(Forbidden, Invalid):
            call = await call.in_folder(session.cwd, "read")
    return Account(session, _moments(call, session), others)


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


def _moments(call: Call, session: Session) -> list[Moment]:
    ledger = call.service(Ledger)
    ((number,),) = ledger.ask("SELECT n FROM sessions WHERE host = ? AND id = ?", session.host, session.id)
    results = dict(ledger.ask("SELECT memory, result FROM offers WHERE session = ?", number))
    moments: dict[tuple[float, str, str], Moment] = {}

    def moment_at(seconds: float, event: str, subagent: str, characters: int = 0) -> Moment:
        time = datetime.fromtimestamp(seconds, UTC)
        moment = Moment(time=time, event=event, subagent=subagent or None, characters=characters)
        return moments.setdefault((seconds, event, subagent), moment)

    query = "SELECT n, time, event, subagent, characters FROM injections WHERE session = ? AND characters ORDER BY n"
    items = """SELECT memory, why, cost, digest, text, source FROM items LEFT JOIN lines USING (injection, memory)
        WHERE injection = ? ORDER BY lines.rowid, cost DESC"""
    for injection, *when in ledger.ask(query, number):
        moment = moment_at(*when)
        for item in map(Recorded._make, ledger.ask(items, injection)):
            moment.injected.append(describe(call, item, moment.time, results.get(item.id)))
    query = "SELECT memory, why, time, event, subagent FROM misses WHERE session = ?"
    for id_, why, *when in ledger.ask(query, number):
        moment = moment_at(*when)
        moment.nearly.append(describe(call, Recorded(id_, why), moment.time))
    return sorted(moments.values(), key=lambda moment: moment.time)
