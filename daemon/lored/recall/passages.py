"""Searching the turns of recorded sessions."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lored.index.meaning.requests import FindNearest
from lored.index.passages import PassageIndex, PassageRow, PassageSelection, TurnRow
from lored.index.terms import fold
from lored.index.text import LabelFilters, label
from lored.model.caller import Provenance
from lored.model.memories import Memory, one_line
from lored.model.passages import Passage, wrap_as_memory
from lored.model.periods import Period
from lored.model.places import Aliases
from lored.model.stores import DEVICE
from lored.recall.search import (
    TermWeights,
    content_terms,
    score_of,
    search_terms,
    search_until_enough,
    weigh_terms_in,
    weight_of,
)
from lored.recall.turns import NEIGHBOUR_OFFSETS, Features, RankedTurn, TurnQuery, rank, spread_over_sessions

_ID = re.compile(rf"([0-9a-f]{{4,20}})(?:@{DEVICE})?")
# Ranking starts from "seeds": about this many turns from each of three sources, which are the best matches by words,
# the query's period, and the nearest in meaning. The turns around the first `_MAX_WITH_NEIGHBOURS` seeds are added.
_SEEDS = 40
_MAX_WITH_NEIGHBOURS = 120
# The similarity in meaning that a turn needs if neither it nor a neighbour has any of the query's words.
_MIN_SIMILARITY = 0.3
# The result gets a warning if another speaker's turns match this much better than those of the speaker in the query.
_SPEAKER_MARGIN = 0.3


class TurnPool(NamedTuple):
    """The turns that are worth ranking for a query."""

    question: TurnQuery
    weighed: TermWeights
    turns: list[TurnRow]


class TurnHit(NamedTuple):
    row: PassageRow
    # The turn's score relative to the best turn's, from 0 to 1.
    share: float
    features: Features | None = None


def turns_containing(index: PassageIndex, selection: PassageSelection, text: str, limit: int) -> list[TurnHit]:
    """The newest turns that contain a text, in any letter case."""
    rows = (row for row in index.newest_first(selection) if fold(text) in fold(row.passage().text))
    return [TurnHit(row, 1) for row in itertools.islice(rows, limit if text.strip() else 0)]


def _parse_query(
    index: PassageIndex, selection: PassageSelection, query: str, period: Period | None
) -> tuple[TurnQuery, TermWeights]:
    terms = content_terms(f"{period.rest} {period.literal}") if period else search_terms(query, literal=False)
    names = index.speakers_among(selection, terms)
    speakers = tuple(term for term in terms if term in names)
    terms = [term for term in terms if term not in names] or terms
    size = sum(count for reach, _, count in index.tallies() if reach in selection.reaches)
    weighed = weigh_terms_in(index.text, _reach_filters(index, selection), size, terms)
    absent = [term for term in terms if term not in weighed.frequencies][:8]
    weights = weighed.weights | {term: weight_of(term, 2, size + 2) for term in absent}
    return TurnQuery(query, weights, frozenset(absent), speakers, period), weighed


def nearest_turns_request(index: PassageIndex, selection: PassageSelection, query: str) -> FindNearest:
    """A request to the embedder for the turns that are nearest to a query in meaning."""
    return FindNearest(
        text=query,
        source="passages",
        folder=bytes(index.folder),
        reaches=selection.reaches,
        scopes=selection.scopes,
        limit=_SEEDS,
    )


def pool_for(
    index: PassageIndex, selection: PassageSelection, query: str, period: Period | None, limit: int, near: Iterable[int]
) -> TurnPool:
    """Collect the turns to rank. `near` has the row numbers of the turns that the embedder found."""
    question, weighed = _parse_query(index, selection, query, period)
    filters = list(_reach_filters(index, selection))
    if selection.scopes is not None:
        filters.append([label("scope", scope) for scope in selection.scopes])
    wanted = max(limit, _SEEDS)

    def best_distinct(numbers: list[int]) -> list[TurnRow]:
        """The best of these turns. Only the newest copy of a text counts: "run the tests" is in every session."""
        oldest_first = sorted(index.turns_by_number(selection, numbers), key=lambda turn: (turn.time, turn.n))
        turns = {turn.terms: turn for turn in oldest_first}.values()
        return sorted(turns, key=lambda turn: (-score_of(turn.terms.split(), weighed.weights), -turn.time))[:wanted]

    seeds = search_until_enough(index.text, weighed.weights, filters, wanted, best_distinct, exact=True)
    numbers = list(near)
    if period:
        spans = [(start, end + 7 * 86_400) for start, end in period.spans]
        if weighed.weights:
            numbers += index.text.candidates(weighed.weights, filters, _SEEDS, during=spans)[0]
        numbers += [n for start, end in spans for n in index.during(selection, start, end, wanted)][: 2 * wanted]
    seeds = list({turn.n: turn for turn in seeds + index.turns_by_number(selection, numbers)}.values())
    places = {(turn.file, turn.place + offset) for turn in seeds[:_MAX_WITH_NEIGHBOURS] for offset in NEIGHBOUR_OFFSETS}
    neighbours = index.turns_at(selection, sorted(places - {(turn.file, turn.place) for turn in seeds}))
    return TurnPool(question, weighed, seeds + neighbours)


def best_turns(
    index: PassageIndex, selection: PassageSelection, pool: TurnPool, similarity: Mapping[int, float] | None, limit: int
) -> list[TurnHit]:
    """Rank a pool, and read its best turns in full. Each text is returned only once."""
    relevant = (hit for hit in rank(pool.question, pool.turns, similarity) if _is_relevant(hit.features))
    by_terms: dict[str, RankedTurn] = {}
    for hit in spread_over_sessions(relevant):
        if len(by_terms) < limit:
            by_terms.setdefault(hit.turn.terms, hit)
    hits = by_terms.values()
    rows = index.rows_by_number(selection, [hit.turn.n for hit in hits])
    best = max((hit.score for hit in hits), default=0)
    return [
        TurnHit(rows[turn.n], math.exp((score - best) / 8), features)
        for turn, score, features in hits
        if turn.n in rows
    ]


def _is_relevant(features: Features) -> bool:
    return bool(features.words or features.covered or features.in_period >= 0.3 or features.meaning >= _MIN_SIMILARITY)


def doubt_about(turns: Sequence[TurnHit], question: TurnQuery) -> str | None:
    """A warning if the best turns probably do not answer the question."""
    hits = [turn.features for turn in turns if turn.features]
    if not hits or not question.weights:
        return None
    present_weight = sum(weight for term, weight in question.weights.items() if term not in question.absent)
    matched_weight = max(hit.covered for hit in hits) * present_weight
    if matched_weight < 0.3 * sum(question.weights.values()) and max(hit.meaning for hit in hits) < 0.45:
        return "Nothing matches more than a small part of the query."
    by_named = _best_match(hit for hit in hits if hit.by_named_speaker)
    by_others = _best_match(hit for hit in hits if not hit.by_named_speaker)
    if len(question.speakers) == 1 and by_others > by_named + _SPEAKER_MARGIN:
        return "What matches best was said by someone other than the query names."
    return None


def _best_match(hits: Iterable[Features]) -> float:
    return max((hit.covered + hit.words + 2 * hit.meaning for hit in hits), default=0)


def _reach_filters(index: PassageIndex, selection: PassageSelection) -> LabelFilters:
    everything = all(reach in selection.reaches for reach, _, _ in index.tallies())
    return [] if everything else [[label("reach", reach) for reach in selection.reaches]]


def at_address(index: PassageIndex, selection: PassageSelection, address: str) -> PassageRow | None:
    id_ = _ID.fullmatch(address.strip().lower())
    rows = index.with_id_starting(selection, id_[1], 2) if id_ else []
    return rows[0] if len(rows) == 1 else None


def as_memory(passage: Passage, aliases: Aliases) -> Memory:
    return wrap_as_memory(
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
