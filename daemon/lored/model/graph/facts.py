"""Resolving claims to facts: which claims are believed, how corrections apply, and when one value ends another."""

import bisect
import functools
import itertools
import re
from collections.abc import Sequence
from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct, field

from lored.model.details import DECISION
from lored.model.graph import homes
from lored.model.graph.claims import (
    FLAG_BELOW,
    GOVERNS,
    MENTIONS,
    PAGE_RANK,
    QUARANTINE_BELOW,
    SUCCESSIONS,
    SUGGESTION,
    SUPERSEDES,
    TOLD_RANK,
    Evidence,
    Ref,
    slug,
)
from lored.model.graph.entities import Claims, Entities, Key, credible, unretracted
from lored.model.graph.references import References
from lored.model.graph.schema import PAGE, PATH, PROSE_PROPERTIES, Schema
from lored.model.lifecycles import SUPERSEDED

# How far a fact is trusted: served, served but listed in the inbox, or withheld until a person approves it.
Gate = Literal["merged", "flagged", "quarantined"]

# What is true of a decision only until it is replaced.
_WHILE_IN_FORCE = ("decision", "status", GOVERNS)


class Statement(NamedTuple):
    """What a fact says, apart from when. A relation has an `object`, and a property has a `value`."""

    subject: Key
    predicate: str
    object: Key | None
    value: str | None


class Fact(Struct):
    statement: Statement
    start: date | None
    end: date | None
    # The assertions that support the fact, best first.
    evidence: list[Evidence]
    gate: Gate = "merged"
    # The reasons why the fact is in the inbox.
    doubts: list[str] = field(default_factory=list)
    # The best evidence for each fact that contradicts this one.
    against: list[Evidence] = field(default_factory=list)
    review_by: date | None = None

    @property
    def id(self) -> str:
        """The `fact_id` of one of the fact's claims: a page's, else a model's, else the first one told directly."""
        return min((item.rank != PAGE_RANK, item.order[:2], item.fact_id) for item in self.evidence)[2]

    @property
    def confidence(self) -> float:
        return max(item.claim.confidence for item in self.evidence)

    @property
    def told_on(self) -> date | None:
        return self.evidence[0].recorded.date() if self.evidence[0].rank == TOLD_RANK else None

    def holds_on(self, day: date) -> bool:
        return self.gate != "quarantined" and (self.start or date.min) <= day < (self.end or date.max)

    def is_review_due(self, day: date) -> bool:
        return self.review_by is not None and self.review_by <= day and self.holds_on(day)

    def doubt(self, reason: str, gate: Gate = "flagged") -> None:
        self.doubts.append(reason)
        if self.gate != "quarantined":
            self.gate = gate


