"""Ranking episodes for a text, by its words."""

import math
import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lored.episodes.episode import Episode
from lored.episodes.visibility import VisibleEpisodes
from lored.index.terms import terms_of
from lored.recall.search import TermWeights, abridge, frequency_factor, weight_of
from lored.recall.words import GRAMMAR

# A task is a long text with no one key word, so more of its terms count than of a query for memories.
# A hook has time for only half of them.
TERMS_FOR_SEARCH, TERMS_FOR_HOOK = 64, 32
# In a search, a term counts this many times more if it is in the name of a changed file.
_NAME_BONUS = 2
# An episode is about this many times as long as a memory, for which BM25's length factor is set.
_LENGTH_RATIO = 2
# Rarity is computed as if there were this many more episodes, since in a handful of them no term is rare.
_PRIOR_SIZE = 10


class Query(NamedTuple):
    # Every term of the text that some episode holds.
    terms: TermWeights
    # The heaviest of them, each raised if the text repeats it.
    weights: dict[str, float]


class Match(NamedTuple):
    episode: Episode
    score: float
    # With a space before and after each.
    terms: str


def query_for(visible: VisibleEpisodes, text: str, most_terms: int) -> Query:
    counts = Counter(term for term in terms_of(abridge(text)) if term not in GRAMMAR)
    groups, size = visible.numbers(), visible.size()
    frequencies = {term: min(count, size) for term in counts if (count := visible.index.frequency(groups, term))}
    weights = {term: weight_of(term, frequency, size + _PRIOR_SIZE) for term, frequency in frequencies.items()}
    raised = {term: weight * (1 + math.log(counts[term])) for term, weight in weights.items()}
    heaviest = sorted(raised, key=lambda term: (-raised[term], term))[:most_terms]
    return Query(TermWeights(weights, frequencies, size), {term: raised[term] for term in heaviest})


def closest(
    visible: VisibleEpisodes,
    query: Query,
    limit: int,
    *,
    kind: str | None = None,
    during: Sequence[tuple[float, float]] = (),
) -> list[Match]:
    """The episodes that share the most with a query, best first."""
    matches = []
    for row, episode in visible.read(visible.index.matching(visible.numbers(kind), query.weights, limit, during)):
        counts = ((weight, row.terms.count(f" {term} ")) for term, weight in query.weights.items())
        score = sum(weight * frequency_factor(count, row.size // _LENGTH_RATIO) for weight, count in counts if count)
        matches.append(Match(episode, score, row.terms))
    return sorted(matches, key=lambda match: (-match.score, -match.episode.ended.timestamp()))


def best_for_search(
    visible: VisibleEpisodes, query: Query, limit: int, during: Sequence[tuple[float, float]]
) -> list[Match]:
    """Like `closest`, with a bonus for the names of changed files. Work that was committed comes once."""
    matches = []
    for match in closest(visible, query, max(2 * limit, 20), during=during):
        names = {term for path in match.episode.files[:20] for term in name_terms(path)}
        bonus = _NAME_BONUS * sum(query.weights.get(term, 0) for term in names)
        matches.append(match._replace(score=match.score + bonus))
    matches.sort(key=lambda match: -match.score)
    sessions = [match.episode for match in matches if match.episode.session]
    return [match for match in matches if not any(episode.has_made(match.episode) for episode in sessions)][:limit]


def name_terms(path: str) -> set[str]:
    """The terms in a file's name, without its folder and its ending."""
    return set(terms_of(posixpath.splitext(posixpath.basename(path))[0])) - GRAMMAR
