"""Ranking the turns of conversations. A turn alone says little, so it is judged with those around it.

The weights were fitted on LoCoMo's conversations. `docs/performance.md` says how well they carry over.
"""

import itertools
import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lored.index.passages import Sketch
from lored.index.traits import Trait
from lored.model.periods import Period
from lored.recall.search import saturated

# How much a term counts for a turn if it is in the one so many places away. An answer follows its question.
_REACH = {0: 1.0, -1: 0.8, 1: 0.6, -2: 0.6, 2: 0.4, -3: 0.3, -4: 0.3}
# The turns that may be good because of one that matches.
AROUND = (-2, -1, 1, 2, 3)
_STEM_LETTERS = 5
_PER_EARLIER_TURN = 0.12
_ASKS_WHEN = re.compile(r"(?i)\W*(?:when|how long|(?:in |on )?(?:what|which) (?:year|month|day|date|week))\b")


class Signs(NamedTuple):
    """What speaks for a turn, each from 0 to about 1."""

    words: float
    # The same for the question that it answers, for its speaker's turn before, and for the next turn.
    words_asked: float
    words_earlier: float
    words_next: float
    words_of_session: float
    # The share of the query that it and its neighbours hold between them, and that it holds in another form.
    covered: float
    akin: float
    by_the_one_named: float
    in_the_period: float
    says_when: float
    asks: float
    of_oneself: float
    particular: float
    opens: float
    meaning: float = 0
    meaning_asked: float = 0
    meaning_earlier: float = 0
    meaning_next: float = 0
    meaning_of_session: float = 0


BY_WORDS = Signs(0.8, 1.4, 0.6, 0.3, 2.4, 5.5, 2.0, 2.5, 6.0, 1.8, -0.4, 0.4, 0.6, 0.7)
WITH_MEANING = Signs(0.1, 0.2, 0, 0, 2.0, 5.2, 1.5, 2.7, 5.7, 1.9, -0.4, 0.4, 0.6, 0.9, 4.3, 2.1, 1.8, 1.1, 1.5)


class Question(NamedTuple):
    text: str
    # Its terms, but for those that name a speaker or the period. One that no turn holds has a weight too.
    weights: Mapping[str, float]
    absent: frozenset[str]
    # In the order in which it names them.
    speakers: tuple[str, ...]
    period: Period | None


class Ranked(NamedTuple):
    turn: Sketch
    score: float
    signs: Signs


def rank(question: Question, turns: Iterable[Sketch], similarity: Mapping[int, float] | None) -> list[Ranked]:
    """Best first, and of equals the newest."""
    at, weights = {(turn.file, turn.place): turn for turn in turns}, question.weights
    needles = [(f" {term} ", weight) for term, weight in weights.items() if term not in question.absent]
    counts = {key: [turn.terms.count(needle) for needle, _ in needles] for key, turn in at.items()}
    words = {
        key: sum(
            weight * saturated(count, at[key].size) for (_, weight), count in zip(needles, its, strict=True) if count
        )
        for key, its in counts.items()
    }
    best, total = max(words.values(), default=0) or 1, sum(weight for _, weight in needles) or 1
    near = {key: (similarity or {}).get(turn.n, 0.0) for key, turn in at.items()}
    of_session, covered = (
        defaultdict[str, tuple[float, float]](lambda: (0, 0)),
        defaultdict[object, dict[int, float]](dict),
    )
    for (file, place), its in counts.items():
        of_session[file] = max(of_session[file][0], words[file, place]), max(of_session[file][1], near[file, place])
        for number in (number for number, count in enumerate(its) if count):
            for distance, share in _REACH.items():
                shares = covered[file, place - distance]
                shares[number] = max(shares.get(number, 0), share)
    stems = [(f" {term} ", f" {term[:_STEM_LETTERS]}", weight) for term, weight in weights.items() if len(term) > 3]
    asks_when, ranked = bool(_ASKS_WHEN.match(question.text)), []
    for key, turn in at.items():
        file, place = key
        before, earlier, after = (file, place - 1), (file, place - 2), (file, place + 1)
        answers = before in at and bool(at[before].traits & _ASKS)
        signs = Signs(
            words[key] / best,
            answers and words[before] / best,
            words.get(earlier, 0) / best,
            words.get(after, 0) / best,
            of_session[file][0] / best,
            sum(needles[number][1] * share for number, share in covered[key].items()) / total,
            min(sum(weight for term, stem, weight in stems if stem in turn.terms and term not in turn.terms) / best, 1),
            _is_named(turn.speaker, question.speakers),
            question.period.nearness(turn.time) if question.period else 0,
            asks_when and bool(turn.traits & _NAMES_A_TIME),
            bool(turn.traits & _ASKS),
            bool(turn.traits & _OF_ONESELF),
            bool(turn.traits & _PARTICULAR),
            place < 2,
            near[key],
            answers and near[before],
            near.get(earlier, 0),
            near.get(after, 0),
            of_session[file][1],
        )
        ranked.append(
            Ranked(turn, sum(map(operator.mul, signs, BY_WORDS if similarity is None else WITH_MEANING)), signs)
        )
    return sorted(ranked, key=lambda its: (-its.score, -its.turn.time, -its.turn.n))


def varied(ranked: Iterable[Ranked]) -> list[Ranked]:
    """Each further turn of one session counts for a little less, since an answer is often spread over several."""
    earlier = defaultdict[str, Iterator[int]](itertools.count)
    lowered = [
        its._replace(score=its.score - _PER_EARLIER_TURN * min(next(earlier[its.turn.file]), 10)) for its in ranked
    ]
    return sorted(lowered, key=lambda its: -its.score)


def _is_named(speaker: str, named: tuple[str, ...]) -> float:
    """Of two who are named, the first is more often the one who said it."""
    own = speaker.split()
    return 0 if not (named and named[0] in own) else 1 if all(term in own for term in named) else 0.6


# As plain numbers, which are many times faster.
_ASKS, _NAMES_A_TIME, _OF_ONESELF, _PARTICULAR = map(int, Trait)
