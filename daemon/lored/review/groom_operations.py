"""Operations that keep a store tidy: lint, dedupe, and archiving by a filter."""

import asyncio
import itertools
from collections.abc import Iterator
from datetime import date
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope, Limit, bounded
from lored.graph.operations import viewing
from lored.graph.waiting_facts import waiting
from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.memories.remember import receipt
from lored.memories.revise import change
from lored.model.details import DECISION, STATE
from lored.model.errors import Invalid, LoreError
from lored.model.graph.claims import GOVERNS, slug
from lored.model.lifecycles import ARCHIVED
from lored.model.memories import Kind, derive_title, short_id
from lored.model.screen import sanitize
from lored.recall.facts import GraphView
from lored.recall.relevance import match_by_words, relevant_memories
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR
from lored.review.grooming import Survey, look_over
from lored.review.inbox import with_id
from lored.review.lint import Finding
from lored.search.listing import List, matching
from lored.writer.requests import Request, Revise
from lored.writer.whole_writes import state_key

_MOST_OF_THE_GRAPH = 500
_AT_ONCE = 200
_WORDS_IN_A_KEY = 4


class Findings(Struct, frozen=True):
    findings: list[Finding]
    total: int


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


class Key(Struct, frozen=True):
    key: str
    existing: Annotated[str | None, Meta(description="The id of the memory on that subject which has the key.")]


async def lint(call: Call, request: InScope) -> Findings:
    index, today = call.index, call.caller.today
    report = await look_over(
        call.index,
        call.runtime.workers,
        Survey(visible(index.rows, call.caller, request.scope), None, call.config.settings.allowed_tags),
    )
    others = await viewing(
        call, lambda view: list(itertools.islice(_of_the_graph(view, today), _MOST_OF_THE_GRAPH)), request.scope
    )
    others += [Finding("unreadable-file", "", "", fault) for fault in (call.worktree.faults if call.worktree else ())]
    return Findings(report.findings + others, report.total_findings + len(others))


def _of_the_graph(view: GraphView, today: date) -> Iterator[Finding]:
    for its in (its for its in waiting(view, today) if its.fact):
        yield Finding(f"{its.kind}-fact", its.id, its.source, " ".join([f"{its.text}.", *its.reasons]))
    for key in view.all_entities():
        declarations, id_ = view.entities.identity(key).declarations, view.id_of(key)
        if not declarations:
            if any(fact.statement.predicate != GOVERNS for fact in view.facts_of(key)):
                yield Finding("undeclared-entity", id_, id_, "Facts lead to it, but no page or claim says what it is.")
        elif key.type not in view.schema.nodes:
            yield Finding("unknown-type", id_, declarations[0].site.source, f"The schema has no type {key.type}.")
        elif key.type != DECISION and not view.facts_of(key):
            yield Finding("orphan-entity", id_, declarations[0].site.source, "No fact is about it.")


async def dedupe(call: Call, request: Dedupe) -> Clusters:
    index, threshold = call.index, request.threshold or call.config.settings.review.similarity
    selection = visible(index.rows, call.caller, request.scope)
    report = await look_over(call.index, call.runtime.workers, Survey(selection, threshold, None))

    def described(rows: Rows) -> Iterator[Duplicates]:
        for cluster in report.clusters[: request.limit]:
            members = filter(None, (with_id(rows, selection, id_) for id_ in cluster.ids))
            yield Duplicates(
                [Member(m.id, m.address, m.title, m.recurrences) for m in members], (cluster.least, cluster.most)
            )

    return Clusters(threshold, await index.scan(lambda rows: list(described(rows))), report.total_clusters)


async def archive_all(call: Call, request: ArchiveAll) -> Archived:
    if not any(
        getattr(request, name)
        for name in ("scope", "kind", "tags", "since", "until", "expired", "status", "about", "unused")
    ):
        raise Invalid("Give a filter, such as a scope, a kind, a tag or a date.")
    memories = [row.memory() for row in await matching(call, request)]
    memories = [its for its in memories if its.status != ARCHIVED and not (its.details.pinned or its.details.always)]
    failed, archived = dict[str, str](), 0

    async def archive(id_: str) -> bool:
        try:
            step = Revise(id=id_, action="archive", reason=request.reason)
            return (await receipt(call, await change(call, step), step)).outcome == "archived"
        except LoreError as error:
            failed[id_] = str(error)
            return False

    for start in range(0, 0 if request.dry_run else len(memories), _AT_ONCE):
        archived += sum(await asyncio.gather(*(archive(its.id) for its in memories[start : start + _AT_ONCE])))
    named = [Member(its.id, its.address, its.title, its.recurrences) for its in memories[: request.limit]]
    return Archived(len(memories), archived, named, dict(itertools.islice(failed.items(), request.limit)))


async def suggest_key(call: Call, request: SuggestKey) -> Key:
    """That of a memory on the same subject, so that it recurs. Otherwise one from the words that will not change."""
    index, text = call.index, sanitize(request.text[:4_000])
    if request.kind == STATE:
        return Key(state_key(text), None)
    selection = replace(visible(index.rows, call.caller), hide_shadowed=True, kinds=request.kind and (request.kind,))
    for match in relevant_memories(index, selection, match_by_words(index, selection, text), 1):
        return Key(match.memory.key, match.memory.id)
    words = [word for word in slug(derive_title(text)[:59] if text else "").split("-") if set(terms_of(word)) - GRAMMAR]
    lasting = [word for word in words if not any(map(str.isdigit, word)) and word not in ("pr", "issue")]
    if not (key := "-".join((lasting or words)[:_WORDS_IN_A_KEY])):
        raise Invalid("Give the text or the title of the memory.")
    return Key(key if request.kind in (None, "lesson") else f"{request.kind}/{key}", None)


def render_findings(reply: Findings) -> str:
    lines = [f"{short_id(its.id)} {its.rule} {its.address}: {its.message}" for its in reply.findings[:100]]
    return bounded(lines, "\n") or "No findings."


def render_clusters(reply: Clusters) -> str:
    lines = ["; ".join(f"{short_id(its.id)} {its.title}" for its in cluster.members[:10]) for cluster in reply.clusters]
    advice = "Each line is a cluster. To merge: revise with action merge, and the first id as other."
    return bounded([advice, *lines], "\n") if lines else "No duplicates."


def render_key(reply: Key) -> str:
    return reply.key + (f" (that of {short_id(reply.existing)}, which writing it revises)" if reply.existing else "")
