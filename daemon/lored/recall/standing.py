"""Showing a part of a document with the document's standing, and a decision record by its decision.

A page may be replaced without saying so itself, because only the newer page was edited. So its standing is worked out
from the graph each time that it is shown.
"""

import functools
import os
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from lored.index.rows import Row, Rows
from lored.index.selection import Selection
from lored.index.terms import terms_of
from lored.model.caller import Caller
from lored.model.details import NO_DETAILS
from lored.model.graph.claims import AMENDS, PAGE_RANK, PARTLY_SUPERSEDES, SUCCESSIONS, SUPERSEDES, Evidence
from lored.model.graph.entities import Key
from lored.model.graph.schema import Schema
from lored.model.lifecycles import ACTIVE, SUPERSEDED
from lored.model.memories import Memory, shorten
from lored.model.passages import PASSAGE
from lored.model.standing import PARTLY_SUPERSEDED, UNDECIDED, Standing
from lored.recall.facts import GraphView, today
from lored.recall.injection import DECISION_CHARACTERS, Candidate
from lored.recall.visibility import visible, visible_claims

_VERBS = {SUPERSEDES: "superseded by", PARTLY_SUPERSEDES: "partly superseded by", AMENDS: "amended by"}
_MOST_CLAIMS = 40
_MOST_SUCCESSORS = 3
# A chain of records that replace one another is followed this far.
_MOST_STEPS = 8


class _Successor(NamedTuple):
    predicate: str
    name: str
    # The source of the page that it is described in, if that has been read.
    page: Evidence | None


class Standings:
    """Works out the standing of documents for one caller on one day. It caches its results."""

    def __init__(
        self, rows: Rows, caller: Caller, schema: Schema, scope: str | None = None, day: date | None = None
    ) -> None:
        self._rows = rows
        self._caller = caller
        self._schema = schema
        self._scope = scope
        self._day = day or today(caller.now, caller.zone)
        self._successors = functools.cache(self._find_successors)

    # These two are made only once a document turns up, which for most prompts is never.
    @functools.cached_property
    def _selection(self) -> Selection:
        return replace(visible(self._rows, self._caller, self._scope), statuses=(PASSAGE,))

    @functools.cached_property
    def _view(self) -> GraphView:
        return GraphView(self._rows, visible_claims(self._rows, self._caller, self._scope), self._schema, _MOST_CLAIMS)

    def marked(self, memory: Memory) -> Memory:
        """Return a part of a document with the state of the document, its successor, and what to tell a reader."""
        if not (standing := memory.standing):
            return memory
        successors = self._successors_of(memory)
        if any(_begins_after(successor, self._day) for successor in successors):
            # The question is about a day on which the document had not been replaced yet.
            successors = [successor for successor in successors if not _begins_after(successor, self._day)]
            if standing.status == PARTLY_SUPERSEDED or standing.state == SUPERSEDED:
                standing = replace(standing, status="", note="")
        whole = next((successor for successor in successors if successor.predicate == SUPERSEDES), None)
        return replace(
            memory,
            status=SUPERSEDED if whole and standing.state == ACTIVE else standing.state,
            successor=(whole.page.site.source if whole.page else whole.name) if whole else None,
            standing=replace(standing, remarks=_remarks(standing, successors)),
        )

    def decision_of(self, memory: Memory) -> Row | None:
        """Return the decision of the record that a passage is part of."""
        if not (memory.standing and memory.standing.decision):
            return None
        return next(iter(self._rows.select(replace(self._selection, id_prefix=memory.standing.decision))), None)

    def later_decisions(self, memory: Memory) -> list[Row]:
        """Return the decisions in force that replace a record, or that change a part of it."""
        later: dict[str, Row] = {}
        pending = [memory]
        for _ in range(_MOST_STEPS):
            successors = [successor for older in pending for successor in self._successors_of(older)]
            pages = [successor.page for successor in successors if not _begins_after(successor, self._day)]
            rows = (self._decision_at(page) for page in pages if page)
            found = {row.id: row for row in rows if row and row.id not in later}
            later |= found
            pending = [row.memory() for row in found.values()]
        return [row for row in later.values() if self.marked(row.memory()).status == ACTIVE and row.id != memory.id]

    def _decision_at(self, page: Evidence) -> Row | None:
        number = self._view.claims.decision_row(page)
        return next(iter(self._rows.select(self._selection, among=[number])), None) if number else None

    def _successors_of(self, memory: Memory) -> list[_Successor]:
        assert memory.standing
        return self._successors(memory.standing.names, (memory.origin or "").rpartition(":")[0])

    def _find_successors(self, names: tuple[str, ...], file: str) -> list[_Successor]:
        view = self._view
        if not view.claims.has_relation(names, SUCCESSIONS):
            return []
        keys = view.entities.declared_with_name(names[0])
        own = next((key for key in keys if any(_file_of(page) == file for page in self._pages_of(key))), None)
        if own is None:
            return []
        successors = []
        for predicate in SUCCESSIONS:
            for fact in view.facts_of(own, predicate):
                later = fact.statement.subject
                if fact.statement.object == own and fact.gate == "merged" and (fact.end or date.max) > self._day:
                    successors.append(_Successor(predicate, view.name_of(later), next(self._pages_of(later), None)))
        return successors[:_MOST_SUCCESSORS]

    def _pages_of(self, key: Key) -> Iterator[Evidence]:
        declarations = self._view.entities.identity(key).declarations
        return (item for item in declarations if item.rank == PAGE_RANK and item.claim.subject.page)


