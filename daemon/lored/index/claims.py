"""The table of the knowledge graph's claims: updating it when a source changes, and reading what a caller may see."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from lored.index.database import as_json, bind, each
from lored.index.packing import ENTRIES, EVIDENCE, MEMORIES
from lored.index.reaches import parts_of, reach_of
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.details import DECISION
from lored.model.entries import Entry, order
from lored.model.graph.claims import (
    ALIAS,
    CLAIM,
    EXTRACTION,
    GOVERNS,
    IS,
    MENTIONS,
    MODEL_RANK,
    PAGE_RANK,
    SAME_AS,
    SUPERSEDES,
    TOLD_RANK,
    Claim,
    Evidence,
    Extraction,
    Ref,
    Site,
    ToldClaim,
    extraction_record,
)
from lored.model.graph.entities import Role
from lored.model.lifecycles import ACTIVE, SUPERSEDED
from lored.model.memories import Memory
from lored.model.merge import History
from lored.model.stores import DEVICE, is_team

# The values of the column `sort`. A naming claim says what an entity is, or that two names mean the same entity.
_NAMING, _CORRECTION, _PROPERTY, _RELATION = range(4)
# The columns for the two ends of a claim, each mapped to the opposite one.
_ENDS = {"subject": "other", "other": "subject"}
# A reader that takes fewer claims than the first number, as a hook does, gets the second number of naming claims. Any
# other gets them all, or it could not tell hundreds of pages with one name apart.
_UNHURRIED, _NAMING_CLAIMS_IN_A_HURRY = 200, 40
# How many entities share a name that is too common to mean one of them.
_COMMON_NAME = 10
# The type of a name that nothing declares is worked out from at most this many relations at each end.
_RELATIONS_FOR_A_TYPE = 100


def set_claims(db: sqlite3.Connection, origin: str, evidence: Iterable[Evidence]) -> None:
    """Replace the claims that come from one origin. Rows that stay the same are not touched."""
    old = {data: n for n, data in db.execute("SELECT rowid, data FROM claims WHERE origin = ?", (origin,))}
    new = {EVIDENCE.pack(piece): piece for piece in evidence}
    db.executemany("DELETE FROM claims WHERE rowid = ?", [(n,) for data, n in old.items() if data not in new])
    rows = [(origin, *_columns(piece), data) for data, piece in new.items() if data not in old]
    db.executemany(f"INSERT INTO claims VALUES ({', '.join('?' * 15)})", rows)


def _sort_of(claim: Claim) -> int:
    if claim.predicate in (IS, ALIAS, SAME_AS):
        return _NAMING
    if claim.action != "assert":
        return _CORRECTION
    return _RELATION if claim.object else _PROPERTY


def _columns(evidence: Evidence) -> tuple[object, ...]:
    claim = evidence.claim
    began = claim.start or (evidence.recorded.date() if evidence.rank == TOLD_RANK else None)
    return (
        evidence.site.store,
        evidence.site.namespace,
        evidence.site.scope,
        claim.subject.slug,
        claim.other if claim.object or claim.predicate == ALIAS else None,
        _sort_of(claim),
        claim.predicate,
        evidence.fact_id,
        began and began.isoformat(),
        claim.end and claim.end.isoformat(),
        evidence.recorded.timestamp(),
        evidence.clock,
        reach_of(evidence.site.store, evidence.site.namespace, (), evidence.site.written_in),
    )


def update_record_claims(db: sqlite3.Connection, store: str, record: str, history: History) -> None:
    """Replace a record's claims with those in its claim and extraction entries, of which it may have none."""
    evidence = []
    for entry in history.of_type(CLAIM):
        assert entry.time
        told, caller = msgspec.convert(entry.body, ToldClaim), entry.caller
        host, user = (caller.host, caller.user) if caller else (None, None)
        agent = None if caller and caller.kind == "person" else host or "an agent"
        who = f"{user or 'someone'} in {store}" if is_team(store) else agent or "a person"
        source = told.source or f"{who} on {entry.time.date()}"
        site = Site(told.namespace, told.scope, source, store, caller.written_in(told.scope) if caller else None)
        evidence.append(
            Evidence(told.claim, site, MODEL_RANK if told.extracted else TOLD_RANK, entry.time, entry.clock, agent)
        )
    set_claims(db, f"{record}@{store}", evidence)
    for passage in {entry.body["passage"] for entry in history.of_type(EXTRACTION)}:
        _update_extraction(db, passage)


