"""Ranking the parts of documents that a search has found, by their document's standing and by their record."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.recall.scoring import Scale
from lored.recall.standing import Standings

# The factor for the score of what is no longer in force.
_NOT_IN_FORCE = 0.6
# How much of a record's score comes from the query's words anywhere in it, as opposed to in one passage.
_WHOLE_RECORD_SHARE = 0.5
# A passage this near the start of a decision is in the decision's snippet.
_SHOWN_CHARACTERS = 480


class DocumentHit(NamedTuple):
    score: float
    memory: Memory
    terms: Collection[str]


def rank_documents(standings: Standings, hits: Iterable[DocumentHit], scale: Scale) -> list[DocumentHit]:
    """Mark each hit with its standing, and put a record's decision before whichever part of the record matched.

    A record that was replaced or amended brings the later decision with it.
    """
    best: dict[str, DocumentHit] = {}

    def add(score: float, memory: Memory, terms: Collection[str]) -> None:
        if memory.id not in best or best[memory.id].score < score:
            best[memory.id] = DocumentHit(score, memory, terms)

    for score, found, terms in hits:
        memory = standings.marked(found)
        factor = 1 if memory.status == ACTIVE else _NOT_IN_FORCE
        if record := standings.decision_of(memory):
            record_terms = record.terms.split()
            score += _WHOLE_RECORD_SHARE * (scale.covered_by(record_terms) - scale.covered_by(terms))
            decision = standings.marked(record.memory())
            add(score * factor, decision, record_terms)
            for later in standings.later_decisions(memory):
                add(score * _NOT_IN_FORCE / factor, standings.marked(later.memory()), later.terms.split())
            if memory.text in decision.text[:_SHOWN_CHARACTERS]:
                continue
        add(score * factor, memory, terms)
    return list(best.values())
