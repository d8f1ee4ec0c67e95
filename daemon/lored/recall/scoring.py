"""One scale for hits of every sort, and the share of an answer that each sort may take."""

from collections.abc import Sequence

from lored.model.memories import Memory
from lored.model.passages import PASSAGE
from lored.model.periods import Period
from lored.recall.facts import FACT
from lored.recall.search import Weighed, score_of, weight_of

# Somebody chose to keep a memory, so anything else has to match better to come before it.
AGAINST_A_MEMORY = {"fact": 0.9, "passage": 0.8, "turn": 0.6}
# What has none of the query's words must be as near as this in meaning.
LEAST_SIMILARITY = 0.25
_UNRELATED = 0.1
# What a similarity of 1 is worth, in matches of the whole query.
_MEANING = 2.0
_MOST_TERMS = 6
_NEIGHBOUR = 0.3
# A memory that scores this share of the best hit is not pushed out by turns.
_WORTH_A_PLACE = 0.3


class Scale:
    def __init__(
        self, terms: Sequence[str], indexes: Sequence[Weighed], neighbours: Sequence[Weighed], period: Period | None
    ) -> None:
        """The weights are over all the indexes, since a score under one's own says nothing beside another's."""
        size = sum(its.size for its in indexes) + 1
        holders = {term: sum(its.frequencies.get(term, 0) for its in indexes) for term in terms}
        self.weights = {term: weight_of(term, min(count, size) or 1, size) for term, count in holders.items()}
        self._whole = sum(sorted(self.weights.values())[-_MOST_TERMS:])
        least = min(self.weights.values(), default=0)
        self.weights |= {
            term: _NEIGHBOUR * min(weight, least + 1) for its in neighbours for term, weight in its.weights.items()
        }
        self._period, self.with_meaning = period, False

    def of(self, terms: list[str], similarity: float | None = None, time: float | None = None) -> float:
        if not self.weights:
            return 1.0
        score = score_of(terms, self.weights)
        if self.with_meaning:
            # What has no vector is taken to be about as near as its words say.
            guessed = _UNRELATED + 0.6 * min(score / self._whole, 1)
            score += self._whole * _MEANING * max((similarity or guessed) - _UNRELATED, 0)
        if self._period and time is not None:
            score += (score + 0.1 * self._whole) * self._period.nearness(time)
        return score


def with_room_for(ranked: Sequence[tuple[float, Memory]], limit: int) -> list[int]:
    """The places of the hits to keep. Neither one entity's many facts nor a much-discussed subject's turns take more
    than half, while something else is worth a place."""
    facts = [at for at, (_, its) in enumerate(ranked) if its.kind == FACT]
    turns = [at for at, (_, its) in enumerate(ranked) if its.kind == PASSAGE and not its.origin]
    crowding = {*facts[(limit + 1) // 2 :], *turns[(limit + 1) // 2 :]}
    least = _WORTH_A_PLACE * ranked[0][0] if turns else 0
    first = [at for at, (score, _) in enumerate(ranked) if at not in crowding and score >= least][:limit]
    taken = set(first)
    return sorted([*first, *(at for at in range(len(ranked)) if at not in taken)][:limit])