def update_decision_claims(db: sqlite3.Connection, id_: str, decision: Memory | None, reach: str) -> None:
    """Update a decision's claims: that it is an entity, what it governs, and which decision supersedes it.

    Claims have no audience, so a decision with one stays out of the graph.
    """
    if not decision or decision.audience or decision.details.ended or decision.status not in (ACTIVE, SUPERSEDED):
        return set_claims(db, f"memory {id_}", ())
    own = Ref(decision.key, DECISION)
    start = decision.created.date()
    is_superseded = decision.status == SUPERSEDED
    end = max(start, decision.updated.date()) if is_superseded else decision.expires and decision.expires.date()
    claims = [Claim(subject=own, predicate=IS, value=decision.title)]
    for type_, _, name in (entity.rpartition(":") for entity in decision.details.entities):
        claims.append(Claim(subject=own, predicate=GOVERNS, object=Ref(name, type_ or None), start=start, end=end))
    site = Site(decision.namespace, decision.scope, f"decision {id_}", parts_of(reach).store, decision.written_in)
    if is_superseded and decision.successor:
        _, key = scopes.split_address(decision.successor) or ("", decision.successor)
        claims.append(Claim(subject=Ref(key, DECISION), predicate=SUPERSEDES, object=own))
    return set_claims(db, f"memory {id_}", (Evidence(claim, site, PAGE_RANK, decision.created) for claim in claims))


def _update_extraction(db: sqlite3.Connection, passage: str) -> None:
    """Choose one of the results that a model extracted from a passage, and give its claims to every copy of it."""
    by_store: dict[str, list[Entry]] = {}
    for store, data in db.execute("SELECT store, data FROM entries WHERE record = ?", (extraction_record(passage),)):
        entry = ENTRIES.unpack(data)
        # Only a turn's extraction has its own `site`. Sessions stay on this device, so one in another store is ignored.
        if "site" not in entry.body or store == DEVICE:
            by_store.setdefault(store, []).append(entry)
    entries = sorted((entry for group in by_store.values() for entry in History(group).of_type(EXTRACTION)), key=order)
    if not entries:
        return
    chosen = next((entry for entry in entries if "error" not in entry.body), entries[-1])
    db.execute("REPLACE INTO extractions VALUES (?, ?, ?)", (passage, "error" in chosen.body, ENTRIES.pack(chosen)))
    site = msgspec.convert(chosen.body, Extraction).site
    set_claims(db, f"turn {passage}", _extracted(chosen, replace(site, store=DEVICE)) if site else ())
    query = "SELECT data FROM memories INDEXED BY memories_by_key WHERE key = ? AND document IS NOT NULL"
    for (data,) in db.execute(query, (passage,)).fetchall():
        update_passage_claims(db, MEMORIES.unpack(data))


def update_passage_claims(db: sqlite3.Connection, passage: Memory) -> None:
    """Give a document's passage the claims that a model extracted from the same text, in any document."""
    assert passage.provenance
    for (data,) in db.execute("SELECT data FROM extractions WHERE passage = ?", (passage.key,)).fetchall():
        site = Site(passage.namespace, passage.scope, passage.provenance.file or "", passage.store, passage.written_in)
        set_claims(db, f"passage {passage.id}", _extracted(ENTRIES.unpack(data), site))


def _extracted(entry: Entry, site: Site) -> Iterator[Evidence]:
    assert entry.time
    claims = msgspec.convert(entry.body, Extraction).claims
    return (Evidence(claim, site, MODEL_RANK, entry.time) for claim in claims if claim.action == "assert")


class ClaimSelection(NamedTuple):
    """Which claims a query is about. None means any. For a caller, `recall.visibility` builds this."""

    namespaces: tuple[str, ...] | None = None
    scopes: tuple[str, ...] | None = None
    known_at: float | None = None
    # The namespaces that the caller may read in each store, written as `STORE NAMESPACE` or `STORE *`.
    grants: tuple[str, ...] | None = None
    # Reaches to leave out, because they belong to other projects that have the same scopes.
    foreign: tuple[str, ...] | None = None