class Graph:
    """Resolves the claims that one caller may see. It caches its results, so make a new one for each query."""

    def __init__(self, claims: Claims, schema: Schema) -> None:
        self.schema = schema
        self._claims = claims
        self.clear_caches()

    def clear_caches(self) -> None:
        """Drop the caches, which would otherwise keep growing during a walk over the whole graph."""
        self.entities = Entities(self._claims)
        self.references = References(self.entities, self._claims, self.schema)
        self._facts: dict[tuple[Key, str | None], list[Fact]] = {}
        self.statement_of = functools.cache(self._resolve_statement)
        self._statements_by_end = functools.cache(self._group_by_end)
        self._claims.forget()

    def id_of(self, key: Key) -> str:
        return f"{self.schema.prefix(key.type)}:{key.home and f'{key.home}/'}{key.slug}"

    def name_of(self, key: Key) -> str:
        """Return an entity's display name. An undeclared one goes by the spelling that has the most capitals."""
        if declarations := self.entities.identity(key).declarations:
            return declarations[0].claim.value or declarations[0].claim.subject.name
        spellings = sorted(self._claims.spellings(key.slug))
        return max(spellings, key=_capitalised_words, default=key.slug.replace("-", " "))

    def named(self, name: str) -> list[Key]:
        """Return the entities that have this slug or alias, whether they are declared or only linked to."""
        declared = self.entities.declared_with_name(name)
        # A link never leads to a pattern of paths, and what one project only links to, another may declare.
        may_be_implied = all(key.type == PATH for key in declared) or len(self._claims.projects(name)) > 1
        keys = dict.fromkeys([*declared, *(self.ends_named(name) if may_be_implied else ())])
        return [key for key in keys if self.exists(key)]

    def ends_named(self, name: str) -> list[Key]:
        """Return the entities that this slug resolves to in the relations and properties that use it."""
        ends = (
            end
            for item in self._claims.about(name)
            if (statement := self.statement_of(item))
            for ref, end in ((item.claim.subject, statement.subject), (item.claim.object, statement.object))
            if ref and end and ref.slug == name
        )
        return sorted(set(ends))

    def find(self, reference: str) -> list[Key]:
        """The entities that an id, a name or an alias may mean."""
        prefix, colon, rest = reference.strip().removeprefix("[[").removesuffix("]]").partition(":")
        typed = self._with_id(self.schema.type_named(prefix), rest) if colon else []
        keys = typed or self.named(slug(reference))
        # A page or a folder that shares a service's name does not make that name ambiguous.
        return [key for key in keys if key.type not in (PAGE, PATH)] or keys

    def _with_id(self, type_: str, rest: str) -> list[Key]:
        """Return the entities that an id may mean. `rest` is what follows the type: a name, perhaps after a home."""
        keys = [key for key in self.named(slug(rest)) if key.type == type_]
        home, _, name = rest.rpartition("/")
        if home and not keys:
            keys = [key for key in self.named(slug(name)) if key.type == type_]
            return [key for key in keys if key.home == home] or [key for key in keys if self._is_at(key, home)]
        if keys:
            return [key for key in keys if key == Key(type_, slug(rest))] or keys
        # It may be the id of an entity that was merged into another.
        identity = self.entities.identity(Key(type_, slug(rest)))
        return [identity.key] if identity.declarations and self.exists(identity.key) else []

    def _is_at(self, key: Key, home: str) -> bool:
        """Whether a home fits an entity. The home may come from a wider view, in which more things have the name."""
        evidence = self.entities.identity(key).declarations or self._claims.about(key.slug)
        paths = [path for item in evidence for path in (item.site.scope, item.claim.subject.page or "")]
        return set(homes.parts_of(home)) <= {part for path in paths for part in homes.parts_of(path)}

    def sentence(self, fact: Fact) -> str:
        subject, predicate, object_, value = fact.statement
        since, until = (f" {word} {day}" if day else "" for word, day in (("from", fact.start), ("until", fact.end)))
        return f"{self.id_of(subject)} {predicate} {self.id_of(object_) if object_ else value}{since}{until}"

    def exists(self, key: Key) -> bool:
        """Whether a key is an entity's. A page without a type is an entity only while it has a fact."""
        identity = self.entities.identity(key)
        if identity.key != key:
            return False
        is_declared = bool(identity.declarations) and key.type != PAGE
        return is_declared or any(fact.gate != "quarantined" for fact in self.facts_of(key))

    def _resolve_statement(self, evidence: Evidence) -> Statement | None:
        """Resolve a claim's ends to entities. None if an end is not an entity that the caller can see."""
        claim = evidence.claim
        if claim.predicate == SUGGESTION:
            return None
        # A page's relation creates the entity that it names, and a correction may refer to such an entity.
        implying = evidence.rank == PAGE_RANK or claim.action != "assert"
        sources, targets = self.schema.ends(claim.predicate) if claim.object else ((), ())
        if not (subject := self._resolve_end(evidence, claim.subject, sources, implying)):
            return None
        if claim.object is None:
            return Statement(subject, claim.predicate, None, claim.value)
        object_ = self._resolve_end(evidence, claim.object, targets, implying and claim.predicate != MENTIONS)
        return Statement(subject, claim.predicate, object_, None) if object_ and object_ != subject else None

    def _resolve_end(self, evidence: Evidence, ref: Ref, allowed: tuple[str, ...], implying: bool) -> Key | None:
        # An agent's or a person's claim names an undeclared entity without a type, and so creates that entity.
        implying = implying or (evidence.rank == TOLD_RANK and ref.type in (None, PAGE))
        return self.references.resolve(ref, evidence, allowed, implying=implying)

    def facts_of(self, key: Key, predicate: str | None = None) -> list[Fact]:
        """An entity's facts at all times, in either direction, quarantined ones included."""
        facts: list[Fact] = []
        for statement, own in itertools.groupby(self._own_facts(key, predicate), lambda fact: fact.statement):
            if (holder := self._single_end(statement)) in (key, None):
                facts += own
            elif holder:
                # Resolve the relation from its other end, which has the rival relations that may have ended it.
                facts += [fact for fact in self._own_facts(holder, statement.predicate) if fact.statement == statement]
        return sorted(facts, key=sort_key)

    def _single_end(self, statement: Statement) -> Key | None:
        """Return the entity that can have only one such relation at a time, if the schema names one."""
        single = self.schema.single(statement.predicate) if statement.object else None
        return {"from": statement.subject, "to": statement.object, None: None}[single]

    def _own_facts(self, key: Key, predicate: str | None) -> list[Fact]:
        """Resolve the claims about one entity. The facts of one statement are adjacent in the result."""
        if (key, predicate) in self._facts:
            return self._facts[key, predicate]
        by_statement: dict[Statement, list[Evidence]] = {}
        slugs = self.entities.identity(key).slugs
        list_predicates = set()
        pairs = (pair for name in slugs for pair in self._statements_by_end(name, predicate).get(key, ()))
        for item, statement in dict.fromkeys(pairs):
            by_statement.setdefault(statement, []).append(item)
            if item.claim.many:
                list_predicates.add(statement.predicate)
        # Statements of which only one can be true at a time share a group. Any other has a group to itself.
        groups: dict[object, dict[Statement, list[Evidence]]] = {}
        for statement, evidence in by_statement.items():
            many = self.schema.has_many(key.type, statement.predicate) or statement.predicate in list_predicates
            single = self._single_end(statement) == key if statement.object else not many
            group = (statement.predicate, not statement.object) if single else statement
            groups.setdefault(group, {})[statement] = evidence
        self._facts[key, predicate] = [fact for rivals in groups.values() for fact in self._resolve_rivals(rivals)]
        return self._facts[key, predicate]

    def _group_by_end(self, name: str, predicate: str | None) -> dict[Key, list[tuple[Evidence, Statement]]]:
        """Resolve the claims about a name once for all entities that have it, as each folder's "Overview" does."""
        groups: dict[Key, list[tuple[Evidence, Statement]]] = {}
        for item in self._claims.about(name, predicate):
            if statement := self.statement_of(item):
                for end in filter(None, (statement.subject, statement.object)):
                    groups.setdefault(end, []).append((item, statement))
        return groups

    def _resolve_rivals(self, rivals: dict[Statement, list[Evidence]]) -> list[Fact]:
        """Return the facts for a group of statements of which only one can be true at a time."""
        if len(rivals) == 1:
            ((statement, evidence),) = rivals.items()
            return self._facts_for(statement, evidence)
        timeline = sorted(
            (_effective_time(item), number)
            for number, evidence in enumerate(rivals.values())
            for item in credible(evidence)
        )
        facts: list[Fact] = []
        for number, (statement, evidence) in enumerate(rivals.items()):
            # A value that comes back after another is a new fact, so assertions are split at the rivals' times.
            rival_times = [time for time, owner in timeline if owner != number]
            runs: dict[int, list[Evidence]] = {}
            for item in unretracted(evidence):
                runs.setdefault(bisect.bisect_left(rival_times, _effective_time(item)), []).append(item)
            corrections = [item for item in evidence if item.claim.action != "assert"]
            for run in sorted(runs):
                facts += self._facts_for(statement, runs[run] + corrections)
        served = sorted((fact for fact in facts if fact.gate != "quarantined"), key=sort_key)
        overruled = _apply_succession(served)
        return [fact for fact in facts if id(fact) not in overruled]

    def _facts_for(self, statement: Statement, evidence: list[Evidence]) -> list[Fact]:
        """Return one fact for each period in which a statement was true."""
        facts = [Fact(statement, start, end, assertions) for start, end, assertions in _periods(evidence)]
        for fact in facts:
            if len(fact.evidence) > 1:  # The key is costly, and `sort` computes it even for a single item.
                fact.evidence.sort(key=_best_first)
            if (confidence := fact.confidence) < FLAG_BELOW:
                gate: Gate = "flagged" if confidence >= QUARANTINE_BELOW else "quarantined"
                fact.doubt(f"Its confidence is {confidence:g}.", gate)
            self._check_types(fact)
            self._fit_to_decisions(fact)
            _apply_flags_and_reviews(fact, evidence)
        return facts

    def _fit_to_decisions(self, fact: Fact) -> None:
        """Let nothing be true of a decision before its date, and let what it decided end when it is replaced."""
        subject, predicate, object_, value = fact.statement
        days = [self.decided_on(end) for end in (subject, object_) if end and end.type == DECISION]
        fact.start = max(filter(None, [fact.start, *days]), default=None)
        if subject.type == DECISION and predicate in _WHILE_IN_FORCE and (day := self._replaced_on(subject)):
            if predicate == "status" and value == SUPERSEDED:
                fact.start = day
            else:
                fact.end = min(day, fact.end or day)
        if fact.start and fact.end:
            fact.end = max(fact.start, fact.end)

    def decided_on(self, key: Key) -> date | None:
        return next((item.claim.start for item in self.entities.identity(key).declarations if item.claim.start), None)

    def _replaced_on(self, key: Key) -> date | None:
        """Return the date of the first decision that supersedes this one, if it has a date."""
        facts = (fact for fact in self._own_facts(key, SUPERSEDES) if fact.gate == "merged" and not fact.end)
        days = (self.decided_on(fact.statement.subject) for fact in facts if fact.statement.object == key)
        return min(filter(None, days), default=None)

    def _check_types(self, fact: Fact) -> None:
        """Quarantine a relation between types that the schema rules out, unless a person has asserted it."""
        subject, predicate, object_, _ = fact.statement
        if not object_ or any(item.rank == TOLD_RANK and item.agent is None for item in fact.evidence):
            return
        if predicate in SUCCESSIONS and fact.evidence[0].rank == PAGE_RANK:
            return  # A page of any type may be replaced by another.
        for end, allowed in zip((subject, object_), self.schema.ends(predicate), strict=True):
            if not self.schema.allows(end.type, allowed):
                reason = f"In the schema, {predicate} takes a {' or '.join(allowed)} where this has a {end.type}."
                fact.doubt(reason, "quarantined")


