"""How often each rule was sent, broken and enforced on this device."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.selection import Selection
from lored.model.details import RULE
from lored.recall.ledger import Conduct, Ledger, Use


class RuleCounts(Struct, frozen=True):
    id: str
    scope: str
    title: str
    binding: Annotated[Literal["guard", "before"] | None, Meta(description="How it stops calls, if it does.")]
    sent: int
    broken: Annotated[int, Meta(description="Calls that got past its guard, and your corrections that repeated it.")]
    enforced: Annotated[int, Meta(description="Calls that were refused or held for it.")]


async def rule_counts(call: Call, selection: Selection) -> list[RuleCounts]:
    """The rules that are binding or have any count, the most broken and enforced first."""
    selection = replace(selection, kinds=(RULE,))
    rules = await call.index.scan(lambda rows: [row.memory() for row in rows.select(selection)])
    ledger = call.service(Ledger)
    uses, conduct = ledger.uses([rule.id for rule in rules]), ledger.conduct()
    counts = []
    for rule in rules:
        if rule.is_binding or rule.id in uses or rule.id in conduct:
            binding: Literal["guard", "before"] = "guard" if rule.details.guard else "before"
            numbers = (uses.get(rule.id, Use()).deliveries, *conduct.get(rule.id, Conduct()))
            counts.append(RuleCounts(rule.id, rule.scope, rule.title, binding if rule.is_binding else None, *numbers))
    return sorted(counts, key=lambda rule: (-rule.broken - rule.enforced, rule.binding is None, -rule.sent))
