"""The `why` operation: what was injected into a session, and what was nearly injected."""

import contextlib
import os
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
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


class Session(Struct, frozen=True):
    host: str
    id: str
    cwd: str | None
    seen: datetime
    characters: int


class Reason(Struct, frozen=True, kw_only=True):
    id: str
    address: Annotated[str | None, Meta(description="Null for what is no memory, or is one no longer.")]
    title: str | None
    why: str
    characters: int = 0
    result: Annotated[str | None, Meta(description="For a fix: whether the command then `worked` or `failed`.")] = None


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
    if EVERY not in call.caller.namespaces:
        raise Forbidden("A session's account covers every namespace. Ask without narrowing them.")
    sessions = _sessions_newest_first(call.service(Ledger))
    root = call.caller.place.root
    here = [session for session in sessions if not root or f"{session.cwd}{os.sep}".startswith(f"{root}{os.sep}")]
    prefix = (request.session or "").strip()
    session = _choose(sessions if prefix else here[:1], prefix)
    moments = _moments(call, session)
    unknown = (item.id for moment in moments for item in (*moment.injected, *moment.nearly) if not item.address)
    if call.caller.kind == "person" and any(id_.endswith(f"@{REPO}") for id_ in unknown):
        # A repository's own memory files are visible only from its folder, so ask again from there.
        moments = _moments(await call.in_folder(session.cwd, "read"), session)
    return Account(session, moments, [other for other in here if other != session][:_MOST_OTHERS])


def _sessions_newest_first(ledger: Ledger) -> list[Session]:
    told = "(SELECT total(characters) FROM injections WHERE session = s.n)"
    rows = ledger.ask(f"SELECT host, id, cwd, seen, {told} FROM sessions s ORDER BY seen DESC")
    return [
        Session(host, id_, cwd, datetime.fromtimestamp(seen, UTC), int(size)) for host, id_, cwd, seen, size in rows
    ]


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

    def reason(id_: str, why: str, characters: int = 0, result: str | None = None) -> Reason:
        address = title = None
        with contextlib.suppress(NotFound, Invalid):
            memory = find(call.index.rows, call.caller, id_, passages=True).memory()
            address, title = memory.origin or memory.address, memory.title
        return Reason(id=id_, address=address, title=title, why=why, characters=characters, result=result)

    query = "SELECT n, time, event, subagent, characters FROM injections WHERE session = ? AND characters ORDER BY n"
    for injection, *when in ledger.ask(query, number):
        items = ledger.ask("SELECT memory, why, cost FROM items WHERE injection = ? ORDER BY cost DESC", injection)
        moment_at(*when).injected.extend(reason(id_, why, cost, results.get(id_)) for id_, why, cost in items)
    query = "SELECT memory, why, time, event, subagent FROM misses WHERE session = ?"
    for id_, why, *when in ledger.ask(query, number):
        moment_at(*when).nearly.append(reason(id_, why))
    return sorted(moments.values(), key=lambda moment: moment.time)
