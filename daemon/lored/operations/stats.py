"""The `stats` operation: counts of memories, what sessions were told, and what they keep running into."""

from collections import Counter
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.callers.requests import InScope
from lored.context.usage import TokenEstimate, estimate_tokens, totals
from lored.learning.friction import Friction, Obstacle
from lored.learning.service import Learner
from lored.memories.scope_operations import ScopeCount, count_by_scope
from lored.model.lifecycles import ACTIVE
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible
from lored.rules.counts import RuleCounts, rule_counts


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
    tokens: Annotated[TokenEstimate | None, Meta(description="What Lore cost those sessions. Null for an agent.")]
    friction: Annotated[
        list[Obstacle] | None,
        Meta(description="The costliest failures that two or more sessions here ran into. Null for an agent."),
    ]
    rules: Annotated[
        list[RuleCounts] | None,
        Meta(description="Each rule that stops calls, or was sent or broken, on this device. Null for an agent."),
    ]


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
    by_scope = count_by_scope(call.caller, tallies, selection.scopes or ())
    counts = (kinds.total(), by_scope, dict(kinds), dict(stores))
    # The rest covers what every agent did and was told, whatever its namespaces, so only a person gets it.
    if call.caller.kind != "person":
        return Stats(*counts, *(None,) * 9)
    ledger, evidence = call.service(Ledger), call.service(Learner).evidence
    friction = await call.index.scan(lambda rows: Friction(evidence, rows, call.caller).costliest(selection.scopes))
    return Stats(*counts, *totals(ledger), estimate_tokens(ledger), friction, await rule_counts(call, selection))
