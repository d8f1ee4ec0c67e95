"""Looking over all the selected memories for findings and duplicates. A large store is looked over in a worker."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lored.index import database
from lored.index.index import Index
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.terms import terms_of
from lored.model import scopes
from lored.model.details import DIGEST, STATE
from lored.model.memories import Memory
from lored.model.scope_directory import ScopeDirectory
from lored.review.duplicates import clusters_in
from lored.review.lint import Finding, findings_in
from lored.runtime.connections import Launch
from lored.runtime.tasks import Task
from lored.runtime.workers import Workers

# Fewer memories than this are dealt with sooner than a worker can start.
_FEW = 500
_MOST_REPORTED = 2_000
_MOST_IN_A_CLUSTER = 200
_NEGATION = re.compile(r"\b(?:never|not|no|avoid|\w+n[’']t)\b", re.IGNORECASE)
_WORKER_SECONDS = 3_600.0


class Cluster(Struct, frozen=True):
    # The one to keep comes first.
    ids: list[str]
    least: float
    most: float


class Report(Struct, frozen=True):
    findings: list[Finding]
    clusters: list[Cluster]
    total_findings: int
    total_clusters: int


class Survey(Task[Report], frozen=True):
    selection: Selection
    # None leaves that part out.
    similarity: float | None
    allowed_tags: tuple[str, ...] | None
    folder: bytes = b""


async def look_over(index: Index, workers: Workers, survey: Survey) -> Report:
    if sum(tally.memories for tally in index.rows.tallies(survey.selection)) < _FEW:
        return await index.scan(lambda rows: _report(rows, survey))
    task = replace(survey, folder=bytes(index.folder))
    return await workers.ask_once(Launch(__name__), task, seconds=_WORKER_SECONDS)


def answer(task: Survey) -> Report:
    with contextlib.closing(database.connect(Path(os.fsdecode(task.folder)))) as db:
        return _report(Rows(db), task)


def _report(rows: Rows, survey: Survey) -> Report:
    memories = [row.memory() for row in rows.select(survey.selection) if not row.shadowed_by]
    # A host's own memory files are changed there.
    memories = [its for its in memories if not (its.provenance and its.provenance.host and its.provenance.file)]
    everywhere = replace(survey.selection, scopes=None, statuses=None, stores=None)

    def exists(record: str) -> bool:
        return bool(rows.select(replace(everywhere, id_prefix=record), limit=1))

    findings = [] if survey.allowed_tags is None else list(findings_in(memories, survey.allowed_tags, exists))
    clusters = list(_clusters(memories, survey, rows.places)) if survey.similarity else []
    clusters.sort(key=lambda its: (-len(its.ids), -its.least, its.ids))
    return Report(findings[:_MOST_REPORTED], clusters[:_MOST_REPORTED], len(findings), len(clusters))


def _clusters(memories: list[Memory], survey: Survey, places: ScopeDirectory) -> Iterator[Cluster]:
    """Only among memories that have the same readers, and that agree in saying yes or no."""
    groups = defaultdict[object, list[Memory]](list)
    declared = {
        r
        for its in memories
        for other, verdict in its.verdicts.items()
        if verdict == "duplicate"
        for r in (other, its.record)
    }
    for its in (its for its in memories if its.kind not in (STATE, DIGEST)):
        project = (its.scope, places.namesake_number(its.written_in)) if survey.selection.scopes is None else None
        where = (its.paths, its.details.section, project)
        sense = (
            ((), False) if its.record in declared else (its.details.triggers, bool(_NEGATION.search(its.text[:200])))
        )
        groups[its.store, its.namespace, its.audience, its.kind, where, sense].append(its)
    for group in groups.values():
        numbers = {its.record: number for number, its in enumerate(group)}
        apart, words = set[frozenset[int]](), [frozenset(terms_of(its.body)) for its in group]
        for number, its in enumerate(group):
            for record, verdict in its.verdicts.items():
                if record in numbers and verdict == "duplicate":
                    words[numbers[record]] = words[number]
                elif record in numbers:
                    apart.add(frozenset({number, numbers[record]}))
        for members, least, most in clusters_in(words, survey.similarity or 1, apart):
            ranked = sorted((group[number] for number in members), key=_worth_keeping, reverse=True)
            if going := [its.id for its in ranked[1:] if not (its.details.pinned or its.details.always)]:
                yield Cluster([ranked[0].id, *going[:_MOST_IN_A_CLUSTER]], round(least, 2), round(most, 2))


def _worth_keeping(memory: Memory) -> tuple[object, ...]:
    lasting = not (memory.expires or memory.details.until)
    standing = (memory.details.pinned, memory.details.always, memory.recurrences, memory.updated)
    return scopes.precedence(memory.scope), lasting, *standing
