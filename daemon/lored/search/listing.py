"""The `list` operation, which finds memories by their fields, and `recall`, which either lists or searches."""

from collections.abc import Callable
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.episodes import lookup
from lored.graph.operations import query_graph
from lored.index.rows import Row, Rows
from lored.index.selection import Selection
from lored.index.upsert import PIN
from lored.memories.reading import Filters, Item, episode_item, item_of, selection_for, with_uses
from lored.model.details import DECISION, TASK
from lored.model.errors import Invalid
from lored.model.graph.claims import slug
from lored.model.memories import Kind, Memory
from lored.model.passages import EPISODE, PASSAGE
from lored.model.screen import normalise_name
from lored.model.secrets import mask
from lored.model.times import parse_deadline
from lored.recall.facts import GraphView
from lored.recall.ledger import Ledger, Use
from lored.recall.search import snippet
from lored.recall.standing import Standings
from lored.rules.delivery import covers_any, relative_to_root
from lored.search import ranking
from lored.search.ranking import Hit, Hits, Recall


class List(Filters, frozen=True, kw_only=True):
    kind: Annotated[Kind | None, Meta(description="Only this kind.")] = None
    not_kinds: Annotated[list[Kind], Meta(description="None of these kinds.")] = []
    ids: Annotated[list[str], Meta(description="Only among these whole ids.")] = []
    key: Annotated[str | None, Meta(description="Only those with this key.")] = None
    extra: Annotated[dict[str, str], Meta(description="Only those with these values, or with ! without them.")] = {}
    due_by: Annotated[str | None, Meta(description="Only those that are due, or due for review, by this day.")] = None
    pinned_for: Annotated[
        str | None, Meta(description="Only the pins for this reader, or * for all. Default: yours.")
    ] = None
    about: Annotated[str | None, Meta(description="Only those that govern or concern this entity or file.")] = None
    pinned: Annotated[bool, Meta(description="Only pins, by priority.")] = False
    unused: Annotated[bool, Meta(description="Only those that never reached an agent on this device.")] = False
    order: Annotated[
        Literal["newest", "least-used"] | None, Meta(description="Default: newest, but tasks by due date.")
    ] = None
    limit: Annotated[int, Meta(ge=1, le=10_000, description="Default: 50.")] = 50
    counted: Annotated[bool, Meta(description="False is faster, and `total` then counts only up to this page.")] = True
    offset: Annotated[int, Meta(ge=0, le=10**9, description="How many to skip.")] = 0


class Listing(Struct, frozen=True):
    items: list[Item]
    total: int


def _selection(call: Call, request: List) -> Selection:
    selection = selection_for(call, request, request.kind)
    others = tuple(kind for kind in get_args(Kind) if kind not in request.not_kinds)
    return replace(
        selection,
        kinds=selection.kinds or (others if request.not_kinds else None),
        key=request.key and mask(normalise_name(request.key)).text,
        hide_twins=not request.all,
        lane=PIN if request.pinned else None,
    )


async def list_memories(call: Call, request: List) -> Listing:
    needs_all_rows = _needs_memories(request) or request.unused or request.ids
    if needs_all_rows or request.order == "least-used" or (request.kind == TASK and not request.order):
        matches = await matching(call, request)
        page, total = matches[request.offset : request.offset + request.limit], len(matches)
    else:
        selection = _selection(call, request)
        page, total = await call.index.scan(lambda rows: _page(rows, selection, request))
    items = await call.index.scan(lambda _: [item_of(row, call.caller) for row in page])
    if request.kind == DECISION:
        # Decision records follow the decisions that were saved as memories.
        records = await _records(call, request)
        items += records[max(request.offset - total, 0) :][: request.limit - len(items)]
        total += len(records)
    return Listing(with_uses(call, items), total)


async def _records(call: Call, request: List) -> list[Item]:
    """Return the documents that are decision records and pass the request's filters, newest first."""
    if request.pinned or request.due_by or request.extra or request.stale or request.unused:
        return []
    selection = _selection(call, request)
    names = await _names_of(call, request.about.strip(), request.scope) if request.about else None

    def select(rows: Rows) -> list[Item]:
        standings = Standings(rows, call.caller, call.index.schema, request.scope)
        matches = rows.select(replace(selection, statuses=(PASSAGE,), paged=True))
        items = (item_of(row, call.caller, standings) for row in matches if not request.ids or row.id in request.ids)
        in_state = (item for item in items if selection.statuses is None or item.status in selection.statuses)
        return [item for item in in_state if names is None or _is_about(item, names, None)]

    return await call.index.scan(select)


def _needs_memories(request: List) -> bool:
    """Whether the request has a filter that can only be checked by unpacking each memory."""
    return bool(request.about or request.due_by or request.extra or request.pinned)


