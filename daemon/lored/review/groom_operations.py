"""Operations that keep a store tidy: lint, dedupe, archiving by a filter, and suggesting a key."""

import asyncio
import itertools
from collections.abc import Iterator
from datetime import date
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope, Limit, bounded
from lored.graph.operations import query_graph
from lored.graph.waiting_facts import waiting
from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.memories.remember import receipt
from lored.memories.revise import change
from lored.model.details import DECISION, STATE
from lored.model.errors import Invalid, LoreError
from lored.model.graph.claims import GOVERNS, slug
from lored.model.lifecycles import ARCHIVED
from lored.model.memories import Kind, Memory, derive_title, short_id
from lored.model.screen import sanitize
from lored.model.stores import RULE_FILES
from lored.recall.facts import GraphView
from lored.recall.relevance import match_by_words, relevant_memories
from lored.recall.search import summary
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR
from lored.review.grooming import Examine, Uncued, examine
from lored.review.inbox import memories_with_ids
from lored.review.lint import Finding
from lored.search.listing import List, matching
from lored.writer.requests import Request, Revise
from lored.writer.whole_writes import state_key

_MOST_GRAPH_FINDINGS = 500
_ARCHIVED_AT_ONCE = 200
_WORDS_IN_A_KEY = 4


class Findings(Struct, frozen=True):
    findings: list[Finding]
    total: int
    uncued: Annotated[list[Uncued], Meta(description="The first few memories that lack cues. They are no findings.")]
    total_uncued: int


class Dedupe(InScope, frozen=True, kw_only=True):
    threshold: Annotated[
        Annotated[float, Meta(ge=0.3, le=1)] | None, Meta(description="Default: the setting `review.similarity`.")
    ] = None
    limit: Limit = 50


class Member(Struct, frozen=True):
    id: str
    address: str
    title: str
    recurrences: int
    summary: str


class Duplicates(Struct, frozen=True):
    members: Annotated[list[Member], Meta(description="The one to keep comes first.")]
    similarity: Annotated[tuple[float, float], Meta(description="The least and the most, of the pairs that link it.")]


class Clusters(Struct, frozen=True):
    threshold: float
    clusters: list[Duplicates]
    total: int


class ArchiveAll(List, frozen=True, kw_only=True):
    reason: str | None = None
    dry_run: Annotated[bool, Meta(description="Only say what would be archived.")] = False


class Archived(Struct, frozen=True):
    total: Annotated[int, Meta(description="How many pass the filters. Pins and `always` rules are never among them.")]
    archived: int
    memories: Annotated[list[Member], Meta(description="The first `limit` of them.")]
    failed: dict[str, str]


class SuggestKey(Request, frozen=True, kw_only=True):
    text: Annotated[str, Meta(description="The memory's text or title.")]
    kind: Kind | None = None


class SuggestedKey(Struct, frozen=True):
    key: str
    existing: Annotated[str | None, Meta(description="The id of the memory on that subject which has the key.")]


async def lint(call: Call, request: InScope) -> Findings:
    selection = visible(call.index.rows, call.caller, request.scope)
    task = Examine(selection, allowed_tags=call.config.settings.allowed_tags)
    report = await examine(call.index, call.runtime.workers, task)

    def in_graph(view: GraphView) -> list[Finding]:
        return list(itertools.islice(_graph_findings(view, call.caller.today), _MOST_GRAPH_FINDINGS))

    others = await query_graph(call, in_graph, request.scope)
    if call.worktree:
        others += [Finding("unreadable-file", "", "", fault) for fault in call.worktree.faults]
    return Findings(report.findings + others, report.total_findings + len(others), report.uncued, report.total_uncued)


def _graph_findings(view: GraphView, today: date) -> Iterator[Finding]:
    for item in waiting(view, today):
        if item.fact:
            yield Finding(f"{item.kind}-fact", item.id, item.source, " ".join([f"{item.text}.", *item.reasons]))
    for key in view.all_entities():
        declarations = view.entities.identity(key).declarations
        id_ = view.id_of(key)
        if not declarations:
            if any(fact.statement.predicate != GOVERNS for fact in view.facts_of(key)):
                yield Finding("undeclared-entity", id_, id_, "Facts lead to it, but no page or claim says what it is.")
        elif key.type not in view.schema.nodes:
            yield Finding("unknown-type", id_, declarations[0].site.source, f"The schema has no type {key.type}.")
        elif key.type != DECISION and not view.facts_of(key):
            yield Finding("orphan-entity", id_, declarations[0].site.source, "No fact is about it.")


