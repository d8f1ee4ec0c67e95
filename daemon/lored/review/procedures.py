"""What might be worth a procedure: closed tasks and recurring lessons that are about one entity or one error."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.details import PROCEDURE, TASK
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE, DONE, REJECTED, WAITING
from lored.model.memories import Memory
from lored.recall.facts import GraphView

_ERROR = re.compile(
    r"\b(?:[A-Z]\w{2,}(?:Error|Exception|BackOff|Killed)|E[A-Z]{4,}|ERR_[A-Z_]+|(?:TS|CS|E|ORA-)\d{3,5}|"
    r"SQLSTATE \w{5})\b"
)
# These are raised for too many causes to be one error.
_GENERAL = frozenset(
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


def candidates(rows: Rows, selection: Selection, view: GraphView, now: datetime) -> list[ProcedureCandidate]:
    """Best first: by how many they are, of how many kinds, and how recent."""
    tasks = rows.select(replace(selection, kinds=(TASK,), statuses=(DONE,)), limit=_MOST_READ)
    lessons = rows.select(
        replace(selection, kinds=("lesson", "fix"), recurring=True, hide_shadowed=True), limit=_MOST_READ
    )
    procedures = rows.select(replace(selection, kinds=(PROCEDURE,), statuses=(ACTIVE, WAITING, REJECTED)))
    drawn_on = {record for row in procedures for record in row.memory().details.sources}
    clusters = defaultdict[str, list[Memory]](list)
    for memory in (row.memory() for row in (*tasks, *lessons)):
        for topic in set(_topics(memory, view)):
            clusters[topic].append(memory)
    found: dict[frozenset[str], ProcedureCandidate] = {}
    for topic, members in sorted(clusters.items()):
        if len({its.record for its in members} - drawn_on) >= 2:
            age = (now - max(its.updated for its in members)).days
            score = len(members) + len({its.kind for its in members}) - 1 + math.exp2(-max(age, 0) / _HALF_LIFE_DAYS)
            sources = [Source(its.id, its.kind, its.title) for its in members[:20]]
            found.setdefault(frozenset(its.id for its in members), ProcedureCandidate(topic, round(score, 2), sources))
    return sorted(found.values(), key=lambda its: -its.score)


def _topics(memory: Memory, view: GraphView) -> Iterator[str]:
    yield from set(_ERROR.findall(f"{memory.text[:4_000]} {memory.reason or ''}")) - _GENERAL
    yield from (key.slug for key in view.named_in(memory.text, 3, unasked=True))
    for name in memory.details.entities:
        yield next((key.slug for key in view.find(name)), slug(name.rpartition(":")[2]))
