"""What waits for a person: doubtful and contradicted facts, flags and suggestions. Computed, and never stored."""

from collections.abc import Iterator
from datetime import date
from typing import Literal

from msgspec.structs import replace

from lored.graph.relating import correction, retraction, times_true, told_at
from lored.graph.views import FactOut, describe_fact, own_facts
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import FLAG_BELOW, IS, QUARANTINE_BELOW, SAME_AS, SUGGESTION, Evidence, Ref, ToldClaim
from lored.model.graph.facts import Fact
from lored.model.inbox_item import InboxItem, InboxKind
from lored.recall.facts import GraphView


class WaitingFact(InboxItem, frozen=True):
    fact: FactOut | None = None


def waiting(view: GraphView, today: date) -> Iterator[WaitingFact]:
    for its in _unanswered(view):
        claim = its.claim
        if claim.object or claim.predicate == IS:
            kind: Literal["flagged", "quarantined"] = (
                "flagged" if claim.confidence >= QUARANTINE_BELOW else "quarantined"
            )
            what = (
                f"the same as {claim.object.name}"
                if claim.object
                else f"a {claim.subject.type} ({claim.value or 'new'})"
            )
            text = f"{claim.subject.name} is {what}"
            yield WaitingFact(claim.fact_id, kind, text, [f"Its confidence is {claim.confidence:g}."], its.site.source)
        else:
            yield WaitingFact(
                claim.fact_id,
                "suggestion",
                ": ".join(filter(None, [claim.subject.name, claim.value])),
                [],
                its.site.source,
            )
    for fact in own_facts(view, view.all_entities(), lambda its: bool(its.doubts) or its.is_review_due(today)):
        out = describe_fact(view, fact)
        doubt: InboxKind = (
            "contradiction" if fact.against else "quarantined" if fact.gate == "quarantined" else "flagged"
        )
        due = f"Its review was due on {fact.review_by}. To approve says that it still holds; to reject ends it."
        yield WaitingFact(
            out.id, doubt if fact.doubts else "overdue", out.sentence, out.doubts or [due], out.sources[0], fact=out
        )


def decide(
    view: GraphView, id_: str, today: date, *, approve: bool, reason: str | None, review_by: date | None
) -> tuple[str, list[ToldClaim]]:
    """What was decided on, and the claims that say so."""
    notes = [its for its in _unanswered(view) if len(id_) >= 6 and its.claim.fact_id.startswith(id_.lower())]
    facts = [fact for fact in view.with_id(id_) if fact.doubts or fact.is_review_due(today)]
    if len(notes) + len(facts) != 1:
        raise (Invalid if notes or facts else NotFound)(
            f"{id_[:40]!r} is not the id of one item. `lorectl review` lists them."
        )
    if facts:
        fact, among = facts[0], times_true(view, facts[0])
        reviewed = correction(fact, "review", among=among, review_by=review_by, description=reason)
        if fact.doubts:
            claims = _verdict(view, fact, approve, reason)
            noted = [replace(its, claim=replace(its.claim, review_by=review_by or fact.review_by)) for its in reviewed]
            return view.sentence(fact), claims + noted * bool(approve and (reason or review_by))
        return view.sentence(fact), reviewed if approve else correction(
            fact, "end", among=among, end=today, description=reason
        )
    (note,) = notes
    vouching = told_at(note.site, replace(note.claim, confidence=1.0))
    told = vouching if approve and note.claim.predicate != SUGGESTION else retraction(note)
    return note.claim.value or ("the merge" if note.claim.object else note.claim.subject.name), [
        replace(told, claim=replace(told.claim, description=reason))
    ]


def _verdict(view: GraphView, fact: Fact, approve: bool, reason: str | None) -> list[ToldClaim]:
    if not approve:
        return correction(fact, "retract", among=times_true(view, fact), description=reason)
    claim = fact.evidence[0].claim
    return [
        *map(retraction, fact.against),
        *correction(fact, "assert", start=claim.start, end=claim.end, description=claim.description),
    ]


def _unanswered(view: GraphView) -> list[Evidence]:
    """Suggestions, and merges and entities that someone was not sure of. None is a fact."""
    told = sorted(view.claims.journaled_with(SUGGESTION, SAME_AS, IS), key=lambda its: its.order)
    latest = {its.claim.fact_id: its for its in told}
    return [
        its
        for its in latest.values()
        if its.claim.action == "flag" or (its.claim.action == "assert" and its.claim.confidence < FLAG_BELOW)
        if its.claim.predicate != IS or _stands_alone(view, its.claim.subject)
    ]


def _stands_alone(view: GraphView, ref: Ref) -> bool:
    """An entity that something surer declares, or that any fact was ever told of, needs no item of its own."""
    key = view.entities.resolve(ref, (), implying=False)
    if key is None:
        return True
    return not (view.facts_of(key) or view.claims.about(ref.slug)) and all(
        its.claim.confidence < FLAG_BELOW for its in view.entities.identity(key).declarations
    )