def _page(rows: Rows, selection: Selection, request: List) -> tuple[list[Row], int]:
    page = rows.select(replace(selection, paged=True), limit=request.limit, offset=request.offset)
    return page, rows.count(selection) if request.counted else request.offset + len(page)


async def matching(call: Call, request: List) -> list[Row]:
    """Return every match, ignoring `limit` and `offset`. This applies the filters and orders that no index supports."""
    selection = _selection(call, request)
    uses = call.service(Ledger).uses() if request.unused or request.order == "least-used" else {}
    passes = await _memory_filter(call, request)

    def select(rows: Rows) -> list[Row]:
        matches = [] if request.ids else rows.select(selection)
        for id_ in request.ids:
            matches += [row for row in rows.select(replace(selection, id_prefix=id_[:20])) if row.id == id_]
        if request.unused:
            matches = [row for row in matches if row.id not in uses]
        if _needs_memories(request):
            matches = [row for row in matches if passes(row.memory())]
        if request.order == "least-used":
            matches.sort(key=lambda row: (uses.get(row.id, Use()).deliveries, row.updated))
        elif request.kind == TASK and not request.order:
            matches.sort(key=lambda row: str(row.memory().details.due or "none"))
        return matches

    return await call.index.scan(select)


async def _memory_filter(call: Call, request: List) -> Callable[[Memory], bool]:
    caller = call.caller
    about = (request.about or "").strip()
    names = await _names_of(call, about, request.scope) if about else set()
    path = relative_to_root(caller.place, about) if about else None
    deadline = parse_deadline(request.due_by, caller.now, caller.zone) if request.due_by else None
    readers = {request.pinned_for.casefold()} if request.pinned_for else caller.label_values

    def passes(memory: Memory) -> bool:
        details = memory.details
        return (
            (not about or _is_about(memory, names, path))
            and (not request.pinned or memory.is_pinned_for(readers))
            and (not deadline or any(day and day <= deadline for day in (details.due, details.review_by)))
            and all(_value_matches(details.extra.get(name), wanted) for name, wanted in request.extra.items())
        )

    return passes


def _value_matches(value: object, wanted: str) -> bool:
    return value != wanted[1:] if wanted.startswith("!") else value == wanted


def _is_about(memory: Memory, names: set[str], path: str | None) -> bool:
    if any(slug(name.rpartition(":")[2]) in names for name in memory.details.entities):
        return True
    if not path or not (memory.paths or memory.details.section):
        return False
    return covers_any(memory, [path])


async def _names_of(call: Call, entity: str, scope: str | None) -> set[str]:
    """Return the slugs of an entity's name, of its aliases, and of the entities that were merged into it."""

    def slugs(view: GraphView) -> set[str]:
        return {name for key in view.find(entity) for name in view.entities.identity(key).slugs}

    return await query_graph(call, slugs, scope, most=200) | {slug(entity.rpartition(":")[2])}


async def recall(call: Call, request: Recall) -> Hits:
    is_search = request.query.strip() or request.kind == EPISODE or not (request.kind or request.tags or request.stale)
    is_list_of_the_past = request.as_of and request.kind not in ("passage", "fact")
    is_list_of_pins = request.pinned and (request.as_of or not request.query.strip())
    if not (request.about or is_list_of_pins) and (is_search or is_list_of_the_past):
        return await ranking.recall(call, request)
    if request.about and (request.query.strip() or request.as_of):
        raise Invalid("`about` does not go with `query` or `as_of`. Leave one out.")
    if request.pinned and request.as_of:
        raise Invalid("Pins can be listed only as they are now. Leave `as_of` out.")
    if request.kind in ("passage", "fact"):
        raise Invalid(f"A {request.kind} can be found only by its words. Search for it with `query`.")
    hits = []
    if request.kind != EPISODE:
        names = (*Filters.__struct_fields__, "kind", "about", "pinned", "limit")
        listing = await list_memories(call, List(**{name: getattr(request, name) for name in names}))
        hits = [_as_hit(item) for item in listing.items if request.all or not item.shadowed_by]
    return Hits((hits + await _past_of_file(call, request))[: request.limit])


async def _past_of_file(call: Call, request: Recall) -> list[Hit]:
    """The episodes that changed the file or folder that a request is about, newest first."""
    path = relative_to_root(call.caller.place, request.about.strip()) if request.about else None
    if not path or request.pinned or not ranking.wants_episodes(request):
        return []
    found = await lookup.newest(call, selection_for(call, request, None), request.limit, path=path.rstrip("/"))
    return [_as_hit(episode_item(hit)) for hit in found]


def _as_hit(item: Item) -> Hit:
    shared = ("id", "kind", "store", "scope", "key", "title", "source", "tags", "status", "updated", "remarks")
    return Hit(
        **{name: getattr(item, name) for name in shared},
        snippet=snippet(item, "", []),
        score=1.0,
        in_document=item.standing is not None,
        outdated_key=item.has_outdated_key,
    )
