"""From claims to facts: gates, corrections, and when one value ends another."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct, field

from lored.model.graph.claims import DOUBTFUL, MENTIONS, PAGE, SUGGESTION, SURE, TOLD, Evidence, Ref, slug
from lored.model.graph.entities import Claims, Entities, Key, standing
from lored.model.graph.schema import PROSE, Schema

Gate = Literal["merged", "flagged", "quarantined"]


class Statement(NamedTuple):
    subject: Key
    predicate: str
    object: Key | None
    value: str | None


class Fact(Struct):
    statement: Statement
    start: date | None
    end: date | None
    # Best first.
    evidence: list[Evidence]
    gate: Gate = "merged"
    # Why it is in the inbox.
    doubts: list[str] = field(default_factory=list)
    # The best evidence for each fact that contradicts it.
    against: list[Evidence] = field(default_factory=list)
    review_by: date | None = None

    @property
    def id(self) -> str:
        """That of what a page says of it, else a model, else whoever first told it. The others' lead to it too."""
        return min((its.rank != PAGE, its.order[:2], its.claim.fact_id) for its in self.evidence)[2]

    @property
    def confidence(self) -> float:
        return max(its.claim.confidence for its in self.evidence)

    @property
    def told_on(self) -> date | None:
        return self.evidence[0].recorded.date() if self.evidence[0].rank == TOLD else None

    def holds_on(self, day: date) -> bool:
        return self.gate != "quarantined" and (self.start or date.min) <= day < (self.end or date.max)

    def is_due(self, day: date) -> bool:
        return self.review_by is not None and self.review_by <= day and self.holds_on(day)

    def doubt(self, reason: str, gate: Gate = "flagged") -> None:
        self.doubts.append(reason)
        self.gate = gate if self.gate != "quarantined" else self.gate


