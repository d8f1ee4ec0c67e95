"""Ranking the parts of documents that a search has found, by their document's standing and by their record."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from lored.index.terms import terms_of
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.model.passages import PASSAGE
from lored.recall.scoring import SCORE_FACTORS, Scale
from lored.recall.search import DECISION_SNIPPET_CHARACTERS
from lored.recall.standing import Standings

# The factor for the score of what is no longer in force, and for a later record that only changes a part of a match.
_NOT_IN_FORCE = 0.6
# What the query's words anywhere in a record add to its score, next to those in its best passage.
_WHOLE_RECORD_SHARE = 0.5
# A record with more distinct terms than this has some of any query's words by chance.
_USUAL_RECORD_TERMS = 150
# The factor for each further passage of one record, so that other records get a place.
_NEXT_PASSAGE = 0.9
# A passage is quoted after the decision only if it matches at least this well, compared with the record's best.
_WORTH_QUOTING = 0.5


class DocumentHit(NamedTuple):
    score: float
    memory: Memory
    terms: list[str]
    # How near the passage is to the query in meaning, if that is known.
    similarity: float | None = None
    # For a record's decision: the passage of the record that matched best, unless the decision starts with it.
    matched: Memory | None = None


def rank_documents(
    standings: Standings, hits: Iterable[DocumentHit], scale: Scale, *, by_record: bool
) -> list[DocumentHit]:
    """Mark each hit with its standing, and score it accordingly.

    With `by_record`, a record is answered by its decision, together with the part that matched. One that was replaced
    or amended brings the later decision with it.
    """
    ranked: list[DocumentHit] = []
    parts_by_record: dict[str, list[DocumentHit]] = {}
    for hit in hits:
        hit = hit._replace(memory=standings.marked(hit.memory))
        if by_record and hit.memory.standing and hit.memory.standing.decision:
            parts_by_record.setdefault(hit.memory.standing.decision, []).append(hit)
        else:
            ranked.append(hit._replace(score=hit.score * SCORE_FACTORS[PASSAGE] * _factor_for(hit.memory)))
    for parts in parts_by_record.values():
        ranked += _rank_record(standings, parts, scale)
    # Of several hits for one decision the best counts. It is last here.
    return list({hit.memory.id: hit for hit in sorted(ranked, key=lambda hit: hit.score)}.values())


def _factor_for(memory: Memory) -> float:
    return 1 if memory.status == ACTIVE else _NOT_IN_FORCE


def _rank_record(standings: Standings, parts: list[DocumentHit], scale: Scale) -> list[DocumentHit]:
    if not (row := standings.decision_of(parts[0].memory)):
        return parts
    decision, terms = standings.marked(row.memory()), row.terms.split()
    title_terms = terms_of(decision.title)

    def own_score(hit: DocumentHit) -> float:
        """Every passage's terms start with the record's title, which says nothing about which of them answers."""
        return scale.of(hit.terms[len(title_terms) :], hit.similarity)

    passages = sorted((hit for hit in parts if hit.memory.kind == PASSAGE), key=own_score, reverse=True)
    whole = scale.covered_by(terms) / math.sqrt(max(len(terms) / _USUAL_RECORD_TERMS, 1))
    score = max(hit.score for hit in parts) + _WHOLE_RECORD_SHARE * whole
    later = [standings.marked(row.memory()) for row in standings.later_decisions(decision)]
    later_score = score * _NOT_IN_FORCE / _factor_for(decision)
    ranked = [DocumentHit(later_score, memory, terms_of(memory.text)) for memory in later]
    score *= _factor_for(decision)
    best = own_score(passages[0]) if passages else 0
    shown = " ".join(decision.text.split())[:DECISION_SNIPPET_CHARACTERS]
    others = [hit for hit in passages if own_score(hit) and " ".join(hit.memory.text.split()) not in shown]
    matched = others.pop(0) if others and own_score(others[0]) >= _WORTH_QUOTING * best else None
    ranked.append(DocumentHit(score, decision, terms, matched=matched and matched.memory))
    for place, hit in enumerate(others, 1):
        ranked.append(hit._replace(score=score * _NEXT_PASSAGE**place * math.sqrt(own_score(hit) / best)))
    return ranked
