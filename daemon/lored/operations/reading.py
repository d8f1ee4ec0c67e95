"""Operations that find and fetch memories."""

import math
import re
from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.index.claims import has_claims
from lored.index.passages import PassageIndex
from lored.index.rows import EXPIRED, Row, Rows, Selection
from lored.model import scopes
from lored.model.details import FIX, RULE, Details
from lored.model.errors import Forbidden, NotFound
from lored.model.lifecycles import ACTIVE, REJECTED, RETIRED, STATES, WAITING, State
from lored.model.memories import Kind, Memory, short_id
from lored.model.passages import PASSAGE
from lored.model.resolving import changes_in
from lored.model.screen import normalise
from lored.model.stores import PERSONAL
from lored.model.times import parse_moment
from lored.operations.call import Call
from lored.recall.addresses import find
from lored.recall.facts import FACT, View, facts_for_search, today
from lored.recall.history import Revision, as_it_was, revisions_of
from lored.recall.injection import defuse, remarks_on
from lored.recall.passages import (
    AGAINST_A_MEMORY,
    Said,
    as_memory,
    at_address,
    common_weights,
    find_said,
    passage_score,
)
from lored.recall.search import find_matches, score_of, search_terms, snippet, weigh_terms
from lored.recall.visibility import visible, visible_claims, visible_passages
from lored.sessions.ledger import Use
from lored.sources.memories import to_line
from lored.system.workers import Pacer
from lored.writer.requests import Exported, Request

# Hosts cut a tool's result at about 40 KB.
_TOOL_RESULT_CHARACTERS = 30_000
_MOST_AS_OF = 200
_LINE = re.compile(r"^[^#]*:\d+$")


class Filters(Request, frozen=True, kw_only=True):
    scope: Annotated[str | None, Meta(description="One scope, or * for all. Default: those that apply here.")] = None
    tags: Annotated[list[str], Meta(description="Only memories with all these tags.", max_length=64)] = []
    since: Annotated[str | None, Meta(description="Last written on or after this date, or an age such as 7d.")] = None
    until: Annotated[str | None, Meta(description="Last written on or before this date.")] = None
    archived: Annotated[bool, Meta(description="Retired ones instead of live ones.")] = False
    status: Annotated[State | None, Meta(description="Only those in this state.")] = None
    expired: Annotated[bool, Meta(description="Expired memories instead of live ones.")] = False
    all: Annotated[bool, Meta(description="Live, archived, expired and shadowed memories alike.")] = False


class Recall(Filters, frozen=True, kw_only=True):
    kind: Annotated[
        Literal[Kind, "passage", "fact"] | None,
        Meta(description="Only this kind. A passage is of a document or session."),
    ] = None
    query: Annotated[str, Meta(description="Words, identifiers or an error. Without one, it lists.")] = ""
    about: Annotated[str | None, Meta(description="List what governs or concerns this entity or file.")] = None
    pinned: bool = False
    limit: Annotated[int, Meta(ge=1, le=10_000, description="Default: 10.")] = 10
    literal: Annotated[bool, Meta(description="Match the query as a substring.")] = False
    as_of: Annotated[str | None, Meta(description="A date: memories as they stood then.")] = None


class Hit(Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    store: str
    scope: str
    key: str
    title: str
    snippet: str
    score: float
    source: Annotated[str, Meta(description="A memory's store and address, or a passage's transcript and `#ID`.")]
    tags: tuple[str, ...]
    status: str
    updated: datetime
    remarks: Annotated[list[str], Meta(description="Such as pinned, blocked or overdue.")] = []


class Hits(Struct, frozen=True):
    hits: list[Hit]


class Beside(Struct, frozen=True):
    id: str
    title: str
    snippet: str


class Item(Memory, frozen=True, kw_only=True):
    """A whole memory or passage. Its `status` is `expired` once it has."""

    shadowed_by: str | None
    source: str
    remarks: Annotated[list[str], Meta(description="Such as pinned, blocked or overdue.")] = []
    file: Annotated[str | None, Meta(description="For a passage, its session's file, which may be deleted.")] = None
    before: Annotated[Beside | None, Meta(description="For a passage, the turn before it.")] = None
    after: Beside | None = None
    deliveries: Annotated[int | None, Meta(description="How often it reached an agent here. Null for an agent.")] = None
    last_delivered: datetime | None = None


class Read(Request, frozen=True, kw_only=True):
    ids: Annotated[list[str], Meta(min_length=1, max_length=10_000, description="Ids, or SCOPE::KEY addresses.")]


class Items(Struct, frozen=True):
    items: list[Item]
    missing: Annotated[list[str], Meta(description="The ids that name nothing. If all are, the call fails.")]


class History(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="An id, its first characters, or SCOPE::KEY.")]


