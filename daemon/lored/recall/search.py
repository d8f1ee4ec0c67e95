"""Ranked search: the text index finds candidates, SQLite keeps those that are selected, and BM25 orders them.

Scores are computed here rather than taken from tantivy, so that they depend on the visible memories alone. A namespace
that the caller cannot see has no effect on them. Uncommitted changes and deleted documents have almost none.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from lored.index.index import Index
from lored.index.meaning.requests import FindNearest
from lored.index.rows import Row, Rows
from lored.index.selection import Selection
from lored.index.terms import fold, query_terms
from lored.index.text import LabelFilters, TextIndex, label
from lored.model.details import DECISION, FIX
from lored.model.memories import Memory, one_line, shorten
from lored.recall.words import EVERYDAY, GRAMMAR, informativeness

T = TypeVar("T")

# Only the rarest terms of a long query are searched for: they decide the ranking, and common terms are slow to search.
_MAX_TERMS = 12
_MAX_COUNTED_TERMS = 16
_QUERY_CHARACTERS = 8_000
_MIN_CANDIDATES = 16
_MAX_CANDIDATES = 20_000
# A search for more results than this reads its rows in a thread.
_MAX_ON_EVENT_LOOP = 200
# BM25's parameters k1 and b.
_SATURATION = 1.2
_LENGTH_EFFECT = 0.6
# Stands in for BM25's average document length. It is constant, so that a write never changes another memory's length
# factor.
_USUAL_TERMS = 40
_SNIPPET_CHARACTERS = 240
_STEPS_CHARACTERS = 400
DECISION_SNIPPET_CHARACTERS = 400


class TermWeights(NamedTuple):
    """The weights of a query's best terms in one index, heaviest first, and the counts that they come from."""

    weights: dict[str, float]
    # How many visible memories hold each term that was searched for, and how many there are in all.
    frequencies: dict[str, int]
    size: int


def abridge(text: str, characters: int = _QUERY_CHARACTERS) -> str:
    """A long text's start and end, which is where a request or an error usually is."""
    return text if len(text) <= characters else f"{text[: characters // 2]}\n{text[-characters // 2 :]}"


def content_terms(query: str, *, everyday: bool = True) -> list[str]:
    return [term for term in query_terms(abridge(query)) if term not in GRAMMAR and (everyday or term not in EVERYDAY)]


def weigh_terms(index: Index, selection: Selection, terms: list[str]) -> TermWeights:
    return weigh_terms_in(index.text, _reach_filters(index.rows, selection), index.rows.size(selection.reaches), terms)


def weigh_terms_in(text: TextIndex, reach_filters: LabelFilters, size: int, terms: list[str]) -> TermWeights:
    """Weigh terms by how few of the `size` visible rows hold them."""
    rough = {term: count for term in terms if (count := text.rough_frequency(term))}
    counted = sorted(rough, key=lambda term: (rough[term] / (informativeness(term) or 1), term))
    # If some rows are hidden from the caller, every term is counted exactly, or those rows would affect the choice.
    counted = counted if reach_filters else counted[:_MAX_COUNTED_TERMS]
    frequencies = {term: min(count, size) for term, count in text.frequencies(counted, reach_filters).items() if count}
    weights = {term: weight_of(term, count, size) for term, count in frequencies.items()}
    weights = dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))[:_MAX_TERMS])
    frequencies |= {term: min(rough[term], size) for term in rough.keys() - counted}
    return TermWeights(weights, frequencies, size)


def search(index: Index, selection: Selection, weights: dict[str, float], limit: int, *, exact: bool) -> list[Row]:
    """The best matches for weighted terms. With `exact`, the newest win a large tie, which takes longer."""
    filters = filters_for(index.rows, selection)
    best_of = functools.partial(_best, index.rows, selection, weights, limit)
    return search_until_enough(index.text, weights, filters, limit, best_of, exact=exact)


def search_until_enough(
    text: TextIndex,
    weights: dict[str, float],
    filters: LabelFilters,
    limit: int,
    best_of: Callable[[list[int]], list[T]],
    *,
    exact: bool,
) -> list[T]:
    """Ask the text index for ever more candidates, until enough of them have passed `best_of`."""
    wanted = max(2 * limit, _MIN_CANDIDATES)
    while weights:
        numbers, more = text.candidates(weights, filters, wanted, newest_of_equals=exact)
        best = best_of(numbers)
        if len(best) >= limit or not more or wanted >= _MAX_CANDIDATES:
            return best
        wanted *= 4
    return []


def _best(rows: Rows, selection: Selection, weights: dict[str, float], limit: int, numbers: list[int]) -> list[Row]:
    matches = rows.select(selection, among=numbers)
    # The sort is stable, so equal scores stay newest first.
    return sorted(matches, key=lambda row: -round(score_of(row.terms.split(), weights) * row.weight, 6))[:limit]


