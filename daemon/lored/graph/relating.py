"""Turning a `relate` request into claims. A correction is stored as a claim too, so extracting again cannot undo it."""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from lored.graph.views import find_entity, predicate_named
from lored.model import limits
from lored.model.caller import Caller
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import (
    ALIAS,
    FLAG_BELOW,
    IS,
    QUARANTINE_BELOW,
    SAME_AS,
    SUGGESTION,
    Action,
    Claim,
    Evidence,
    Ref,
    ToldClaim,
    slug,
    snake_name,
)
from lored.model.graph.entities import Key
from lored.model.graph.facts import Fact, Statement
from lored.model.graph.homes import short_label
from lored.model.graph.page_values import parse_written_day
from lored.model.graph.schema import CONCEPT, PAGE
from lored.model.screen import Screen
from lored.model.times import parse_deadline
from lored.recall.facts import GraphView, today
from lored.writer.requests import Request

_VALUE_CHARACTERS = 2_000
# The names that no property or relation may have.
RESERVED_NAMES = {"", IS, SAME_AS, SUGGESTION}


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
    """Return the request with all of its free text passed through the screen."""
    fields = {}
    for name in ("subject", "relation", "object", "value", "note"):
        if text := getattr(request, name):
            size = _VALUE_CHARACTERS if name in ("value", "note") else limits.TITLE_CHARACTERS
            fields[name] = screen.line(text, name, size) or None
    properties: dict[str, str | list[str]] = {}
    for raw_name, value in request.properties.items():
        name = snake_name(screen.name(raw_name, "property"))
        if isinstance(value, str):
            properties[name] = screen.line(value, "value", _VALUE_CHARACTERS)
        else:
            properties[name] = [screen.line(text, "value", _VALUE_CHARACTERS) for text in value[: limits.LABELS]]
    if reserved := properties.keys() & RESERVED_NAMES:
        raise Invalid(f"`{min(reserved)}` cannot be the name of a property. Choose another.")
    return replace(request, properties=properties, **fields)


def periods_of(view: GraphView, statement: Statement) -> list[Fact]:
    """Return a statement's facts: one for each period in which it was true."""
    return [fact for fact in view.facts_of(statement.subject, statement.predicate) if fact.statement == statement]


def correction(view: GraphView, fact: Fact, action: Action, **fields: object) -> list[ToldClaim]:
    """Return claims that correct a fact, in each namespace and scope of its evidence, so all its readers see them.

    The claims leave out the start date, so that they still match if a model extracts the fact again with another.
    They keep it only where it tells several periods of one statement apart.
    """
    periods = len(periods_of(view, fact.statement))
    claims = []
    for evidence in fact.evidence:
        start = evidence.claim.start if action == "retract" else fact.start
        defaults = {"start": None if periods == 1 else start, "end": None, "description": None, "confidence": 1.0}
        claims.append(restated(evidence, action=action, **defaults | fields))
    if action == "retract" and periods > 1:
        # A retraction without a start would undo the statement's other periods too.
        claims = [told for told in claims if told.claim.start] or claims
    return list(dict.fromkeys(claims))


def restated(evidence: Evidence, **changes: object) -> ToldClaim:
    """Return a copy of the evidence's claim with some fields changed, in the same namespace and scope."""
    site = evidence.site
    return ToldClaim(site.namespace, site.scope, replace(evidence.claim, **changes), site.local)


