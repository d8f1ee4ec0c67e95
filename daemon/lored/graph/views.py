"""The views of the graph that a caller can ask for. Each answer has a limited size, and says if it was cut short."""

import itertools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from lored.index.terms import terms_of
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import MENTIONS, Evidence, slug, snake_name
from lored.model.graph.entities import Key
from lored.model.graph.facts import Fact, Gate, sort_key
from lored.model.graph.schema import PAGE, PATH
from lored.recall.facts import GraphView

_MOST_SOURCES = 5
# How many pages without a type a search for names reads past to find other entities.
_MOST_PAGES_PASSED = 1_000
# The types of entity that describe a person. They are never suggested for sharing with a team.
_TRAIT_TYPES = ("role", "skill", "goal", "value", "preference")
_PERSONAL_TYPES = ("person", *_TRAIT_TYPES)


class Author(Struct, frozen=True):
    """Of what rests on no document."""

    agent: str | None
    confidence: float
    time: datetime


class EntityOut(Struct, frozen=True, kw_only=True):
    id: str
    type: str
    name: str
    aliases: list[str]
    merged: Annotated[list[str], Meta(description="The ids that were merged into it.")]
    namespaces: list[str]
    valid_from: date | None
    valid_to: date | None
    sources: list[str]
    author: Author | None
    properties: Annotated[dict[str, str | list[str]], Meta(description="With `whole`: its present ones.")] = {}


class FactOut(Struct, frozen=True, kw_only=True):
    id: str
    subject: str
    relation: Annotated[str, Meta(description="A relation if there is an `object`, and else a property.")]
    object: str | None
    value: str | None
    valid_from: date | None
    valid_to: Annotated[date | None, Meta(description="The first day on which it is no longer true.")]
    sentence: str
    description: str | None
    confidence: float
    status: Gate
    doubts: list[str]
    review_by: date | None
    namespaces: list[str]
    sources: list[str]
    author: Author | None


class Answer(Struct, kw_only=True):
    entities: list[EntityOut] = []
    facts: list[FactOut] = []
    cut: Annotated[bool, Meta(description="Whether there is more than this.")] = False
    counts: Annotated[dict[str, dict[str, int]], Meta(description="For `namespaces` and `coverage`.")] = {}
    began: Annotated[
        tuple[date, date] | None, Meta(description="For `coverage` with `ever`: entities' first and last start.")
    ] = None
    schema: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def is_served(fact: Fact, day: date | None) -> bool:
    """Whether a fact is shown as true on this day, or without a day, at any time."""
    return fact.holds_on(day) if day else fact.gate != "quarantined"


def served_facts(view: GraphView, key: Key, day: date | None = None, relation: str | None = None) -> list[Fact]:
    return [fact for fact in view.facts_of(key, relation) if is_served(fact, day)]


def own_facts(view: GraphView, key: Key, relation: str | None = None) -> list[Fact]:
    """Return the facts whose subject is this entity."""
    return [fact for fact in view.facts_of(key, relation) if fact.statement.subject == key]


def all_facts(view: GraphView, relation: str | None = None) -> Iterator[Fact]:
    return (fact for key in view.all_entities() for fact in own_facts(view, key, relation))


def other_end(fact: Fact, key: Key) -> Key | None:
    """Return the entity that a relation links `key` to. None if the fact is a property."""
    return fact.statement.object if fact.statement.subject == key else fact.statement.subject


def predicate_named(view: GraphView, name: str) -> str:
    relation = view.schema.relation_named(name)
    return relation[0] if relation else snake_name(name)


def find_entity(view: GraphView, reference: str) -> Key:
    """Return the one entity with this id, name or alias. A hidden entity gives the same error as a missing one."""
    candidates = view.find(reference)
    keys = [key for key in candidates if key.slug == slug(reference)] or candidates
    quoted = repr(reference[:100])
    if not keys:
        raise NotFound(f"No entity is called {quoted} here. The view `coverage` finds those with a word in their name.")
    if len(keys) > 1:
        raise Invalid(f"{quoted} fits several entities: {', '.join(map(view.id_of, keys[:6]))}. Give one's id.")
    return keys[0]