def rows_with_terms(index: Index, selection: Selection, terms: list[str], limit: int) -> list[Row]:
    """A few memories that hold many of these terms. Cheaper than a search, and in no particular order."""
    if not terms:
        return []
    weights = {term: informativeness(term) for term in terms[:_MAX_TERMS]}
    numbers, _ = index.text.candidates(weights, filters_for(index.rows, selection), limit)
    return index.rows.select(selection, among=numbers)


def _reach_filters(rows: Rows, selection: Selection) -> LabelFilters:
    everything = len(selection.reaches) == len(rows.reaches())
    return [] if everything else [[label("reach", reach) for reach in selection.reaches]]


def weight_of(term: str, holders: int, size: int) -> float:
    return math.log(1 + (size - holders + 0.5) / (holders + 0.5)) * max(informativeness(term), 0.5)


def filters_for(rows: Rows, selection: Selection) -> LabelFilters:
    """The part of a selection that the text index can apply. SQLite applies the whole selection afterwards."""
    choices = {
        "scope": selection.scopes and rows.written_scopes(selection.scopes),
        "status": selection.stored_statuses,
        "kind": selection.kinds,
    }
    filters = [[label(facet, value) for value in values] for facet, values in choices.items() if values is not None]
    return [*_reach_filters(rows, selection), *filters, *([label("tag", fold(tag))] for tag in selection.tags)]


def score_of(terms: list[str], weights: Mapping[str, float]) -> float:
    shared = sorted(weights.keys() & terms)
    return round(sum([weights[term] * frequency_factor(terms.count(term), len(terms)) for term in shared]), 6)


@functools.lru_cache(maxsize=1_000)
def frequency_factor(count: int, size: int) -> float:
    """BM25's factor for a term that occurs `count` times in a text of `size` terms."""
    length_factor = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * size / _USUAL_TERMS
    return count * (_SATURATION + 1) / (count + _SATURATION * length_factor)


def search_terms(query: str, *, literal: bool) -> list[str]:
    """The terms to search for. None for a literal query or one such as `&&`: both are matched as substrings."""
    return [] if literal else content_terms(query) or query_terms(abridge(query))


async def find_matches(
    index: Index, selection: Selection, weights: dict[str, float], limit: int, during: Sequence[tuple[float, float]]
) -> list[Row]:
    """The best matches for an explicit search, followed by the best other matches from the periods in `during`."""
    filters = filters_for(index.rows, selection)
    if limit > _MAX_ON_EVENT_LOOP and weights:
        numbers, _ = index.text.candidates(weights, filters, _MAX_CANDIDATES)
        return await index.scan(lambda rows: _best(rows, selection, weights, limit, numbers))
    matches = search(index, selection, weights, limit, exact=True)
    if during and weights:
        numbers, _ = index.text.candidates(weights, filters, max(limit, _MIN_CANDIDATES), during=during)
        matches += _best(index.rows, selection, weights, limit, list({*numbers} - {row.n for row in matches}))
    return matches


def nearest_memories_request(
    index: Index, selection: Selection, text: str, limit: int, also: Sequence[int] = ()
) -> FindNearest:
    """A request to the embedder for the memories nearest to a text. It filters by reach, scope and status only."""
    return FindNearest(
        text=text,
        source="memories",
        folder=bytes(index.folder),
        reaches=selection.reaches,
        scopes=selection.scopes and tuple(index.rows.written_scopes(selection.scopes)),
        statuses=selection.stored_statuses,
        limit=limit,
        also=tuple(also),
    )


def snippet(memory: Memory, query: str, terms: list[str]) -> str:
    """One line of a memory. A fix's text only leads up to its steps, so those follow it."""
    steps = memory.details.steps if memory.kind == FIX else ()
    numbered = " ".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    return f"{_excerpt(memory, query, terms)} {shorten(one_line(numbered), _STEPS_CHARACTERS)}".rstrip()


def summary(memory: Memory) -> str:
    """What stands for a memory in a list: its title, or for a fix the error with the steps that mend it."""
    return snippet(memory, "", []) if memory.kind == FIX else memory.title


def _excerpt(memory: Memory, query: str, terms: list[str]) -> str:
    """One line of a memory's text: all of a short one, and of a long one the part that matches."""
    text = one_line(memory.text)
    if len(text) <= _SNIPPET_CHARACTERS:
        return text
    if memory.standing and memory.kind == DECISION:
        # A decision is shown from its start. Further on are the exceptions, which mislead without the rule.
        return shorten(text, DECISION_SNIPPET_CHARACTERS)
    lowered = text.lower()
    # Stemming can change a term's last letter ("query" becomes "queri"), so that letter is not looked for.
    prefixes = [term[: max(len(term) - 1, 3)] for term in sorted(terms, key=informativeness, reverse=True)]
    positions = map(lowered.find, [one_line(query).lower(), *prefixes])
    position = next((offset for offset in positions if offset >= 0), 0)
    if position < _SNIPPET_CHARACTERS // 2:
        return shorten(text, _SNIPPET_CHARACTERS)
    start = text.find(" ", position - 60, position) + 1 or position
    return "…" + shorten(text[start:], _SNIPPET_CHARACTERS - 1)
