"""The graph's part of the inbox: doubtful or overdue facts, and suggestions. The list is computed, and never stored."""

from collections.abc import Iterator
from datetime import date

from lored.graph.relating import correction, restated
from lored.graph.views import FactOut, all_facts, describe_fact
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import FLAG_BELOW, IS, QUARANTINE_BELOW, SAME_AS, SUGGESTION, Evidence, ToldClaim
from lored.model.graph.facts import Fact
from lored.model.inbox_item import Choice, InboxItem, InboxKind
from lored.recall.facts import GraphView


class WaitingFact(InboxItem, frozen=True):
    fact: FactOut | None = None


_HEADINGS = {
    "overdue": "Review is due",
    "contradiction": "Contradicted fact",
    "flagged": "Doubtful fact",
    "quarantined": "Withheld fact",
}
_VOUCH = Choice("It is true", "It stays in the graph, and agents are told it.")
_RETRACT = Choice("It is wrong", "It goes from the graph, as if it had never been true.")


def waiting(view: GraphView, today: date) -> Iterator[WaitingFact]:
    yield from map(_item_for_proposal, _open_proposals(view))
    for fact in all_facts(view):
        if fact.doubts or fact.is_review_due(today):
            yield _item_for_fact(view, fact)


def item_with_id(view: GraphView, id_: str, today: date) -> WaitingFact | None:
    proposals, facts = _named(view, id_, today)
    if proposals:
        return _item_for_proposal(proposals[0])
    return _item_for_fact(view, facts[0]) if facts else None


def _named(view: GraphView, id_: str, today: date) -> tuple[list[Evidence], list[Fact]]:
    """Return the proposal or the facts that wait under an id, or under the start of one."""
    proposals = [item for item in _open_proposals(view) if item.claim.fact_id.startswith(id_)]
    facts = [fact for fact in view.with_id(id_) if fact.doubts or fact.is_review_due(today)]
    # The same may have been told in two projects. Those facts share an id, and are decided together.
    if len(proposals) + len({fact.id for fact in facts}) > 1:
        raise Invalid(f"{id_[:40]!r} fits several items. Give more of the id.")
    return proposals, facts


def _item_for_fact(view: GraphView, fact: Fact) -> WaitingFact:
    out, kind = describe_fact(view, fact), _kind_of(fact)
    approve, reject = _VOUCH, _RETRACT
    if kind == "overdue":
        approve = Choice("It still holds", "It stays, and counts as reviewed.")
        reject = Choice("It has ended", "It stays in the graph's history, as true until today.")
    elif fact.against:
        rivals = (view.statement_of(rival) for rival in fact.against)
        sentences = "; ".join(view.sentence(Fact(rival, None, None, [])) for rival in rivals if rival)
        approve = Choice("It is true", f"It stays in the graph, and this goes: {sentences}.")
    reasons = out.doubts or [f"Its review was due on {fact.review_by}."]
    scope = fact.evidence[0].site.scope
    return WaitingFact(
        out.id, kind, out.sentence, reasons, out.sources[0], _HEADINGS[kind], approve, reject, scope, fact=out
    )


def _kind_of(fact: Fact) -> InboxKind:
    if not fact.doubts:
        return "overdue"
    if fact.against:
        return "contradiction"
    return "quarantined" if fact.gate == "quarantined" else "flagged"


def _item_for_proposal(proposal: Evidence) -> WaitingFact:
    claim, site = proposal.claim, proposal.site
    if claim.object:
        text = f"{claim.subject.name} is the same as {claim.object.name}"
        approve, reject = (
            Choice("Merge them", "They become one entity."),
            Choice("Keep both", "They stay two entities."),
        )
    elif claim.predicate == IS:
        text = f"{claim.subject.name} is a {claim.subject.type} ({claim.value or 'new'})"
        approve, reject = _VOUCH, _RETRACT
    else:
        text = ": ".join(filter(None, [claim.subject.name, claim.value]))
        effect = "The suggestion goes, and the graph stays as it is."
        approve, reject = Choice("Noted", effect), Choice("Dismiss it", effect)
        return WaitingFact(
            claim.fact_id, "suggestion", text, [], site.source, "Suggestion", approve, reject, site.scope
        )
    kind: InboxKind = "flagged" if claim.confidence >= QUARANTINE_BELOW else "quarantined"
    reasons = [f"Its confidence is {claim.confidence:g}."]
    return WaitingFact(claim.fact_id, kind, text, reasons, site.source, _HEADINGS[kind], approve, reject, site.scope)


def decide(
    view: GraphView, id_: str, today: date, *, approve: bool, reason: str | None, review_by: date | None
) -> list[ToldClaim]:
    """Return the claims that approve or reject the item with this id."""
    proposals, facts = _named(view, id_, today)
    if proposals:
        if approve and proposals[0].claim.predicate != SUGGESTION:
            return [restated(proposals[0], confidence=1.0, description=reason)]
        return [restated(proposals[0], action="retract", description=reason)]
    if not facts:
        raise NotFound("That fact no longer waits, as another decision has settled it.")
    claims = []
    for fact in facts:
        if approve:
            claims += _approve(view, fact, reason, review_by)
        elif fact.doubts:
            claims += correction(view, fact, "retract", description=reason)
        else:
            claims += correction(view, fact, "end", end=today, description=reason)
    return claims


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
