"""The `read` and `history` operations, and the filters that searching and listing share."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, get_args

from msgspec import UNSET, Meta, Struct
from msgspec.structs import asdict, replace

from lored.callers.call import Call
from lored.callers.requests import bounded
from lored.episodes import lookup
from lored.episodes.lookup import EpisodeHit
from lored.index.passages import PassageIndex
from lored.index.rows import Row, Rows
from lored.index.selection import EXPIRED, Selection
from lored.model import scopes
from lored.model.caller import Caller, Provenance
from lored.model.details import FIX, RULE, Details
from lored.model.errors import Forbidden, NotFound
from lored.model.lifecycles import ACTIVE, REJECTED, RETIRED, STATES, WAITING, State
from lored.model.memories import Kind, Memory, short_id
from lored.model.passages import EPISODE, PASSAGE
from lored.model.resolving import changes_in
from lored.model.screen import normalise_name
from lored.model.stores import is_team
from lored.model.times import parse_moment
from lored.recall.addresses import find, original_of
from lored.recall.facts import GraphView, today
from lored.recall.injection import remarks_on
from lored.recall.ledger import Conduct, Ledger, Use
from lored.recall.passages import as_memory, at_address
from lored.recall.search import snippet
from lored.recall.standing import Standings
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
    stale: Annotated[bool, Meta(description="Only those that are possibly out of date.")] = False
    all: Annotated[bool, Meta(description="Live, archived, expired and shadowed memories alike.")] = False


class Beside(Struct, frozen=True):
    id: str
    title: str
    snippet: str


class Item(Memory, frozen=True, kw_only=True):
    """A whole memory or passage. Its `status` is `expired` once it has."""

    shadowed_by: str | None
    source: str
    label: Annotated[str | None, Meta(description="Its key, if somebody chose that rather than Lore.")] = None
    remarks: Annotated[list[str], Meta(description="Such as pinned, blocked or overdue.")] = []
    file: Annotated[str | None, Meta(description="For a passage, its session's file, which may be deleted.")] = None
    before: Annotated[Beside | None, Meta(description="For a passage, the turn before it.")] = None
    after: Beside | None = None
    deliveries: Annotated[int | None, Meta(description="How often it reached an agent here. Null for an agent.")] = None
    last_delivered: datetime | None = None
    broken: Annotated[int | None, Meta(description="For a rule, how often agents here went against it.")] = None
    enforced: Annotated[int | None, Meta(description="For a rule, how many calls Lore stopped for it here.")] = None


class Read(Request, frozen=True, kw_only=True):
    ids: Annotated[list[str], Meta(min_length=1, max_length=10_000, description="Ids, or SCOPE::KEY addresses.")]
    preview: Annotated[bool, Meta(description="Do not count these as having reached an agent.")] = False


class Items(Struct, frozen=True):
    items: list[Item]
    missing: Annotated[list[str], Meta(description="The ids that name nothing. If all are, the call fails.")]


class AskHistory(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="An id, its first characters, or SCOPE::KEY.")]


class Revision(Struct, frozen=True):
    revision: int
    entry: str
    time: datetime | None
    provenance: Provenance | None
    # The text as it stood after this revision.
    text: str
    # Only the fields that this revision set.
    changes: dict[str, Any]
    store: Annotated[str, Meta(description="Where it was made. A promoted memory starts with your own revisions.")]


class Revisions(Struct, frozen=True):
    id: str
    scope: str
    key: str
    revisions: Annotated[list[Revision], Meta(description="Oldest first.")]


def selection_for(call: Call, filters: Filters, kind: str | None) -> Selection:
    caller = call.caller
    now, zone = caller.now, caller.zone
    return replace(
        visible(call.index.rows, caller, filters.scope),
        statuses=_statuses_for(filters, caller),
        stale=filters.stale,
        hide_marked=caller.kind == "agent",
        kinds=(kind,) if kind else None,
        stores=(filters.store,) if filters.store else None,
        tags=tuple(map(normalise_name, filters.tags)),
        since=parse_moment(filters.since, now, zone).timestamp() if filters.since else None,
        until=parse_moment(filters.until, now, zone, end_of_day=True).timestamp() if filters.until else None,
    )


def _statuses_for(filters: Filters, caller: Caller) -> tuple[str, ...] | None:
    requested: list[str] = list(RETIRED) if filters.archived else []
    if filters.expired:
        requested.append(EXPIRED)
    if filters.status:
        requested.append(filters.status)
    statuses = None if filters.all else tuple(requested or [ACTIVE])
    if caller.kind != "agent":
        return statuses
    # An agent can reach a waiting or rejected memory only by its id.
    return tuple(status for status in statuses or (*STATES, EXPIRED) if status not in (WAITING, REJECTED))


def item_of(row: Row, caller: Caller, standings: Standings | None = None) -> Item:
    """Give `standings` if the row may be a part of a document."""
    memory = standings.marked(row.memory()) if standings else row.memory()
    item = Item(**asdict(memory), shadowed_by=row.shadowed_by, source=source_of(memory), label=memory.chosen_key)
    return replace(item, status=memory.status_at(caller.now), remarks=remarks_on(memory, caller.today))


def episode_item(hit: EpisodeHit) -> Item:
    return Item(**asdict(hit.memory), shadowed_by=None, source=hit.episode.source, remarks=hit.remarks)


def source_of(memory: Memory) -> str:
    return memory.origin or f"{memory.store}:{memory.address}"


async def read(call: Call, request: Read) -> Items:
    index, caller = call.index, call.caller
    archive = call.service(Archive)
    everywhere = visible(index.rows, caller, scopes.ALL)
    aliases = index.rows.places.aliases
    items: dict[str, Item] = {}
    errors: dict[str, NotFound] = {}

    def fetch_memories_and_facts(rows: Rows) -> None:
        standings = Standings(rows, caller, index.schema, scopes.ALL)
        for address in request.ids:
            try:
                items[address] = item_of(find(rows, caller, address, passages=True), caller, standings)
            except NotFound as error:
                view = GraphView(rows, visible_claims(rows, caller, scopes.ALL), index.schema, 200)
                if fact := view.at_address(address, today(caller.now, caller.zone)):
                    items[address] = Item(**asdict(fact), shadowed_by=None, source=source_of(fact))
                else:
                    errors[address] = error

    def fetch_turns(passages: PassageIndex) -> None:
        span = visible_passages(passages, caller, everywhere, index.rows.places)
        for address in errors:
            if row := at_address(passages, span, address):
                passage = row.passage()
                turns = (turn and as_memory(turn.passage(), aliases) for turn in passages.neighbours_of(span, row))
                before, after = (Beside(turn.id, turn.title, snippet(turn, "", [])) if turn else None for turn in turns)
                item = Item(**asdict(as_memory(passage, aliases)), shadowed_by=None, source=passage.source)
                items[address] = replace(item, file=str(archive.files.folder / row.file), before=before, after=after)

    if len(request.ids) <= 20:
        fetch_memories_and_facts(index.rows)
    else:
        await index.scan(fetch_memories_and_facts)
    if errors:
        await archive.look(fetch_turns)
    for address in errors.keys() - items.keys():
        if hit := lookup.at_address(call, address):
            items[address] = episode_item(hit)
    if not items:
        raise errors[request.ids[0]]
    shown = [_withhold_if_unapproved(call, items[address]) for address in request.ids if address in items]
    if not request.preview:
        call.service(Ledger).note_fetched(
            caller, (item.id for item in shown if item.kind in get_args(Kind) and not item.origin)
        )
    return Items(with_uses(call, shown), [address for address in errors if address not in items])


def _withhold_if_unapproved(call: Call, item: Item) -> Item:
    """Blank out an unapproved rule or fix, or a memory that had hidden characters, unless the caller may read it."""
    unapproved = item.kind in (RULE, FIX) and item.status in (WAITING, REJECTED)
    if may_read_proposed(call, item) or not (unapproved or item.details.marked):
        return item
    withheld = f"(This {item.kind} is {item.status}, so it is not shown.)"
    return replace(item, key="", label=None, title=withheld, text=withheld, source="", details=Details())


def may_read_proposed(call: Call, memory: Memory) -> bool:
    agents_approve = memory.kind in call.config.settings.review.agents_approve
    return call.caller.kind != "agent" or (agents_approve and not memory.details.marked)


def with_uses(call: Call, items: list[Item]) -> list[Item]:
    """Add how often each item was delivered. Only a person is told, because the counts cover every agent."""
    if call.caller.kind != "person":
        return items
    uses = defaultdict(Use, call.service(Ledger).uses([item.id for item in items]))
    conduct = defaultdict(Conduct, call.service(Ledger).conduct())
    counted = []
    for item in items:
        counts = conduct[item.id]._asdict() if item.kind == RULE else {}
        counted.append(replace(item, deliveries=uses[item.id].deliveries, last_delivered=uses[item.id].last, **counts))
    return counted


async def history(call: Call, request: AskHistory) -> Revisions:
    """List a memory's revisions. Texts that were written concurrently are all listed, not only the one that won."""
    rows = call.index.rows
    memory = find(rows, call.caller, request.id).memory()
    hides_proposals = memory.kind in (RULE, FIX) and not may_read_proposed(call, memory)
    revisions = []
    text = ""
    original = original_of(rows, call.caller, memory) if is_team(memory.store) else None
    parts = [original, memory] if original else [memory]
    changes = [(part.store, *pair) for part in parts for pair in changes_in(rows.history(part.store, part.record))]
    for number, (store, entry, change) in enumerate(changes, 1):
        if change.proposed and (hides_proposals or (change.details.get("marked") and call.caller.kind == "agent")):
            raise Forbidden(f"That {memory.kind}'s history has proposals in it, so only the user can see it.")
        text = text if change.text is UNSET else change.text
        fields = {name: value for name, value in entry.body.items() if name not in ("namespace", "scope", "key")}
        revisions.append(Revision(number, entry.id, entry.time, entry.caller, text, fields, store))
    return Revisions(memory.id, memory.scope, memory.key, revisions)