def _file_of(page: Evidence) -> str:
    return page.site.source.rpartition(":")[0]


def _begins_after(successor: _Successor, day: date) -> bool:
    return successor.page is not None and (successor.page.claim.start or date.min) > day


def _remarks(standing: Standing, successors: list[_Successor]) -> tuple[str, ...]:
    """Say what a document's status means to its reader, and which documents have changed it since."""
    remarks = []
    predicates = {successor.predicate for successor in successors}
    first_word, space, rest = standing.note.partition(" ")
    note = first_word.lower() + space + rest
    if standing.status in UNDECIDED:
        remarks.append(f"{standing.status}, not agreed yet")
    elif standing.status == PARTLY_SUPERSEDED and PARTLY_SUPERSEDES not in predicates:
        remarks.append(standing.status if successors else note)
    elif standing.state != ACTIVE and SUPERSEDES not in predicates:
        remarks.append(f"NOT IN FORCE: {note}")
    for predicate, name, page in successors:
        file = f" in {PurePath(_file_of(page)).name}" if page else ""
        warning = "NOT IN FORCE: " if predicate == SUPERSEDES else ""
        remarks.append(f'{warning}{_VERBS[predicate]} "{shorten(name, 80)}"{file}')
    return tuple(remarks)


def as_decided(standings: Standings, candidates: Iterable[Candidate], root: str | None) -> Iterator[Candidate]:
    """Prepare matches for an agent that has not asked: a record gives its decision, and a replaced one its successor's.

    The passage that matched follows the decision, if it adds to it.
    """
    given: set[str] = set()
    for candidate in candidates:
        for each in _in_place_of(standings, candidate):
            if each.memory.id not in given:
                given.add(each.memory.id)
                yield each._replace(memory=from_root(each.memory, root))


def from_root(memory: Memory, root: str | None) -> Memory:
    """Give a document's path from the repository's root, which leaves more room for what it says."""
    if not (root and memory.provenance and memory.origin):
        return memory
    return replace(memory, provenance=replace(memory.provenance, file=memory.origin.removeprefix(root + os.sep)))


def _in_place_of(standings: Standings, candidate: Candidate) -> Iterator[Candidate]:
    passage = standings.marked(candidate.memory)
    if not (row := standings.decision_of(passage)):
        yield candidate._replace(memory=passage)
        return

    def decision(row: Row, why: str) -> Candidate:
        memory = replace(standings.marked(row.memory()), details=NO_DETAILS)
        return Candidate(memory, frozenset(terms_of(memory.text)), why)

    later = [
        decision(other, f"replaces or amends an older decision record, which {candidate.why}")
        for other in standings.later_decisions(passage)
    ]
    if passage.status != ACTIVE and later:
        yield from later
        return
    own = decision(row, f"is what a decision record decided; the record {candidate.why}")
    yield own
    yield from later
    # The context tells how things were before, and the options what was not chosen. Both would mislead.
    rest = own.memory.text[DECISION_CHARACTERS:], row.memory().details.consequences or ""
    if passage.status == ACTIVE and passage.kind == PASSAGE and any(passage.text in text for text in rest):
        yield candidate._replace(memory=passage)
