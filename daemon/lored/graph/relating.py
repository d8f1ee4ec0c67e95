"""Turning what an agent or a person says into claims. A correction is one too, so no recompile undoes it."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from lored.graph.views import the_entity
from lored.model import limits
from lored.model.caller import Caller
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import (
    ALIAS,
    FLAG_BELOW,
    IS,
    SAME_AS,
    SUGGESTION,
    Action,
    Claim,
    Evidence,
    Ref,
    Site,
    ToldClaim,
    slug,
    snake_name,
)
from lored.model.graph.entities import Key
from lored.model.graph.facts import Fact
from lored.model.graph.page_claims import parse_written_day
from lored.model.graph.schema import CONCEPT
from lored.model.screen import Screen
from lored.model.times import parse_deadline
from lored.recall.facts import GraphView, today
from lored.writer.requests import Request

_VALUE_CHARACTERS = 2_000


class Relate(Request, frozen=True, kw_only=True, omit_defaults=True):
    action: Annotated[
        Literal["assert", "link", "update", "end", "retract", "merge", "unmerge", "flag", "review"],
        Meta(description="Default: assert, which creates entities as needed. link takes only existing ones."),
    ] = "assert"
    subject: Annotated[str | None, Meta(description="An entity's id or name; a new one as TYPE:NAME.")] = None
    relation: Annotated[str | None, Meta(description="A relation of the schema, a property, or alias.")] = None
    object: Annotated[str | None, Meta(description="The other entity. For merge, the one that stays.")] = None
    value: Annotated[str | None, Meta(description="A property's value.")] = None
    id: Annotated[str | None, Meta(description="The fact to update, end, retract, flag or review.")] = None
    since: Annotated[str | None, Meta(description="The first day on which it is true.")] = None
    until: Annotated[str | None, Meta(description="The first day on which it is not. For end: today.")] = None
    review_by: Annotated[str | None, Meta(description="When to check it again: a date, or 90d.")] = None
    confidence: Annotated[float, Meta(ge=0, le=1, description="Below 0.8 it is flagged, below 0.5 held back.")] = 1.0
    note: Annotated[str | None, Meta(description="Why, or how you know. To flag with no fact suggests.")] = None
    properties: Annotated[
        dict[str, str | list[str]], Meta(description="With only a `subject`: its properties.", max_length=limits.LABELS)
    ] = {}
    freely: Annotated[bool, Meta(description="Take a new name as a concept, and a relation that the schema lacks.")] = (
        False
    )
    source: Annotated[str | None, Meta(description="The id of a live memory that it rests on.")] = None
    scope: Annotated[str | None, Meta(description="As for remember.")] = None
    namespace: Annotated[str | None, Meta(description="Which agents may see it. Default: the caller's own.")] = None


def screened(request: Relate, screen: Screen) -> Relate:
    sizes = dict.fromkeys(("subject", "relation", "object"), limits.TITLE_CHARACTERS) | dict.fromkeys(
        ("value", "note"), _VALUE_CHARACTERS
    )
    given = {
        name: screen.line(text, name, size) or None for name, size in sizes.items() if (text := getattr(request, name))
    }

    def line(text: str) -> str:
        return screen.line(text, "value", _VALUE_CHARACTERS)

    properties = {
        snake_name(screen.name(name, "property")): line(its)
        if isinstance(its, str)
        else [*map(line, its[: limits.LABELS])]
        for name, its in request.properties.items()
    }
    if reserved := properties.keys() & {"", IS, SAME_AS, SUGGESTION}:
        raise Invalid(f"`{min(reserved)}` cannot be the name of a property. Choose another.")
    return replace(request, properties=properties, **given)


def correction(fact: Fact, action: Action, *, among: int = 1, **fields: object) -> list[ToldClaim]:
    """A claim about a fact wherever the fact stands, in the words used there, so that all who see one see the other."""
    claims = []
    for its in fact.evidence:
        # It names a time only if the same was true at several. A model may well date a fact differently next time.
        start = None if among == 1 else its.claim.start if action == "retract" else fact.start
        bare = {"action": action, "start": start, "end": None, "description": None, "confidence": 1.0}
        claims.append(told_at(its.site, replace(its.claim, **bare | fields)))
    dated = [its for its in claims if its.claim.start] if among > 1 and action == "retract" else []
    return list(dict.fromkeys(dated or claims))


def told_at(site: Site, claim: Claim) -> ToldClaim:
    return ToldClaim(site.namespace, site.scope, claim, site.local)


def retraction(evidence: Evidence) -> ToldClaim:
    return told_at(evidence.site, replace(evidence.claim, action="retract", description=None))


def times_true(view: GraphView, fact: Fact) -> int:
    return sum(
        its.statement == fact.statement for its in view.facts_of(fact.statement.subject, fact.statement.predicate)
    )


class Relating:
    """Plans one request, against the graph as its caller sees it."""

    def __init__(self, view: GraphView, request: Relate, namespace: str, scope: str, caller: Caller) -> None:
        self._view, self._schema, self._request = view, view.schema, request
        self._namespace, self._scope, self._today = namespace, scope, today(caller.now, caller.zone)
        self._since, self._until = (
            parse_written_day(text, caller.today) if text else None for text in (request.since, request.until)
        )
        self._review_by = parse_deadline(request.review_by, caller.now, caller.zone) if request.review_by else None
        if self._review_by and request.action not in ("assert", "link", "review"):
            raise Invalid("`review_by` goes with assert, link or review.")
        if self._since and self._until and self._until <= self._since:
            raise Invalid("`until` must be after `since`: it is the first day on which the fact is no longer true.")

    def claims(self) -> list[ToldClaim]:
        """The last is the one that the request is about."""
        request = self._request
        if request.action in ("merge", "unmerge"):
            return self._merging()
        if request.action == "flag" and not request.note:
            raise Invalid("A flag needs a `note` that says what is wrong.")
        if request.action == "flag" and not (request.id or request.relation):
            return [
                self._told(
                    Claim(action="flag", subject=Ref(request.subject or ""), predicate=SUGGESTION, value=request.note)
                )
            ]
        if request.action in ("assert", "link") or (request.action == "update" and not request.id):
            *claims, told = self._asserting()
            reviewing = replace(told.claim, action="review", review_by=self._review_by, description=None)
            return [*claims, *[replace(told, claim=reviewing)] * bool(self._review_by and request.relation), told]
        fact = self._the_fact()
        among = times_true(self._view, fact)
        if request.namespace and {its.site.namespace for its in fact.evidence} != {request.namespace}:
            raise Invalid("A correction and its note go wherever the fact stands, so they take no other namespace.")
        if request.action == "review":
            return correction(fact, "review", among=among, review_by=self._review_by, description=request.note)
        if request.confidence < FLAG_BELOW and request.action != "flag":
            doubt = " ".join(
                filter(None, [f"perhaps {request.action} it", request.value or request.object, request.note])
            )
            return correction(fact, "flag", among=among, description=doubt)
        if request.action == "update":
            return self._updating(fact, among)
        if request.action == "end":
            if (until := self._until or self._today) < (fact.start or date.min):
                raise Invalid(
                    f"That fact begins on {fact.start}, so it cannot end before. If it was never true, retract it."
                )
            return correction(fact, "end", among=among, end=until, description=request.note)
        return correction(
            fact, "flag" if request.action == "flag" else "retract", among=among, description=request.note
        )

    def _told(self, claim: Claim) -> ToldClaim:
        return ToldClaim(self._namespace, self._scope, claim, source=self._request.source)

    def _needed(self, name: str) -> str:
        if not (text := getattr(self._request, name)):
            raise Invalid(f"To {self._request.action} this way, give `{name}`.")
        return str(text)

    def _ref_of(self, key: Key) -> Ref:
        name = self._view.name_of(key)
        untyped = key.type == CONCEPT and not self._view.entities.identity(key).declarations
        return Ref(name if slug(name) == key.slug else key.slug, None if untyped else key.type)

    def _end(self, reference: str, allowed: tuple[str, ...], declaring: list[ToldClaim]) -> Ref:
        """An entity that exists, or with `assert` a new one. Declarations that it needs are added to `declaring`."""
        found = self._view.find(reference)
        prefix, colon, name = reference.partition(":")
        if found or self._request.action == "link":
            fitting = [key for key in found if key.type in allowed]
            key = fitting[0] if len(fitting) == 1 else the_entity(self._view, reference)
            ref, declarations = self._ref_of(key), self._view.entities.identity(key).declarations
            # It is declared again only where that shows nobody anything new, so that it outlasts its page there.
            own = [
                its for its in declarations if (its.site.namespace, its.site.scope) == (self._namespace, self._scope)
            ]
            declare = ref.type and (not declarations or (own and not any(its.clock for its in own)))
        elif colon and self._schema.type_named(prefix) in self._schema.nodes and slug(name):
            ref, declare = Ref(name.strip(), self._schema.type_named(prefix)), True
        elif self._request.freely:
            ref, declare = Ref(reference, CONCEPT), True
        elif len(allowed) == 1 and not colon:
            ref, declare = Ref(reference, allowed[0]), True
        else:
            types = ", ".join(allowed or self._schema.nodes)
            raise Invalid(f"No entity is called {reference!r} yet. Write a new one as TYPE:NAME, with one of: {types}.")
        if not self._schema.allows(ref.type or CONCEPT, allowed):
            raise Invalid(f"{reference!r} is a {ref.type}, and the schema wants a {' or '.join(allowed)} at that end.")
        declaring += [
            self._told(Claim(subject=ref, predicate=IS, confidence=max(self._request.confidence, 0.5)))
        ] * bool(declare)
        return ref

    def _asserting(self) -> list[ToldClaim]:
        request, claims = self._request, list[ToldClaim]()
        subject, other = self._needed("subject"), request.object or request.value
        fields: dict[str, Any] = {
            "start": self._since,
            "end": self._until,
            "description": request.note,
            "confidence": request.confidence,
        }
        if not request.relation:
            if other or request.action != "assert":
                self._needed("relation")
            return self._declaring(self._end(subject, (), []), fields)
        relation = self._schema.relation_named(request.relation)
        if request.freely and not relation and snake_name(request.relation) not in ("", IS, ALIAS, SAME_AS, SUGGESTION):
            relation = snake_name(request.relation), False
        if not other:
            raise Invalid("Give the `object` of the relation, or the `value` of the property.")
        if relation and (request.object or self._fits(subject, *relation)):
            subject, other = (other, subject) if relation[1] else (subject, other)
            ends = [
                self._end(name, allowed, claims)
                for name, allowed in zip((subject, other), self._schema.ends(relation[0]), strict=True)
            ]
            if (ends[0].slug, ends[0].type) == (ends[1].slug, ends[1].type):
                raise Invalid("Those are one entity, and a relation needs two.")
            claim = Claim(subject=ends[0], predicate=relation[0], object=ends[1])
        elif request.object or snake_name(request.relation) in ("", IS, SAME_AS, SUGGESTION):
            raise Invalid(
                f"The schema has no relation {request.relation!r}. It has: {', '.join(self._schema.edges)}. "
                "For a property, give a `value`."
            )
        else:
            predicate = ALIAS if snake_name(request.relation) == "aliases" else snake_name(request.relation)
            claim = Claim(subject=self._end(subject, (), claims), predicate=predicate, value=other)
        return [*claims, self._told(replace(claim, **fields))]

    def _declaring(self, entity: Ref, fields: dict[str, Any]) -> list[ToldClaim]:
        request, claims = self._request, list[Claim]()
        for name, given in request.properties.items():
            claims += [
                Claim(
                    subject=entity,
                    predicate=ALIAS if name == "aliases" else name,
                    value=value,
                    many=isinstance(given, list),
                    confidence=request.confidence,
                )
                for value in (given if isinstance(given, list) else [given])
                if value
            ]
        # Properties of an entity that is there already need no declaration, which might be less sure than its own.
        if not claims or self._since or self._until or not self._view.find(self._needed("subject")):
            claims.append(replace(Claim(subject=entity, predicate=IS), **fields))
        return list(map(self._told, claims))

    def _fits(self, subject: str, relation: str, inverse: bool) -> bool:
        allowed = self._schema.ends(relation)[inverse]
        return all(self._schema.allows(key.type, allowed) for key in self._view.find(subject)[:1])

    def _the_fact(self) -> Fact:
        request, view = self._request, self._view
        if request.id:
            found = view.with_id(request.id)
        else:
            key = the_entity(view, self._needed("subject"))
            predicate, _ = self._schema.relation_named(self._needed("relation")) or (
                snake_name(self._needed("relation")),
                False,
            )
            others = view.find(request.object or request.value or "")
            found = [
                fact
                for fact in view.facts_of(key, predicate)
                if not (request.object or request.value)
                or fact.statement.value == request.value is not None
                or {fact.statement.subject, fact.statement.object} & set(others)
            ]
            found = [fact for fact in found if fact.holds_on(self._today)] or found
        if not found:
            raise NotFound("There is no such fact here. The `graph` tool shows each with its id.")
        if len(found) > 1:
            choices = "; ".join(f"{its.id[:10]} {view.sentence(its)}" for its in found[:5])
            raise Invalid(f"That fits several facts: {choices}. Give one's `id`.")
        return found[0]

    def _updating(self, fact: Fact, among: int) -> list[ToldClaim]:
        """The old statement was wrong. For one that was right until now, end it or assert the new."""
        request, claim, claims = self._request, fact.evidence[0].claim, list[ToldClaim]()
        if not (request.value or request.object or request.note or self._since or self._until):
            raise Invalid("An update needs what to change: `value`, `object`, `since`, `until` or `note`.")
        other = request.object or request.value
        changed: dict[str, Any] = {
            "start": self._since or claim.start,
            "end": self._until or claim.end,
            "description": request.note,
            "confidence": request.confidence,
        }
        if other and claim.object:
            # For `owns`, a team given as the new value is the new subject.
            sources, targets = self._schema.ends(claim.predicate)
            type_ = next((key.type for key in self._view.find(other)), self._schema.type_named(other.partition(":")[0]))
            end = "subject" if targets and type_ not in targets and type_ in sources else "object"
            changed[end] = self._end(other, sources if end == "subject" else targets, claims)
        elif other:
            changed["value"] = other
        retractions = correction(fact, "retract", among=among)
        declarations = [replace(its, claim=told.claim) for its in retractions for told in claims]
        return [*retractions, *dict.fromkeys(declarations), *correction(fact, "assert", among=1, **changed)]

    def _merging(self) -> list[ToldClaim]:
        view, request = self._view, self._request
        staying = the_entity(view, self._needed("object") if request.action == "merge" else self._needed("subject"))
        if request.action == "merge":
            going = the_entity(view, self._needed("subject"))
            if going == staying or (going.type != staying.type and going.type != CONCEPT):
                raise Invalid(f"{view.id_of(going)} and {view.id_of(staying)} must be two entities of one type.")
            ends = (Ref(key.slug, key.type) for key in (going, staying))
            return [
                self._told(
                    Claim(
                        subject=next(ends),
                        predicate=SAME_AS,
                        object=next(ends),
                        description=request.note,
                        confidence=request.confidence,
                    )
                )
            ]
        members, name = view.entities.identity(staying).members, slug(self._needed("subject").rpartition(":")[2])
        going = next((member for member in sorted(members) if member.slug == name), staying)
        if len(members) == 1:
            raise Invalid(f"{view.id_of(staying)} has not been merged with another entity.")
        told = [its for its in view.claims.naming(going.slug) if its.claim.predicate == SAME_AS]
        sites = dict.fromkeys([(self._namespace, self._scope), *((its.site.namespace, its.site.scope) for its in told)])
        return [
            ToldClaim(
                *site,
                Claim(
                    action="retract",
                    subject=Ref(going.slug, going.type),
                    predicate=SAME_AS,
                    object=Ref(other.slug, other.type),
                ),
            )
            for site in sites
            for other in sorted(members - {going})
        ]
