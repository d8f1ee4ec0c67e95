"""Finding facts: by id, and by the entities that a query or a prompt names."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from msgspec.structs import replace

from lored.index.claims import ClaimSelection, VisibleClaims, has_claims
from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.model.caller import Provenance
from lored.model.details import DECISION
from lored.model.graph.claims import MENTIONS, SUCCESSIONS, slug
from lored.model.graph.entities import Key
from lored.model.graph.facts import Fact, Graph, Statement
from lored.model.graph.page_standing import SECTIONS
from lored.model.graph.schema import PAGE, Schema
from lored.model.memories import Memory, shorten
from lored.model.passages import wrap_as_memory
from lored.model.standing import STATE_BY_STATUS, UNDECIDED
from lored.model.stores import PERSONAL
from lored.recall.injection import Candidate
from lored.recall.search import abridge, content_terms
from lored.recall.words import informativeness

FACT, ENTITY = "fact", "entity"
_ID = re.compile(r"[0-9a-f]{6,20}")
_WORDS_IN_A_NAME = 4
_MOST_WORDS = 150
# Limits that keep a hook fast, however much is known about an entity.
_CLAIMS_FOR_A_HOOK = 24
_ENTITIES_FOR_A_HOOK = 2
_NAMES_FOR_A_HOOK = 5
_FACTS_IN_A_LINE = 6
_OF_A_THING = ("owns", "depends_on", "part_of", "uses")
_ENTITIES_FOR_A_SEARCH = 5
_NEIGHBOURS = 6
# Score factors for a fact that has ended, for one that held in the period asked about, and for one about a neighbour
# (an entity that a fact links to an entity in the query).
_ENDED, _HELD_THEN, _SECOND_HOP = 0.4, 1.1, 0.7
_PRESENT = re.compile(r"(?i)\b(?:now|current\w*|today|is|are|does|has)\b")
_PAST = re.compile(r"(?i)\b(?:was|were|did|had|used to|before|previous\w*|former\w*|earlier|originally|history|past)\b")


def today(now: datetime, zone: tzinfo | None = None) -> date:
    """The later of today's UTC and local dates, so that a fact dated today in either way has already begun."""
    return max(now.date(), now.astimezone(zone).date())


class GraphView(Graph):
    """The knowledge graph as one caller may see it."""

    def __init__(self, rows: Rows, selection: ClaimSelection, schema: Schema, most: int | None = None) -> None:
        self.claims = VisibleClaims(rows, selection, most)
        super().__init__(self.claims, schema)

    def is_document(self, key: Key) -> bool:
        """Whether an entity is a document itself, as opposed to a thing that a page describes."""
        return key.type in (PAGE, DECISION) and bool(self.entities.identity(key).pages)

    def with_id(self, id_: str) -> list[Fact]:
        """The facts that rest on a claim whose id starts with `id_`."""
        id_ = id_.strip().lower()
        if not _ID.fullmatch(id_):
            return []
        found: dict[tuple[Statement, str], Fact] = {}
        for evidence in self.claims.with_id(id_):
            if statement := self.statement_of(evidence):
                facts = self.facts_of(statement.subject, statement.predicate)
                found |= {(fact.statement, fact.id): fact for fact in facts if evidence in fact.evidence}
        return list(found.values())

    def all_entities(self) -> Iterator[Key]:
        """Every entity, once. The caches are cleared along the way, to bound their size."""
        seen = set()
        for number, name in enumerate(self.claims.names(), 1):
            for key in self.named(name):
                if key not in seen:
                    seen.add(key)
                    yield key
            if number % 500 == 0:
                self.clear_caches()

    def named_in(self, text: str, most: int, *, unasked: bool) -> list[Key]:
        """The entities that a text names, longest name first. `unasked` (for hooks) skips names of common words."""
        words = [word for chunk in abridge(text, 2_000).split() for word in slug(chunk).split("-") if word]
        words = words[:_MOST_WORDS]
        runs = {"-".join(words[i : i + size]) for size in range(1, _WORDS_IN_A_NAME + 1) for i in range(len(words))}
        runs.add(slug(text))
        names = sorted(self.claims.known(list(runs)), key=lambda name: (-len(name), name))
        # A text that says `payments api` does not also name `payments`.
        names = [name for name in names if not any(name != other and f"-{name}-" in f"-{other}-" for other in names)]
        if unasked:  # Otherwise any talk of tests would bring up a project that is called `test`.
            names = [name for name in names if sum(map(informativeness, terms_of(name.replace("-", " ")))) >= 0.7]
        specific = (name for name in names[:most] if not self.claims.is_common(name))
        return list(dict.fromkeys(key for name in specific for key in self.named(name)))[:most]

    def at_address(self, address: str, day: date) -> Memory | None:
        """The fact with this id, or the facts of the entity with this id that hold on `day`, shaped as a memory."""
        facts = self.with_id(address)
        if len(facts) == 1 and facts[0].gate != "quarantined":
            return self.as_memory(facts[0])
        if address.count(":") == 1 and (keys := self.find(address)):
            key = keys[0]
            if facts := [fact for fact in self.facts_of(key) if fact.holds_on(day)][:100]:
                text = "\n".join(map(self.sentence, facts))
                return _stand_in(facts[0], self.id_of(key), ENTITY, self.name_of(key), text)
        return None

    def as_memory(self, fact: Fact) -> Memory:
        description = next((f" ({piece.claim.description})" for piece in fact.evidence if piece.claim.description), "")
        return _stand_in(fact, fact.id, FACT, self.name_of(fact.statement.subject), self.sentence(fact) + description)


