"""Operations that fetch memories, and the filters that searching and listing share."""

from datetime import datetime
from typing import Annotated, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import bounded
from lored.index.passages import PassageIndex
from lored.index.rows import Row, Rows
from lored.index.selection import EXPIRED, Selection
from lored.memories.history import Revision, revisions_of
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.details import FIX, RULE, Details
from lored.model.errors import Forbidden, NotFound
from lored.model.lifecycles import ACTIVE, REJECTED, RETIRED, STATES, WAITING, State
from lored.model.memories import Kind, Memory, short_id
from lored.model.passages import PASSAGE
from lored.model.resolving import changes_in
from lored.model.screen import normalise_name
from lored.model.times import parse_moment
from lored.recall.addresses import find
from lored.recall.facts import GraphView, today
from lored.recall.injection import remarks_on
from lored.recall.ledger import Ledger, Use
from lored.recall.passages import as_memory, at_address
from lored.recall.search import snippet
from lored.recall.visibility import visible, visible_claims, visible_passages
from lored.transcripts.archive import Archive
from lored.writer.requests import Request


class Filters(Request, frozen=True, kw_only=True):
    scope: Annotated[str | None, Meta(description="One scope, or * for all. Default: those that apply here.")] = None
    tags: Annotated[list[str], Meta(description="Only memories with all these tags.", max_length=64)] = []
    store: Annotated[str | None, Meta(description="Only memories in this store.")] = None
    since: Annotated[str | None, Meta(description="Last written on or after this date, or an age such as 7d.")] = None
    until: Annotated[str | None, Meta(description="Last written on or before this date.")] = None
    archived: Annotated[bool, Meta(description="Retired ones instead of live ones.")] = False
    status: Annotated[State | None, Meta(description="Only those in this state.")] = None
    expired: Annotated[bool, Meta(description="Expired memories instead of live ones.")] = False
    all: Annotated[bool, Meta(description="Live, archived, expired and shadowed memories alike.")] = False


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
    preview: Annotated[bool, Meta(description="Do not count these as having reached an agent.")] = False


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
        visible(call.index.rows, call.caller, filters.scope),
        statuses=statuses,
        hide_marked=call.caller.kind == "agent",
        kinds=(kind,) if kind else None,
        stores=(filters.store,) if filters.store else None,
        tags=tuple(map(normalise_name, filters.tags)),
        since=parse_moment(filters.since, now, call.caller.zone).timestamp() if filters.since else None,
        until=parse_moment(filters.until, now, call.caller.zone, end_of_day=True).timestamp()
        if filters.until
        else None,
    )


def item_of(row: Row, caller: Caller) -> Item:
    memory = row.memory()
    fields = msgspec.structs.asdict(replace(memory, status=status_of(memory, caller.now)))
    return Item(
        **fields, shadowed_by=row.shadowed_by, source=source_of(memory), remarks=remarks_on(memory, caller.today)
    )


def status_of(memory: Memory, now: datetime) -> str:
    return ACTIVE if memory.origin and memory.status == PASSAGE else memory.status_at(now)


def source_of(memory: Memory) -> str:
    return memory.origin or f"{memory.store}:{memory.address}"


async def read(call: Call, request: Read) -> Items:
    found: dict[str, Item | NotFound] = {}
    index, archive = call.index, call.service(Archive)
    everywhere, aliases = visible(index.rows, call.caller, scopes.ALL), index.rows.places.aliases

    def fetch(rows: Rows) -> None:
        for address in request.ids:
            try:
                found[address] = item_of(find(rows, call.caller, address, passages=True), call.caller)
            except NotFound as error:
                view = GraphView(rows, visible_claims(rows, call.caller, scopes.ALL), index.schema, 200)
                fact = view.at_address(address, today(call.caller.now, call.caller.zone))
                fields = fact and msgspec.structs.asdict(fact)
                found[address] = Item(**fields, shadowed_by=None, source=source_of(fact)) if fact and fields else error

    def fetch_passages(passages: PassageIndex) -> None:
        span = visible_passages(passages, call.caller, everywhere, index.rows.places)
        for address, item in found.items():
            if isinstance(item, NotFound) and (row := at_address(passages, span, address)):
                fields = msgspec.structs.asdict(as_memory(passage := row.passage(), aliases))
                file = str(archive.files.folder / row.file)
                turns = (its and as_memory(its.passage(), aliases) for its in passages.neighbours_of(span, row))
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
    if not request.preview:
        call.service(Ledger).note_fetched(call.caller, (its.id for its in items if its.kind in get_args(Kind)))
    return Items(with_uses(call, items), list(missing))


def _unless_unapproved(call: Call, item: Item) -> Item:
    """A rule or a fix that waits or was rejected never reaches a model, unless agents may decide on its kind."""
    unapproved = item.kind in (RULE, FIX) and item.status in (WAITING, REJECTED)
    if may_read_proposed(call, item) or not (unapproved or item.details.marked):
        return item
    withheld = f"(This {item.kind} is {item.status}, so it is not shown.)"
    return replace(item, key="", title=withheld, text=withheld, source="", details=Details())


def may_read_proposed(call: Call, memory: Memory) -> bool:
    approving = memory.kind in call.config.settings.review.agents_approve
    return call.caller.kind != "agent" or (approving and not memory.details.marked)


def with_uses(call: Call, items: list[Item]) -> list[Item]:
    """The counts are of all agents, so they are for a person."""
    uses = call.service(Ledger).uses([its.id for its in items]) if call.caller.kind == "person" else None
    return [
        its if uses is None else replace(its, deliveries=(use := uses.get(its.id, Use()))[0], last_delivered=use[1])
        for its in items
    ]


async def history(call: Call, request: History) -> Revisions:
    rows = call.index.rows
    memory = find(rows, call.caller, request.id).memory()
    unapproved = memory.kind in (RULE, FIX) and not may_read_proposed(call, memory)
    changes = [change for _, change in changes_in(rows.history(memory.store, memory.record))]
    if any(
        its.proposed and (unapproved or (its.details.get("marked") and call.caller.kind == "agent")) for its in changes
    ):
        raise Forbidden(f"That {memory.kind}'s history has proposals in it, so only the user can see it.")
    return Revisions(memory.id, memory.scope, memory.key, revisions_of(rows, memory))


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
        title = f"{item.title}\n" if item.distinct_title else ""
        blocks.append(f"{item.id} {item.address} ({', '.join(facts)})\n{title}{item.text}")
        ending = [f"{name}: {its}" for name, its in (("Reason", item.reason), ("Replaced by", item.successor)) if its]
        ending += [f"Possibly out of date: {'; '.join(item.stale)}. Check it, then confirm or edit it."] * bool(
            item.stale
        )
        ending += ["It has failed or been marked wrong in the last sessions that tried it."] * item.outcomes.failing
        blocks[-1] = "\n".join([blocks[-1], *item.details.format_lines(*Details.__struct_fields__), *ending])
    return bounded(blocks, "\n\n")
