"""Scoring memories, facts, passages, episodes and turns on one scale, and limiting each sort's share of an answer."""

from collections.abc import Collection, Sequence

from lored.model.memories import Memory
from lored.model.passages import EPISODE, PASSAGE
from lored.model.periods import Period
from lored.recall.facts import FACT
from lored.recall.search import TermWeights, score_of, weight_of

# Score factors for hits that are not memories. Somebody chose to keep a memory, so other hits must match better.
SCORE_FACTORS = {"fact": 0.9, "passage": 0.8, "episode": 0.7, "turn": 0.6}
# The similarity in meaning that a hit needs if it has none of the query's words.
LEAST_SIMILARITY = 0.25
# The similarity up to which meaning adds nothing to a score.
_UNRELATED = 0.1
# What a similarity of 1 is worth, as a multiple of the score for matching the whole query.
_MEANING_WEIGHT = 2.0
# Matching this many of a query's heaviest terms counts as matching the whole query.
_FULL_MATCH_TERMS = 6
# The weight factor for the names of entities that the graph links to those in the query.
_NEIGHBOUR_WEIGHT = 0.3
# If any hit is a turn, only hits with at least this share of the best score are preferred to surplus facts and turns.
_GOOD_HIT_SHARE = 0.3


class Scale:
    def __init__(
        self, terms: Sequence[str], indexes: Sequence[TermWeights], neighbours: dict[str, float], period: Period | None
    ) -> None:
        """Weigh the terms by their frequency in all the indexes together, so that scores can be compared."""
        size = sum(index.size for index in indexes) + 1
        holders = {term: sum(index.frequencies.get(term, 0) for index in indexes) for term in terms}
        self.weights = {term: weight_of(term, min(count, size) or 1, size) for term, count in holders.items()}
        self._full_match = sum(sorted(self.weights.values())[-_FULL_MATCH_TERMS:])
        cap = min(self.weights.values(), default=0) + 1
        self.weights |= {term: _NEIGHBOUR_WEIGHT * min(weight, cap) for term, weight in neighbours.items()}
        self._period = period
        self.with_meaning = False

    def of(self, terms: list[str], similarity: float | None = None, time: float | None = None) -> float:
        if not self.weights:
            return 1.0
        score = score_of(terms, self.weights)
        if self.with_meaning:
            # For a hit that has no vector, the similarity is estimated from how well its words match.
            guessed = _UNRELATED + 0.6 * min(score / self._full_match, 1)
            score += self._full_match * _MEANING_WEIGHT * max((similarity or guessed) - _UNRELATED, 0)
        if self._period and time is not None:
            score += (score + 0.1 * self._full_match) * self._period.nearness(time)
        return score

    def covered_by(self, terms: Collection[str]) -> float:
        """The weight of the query's terms that are among these, however long the text that they come from."""
        return sum(self.weights[term] for term in self.weights.keys() & terms)


def choose_hits(ranked: Sequence[tuple[float, Memory]], limit: int) -> list[int]:
    """The positions in `ranked` of the hits to keep.

    Facts and turns each get at most half of the places while other good hits are waiting, because one entity can have
    many facts, and one subject many turns. Episodes count as turns.
    """
    facts = [i for i, (_, hit) in enumerate(ranked) if hit.kind == FACT]
    turns = [i for i, (_, hit) in enumerate(ranked) if hit.kind in (PASSAGE, EPISODE) and not hit.origin]
    half = (limit + 1) // 2
    surplus = {*facts[half:], *turns[half:]}
    min_score = _GOOD_HIT_SHARE * ranked[0][0] if turns else 0
    preferred = {i for i, (score, _) in enumerate(ranked) if i not in surplus and score >= min_score}
    preferred_first = sorted(range(len(ranked)), key=lambda i: i not in preferred)
    return sorted(preferred_first[:limit])