def _stand_in(fact: Fact, id_: str, kind: str, title: str, text: str) -> Memory:
    """A stand-in memory with this text. Its scope, time and source are those of the fact's best evidence."""
    site = fact.evidence[0].site
    return wrap_as_memory(
        id=id_,
        store=PERSONAL,
        namespace=site.namespace,
        scope=site.scope,
        key=id_,
        kind=kind,
        title=title,
        text=text,
        time=fact.evidence[0].recorded,
        provenance=Provenance(kind=kind, file=site.source),
    )


class FactMatches(NamedTuple):
    """What the knowledge graph adds to a search."""

    # Each fact with the terms that it is ranked by, and what its score is multiplied by.
    facts: list[tuple[Memory, list[str], float]]
    # The terms in the names of the neighbours: the entities that a fact links to one that the query names.
    neighbours: list[str]


class _FactSearch:
    """Collects the facts for one query."""

    def __init__(self, view: GraphView, query: str, days: Sequence[date]) -> None:
        self._view = view
        self._query = query
        self._days = days
        self.results: dict[str, tuple[Memory, list[str], float]] = {}

    def add_named_entities(self) -> dict[Key, set[str]]:
        """Add the facts of the entities in the query. Returns their neighbours, each with its linking fact's terms."""
        named = self._view.named_in(self._query, _ENTITIES_FOR_A_SEARCH, unasked=False)
        is_about_past = _PAST.search(self._query)
        neighbours: dict[Key, set[str]] = {}
        for key in named:
            names = " ".join(self._view.entities.identity(key).slugs)
            for fact in _facts_of(self._view, key):
                if self._view.is_document(key) and not self._is_asked_for(fact, names):
                    continue
                if self._holds(fact):
                    terms = self._add(fact, names, 1)
                    ends = (fact.statement.subject, fact.statement.object)
                    neighbours |= {end: terms for end in ends if end and end not in named}
                elif is_about_past and fact.end and fact.end <= max(self._days) and fact.gate != "quarantined":
                    self._add(fact, names, 1)
        return neighbours

    def add_neighbour(self, key: Key, matched: set[str], unmatched: set[str]) -> None:
        """Add a neighbour's facts that have one of the query's terms which the linking fact left `unmatched`."""
        for fact in _facts_of(self._view, key):
            if self._holds(fact) and _terms_of_fact(self._view, fact) & unmatched:
                self._add(fact, " ".join(matched), _SECOND_HOP)

    def _is_asked_for(self, fact: Fact, names: str) -> bool:
        """Whether the query asks for this fact of a document. If it only has the title's words, it wants the text."""
        edge_words = f"{fact.statement.predicate.replace('_', ' ')} {_synonyms(self._view, fact)}"
        asked = set(content_terms(self._query)) - set(terms_of(names))
        return not asked or not asked.isdisjoint(terms_of(edge_words))

    def _holds(self, fact: Fact) -> bool:
        return any(map(fact.holds_on, self._days))

    def _add(self, fact: Fact, extra_words: str, factor: float) -> set[str]:
        """Add a fact, unless it is there already. Returns the terms that it is ranked by."""
        memory = self._view.as_memory(fact)
        if not fact.holds_on(self._days[0]):
            memory = replace(memory, status="ended")
            factor *= _HELD_THEN if self._holds(fact) and not _PRESENT.search(self._query) else _ENDED
        terms = list(dict.fromkeys(terms_of(f"{memory.text} {extra_words} {_synonyms(self._view, fact)}")))
        self.results.setdefault(memory.id, (memory, terms, factor))
        return set(terms)


