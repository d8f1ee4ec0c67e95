"""Operations that read and change the graph."""

import itertools
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import Limit, bounded
from lored.graph import relating, views
from lored.graph.relating import Relate, Relating
from lored.graph.views import Answer, FactOut
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import OWN_NAMESPACE, PUBLIC, Caller
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid, NotFound
from lored.model.graph.claims import (
    ALIAS,
    CLAIM,
    IS,
    SAME_AS,
    SUGGESTION,
    TOLD_RANK,
    Evidence,
    Site,
    ToldClaim,
    slug,
    snake_name,
)
from lored.model.graph.page_claims import parse_written_day
from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id
from lored.model.screen import Screen, check_namespace
from lored.model.stores import DEVICE, is_team
from lored.model.times import parse_day, parse_moment
from lored.recall.addresses import find
from lored.recall.facts import GraphView, today
from lored.recall.visibility import visible_claims
from lored.writer.provenance import provenance_of
from lored.writer.requests import Request
from lored.writer.routing import Route
from lored.writer.writer import Draft

T = TypeVar("T")
# A write is planned on the event loop, and so reads no more than this of any one entity.
_CLAIMS_FOR_A_WRITE = 200


class Ask(Request, frozen=True, kw_only=True):
    view: Annotated[
        Literal[
            "entity",
            "neighbours",
            "at",
            "history",
            "changes",
            "schema",
            "namespaces",
            "coverage",
            "search",
            "names",
            "due",
        ]
        | None,
        Meta(description="Default: entity if one is given, else coverage."),
    ] = None
    entity: Annotated[str | None, Meta(description="An id, name or alias. For coverage, part of a name.")] = None
    relation: Annotated[str | None, Meta(description="Only this relation or property.")] = None
    depth: Annotated[int, Meta(ge=1, le=5, description="For neighbours.")] = 1
    as_of: Annotated[str | None, Meta(description="What was true on this date. Default: today.")] = None
    known_at: Annotated[str | None, Meta(description="Only what Lore had recorded by then.")] = None
    since: Annotated[str | None, Meta(description="For changes.")] = None
    until: str | None = None
    query: Annotated[str | None, Meta(description="For names, and for search, which starts near `entity`.")] = None
    ever: Annotated[bool, Meta(description="What was true at any time.")] = False
    whole: Annotated[bool, Meta(description="Give entities with their properties, and only relations as facts.")] = (
        False
    )
    limit: Limit = 50
    scope: Annotated[str | None, Meta(description="One scope, or * for all. Default: those that apply here.")] = None


class Related(Struct, frozen=True):
    outcome: Literal["recorded", "unchanged"]
    id: Annotated[str, Meta(description="Of the fact, the entity or the suggestion.")]
    facts: Annotated[list[FactOut], Meta(description="The statement as it stands now, at each time that it was true.")]
    masked: list[str]
    notes: list[str]
    namespace: str | None = None
    entry: Annotated[str | None, Meta(description="The id of its first entry.")] = None


class Contribution(Request, frozen=True, kw_only=True):
    namespace: Annotated[str | None, Meta(description="The team's. Default: any other than your own.")] = None
    limit: Limit = 50


def _day(text: str, caller: Caller) -> date:
    try:
        return parse_written_day(text)
    except Invalid:
        return parse_day(text, caller.now, caller.zone)


def _last_day(text: str | None, caller: Caller) -> date:
    """The day that a question reaches up to. The caller's today includes what was just told, which is dated in UTC."""
    day = _day(text, caller) if text else caller.today
    return today(caller.now, caller.zone) if day == caller.today else day


async def viewing(
    call: Call,
    question: Callable[[GraphView], T],
    scope: str | None,
    *,
    known_at: datetime | None = None,
    most: int | None = None,
) -> T:
    """Ask the graph off the event loop, as it stands at one moment."""
    index = call.index
    reach, schema = visible_claims(index.rows, call.caller, scope, known_at), index.schema

    def ask(rows: Rows) -> T:
        rows.db.execute("BEGIN")
        try:
            return question(GraphView(rows, reach, schema, most))
        finally:
            rows.db.rollback()

    return await index.scan(ask)