def _capitalised_words(name: str) -> tuple[int, bool]:
    """Rank spellings: `Harbor Team` before `Harbor team`, and both before `harbor-team`."""
    return sum(word[0].isupper() for word in name.split()), " " in name


def _best_first(item: Evidence) -> tuple[int, int, str, str, str]:
    return -item.rank, -item.clock, item.site.source, item.site.namespace, item.fact_id


def _apply_flags_and_reviews(fact: Fact, evidence: list[Evidence]) -> None:
    """Set a fact's review date, and doubt it for each flag that a person has not answered with a later claim."""
    answered = max((item.clock for item in evidence if item.claim.action != "flag" and item.agent is None), default=0)
    for item in sorted(evidence, key=lambda item: item.order):
        if item.claim.start not in (None, fact.start):
            continue
        if item.claim.action == "review":
            fact.review_by = item.claim.review_by
        elif item.claim.action == "flag" and item.clock > answered:
            fact.doubt(f"Flagged by {item.agent or 'a person'}: {item.claim.description}")


def sort_key(fact: Fact) -> tuple[object, ...]:
    """Order facts with properties first, then relations, then mentions."""
    subject, predicate, object_, value = fact.statement
    start = fact.start or date.min
    return predicate == MENTIONS, object_ is not None, predicate, subject, start, object_ or (), value or ""