def facts_for_search(
    rows: Rows, selection: ClaimSelection, schema: Schema, query: str, days: Sequence[date]
) -> FactMatches:
    """The facts of the entities that a query names, and those of their neighbours that match more of the query.

    A fact counts if it holds on one of `days`: today or the `as_of` day, and then days in the query's period. If
    the query speaks of the past, other facts that have ended are added with a lower score.
    """
    view = GraphView(rows, selection, schema, 4 * _CLAIMS_FOR_A_HOOK)
    query_terms = set(content_terms(query))
    search = _FactSearch(view, query, days)
    neighbours = search.add_named_entities()
    nearest = sorted(neighbours, key=lambda key: -len(neighbours[key] & query_terms))[:_NEIGHBOURS]
    for key in nearest:
        if unmatched := query_terms - neighbours[key]:
            search.add_neighbour(key, neighbours[key] & query_terms, unmatched)
    name_terms = dict.fromkeys(term for key in nearest for term in terms_of(view.name_of(key)))
    new_terms = [term for term in name_terms if informativeness(term) >= 1 and term not in query_terms]
    return FactMatches(list(search.results.values()), new_terms)


def facts_for_prompt(
    rows: Rows, selection: ClaimSelection, schema: Schema, prompt: str, now: datetime
) -> list[Candidate]:
    """One line of facts for each entity that a prompt names. Doubtful facts are left to explicit searches."""
    if not has_claims(rows.db):
        return []
    view = GraphView(rows, selection, schema, _CLAIMS_FOR_A_HOOK)
    prompt_terms = set(terms_of(abridge(prompt, 2_000)))
    candidates: list[Candidate] = []
    for key in view.named_in(prompt, _NAMES_FOR_A_HOOK, unasked=True):
        if len(candidates) == _ENTITIES_FOR_A_HOOK:
            break
        # A page's title is often just its topic. Only an owner or the like shows that it is about a thing.
        if view.is_document(key) and not view.claims.has_relation(view.entities.identity(key).slugs, _OF_A_THING):
            continue
        facts = [fact for fact in _facts_of(view, key) if fact.holds_on(today(now)) and fact.gate == "merged"]
        facts.sort(
            key=lambda fact: (
                not _is_warning(fact),
                -len(prompt_terms & _terms_of_fact(view, fact)),
                not fact.statement.object,
            )
        )
        if sentences := sorted(map(view.sentence, facts[:_FACTS_IN_A_LINE])):
            id_ = view.id_of(key)
            text = f"{id_}: " + "; ".join(shorten(sentence.removeprefix(f"{id_} "), 120) for sentence in sentences)
            memory = _stand_in(facts[0], id_, ENTITY, "", text)
            candidates.append(Candidate(memory, frozenset(terms_of(text)), f"the prompt names {view.name_of(key)}"))
    return candidates


def _is_warning(fact: Fact) -> bool:
    """Whether a fact says that the page which the other facts come from is not in force."""
    _, predicate, _, value = fact.statement
    return predicate in SUCCESSIONS or (
        predicate == "status" and (value or "").lower() in (*STATE_BY_STATUS, *UNDECIDED)
    )


def _facts_of(view: GraphView, key: Key) -> list[Fact]:
    """An entity's facts, without mere mentions, and without a record's sections, which are served as passages."""
    left_out = (MENTIONS, *SECTIONS.values()) if key.type == DECISION and view.is_document(key) else (MENTIONS,)
    return [fact for fact in view.facts_of(key) if fact.statement.predicate not in left_out]


def _terms_of_fact(view: GraphView, fact: Fact) -> set[str]:
    return set(terms_of(f"{view.sentence(fact)} {_synonyms(view, fact)}"))


def _synonyms(view: GraphView, fact: Fact) -> str:
    """The schema's other names for a fact's predicate."""
    edge = view.schema.edges.get(fact.statement.predicate)
    return " ".join(edge.names + edge.inverse) if edge else ""
