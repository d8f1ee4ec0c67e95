"""Dead ends: commits that were reverted and not made again, and whether a prompt sets out to repeat one."""

import functools
import math
import re
from typing import NamedTuple

from lored.episodes.episode import Episode, Revert
from lored.episodes.index import REVERT
from lored.episodes.matching import Query
from lored.episodes.visibility import VisibleEpisodes
from lored.index.terms import terms_of
from lored.recall.words import GRAMMAR, informativeness

_CANDIDATES = 4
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
    """The reverts after which the work was not done again."""
    reverts = visible.read(visible.index.newest_first(visible.numbers(REVERT)))
    return [DeadEnd(episode, episode.revert) for _, episode in reverts if episode.revert and visible.revert_of(episode)]


def dead_end_for(visible: VisibleEpisodes, query: Query, text: str) -> DeadEnd | None:
    """The dead end, if any, whose subject a part of a text mostly repeats."""
    index = visible.index
    rows = index.matching(visible.numbers(REVERT), query.weights, _CANDIDATES)
    if not rows:
        return None
    sentences = [terms for sentence in _SENTENCE_END.split(text) if (terms := set(terms_of(sentence)))]
    parts = [set().union(*sentences[start : start + _SENTENCES]) for start in range(len(sentences))]
    groups, size = visible.numbers(), visible.size() + _PRIOR_SIZE

    @functools.cache
    def weight(word: tuple[str, ...]) -> float:
        holders = min(max(index.frequency(groups, word[-1]), 1), size)
        return informativeness(word[-1]) * math.log(size / holders) / math.log(size)

    def share_of(revert: Revert) -> float:
        words = _words_of(revert.attempt)
        repeated = [shared for part in parts if len(shared := [word for word in words if _is_in(word, part)]) > 1]
        shared_weight = max((sum(map(weight, shared)) for shared in repeated), default=0)
        return shared_weight / sum(map(weight, words)) if shared_weight >= _SHARED_WEIGHT else 0

    best, best_share = None, _SHARE_OF_SUBJECT
    for _, episode in visible.read(rows):
        if episode.revert and (share := share_of(episode.revert)) >= best_share and visible.revert_of(episode):
            best, best_share = DeadEnd(episode, episode.revert), share
    return best


@functools.lru_cache(maxsize=1_000)
def _words_of(subject: str) -> frozenset[tuple[str, ...]]:
    """Each word as its terms, the last of which is the whole word. So `SessionDelegate` is one word, and not three."""
    words = (tuple(terms_of(word)) for word in _WORD_BREAK.split(_LABELS.sub("", subject)))
    return frozenset(word for word in words if word and word[-1] not in GRAMMAR)


def _is_in(word: tuple[str, ...], terms: set[str]) -> bool:
    *parts, whole = word
    return whole in terms or (bool(parts) and terms.issuperset(parts))
