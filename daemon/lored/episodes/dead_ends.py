"""Dead ends: commits that were reverted and not made again, and whether a prompt sets out to repeat one."""

import functools
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lored.episodes.episode import Episode
from lored.episodes.index import REVERT, EpisodeRow
from lored.episodes.matching import Query
from lored.episodes.visibility import VisibleEpisodes
from lored.index.terms import terms_of
from lored.recall.words import GRAMMAR, informativeness

_CANDIDATES = 4
# A text is compared with an attempt's subject a few sentences at a time. They must share at least two words.
_SENTENCES_AT_A_TIME = 3
# What the shared words must weigh. A word that only one episode has weighs 1, and a project's everyday word little.
_SHARED_WEIGHT = 0.85
# They must also have this share of the whole subject's weight.
_SHARE_OF_SUBJECT = 0.5
# Rarity is computed as if there were this many more episodes, so that a short history's frequencies count for little.
_PRIOR_SIZE = 200
_SENTENCE_END = re.compile(r"\n|(?<=[a-z]{2}[.?!]) ")
_WORD_BREAK = re.compile(r"[\s/]+")
# The parts of a subject that a request would not have: a ticket's number, and a prefix such as `feat(api):`.
_LABELS = re.compile(r"^(?:[A-Z]+-\d+:? |[a-z]+(?:\([^)]*\))?!?: )+|\[[^\]]*\]|#\d+")


class DeadEnd(NamedTuple):
    # The revert.
    episode: Episode
    attempt: str
    reason: str


def newest_dead_ends(visible: VisibleEpisodes) -> list[DeadEnd]:
    """One for each revert after which the work was not done again."""
    reverts = _attempts_in(visible, visible.index.newest_first(visible.numbers(REVERT)))
    dead_ends: dict[str, DeadEnd] = {}
    for dead_end in reverts:
        if visible.stands(dead_end.episode, dead_end.attempt):
            dead_ends.setdefault(dead_end.episode.id, dead_end)
    return list(dead_ends.values())


def dead_end_for(visible: VisibleEpisodes, query: Query, text: str) -> DeadEnd | None:
    """The dead end, if any, whose subject a part of a text mostly repeats."""
    index = visible.index
    rows = index.matching(visible.numbers(REVERT), query.weights, _CANDIDATES)
    if not rows:
        return None
    sentences = [terms for sentence in _SENTENCE_END.split(text) if (terms := set(terms_of(sentence)))]
    parts = [set().union(*sentences[start : start + _SENTENCES_AT_A_TIME]) for start in range(len(sentences))]
    groups, size = visible.numbers(), visible.size() + _PRIOR_SIZE

    @functools.cache
    def weight(word: tuple[str, ...]) -> float:
        holders = min(max(index.frequency(groups, word[-1]), 1), size)
        return informativeness(word[-1]) * math.log(size / holders) / math.log(size)

    def share_of(attempt: str) -> float:
        words = _words_of(attempt)
        shared_weight = 0.0
        for part in parts:
            shared = [word for word in words if _is_in(word, part)]
            if len(shared) > 1:
                shared_weight = max(shared_weight, sum(map(weight, shared)))
        return shared_weight / sum(map(weight, words)) if shared_weight >= _SHARED_WEIGHT else 0

    best, best_share = None, _SHARE_OF_SUBJECT
    for dead_end in _attempts_in(visible, rows):
        share = share_of(dead_end.attempt)
        if share >= best_share and visible.stands(dead_end.episode, dead_end.attempt):
            best, best_share = dead_end, share
    return best


def _attempts_in(visible: VisibleEpisodes, rows: Iterable[EpisodeRow]) -> Iterator[DeadEnd]:
    for _, episode in visible.read(rows):
        if revert := episode.revert:
            yield from (DeadEnd(episode, attempt, revert.reason) for attempt in revert.attempts)


@functools.lru_cache(maxsize=1_000)
def _words_of(subject: str) -> frozenset[tuple[str, ...]]:
    """Each word as its terms, the last of which is the whole word. So `SessionDelegate` is one word, and not three."""
    words = (tuple(terms_of(word)) for word in _WORD_BREAK.split(_LABELS.sub("", subject)))
    return frozenset(word for word in words if word and word[-1] not in GRAMMAR)


def _is_in(word: tuple[str, ...], terms: set[str]) -> bool:
    *parts, whole = word
    return whole in terms or (bool(parts) and terms.issuperset(parts))
