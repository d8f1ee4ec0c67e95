"""The `procedure_candidates` operation: closed tasks and recurring lessons that share an entity or an error."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope, Limit, bounded
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.details import PROCEDURE, TASK
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE, DONE, REJECTED, WAITING
from lored.model.memories import Memory, short_id
from lored.recall.facts import GraphView
from lored.recall.visibility import visible, visible_claims

_ERROR = re.compile(
    r"\b(?:[A-Z]\w{2,}(?:Error|Exception|BackOff|Killed)|E[A-Z]{4,}|ERR_[A-Z_]+|(?:TS|CS|E|ORA-)\d{3,5}|"
    r"SQLSTATE \w{5})\b"
)
# Matches of `_ERROR` that are ordinary words, or errors with too many causes to be one topic.
_TOO_GENERAL = frozenset(
    "ERROR EMPTY EXISTS EXPORT EXPLAIN EVERY EMAIL EVENT ValueError TypeError KeyError RuntimeError "
    "AssertionError".split()
)
_MOST_READ = 5_000
_HALF_LIFE_DAYS = 60


class Source(Struct, frozen=True):
    id: str
    kind: str
    title: str


class ProcedureCandidate(Struct, frozen=True):
    about: str
    score: float
    sources: list[Source]


class ListCandidates(InScope, frozen=True, kw_only=True):
    limit: Limit = 50


class Candidates(Struct, frozen=True):
    candidates: list[ProcedureCandidate]


async def procedure_candidates(call: Call, request: ListCandidates) -> Candidates:
    index, caller = call.index, call.caller
    selection = visible(index.rows, caller, request.scope)
    claims = visible_claims(index.rows, caller, request.scope)
    candidates = await index.scan(
        lambda rows: _candidates(rows, selection, GraphView(rows, claims, index.schema, 50), caller.now)
    )
    return Candidates(candidates[: request.limit])


def _candidates(rows: Rows, selection: Selection, view: GraphView, now: datetime) -> list[ProcedureCandidate]:
    """Group memories by topic, best group first: the larger, the more varied in kind and the newer, the better."""
    closed_tasks = replace(selection, kinds=(TASK,), statuses=(DONE,))
    lessons = replace(selection, kinds=("lesson", "fix"), recurring=True, hide_shadowed=True)
    procedures = rows.select(replace(selection, kinds=(PROCEDURE,), statuses=(ACTIVE, WAITING, REJECTED)))
    already_used = {record for row in procedures for record in row.memory().details.sources}
    by_topic = defaultdict[str, list[Memory]](list)
    for row in rows.select(closed_tasks, limit=_MOST_READ) + rows.select(lessons, limit=_MOST_READ):
        memory = row.memory()
        for topic in set(_topics(memory, view)):
            by_topic[topic].append(memory)
    by_members: dict[frozenset[str], ProcedureCandidate] = {}
    for topic, members in sorted(by_topic.items()):
        if len({member.record for member in members} - already_used) >= 2:
            age = max((now - max(member.updated for member in members)).days, 0)
            score = len(members) + len({member.kind for member in members}) - 1 + math.exp2(-age / _HALF_LIFE_DAYS)
            sources = [Source(member.id, member.kind, member.title) for member in members[:20]]
            candidate = ProcedureCandidate(topic, round(score, 2), sources)
            by_members.setdefault(frozenset(member.id for member in members), candidate)
    return sorted(by_members.values(), key=lambda candidate: -candidate.score)


def _topics(memory: Memory, view: GraphView) -> Iterator[str]:
    yield from set(_ERROR.findall(f"{memory.text[:4_000]} {memory.reason or ''}")) - _TOO_GENERAL
    yield from (key.slug for key in view.named_in(memory.text, 3, unasked=True))
    for name in memory.details.entities:
        yield next((key.slug for key in view.find(name)), slug(name.rpartition(":")[2]))


def render_candidates(reply: Candidates) -> str:
    lines = [
        f"{candidate.about}: " + "; ".join(f"{short_id(source.id)} {source.title}" for source in candidate.sources)
        for candidate in reply.candidates
    ]
    advice = "To propose one: remember with kind procedure, steps, and these ids as sources."
    return bounded([advice, *lines], "\n") if lines else "Nothing has recurred enough for a procedure."