def _effective_time(item: Evidence) -> tuple[date, int, int]:
    """Return a claim's sort key among rival values. An undated claim told directly counts from the day it was told."""
    default = item.recorded.date() if item.rank == TOLD_RANK and not item.claim.end else date.min
    return item.claim.start or default, item.rank, item.clock


def _periods(evidence: Sequence[Evidence]) -> list[tuple[date | None, date | None, list[Evidence]]]:
    """Group a statement's assertions into the periods in which it was true, each as (start, end, assertions).

    An assertion that starts while the statement is already true joins that period.
    """
    if len(evidence) == 1 and (only := evidence[0]).claim.action == "assert":
        start, end = only.claim.start, only.claim.end
        return [(start, end if end and end >= (start or date.min) else None, [only])]
    endings = [item for item in evidence if item.claim.action == "end" and item.claim.end]
    believed = credible(evidence)
    dated, undated = [], []
    for item in believed or unretracted(evidence):
        if (start := _start_of(item, endings, believed)) or item.claim.end:
            dated.append((start, item))
        else:
            undated.append(item)

    periods: list[tuple[date | None, list[Evidence]]] = []
    for start, item in sorted(dated, key=lambda pair: (pair[0] or date.min, pair[1].order)):
        if periods and (start or date.min) < (_end_of(*periods[-1], endings) or date.max):
            last_start, members = periods[-1]
            periods[-1] = (last_start or start, [*members, item])
        else:
            periods.append((start, [item]))
    if undated:
        _add_undated(periods, undated)
    return [
        (start, _end_of(start, sorted(members, key=lambda item: item.order), endings), members)
        for start, members in periods
    ]


