"""The `recall` operation: one ranking over memories, documents, facts and what was said in sessions."""

import os
import re
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import bounded
from lored.index.claims import has_claims
from lored.index.index import Index
from lored.index.meaning.service import Meaning
from lored.index.passages import PassageIndex, PassageSelection
from lored.index.rows import Row, Rows
from lored.index.selection import Selection
from lored.memories.reading import Filters, selection_for, source_of, status_of
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Kind, Memory, short_id
from lored.model.passages import PASSAGE
from lored.model.periods import Period, period_in
from lored.model.stores import DEVICE
from lored.model.times import parse_moment
from lored.recall import passages
from lored.recall.facts import FACT, FactMatches, facts_for_search, today
from lored.recall.injection import remarks_on
from lored.recall.passages import TurnHit
from lored.recall.scoring import LEAST_SIMILARITY, SCORE_FACTORS, Scale, choose_hits
from lored.recall.search import (
    TermWeights,
    content_terms,
    find_literally,
    find_matches,
    nearest_memories_request,
    score_of,
    search_terms,
    snippet,
    weigh_terms,
)
from lored.recall.visibility import visible_claims, visible_passages
from lored.runtime.pacing import Pacer
from lored.search.past import Past, contains
from lored.transcripts.archive import Archive

_MOST_AS_OF = 200
_MEANING_SECONDS = 2.0
_MOST_BY_MEANING = 200
_LINE = re.compile(r"^[^#]*:\d+$")


class Recall(Filters, frozen=True, kw_only=True):
    kind: Annotated[
        Literal[Kind, "passage", "fact"] | None,
        Meta(description="Only this kind. A passage is of a document or session."),
    ] = None
    query: Annotated[str, Meta(description="Words, identifiers or an error. Without one, it lists.")] = ""
    about: Annotated[str | None, Meta(description="List what governs or concerns this entity or file.")] = None
    pinned: bool = False
    limit: Annotated[int, Meta(ge=1, le=10_000, description="Default: 10.")] = 10
    literal: Annotated[bool, Meta(description="Match the query as a substring.")] = False
    as_of: Annotated[str | None, Meta(description="A date: memories as they stood then.")] = None


