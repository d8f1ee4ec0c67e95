"""Searching for `recall`: one ranking over memories, documents, facts, episodes and the turns of sessions."""

import os
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import bounded
from lored.episodes import lookup
from lored.episodes.lookup import EpisodeHit, EpisodeHits
from lored.index.claims import has_claims
from lored.index.index import Index
from lored.index.meaning.service import Meaning
from lored.index.passages import PassageIndex, PassageSelection
from lored.index.rows import Row, Rows
from lored.index.selection import Selection
from lored.index.terms import fold
from lored.index.upsert import PIN, literal_text
from lored.memories.reading import Filters, selection_for, source_of
from lored.model.details import DECISION
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Kind, Memory, short_id
from lored.model.passages import EPISODE, PASSAGE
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
    find_matches,
    nearest_memories_request,
    score_of,
    search_terms,
    snippet,
    weigh_terms,
)
from lored.recall.standing import Standings
from lored.recall.visibility import visible_claims, visible_passages
from lored.runtime.pacing import Pacer
from lored.search.documents import DocumentHit, rank_documents
from lored.search.past import Past
from lored.search.word_starts import with_word_starts
from lored.transcripts.archive import Archive

_CANDIDATES_FOR_AS_OF = 200
_CANDIDATES_AMONG_DOCUMENTS = 40
_MEANING_SECONDS = 2.0
_MOST_BY_MEANING = 200
_TERMS_OF_A_QUESTION = 12


class Recall(Filters, frozen=True, kw_only=True):
    kind: Annotated[
        Literal[Kind, "passage", "fact", "episode"] | None,
        Meta(description="Only this kind. An episode is past work: a request or a commit, with its files."),
    ] = None
    query: Annotated[str, Meta(description="Words, identifiers or an error. Without one, it lists.")] = ""
    about: Annotated[str | None, Meta(description="List what concerns this entity or file, and a file's past.")] = None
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
    source: Annotated[str, Meta(description="A memory's store and address, a transcript and `#ID`, or `commit:ID`.")]
    tags: tuple[str, ...]
    status: str
    updated: datetime
    remarks: Annotated[list[str], Meta(description="Such as pinned, blocked or overdue.")] = []
    in_document: Annotated[bool, Meta(description="It is part of a document, and `source` is `PATH:LINE`.")] = False
    outdated_key: Annotated[bool, Meta(description="Lore made its key from a wording that it no longer has.")] = False


class Hits(Struct, frozen=True):
    hits: list[Hit]
    doubt: Annotated[str | None, Meta(description="Why the hits may well not answer the query.")] = None


class _Query(NamedTuple):
    request: Recall
    selection: Selection
    moment: datetime
    # The query's terms. There are none if the query is to be matched as a substring.
    terms: list[str]
    period: Period | None
    # Set for `as_of`. `selection` then holds only the memories that have not changed since that moment.
    past: Past | None

    @property
    def substring(self) -> str:
        return self.request.query if self.request.literal else self.request.query.strip()


class _Turns(NamedTuple):
    hits: Sequence[TurnHit] = ()
    weights: TermWeights = TermWeights({}, {}, 0)
    doubt: str | None = None


class _Scored(NamedTuple):
    score: float
    memory: Memory
    terms: Collection[str]
    source: str
    remarks: Sequence[str] = ()
    matched: Memory | None = None


async def recall(call: Call, request: Recall) -> Hits:
    query = _parse_query(call, request)
    turns = await _find_turns(call, query)
    facts = await _find_facts(call, query)
    episodes = await _find_episodes(call, query)
    rows, similarity, scale = await _find_memories(call, query, [turns.weights, episodes.weights], facts.neighbours)
    scored = []
    from_documents = []
    pacer = Pacer()
    for row in rows:
        await pacer.yield_if_due()
        memory, terms = row.memory(), row.terms.split()
        score = scale.of(terms, similarity.get(row.n), row.updated) * row.weight
        if memory.standing:
            from_documents.append(DocumentHit(score, memory, terms, similarity.get(row.n)))
        else:
            scored.append(_Scored(score, memory, terms, source_of(memory)))
    scored += await _score_documents(call, query, from_documents, scale)
    for memory, terms, factor in facts.facts:
        scored.append(_Scored(SCORE_FACTORS[FACT] * factor * scale.of(terms), memory, terms, source_of(memory)))
    scored += await _score_turns_and_episodes(call, turns.hits, episodes.hits, scale)
    scored.sort(key=lambda item: -item.score)
    chosen = [scored[place] for place in choose_hits([(item.score, item.memory) for item in scored], request.limit)]
    is_turn_first = chosen and chosen[0].memory.kind == PASSAGE and not chosen[0].memory.origin
    return Hits([_as_hit(item, query, call.caller.zone) for item in chosen], turns.doubt if is_turn_first else None)


