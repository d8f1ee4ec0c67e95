"""Examines all selected memories for findings, duplicates and missing cues. For a large store, this is a worker."""

import contextlib
import heapq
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
from lored.model.details import DECISION, DIGEST, FIX, NOTE, STATE
from lored.model.memories import Memory, one_line, shorten
from lored.model.scope_directory import ScopeDirectory
from lored.model.stores import OWN_STORES, RULE_FILES
from lored.review.duplicates import clusters_in
from lored.review.lint import Finding, findings_in
from lored.runtime.connections import Launch
from lored.runtime.tasks import Task
from lored.runtime.workers import Workers

# Fewer memories than this are examined in less time than a worker takes to start.
_MIN_FOR_WORKER = 500
_MOST_REPORTED = 2_000
_MOST_IN_A_CLUSTER = 200
# Memories without cues are reported a batch at a time, each with enough of its text to write cues from.
_MOST_UNCUED = 20
_UNCUED_CHARACTERS = 400
_KINDS_WITH_CUES = ("lesson", FIX, NOTE, DECISION)
_NEGATION = re.compile(r"\b(?:never|not|no|avoid|\w+n[’']t)\b", re.IGNORECASE)
_WORKER_SECONDS = 3_600.0


class Cluster(Struct, frozen=True):
    # The memory to keep comes first.
    ids: list[str]
    least: float
    most: float


class Uncued(Struct, frozen=True):
    id: str
    text: str


class Report(Struct, frozen=True):
    findings: list[Finding]
    clusters: list[Cluster]
    total_findings: int
    total_clusters: int
    uncued: list[Uncued]
    total_uncued: int


class Examine(Task[Report], frozen=True):
    selection: Selection
    # Duplicates are looked for only if `similarity` is given, and findings only if `allowed_tags` is.
    similarity: float | None = None
    allowed_tags: tuple[str, ...] | None = None
    index_folder: bytes = b""


async def examine(index: Index, workers: Workers, task: Examine) -> Report:
    if sum(tally.memories for tally in index.rows.tallies(task.selection)) < _MIN_FOR_WORKER:
        return await index.scan(lambda rows: _report(rows, task))
    task = replace(task, index_folder=bytes(index.folder))
    return await workers.ask_once(Launch(__name__), task, seconds=_WORKER_SECONDS)


def answer(task: Examine) -> Report:
    with contextlib.closing(database.connect(Path(os.fsdecode(task.index_folder)))) as db:
        return _report(Rows(db), task)


def _report(rows: Rows, task: Examine) -> Report:
    memories = [row.memory() for row in rows.select(task.selection) if not row.shadowed_by]
    # A rule file's rule, and a memory that mirrors one of a host's own memory files, can be changed only in that file.
    followed = [memory for memory in memories if memory.store == RULE_FILES]
    memories = [memory for memory in memories if memory.store != RULE_FILES]
    memories = [memory for memory in memories if not ((origin := memory.provenance) and origin.host and origin.file)]
    everywhere = replace(task.selection, scopes=None, statuses=None, stores=None)

    def exists(record: str) -> bool:
        return bool(rows.select(replace(everywhere, id_prefix=record), limit=1))

    findings = [] if task.allowed_tags is None else list(findings_in(memories, followed, task.allowed_tags, exists))
    clusters: list[Cluster] = []
    if task.similarity:
        for group in _comparable_groups(memories, rows.places, by_project=task.selection.scopes is None):
            clusters += _duplicates_in(group, task.similarity)
    clusters.sort(key=lambda cluster: (-len(cluster.ids), -cluster.least, cluster.ids))
    lacking = list(filter(_lacks_cues, memories))
    most_used = heapq.nlargest(_MOST_UNCUED, lacking, key=lambda memory: (memory.recurrences, memory.updated))
    uncued = [Uncued(memory.id, shorten(one_line(memory.body), _UNCUED_CHARACTERS)) for memory in most_used]
    return Report(
        findings[:_MOST_REPORTED], clusters[:_MOST_REPORTED], len(findings), len(clusters), uncued, len(lacking)
    )


def _lacks_cues(memory: Memory) -> bool:
    """Whether cues would help a prompt to bring up a memory, and an agent can add them without anyone's review."""
    details = memory.details
    if details.cues or memory.kind not in _KINDS_WITH_CUES or memory.store not in OWN_STORES or memory.proposals:
        return False
    # These are told on occasions of their own, or not at all.
    return not (details.pinned or details.read_only or details.signature or details.handoff or memory.is_silenced)


def _comparable_groups(memories: list[Memory], places: ScopeDirectory, *, by_project: bool) -> list[list[Memory]]:
    """Group the memories that could be merged: same readers, kind, paths and triggers, and all negated or none."""
    marked_duplicates = set[str]()
    for memory in memories:
        for other, verdict in memory.verdicts.items():
            if verdict == "duplicate":
                marked_duplicates |= {other, memory.record}
    groups = defaultdict[object, list[Memory]](list)
    for memory in memories:
        if memory.kind not in (STATE, DIGEST):
            readers = (memory.store, memory.namespace, memory.audience)
            project = (memory.scope, places.namesake_number(memory.written_in)) if by_project else None
            meaning = (memory.details.triggers, memory.details.commands, bool(_NEGATION.search(memory.text[:200])))
            if memory.record in marked_duplicates:
                meaning = ((), (), False)
            groups[readers, memory.kind, memory.paths, memory.details.section, project, meaning].append(memory)
    return list(groups.values())


def _duplicates_in(group: list[Memory], similarity: float) -> Iterator[Cluster]:
    """Cluster memories by their words. A verdict that was recorded on a pair overrides its similarity."""
    numbers = {memory.record: number for number, memory in enumerate(group)}
    words = [frozenset(terms_of(memory.body)) for memory in group]
    apart = set[frozenset[int]]()
    for number, memory in enumerate(group):
        for record, verdict in memory.verdicts.items():
            if record in numbers and verdict == "duplicate":
                words[numbers[record]] = words[number]
            elif record in numbers:
                apart.add(frozenset({number, numbers[record]}))
    for members, least, most in clusters_in(words, similarity, apart):
        best, *others = sorted((group[number] for number in members), key=_worth_keeping, reverse=True)
        if mergeable := [other.id for other in others if not _must_stay(other)]:
            yield Cluster([best.id, *mergeable[:_MOST_IN_A_CLUSTER]], round(least, 2), round(most, 2))


def _worth_keeping(memory: Memory) -> tuple[object, ...]:
    is_permanent = not (memory.expires or memory.details.until)
    importance = (memory.is_binding, memory.details.pinned, memory.details.always, memory.recurrences, memory.updated)
    return scopes.precedence(memory.scope), is_permanent, *importance


def _must_stay(memory: Memory) -> bool:
    return memory.details.pinned or memory.details.always or memory.is_binding