class VisibleClaims:
    """Reads the claims that one caller may see.

    `most` limits how many claims are read for one name, predicate and direction. `cut` is set if any were left out.
    """

    def __init__(self, rows: Rows, selection: ClaimSelection, most: int | None = None) -> None:
        self.cut = False
        self._db = rows.db
        self._projects: dict[str, set[str]] = {}
        # Each scope's project. It stays empty unless the selection covers several projects, which must be kept apart.
        self._project_by_scope = _projects_by_scope(rows) if selection.scopes is None else {}
        self._most = most
        self._about: dict[tuple[str, str | None], list[Evidence]] = {}
        conditions = {
            "namespaces": f"+namespace IN {each('namespaces')}",
            "scopes": f"+scope IN {each('scopes')}",
            "foreign": f"+reach NOT IN {each('foreign')}",
            "known_at": "+recorded <= :known_at",
            "grants": f"(store || ' *' IN {each('grants')} OR store || ' ' || namespace IN {each('grants')})",
        }
        given = {name: value for name, value in selection._asdict().items() if value is not None}
        self._visible = " AND ".join(["1", *(conditions[name] for name in given)])
        self._values = bind(given)

    def naming(self, name: str) -> list[Evidence]:
        """The claims that say which entity a name stands for."""
        limit = _NAMING_CLAIMS_IN_A_HURRY if self._most and self._most < _UNHURRIED else None
        return [evidence for end in _ENDS for evidence in self._read(end, name, _NAMING, None, limit)]

    def about(self, name: str, predicate: str | None = None) -> list[Evidence]:
        """The corrections, relations and properties of a name. They are cached until `forget` is called."""
        if (name, predicate) not in self._about:
            evidence = []
            # The limit is meant for one entity, and would starve most of many with the same name.
            most = None if self._most and self._most >= _UNHURRIED and self.is_common(name) else self._most
            for end, sort in [*itertools.product(_ENDS, (_CORRECTION, _RELATION)), ("subject", _PROPERTY)]:
                evidence += self._read(end, name, sort, predicate, None if sort == _CORRECTION else most)
            self._about[name, predicate] = evidence
        return self._about[name, predicate]

    def _read(self, end: str, name: str, sort: int, predicate: str | None, limit: int | None) -> list[Evidence]:
        """The claims of one sort that have `name` at one end.

        If there are more than `limit`, the newest of each predicate are read. That way a predicate with many claims
        cannot crowd out the others, and an old value cannot be read in place of the current one.
        """
        where = f"{end} = :name AND sort = {sort}"
        condition = where if predicate is None else f"{where} AND predicate = :predicate"
        tail = f"ORDER BY predicate, began DESC, clock DESC, {_ENDS[end]} LIMIT {limit + 1 if limit else -1}"
        rows = self._rows("data", condition, tail, name=name, predicate=predicate)
        if not limit or len(rows) <= limit:
            return _unpack(rows)
        if predicate is not None:
            self.cut = True
            return _unpack(rows[:limit])
        evidence: list[Evidence] = []
        last = ""
        for _ in range(limit):
            rows = self._rows("predicate", f"{where} AND predicate > :last", "ORDER BY 1 LIMIT 1", name=name, last=last)
            if not rows:
                return evidence
            (last,) = rows[0]
            evidence += self._read(end, name, sort, last, limit)
        self.cut = True
        return evidence

    def roles(self, name: str) -> list[Role]:
        roles = []
        for end in _ENDS:
            rows = self._rows("predicate, scope", *self._some_relations(end), name=name)
            roles += [Role(row[0], end == "subject", self._project_by_scope.get(row[1], "")) for row in set(rows)]
        return sorted(roles)

    def spellings(self, name: str) -> list[str]:
        rows = [row for end in _ENDS for row in self._rows("data", *self._some_relations(end, 10), name=name)]
        rows = rows or self._rows("data", f"subject = :name AND sort = {_PROPERTY}", "LIMIT 10", name=name)
        refs = (ref for item in _unpack(rows) for ref in (item.claim.subject, item.claim.object))
        return [ref.name for ref in refs if ref and ref.slug == name]

    @staticmethod
    def _some_relations(end: str, limit: int = _RELATIONS_FOR_A_TYPE) -> tuple[str, str]:
        """The condition and the tail of a query for the first relations, other than mentions, at one end of a name."""
        order = f"ORDER BY predicate, began DESC, clock DESC, {_ENDS[end]}"
        return f"{end} = :name AND sort = {_RELATION} AND predicate != '{MENTIONS}'", f"{order} LIMIT {limit}"

    def project_of(self, site: Site) -> str:
        return self._project_by_scope.get(site.scope, "")

    def projects(self, name: str) -> set[str]:
        if self._project_by_scope and name not in self._projects:
            rows = [row for end in _ENDS for row in self._rows("DISTINCT scope", f"{end} = :name", name=name)]
            self._projects[name] = {self._project_by_scope.get(scope, "") for (scope,) in rows} - {""}
        return self._projects.get(name, set())

    def has_relation(self, names: Sequence[str], predicates: Sequence[str]) -> bool:
        """Whether one of these relations has one of these slugs at an end. Far cheaper than resolving the facts."""
        tests = (f"{end} IN {each('names')} AND sort = {_RELATION} AND predicate IN {each('these')}" for end in _ENDS)
        return any(self._rows("1", test, "LIMIT 1", names=as_json(names), these=as_json(predicates)) for test in tests)

    def decision_row(self, declaration: Evidence) -> int | None:
        """The row number of the decision of the record that makes this claim."""
        query = """SELECT m.n FROM claims c CROSS JOIN memories m INDEXED BY passages_by_document
            ON m.document = CAST(substr(c.origin, length('document ')) AS INTEGER) AND m.document IS NOT NULL
            WHERE c.fact = ? AND c.data = ? AND m.kind = ?"""
        row = self._db.execute(query, (declaration.fact_id, EVIDENCE.pack(declaration), DECISION)).fetchone()
        return row[0] if row else None

    def forget(self) -> None:
        self._about = {}
        self._projects = {}

    def with_id(self, start: str) -> list[Evidence]:
        condition = "fact >= :start AND fact < :start || '~'"
        return _unpack(self._rows("data", condition, "ORDER BY fact LIMIT 50", start=start))

    def journaled_with(self, *predicates: str) -> list[Evidence]:
        """The claims with these predicates that come from entries of the type claim. All others have `clock` 0."""
        return _unpack(self._rows("data", f"predicate IN {each('these')} AND clock", these=as_json(predicates)))

    def is_common(self, name: str) -> bool:
        """Whether so many entities have this name, as pages have `overview`, that it points at none of them."""
        tests = (f"subject = :name AND sort = {_NAMING} AND predicate = '{IS}'", f"other = :name AND sort = {_NAMING}")
        found = (self._rows("DISTINCT fact", test, f"LIMIT {_COMMON_NAME}", name=name) for test in tests)
        return sum(map(len, found)) >= _COMMON_NAME

    def known(self, names: Sequence[str]) -> list[str]:
        """Filter the slugs in `names`, keeping each that is at either end of some visible claim."""
        tests = [f"EXISTS (SELECT 1 FROM claims WHERE {end} = value AND {self._visible})" for end in _ENDS]
        query = f"SELECT value FROM json_each(:names) WHERE {' OR '.join(tests)}"
        return [name for (name,) in self._db.execute(query, self._values | {"names": as_json(names)})]

    def names(self) -> Iterator[str]:
        """Every slug that is a claim's subject, in order, and then every slug that is at a claim's other end."""
        for end in _ENDS:
            last = ""
            while names := self._rows(f"DISTINCT {end}", f"{end} > :last", f"ORDER BY {end} LIMIT 500", last=last):
                yield from (name for (name,) in names)
                (last,) = names[-1]

    def names_changing(self, since: date, until: date) -> list[str]:
        within = "(began BETWEEN :since AND :until OR ended BETWEEN :since AND :until)"
        rows = self._rows("subject, other", within, since=since.isoformat(), until=until.isoformat())
        return sorted({name for pair in rows for name in pair if name})

    def namespaces(self) -> dict[str, int]:
        return dict(self._rows("namespace, count(*)", "1", "GROUP BY 1"))

    def _rows(self, columns: str, condition: str, tail: str = "", **values: object) -> list[Any]:
        query = f"SELECT {columns} FROM claims WHERE {condition} AND {self._visible} {tail}"
        return self._db.execute(query, self._values | values).fetchall()


def _projects_by_scope(rows: Rows) -> dict[str, str]:
    """Map each scope that has claims to its repository or project, or nothing if they all have the same one."""
    projects = {}
    for (scope,) in rows.db.execute("SELECT DISTINCT scope FROM claim_reaches WHERE scope != ?", (scopes.GLOBAL,)):
        current = rows.places.aliases.current(scope)
        projects[scope] = scopes.repository_of(current) or current
    return projects if len(set(projects.values())) > 1 else {}


def _unpack(rows: list[tuple[bytes]]) -> list[Evidence]:
    return [EVIDENCE.unpack(data) for (data,) in rows]


def reaches_in(db: sqlite3.Connection, scopes: Iterable[str]) -> list[str]:
    query = "SELECT reach FROM claim_reaches WHERE scope IN (SELECT value FROM json_each(?))"
    return [reach for (reach,) in db.execute(query, (as_json(list(scopes)),))]


def holds_claims(db: sqlite3.Connection, scope: str) -> bool:
    return bool(reaches_in(db, [scope]))


def has_claims(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM claims LIMIT 1").fetchone() is not None
