"""The graph's part of the inbox: doubtful or overdue facts, and suggestions. The list is computed, and never stored."""

from collections.abc import Iterator
from datetime import date

from lored.graph.relating import correction, restated
from lored.graph.views import FactOut, all_facts, describe_fact
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import FLAG_BELOW, IS, QUARANTINE_BELOW, SAME_AS, SUGGESTION, Evidence, ToldClaim
from lored.model.graph.facts import Fact
from lored.model.inbox_item import InboxItem, InboxKind
from lored.recall.facts import GraphView


class WaitingFact(InboxItem, frozen=True):
    fact: FactOut | None = None


def waiting(view: GraphView, today: date) -> Iterator[WaitingFact]:
    yield from map(_item_for_proposal, _open_proposals(view))
    for fact in all_facts(view):
        if fact.doubts or fact.is_review_due(today):
            out = describe_fact(view, fact)
            overdue = f"Its review was due on {fact.review_by}. To approve says that it still holds; to reject ends it."
            yield WaitingFact(out.id, _kind_of(fact), out.sentence, out.doubts or [overdue], out.sources[0], fact=out)


def _kind_of(fact: Fact) -> InboxKind:
    if not fact.doubts:
        return "overdue"
    if fact.against:
        return "contradiction"
    return "quarantined" if fact.gate == "quarantined" else "flagged"


def _item_for_proposal(proposal: Evidence) -> WaitingFact:
    claim = proposal.claim
    if claim.object:
        text = f"{claim.subject.name} is the same as {claim.object.name}"
    elif claim.predicate == IS:
        text = f"{claim.subject.name} is a {claim.subject.type} ({claim.value or 'new'})"
    else:
        text = ": ".join(filter(None, [claim.subject.name, claim.value]))
        return WaitingFact(claim.fact_id, "suggestion", text, [], proposal.site.source)
    kind: InboxKind = "flagged" if claim.confidence >= QUARANTINE_BELOW else "quarantined"
    return WaitingFact(claim.fact_id, kind, text, [f"Its confidence is {claim.confidence:g}."], proposal.site.source)


def decide(
    view: GraphView, id_: str, today: date, *, approve: bool, reason: str | None, review_by: date | None
) -> tuple[str, list[ToldClaim]]:
    """Approve or reject the item with this id. Returns a description of the item, and the claims to write."""
    proposals = [item for item in _open_proposals(view) if len(id_) >= 6 and item.claim.fact_id.startswith(id_.lower())]
    facts = [fact for fact in view.with_id(id_) if fact.doubts or fact.is_review_due(today)]
    # The same may have been told in two projects. Those facts share an id, and are decided together.
    if len(proposals) + len({fact.id for fact in facts}) != 1:
        error = Invalid if proposals or facts else NotFound
        raise error(f"{id_[:40]!r} is not the id of one item. `lorectl review` lists them.")
    if proposals:
        return _decide_proposal(proposals[0], approve, reason)
    claims = []
    for fact in facts:
        if approve:
            claims += _approve(view, fact, reason, review_by)
        elif fact.doubts:
            claims += correction(view, fact, "retract", description=reason)
        else:
            claims += correction(view, fact, "end", end=today, description=reason)
    return view.sentence(facts[0]), claims


def _decide_proposal(proposal: Evidence, approve: bool, reason: str | None) -> tuple[str, list[ToldClaim]]:
    claim = proposal.claim
    text = claim.value or ("the merge" if claim.object else claim.subject.name)
    if approve and claim.predicate != SUGGESTION:
        return text, [restated(proposal, confidence=1.0, description=reason)]
    return text, [restated(proposal, action="retract", description=reason)]


def _approve(view: GraphView, fact: Fact, reason: str | None, review_by: date | None) -> list[ToldClaim]:
    if not fact.doubts:
        return correction(view, fact, "review", review_by=review_by, description=reason)
    best = fact.evidence[0].claim
    claims = [restated(rival, action="retract", description=None) for rival in fact.against]
    claims += correction(view, fact, "assert", start=best.start, end=best.end, description=best.description)
    if reason or review_by:
        claims += correction(view, fact, "review", review_by=review_by or fact.review_by, description=reason)
    return claims


def _open_proposals(view: GraphView) -> list[Evidence]:
    """Return what awaits a decision without being a fact: suggestions, and doubtful merges and entities."""
    history = sorted(view.claims.journaled_with(SUGGESTION, SAME_AS, IS), key=lambda item: item.order)
    latest = {item.claim.fact_id: item for item in history}
    return [
        item
        for item in latest.values()
        if item.claim.action == "flag" or (item.claim.action == "assert" and item.claim.confidence < FLAG_BELOW)
        if item.claim.predicate != IS or _needs_own_item(view, item)
    ]


def _needs_own_item(view: GraphView, declaration: Evidence) -> bool:
    """Whether a doubtful entity gets an inbox item: only if it never had a fact, and has no confident declaration."""
    ref = declaration.claim.subject
    key = view.references.resolve(ref, declaration, implying=False)
    if key is None:
        return True
    if view.facts_of(key) or view.claims.about(ref.slug):
        return False
    return all(item.claim.confidence < FLAG_BELOW for item in view.entities.identity(key).declarations)
