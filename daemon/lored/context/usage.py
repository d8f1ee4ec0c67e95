"""Totals from the ledger of injections, over all time and by day, and what Lore has cost in tokens."""

from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from lored.recall.ledger import Ledger

# The usual rule of thumb for English and code. Each model has a tokenizer of its own.
_CHARACTERS_PER_TOKEN = 4


class Day(Struct, frozen=True):
    day: date
    sessions: Annotated[int, Meta(description="Those that were told something.")]
    injections: int
    characters: int
    fixes: int


class TokenEstimate(Struct, frozen=True):
    injected: Annotated[int, Meta(description="For what hooks added to sessions.")]
    tools: Annotated[int, Meta(description="For the MCP tools' schemas and the server's instructions, once a session.")]
    characters_per_token: int


def estimate_tokens(ledger: Ledger) -> TokenEstimate:
    """Some hosts do not tell an MCP server its session, so each session counts what its host was last sent."""
    ((injected,),) = ledger.ask("SELECT total(characters) FROM injections")
    ((tools,),) = ledger.ask("SELECT total(characters) FROM sessions JOIN tool_texts USING (host)")
    return TokenEstimate(
        round(injected / _CHARACTERS_PER_TOKEN), round(tools / _CHARACTERS_PER_TOKEN), _CHARACTERS_PER_TOKEN
    )


def totals(ledger: Ledger) -> tuple[int, int, int, int, int, int]:
    """The sessions, the injections and their characters, and the fixes that were offered, worked and failed."""
    query = "SELECT (SELECT count(*) FROM sessions), count(*), total(characters) FROM injections WHERE characters"
    ((sessions, injections, characters),) = ledger.ask(query)
    query = "SELECT count(*), total(result = 'worked'), total(result = 'failed') FROM offers"
    ((offered, worked, failed),) = ledger.ask(query)
    return sessions, injections, int(characters), offered, int(worked), int(failed)


def days_in(ledger: Ledger, today: date, count: int) -> list[Day]:
    days = [today - timedelta(days=back) for back in reversed(range(count))]
    local_day = "date(time, 'unixepoch', 'localtime')"
    is_recent = "time >= CAST(strftime('%s', ?, '-1 day') AS REAL)"
    query = f"""SELECT {local_day}, count(DISTINCT session), count(*), sum(characters)
        FROM injections WHERE characters AND {is_recent} GROUP BY 1"""
    injections = {row[0]: row[1:] for row in ledger.ask(query, str(days[0]))}
    fixes = dict(ledger.ask(f"SELECT {local_day}, count(*) FROM offers WHERE {is_recent} GROUP BY 1", str(days[0])))
    return [Day(day, *[*injections.get(str(day), (0, 0, 0)), fixes.get(str(day), 0)]) for day in days]