async def graph(call: Call, request: Ask) -> Answer:
    now, limit, name = call.caller.now, request.limit, request.view or ("entity" if request.entity else "coverage")
    day, present = _last_day(request.as_of, call.caller), today(now, call.caller.zone)
    if name in ("entity", "neighbours", "history") and not request.entity:
        raise Invalid(f"The view `{name}` needs an `entity`.")
    if name == "changes" and not request.since:
        raise Invalid("The view `changes` needs `since`, and takes `until`.")
    if name == "search" and not request.query:
        raise Invalid("The view `search` needs a `query`.")
    when = None if request.ever else day

    def question(view: GraphView) -> Answer:
        return views.with_properties(view, answer(view), present) if request.whole else answer(view)

    def answer(view: GraphView) -> Answer:
        named = request.relation and (view.schema.relation_named(request.relation) or [snake_name(request.relation)])[0]
        relation = named or None
        if name == "schema":
            return Answer(schema=view.schema.document)
        if name == "namespaces":
            return Answer(counts={"namespaces": {PUBLIC: 0} | view.claims.namespaces()})
        if name == "coverage":
            return views.coverage(view, request.entity, day, limit, ever=request.ever)
        key = views.the_entity(view, request.entity) if request.entity else None
        if name == "changes":
            until = _last_day(request.until, call.caller)
            if (since := _day(request.since or "", call.caller)) > until:
                raise Invalid(f"{since} is after {until}. Give the earlier date first.")
            return views.changes(view, key, since, until, relation, limit)
        if name == "search":
            return views.search(view, request.query or "", key, when, present, limit)
        if name == "names":
            fitting = (
                key for its in view.claims.names() if slug(request.query or "") in its for key in view.named(its)
            )
            return views.answer(view, dict.fromkeys(itertools.islice(fitting, 2 * limit + 1)), [], limit)
        if name == "due":
            return views.answer(
                view, [], views.own_facts(view, view.all_entities(), lambda its: its.is_review_due(day)), limit
            )
        if key is None:
            facts = views.own_facts(view, view.all_entities(), lambda its: views.is_served(its, when), relation)
            if request.whole:
                keys = dict.fromkeys(views.existing(view, when))
                among = (its for its in facts if its.statement.subject in keys and its.statement.object in keys)
                return views.answer(view, keys, among, limit)
            return views.answer(view, [], facts, limit)
        if name == "neighbours":
            return views.neighbours(view, key, request.depth, when, relation, limit)
        if name == "history":
            return views.history(view, key, relation, limit)
        return views.answer(
            view, [key], (fact for fact in view.facts_of(key, relation) if views.is_served(fact, when)), limit
        )

    known_at = parse_moment(request.known_at, now, call.caller.zone, end_of_day=True) if request.known_at else None
    local = name in ("entity", "neighbours", "history", "names") or (name == "at" and request.entity)
    return await viewing(call, question, request.scope, known_at=known_at, most=max(4 * limit, 200) if local else None)


def add_claims(
    call: Call, draft: Draft, claims: Sequence[ToldClaim], first_id: str, route: Route | None = None
) -> None:
    provenance = provenance_of(call.caller)
    if not all(call.caller.may_write(told.namespace) for told in claims):
        raise Forbidden("That fact is in a namespace that you can only read. Ask the user to correct it.")
    stores = [_store_for(call, draft, told, route) for told in claims]
    for number, (told, store) in enumerate(zip(claims, stores, strict=True)):
        id_ = derive_id(first_id, str(number)) if number else first_id
        draft.add(store, told.record, CLAIM, told, provenance, time=call.caller.now, id_=id_)


def _store_for(call: Call, draft: Draft, told: ToldClaim, route: Route | None) -> str:
    """One record stays in one store, whose clock orders an assertion and its retraction."""
    own = call.router.own_store(told.scope)
    if not call.caller.token and (told.local or draft.rows.entries(DEVICE, told.record)):
        return DEVICE
    if (
        route
        and is_team(route.store)
        and told.namespace == route.namespace
        and not draft.rows.entries(own, told.record)
    ):
        # A correction repeats what it corrects, so it goes to a team only if that is the team's.
        theirs = told.claim.action == "assert" or draft.rows.entries(route.store, told.record)
        if theirs and not draft.asks_for_review(route.store):
            return route.store
    return own


