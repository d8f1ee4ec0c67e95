"""Totals from the ledger of injections, over all time and by day."""

from datetime import date, timedelta
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from lored.recall.ledger import Ledger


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