def evidence_for(view: GraphView, key: Key) -> list[Evidence]:
    """Return an entity's declarations, or if it has none, the evidence for the facts that mention it."""
    if declarations := view.entities.identity(key).declarations:
        return list(declarations)
    return [evidence for fact in served_facts(view, key) for evidence in fact.evidence]


def _lifetime(view: GraphView, key: Key) -> tuple[date | None, date | None]:
    claims = [evidence.claim for evidence in view.entities.identity(key).declarations]
    start = next((claim.start for claim in claims if claim.start), None)
    end = next((claim.end for claim in claims if claim.end), None)
    return start, end


def describe_entity(view: GraphView, key: Key) -> EntityOut:
    identity = view.entities.identity(key)
    evidence = evidence_for(view, key)
    name = view.name_of(key)
    names = [declaration.claim.subject.name for declaration in identity.declarations]
    names += [alias.claim.value or "" for alias in identity.aliases]
    # Of the spellings that share a slug, the first is used.
    aliases = {slug(alias): alias for alias in reversed(names) if slug(alias) not in (slug(name), key.slug)}
    start, end = _lifetime(view, key)
    return EntityOut(
        id=view.id_of(key),
        type=key.type,
        name=name,
        aliases=sorted(aliases.values()),
        merged=sorted(view.id_of(member) for member in identity.members - {key}),
        namespaces=sorted({item.site.namespace for item in evidence}),
        valid_from=start,
        valid_to=end,
        sources=_sources(evidence),
        author=_author(evidence),
    )


def describe_fact(view: GraphView, fact: Fact) -> FactOut:
    subject, predicate, object_, value = fact.statement
    return FactOut(
        id=fact.id,
        subject=view.id_of(subject),
        relation=predicate,
        object=view.id_of(object_) if object_ else None,
        value=value,
        valid_from=fact.start,
        valid_to=fact.end,
        sentence=view.sentence(fact),
        description=next((item.claim.description for item in fact.evidence if item.claim.description), None),
        confidence=fact.confidence,
        status=fact.gate,
        doubts=fact.doubts,
        review_by=fact.review_by,
        namespaces=sorted({item.site.namespace for item in fact.evidence}),
        sources=_sources(fact.evidence),
        author=_author(fact.evidence),
    )


def _sources(evidence: list[Evidence]) -> list[str]:
    return list(dict.fromkeys(item.site.source for item in evidence))[:_MOST_SOURCES]


def _author(evidence: list[Evidence]) -> Author | None:
    if not evidence or any(is_a_line(item.site.source) for item in evidence):
        return None
    return Author(evidence[0].agent, evidence[0].claim.confidence, evidence[0].recorded)


def validity_phrases(item: EntityOut | FactOut) -> list[str]:
    return [f"{word} {day}" for word, day in (("from", item.valid_from), ("until", item.valid_to)) if day]


def is_a_line(source: str) -> bool:
    """Whether a source is a line of a document, written as `PATH:NUMBER`."""
    return re.search(r":\d+$", source) is not None


def _properties_on(view: GraphView, key: Key, day: date) -> dict[str, str | list[str]]:
    properties: dict[str, str | list[str]] = {view.schema.name_property(key.type): view.name_of(key)}
    for fact in served_facts(view, key, day):
        _, name, object_, value = fact.statement
        if object_:
            continue
        if view.schema.has_many(key.type, name) or any(item.claim.many for item in fact.evidence):
            earlier = properties.get(name)
            properties[name] = [*earlier, value or ""] if isinstance(earlier, list) else [value or ""]
        else:
            properties[name] = value or ""
    return properties


def with_properties(view: GraphView, reply: Answer, day: date) -> Answer:
    """Give each of an answer's entities its properties, and leave only the relations among the answer's facts."""
    entities = [
        replace(entity, properties=_properties_on(view, key, day))
        for entity in reply.entities
        for key in view.find(entity.id)[:1]
    ]
    return replace(reply, entities=entities, facts=[fact for fact in reply.facts if fact.object])


def _exists_on(view: GraphView, key: Key, day: date | None) -> bool:
    if day is None:
        return True
    start, end = _lifetime(view, key)
    return (start or date.min) <= day < (end or date.max)