async def _score_documents(call: Call, query: _Query, hits: list[DocumentHit], scale: Scale) -> list[_Scored]:
    request, caller = query.request, call.caller
    day = query.moment.astimezone(caller.zone).date() if request.as_of else None

    def rank(rows: Rows) -> list[DocumentHit]:
        standings = Standings(rows, caller, call.index.schema, request.scope, day)
        return rank_documents(standings, hits, scale, by_record=request.kind != PASSAGE)

    ranked = await call.index.scan(rank) if hits else []
    # Without a filter by state, what is no longer in force is shown too, marked as such.
    states = query.selection.statuses if request.archived or request.expired or request.status else None
    return [
        _Scored(hit.score, hit.memory, hit.terms, source_of(hit.memory), matched=hit.matched)
        for hit in ranked
        if states is None or hit.memory.status in states
    ]


async def _score_turns_and_episodes(
    call: Call, turns: Sequence[TurnHit], episodes: Sequence[EpisodeHit], scale: Scale
) -> list[_Scored]:
    """Each sort keeps the order of its own ranking: a hit gets its `share` of the sort's best score on `scale`."""
    times = [(hit.terms, hit.episode.ended.timestamp()) for hit in episodes[:20]]
    best_episode = max((scale.of(terms, time=time) for terms, time in times), default=0)
    scores = {hit.episode.id: SCORE_FACTORS[EPISODE] * best_episode * hit.share for hit in episodes}
    leading = [(turn.row, turn.features and turn.features.meaning) for turn in turns[:20]]
    best_turn = max((scale.of(row.terms.split(), meaning, row.time) for row, meaning in leading), default=0)
    if episodes:
        # A long query describes a task. Episodes are ranked by far more of its terms than turns are, and so better.
        best_turn *= min(_TERMS_OF_A_QUESTION / max(len(scale.weights), 1), 1)
    scored = []
    pacer = Pacer()
    for turn in turns:
        await pacer.yield_if_due()
        passage = turn.row.passage()
        score = SCORE_FACTORS["turn"] * best_turn * turn.share
        whole = next((hit.episode for hit in episodes if hit.episode.spans(turn.row.file, passage.time)), None)
        # An episode stands for its turns, except for one that matches better and that the episode does not quote.
        if whole and (score <= scores[whole.id] or passage.text in (whole.request, whole.outcome)):
            scores[whole.id] = max(scores[whole.id], score)
        else:
            memory = passages.as_memory(passage, call.places.aliases)
            scored.append(_Scored(score, memory, turn.row.terms.split(), passage.source))
    for hit in episodes:
        scored.append(_Scored(scores[hit.episode.id], hit.memory, hit.terms, hit.episode.source, hit.remarks))
    return scored


def _parse_query(call: Call, request: Recall) -> _Query:
    moment, zone = call.caller.now, call.caller.zone
    terms = search_terms(request.query, literal=request.literal)
    selection = replace(selection_for(call, request, request.kind), hide_shadowed=not request.all)
    if request.pinned:
        selection = replace(selection, lane=PIN)
    past = None
    if request.as_of:
        moment = parse_moment(request.as_of, moment, zone, end_of_day=True)
        past = Past(call.caller, selection, moment)
        selection = past.unchanged()
    return _Query(request, selection, moment, terms, period_in(request.query, moment, zone) if terms else None, past)


def _as_hit(scored: _Scored, query: _Query, zone: tzinfo | None) -> Hit:
    memory = scored.memory
    terms = [term for term in query.terms if term in scored.terms]
    text = snippet(memory, query.request.query, terms)
    if part := scored.matched:
        place = ", ".join(filter(None, [part.title.partition(" › ")[2], f"line {source_of(part).rpartition(':')[2]}"]))
        text += f" [{place}] {snippet(part, query.request.query, terms)}"
    return Hit(
        id=memory.id,
        kind=memory.kind,
        store=memory.store,
        scope=memory.scope,
        key=memory.key,
        title=memory.title,
        snippet=text,
        score=round(scored.score, 6),
        source=scored.source,
        tags=memory.tags,
        status=memory.status_at(query.moment),
        updated=memory.updated,
        remarks=[*scored.remarks, *remarks_on(memory, query.moment.astimezone(zone).date())],
        in_document=memory.standing is not None,
        outdated_key=memory.has_outdated_key,
    )