def _add_undated(periods: list[tuple[date | None, list[Evidence]]], undated: list[Evidence]) -> None:
    """Add undated assertions to the last period, since a source without dates does not contradict one with them.

    If every period is one that started anew after an `end` claim, the undated assertions form a first period instead.
    """
    if all(start and not any(item.claim.start for item in members) for start, members in periods):
        periods.insert(0, (None, undated))
    else:
        periods[-1][1].extend(undated)


def _start_of(item: Evidence, endings: list[Evidence], believed: list[Evidence]) -> date | None:
    """Return the day from which an assertion holds. An undated one that follows an ending starts a new period."""
    if item.claim.start or item.claim.end:
        return item.claim.start
    recorded = item.recorded.date()
    ends = [ending.claim.end for ending in endings if ending.clock < item.clock and ending.claim.end]
    if item.rank == TOLD_RANK:
        earlier_ends = (other.claim.end for other in believed if other.clock < item.clock)
        ends += [end for end in earlier_ends if end and end <= recorded]
    return max(recorded, *ends) if ends else None


def _end_of(start: date | None, members: list[Evidence], endings: list[Evidence]) -> date | None:
    """Return the day on which a period ends, according to the claim with the highest rank and the latest clock."""
    later = (ending for ending in endings if ending.claim.start in (None, start) and ending.clock > members[0].clock)
    ends = [
        (item.rank, item.clock, item.claim.end)
        for item in (*members, *later)
        if item.claim.end and item.claim.end >= (start or date.min)
    ]
    return max(ends)[2] if ends else None


def _apply_succession(rivals: list[Fact]) -> set[int]:
    """Adjust the dates of rival facts so that each value ends the one before it.

    Return the `id()` of each fact that is to be dropped, because a better source has another value for the same time.
    """
    if rivals and rivals[0].statement.predicate in PROSE_PROPERTIES and not rivals[0].statement.object:
        best = max(rivals, key=lambda fact: (fact.evidence[0].order[:2], len(fact.statement.value or "")))
        return {id(fact) for fact in rivals if fact is not best}
    groups = [(time, list(facts)) for time, facts in itertools.groupby(sorted(rivals, key=_fact_time), key=_fact_time)]
    overruled = set()
    for ((since, rank, _), earlier), ((until, _, _), later) in itertools.pairwise(groups):
        if since == until and rank != TOLD_RANK:
            overruled |= {id(fact) for fact in earlier if not fact.end}
            _change_value_on(until, [fact for fact in earlier if fact.end], [])
        else:
            _change_value_on(until, earlier, later)
    for _, facts in groups:
        _flag_contradictions([fact for fact in facts if not fact.end and id(fact) not in overruled])
    return overruled


def _fact_time(fact: Fact) -> tuple[date, int, int]:
    """Order a fact against its rivals, by its earliest claim. Claims with a start date have precedence."""
    dated = [item for item in fact.evidence if item.claim.start]
    since, rank, clock = min(map(_effective_time, dated or fact.evidence))
    return max(since, fact.start or date.min), rank, clock


def _change_value_on(day: date, ending: list[Fact], starting: list[Fact]) -> None:
    """Make the `ending` facts end by `day`, and the `starting` ones start no earlier. `date.min` means unknown."""
    for fact in ending:
        if (fact.end or date.max) > day > date.min:
            fact.end = day
    for fact in starting:
        fact.start = max(day, fact.start or date.min) if day > date.min else None


def _flag_contradictions(current: list[Fact]) -> None:
    """Flag rival facts that hold at once, unless all are from one source, which may well list two owners."""
    if len({_document_of(fact.evidence[0]) for fact in current}) > 1:
        for fact in current:
            fact.against = [other.evidence[0] for other in current if other is not fact]
            fact.doubt(f"It is contradicted by {', '.join(item.site.source for item in fact.against[:3])}.")


def _document_of(item: Evidence) -> str:
    """Return a claim's source, without the line if it is a page's: a list of owners has each on a line of its own."""
    return re.sub(r":\d+$", "", item.site.source) if item.rank == PAGE_RANK else item.site.source
