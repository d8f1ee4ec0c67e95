"""Scoring a model: the corpus goes through the prompts and the resolving that documents do, but only in memory."""

import contextlib
import itertools
from collections.abc import Collection, Hashable, Sequence
from datetime import UTC, datetime
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from lored.evaluation.extraction_corpus import ENTITIES, RELATIONS, TEXTS
from lored.graph.prompts import claims_in, prompt_for
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, MODEL_RANK, SAME_AS, Evidence, Site, slug
from lored.model.graph.entities import Key
from lored.model.graph.facts import Graph
from lored.model.graph.schema import schema_of
from lored.model.scopes import GLOBAL
from lored.model.screen import sanitize
from lored.providers import Models
from lored.system.config.settings import ProviderSettings

T = TypeVar("T", bound=Hashable)

_NAMING = (IS, ALIAS, SAME_AS)


class Score(Struct, frozen=True):
    """A ratio with nothing to divide by is 0."""

    correct: int
    found: int
    gold: int
    precision: float
    recall: float
    f1: float


class Structure(Struct, frozen=True):
    entities: int
    relations: int
    components: Annotated[int, Meta(description="Connected ones, whatever the direction. An isolated entity is one.")]
    isolated: int


class Scores(Struct, frozen=True, kw_only=True):
    entities: Annotated[Score, Meta(description="By type and any name. A second entity for one gold one is wrong.")]
    relations: Annotated[Score, Meta(description="By both ends and the relation. Quarantined ones do not count.")]
    dated_relations: Annotated[Score, Meta(description="The same, if both dates, or their absence, are right too.")]
    resolution: Annotated[Score, Meta(description="Over the pairs of gold names that lead to one entity.")]
    found: Structure
    gold: Structure


class _Listed:
    """Claims that are in no index."""

    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self._evidence = evidence

    def naming(self, name: str) -> list[Evidence]:
        return [its for its in self._touching(name) if its.claim.predicate in _NAMING]

    def about(self, name: str, predicate: str | None = None) -> list[Evidence]:
        others = (its for its in self._touching(name) if its.claim.predicate not in _NAMING)
        return [its for its in others if predicate in (None, its.claim.predicate)]

    def forget(self) -> None:
        """Nothing is remembered."""

    def _touching(self, name: str) -> list[Evidence]:
        return [its for its in self._evidence if name in (its.claim.subject.slug, its.claim.other)]


async def evaluate(models: Models, settings: ProviderSettings) -> tuple[Scores, list[str]]:
    """The scores, and the replies that were of no use. Raises `Paused`, since a part of the corpus scores nothing."""
    schema, now, evidence, errors = schema_of(), datetime.now(UTC), list[Evidence](), []
    prompts = [prompt_for(its.title, its.title, its.text, schema, personal=its.is_personal) for its in TEXTS]
    async with contextlib.aclosing(models.ask(settings, prompts)) as answers:
        async for answer in answers:
            site = Site(OWN_NAMESPACE, GLOBAL, answer.id)
            try:
                if answer.error is not None:
                    raise Invalid(answer.error)
                evidence += [Evidence(claim, site, MODEL_RANK, now) for claim in claims_in(answer.value, schema)]
            except Invalid as error:
                errors.append(f"{answer.id}: {sanitize(str(error))}")
    names = sorted({its.claim.subject.slug for its in evidence})
    return _scores(Graph(_Listed(evidence), schema), names), sorted(errors)


def _scores(graph: Graph, names: Sequence[str]) -> Scores:
    keys = sorted({key for name in names for key in graph.entities.declared_with_name(name)})
    facts = [
        (key, fact.statement.predicate, fact.statement.object, fact.start, fact.end)
        for key in keys
        for fact in graph.facts_of(key)
        if fact.statement.subject == key and fact.statement.object and fact.gate != "quarantined"
    ]
    relations = {fact[:3] for fact in facts}
    label = {key: _label(graph, key) for key in keys}
    meant = {name: key for its in ENTITIES for name in its.names for key in _answering(graph, name, its.type)[:1]}
    return Scores(
        entities=_score(list(label.values()), [its.names[0] for its in ENTITIES]),
        relations=_score([(label[a], name, label[b]) for a, name, b in relations], [its[:3] for its in RELATIONS]),
        dated_relations=_score([(label[a], name, label[b], *dates) for a, name, b, *dates in facts], RELATIONS),
        resolution=_score(
            [(a, b) for a, b in itertools.combinations(meant, 2) if meant[a] == meant[b]],
            [pair for its in ENTITIES for pair in itertools.combinations(its.names, 2)],
        ),
        found=_structure(keys, [(a, b) for a, _, b in relations]),
        gold=_structure([its.names[0] for its in ENTITIES], [(its.source, its.target) for its in RELATIONS]),
    )


def _spellings(name: str, type_: str) -> tuple[str, str]:
    """A passage that says "the Payments team" leaves open whether the last word is part of the name."""
    return slug(name), slug(f"{name} {type_}")


def _answering(graph: Graph, name: str, type_: str) -> list[Key]:
    keys = [key for spelling in _spellings(name, type_) for key in graph.entities.declared_with_name(spelling)]
    return sorted(keys, key=lambda key: key.type != type_)


def _label(graph: Graph, key: Key) -> str | None:
    """The gold entity that this is, by its own name before its other ones."""
    gold = {
        spelling: its.names[0]
        for its in ENTITIES
        if its.type == key.type
        for name in its.names
        for spelling in _spellings(name, its.type)
    }
    return next((gold[name] for name in (key.slug, *graph.entities.identity(key).slugs) if name in gold), None)


def _score(found: Collection[Hashable], gold: Collection[Hashable]) -> Score:
    correct = len(set(found) & set(gold))

    def ratio(total: float) -> float:
        return correct / total if total else 0.0

    return Score(
        correct, len(found), len(gold), ratio(len(found)), ratio(len(gold)), ratio((len(found) + len(gold)) / 2)
    )


def _structure(nodes: Sequence[T], edges: Sequence[tuple[T, T]]) -> Structure:
    component = {node: frozenset({node}) for node in nodes}
    for a, b in edges:
        joined = component[a] | component[b]
        component |= dict.fromkeys(joined, joined)
    sizes = [len(members) for members in set(component.values())]
    return Structure(len(nodes), len(edges), len(sizes), sizes.count(1))