class Graph:
    """Remembers its answers, so one serves one question."""

    def __init__(self, claims: Claims, schema: Schema) -> None:
        self.schema = schema
        self.entities = Entities(claims, schema)
        self._claims = claims
        self._facts: dict[tuple[Key, str | None], list[Fact]] = {}

    def forget(self) -> None:
        """For a walk over the whole graph, whose memory would otherwise grow with it."""
        self.entities, self._facts = Entities(self._claims, self.schema), {}
        self._claims.forget()

    def id_of(self, key: Key) -> str:
        return f"{self.schema.prefix(key.type)}:{key.slug}"

    def name_of(self, key: Key) -> str:
        """An entity that is only linked to goes by its slug, since each link may spell it differently."""
        declarations = self.entities.identity(key).declarations
        return (
            (declarations[0].claim.value or declarations[0].claim.subject.name)
            if declarations
            else key.slug.replace("-", " ")
        )

    def named(self, name: str) -> list[Key]:
        """The entities that answer to a slug, declared or only linked to."""
        return self.entities.answering_to(name) or [key for key in self.ends_named(name) if self.exists(key)]

    def ends_named(self, name: str) -> list[Key]:
        """The entities that claims with this slug at one end are about."""
        ends = (
            end
            for its in self._claims.about(name)
            if (statement := self.statement_of(its))
            for ref, end in ((its.claim.subject, statement.subject), (its.claim.object, statement.object))
            if ref and end and ref.slug == name
        )
        return sorted(set(ends))

    def find(self, reference: str) -> list[Key]:
        """The entities that an id, a name or an alias may mean."""
        prefix, colon, name = reference.strip().removeprefix("[[").removesuffix("]]").partition(":")
        typed = [key for key in self.named(slug(name)) if key.type == self.schema.type_named(prefix)] if colon else []
        if colon and not typed:
            # The id of one that was merged into another.
            identity = self.entities.identity(Key(self.schema.type_named(prefix), slug(name)))
            typed = [identity.key] if identity.declarations else []
        return typed or self.named(slug(reference))

    def sentence(self, fact: Fact) -> str:
        subject, predicate, object_, value = fact.statement
        since, until = (f" {word} {day}" if day else "" for word, day in (("from", fact.start), ("until", fact.end)))
        return f"{self.id_of(subject)} {predicate} {self.id_of(object_) if object_ else value}{since}{until}"

    def exists(self, key: Key) -> bool:
        identity = self.entities.identity(key)
        served = (fact.gate != "quarantined" for fact in self.facts_of(key))
        return identity.key == key and (bool(identity.declarations) or any(served))

    def statement_of(self, evidence: Evidence) -> Statement | None:
        """None if an end is no entity that the asker can see. A page brings into being what it relates to."""
        claim, implying = evidence.claim, evidence.rank == PAGE or evidence.claim.action != "assert"
        sources, targets = self.schema.ends(claim.predicate) if claim.object else ((), ())
        if claim.predicate == SUGGESTION or not (subject := self._end(evidence, claim.subject, sources, implying)):
            return None
        if claim.object is None:
            return Statement(subject, claim.predicate, None, claim.value)
        object_ = self._end(evidence, claim.object, targets, implying and claim.predicate != MENTIONS)
        return Statement(subject, claim.predicate, object_, None) if object_ and object_ != subject else None

    def _end(self, evidence: Evidence, ref: Ref, allowed: tuple[str, ...], implying: bool) -> Key | None:
        # What was told of an entity that had no type yet has none in its reference either.
        return self.entities.resolve(ref, allowed, implying=implying or (evidence.rank == TOLD and not ref.type))

    def facts_of(self, key: Key, predicate: str | None = None) -> list[Fact]:
        """An entity's facts at all times, in either direction, quarantined ones included."""
        facts: list[Fact] = []
        for statement, own in itertools.groupby(self._own_facts(key, predicate), lambda fact: fact.statement):
            if (holder := self._holder(statement)) in (key, None):
                facts += own
            elif holder:
                # Only the end that has one at a time knows what has replaced this.
                facts += [its for its in self._own_facts(holder, statement.predicate) if its.statement == statement]
        return sorted(facts, key=sort_key)

    def _holder(self, statement: Statement) -> Key | None:
        """The end of a relation that has only one of it at a time."""
        single = self.schema.single(statement.predicate) if statement.object else None
        return {"from": statement.subject, "to": statement.object, None: None}[single]

    def _own_facts(self, key: Key, predicate: str | None) -> list[Fact]:
        """Those of one statement are next to each other."""
        if (key, predicate) not in self._facts:
            evidence: dict[Statement, list[Evidence]] = {}
            slugs = self.entities.identity(key).slugs
            for its in dict.fromkeys(its for name in slugs for its in self._claims.about(name, predicate)):
                if (statement := self.statement_of(its)) and key in (statement.subject, statement.object):
                    evidence.setdefault(statement, []).append(its)
            listed = {statement.predicate for statement, its in evidence.items() if any(e.claim.many for e in its)}
            rivalries: dict[object, dict[Statement, list[Evidence]]] = {}
            for statement, its_evidence in evidence.items():
                many = self.schema.has_many(key.type, statement.predicate) or statement.predicate in listed
                single = self._holder(statement) == key if statement.object else not many
                group = (statement.predicate, not statement.object) if single else statement
                rivalries.setdefault(group, {})[statement] = its_evidence
            self._facts[key, predicate] = [fact for rivals in rivalries.values() for fact in self._among(rivals)]
        return self._facts[key, predicate]

    def _among(self, rivals: dict[Statement, list[Evidence]]) -> list[Fact]:
        """The facts of statements of which only one is true at a time."""
        if len(rivals) == 1:
            return [fact for statement, evidence in rivals.items() for fact in self._windows(statement, evidence)]
        asserted = sorted(
            (_when(its), number)
            for number, evidence in enumerate(rivals.values())
            for its in standing(evidence)
            if its.claim.confidence >= DOUBTFUL
        )
        facts: list[Fact] = []
        for number, (statement, evidence) in enumerate(rivals.items()):
            # A value that comes back after another is a new fact.
            others, runs = [when for when, whose in asserted if whose != number], dict[int, list[Evidence]]()
            for its in standing(evidence):
                runs.setdefault(bisect.bisect_left(others, _when(its)), []).append(its)
            corrections = [its for its in evidence if its.claim.action != "assert"]
            facts += [fact for run in sorted(runs) for fact in self._windows(statement, runs[run] + corrections)]
        dropped = {
            id(fact) for fact in _succession(sorted((f for f in facts if f.gate != "quarantined"), key=sort_key))
        }
        return [fact for fact in facts if id(fact) not in dropped]

    def _windows(self, statement: Statement, evidence: list[Evidence]) -> Iterator[Fact]:
        """One fact for each time that a statement became true."""
        for start, end, assertions in _periods(evidence):
            assertions.sort(
                key=lambda its: (-its.rank, -its.clock, its.site.source, its.site.namespace, its.claim.fact_id)
            )
            fact = Fact(statement, start, end, assertions)
            if (confidence := fact.confidence) < SURE:
                fact.doubt(f"Its confidence is {confidence:g}.", "flagged" if confidence >= DOUBTFUL else "quarantined")
            vouched = any(its.rank == TOLD and its.agent is None for its in assertions)
            for end_, allowed in zip(statement[::2], self.schema.ends(statement.predicate), strict=True):
                if (
                    statement.object
                    and isinstance(end_, Key)
                    and not vouched
                    and not self.schema.allows(end_.type, allowed)
                ):
                    reason = f"{statement.predicate} takes a {' or '.join(allowed)} where this has a {end_.type}."
                    fact.doubt(f"In the schema, {reason}", "quarantined")
            answered = max((e.clock for e in evidence if e.claim.action != "flag" and e.agent is None), default=0)
            for flag in sorted(evidence, key=lambda its: its.order):
                if flag.claim.action == "review" and flag.claim.start in (None, start):
                    fact.review_by = flag.claim.review_by
                if flag.claim.action == "flag" and flag.clock > answered and flag.claim.start in (None, start):
                    fact.doubt(f"Flagged by {flag.agent or 'a person'}: {flag.claim.description}")
            yield fact


