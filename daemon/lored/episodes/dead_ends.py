"""Dead ends: commits that were reverted and not made again, and whether a prompt sets out to repeat one."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lored.episodes.episode import Episode, Revert
from lored.episodes.index import REVERT, EpisodeRow
from lored.episodes.matching import Query
from lored.episodes.visibility import VisibleEpisodes, filters_for
from lored.index.terms import query_terms
from lored.index.text import label
from lored.recall.search import abridge
from lored.recall.words import GRAMMAR, informativeness

_CANDIDATES = 6
# A sentence must share this much with the attempt's subject, counted in rare words, and this share of the subject.
_SHARED_WEIGHT = 1.4
_SHARE_OF_SUBJECT = 0.5
# Rarity is computed as if there were this many more episodes, so that a short history's frequencies count for little.
_PRIOR_SIZE = 200
_SENTENCE_END = re.compile(r"\n|(?<=[a-z]{2}[.?!]) ")
# The parts of a subject that a request would not have: a ticket's number, and a prefix such as `feat(api):`.
_LABELS = re.compile(r"^(?:\[[^\]]*\] ?|[A-Z]+-\d+:? |[a-z]+(?:\([^)]*\))?!?: )+")


class DeadEnd(NamedTuple):
    episode: Episode
    revert: Revert


def newest_dead_ends(visible: VisibleEpisodes) -> list[DeadEnd]:
    return list(_standing(visible, visible.index.reverts(visible.numbers)))


def dead_end_for(visible: VisibleEpisodes, query: Query, text: str) -> DeadEnd | None:
    """The dead end, if any, whose subject one sentence of a text mostly repeats."""
    if not query.weights:
        return None
    index = visible.index
    filters = [*filters_for(visible.groups), [label("kind", REVERT)]]
    numbers, _ = index.text.candidates(query.weights, filters, _CANDIDATES)
    if not numbers:
        return None
    sentences = [set(query_terms(sentence)) for sentence in set(_SENTENCE_END.split(abridge(text)))]
    frequencies = query.terms.frequencies
    size = query.terms.size + _PRIOR_SIZE

    def weight(term: str) -> float:
        # A term that the text lacks has not been counted, and is taken to be fairly rare.
        holders = frequencies.get(term, math.sqrt(size) / 2)
        return informativeness(term) * math.sqrt(math.log(size / holders) / math.log(size))

    def share(dead_end: DeadEnd) -> float:
        subject = set(query_terms(_LABELS.sub("", dead_end.revert.attempt))) - GRAMMAR
        shared = max(sum(map(weight, subject & sentence)) for sentence in sentences)
        return shared / sum(map(weight, subject)) if shared >= _SHARED_WEIGHT else 0

    best = max(_standing(visible, index.by_number(visible.numbers, numbers)), key=share, default=None)
    return best if best and share(best) >= _SHARE_OF_SUBJECT else None


def _standing(visible: VisibleEpisodes, rows: Iterable[EpisodeRow]) -> Iterator[DeadEnd]:
    """The reverts among some rows after which the work was not done again."""
    for _, episode in visible.read(rows):
        if episode.revert and visible.index.last_on_topic(visible.numbers, episode.topic) == episode:
            yield DeadEnd(episode, episode.revert)
