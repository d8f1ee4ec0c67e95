"""Searching what was said in sessions, and ranking it together with memories."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lored.index.passages import PassageIndex, PassageRow, Span
from lored.index.terms import fold
from lored.index.text import label
from lored.model.caller import Provenance
from lored.model.memories import Memory, one_line
from lored.model.passages import Passage, shaped
from lored.model.places import Aliases
from lored.model.stores import DEVICE
from lored.recall.search import Weighed, score_of, search_terms, weigh_in, weight_of, widening

# Somebody chose to keep a memory, so anything else has to match better to come before it.
AGAINST_A_MEMORY = {"fact": 0.9, "passage": 0.8, "turn": 0.6}
_ID = re.compile(rf"([0-9a-f]{{4,20}})(?:@{DEVICE})?")


class Said(NamedTuple):
    rows: list[PassageRow]
    weighed: Weighed


def find_said(index: PassageIndex, span: Span, query: str, limit: int, *, literal: bool) -> Said:
    """The best passages, each text once: "run the tests" is said in every session."""
    tallies = index.tallies()
    size = sum(count for reach, _, count in tallies if reach in span.reaches)
    if not (terms := search_terms(query, literal=literal)):
        wanted = fold(query if literal else query.strip())
        rows = (row for row in index.newest_first(span) if wanted in fold(row.passage().text))
        return Said(list(itertools.islice(rows, limit if wanted.strip() else 0)), Weighed({}, {}, size))

    everything = all(reach in span.reaches for reach, _, _ in tallies)
    within_reach = [] if everything else [[label("reach", reach) for reach in span.reaches]]
    weighed = weigh_in(index.text, within_reach, size, terms)

    def best_of(numbers: list[int]) -> list[PassageRow]:
        distinct = {row.terms: row for row in sorted(index.among(span, numbers), key=lambda row: row.time)}
        return sorted(distinct.values(), key=lambda row: (-score_of(row.terms.split(), weighed.weights), -row.time))[
            :limit
        ]

    in_scope = [] if span.scopes is None else [[label("scope", scope) for scope in span.scopes]]
    return Said(widening(index.text, weighed.weights, [*within_reach, *in_scope], limit, best_of, exact=True), weighed)


def common_weights(indexes: Sequence[Weighed], also: Iterable[str]) -> dict[str, float]:
    """Weights over several indexes, since a score under one's own weights says nothing beside another's."""
    size = sum(its.size for its in indexes) + 1
    terms = {*also, *(term for its in indexes for term in its.weights)}
    return {term: weight_of(term, sum(its.frequencies.get(term, 0) for its in indexes) or 1, size) for term in terms}


def passage_score(row: PassageRow, weights: dict[str, float]) -> float:
    return round(AGAINST_A_MEMORY["turn"] * (score_of(row.terms.split(), weights) if weights else 1), 6)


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
        provenance=Provenance(kind=passage.speaker, host=passage.host, session=passage.session),
    )
