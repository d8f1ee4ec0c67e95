"""The operations `graph` and `contribution`, which read the graph, and `relate`, which changes it."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import Limit, bounded
from lored.graph import relating, views
from lored.graph.relating import Relate, RelatePlanner
from lored.graph.views import Answer, EntityOut, FactOut
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import OWN_NAMESPACE, PUBLIC, THE_USER, Caller
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid, NotFound
from lored.model.graph.claims import ALIAS, CLAIM, IS, SAME_AS, SUGGESTION, TOLD_RANK, Evidence, Site, ToldClaim
from lored.model.graph.page_values import parse_written_day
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
# How many claims about one entity a write may read. The limit is low because writes are planned on the event loop.
_CLAIMS_FOR_A_WRITE = 200
_ViewName = Literal[
    "entity", "neighbours", "at", "history", "changes", "schema", "namespaces", "coverage", "search", "names", "due"
]


class GraphRequest(Request, frozen=True, kw_only=True):
    limit: Limit = 50
    scope: Annotated[str | None, Meta(description="One scope, or * for all. Default: those that apply here.")] = None
    with_global: Annotated[bool, Meta(description="With `scope`: also global, and a branch's repository.")] = False


class Ask(GraphRequest, frozen=True, kw_only=True):
    view: Annotated[_ViewName | None, Meta(description="Default: entity if one is given, else coverage.")] = None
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
    """Return the last day that a question covers. New facts are dated in UTC, so "today" extends to the UTC date."""
    day = _day(text, caller) if text else caller.today
    return today(caller.now, caller.zone) if day == caller.today else day


async def query_graph(
    call: Call,
    question: Callable[[GraphView], T],
    scope: str | None,
    *,
    with_global: bool = False,
    known_at: datetime | None = None,
    most: int | None = None,
) -> T:
    """Run `question` off the event loop, on a snapshot of the graph that the caller may see."""
    selection = visible_claims(call.index.rows, call.caller, scope, known_at)
    if with_global and selection.scopes:
        repositories = filter(None, map(scopes.repository_of, selection.scopes))
        selection = selection._replace(scopes=(*selection.scopes, *repositories, scopes.GLOBAL))
    schema = call.index.schema

    def ask(rows: Rows) -> T:
        rows.db.execute("BEGIN")
        try:
            return question(GraphView(rows, selection, schema, most))
        finally:
            rows.db.rollback()

    return await call.index.scan(ask)


async def graph(call: Call, request: Ask) -> Answer:
    caller = call.caller
    name = request.view or ("entity" if request.entity else "coverage")
    day = _last_day(request.as_of, caller)
    if name in ("entity", "neighbours", "history") and not request.entity:
        raise Invalid(f"The view `{name}` needs an `entity`.")
    if name == "changes" and not request.since:
        raise Invalid("The view `changes` needs `since`, and takes `until`.")
    if name == "search" and not request.query:
        raise Invalid("The view `search` needs a `query`.")

    def question(view: GraphView) -> Answer:
        reply = _answer(view, name, request, caller, day)
        return views.with_properties(view, reply, today(caller.now, caller.zone)) if request.whole else reply

    known_at = parse_moment(request.known_at, caller.now, caller.zone, end_of_day=True) if request.known_at else None
    is_about_few_entities = name in ("entity", "neighbours", "history", "names") or (name == "at" and request.entity)
    most = max(4 * request.limit, 200) if is_about_few_entities else None
    return await query_graph(
        call, question, request.scope, with_global=request.with_global, known_at=known_at, most=most
    )


def _answer(view: GraphView, name: str, request: Ask, caller: Caller, day: date) -> Answer:
    limit = request.limit
    if name == "schema":
        return Answer(schema=view.schema.document)
    if name == "namespaces":
        return Answer(counts={"namespaces": {PUBLIC: 0} | view.claims.namespaces()})
    if name == "coverage":
        return views.coverage(view, request.entity, day, limit, ever=request.ever)
    key = views.find_entity(view, request.entity) if request.entity else None
    relation = (views.predicate_named(view, request.relation) or None) if request.relation else None
    when = None if request.ever else day
    if name == "changes":
        return views.changes(view, key, *_period(request, caller), relation, limit)
    if name == "search":
        return views.search(view, request.query or "", key, when, today(caller.now, caller.zone), limit)
    if name == "names":
        return views.names_containing(view, request.query or "", limit)
    if name == "due":
        return views.answer(view, [], (fact for fact in views.all_facts(view) if fact.is_review_due(day)), limit)
    if key is None:
        return views.snapshot(view, when, relation, limit, with_entities=request.whole)
    if name == "neighbours":
        return views.neighbours(view, key, request.depth, when, relation, limit)
    if name == "history":
        return views.history(view, key, relation, limit)
    return views.answer(view, [key], views.served_facts(view, key, when, relation), limit)


def _period(request: Ask, caller: Caller) -> tuple[date, date]:
    until = _last_day(request.until, caller)
    since = _day(request.since or "", caller)
    if since > until:
        raise Invalid(f"{since} is after {until}. Give the earlier date first.")
    return since, until


def add_claims(
    call: Call, draft: Draft, claims: Sequence[ToldClaim], first_id: str, route: Route | None = None
) -> None:
    provenance = provenance_of(call.caller)
    if not all(call.caller.may_write(told.namespace) for told in claims):
        raise Forbidden("That fact is in a namespace that you can only read. Ask the user to correct it.")
    if call.caller.kind == "agent" and any(THE_USER in (told.claim.subject.slug, told.claim.other) for told in claims):
        route = None  # What an agent notes about its user is not for their team.
    stores = [_store_for(call, draft, told, route) for told in claims]
    for number, (told, store) in enumerate(zip(claims, stores, strict=True)):
        id_ = derive_id(first_id, str(number)) if number else first_id
        draft.add(store, told.record, CLAIM, told, provenance, time=call.caller.now, id_=id_)


def _store_for(call: Call, draft: Draft, told: ToldClaim, route: Route | None) -> str:
    """Choose a claim's store. A fact's assertion and retraction must share a store, whose clock puts them in order."""
    own_store = call.router.own_store(told.scope)
    if not call.caller.token and (told.local or draft.rows.entries(DEVICE, told.record)):
        return DEVICE
    if not (route and is_team(route.store)) or told.namespace != route.namespace:
        return own_store
    if draft.rows.entries(own_store, told.record):
        return own_store
    # A correction repeats the fact that it corrects, so it goes to a team only if the team has that fact already.
    may_share = told.claim.action == "assert" or draft.rows.entries(route.store, told.record)
    return route.store if may_share and not draft.asks_for_review(route.store) else own_store


async def relate(call: Call, request: Relate) -> Related:
    caller = call.caller
    screen = Screen()
    request = relating.screened(request, screen)
    namespace = check_namespace(request.namespace) if request.namespace else caller.writes_to
    if namespace is None or not caller.may_write(namespace):
        raise Forbidden("You cannot write to that namespace. The `status` tool names those that you hold.")
    scope = await call.places.scope_for_writing(caller, request.scope)
    route = call.router.route_deliberate_write(scope, namespace, named=bool(request.namespace))
    if request.source:
        request = replace(request, source=_cite_memory(call.index.rows, caller, request.source, scope))
    entry_id = derive_id("entry", call.origin.idempotency_key, msgspec.json.encode(request).decode())

    def view_of(rows: Rows) -> GraphView:
        selection = visible_claims(rows, caller)
        # An id says exactly which fact is meant, so it is looked for in every scope.
        in_scopes = None if request.id else (*(selection.scopes or ()), scope, *rows.places.aliases.former(scope))
        return GraphView(rows, selection._replace(scopes=in_scopes), call.index.schema, _CLAIMS_FOR_A_WRITE)

    def plan(draft: Draft) -> ToldClaim | None:
        if draft.locate_entry(entry_id):
            return None
        claims = RelatePlanner(view_of(draft.rows), request, route.namespace, scope, caller).claims()
        add_claims(call, draft, claims, entry_id, route)
        return claims[-1]

    if (told := await call.writer.submit(plan)) is None:
        return Related("unchanged", request.id or "", [], screen.masked, [])
    return replace(_receipt(view_of(call.index.rows), told, screen.masked), namespace=told.namespace, entry=entry_id)


def _cite_memory(rows: Rows, caller: Caller, address: str, scope: str) -> str:
    """Return the source to record for a claim that rests on a memory, which must be live and apply in `scope`."""
    memory = find(rows, caller, address).memory()
    if (status := memory.status_at(caller.now)) != ACTIVE:
        raise NotFound(f"{memory.address} is {status}. Name a live memory as the `source`.")
    if memory.scope not in (scope, scopes.GLOBAL) and not {scope, memory.scope} <= set(caller.place.scopes):
        raise Conflict(f"{memory.address} is another project's. Name a `source` of {scope}.")
    return f"memory {short_id(memory.id)}"


def _receipt(view: GraphView, told: ToldClaim, masked: list[str]) -> Related:
    claim = told.claim
    notes = [f"Masked {', '.join(dict.fromkeys(masked))} before saving."] if masked else []
    evidence = Evidence(claim, Site(told.namespace, told.scope, ""), TOLD_RANK, datetime.now(UTC))
    if claim.predicate == SUGGESTION:
        return Related("recorded", claim.fact_id, [], masked, [*notes, "It is in the inbox, for review."])
    if claim.predicate in (IS, ALIAS, SAME_AS) or not (statement := view.statement_of(evidence)):
        key = view.references.resolve(claim.subject, evidence, implying=True)
        return Related("recorded", view.id_of(key) if key else claim.fact_id, [], masked, notes)
    facts = relating.periods_of(view, statement)
    if not facts:
        return Related("recorded", claim.fact_id, [], masked, notes)
    written = next((fact for fact in facts if any(item.claim == claim for item in fact.evidence)), facts[-1])
    if written.gate == "quarantined":
        notes.append("It waits in the inbox, and no agent is told it until it is approved.")
    return Related("recorded", written.id, [views.describe_fact(view, fact) for fact in facts], masked, notes)


async def contribution(call: Call, request: Contribution) -> Answer:
    if request.namespace == OWN_NAMESPACE:
        raise Invalid(f"Name a team's namespace: `{OWN_NAMESPACE}` is your own.")
    day = today(call.caller.now, call.caller.zone)
    return await query_graph(
        call, lambda view: views.contribution(view, request.namespace, day, request.limit), scopes.ALL
    )


def _fact_line(fact: FactOut) -> str:
    remarks = [fact.description, *fact.doubts] if fact.description else list(fact.doubts)
    if fact.review_by:
        remarks.append(f"review by {fact.review_by}")
    return f"{fact.id[:10]} {fact.sentence}{''.join(f' ({remark})' for remark in remarks)} [{fact.sources[0]}]"


def _entity_line(entity: EntityOut) -> str:
    parts = [f"{entity.id} is the {entity.type} {entity.name}"]
    if entity.aliases:
        parts.append(f"also {', '.join(entity.aliases)}")
    return f"{', '.join(parts + views.validity_phrases(entity))} [{', '.join(entity.sources[:1])}]"


def render_answer(reply: Answer) -> str:
    lines = ["Cut: there is more. Narrow the question, or raise the limit."] if reply.cut else []
    lines += map(_entity_line, reply.entities)
    lines += map(_fact_line, reply.facts)
    for name, counts in reply.counts.items():
        lines.append(f"{name}: {', '.join(f'{key} {count}' for key, count in counts.items()) or 'none'}")
    if reply.schema:
        lines.append(msgspec.json.encode(reply.schema).decode())
    return bounded(lines + reply.notes, "\n") or "No facts."


def render_related(reply: Related) -> str:
    return bounded([f"{reply.outcome.capitalize()}: {reply.id}", *map(_fact_line, reply.facts), *reply.notes], "\n")
