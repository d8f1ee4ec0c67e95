"""Dead ends: commits that were reverted and not made again, and whether a prompt sets out to repeat one."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lored.episodes.episode import Episode, Revert
from lored.episodes.index import REVERT, EpisodeRow
from lored.episodes.matching import Query
from lored.episodes.visibility import VisibleEpisodes
from lored.index.terms import terms_of
from lored.recall.words import GRAMMAR, informativeness

_CANDIDATES = 6
# Some sentences in a row must have at least two words of the attempt's subject. Together these must weigh nearly as
# much as a word that only one episode has, and half as much as the subject. A project's everyday words weigh little.
_SENTENCES = 3
_SHARED_WEIGHT = 0.85
_SHARE_OF_SUBJECT = 0.5
# Rarity is computed as if there were this many more episodes, so that a short history's frequencies count for little.
_PRIOR_SIZE = 200
_SENTENCE_END = re.compile(r"\n|(?<=[a-z]{2}[.?!]) ")
_WORD_BREAK = re.compile(r"[\s/]+")
# The parts of a subject that a request would not have: a ticket's number, and a prefix such as `feat(api):`.
_LABELS = re.compile(r"^(?:[A-Z]+-\d+:? |[a-z]+(?:\([^)]*\))?!?: )+|\[[^\]]*\]|#\d+")


class DeadEnd(NamedTuple):
    episode: Episode
    revert: Revert


def newest_dead_ends(visible: VisibleEpisodes) -> list[DeadEnd]:
    return list(_standing(visible, visible.index.newest_first(visible.numbers(REVERT))))


def dead_end_for(visible: VisibleEpisodes, query: Query, text: str) -> DeadEnd | None:
    """The dead end, if any, whose subject a part of a text mostly repeats."""
    index = visible.index
    rows = index.matching(visible.numbers(REVERT), query.weights, _CANDIDATES)
    if not rows:
        return None
    sentences = [terms for sentence in _SENTENCE_END.split(text) if (terms := set(terms_of(sentence)))]
    parts = [set().union(*sentences[start : start + _SENTENCES]) for start in range(len(sentences))]
    groups, size = visible.numbers(), visible.size() + _PRIOR_SIZE

    def weight(word: tuple[str, ...]) -> float:
        holders = min(max(index.frequency(groups, word[-1]), 1), size)
        return informativeness(word[-1]) * math.log(size / holders) / math.log(size)

    best, best_share = None, _SHARE_OF_SUBJECT
    for dead_end in _standing(visible, rows):
        weights = {word: weight(word) for word in _words_of(dead_end.revert.attempt)}
        for part in parts:
            shared = [weights[word] for word in weights if _is_in(word, part)]
            if len(shared) > 1 and sum(shared) >= max(_SHARED_WEIGHT, best_share * sum(weights.values())):
                best, best_share = dead_end, sum(shared) / sum(weights.values())
    return best


def _words_of(subject: str) -> set[tuple[str, ...]]:
    """Each word as its terms, the last of which is the whole word. So `SessionDelegate` is one word, and not three."""
    words = (tuple(terms_of(word)) for word in _WORD_BREAK.split(_LABELS.sub("", subject)))
    return {word for word in words if word and word[-1] not in GRAMMAR}


def _is_in(word: tuple[str, ...], terms: set[str]) -> bool:
    *parts, whole = word
    return whole in terms or (bool(parts) and terms.issuperset(parts))


def _standing(visible: VisibleEpisodes, rows: Iterable[EpisodeRow]) -> Iterator[DeadEnd]:
    """The reverts among some rows after which the work was not done again."""
    for _, episode in visible.read(rows):
        if episode.revert and visible.revert_of(episode):
            yield DeadEnd(episode, episode.revert)
