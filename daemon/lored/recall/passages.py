"""Searching what was said in sessions."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lored.index.meaning.requests import FindNearest
from lored.index.passages import PassageIndex, PassageRow, Sketch, Span
from lored.index.terms import fold
from lored.index.text import Narrowing, label
from lored.model.caller import Provenance
from lored.model.memories import Memory, one_line
from lored.model.passages import Passage, shaped
from lored.model.periods import Period
from lored.model.places import Aliases
from lored.model.stores import DEVICE
from lored.recall.search import Weighed, content_terms, score_of, search_terms, weigh_in, weight_of, widening
from lored.recall.turns import AROUND, Question, Ranked, Signs, rank, varied

_ID = re.compile(rf"([0-9a-f]{{4,20}})(?:@{DEVICE})?")
# So many of the best turns by their words, of those in the period, and of the nearest in meaning are ranked.
_SEEDS = 40
_MOST_WITH_NEIGHBOURS = 120
# A turn that has none of the query's words, nor a neighbour that has, must be as near as this.
_LEAST_MEANING = 0.3
_CLEARLY = 0.3


class Pool(NamedTuple):
    """The turns that are worth ranking for a query."""

    question: Question
    weighed: Weighed
    turns: list[Sketch]


class Said(NamedTuple):
    row: PassageRow
    # From 0 to 1, beside the best.
    share: float
    signs: Signs | None = None


def said_literally(index: PassageIndex, span: Span, text: str, limit: int) -> list[Said]:
    rows = (row for row in index.newest_first(span) if fold(text) in fold(row.passage().text))
    return [Said(row, 1) for row in itertools.islice(rows, limit if text.strip() else 0)]


def question_of(index: PassageIndex, span: Span, query: str, period: Period | None) -> tuple[Question, Weighed]:
    terms = content_terms(f"{period.rest} {period.literal}") if period else search_terms(query, literal=False)
    named = index.speakers_among(span, terms)
    speakers, terms = tuple(its for its in terms if its in named), [its for its in terms if its not in named] or terms
    size = sum(count for reach, _, count in index.tallies() if reach in span.reaches)
    weighed = weigh_in(index.text, _within_reach(index, span), size, terms)
    absent = [term for term in terms if term not in weighed.frequencies][:8]
    weights = weighed.weights | {term: weight_of(term, 2, size + 2) for term in absent}
    return Question(query, weights, frozenset(absent), speakers, period), weighed


def nearest_said(index: PassageIndex, span: Span, query: str) -> FindNearest:
    return FindNearest(
        text=query,
        source="passages",
        folder=bytes(index.folder),
        reaches=span.reaches,
        scopes=span.scopes,
        limit=_SEEDS,
    )


def pool_for(
    index: PassageIndex, span: Span, query: str, period: Period | None, limit: int, near: Iterable[int]
) -> Pool:
    question, weighed = question_of(index, span, query, period)
    narrowing = [
        *_within_reach(index, span),
        *([] if span.scopes is None else [[label("scope", its) for its in span.scopes]]),
    ]
    wanted = max(limit, _SEEDS)

    def distinct(numbers: list[int]) -> list[Sketch]:
        """Each text once: "run the tests" is said in every session."""
        turns = {its.terms: its for its in sorted(index.sketches(span, numbers), key=lambda its: (its.time, its.n))}
        return sorted(turns.values(), key=lambda its: (-score_of(its.terms.split(), weighed.weights), -its.time))[
            :wanted
        ]

    seeds, numbers = widening(index.text, weighed.weights, narrowing, wanted, distinct, exact=True), list(near)
    if period:
        spans = [(start, end + 7 * 86_400) for start, end in period.spans]
        numbers += index.text.candidates(weighed.weights, narrowing, _SEEDS, during=spans)[0] if weighed.weights else []
        numbers += [n for start, end in spans for n in index.during(span, start, end, wanted)][: 2 * wanted]
    seeds = list({its.n: its for its in [*seeds, *index.sketches(span, numbers)]}.values())
    places = {(its.file, its.place + distance) for its in seeds[:_MOST_WITH_NEIGHBOURS] for distance in AROUND}
    around = index.sketches_at(span, sorted(places - {(its.file, its.place) for its in seeds}))
    return Pool(question, weighed, seeds + around)


def best_said(
    index: PassageIndex, span: Span, pool: Pool, similarity: Mapping[int, float] | None, limit: int
) -> list[Said]:
    chosen: dict[str, Ranked] = {}
    for its in varied(its for its in rank(pool.question, pool.turns, similarity) if _bears(its.signs)):
        if len(chosen) < limit:
            chosen.setdefault(its.turn.terms, its)
    rows, best = (
        index.whole(span, [its.turn.n for its in chosen.values()]),
        max((its.score for its in chosen.values()), default=0),
    )
    return [
        Said(rows[its.turn.n], math.exp((its.score - best) / 8), its.signs)
        for its in chosen.values()
        if its.turn.n in rows
    ]


def _bears(signs: Signs) -> bool:
    return bool(signs.words or signs.covered or signs.in_the_period >= 0.3 or signs.meaning >= _LEAST_MEANING)


def doubt_about(said: Sequence[Said], question: Question) -> str | None:
    """Why the best turns may well not answer the question."""
    signs = [its.signs for its in said if its.signs]
    if not signs or not question.weights:
        return None
    present = sum(weight for term, weight in question.weights.items() if term not in question.absent)
    if (
        max(its.covered for its in signs) * present < 0.3 * sum(question.weights.values())
        and max(its.meaning for its in signs) < 0.45
    ):
        return "Nothing matches more than a small part of the query."
    own, others = (
        max(
            (its.covered + its.words + 2 * its.meaning for its in signs if bool(its.by_the_one_named) == named),
            default=0,
        )
        for named in (True, False)
    )
    if len(question.speakers) == 1 and others > own + _CLEARLY:
        return "What matches best was said by someone other than the query names."
    return None


def _within_reach(index: PassageIndex, span: Span) -> Narrowing:
    everything = all(reach in span.reaches for reach, _, _ in index.tallies())
    return [] if everything else [[label("reach", reach) for reach in span.reaches]]


def at_address(index: PassageIndex, span: Span, address: str) -> PassageRow | None:
    id_ = _ID.fullmatch(address.strip().lower())
    found = index.with_id_starting(span, id_[1], 2) if id_ else []
    return found[0] if len(found) == 1 else None


def as_memory(passage: Passage, aliases: Aliases) -> Memory:
    return shaped(
        id=passage.id,
        store=DEVICE,
        namespace=passage.namespace,
        scope=aliases.current(passage.scope),
        key=passage.source.rpartition("#")[2],
        title=one_line(f"{passage.speaker} in {passage.host}" if passage.host else passage.speaker),
        text=passage.text,
        time=passage.time,
        written_in=passage.written_in,
        provenance=Provenance(kind=passage.speaker, host=passage.host, session=passage.session),
    )