def render_items(reply: Items) -> str:
    blocks = [f"No memory is at {address[:200]!r}." for address in reply.missing]
    for item in reply.items:
        if item.provenance and item.provenance.file == item.source:
            about = "; ".join([item.title, *item.remarks])
            blocks.append(f"{item.id} {item.kind} from {item.source} ({about})\n{item.body}")
        elif item.kind == EPISODE:
            about = ", ".join([f"of {item.updated.date()}", *item.remarks])
            blocks.append(f"{item.id} episode in {item.scope} ({about}), quoted from {item.source}\n{item.text}")
        else:
            blocks.append("\n".join(_turn_lines(item) if item.kind == PASSAGE else _memory_lines(item)))
    return bounded(blocks, "\n\n")


def _turn_lines(item: Item) -> Iterator[str]:
    yield f"{item.id} {item.scope} (said by {item.title} on {item.updated.date()})\n{item.text}"
    for label, turn in (("Before", item.before), ("After", item.after)):
        if turn:
            yield f"{label} it, {short_id(turn.id)} {turn.title}: {turn.snippet}"


def _memory_lines(item: Item) -> Iterator[str]:
    about = [item.kind, item.status, f"written {item.updated.date()}", f"met {item.recurrences}×"]
    if author := item.provenance:
        about.append(f"by {author.user or author.host or author.kind}")
    if item.expires:
        about.append(f"expires {item.expires.date()}")
    about += [f"{name} {' '.join(values)}" for name, values in (("tags", item.tags), ("paths", item.paths)) if values]
    yield f"{item.id} {item.scope if item.has_outdated_key else item.address} ({', '.join(about)})"
    yield f"{item.title}\n{item.text}" if item.distinct_title else item.text
    yield from item.details.format_lines(*Details.__struct_fields__)
    if item.reason:
        yield f"Reason: {item.reason}"
    if item.successor:
        yield f"Replaced by: {item.successor}"
    if item.stale:
        yield f"Possibly out of date: {'; '.join(item.stale)}. Check it, then confirm or edit it."
    if item.outcomes.failing:
        yield "It has failed or been marked wrong in the last sessions that tried it."