async def dedupe(call: Call, request: Dedupe) -> Clusters:
    threshold = request.threshold or call.config.settings.review.similarity
    selection = visible(call.index.rows, call.caller, request.scope)
    report = await examine(call.index, call.runtime.workers, Examine(selection, threshold))

    def describe(rows: Rows) -> list[Duplicates]:
        return [
            Duplicates(_members(memories_with_ids(rows, selection, cluster.ids)), (cluster.least, cluster.most))
            for cluster in report.clusters[: request.limit]
        ]

    return Clusters(threshold, await call.index.scan(describe), report.total_clusters)


def _members(memories: list[Memory]) -> list[Member]:
    return [Member(memory.id, memory.address, memory.title, memory.recurrences, summary(memory)) for memory in memories]


async def archive_all(call: Call, request: ArchiveAll) -> Archived:
    filters = ("scope", "kind", "tags", "since", "until", "expired", "status", "about", "unused")
    if not any(getattr(request, name) for name in filters):
        raise Invalid("Give a filter, such as a scope, a kind, a tag or a date.")
    memories = [row.memory() for row in await matching(call, request)]
    memories = [memory for memory in memories if memory.store != RULE_FILES]
    memories = [memory for memory in memories if not (memory.details.pinned or memory.details.always)]
    memories = [memory for memory in memories if memory.status != ARCHIVED and not memory.is_binding]
    outcomes: list[str] = []
    failures: list[tuple[str, str]] = []

    async def archive(memory: Memory) -> None:
        try:
            revision = Revise(id=memory.id, action="archive", reason=request.reason)
            outcomes.append((await receipt(call, await change(call, revision), revision)).outcome)
        except LoreError as error:
            failures.append((memory.id, str(error)))

    if not request.dry_run:
        for start in range(0, len(memories), _ARCHIVED_AT_ONCE):
            await asyncio.gather(*map(archive, memories[start : start + _ARCHIVED_AT_ONCE]))
    limit = request.limit
    return Archived(len(memories), outcomes.count("archived"), _members(memories[:limit]), dict(failures[:limit]))


async def suggest_key(call: Call, request: SuggestKey) -> SuggestedKey:
    """Suggest the key of a memory on the same subject, so that a write revises it, or else a key from the title."""
    index, text = call.index, sanitize(request.text[:4_000])
    if request.kind == STATE:
        return SuggestedKey(state_key(text), None)
    selection = replace(visible(index.rows, call.caller), hide_shadowed=True, kinds=request.kind and (request.kind,))
    for match in relevant_memories(index, selection, match_by_words(index, selection, text, by_cues=False), 1):
        return SuggestedKey(match.memory.key, match.memory.id)
    words = [word for word in slug(derive_title(text)[:59] if text else "").split("-") if set(terms_of(word)) - GRAMMAR]
    # A key with the number of an issue or a run would never be used again.
    stable_words = [word for word in words if not any(map(str.isdigit, word)) and word not in ("pr", "issue")]
    if not (key := "-".join((stable_words or words)[:_WORDS_IN_A_KEY])):
        raise Invalid("Give the text or the title of the memory.")
    return SuggestedKey(key if request.kind in (None, "lesson") else f"{request.kind}/{key}", None)


def render_findings(reply: Findings) -> str:
    lines = [f"{short_id(item.id)} {item.rule} {item.address}: {item.message}" for item in reply.findings[:100]]
    lines = lines or ["No findings."]
    if reply.uncued:
        lines.append(
            f"Memories without cues: {reply.total_uncued:,}. To give these theirs: revise with only id and cues. "
            "This view then lists the next."
        )
        lines += [f"{short_id(memory.id)} {memory.text}" for memory in reply.uncued]
    return bounded(lines, "\n")


def render_clusters(reply: Clusters) -> str:
    lines = [
        "; ".join(f"{short_id(member.id)} {member.summary}" for member in cluster.members[:10])
        for cluster in reply.clusters
    ]
    advice = "Each line is a cluster. To merge: revise with action merge, and the first id as other."
    return bounded([advice, *lines], "\n") if lines else "No duplicates."


def render_key(reply: SuggestedKey) -> str:
    return reply.key + (f" (that of {short_id(reply.existing)}, which writing it revises)" if reply.existing else "")