def sort_key(fact: Fact) -> tuple[object, ...]:
    subject, predicate, object_, value = fact.statement
    return (
        predicate == MENTIONS,
        object_ is not None,
        predicate,
        subject,
        fact.start or date.min,
        object_ or (),
        value or "",
    )


def _when(evidence: Evidence) -> tuple[date, int, int]:
    """What is told without a date, against another value, is true from the day on which it was told."""
    told = evidence.recorded.date() if evidence.rank == TOLD and not evidence.claim.end else date.min
    return evidence.claim.start or told, evidence.rank, evidence.clock


def _periods(evidence: Sequence[Evidence]) -> list[tuple[date | None, date | None, list[Evidence]]]:
    """Assertions that begin while the statement is true already are more evidence for the same fact."""
    assertions = standing(evidence)
    endings = [its for its in evidence if its.claim.action == "end" and its.claim.end]
    believed = [its for its in assertions if its.claim.confidence >= DOUBTFUL]

    def start_of(its: Evidence) -> date | None:
        """To say again, without a date, what one was told had ended is to say that it is true anew."""
        ended = [ending.claim.end for ending in endings if ending.clock < its.clock and ending.claim.end]
        if its.rank == TOLD:
            past = (e.claim.end for e in believed if e.clock < its.clock and e.claim.end)
            ended += [end for end in past if end <= its.recorded.date()]
        return its.claim.start or (max([its.recorded.date(), *ended]) if ended and not its.claim.end else None)

    def end_of(members: list[Evidence], start: date | None) -> date | None:
        told = (ending for ending in endings if ending.claim.start in (None, start) and ending.clock > members[0].clock)
        ends = [its for its in (*members, *told) if its.claim.end and its.claim.end >= (start or date.min)]
        return max(ends, key=lambda its: (its.rank, its.clock, its.claim.end or date.min)).claim.end if ends else None

    periods: list[tuple[date | None, list[Evidence]]] = []
    # A source that gives no date has nothing against one that does.
    undated = [its for its in believed or assertions if not (start_of(its) or its.claim.end)]
    dated = [its for its in believed or assertions if start_of(its) or its.claim.end]
    for its in sorted(dated, key=lambda its: (start_of(its) or date.min, its.order)):
        start = start_of(its)
        if periods and (start or date.min) < (end_of(periods[-1][1], periods[-1][0]) or date.max):
            periods[-1] = (periods[-1][0] or start, [*periods[-1][1], its])
        else:
            periods.append((start, [its]))
    anew = [start for start, members in periods if start and not any(its.claim.start for its in members)]
    if undated and (not periods or len(anew) == len(periods)):
        periods.insert(0, (None, sorted(undated, key=lambda its: its.order)))
    elif undated:
        periods[-1][1].extend(undated)
    return [(start, end_of(sorted(members, key=lambda e: e.order), start), members) for start, members in periods]


def _succession(rivals: list[Fact]) -> Iterable[Fact]:
    """Let each value end the one before it. Returns those to drop, since a better source has another for that time."""
    if rivals and rivals[0].statement.predicate in PROSE and not rivals[0].statement.object:
        best = max(rivals, key=lambda fact: (fact.evidence[0].order[:2], len(fact.statement.value or "")))
        return [fact for fact in rivals if fact is not best]

    def when(fact: Fact) -> tuple[date, int, int]:
        dated = [its for its in fact.evidence if its.claim.start]
        since, rank, clock = min(map(_when, dated or fact.evidence))
        return max(since, fact.start or date.min), rank, clock

    dropped = []
    ranks = [(at, list(same)) for at, same in itertools.groupby(sorted(rivals, key=when), key=when)]
    for ((since, rank, _), earlier), ((until, _, _), later) in itertools.pairwise(ranks):
        for fact in earlier:
            if since == until and rank != TOLD and not fact.end:
                dropped.append(fact)
            elif (fact.end or date.max) > until > date.min:
                fact.end = until
        for fact in later:
            if since != until or rank == TOLD:
                fact.start = max(until, fact.start or date.min) if until > date.min else None
    for _, same in ranks:
        current = [fact for fact in same if not fact.end and not any(fact is other for other in dropped)]
        # Two owners in one list do not contradict each other.
        if len({fact.evidence[0].site.source for fact in current}) > 1:
            for fact in current:
                fact.against = [its.evidence[0] for its in current if its is not fact]
                fact.doubt(f"It is contradicted by {', '.join(its.site.source for its in fact.against[:3])}.")
    return dropped
