"""Answering questions about the graph. Every answer is bounded, and says if it was cut."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from lored.index.terms import terms_of
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import MENTIONS, Evidence, slug
from lored.model.graph.entities import Key
from lored.model.graph.facts import Fact, Gate, sort_key
from lored.recall.facts import GraphView

_MOST_SOURCES = 5
# What is about one person, and no team's to know.
_PERSONAL_TYPES = ("person", "role", "skill", "goal", "value", "preference")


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


def evidence_for(view: GraphView, key: Key) -> list[Evidence]:
    """What declares an entity, or else what links to it."""
    linking = (its for fact in view.facts_of(key) if fact.gate != "quarantined" for its in fact.evidence)
    return list(view.entities.identity(key).declarations or linking)


def describe_entity(view: GraphView, key: Key) -> EntityOut:
    identity, evidence = view.entities.identity(key), evidence_for(view, key)
    declared = [its.claim for its in identity.declarations]
    names = [*(claim.subject.name for claim in declared), *(alias.claim.value or "" for alias in identity.aliases)]
    return EntityOut(
        id=view.id_of(key),
        type=key.type,
        name=(name := view.name_of(key)),
        aliases=sorted({slug(its): its for its in reversed(names) if slug(its) not in (slug(name), key.slug)}.values()),
        merged=sorted(view.id_of(member) for member in identity.members - {key}),
        namespaces=sorted({its.site.namespace for its in evidence}),
        valid_from=next((claim.start for claim in declared if claim.start), None),
        valid_to=next((claim.end for claim in declared if claim.end), None),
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
        description=next((its.claim.description for its in fact.evidence if its.claim.description), None),
        confidence=fact.confidence,
        status=fact.gate,
        doubts=fact.doubts,
        review_by=fact.review_by,
        namespaces=sorted({its.site.namespace for its in fact.evidence}),
        sources=_sources(fact.evidence),
        author=_author(fact.evidence),
    )


def _sources(evidence: list[Evidence]) -> list[str]:
    return list(dict.fromkeys(its.site.source for its in evidence))[:_MOST_SOURCES]


def _author(evidence: list[Evidence]) -> Author | None:
    if not evidence or any(is_a_line(its.site.source) for its in evidence):
        return None
    return Author(evidence[0].agent, evidence[0].claim.confidence, evidence[0].recorded)


def is_a_line(source: str) -> bool:
    return re.search(r":\d+$", source) is not None


def properties_of(view: GraphView, key: Key, day: date) -> dict[str, str | list[str]]:
    found: dict[str, str | list[str]] = {view.schema.name_property(key.type): view.name_of(key)}
    for fact in own_facts(view, [key], lambda its: not its.statement.object and its.holds_on(day)):
        _, name, _, value = fact.statement
        if view.schema.has_many(key.type, name) or any(its.claim.many for its in fact.evidence):
            found[name] = [*(had if isinstance(had := found.get(name), list) else ()), value or ""]
        else:
            found[name] = value or ""
    return found


def with_properties(view: GraphView, reply: Answer, day: date) -> Answer:
    """Each entity with its properties, which are then no facts of the answer."""
    reply.entities = [
        replace(its, properties=properties_of(view, key, day))
        for its in reply.entities
        for key in view.find(its.id)[:1]
    ]
    reply.facts = [fact for fact in reply.facts if fact.object]
    return reply


def is_served(fact: Fact, day: date | None) -> bool:
    """On a day, or at any time."""
    return fact.holds_on(day) if day else fact.gate != "quarantined"


def existing(view: GraphView, day: date | None) -> Iterator[Key]:
    for key in view.all_entities():
        declared = [its.claim for its in view.entities.identity(key).declarations]
        start, end = (
            next(filter(None, days), None) for days in ((c.start for c in declared), (c.end for c in declared))
        )
        if day is None or (start or date.min) <= day < (end or date.max):
            yield key


def search(view: GraphView, query: str, near: Key | None, day: date | None, today: date, limit: int) -> Answer:
    """The entities, and the relations, that have every word. Those next to `near` come first."""
    wanted = set(terms_of(query.replace("_", " ")))

    def has_all(*texts: str) -> bool:
        return bool(wanted) and wanted <= set(terms_of(" ".join(texts).replace("_", " ")))

    def is_hit(fact: Fact) -> bool:
        ends = (view.name_of(end) for end in fact.statement[::2] if isinstance(end, Key))
        said = (its.claim.description or "" for its in fact.evidence)
        return bool(fact.statement.object) and is_served(fact, day) and has_all(view.sentence(fact), *ends, *said)

    keys = [
        key
        for key in existing(view, day)
        if has_all(
            key.type,
            view.id_of(key),
            *view.entities.identity(key).slugs,
            *map(str, properties_of(view, key, today).values()),
        )
    ]
    facts = list(own_facts(view, view.all_entities(), is_hit))
    nearest = neighbours(view, near, 4, day, None, 10_000).entities if near else []
    places = defaultdict(lambda: len(nearest), {its.id: place for place, its in enumerate(nearest)})
    keys.sort(key=lambda key: (places[view.id_of(key)], not has_all(view.name_of(key))))
    facts.sort(key=lambda its: min(places[view.id_of(end)] for end in its.statement[::2] if isinstance(end, Key)))
    return answer(view, keys, facts, limit)


def the_entity(view: GraphView, reference: str) -> Key:
    """What is hidden fails exactly as what does not exist."""
    found = view.find(reference)
    own = [key for key in found if key.slug == slug(reference)] or found
    if not own:
        raise NotFound(
            f"No entity is called {reference[:100]!r} here. The view `coverage` finds those with a word in their name."
        )
    if len(own) > 1:
        raise Invalid(
            f"{reference[:100]!r} fits several entities: {', '.join(map(view.id_of, own[:6]))}. Give one's id."
        )
    return own[0]


def answer(view: GraphView, entities: Iterable[Key], facts: Iterable[Fact], limit: int) -> Answer:
    keys, some = list(itertools.islice(entities, limit + 1)), list(itertools.islice(facts, limit + 1))
    return Answer(
        entities=[describe_entity(view, key) for key in keys[:limit]],
        facts=[describe_fact(view, fact) for fact in some[:limit]],
        cut=max(len(keys), len(some)) > limit or view.claims.cut,
    )


def neighbours(view: GraphView, start: Key, depth: int, day: date | None, relation: str | None, limit: int) -> Answer:
    """Nearest first."""
    reached, frontier, facts = {start: None}, [start], dict[str, Fact]()
    for _ in range(depth):
        following = []
        for key in frontier:
            for fact in view.facts_of(key, relation) if len(facts) <= limit else ():
                if fact.statement.object and is_served(fact, day) and len(facts) <= limit:
                    facts.setdefault(fact.id, fact)
                    following += [end for end in (fact.statement.subject, fact.statement.object) if end not in reached]
                    reached |= dict.fromkeys(following[-1:])
        frontier = following
    return answer(view, reached, facts.values(), limit)


def history(view: GraphView, key: Key, relation: str | None, limit: int) -> Answer:
    facts = [fact for fact in view.facts_of(key, relation) if fact.gate != "quarantined"]
    return answer(view, [key], sorted(facts, key=lambda fact: (fact.start or date.min, fact.end or date.max)), limit)


def own_facts(
    view: GraphView, keys: Iterable[Key], wanted: Callable[[Fact], bool], relation: str | None = None
) -> Iterable[Fact]:
    """Each fact once: with its subject."""
    return (
        fact for key in keys for fact in view.facts_of(key, relation) if fact.statement.subject == key and wanted(fact)
    )


def changes(view: GraphView, only: Key | None, since: date, until: date, relation: str | None, limit: int) -> Answer:
    """What began or ended on one of these days. What was told without a date began when it was told."""

    def days_of(fact: Fact) -> list[date]:
        return [day for day in (fact.start or fact.told_on, fact.end) if day and since <= day <= until]

    keys = [only] if only else (key for name in view.claims.names_changing(since, until) for key in view.named(name))
    found: dict[object, Fact] = {}
    for key in keys:
        found |= {
            (fact.id, fact.start): fact
            for fact in view.facts_of(key, relation)
            if fact.gate != "quarantined" and days_of(fact)
        }
        if len(found) > limit:
            break
    return answer(
        view, [], sorted(found.values(), key=lambda fact: (days_of(fact)[0], fact.end is None, sort_key(fact))), limit
    )


def coverage(view: GraphView, topic: str | None, day: date, limit: int, *, ever: bool) -> Answer:
    """How much is known, in all or about the entities with a word in their name."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in ("entities", "relations", "facts")}
    words, keys, starts = slug(topic or ""), [], set[date]()
    counts |= {"origins": Counter(), "lives": Counter()} if ever else {}
    for key in view.all_entities():
        if any(words in name for name in view.entities.identity(key).slugs):
            keys.append(key)
            counts["entities"][key.type] += 1
            if ever:
                entity = describe_entity(view, key)
                counts["origins"]["told" if entity.author else "documents"] += 1
                counts["lives"]["ended" if (entity.valid_to or date.max) <= day else "current"] += 1
                starts.update(filter(None, [entity.valid_from]))
            for fact in own_facts(view, [key], lambda _: True):
                counts["facts"][
                    "current" if fact.holds_on(day) else fact.gate if fact.gate == "quarantined" else "not current"
                ] += 1
                if fact.statement.object and is_served(fact, None if ever else day):
                    counts["relations"][fact.statement.predicate] += 1
    reply = answer(view, keys if topic else [], [], limit)
    reply.counts = {name: dict(sorted(counter.items())) for name, counter in counts.items()}
    reply.began = (min(starts), max(starts)) if starts else None
    lacking = sorted(
        (counts["entities"].keys() - view.schema.nodes.keys()) | (counts["relations"].keys() - view.schema.edges.keys())
    )
    reply.notes = [f"Pages use types that the schema lacks: {', '.join(lacking[:20])}."] if lacking else []
    return reply


def contribution(view: GraphView, team: str | None, day: date, limit: int) -> Answer:
    """What only the user's own namespace knows, of things that are not personal."""

    def is_lacking(evidence: Iterable[Evidence]) -> bool:
        namespaces = {its.site.namespace for its in evidence}
        return OWN_NAMESPACE in namespaces and (team not in namespaces if team else len(namespaces) == 1)

    def is_worth_sharing(fact: Fact) -> bool:
        _, predicate, object_, _ = fact.statement
        personal = predicate == MENTIONS or (object_ or fact.statement.subject).type in _PERSONAL_TYPES[1:]
        about_a_person = fact.statement.subject.type in _PERSONAL_TYPES and (not object_ or object_.type == "person")
        return fact.holds_on(day) and not (personal or about_a_person) and is_lacking(fact.evidence)

    entities = (
        key for key in view.all_entities() if key.type not in _PERSONAL_TYPES and is_lacking(evidence_for(view, key))
    )
    return answer(view, entities, own_facts(view, view.all_entities(), is_worth_sharing), limit)
