"""Answering questions about the graph. Every answer is bounded, and says if it was cut."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import MENTIONS, Evidence, slug
from lored.model.graph.entities import Key
from lored.model.graph.facts import Fact, Gate, sort_key
from lored.recall.facts import View

_MOST_SOURCES = 5
# What is about one person, and no team's to know.
_PERSONAL_TYPES = ("person", "role", "skill", "goal", "value", "preference")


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


class Answer(Struct, kw_only=True):
    entities: list[EntityOut] = []
    facts: list[FactOut] = []
    cut: Annotated[bool, Meta(description="Whether there is more than this.")] = False
    counts: Annotated[dict[str, dict[str, int]], Meta(description="For `namespaces` and `coverage`.")] = {}
    schema: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def evidence_for(view: View, key: Key) -> list[Evidence]:
    """What declares an entity, or else what links to it."""
    linking = (its for fact in view.facts_of(key) if fact.gate != "quarantined" for its in fact.evidence)
    return list(view.entities.identity(key).declarations or linking)


def describe_entity(view: View, key: Key) -> EntityOut:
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
    )


def describe_fact(view: View, fact: Fact) -> FactOut:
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
    )


def _sources(evidence: list[Evidence]) -> list[str]:
    return list(dict.fromkeys(its.site.source for its in evidence))[:_MOST_SOURCES]


def the_entity(view: View, reference: str) -> Key:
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


def answer(view: View, entities: Iterable[Key], facts: Iterable[Fact], limit: int) -> Answer:
    keys, some = list(itertools.islice(entities, limit + 1)), list(itertools.islice(facts, limit + 1))
    return Answer(
        entities=[describe_entity(view, key) for key in keys[:limit]],
        facts=[describe_fact(view, fact) for fact in some[:limit]],
        cut=max(len(keys), len(some)) > limit or view.claims.cut,
    )


def neighbours(view: View, start: Key, depth: int, day: date, relation: str | None, limit: int) -> Answer:
    """Nearest first."""
    reached, frontier, facts = {start: None}, [start], dict[str, Fact]()
    for _ in range(depth):
        following = []
        for key in frontier:
            for fact in view.facts_of(key, relation) if len(facts) <= limit else ():
                if fact.statement.object and fact.holds_on(day) and len(facts) <= limit:
                    facts.setdefault(fact.id, fact)
                    following += [end for end in (fact.statement.subject, fact.statement.object) if end not in reached]
                    reached |= dict.fromkeys(following[-1:])
        frontier = following
    return answer(view, reached, facts.values(), limit)


def history(view: View, key: Key, relation: str | None, limit: int) -> Answer:
    facts = [fact for fact in view.facts_of(key, relation) if fact.gate != "quarantined"]
    return answer(view, [key], sorted(facts, key=lambda fact: (fact.start or date.min, fact.end or date.max)), limit)


def own_facts(
    view: View, keys: Iterable[Key], wanted: Callable[[Fact], bool], relation: str | None = None
) -> Iterable[Fact]:
    """Each fact once: with its subject."""
    return (
        fact for key in keys for fact in view.facts_of(key, relation) if fact.statement.subject == key and wanted(fact)
    )


def changes(view: View, only: Key | None, since: date, until: date, relation: str | None, limit: int) -> Answer:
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


def coverage(view: View, topic: str | None, day: date, limit: int) -> Answer:
    """How much is known, in all or about the entities with a word in their name."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in ("entities", "relations", "facts")}
    words, keys = slug(topic or ""), []
    for key in view.everything():
        if any(words in name for name in view.entities.identity(key).slugs):
            keys.append(key)
            counts["entities"][key.type] += 1
            for fact in own_facts(view, [key], lambda _: True):
                counts["facts"][
                    "current" if fact.holds_on(day) else fact.gate if fact.gate == "quarantined" else "not current"
                ] += 1
                if fact.statement.object and fact.holds_on(day):
                    counts["relations"][fact.statement.predicate] += 1
    reply = answer(view, keys if topic else [], [], limit)
    reply.counts = {name: dict(sorted(counter.items())) for name, counter in counts.items()}
    lacking = sorted(
        (counts["entities"].keys() - view.schema.nodes.keys()) | (counts["relations"].keys() - view.schema.edges.keys())
    )
    reply.notes = [f"Pages use types that the schema lacks: {', '.join(lacking[:20])}."] if lacking else []
    return reply


def contribution(view: View, team: str | None, day: date, limit: int) -> Answer:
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
        key for key in view.everything() if key.type not in _PERSONAL_TYPES and is_lacking(evidence_for(view, key))
    )
    return answer(view, entities, own_facts(view, view.everything(), is_worth_sharing), limit)
