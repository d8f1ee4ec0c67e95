"""The operations that say where the graph comes from: `graph_scopes`, and `graph_sources` for one fact or entity."""

import re
from collections import Counter
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.graph import views
from lored.graph.operations import GraphRequest, query_graph
from lored.index.claim_sources import count_claims, count_documents, passages_of_file
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import MODEL_RANK, PAGE_RANK, TOLD_RANK, Evidence
from lored.model.memories import Memory
from lored.model.passages import PASSAGE
from lored.recall.addresses import find
from lored.recall.facts import GraphView
from lored.recall.injection import remarks_on
from lored.recall.standing import Standings
from lored.recall.visibility import sees, visible
from lored.writer.requests import Request

_Origin = Literal["model", "read", "told"]
_ORIGINS: dict[int, _Origin] = {MODEL_RANK: "model", PAGE_RANK: "read", TOLD_RANK: "told"}
_CITED_MEMORY = re.compile(r"(?:memory|decision) (\S+)")


class GraphScope(Struct, frozen=True):
    scope: str
    claims: int
    documents: int


class GraphScopes(Struct, frozen=True):
    scopes: Annotated[list[GraphScope], Meta(description="Those with the most claims first.")]


class AskSources(GraphRequest, frozen=True, kw_only=True):
    entity: Annotated[str, Meta(description="An id, name or alias.")]
    fact: Annotated[str | None, Meta(description="The id of one of its facts. Default: the entity itself.")] = None


class CitedPassage(Struct, frozen=True):
    id: str
    title: str
    text: str
    first_line: int
    line: Annotated[int, Meta(description="The cited one. If no passage has it, this passage is the nearest.")]
    remarks: list[str]


class Source(Struct, frozen=True, kw_only=True):
    source: str
    origin: Annotated[_Origin, Meta(description="Extracted by a model, read from markup or fields, or told directly.")]
    agent: Annotated[str | None, Meta(description="The one that told it.")]
    recorded: datetime
    passage: CitedPassage | None
    memory: Annotated[str | None, Meta(description="The id of the memory that it rests on.")]


class Sources(Struct, frozen=True):
    sources: Annotated[list[Source], Meta(description="Best first.")]
    total: int


async def graph_scopes(call: Call, _: Request) -> GraphScopes:
    def count(rows: Rows) -> GraphScopes:
        def by_scope(counts: list[tuple[str, str, int]]) -> Counter[str]:
            totals = Counter[str]()
            for scope, reach, number in counts:
                if sees(call.caller, reach):
                    totals[rows.places.aliases.current(scope)] += number
            return totals

        claims, documents = by_scope(count_claims(rows.db)), by_scope(count_documents(rows.db))
        names = sorted(claims.keys() | documents.keys(), key=lambda scope: (-claims[scope], scope))
        return GraphScopes([GraphScope(scope, claims[scope], documents[scope]) for scope in names])

    return await call.index.scan(count)


async def graph_sources(call: Call, request: AskSources) -> Sources:
    def question(view: GraphView) -> list[Evidence]:
        key = views.find_entity(view, request.entity)
        if request.fact is None:
            return views.evidence_for(view, key)
        if facts := [fact for fact in views.served_facts(view, key) if fact.id == request.fact]:
            return [item for fact in facts for item in fact.evidence]
        raise NotFound(f"{view.id_of(key)} has no such fact now. The view `history` gives the ids of those it has.")

    by_source: dict[str, Evidence] = {}
    for item in await query_graph(call, question, request.scope, with_global=request.with_global):
        by_source.setdefault(item.site.source, item)
    best = list(by_source.values())[: request.limit]
    sources = await call.index.scan(lambda rows: [_describe(rows, call, item) for item in best])
    return Sources(sources, len(by_source))


def _describe(rows: Rows, call: Call, evidence: Evidence) -> Source:
    source = evidence.site.source
    return Source(
        source=source,
        origin=_ORIGINS[evidence.rank],
        agent=evidence.agent,
        recorded=evidence.recorded,
        passage=_passage_at(rows, call, source) if views.is_a_line(source) else None,
        memory=_memory_cited(rows, call.caller, source),
    )


def _passage_at(rows: Rows, call: Call, source: str) -> CitedPassage | None:
    """Return the visible passage that has a line. A heading is in no passage, and gives the one that follows it."""
    file, _, line = source.rpartition(":")
    selection = replace(visible(rows, call.caller, scopes.ALL), statuses=None, with_passages=True, kinds=(PASSAGE,))
    passages: dict[int, Memory] = {}
    # The parts of one very long line share its number. Rows are numbered in order, so the first part is kept.
    for row in sorted(rows.select(selection, among=passages_of_file(rows.db, file))):
        passage = row.memory()
        its_file, _, start = (passage.origin or "").rpartition(":")
        if its_file == file:
            passages.setdefault(int(start), passage)
    if not passages:
        return None
    reaching_the_line = (start for start, passage in passages.items() if start + passage.text.count("\n") >= int(line))
    first_line = min(reaching_the_line, default=max(passages))
    passage = Standings(rows, call.caller, call.index.schema, scopes.ALL).marked(passages[first_line])
    return CitedPassage(passage.id, passage.title, passage.text, first_line, int(line), remarks_on(passage))


def _memory_cited(rows: Rows, caller: Caller, source: str) -> str | None:
    if not (cited := _CITED_MEMORY.fullmatch(source)):
        return None
    try:
        return find(rows, caller, cited[1]).id
    except (NotFound, Invalid):  # It has been purged, or the caller may not see it.
        return None
