"""Reports from the ledger of injections: what one session was given and why, and totals over all sessions."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from lored.recall.ledger import Ledger

# Takes a memory's id, and returns its address and title, or None if it no longer exists.
Describe = Callable[[str], tuple[str, str] | None]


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


class Day(Struct, frozen=True):
    day: date
    sessions: Annotated[int, Meta(description="Those that were told something.")]
    injections: int
    characters: int
    fixes: int


class Totals(NamedTuple):
    sessions: int
    injections: int
    characters: int
    fixes_offered: int
    fixes_worked: int
    fixes_failed: int


def sessions_in(ledger: Ledger) -> list[Session]:
    """All sessions that the hooks have seen, the latest first."""
    rows = ledger.ask(
        "SELECT host, id, cwd, seen, (SELECT total(characters) FROM injections WHERE session = s.n) "
        "FROM sessions s ORDER BY seen DESC"
    )
    return [
        Session(host, id_, cwd, datetime.fromtimestamp(seen, UTC), int(size)) for host, id_, cwd, seen, size in rows
    ]


def moments_of(ledger: Ledger, session: Session, describe: Describe) -> list[Moment]:
    ((number,),) = ledger.ask("SELECT n FROM sessions WHERE host = ? AND id = ?", session.host, session.id)
    results = dict(ledger.ask("SELECT memory, result FROM offers WHERE session = ?", number))
    moments: dict[tuple[float, str, str], Moment] = {}

    def moment_at(seconds: float, event: str, subagent: str, characters: int = 0) -> Moment:
        time = datetime.fromtimestamp(seconds, UTC)
        moment = Moment(time=time, event=event, subagent=subagent or None, characters=characters)
        return moments.setdefault((seconds, event, subagent), moment)

    def reason(id_: str, why: str, characters: int = 0, result: str | None = None) -> Reason:
        address, title = describe(id_) or (None, None)
        return Reason(id=id_, address=address, title=title, why=why, characters=characters, result=result)

    query = "SELECT n, time, event, subagent, characters FROM injections WHERE session = ? AND characters ORDER BY n"
    for injection, *when in ledger.ask(query, number):
        items = ledger.ask("SELECT memory, why, cost FROM items WHERE injection = ? ORDER BY cost DESC", injection)
        moment_at(*when).injected.extend(reason(id_, why, cost, results.get(id_)) for id_, why, cost in items)
    query = "SELECT memory, why, time, event, subagent FROM misses WHERE session = ?"
    for id_, why, *when in ledger.ask(query, number):
        moment_at(*when).nearly.append(reason(id_, why))
    return sorted(moments.values(), key=lambda moment: moment.time)


def totals(ledger: Ledger) -> Totals:
    query = "SELECT (SELECT count(*) FROM sessions), count(*), total(characters) FROM injections WHERE characters"
    (injections,) = ledger.ask(query)
    (fixes,) = ledger.ask("SELECT count(*), total(result = 'worked'), total(result = 'failed') FROM offers")
    return Totals(*map(int, (*injections, *fixes)))


def days_in(ledger: Ledger, today: date, count: int) -> list[Day]:
    days = [today - timedelta(days=back) for back in reversed(range(count))]
    local_day = "date(time, 'unixepoch', 'localtime')"
    is_recent = "time >= CAST(strftime('%s', ?, '-1 day') AS REAL)"
    query = f"""SELECT {local_day}, count(DISTINCT session), count(*), sum(characters)
        FROM injections WHERE characters AND {is_recent} GROUP BY 1"""
    injections = {row[0]: row[1:] for row in ledger.ask(query, str(days[0]))}
    fixes = dict(ledger.ask(f"SELECT {local_day}, count(*) FROM offers WHERE {is_recent} GROUP BY 1", str(days[0])))
    return [Day(day, *[*injections.get(str(day), (0, 0, 0)), fixes.get(str(day), 0)]) for day in days]
