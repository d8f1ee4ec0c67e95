"""Scores the entities and relations that a model extracts. Passages are handled like documents, but not stored."""

import contextlib
import itertools
from collections.abc import Collection, Hashable, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.evaluation.corpora import read_corpus
from lored.graph.compiler import Compiler
from lored.graph.prompts import claims_in, prompt_for
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, MODEL_RANK, SAME_AS, Evidence, Site, slug
from lored.model.graph.entities import Key, Role
from lored.model.graph.facts import Graph
from lored.model.graph.schema import schema_of
from lored.model.scopes import GLOBAL
from lored.model.screen import sanitize
from lored.providers import Spend
from lored.writer.requests import Request

_NAMING_PREDICATES = (IS, ALIAS, SAME_AS)


class LabelledPassage(Struct, frozen=True):
    title: str
    text: str
    is_personal: bool = False


class GoldEntity(Struct, frozen=True):
    type: str
    names: list[str]  # Every name that the passages give the entity. Relations use the first.


class GoldRelation(NamedTuple):
    """An expected relation. Its dates take all passages into account: an ownership ends when the next one begins."""

    source: str
    relation: str
    target: str
    since: date | None = None
    until: date | None = None


PASSAGES = read_corpus("extraction-passages", LabelledPassage)
ENTITIES = read_corpus("extraction-entities", GoldEntity)
RELATIONS = read_corpus("extraction-relations", GoldRelation)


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


class Evaluation(Struct, frozen=True, kw_only=True):
    model: str
    passages: int
    scores: Annotated[Scores, Meta(description="Against model-labelled entities and relations, in the stock schema.")]
    errors: Annotated[list[str], Meta(description="Replies that were of no use. Each counts as finding nothing.")]
    spend: Spend


class _InMemoryClaims(Struct):
    """The `Claims` protocol over a list, in place of the index."""

    evidence: Sequence[Evidence]

    def naming(self, name: str) -> list[Evidence]:
        return [item for item in self._mentioning(name) if item.claim.predicate in _NAMING_PREDICATES]

    def about(self, name: str, predicate: str | None = None) -> list[Evidence]:
        others = (item for item in self._mentioning(name) if item.claim.predicate not in _NAMING_PREDICATES)
        return [item for item in others if predicate in (None, item.claim.predicate)]

    def roles(self, name: str) -> list[Role]:
        relations = (item.claim for item in self.about(name) if item.claim.object)
        return [Role(claim.predicate, claim.subject.slug == name, "") for claim in relations]

    def spellings(self, name: str) -> list[str]:
        return []

    def project_of(self, site: Site) -> str:
        return ""

    def projects(self, name: str) -> set[str]:
        return set()

    def forget(self) -> None:
        """Do nothing, since there is no cache to drop."""

    def _mentioning(self, name: str) -> list[Evidence]:
        return [item for item in self.evidence if name in (item.claim.subject.slug, item.claim.other)]


async def eval_extraction(call: Call, _: Request) -> Evaluation:
    settings = call.runtime.config().settings.provider
    models = call.service(Compiler).models
    if not settings.model:
        raise Invalid("There is no model to score. Name one with `lorectl config set provider.model PROVIDER/MODEL`.")
    schema = schema_of()
    now = datetime.now(UTC)
    evidence: list[Evidence] = []
    errors = []
    prompts = [prompt_for(item.title, item.title, item.text, schema, personal=item.is_personal) for item in PASSAGES]
    # If `models.ask` raises `Paused`, let it propagate, so that a part of the corpus is never scored as the whole.
    async with contextlib.aclosing(models.ask(settings, prompts)) as answers:
        async for answer in answers:
            site = Site(OWN_NAMESPACE, GLOBAL, answer.id)
            try:
                if answer.error is not None:
                    raise Invalid(answer.error)
                evidence += [Evidence(claim, site, MODEL_RANK, now) for claim in claims_in(answer.value, schema)]
            except Invalid as error:
                errors.append(f"{answer.id}: {sanitize(str(error))}")
    graph = Graph(_InMemoryClaims(evidence), schema)
    keys = {key for item in evidence for key in graph.entities.declared_with_name(item.claim.subject.slug)}
    scores = _score_graph(graph, sorted(keys))
    spend = models.spend(settings)
    return Evaluation(model=settings.model, passages=len(PASSAGES), scores=scores, errors=sorted(errors), spend=spend)


def _score_graph(graph: Graph, keys: Sequence[Key]) -> Scores:
    facts = [
        (key, fact.statement.predicate, fact.statement.object, fact.start, fact.end)
        for key in keys
        for fact in graph.facts_of(key)
        if fact.statement.subject == key and fact.statement.object and fact.gate != "quarantined"
    ]
    relations = {fact[:3] for fact in facts}
    label = {key: _gold_name(graph, key) for key in keys}
    gold_names = [entity.names[0] for entity in ENTITIES]
    return Scores(
        entities=_score(list(label.values()), gold_names),
        relations=_score([(label[a], name, label[b]) for a, name, b in relations], [gold[:3] for gold in RELATIONS]),
        dated_relations=_score([(label[a], name, label[b], *dates) for a, name, b, *dates in facts], RELATIONS),
        resolution=_score_resolution(graph),
        found=_structure(keys, [(a, b) for a, _, b in relations]),
        gold=_structure(gold_names, [(gold.source, gold.target) for gold in RELATIONS]),
    )


def _score_resolution(graph: Graph) -> Score:
    """Score the pairs of gold names that lead to one entity in the graph, against the pairs that should."""
    key_of = {}
    for entity in ENTITIES:
        for name in entity.names:
            keys = [key for slug_ in _spellings(name, entity.type) for key in graph.entities.declared_with_name(slug_)]
            if keys:
                key_of[name] = next((key for key in keys if key.type == entity.type), keys[0])
    return _score(
        [(a, b) for a, b in itertools.combinations(key_of, 2) if key_of[a] == key_of[b]],
        [pair for entity in ENTITIES for pair in itertools.combinations(entity.names, 2)],
    )


def _spellings(name: str, type_: str) -> tuple[str, str]:
    """Return a name's slug without and with its type, since "the Payments team" may be read either way."""
    return slug(name), slug(f"{name} {type_}")


def _gold_name(graph: Graph, key: Key) -> str | None:
    """Return the first name of the gold entity that `key` matches, by its own slug or else by one of its aliases."""
    for found_slug in (key.slug, *graph.entities.identity(key).slugs):
        for entity in ENTITIES:
            if entity.type == key.type and any(found_slug in _spellings(name, key.type) for name in entity.names):
                return entity.names[0]
    return None


def _score(found: Collection[Hashable], gold: Collection[Hashable]) -> Score:
    correct = len(set(found) & set(gold))
    totals = len(found), len(gold), (len(found) + len(gold)) / 2
    precision, recall, f1 = (correct / total if total else 0.0 for total in totals)
    return Score(correct, len(found), len(gold), precision, recall, f1)


def _structure(nodes: Sequence[Hashable], edges: Sequence[tuple[Hashable, Hashable]]) -> Structure:
    component = {node: frozenset({node}) for node in nodes}
    for a, b in edges:
        joined = component[a] | component[b]
        component |= dict.fromkeys(joined, joined)
    sizes = [len(members) for members in set(component.values())]
    return Structure(len(nodes), len(edges), len(sizes), sizes.count(1))
