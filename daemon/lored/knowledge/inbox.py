"""What waits for a person: doubtful and contradicted facts, flags and suggestions. Computed, and never stored."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from lored.knowledge.relating import correction, retraction, times_true, told_at
from lored.knowledge.views import FactOut, describe_fact, own_facts
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import DOUBTFUL, SAME_AS, SUGGESTION, SURE, Evidence, Told
from lored.model.graph.facts import Fact
from lored.model.waiting import Waiting
from lored.recall.facts import View


class WaitingFact(Waiting, frozen=True):
    fact: FactOut | None = None


def waiting(view: View) -> Iterator[WaitingFact]:
    for its in _unanswered(view):
        claim = its.claim
        if claim.object:
            kind: Literal["flagged", "quarantined"] = "flagged" if claim.confidence >= DOUBTFUL else "quarantined"
            text = f"{claim.subject.name} is the same as {claim.object.name}"
            yield WaitingFact(claim.fact_id, kind, text, [f"Its confidence is {claim.confidence:g}."], its.site.source)
        else:
            yield WaitingFact(
                claim.fact_id,
                "suggestion",
                ": ".join(filter(None, [claim.subject.name, claim.value])),
                [],
                its.site.source,
            )
    for fact in own_facts(view, view.everything(), lambda its: bool(its.doubts)):
        out = describe_fact(view, fact)
        yield WaitingFact(
            out.id,
            "contradiction" if fact.against else "quarantined" if fact.gate == "quarantined" else "flagged",
            out.sentence,
            out.doubts,
            out.sources[0],
            out,
        )


def decide(view: View, id_: str, *, approve: bool) -> tuple[str, list[Told]]:
    """What was decided on, and the claims that say so."""
    notes = [its for its in _unanswered(view) if len(id_) >= 6 and its.claim.fact_id.startswith(id_.lower())]
    facts = [fact for fact in view.with_id(id_) if fact.doubts]
    if len(notes) + len(facts) != 1:
        raise (Invalid if notes or facts else NotFound)(
            f"{id_[:40]!r} is not the id of one item. `lorectl review` lists them."
        )
    if facts:
        return view.sentence(facts[0]), _verdict(view, facts[0], approve)
    (note,) = notes
    vouching = told_at(note.site, replace(note.claim, confidence=1.0))
    return note.claim.value or "the merge", [vouching if approve and note.claim.object else retraction(note)]


def _verdict(view: View, fact: Fact, approve: bool) -> list[Told]:
    if not approve:
        return correction(fact, "retract", among=times_true(view, fact))
    claim = fact.evidence[0].claim
    return [
        *map(retraction, fact.against),
        *correction(fact, "assert", start=claim.start, end=claim.end, description=claim.description),
    ]


def _unanswered(view: View) -> list[Evidence]:
    """Suggestions, and merges that someone was not sure of. Neither is a fact."""
    latest = {
        its.claim.fact_id: its
        for its in sorted(view.claims.with_predicate(SUGGESTION, SAME_AS), key=lambda its: its.order)
    }
    return [
        its
        for its in latest.values()
        if its.claim.action == "flag" or (its.claim.action == "assert" and its.claim.confidence < SURE)
    ]
