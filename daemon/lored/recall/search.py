"""Ranked search: the text index proposes, the rows decide what is visible, and BM25 orders what is left.

Scores are computed here rather than taken from tantivy, so that they depend on the visible memories alone: never on a
namespace that the caller cannot see, and next to not on what is committed yet or on deleted documents.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from lored.index.generation import Generation
from lored.index.meaning.requests import FindNearest
from lored.index.rows import EXPIRED, Row, Rows, Selection
from lored.index.terms import fold, query_terms
from lored.index.text import Narrowing, TextIndex, label
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, one_line, shorten
from lored.recall.words import EVERYDAY, GRAMMAR, telling

T = TypeVar("T")

# A long query keeps its rarest terms: they decide the ranking, and the common ones cost the time.
_MOST_TERMS = 12
_MOST_COUNTED = 16
_QUERY_CHARACTERS = 8_000
_LEAST_CANDIDATES = 16
_MOST_CANDIDATES = 20_000
_MOST_ON_THE_LOOP = 200
_SATURATION = 1.2
_LENGTH_EFFECT = 0.6
# A constant, where BM25 has the store's average, so that no write changes another memory's length factor.
_USUAL_TERMS = 40
_SNIPPET_CHARACTERS = 240


class Match(NamedTuple):
    row: Row
    score: float
    terms: frozenset[str]


class Weighed(NamedTuple):
    weights: dict[str, float]
    # How many visible memories hold each term that was searched for, and how many there are in all.
    frequencies: dict[str, int]
    size: int


def abridge(text: str, characters: int = _QUERY_CHARACTERS) -> str:
    """A long text's start and end, which is where a request or an error usually is."""
    return text if len(text) <= characters else f"{text[: characters // 2]}\n{text[-characters // 2 :]}"


def content_terms(query: str, *, everyday: bool = True) -> list[str]:
    return [term for term in query_terms(abridge(query)) if term not in GRAMMAR and (everyday or term not in EVERYDAY)]


def weigh_terms(index: Generation, selection: Selection, terms: list[str]) -> Weighed:
    return weigh_in(index.text, _within_reach(index.rows, selection), index.rows.size(selection.reaches), terms)


def weigh_in(text: TextIndex, within_reach: Narrowing, size: int, terms: list[str]) -> Weighed:
    rough = {term: count for term in terms if (count := text.rough_frequency(term))}
    # For a restricted caller every term is counted exactly, or hidden memories would decide which are kept.
    counted = sorted(rough, key=lambda term: (rough[term] / (telling(term) or 1), term))
    counted = counted if within_reach else counted[:_MOST_COUNTED]
    frequencies = {term: min(count, size) for term, count in text.frequencies(counted, within_reach).items() if count}
    weights = {term: weight_of(term, count, size) for term, count in frequencies.items()}
    weights = dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_TERMS])
    frequencies |= {term: min(rough[term], size) for term in rough.keys() - counted}
    return Weighed(weights, frequencies, size)


def search(
    index: Generation, selection: Selection, weights: dict[str, float], limit: int, *, exact: bool
) -> list[Match]:
    """With `exact`, it takes the time to find the newest of many memories that match equally well."""
    narrowing = [*_within_reach(index.rows, selection), *_narrowing(index.rows, selection)]
    return widening(
        index.text,
        weights,
        narrowing,
        limit,
        lambda numbers: _best(index.rows, selection, numbers, weights, limit),
        exact=exact,
    )


def widening(
    text: TextIndex,
    weights: dict[str, float],
    narrowing: Narrowing,
    limit: int,
    best_of: Callable[[list[int]], list[T]],
    *,
    exact: bool,
) -> list[T]:
    """Ask the text index for ever more candidates, until enough of them have passed `best_of`."""
    wanted = max(2 * limit, _LEAST_CANDIDATES)
    while weights:
        numbers, more = text.candidates(weights, narrowing, wanted, newest_of_equals=exact)
        if len(best := best_of(numbers)) >= limit or not more or wanted >= _MOST_CANDIDATES:
            return best
        wanted *= 4
    return []


def _best(rows: Rows, selection: Selection, numbers: list[int], weights: dict[str, float], limit: int) -> list[Match]:
    # The sort is stable, so equal scores stay newest first.
    matches = (_scored(row, weights) for row in rows.select(selection, among=numbers))
    return sorted(matches, key=lambda match: -match.score)[:limit]


def holding(index: Generation, selection: Selection, terms: list[str], limit: int) -> list[Row]:
    """A few memories that hold many of these terms. Cheaper than a search, and in no particular order."""
    if not terms:
        return []
    narrowing = [*_within_reach(index.rows, selection), *_narrowing(index.rows, selection)]
    numbers, _ = index.text.candidates({term: telling(term) for term in terms[:_MOST_TERMS]}, narrowing, limit)
    return index.rows.select(selection, among=numbers)