class Hit(Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    store: str
    scope: str
    key: str
    title: str
    snippet: str
    score: float
    source: Annotated[str, Meta(description="A memory's store and address, or a passage's transcript and `#ID`.")]
    tags: tuple[str, ...]
    status: str
    updated: datetime
    remarks: Annotated[list[str], Meta(description="Such as pinned, blocked or overdue.")] = []


class Hits(Struct, frozen=True):
    hits: list[Hit]
    doubt: Annotated[str | None, Meta(description="Why the hits may well not answer the query.")] = None


class _Query(NamedTuple):
    request: Recall
    selection: Selection
    moment: datetime
    # Empty if it is to be matched as a substring.
    terms: list[str]
    period: Period | None
    # With `as_of`. The selection is then only of what has not changed since.
    past: Past | None

    @property
    def substring(self) -> str:
        return self.request.query if self.request.literal else self.request.query.strip()


class _Turns(NamedTuple):
    said: Sequence[TurnHit] = ()
    weighed: TermWeights = TermWeights({}, {}, 0)
    doubt: str | None = None


async def recall(call: Call, request: Recall) -> Hits:
    moment, terms = call.caller.now, search_terms(request.query, literal=request.literal)
    selection = replace(selection_for(call, request, request.kind), hide_shadowed=not request.all)
    past, zone = None, call.caller.zone
    if request.as_of:
        moment = parse_moment(request.as_of, moment, zone, end_of_day=True)
        past = Past(call.caller, selection, moment)
        selection = past.unchanged()
    query = _Query(request, selection, moment, terms, period_in(request.query, moment, zone) if terms else None, past)
    turns, related = await _turns(call, query), await _facts(call, query)
    rows, similarity, scale = await _memories(call, query, turns.weighed, related)
    scored, pacer = list[tuple[float, Memory, Collection[str], str]](), Pacer()
    for row in rows:
        await pacer.yield_if_due()
        memory, held = row.memory(), row.terms.split()
        score = scale.of(held, similarity.get(row.n), row.updated) * row.weight
        if memory.origin:
            scored.append((SCORE_FACTORS[PASSAGE] * score, memory, held, memory.origin))
        else:
            scored.append((score, memory, held, source_of(memory)))
    for memory, held, factor in related.facts:
        scored.append((SCORE_FACTORS[FACT] * factor * scale.of(held), memory, held, source_of(memory)))
    # The turns keep their own order, below what their best would score as a memory.
    best = max(
        (
            scale.of(its.row.terms.split(), its.features and its.features.meaning, its.row.time)
            for its in turns.said[:20]
        ),
        default=0,
    )
    for said in turns.said:
        await pacer.yield_if_due()
        memory = passages.as_memory(passage := said.row.passage(), call.places.aliases)
        scored.append((SCORE_FACTORS["turn"] * best * said.share, memory, said.row.terms.split(), passage.source))
    scored.sort(key=lambda its: -its[0])
    kept = [scored[at] for at in choose_hits([(score, memory) for score, memory, _, _ in scored], request.limit)]
    hits = [
        Hit(
            id=memory.id,
            kind=memory.kind,
            store=memory.store,
            scope=memory.scope,
            key=memory.key,
            title=memory.title,
            snippet=snippet(memory, request.query, [term for term in terms if term in held]),
            score=round(score, 6),
            source=source,
            tags=memory.tags,
            status=status_of(memory, moment),
            updated=memory.updated,
            remarks=remarks_on(memory, moment.astimezone(zone).date()),
        )
        for score, memory, held, source in kept
    ]
    return Hits(hits, turns.doubt if kept and kept[0][1].kind == PASSAGE and not kept[0][1].origin else None)


async def _memories(
    call: Call, query: _Query, others: TermWeights, related: FactMatches
) -> tuple[list[Row], dict[int, float], Scale]:
    """With documents' passages. Also how near each is in meaning, and the scale that every hit is scored on."""
    request, selection, index = query.request, query.selection, call.index
    limit = max(request.limit, _MOST_AS_OF * bool(request.as_of))
    if not (request.archived or request.expired or request.status):
        selection = replace(
            selection, statuses=selection.statuses and (*selection.statuses, PASSAGE), with_passages=True
        )
    if not query.terms:
        return await _literally(index, query, selection, limit), {}, Scale([], [], [], None)
    weighed, next_to = (weigh_terms(index, selection, its) for its in (query.terms, related.neighbours))
    scale = Scale(query.terms, [weighed, others], [next_to], query.period)
    searched = {term: weight for term, weight in scale.weights.items() if term in weighed.weights | next_to.weights}
    rows = [
        its.row
        for its in await find_matches(index, selection, searched, limit, query.period.spans if query.period else ())
    ]
    if query.period and not content_terms(query.period.rest, everyday=False):
        start, end = query.period.spans[0]
        during = replace(selection, since=max(start, selection.since or start), until=min(end, selection.until or end))
        rows += await index.scan(lambda its: its.select(during, limit=limit))
    similarity: dict[int, float] = {}
    close: set[int] = set()
    if call.service(Meaning).is_ready("memories"):
        wanted = min(
            limit * (8 if request.kind or request.tags or request.since or request.until else 2), _MOST_BY_MEANING
        )
        ask = nearest_memories_request(
            index, selection, request.query, wanted, [row.n for row in rows[:_MOST_BY_MEANING]]
        )
        near = await call.service(Meaning).ask(ask, _MEANING_SECONDS)
        index.check_not_replaced(Path(os.fsdecode(ask.folder)))
        if near:
            similarity, scale.with_meaning = near.similarity, True
            close = {n for n, its in similarity.items() if its >= LEAST_SIMILARITY} - {row.n for row in rows}
            rows += index.rows.select(selection, among=list(close))
    if past := query.past:

        def score(row: Row) -> float:
            return score_of(row.terms.split(), scale.weights)

        matches = await index.scan(lambda scanned: past.matches(scanned, rows, close, score, limit))
        return matches.rows, {n: near for n, near in similarity.items() if n not in matches.reworded}, scale
    return list({row.n: row for row in rows}.values()), similarity, scale


async def _literally(index: Index, query: _Query, selection: Selection, limit: int) -> list[Row]:
    past, substring = query.past, query.substring
    # Without a query, a kind or a tag asks for a list. That of the present is made by `listing`.
    is_list = not substring.strip()
    if past is None or (is_list and not (query.request.kind or query.request.tags)):
        return [match.row for match in await find_literally(index, selection, substring, limit)]

    def score(row: Row) -> float:
        return 1.0 if is_list or contains(row, substring) else 0.0

    def find(rows: Rows) -> list[Row]:
        unchanged = rows.select(selection if is_list else replace(selection, literal=substring), limit=limit)
        return past.matches(rows, unchanged, (), score, limit).rows

    return await index.scan(find)


async def _facts(call: Call, query: _Query) -> FactMatches:
    index, request = call.index, query.request
    filtered = (
        request.store,
        request.status,
        request.tags,
        request.archived,
        request.expired,
        request.literal,
        request.since,
        request.until,
    )
    if request.kind not in (None, FACT) or any(filtered) or not has_claims(index.rows.db):
        return FactMatches([], [])
    reach, schema = visible_claims(index.rows, call.caller, request.scope), index.schema
    zone = call.caller.zone
    day = query.moment.astimezone(zone).date()
    days: list[date] = [today(call.caller.now, zone) if day == call.caller.today else day]
    if query.period and not request.as_of:
        start, end = query.period.spans[0]
        moments = (start, (start + end) / 2, end - 1)
        days += [datetime.fromtimestamp(moment, UTC).astimezone(zone).date() for moment in moments]
    return await index.scan(lambda rows: facts_for_search(rows, reach, schema, request.query, days))


async def _turns(call: Call, query: _Query) -> _Turns:
    request, selection, archive, meaning = query.request, query.selection, call.service(Archive), call.service(Meaning)
    if request.kind not in (None, PASSAGE) or request.status or request.tags or request.archived or request.expired:
        return _Turns()
    if request.store not in (None, DEVICE):
        return _Turns()
    directory = call.places.directory

    def span(index: PassageIndex) -> PassageSelection:
        return visible_passages(index, call.caller, selection, directory)

    if not query.terms:
        return _Turns(
            await archive.scan(lambda its: passages.turns_containing(its, span(its), query.substring, request.limit))
            or ()
        )
    ask = (
        await archive.look(lambda its: passages.nearest_turns_request(its, span(its), request.query))
        if meaning.is_ready("passages")
        else None
    )
    near = ask and await meaning.ask(ask, _MEANING_SECONDS)
    numbers = near.similarity if near else ()
    if not (
        pool := await archive.look(
            lambda its: passages.pool_for(its, span(its), request.query, query.period, request.limit, numbers)
        )
    ):
        return _Turns()
    if ask and near:
        near = await meaning.ask(replace(ask, limit=0, also=tuple(its.n for its in pool.turns)), _MEANING_SECONDS)
    similarity = near.similarity if near else None
    said = await archive.look(lambda its: passages.best_turns(its, span(its), pool, similarity, request.limit)) or []
    return _Turns(said, pool.weighed, passages.doubt_about(said, pool.question))


def render_hits(reply: Hits) -> str:
    lines = []
    for hit in reply.hits:
        kind = hit.kind if hit.status == ACTIVE else f"{hit.status} {hit.kind}"
        name = f"{hit.scope}, {hit.title} on {hit.updated.date()}" if hit.kind == PASSAGE else f"{hit.scope}::{hit.key}"
        name = hit.source if hit.kind == FACT or (hit.kind == PASSAGE and _LINE.search(hit.source)) else name
        lines.append(f"{short_id(hit.id)} {', '.join([kind, *hit.remarks])} {name} — {hit.snippet}")
    return (
        bounded([*filter(None, [reply.doubt]), *lines], "\n")
        or "Nothing matches. Try other words, or scope * for every repository."
    )