def _entities_on(view: GraphView, day: date | None) -> Iterator[Key]:
    return (key for key in view.all_entities() if _exists_on(view, key, day))


def answer(view: GraphView, entities: Iterable[Key], facts: Iterable[Fact], limit: int) -> Answer:
    """Describe at most `limit` entities, and as many facts."""
    keys = list(itertools.islice(entities, limit + 1))
    facts = list(itertools.islice(facts, limit + 1))
    return Answer(
        entities=[describe_entity(view, key) for key in keys[:limit]],
        facts=[describe_fact(view, fact) for fact in facts[:limit]],
        cut=max(len(keys), len(facts)) > limit or view.claims.cut,
    )


def snapshot(view: GraphView, day: date | None, relation: str | None, limit: int, *, with_entities: bool) -> Answer:
    """Answer with all facts that are true on a day, or `with_entities`, that day's entities and their relations."""
    facts = (fact for fact in all_facts(view, relation) if is_served(fact, day))
    if not with_entities:
        return answer(view, [], facts, limit)
    keys = dict.fromkeys(_entities_on(view, day))
    relations = (fact for fact in facts if fact.statement.subject in keys and fact.statement.object in keys)
    return answer(view, keys, relations, limit)


def names_containing(view: GraphView, text: str, limit: int) -> Answer:
    """Answer with the entities that have `text` in a name. Plain pages are many and say little, so they come last."""
    keys: dict[Key, None] = {}
    pages: dict[Key, None] = {}
    for key in (key for name in view.claims.names() if slug(text) in name for key in view.named(name)):
        (pages if key.type == PAGE else keys)[key] = None
        if len(keys) > limit or len(pages) > limit + _MOST_PAGES_PASSED:
            break
    return answer(view, [*keys, *pages], [], limit)


def search(view: GraphView, query: str, near: Key | None, day: date | None, today: date, limit: int) -> Answer:
    """Answer with the entities and relations that have every word of the query, those closest to `near` first."""
    query_terms = set(terms_of(query.replace("_", " ")))

    def matches(*texts: str) -> bool:
        return bool(query_terms) and query_terms <= set(terms_of(" ".join(texts).replace("_", " ")))

    def entity_matches(key: Key) -> bool:
        values = map(str, _properties_on(view, key, today).values())
        return matches(key.type, view.id_of(key), *view.entities.identity(key).slugs, *values)

    def ends(fact: Fact) -> list[Key]:
        return [end for end in (fact.statement.subject, fact.statement.object) if end]

    def relation_matches(fact: Fact) -> bool:
        descriptions = (item.claim.description or "" for item in fact.evidence)
        return matches(view.sentence(fact), *map(view.name_of, ends(fact)), *descriptions)

    keys = list(filter(entity_matches, _entities_on(view, day)))
    relations = (fact for fact in all_facts(view) if fact.statement.object and is_served(fact, day))
    facts = list(filter(relation_matches, relations))
    nearest = neighbours(view, near, 4, day, None, 10_000).entities if near else []
    ranks = defaultdict(lambda: len(nearest), {entity.id: rank for rank, entity in enumerate(nearest)})
    keys.sort(key=lambda key: (ranks[view.id_of(key)], not matches(view.name_of(key))))
    facts.sort(key=lambda fact: min(ranks[view.id_of(end)] for end in ends(fact)))
    return answer(view, keys, facts, limit)


def neighbours(view: GraphView, start: Key, depth: int, day: date | None, relation: str | None, limit: int) -> Answer:
    """Answer with the entities at most `depth` relations from `start`, nearest first, and with those relations.

    An entity that does not exist on `day` has no relations then. `start` is in the answer all the same.
    """
    distances = {start: 0}
    facts: dict[str, Fact] = {}
    queue = deque([start] if _exists_on(view, start, day) else [])
    while queue and distances[queue[0]] < depth and len(facts) <= limit:
        key = queue.popleft()
        for fact in served_facts(view, key, day, relation):
            if (neighbour := other_end(fact, key)) and len(facts) <= limit and _exists_on(view, neighbour, day):
                facts.setdefault(fact.id, fact)
                if neighbour not in distances:
                    distances[neighbour] = distances[key] + 1
                    queue.append(neighbour)
    return answer(view, distances, facts.values(), limit)