async def _find_memories(
    call: Call, query: _Query, other_weights: list[TermWeights], neighbours: list[str]
) -> tuple[list[Row], dict[int, float], Scale]:
    """Return matching memories and documents' passages, their similarity to the query, and the scale for all hits."""
    request, selection = query.request, query.selection
    index = call.index
    limit = max(request.limit, _CANDIDATES_FOR_AS_OF) if request.as_of else request.limit
    if request.kind == DECISION or not (request.archived or request.expired or request.status):
        statuses = selection.statuses and (*selection.statuses, PASSAGE)
        selection = replace(selection, statuses=statuses, with_passages=True)
    if not query.terms:
        return await _find_by_substring(index, query, selection, limit), {}, Scale([], [], {}, None)
    if index.rows.has_documents():
        # A document's passages are ranked again, by the whole document, so more of them are needed.
        limit = max(limit, _CANDIDATES_AMONG_DOCUMENTS)
    own_weights = weigh_terms(index, selection, query.terms)
    neighbour_weights = weigh_terms(index, selection, neighbours).weights
    scale = Scale(query.terms, [own_weights, *other_weights], neighbour_weights, query.period)
    indexed_terms = own_weights.weights | neighbour_weights
    weights = {term: weight for term, weight in scale.weights.items() if term in indexed_terms}
    rows = await _find_by_terms(index, query.period, selection, weights, limit)
    if not query.past:
        rows = with_word_starts(index, selection, request.query, query.terms, own_weights, rows, limit)
    similarity = await _similarities(call, request, selection, rows, limit)
    scale.with_meaning = similarity is not None
    similarity = similarity or {}
    similar = {n for n, value in similarity.items() if value >= LEAST_SIMILARITY} - {row.n for row in rows}
    if similar:
        rows += index.rows.select(selection, among=list(similar))
    if past := query.past:

        def score(row: Row) -> float:
            return score_of(row.terms.split(), scale.weights)

        matches, reworded = await index.scan(lambda scanned: past.matches(scanned, rows, similar, score, limit))
        # The vector of a memory that has been reworded since says nothing about its earlier text.
        return matches, {n: value for n, value in similarity.items() if n not in reworded}, scale
    return list({row.n: row for row in rows}.values()), similarity, scale


async def _find_by_terms(
    index: Index, period: Period | None, selection: Selection, weights: dict[str, float], limit: int
) -> list[Row]:
    spans = period.spans if period else ()
    matches = await find_matches(index, selection, weights, limit, spans)
    if period and not content_terms(period.rest, everyday=False):
        # The query names little but a period, so whatever was written then matches.
        start, end = period.spans[0]
        during = replace(selection, since=max(start, selection.since or start), until=min(end, selection.until or end))
        matches += await index.scan(lambda rows: rows.select(during, limit=limit))
    return matches


async def _similarities(
    call: Call, request: Recall, selection: Selection, rows: list[Row], limit: int
) -> dict[int, float] | None:
    """Return how near in meaning `rows` and the nearest memories are to the query. None if the embedder cannot say."""
    meaning = call.service(Meaning)
    if not meaning.is_ready("memories"):
        return None
    is_filtered = request.kind or request.tags or request.since or request.until or request.pinned or request.stale
    count = min(limit * (8 if is_filtered else 2), _MOST_BY_MEANING)
    numbers = [row.n for row in rows[:_MOST_BY_MEANING]]
    task = nearest_memories_request(call.index, selection, request.query, count, numbers)
    nearest = await meaning.ask(replace(task, beyond_spelling=True), _MEANING_SECONDS)
    call.index.check_not_replaced(Path(os.fsdecode(task.folder)))
    return nearest.similarity if nearest else None


async def _find_by_substring(index: Index, query: _Query, selection: Selection, limit: int) -> list[Row]:
    past, substring = query.past, query.substring
    # A kind or a tag with no query asks for a list. Only lists with `as_of` are made here, and others in listing.py.
    is_list = not substring.strip()
    if is_list and not (past and (query.request.kind or query.request.tags)):
        return []

    def score(row: Row) -> float:
        return 1.0 if is_list or fold(substring) in literal_text(row.memory()) else 0.0

    def find(rows: Rows) -> list[Row]:
        indexed = rows.select(selection if is_list else replace(selection, literal=substring), limit=limit)
        return past.matches(rows, indexed, (), score, limit)[0] if past else indexed

    return await index.scan(find)


