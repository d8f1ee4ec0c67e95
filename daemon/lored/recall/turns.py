"""Ranking the turns of conversations. A turn alone says little, so it is judged with those around it.

The weights were fitted on the LoCoMo benchmark's conversations. `docs/performance.md` has the measurements.
"""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lored.index import traits
from lored.index.passages import TurnRow
from lored.model.periods import Period
from lored.recall.search import frequency_factor

# How much a term counts for a turn if it is in the turn at this offset. Earlier turns count for more, because an answer
# follows its question.
_SHARE_BY_OFFSET = {0: 1.0, -1: 0.8, 1: 0.6, -2: 0.6, 2: 0.4, -3: 0.3, -4: 0.3}
# The turns at these offsets from a matching turn are ranked too.
NEIGHBOUR_OFFSETS = (-2, -1, 1, 2, 3)
_STEM_LETTERS = 5
_PENALTY_PER_TURN = 0.12
_ASKS_WHEN = re.compile(r"(?i)\W*(?:when|how long|(?:in |on )?(?:what|which) (?:year|month|day|date|week))\b")

# A turn's file, and its place in that file.
_Position = tuple[str, int]


class Features(NamedTuple):
    """What a turn is ranked by, each from 0 to about 1. Its score is their weighted sum."""

    # BM25 scores, relative to the best turn's: of this turn, of the turn before if that asks something, of the turn two
    # before (usually the same speaker's), of the next turn, and of the session's best turn.
    words: float
    words_asked: float
    words_earlier: float
    words_next: float
    words_of_session: float
    # The share of the query's weight that the turn and its neighbours hold between them.
    covered: float
    # The weight of the query's terms of which the turn has only another form, with the same first letters.
    other_forms: float
    by_named_speaker: float
    in_period: float
    # The query asks when, and the turn names a time.
    says_when: float
    asks: float
    first_person: float
    has_detail: float
    opens_session: float
    # Similarities in meaning, of the same turns as the BM25 scores.
    meaning: float = 0
    meaning_asked: float = 0
    meaning_earlier: float = 0
    meaning_next: float = 0
    meaning_of_session: float = 0


# The weight of each feature, without an embedding model and with one.
_BY_WORDS = Features(0.8, 1.4, 0.6, 0.3, 2.4, 5.5, 2.0, 2.5, 6.0, 1.8, -0.4, 0.4, 0.6, 0.7)
_WITH_MEANING = Features(0.1, 0.2, 0, 0, 2.0, 5.2, 1.5, 2.7, 5.7, 1.9, -0.4, 0.4, 0.6, 0.9, 4.3, 2.1, 1.8, 1.1, 1.5)


class TurnQuery(NamedTuple):
    text: str
    # The weights of the query's terms, except for those that name a speaker or the period.
    weights: Mapping[str, float]
    # The terms in `weights` that no turn holds.
    absent: frozenset[str]
    # The speakers that the query names, in its order.
    speakers: tuple[str, ...]
    period: Period | None


class RankedTurn(NamedTuple):
    turn: TurnRow
    score: float
    features: Features


def rank(query: TurnQuery, turns: Iterable[TurnRow], similarity: Mapping[int, float] | None) -> list[RankedTurn]:
    """Score turns and sort them best first. Of turns with equal scores, the newest comes first."""
    by_position = {(turn.file, turn.place): turn for turn in turns}
    needles = {f" {term} ": weight for term, weight in query.weights.items() if term not in query.absent}
    stems = [
        (f" {term} ", f" {term[:_STEM_LETTERS]}", weight) for term, weight in query.weights.items() if len(term) > 3
    ]
    words, covered = _match_terms(by_position, needles)
    meaning = {position: (similarity or {}).get(turn.n, 0.0) for position, turn in by_position.items()}
    session_words, session_meaning = _best_per_session(words), _best_per_session(meaning)
    best = max(words.values(), default=0) or 1
    total = sum(needles.values()) or 1
    asks_when = bool(_ASKS_WHEN.match(query.text))
    feature_weights = _BY_WORDS if similarity is None else _WITH_MEANING
    ranked = []
    for position, turn in by_position.items():
        file, place = position
        before, earlier, after = (file, place - 1), (file, place - 2), (file, place + 1)
        is_answer = before in by_position and by_position[before].traits & traits.ASKS
        features = Features(
            words=words[position] / best,
            words_asked=words[before] / best if is_answer else 0,
            words_earlier=words.get(earlier, 0) / best,
            words_next=words.get(after, 0) / best,
            words_of_session=session_words[file] / best,
            covered=sum(needles[needle] * share for needle, share in covered[position].items()) / total,
            other_forms=min(_weight_of_other_forms(turn, stems) / best, 1),
            by_named_speaker=_speaker_match(turn.speaker, query.speakers),
            in_period=query.period.nearness(turn.time) if query.period else 0,
            says_when=asks_when and bool(turn.traits & traits.NAMES_A_TIME),
            asks=bool(turn.traits & traits.ASKS),
            first_person=bool(turn.traits & traits.FIRST_PERSON),
            has_detail=bool(turn.traits & traits.HAS_DETAIL),
            opens_session=place < 2,
            meaning=meaning[position],
            meaning_asked=meaning[before] if is_answer else 0,
            meaning_earlier=meaning.get(earlier, 0),
            meaning_next=meaning.get(after, 0),
            meaning_of_session=session_meaning[file],
        )
        ranked.append(RankedTurn(turn, sum(map(operator.mul, features, feature_weights)), features))
    return sorted(ranked, key=lambda hit: (-hit.score, -hit.turn.time, -hit.turn.n))


def _match_terms(
    turns: Mapping[_Position, TurnRow], needles: Mapping[str, float]
) -> tuple[dict[_Position, float], dict[_Position, dict[str, float]]]:
    """Each turn's BM25 score, and how much each term counts for a turn because it is in or near that turn."""
    scores = {}
    covered: defaultdict[_Position, dict[str, float]] = defaultdict(dict)
    for (file, place), turn in turns.items():
        counts = [(needle, count) for needle in needles if (count := turn.terms.count(needle))]
        scores[file, place] = sum(needles[needle] * frequency_factor(count, turn.size) for needle, count in counts)
        for needle, _ in counts:
            for offset, share in _SHARE_BY_OFFSET.items():
                shares = covered[file, place - offset]
                shares[needle] = max(shares.get(needle, 0), share)
    return scores, covered


def _best_per_session(scores: Mapping[_Position, float]) -> dict[str, float]:
    best: defaultdict[str, float] = defaultdict(float)
    for (file, _), score in scores.items():
        if score > best[file]:
            best[file] = score
    return best


def _weight_of_other_forms(turn: TurnRow, stems: list[tuple[str, str, float]]) -> float:
    return sum(weight for term, stem, weight in stems if stem in turn.terms and term not in turn.terms)


def _speaker_match(speaker: str, named: tuple[str, ...]) -> float:
    """1 if the speaker's name has every name in the query, 0.6 if it has the first (the likeliest speaker), else 0."""
    terms = speaker.split()
    if not named or named[0] not in terms:
        return 0
    return 1 if all(term in terms for term in named) else 0.6


def spread_over_sessions(ranked: Iterable[RankedTurn]) -> list[RankedTurn]:
    """Sort again with a penalty for each better turn of the same session, since answers often span sessions."""
    seen: Counter[str] = Counter()
    lowered = []
    for turn, score, features in ranked:
        lowered.append(RankedTurn(turn, score - _PENALTY_PER_TURN * min(seen[turn.file], 10), features))
        seen[turn.file] += 1
    return sorted(lowered, key=lambda hit: -hit.score)