def _within_reach(rows: Rows, selection: Selection) -> Narrowing:
    everything = len(selection.reaches) == len(rows.reaches())
    return [] if everything else [[label("reach", reach) for reach in selection.reaches]]


def weight_of(term: str, holders: int, size: int) -> float:
    return math.log(1 + (size - holders + 0.5) / (holders + 0.5)) * max(telling(term), 0.5)


def _narrowing(rows: Rows, selection: Selection) -> Narrowing:
    """The part of a selection that the text index can apply. The rows apply all of it again."""
    choices = {
        "scope": selection.scopes and rows.written_scopes(selection.scopes),
        "status": selection.statuses and [*selection.statuses, *[ACTIVE] * (EXPIRED in selection.statuses)],
        "kind": selection.kinds,
    }
    narrowing = [[label(facet, value) for value in values] for facet, values in choices.items() if values is not None]
    return narrowing + [[label("tag", fold(tag))] for tag in selection.tags]


def _scored(row: Row, weights: dict[str, float]) -> Match:
    terms = row.terms.split()
    return Match(row, round(score_of(terms, weights) * row.weight, 6), frozenset(terms))


def score_of(terms: list[str], weights: Mapping[str, float]) -> float:
    held = sorted(weights.keys() & terms)
    return round(sum(weights[term] * saturated(terms.count(term), len(terms)) for term in held), 6)


def saturated(count: int, size: int) -> float:
    """What so many occurrences count for, in a text of so many terms."""
    return (
        count * (_SATURATION + 1) / (count + _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * size / _USUAL_TERMS))
    )


def search_terms(query: str, *, literal: bool) -> list[str]:
    """None for a literal query, or one of symbols alone, such as `&&`, which can only be meant as it is."""
    return [] if literal else content_terms(query) or query_terms(abridge(query))


async def find_matches(
    index: Generation,
    selection: Selection,
    weights: dict[str, float],
    limit: int,
    during: Sequence[tuple[float, float]] = (),
) -> list[Match]:
    """Search as a person or an agent asks for it. The best of a period are added to the best of all."""
    narrowing = [*_within_reach(index.rows, selection), *_narrowing(index.rows, selection)]
    if limit > _MOST_ON_THE_LOOP and weights:
        numbers, _ = index.text.candidates(weights, narrowing, _MOST_CANDIDATES)
        return await index.scan(lambda rows: _best(rows, selection, numbers, weights, limit))
    matches = search(index, selection, weights, limit, exact=True)
    if during and weights:
        numbers, _ = index.text.candidates(weights, narrowing, max(limit, _LEAST_CANDIDATES), during=during)
        matches += _best(index.rows, selection, list({*numbers} - {its.row.n for its in matches}), weights, limit)
    return matches


async def find_literally(index: Generation, selection: Selection, text: str, limit: int) -> list[Match]:
    rows = (
        await index.scan(lambda rows: rows.select(replace(selection, literal=text), limit=limit))
        if text.strip()
        else []
    )
    return [Match(row, 1.0, frozenset()) for row in rows]


def nearest(index: Generation, selection: Selection, text: str, limit: int, also: Sequence[int] = ()) -> FindNearest:
    """The question to the embedder. The rows apply the whole selection to its answer."""
    scopes = selection.scopes and tuple(index.rows.written_scopes(selection.scopes))
    statuses = selection.statuses and (*selection.statuses, *[ACTIVE] * (EXPIRED in selection.statuses))
    return FindNearest(
        text=text,
        source="memories",
        folder=bytes(index.folder),
        reaches=selection.reaches,
        scopes=scopes,
        statuses=statuses,
        limit=limit,
        also=tuple(also),
    )


def snippet(memory: Memory, query: str, terms: list[str]) -> str:
    """One line of a memory: all of a short one, and of a long one the part that matches."""
    text = one_line(memory.text)
    if len(text) <= _SNIPPET_CHARACTERS:
        return text
    lowered = text.lower()
    # A stem is the start of its word, but for its last letter.
    cues = [one_line(query).lower(), *(t[: max(len(t) - 1, 3)] for t in sorted(terms, key=telling, reverse=True))]
    position = next((at for cue in cues if (at := lowered.find(cue)) >= 0), 0)
    if position < _SNIPPET_CHARACTERS // 2:
        return shorten(text, _SNIPPET_CHARACTERS)
    start = text.find(" ", position - 60, position) + 1 or position
    return "…" + shorten(text[start:], _SNIPPET_CHARACTERS - 1)