def history(view: GraphView, key: Key, relation: str | None, limit: int) -> Answer:
    facts = served_facts(view, key, relation=relation)
    return answer(view, [key], sorted(facts, key=lambda fact: (fact.start or date.min, fact.end or date.max)), limit)


def changes(view: GraphView, only: Key | None, since: date, until: date, relation: str | None, limit: int) -> Answer:
    """Answer with the facts that began or ended in a period. An undated fact began on the day that it was told."""

    def days_of(fact: Fact) -> list[date]:
        return [day for day in (fact.start or fact.told_on, fact.end) if day and since <= day <= until]

    keys = [only] if only else (key for name in view.claims.names_changing(since, until) for key in view.named(name))
    facts: dict[object, Fact] = {}
    for key in keys:
        facts |= {(fact.id, fact.start): fact for fact in served_facts(view, key, relation=relation) if days_of(fact)}
        if len(facts) > limit:
            break
    in_order = sorted(facts.values(), key=lambda fact: (days_of(fact)[0], fact.end is None, sort_key(fact)))
    return answer(view, [], in_order, limit)


def coverage(view: GraphView, topic: str | None, day: date, limit: int, *, ever: bool) -> Answer:
    """Count entities and facts: all of them, or those of the entities with `topic` in a name."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in ("entities", "relations", "facts")}
    if ever:
        counts |= {"origins": Counter(), "lives": Counter()}
    keys = []
    starts = set[date]()
    for key in _entities_about(view, slug(topic or "")):
        keys.append(key)
        counts["entities"][key.type] += 1
        if ever:
            entity = describe_entity(view, key)
            counts["origins"]["told" if entity.author else "documents"] += 1
            counts["lives"]["ended" if (entity.valid_to or date.max) <= day else "current"] += 1
            starts.update(filter(None, [entity.valid_from]))
        for fact in own_facts(view, key):
            counts["facts"][_state_on(fact, day)] += 1
            if fact.statement.object and is_served(fact, None if ever else day):
                counts["relations"][fact.statement.predicate] += 1
    reply = answer(view, keys if topic else [], [], limit)
    reply.counts = {name: dict(sorted(counter.items())) for name, counter in counts.items()}
    reply.began = (min(starts), max(starts)) if starts else None
    unknown_types = counts["entities"].keys() - view.schema.nodes.keys() - {PAGE, PATH}
    unknown_types |= counts["relations"].keys() - view.schema.edges.keys()
    if unknown_types:
        reply.notes.append(f"Pages use types that the schema lacks: {', '.join(sorted(unknown_types)[:20])}.")
    return reply


def _entities_about(view: GraphView, topic: str) -> Iterator[Key]:
    return (key for key in view.all_entities() if any(topic in name for name in view.entities.identity(key).slugs))


def _state_on(fact: Fact, day: date) -> str:
    if fact.gate == "quarantined":
        return "quarantined"
    return "current" if fact.holds_on(day) else "not current"


def contribution(view: GraphView, team: str | None, day: date, limit: int) -> Answer:
    """Answer with the impersonal things that the user's namespace has, and `team` or all other namespaces lack."""

    def is_unshared(evidence: Iterable[Evidence]) -> bool:
        namespaces = {item.site.namespace for item in evidence}
        return OWN_NAMESPACE in namespaces and (team not in namespaces if team else len(namespaces) == 1)

    def is_worth_sharing(fact: Fact) -> bool:
        subject, predicate, object_, _ = fact.statement
        if predicate == MENTIONS or (object_ or subject).type in _TRAIT_TYPES:
            return False
        is_about_a_person = subject.type in _PERSONAL_TYPES and (not object_ or object_.type == "person")
        return fact.holds_on(day) and not is_about_a_person and is_unshared(fact.evidence)

    impersonal = (key for key in view.all_entities() if key.type not in _PERSONAL_TYPES)
    entities = (key for key in impersonal if is_unshared(evidence_for(view, key)))
    return answer(view, entities, filter(is_worth_sharing, all_facts(view)), limit)