def _asks_only_for_memories(request: Recall) -> bool:
    """Whether the request filters by something that neither facts nor turns have, such as a status or a tag."""
    return any((request.status, request.tags, request.archived, request.expired, request.stale, request.pinned))


async def _find_facts(call: Call, query: _Query) -> FactMatches:
    index, caller = call.index, call.caller
    request = query.request
    is_filtered = _asks_only_for_memories(request) or request.store or request.literal or request.since or request.until
    if request.kind not in (None, FACT) or is_filtered or not has_claims(index.rows.db):
        return FactMatches([], [])
    selection = visible_claims(index.rows, caller, request.scope)
    schema = index.schema
    day = query.moment.astimezone(caller.zone).date()
    days = [today(caller.now, caller.zone) if day == caller.today else day]
    if query.period and not request.as_of:
        start, end = query.period.spans[0]
        moments = (start, (start + end) / 2, end - 1)
        days += [datetime.fromtimestamp(moment, UTC).astimezone(caller.zone).date() for moment in moments]
    return await index.scan(lambda rows: facts_for_search(rows, selection, schema, request.query, days))


def wants_episodes(request: Recall) -> bool:
    return request.kind in (None, EPISODE) and request.store in (None, DEVICE) and not _asks_only_for_memories(request)


async def _find_episodes(call: Call, query: _Query) -> EpisodeHits:
    request = query.request
    if not wants_episodes(request):
        return EpisodeHits()
    if query.terms:
        return await lookup.by_words(call, query.selection, request.query, request.limit)
    if query.substring.strip() or request.kind == EPISODE:
        return EpisodeHits(await lookup.newest(call, query.selection, request.limit, containing=query.substring))
    return EpisodeHits()


async def _find_turns(call: Call, query: _Query) -> _Turns:
    request = query.request
    text, limit = request.query, request.limit
    if request.kind not in (None, PASSAGE) or request.store not in (None, DEVICE) or _asks_only_for_memories(request):
        return _Turns()
    archive, meaning = call.service(Archive), call.service(Meaning)
    directory = call.places.directory

    def visible(index: PassageIndex) -> PassageSelection:
        return visible_passages(index, call.caller, query.selection, directory)

    if not query.terms:
        hits = await archive.scan(
            lambda index: passages.turns_containing(index, visible(index), query.substring, limit)
        )
        return _Turns(hits or ())
    task = None
    if meaning.is_ready("passages"):
        task = await archive.look(lambda index: passages.nearest_turns_request(index, visible(index), text))
    nearest = task and await meaning.ask(replace(task, beyond_spelling=True), _MEANING_SECONDS)
    numbers = nearest.similarity if nearest else ()
    pool = await archive.look(
        lambda index: passages.pool_for(index, visible(index), text, query.period, limit, numbers)
    )
    if not pool:
        return _Turns()
    if task and nearest:
        # The embedder is asked again, for the similarity of every turn in the pool.
        task = replace(task, limit=0, also=tuple(turn.n for turn in pool.turns))
        nearest = await meaning.ask(task, _MEANING_SECONDS)
    similarity = nearest.similarity if nearest else None
    hits = await archive.look(lambda index: passages.best_turns(index, visible(index), pool, similarity, limit)) or []
    return _Turns(hits, pool.weighed, passages.doubt_about(hits, pool.question))


def render_hits(reply: Hits) -> str:
    lines = [reply.doubt] if reply.doubt else []
    for hit in reply.hits:
        kind = hit.kind if hit.status == ACTIVE else f"{hit.status} {hit.kind}"
        if hit.kind == FACT or hit.in_document:
            name = f"{hit.source} ({hit.title})" if hit.kind == DECISION else hit.source
        elif hit.kind == EPISODE:
            origin = hit.source[:14] if hit.source.startswith("commit:") else "a session"
            name = f"{hit.scope}, quoted from {origin} of {hit.updated.date()}"
        elif hit.kind == PASSAGE:
            name = f"{hit.scope}, {hit.title} on {hit.updated.date()}"
        else:
            name = hit.scope if hit.outdated_key else f"{hit.scope}::{hit.key}"
        text = '"{}"'.format(hit.snippet.replace('"', "'")) if hit.kind == EPISODE else hit.snippet
        lines.append(f"{short_id(hit.id)} {', '.join([kind, *hit.remarks])} {name} — {text}")
    return bounded(lines, "\n") or "Nothing matches. Try other words, or scope * for every repository."