class RelatePlanner:
    """Works out the claims for one request, from the graph as its caller sees it."""

    def __init__(self, view: GraphView, request: Relate, namespace: str, scope: str, caller: Caller) -> None:
        self._view = view
        self._schema = view.schema
        self._request = request
        self._site = (namespace, scope)
        self._today = today(caller.now, caller.zone)
        self._since = parse_written_day(request.since, caller.today) if request.since else None
        self._until = parse_written_day(request.until, caller.today) if request.until else None
        self._review_by = parse_deadline(request.review_by, caller.now, caller.zone) if request.review_by else None
        if self._review_by and request.action not in ("assert", "link", "review"):
            raise Invalid("`review_by` goes with assert, link or review.")
        if self._since and self._until and self._until <= self._since:
            raise Invalid("`until` must be after `since`: it is the first day on which the fact is no longer true.")
        self._note_and_confidence: dict[str, Any] = {"description": request.note, "confidence": request.confidence}
        # The `IS` claims, which say that an entity exists, that `_resolve` has collected for this request.
        self._declarations: list[ToldClaim] = []

    def claims(self) -> list[ToldClaim]:
        """Return the claims to write. The last is the one that the request is about."""
        request = self._request
        if request.action == "merge":
            return [self._merge()]
        if request.action == "unmerge":
            return self._unmerge()
        if request.action == "flag" and not request.note:
            raise Invalid("A flag has to say what is wrong. Say it with `note`.")
        if request.action == "flag" and not (request.id or request.relation):
            subject = Ref(request.subject or "")
            return [self._told(Claim(action="flag", subject=subject, predicate=SUGGESTION, value=request.note))]
        if request.action in ("assert", "link") or (request.action == "update" and not request.id):
            return self._assert_fact(request.relation) if request.relation else self._assert_entity()
        return self._correct(self._find_fact())

    def _told(self, claim: Claim) -> ToldClaim:
        return ToldClaim(*self._site, claim, source=self._request.source)

    def _qualified(self, claim: Claim) -> Claim:
        """Add the request's dates, note and confidence to a claim."""
        return replace(claim, start=self._since, end=self._until, **self._note_and_confidence)

    def _required(self, name: str) -> str:
        if not (text := getattr(self._request, name)):
            raise Invalid(f"To {self._request.action} this way, give `{name}`.")
        return str(text)

    def _resolve(self, reference: str, allowed: tuple[str, ...] = ()) -> Ref:
        """Return the entity meant by a name, which may be new unless the action is `link`. Declares it if needed."""
        keys = self._view.find(reference)
        if keys or self._request.action == "link":
            fitting = [key for key in keys if key.type in allowed]
            key = fitting[0] if len(fitting) == 1 else find_entity(self._view, reference)
            ref = self._ref_of(key)
            should_declare = ref.type not in (None, PAGE) and self._should_declare(key)
        else:
            ref = self._new_entity(reference, allowed)
            should_declare = True
        if not self._schema.allows(ref.type or CONCEPT, allowed):
            raise Invalid(f"{reference!r} is a {ref.type}, and the schema wants a {' or '.join(allowed)} at that end.")
        if should_declare:
            confidence = max(self._request.confidence, QUARANTINE_BELOW)
            self._declarations.append(self._told(Claim(subject=ref, predicate=IS, confidence=confidence)))
        return ref

    def _ref_of(self, key: Key) -> Ref:
        name = self._view.name_of(key)
        declarations = self._view.entities.identity(key).declarations
        untyped = key.type == CONCEPT and not declarations
        # The folder's name keeps the claim with this note if another of the same name is written later.
        folder = declarations[0].claim.subject.folder if declarations else None
        home = key.home or short_label(folder or "", key.slug)
        return Ref(name if slug(name) == key.slug else key.slug, None if untyped else key.type, folder=home or None)

    def _should_declare(self, key: Key) -> bool:
        """Whether a write that names an existing entity should also journal a claim that the entity exists.

        Yes if nothing declares it, or if only documents do in this namespace and scope, so that it outlasts them.
        No if it is declared only in another namespace or scope, since the claim would reveal it in this one.
        """
        declarations = self._view.entities.identity(key).declarations
        here = [item for item in declarations if (item.site.namespace, item.site.scope) == self._site]
        # Only a journaled claim has a clock.
        return not any(item.clock for item in here) if here else not declarations

    def _new_entity(self, reference: str, allowed: tuple[str, ...]) -> Ref:
        prefix, colon, name = reference.partition(":")
        if colon and self._schema.type_named(prefix) in self._schema.nodes and slug(name):
            return Ref(name.strip(), self._schema.type_named(prefix))
        if self._request.freely:
            return Ref(reference, CONCEPT)
        if len(allowed) == 1 and not colon:
            return Ref(reference, allowed[0])
        types = ", ".join(allowed or self._schema.nodes)
        raise Invalid(f"No entity is called {reference!r} yet. Write a new one as TYPE:NAME, with one of: {types}.")

    def _assert_entity(self) -> list[ToldClaim]:
        """Declare the subject, with the request's `properties`."""
        request = self._request
        subject = self._required("subject")
        if request.object or request.value or request.action != "assert":
            self._required("relation")
        entity = self._resolve(subject)
        claims = []
        for name, value in request.properties.items():
            predicate = ALIAS if name == "aliases" else name
            bare = Claim(subject=entity, predicate=predicate, many=isinstance(value, list))
            texts = value if isinstance(value, list) else [value]
            claims += [replace(bare, value=text, confidence=request.confidence) for text in texts if text]
        # Adding properties to an existing entity needs no new claim that it exists.
        if not claims or self._since or self._until or not self._view.find(subject):
            claims.append(self._qualified(Claim(subject=entity, predicate=IS)))
        return list(map(self._told, claims))

    def _assert_fact(self, relation_name: str) -> list[ToldClaim]:
        claim = self._qualified(self._relation_or_property(relation_name))
        if not self._review_by:
            return [*self._declarations, self._told(claim)]
        review = replace(claim, action="review", review_by=self._review_by, description=None)
        return [*self._declarations, self._told(review), self._told(claim)]

    def _relation_or_property(self, name: str) -> Claim:
        request = self._request
        subject = self._required("subject")
        if not (other := request.object or request.value):
            raise Invalid("The fact is incomplete. Give `object` for a relation, or `value` for a property.")
        predicate = snake_name(name)
        relation = self._schema.relation_named(name)
        if request.freely and not relation and predicate not in (*RESERVED_NAMES, ALIAS):
            relation = predicate, False
        if relation and (request.object or self._can_have(subject, *relation)):
            predicate, is_inverse = relation
            names = (other, subject) if is_inverse else (subject, other)
            source, target = map(self._resolve, names, self._schema.ends(predicate))
            if (source.slug, source.type, source.folder) == (target.slug, target.type, target.folder):
                raise Invalid("Both names mean the same entity, and a relation needs two. Name another.")
            return Claim(subject=source, predicate=predicate, object=target)
        if request.object or predicate in RESERVED_NAMES:
            edges = ", ".join(self._schema.edges)
            raise Invalid(f"The schema has no relation {name!r}. It has: {edges}. For a property, give `value`.")
        predicate = ALIAS if predicate == "aliases" else predicate
        return Claim(subject=self._resolve(subject), predicate=predicate, value=other)

    def _can_have(self, subject: str, relation: str, is_inverse: bool) -> bool:
        """Whether the subject is new, or of a type that the schema allows at its end of the relation."""
        sources, targets = self._schema.ends(relation)
        keys = self._view.find(subject)
        return not keys or self._schema.allows(keys[0].type, targets if is_inverse else sources)

    def _find_fact(self) -> Fact:
        facts = self._view.with_id(self._request.id) if self._request.id else self._facts_described()
        if len({fact.id for fact in facts}) == 1:
            # The same may have been told in two projects, and then has one id in both. The caller means its own.
            facts = [fact for fact in facts if any(item.site.scope == self._site[1] for item in fact.evidence)] or facts
        if not facts:
            raise NotFound("There is no such fact here. The view `entity` shows an entity's facts with their ids.")
        if len(facts) > 1:
            choices = "; ".join(f"{fact.id[:10]} {self._view.sentence(fact)}" for fact in facts[:5])
            raise Invalid(f"That fits several facts: {choices}. Give one's id.")
        return facts[0]

    def _facts_described(self) -> list[Fact]:
        """Return the facts with the request's subject, relation and object or value. Current ones are preferred."""
        request, view = self._request, self._view
        key = find_entity(view, self._required("subject"))
        facts = view.facts_of(key, predicate_named(view, self._required("relation")))
        if other := request.object or request.value:
            others = set(view.find(other))
            facts = [
                fact
                for fact in facts
                if (request.value is not None and fact.statement.value == request.value)
                or others & {fact.statement.subject, fact.statement.object}
            ]
        return [fact for fact in facts if fact.holds_on(self._today)] or facts

    def _correct(self, fact: Fact) -> list[ToldClaim]:
        request, view = self._request, self._view
        if request.namespace and {item.site.namespace for item in fact.evidence} != {request.namespace}:
            raise Invalid("A correction and its note go wherever the fact stands, so they take no other namespace.")
        if request.action == "review":
            return correction(view, fact, "review", review_by=self._review_by, description=request.note)
        if request.action == "flag":
            return correction(view, fact, "flag", description=request.note)
        if request.confidence < FLAG_BELOW:
            doubt = [f"perhaps {request.action} it", request.value or request.object, request.note]
            return correction(view, fact, "flag", description=" ".join(filter(None, doubt)))
        if request.action == "update":
            return self._update(fact)
        if request.action == "retract":
            return correction(view, fact, "retract", description=request.note)
        until = self._until or self._today
        if fact.start and until < fact.start:
            raise Invalid(
                f"That fact begins on {fact.start}, so it cannot end before. If it was never true, retract it."
            )
        return correction(view, fact, "end", end=until, description=request.note)

    def _update(self, fact: Fact) -> list[ToldClaim]:
        """Retract a fact that was wrong all along, and assert the right one in its place."""
        claim = fact.evidence[0].claim
        other = self._request.object or self._request.value
        if not (other or self._request.note or self._since or self._until):
            raise Invalid("This update changes nothing. Give `value`, `object`, `since`, `until` or `note`.")
        changes = {"start": self._since or claim.start, "end": self._until or claim.end, **self._note_and_confidence}
        if other:
            changes |= self._new_end(claim.predicate, other) if claim.object else {"value": other}
        retractions = correction(self._view, fact, "retract")
        declarations = [replace(told, claim=new.claim) for told in retractions for new in self._declarations]
        return [*retractions, *dict.fromkeys(declarations), *correction(self._view, fact, "assert", **changes)]

    def _new_end(self, relation: str, reference: str) -> dict[str, Any]:
        """Return an update's new object, or new subject if the entity fits only there, as a team does for `owns`."""
        sources, targets = self._schema.ends(relation)
        keys = self._view.find(reference)
        type_ = keys[0].type if keys else self._schema.type_named(reference.partition(":")[0])
        if targets and type_ not in targets and type_ in sources:
            return {"subject": self._resolve(reference, sources)}
        return {"object": self._resolve(reference, targets)}

    def _merge(self) -> ToldClaim:
        view = self._view
        survivor = find_entity(view, self._required("object"))
        merged = find_entity(view, self._required("subject"))
        if merged == survivor or merged.type not in (survivor.type, CONCEPT, PAGE):
            raise Invalid(f"{view.id_of(merged)} and {view.id_of(survivor)} must be two entities of one type.")
        return self._told(_same_as(merged, survivor, **self._note_and_confidence))

    def _unmerge(self) -> list[ToldClaim]:
        """Undo the subject's merges, in the request's namespace and scope and in each where one of them was claimed."""
        view = self._view
        subject = self._required("subject")
        survivor = find_entity(view, subject)
        members = sorted(view.entities.identity(survivor).members)
        if len(members) == 1:
            raise Invalid(f"{view.id_of(survivor)} has not been merged with another entity.")
        leaving = next((member for member in members if member.slug == slug(subject.rpartition(":")[2])), survivor)
        merges = [item for item in view.claims.naming(leaving.slug) if item.claim.predicate == SAME_AS]
        sites = dict.fromkeys([self._site, *((item.site.namespace, item.site.scope) for item in merges)])
        retractions = [_same_as(leaving, member, action="retract") for member in members if member != leaving]
        return [ToldClaim(*site, retraction) for site in sites for retraction in retractions]


def _same_as(first: Key, second: Key, **fields: Any) -> Claim:
    subject, object_ = (Ref(key.slug, key.type, folder=key.home or None) for key in (first, second))
    return Claim(subject=subject, predicate=SAME_AS, object=object_, **fields)