class Revisions(Struct, frozen=True):
    id: str
    scope: str
    key: str
    revisions: Annotated[list[Revision], Meta(description="Oldest first.")]


class Export(Request, frozen=True, kw_only=True):
    after: Annotated[str, Meta(description="The `next` of the page before.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1_000, description="Default: 200.")] = 200


class ExportPage(Struct, frozen=True):
    memories: list[Exported]
    next: Annotated[str | None, Meta(description="Null on the last page.")]


def selection_for(call: Call, filters: Filters, kind: str | None) -> Selection:
    now, asked = (
        call.caller.now,
        [*RETIRED * filters.archived, *[EXPIRED] * filters.expired, *filter(None, [filters.status])],
    )
    statuses = None if filters.all else tuple(asked or [ACTIVE])
    if call.caller.kind == "agent":
        # What waits or was rejected reaches a model only by its id.
        statuses = tuple(its for its in statuses or (*STATES, EXPIRED) if its not in (WAITING, REJECTED))
    return replace(
        visible(call.daemon.index.rows, call.caller, filters.scope),
        statuses=statuses,
        kinds=(kind,) if kind else None,
        tags=tuple(map(normalise, filters.tags)),
        since=parse_moment(filters.since, now).timestamp() if filters.since else None,
        until=parse_moment(filters.until, now, end_of_day=True).timestamp() if filters.until else None,
    )


def item_of(row: Row, now: datetime) -> Item:
    memory = row.memory()
    fields = msgspec.structs.asdict(replace(memory, status=_status(memory, now)))
    return Item(**fields, shadowed_by=row.shadowed_by, source=_source_of(memory), remarks=remarks_on(memory))


def _status(memory: Memory, now: datetime) -> str:
    return ACTIVE if memory.origin else memory.status_at(now)


def _source_of(memory: Memory) -> str:
    return memory.origin or f"{memory.store}:{memory.address}"


async def recall(call: Call, request: Recall) -> Hits:
    index, moment = call.daemon.index, call.caller.now
    selection, limit = replace(selection_for(call, request, request.kind), hide_shadowed=not request.all), request.limit
    if request.as_of:
        moment = parse_moment(request.as_of, moment, end_of_day=True)
        selection, limit = replace(selection, statuses=None, hide_shadowed=False), max(limit, _MOST_AS_OF)
    said, facts = await _said(call, request, selection, moment), await _facts(call, request, moment)
    if not (request.archived or request.expired or request.status):
        statuses = selection.statuses and (*selection.statuses, PASSAGE)
        selection = replace(selection, statuses=statuses, with_passages=True)
    matches = await find_matches(index.current, selection, request.query, limit, literal=request.literal)
    terms = search_terms(request.query, literal=request.literal)
    others = [said.weighed] if said and said.rows else []
    weights = (
        common_weights([weigh_terms(index.current, selection, terms), *others], terms if facts else ())
        if others or facts
        else {}
    )

    def hit(memory: Memory, score: float, held: Collection[str], source: str) -> Hit:
        return Hit(
            id=memory.id,
            kind=memory.kind,
            store=memory.store,
            scope=memory.scope,
            key=memory.key,
            title=memory.title,
            snippet=snippet(memory, request.query, [term for term in terms if term in held]),
            score=score,
            source=source,
            tags=memory.tags,
            status=_status(memory, moment),
            updated=memory.updated,
            remarks=remarks_on(memory),
        )

    hits, pacer = [], Pacer()
    for row, score, held in matches:
        await pacer.breathe()
        score = round(score_of(row.terms.split(), weights) * row.weight, 6) if weights else score
        if (memory := row.memory()).origin:
            hits.append(hit(memory, round(AGAINST_A_MEMORY[PASSAGE] * score, 6), held, memory.origin))
        elif then := as_it_was(index.rows, memory, moment) if request.as_of else memory:
            hits.append(hit(then, score, held, _source_of(then)))
    for memory, its_terms in facts:
        hits.append(
            hit(memory, round(AGAINST_A_MEMORY[FACT] * score_of(its_terms, weights), 6), its_terms, _source_of(memory))
        )
    for found in said.rows if said else ():
        await pacer.breathe()
        memory = as_memory(passage := found.passage(), index.rows.places.aliases)
        hits.append(hit(memory, passage_score(found, weights), found.terms.split(), passage.source))
    hits.sort(key=lambda hit: -hit.score)
    # An entity's many facts must leave room for the rest.
    spare = [its for its in hits if its.kind == FACT][(request.limit + 1) // 2 :]
    kept = {its.id for its in ([its for its in hits if its not in spare] + spare)[: request.limit]}
    return Hits([its for its in hits if its.id in kept])


async def _facts(call: Call, request: Recall, moment: datetime) -> list[tuple[Memory, list[str]]]:
    index = call.daemon.index.current
    filtered = (
        request.status
        or request.tags
        or request.archived
        or request.expired
        or request.literal
        or request.since
        or request.until
    )
    if request.kind not in (None, FACT) or filtered or not has_claims(index.rows.db):
        return []
    reach, schema = visible_claims(index.rows, call.caller, request.scope), index.schema
    day = moment.astimezone().date() if request.as_of else today(moment)
    return await index.scan(lambda rows: facts_for_search(rows, reach, schema, request.query, day))


async def _said(call: Call, request: Recall, selection: Selection, moment: datetime) -> Said | None:
    if request.kind not in (None, PASSAGE) or request.status or request.tags or request.archived or request.expired:
        return None
    if request.as_of:
        selection = replace(selection, until=min(selection.until or math.inf, moment.timestamp()))
    if request.scope is None:
        selection = replace(selection, scopes=call.caller.place.scopes + call.daemon.places.former_scopes(call.site))
    aliases = call.daemon.index.rows.places.aliases

    def search(index: PassageIndex) -> Said:
        span = visible_passages(index, call.caller, selection, aliases)
        return find_said(index, span, request.query, request.limit, literal=request.literal)

    archive = call.daemon.archive
    return await (archive.look if search_terms(request.query, literal=request.literal) else archive.scan)(search)


async def read(call: Call, request: Read) -> Items:
    found: dict[str, Item | NotFound] = {}
    index, archive = call.daemon.index.current, call.daemon.archive
    everywhere, aliases = visible(index.rows, call.caller, scopes.ALL), index.rows.places.aliases

    def fetch(rows: Rows) -> None:
        for address in request.ids:
            try:
                found[address] = item_of(find(rows, call.caller, address, passages=True), call.caller.now)
            except NotFound as error:
                view = View(rows, visible_claims(rows, call.caller, scopes.ALL), index.schema, 200)
                fact = view.at_address(address, today(call.caller.now))
                fields = fact and msgspec.structs.asdict(fact)
                found[address] = Item(**fields, shadowed_by=None, source=_source_of(fact)) if fact and fields else error

    def fetch_passages(passages: PassageIndex) -> None:
        span = visible_passages(passages, call.caller, everywhere, aliases)
        for address, item in found.items():
            if isinstance(item, NotFound) and (row := at_address(passages, span, address)):
                fields = msgspec.structs.asdict(as_memory(passage := row.passage(), aliases))
                file = str(archive.files.folder / row.file)
                turns = (its and as_memory(its.passage(), aliases) for its in passages.beside(span, row))
                before, after = (Beside(its.id, its.title, snippet(its, "", [])) if its else None for its in turns)
                found[address] = Item(
                    **fields, shadowed_by=None, source=passage.source, file=file, before=before, after=after
                )

    fetch(index.rows) if len(request.ids) <= 20 else await index.scan(fetch)
    if any(isinstance(item, NotFound) for item in found.values()):
        await archive.look(fetch_passages)
    missing = {address: item for address, item in found.items() if isinstance(item, NotFound)}
    if len(missing) == len(found):
        raise next(iter(missing.values()))
    items = [_unless_unapproved(call, item) for address in request.ids if isinstance(item := found[address], Item)]
    call.daemon.sessions.note_fetched(call.caller, (its.id for its in items if its.kind in get_args(Kind)))
    return Items(with_uses(call, items), list(missing))


def _unless_unapproved(call: Call, item: Item) -> Item:
    """A rule or a fix that waits or was rejected never reaches a model, unless agents may decide on its kind."""
    if item.kind not in (RULE, FIX) or item.status not in (WAITING, REJECTED) or may_read_proposed(call, item.kind):
        return item
    withheld = f"(This {item.kind} is {item.status}, so it is not shown.)"
    return replace(item, key="", title=withheld, text=withheld, source="", details=Details())


def may_read_proposed(call: Call, kind: str) -> bool:
    return call.caller.kind != "agent" or kind in call.config.settings.review.agents_approve


def with_uses(call: Call, items: list[Item]) -> list[Item]:
    """The counts are of all agents, so they are for a person."""
    uses = call.daemon.sessions.uses([its.id for its in items]) if call.caller.kind == "person" else None
    return [
        its if uses is None else replace(its, deliveries=(use := uses.get(its.id, Use()))[0], last_delivered=use[1])
        for its in items
    ]


async def history(call: Call, request: History) -> Revisions:
    rows = call.daemon.index.rows
    memory = find(rows, call.caller, request.id).memory()
    unapproved = memory.kind in (RULE, FIX) and not may_read_proposed(call, memory.kind)
    if unapproved and any(change.proposed for _, change in changes_in(rows.history(memory.store, memory.record))):
        raise Forbidden(f"That {memory.kind}'s history has proposals in it, so only the user can see it.")
    return Revisions(memory.id, memory.scope, memory.key, revisions_of(rows, memory))


async def export(call: Call, request: Export) -> ExportPage:
    index = call.daemon.index.current
    stores = (PERSONAL, *(team.name for team in call.config.settings.stores))
    selection = replace(visible(index.rows, call.caller, scopes.ALL), statuses=None, stores=stores)
    page = await index.scan(
        lambda rows: [to_line(r.memory()) for r in rows.page_by_id(selection, request.after, request.limit)]
    )
    return ExportPage(page, page[-1].id if len(page) == request.limit else None)


def render_hits(reply: Hits) -> str:
    lines = []
    for hit in reply.hits:
        kind = hit.kind if hit.status == ACTIVE else f"{hit.status} {hit.kind}"
        name = f"{hit.scope}, {hit.title} on {hit.updated.date()}" if hit.kind == PASSAGE else f"{hit.scope}::{hit.key}"
        name = hit.source if hit.kind == FACT or (hit.kind == PASSAGE and _LINE.search(hit.source)) else name
        lines.append(f"{short_id(hit.id)} {', '.join([kind, *hit.remarks])} {name} — {hit.snippet}")
    return bounded(lines, "\n") or "Nothing matches. Try other words, or scope * for every repository."


def render_items(reply: Items) -> str:
    blocks = [f"No memory is at {address[:200]!r}." for address in reply.missing]
    for item in reply.items:
        if item.provenance and item.provenance.file == item.source:
            blocks.append(f"{item.id} {item.kind} from {item.source} ({item.title})\n{item.text}")
            continue
        if item.kind == PASSAGE:
            blocks.append(f"{item.id} {item.scope} (said by {item.title} on {item.updated.date()})\n{item.text}")
            for name, its in (("Before", item.before), ("After", item.after)):
                blocks[-1] += f"\n{name} it, {short_id(its.id)} {its.title}: {its.snippet}" if its else ""
            continue
        facts = [item.kind, item.status, f"written {item.updated.date()}", f"met {item.recurrences}×"]
        facts += (
            [f"by {item.provenance.user or item.provenance.host or item.provenance.kind}"] if item.provenance else []
        )
        facts += [f"expires {item.expires.date()}"] if item.expires else []
        facts += [
            f"{name} {' '.join(values)}" for name, values in (("tags", item.tags), ("paths", item.paths)) if values
        ]
        title = f"{item.title}\n" if item.telling_title else ""
        blocks.append(f"{item.id} {item.address} ({', '.join(facts)})\n{title}{item.text}")
        ending = [f"{name}: {its}" for name, its in (("Reason", item.reason), ("Replaced by", item.successor)) if its]
        ending += [f"Possibly out of date: {'; '.join(item.stale)}. Check it, then confirm or edit it."] * bool(
            item.stale
        )
        ending += ["It has failed or been marked wrong in the last sessions that tried it."] * item.outcomes.failing
        blocks[-1] = "\n".join([blocks[-1], *item.details.told(*Details.__struct_fields__), *ending])
    return bounded(blocks, "\n\n")


def bounded(parts: list[str], separator: str) -> str:
    """Whole parts only, and always the first, so that every memory can be read in full by asking for it alone."""
    kept, size = parts[:1], sum(map(len, parts[:1]))
    for part in parts[1:]:
        if (size := size + len(part)) > _TOOL_RESULT_CHARACTERS:
            kept.append(f"({len(parts) - len(kept)} more did not fit. Ask for fewer at once.)")
            break
        kept.append(part)
    return defuse(separator.join(kept))
