"""The `stats` operation: counts of memories, and of what sessions were told."""

from collections import Counter
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.callers.requests import InScope
from lored.context.usage import totals
from lored.memories.scope_operations import ScopeCount, count_by_scope
from lored.model.lifecycles import ACTIVE
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible


class Stats(Struct, frozen=True):
    total: Annotated[int, Meta(description="Live memories, which `kinds` and `stores` also count.")]
    scopes: list[ScopeCount]
    kinds: dict[str, int]
    stores: dict[str, int]
    sessions: Annotated[int | None, Meta(description="On this device, in any scope. Null for an agent.")]
    injections: int | None
    injected_characters: int | None
    fixes_offered: Annotated[int | None, Meta(description="How often a session here was shown a fix for its error.")]
    fixes_worked: Annotated[int | None, Meta(description="How often the command then worked.")]
    fixes_failed: Annotated[int | None, Meta(description="How often it failed again in the same way.")]


async def stats(call: Call, request: InScope) -> Stats:
    rows = call.index.rows
    selection = visible(rows, call.caller, request.scope)
    tallies = rows.tallies(selection)
    kinds: Counter[str] = Counter()
    stores: Counter[str] = Counter()
    for tally in tallies:
        if tally.status == ACTIVE:
            kinds[tally.kind] += tally.memories
            stores[tally.store] += tally.memories
    # The ledger's totals cover what every agent was told, whatever its namespaces, so only a person gets them.
    ledger_totals = totals(call.service(Ledger)) if call.caller.kind == "person" else (None,) * 6
    by_scope = count_by_scope(call.caller, tallies, selection.scopes or ())
    return Stats(kinds.total(), by_scope, dict(kinds), dict(stores), *ledger_totals)