async def relate(call: Call, request: Relate) -> Related:
    caller, screen = call.caller, Screen()
    request = relating.screened(request, screen)
    namespace = check_namespace(request.namespace) if request.namespace else caller.writes_to
    if namespace is None or not caller.may_write(namespace):
        raise Forbidden("You cannot write to that namespace. `status` names those that you hold.")
    scope = await call.places.scope_for_writing(caller, request.scope)
    route = call.router.route_deliberate_write(scope, namespace, named=bool(request.namespace))
    namespace = route.namespace
    if request.source:
        memory = find(call.index.rows, caller, request.source).memory()
        if memory.status_at(caller.now) != ACTIVE:
            raise NotFound(f"{memory.address} is {memory.status_at(caller.now)}. Name a live memory as the `source`.")
        if memory.scope not in (scope, scopes.GLOBAL) and not {scope, memory.scope} <= {*caller.place.scopes}:
            raise Conflict(f"{memory.address} is another project's. Name a `source` of {scope}.")
        request = replace(request, source=f"memory {short_id(memory.id)}")
    entry_id = derive_id("entry", call.origin.idempotency_key, msgspec.json.encode(request).decode())

    def view_of(rows: Rows) -> GraphView:
        reach = visible_claims(rows, caller)
        # An id is enough to say which fact is meant, wherever it applies.
        reach = reach._replace(
            scopes=None if request.id else (*(reach.scopes or ()), scope, *rows.places.aliases.former(scope))
        )
        return GraphView(rows, reach, call.index.schema, _CLAIMS_FOR_A_WRITE)

    def plan(draft: Draft) -> ToldClaim | None:
        if draft.locate_entry(entry_id):
            return None
        claims = Relating(view_of(draft.rows), request, namespace, scope, caller).claims()
        add_claims(call, draft, claims, entry_id, route)
        return claims[-1]

    if (told := await call.writer.submit(plan)) is None:
        return Related("unchanged", request.id or "", [], screen.masked, [])
    return replace(_receipt(view_of(call.index.rows), told, screen.masked), namespace=told.namespace, entry=entry_id)


def _receipt(view: GraphView, told: ToldClaim, masked: list[str]) -> Related:
    claim = told.claim
    notes = [f"Masked {', '.join(dict.fromkeys(masked))} before saving."] * bool(masked)
    evidence = Evidence(claim, Site(told.namespace, told.scope, ""), TOLD_RANK, datetime.now(UTC))
    if claim.predicate == SUGGESTION:
        return Related("recorded", claim.fact_id, [], masked, [*notes, "It is in the user's inbox."])
    if claim.predicate in (IS, ALIAS, SAME_AS) or not (statement := view.statement_of(evidence)):
        key = view.entities.resolve(claim.subject, (), implying=True)
        return Related("recorded", view.id_of(key) if key else claim.fact_id, [], masked, notes)
    same = [fact for fact in view.facts_of(statement.subject, statement.predicate) if fact.statement == statement]
    own = next((fact for fact in same if any(its.claim == claim for its in fact.evidence)), same[-1] if same else None)
    notes += ["It waits in the user's inbox, and is not served until approved."] * bool(
        own and own.gate == "quarantined"
    )
    return Related(
        "recorded", own.id if own else claim.fact_id, [views.describe_fact(view, fact) for fact in same], masked, notes
    )


async def contribution(call: Call, request: Contribution) -> Answer:
    if request.namespace == OWN_NAMESPACE:
        raise Invalid(f"Name a team's namespace: `{OWN_NAMESPACE}` is your own.")
    return await viewing(
        call,
        lambda view: views.contribution(
            view, request.namespace, today(call.caller.now, call.caller.zone), request.limit
        ),
        scopes.ALL,
    )


def _fact_line(fact: FactOut) -> str:
    remarks = [*filter(None, [fact.description]), *fact.doubts]
    remarks += [f"review by {fact.review_by}"] * bool(fact.review_by)
    return f"{fact.id[:10]} {fact.sentence}{''.join(f' ({its})' for its in remarks)} [{fact.sources[0]}]"


def render_answer(reply: Answer) -> str:
    lines = []
    for its in reply.entities:
        remarks = [f"also {', '.join(its.aliases)}"] * bool(its.aliases)
        remarks += [f"{word_} {day}" for word_, day in (("from", its.valid_from), ("until", its.valid_to)) if day]
        described = ", ".join([f"{its.id} is the {its.type} {its.name}", *remarks])
        lines.append(f"{described} [{', '.join(its.sources[:1])}]")
    lines += map(_fact_line, reply.facts)
    lines += [
        f"{name}: {', '.join(f'{key} {count}' for key, count in its.items()) or 'none'}"
        for name, its in reply.counts.items()
    ]
    lines += [msgspec.json.encode(reply.schema).decode()] * bool(reply.schema) + reply.notes
    return (
        bounded(["Cut: there is more. Narrow the question, or raise the limit."] * reply.cut + lines, "\n")
        or "No facts."
    )


def render_related(reply: Related) -> str:
    return bounded([f"{reply.outcome.capitalize()}: {reply.id}", *map(_fact_line, reply.facts), *reply.notes], "\n")
