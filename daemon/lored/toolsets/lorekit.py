"""LoreKit's `memory.*`. A result has the fields of both its local server and its hosted one."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from lored.memories.reading import Item
from lored.memories.remember import Receipt
from lored.model import scopes
from lored.model.errors import Forbidden, Invalid
from lored.model.lifecycles import ACTIVE, RETIRED
from lored.model.lorekit import join_meta, split_meta, time_of
from lored.toolsets.declaring import Ask, Nothing, Result, ToolSet

TOOLS = ToolSet(
    "lorekit",
    "Lessons from earlier sessions, by scope and key. List or search before unfamiliar work; write what you learn.",
    lambda message: Result([{"ok": False, "error": message}], failed=True),
)
Scope = Annotated[str, Meta(description="global, project::NAME, repo::OWNER/REPO or branch::OWNER/REPO::BRANCH.")]
Limit = Annotated[int, Meta(ge=1, le=100)]
Span = Annotated[float, Meta(gt=0)] | None
Sort = Literal["lesson", "bus", "signal"]
_KEPT = ("source_agent", "trigger", "kind", "host", "origin_repo", "origin_branch", "origin_commit", "origin_pr")
_IMPLIED = {"loop::review-outcomes": ("bus", "review"), "loop::reviewer-comment-relevance": ("signal", "reviewer")}
_ALL = 10_000


class Address(Struct):
    scope: Scope
    key: str


class Write(Address):
    value: str
    tags: list[str] | None = None
    source_agent: str | None = None
    trigger: str | None = None
    kind: Sort | None = None
    host: str | None = None
    created_at: str | None = None
    org: Annotated[str | None, Meta(description="A team store.")] = None
    ttl_days: Span = None
    ttl_minutes: Span = None
    ttl_seconds: Span = None
    clear_ttl: bool = False
    origin_repo: str | None = None
    origin_branch: str | None = None
    origin_commit: str | None = None
    origin_pr: int | None = None


class Delete(Address):
    force: Annotated[bool, Meta(description="For good, if the user allows that. Default: archive.")] = False
    org: str | None = None


class Archived(Struct):
    scope: Scope
    limit: Limit = 50
    cursor: str | None = None


class List(Archived):
    tags: list[str] = []
    order: Literal["recency", "rank"] = "recency"
    kind: Sort | None = None
    host: str | None = None
    view: Literal["full", "summary"] = "full"


class Search(Struct):
    q: str
    scopes: Annotated[list[str], Meta(description="Default: all. repo::OWNER/* is all of one owner's.")] = []
    tags: list[str] = []
    limit: Limit = 20
    cursor: str | None = None


class Purge(Struct):
    retention_days: float = 30


def _entry(item: Item) -> dict[str, Any]:
    extra, origin, updated = item.details.extra, item.provenance, time_of(item.updated)
    loops = ((tag, re.fullmatch(r"loop::(.+)-lessons", tag)) for tag in item.tags)
    implied = next(
        filter(None, (_IMPLIED.get(tag) or (its and ("lesson", its[1])) for tag, its in loops)), (None, None)
    )
    known = {
        "source_agent": origin and origin.host,
        "origin_repo": origin and origin.repository and origin.repository.removeprefix("repo::"),
        "origin_branch": origin and origin.branch,
        "origin_commit": origin and origin.commit,
        "kind": implied[0],
        "host": implied[1],
    }
    return {name: extra.get(name, known.get(name)) for name in _KEPT} | {
        "id": item.id,
        "scope": item.scope,
        "key": item.key,
        "value": join_meta(item.text, extra.get("meta")),
        "tags": item.tags,
        **dict.fromkeys(("created", "created_at"), time_of(item.created)),
        **dict.fromkeys(("updated", "updated_at", "updatedAt"), updated),
        **dict.fromkeys(("seen_count", "seenCount"), item.recurrences),
        "archived_at": extra.get("archived_at", updated) if item.status in RETIRED else None,
        "expires_at": item.expires and time_of(item.expires),
        "origin_pr": int(number) if (number := extra.get("origin_pr", "")).isdecimal() else None,
    }


def _page(entries: list[dict[str, Any]], start: int, limit: int) -> dict[str, Any]:
    more = len(entries) > limit
    return {"ok": True, "entries": entries[:limit], "hasMore": more, "nextCursor": str(start + limit) if more else None}


def _start(cursor: str | None) -> int:
    if not re.fullmatch(r"[0-9]{0,9}", cursor or ""):
        raise Invalid("`cursor` must be a `nextCursor`, as it was given.")
    return int(cursor or 0)


async def _at(ask: Ask, request: Address, **filters: Any) -> Item | None:
    if request.scope.strip() == scopes.ALL:
        raise Invalid("A key is unique only within one scope. Name that one.")
    items: list[Item] = (await ask("list", scope=request.scope, key=request.key, **filters)).items
    return min(items, key=lambda its: bool(its.shadowed_by), default=None)


async def _fetched(ask: Ask, id_: str, *, preview: bool = False) -> dict[str, Any]:
    return _entry((await ask("read", ids=[id_], preview=preview)).items[0])


async def _after(ask: Ask, receipt: Receipt) -> dict[str, Any]:
    """The entry as it stands. A change that waits for the user has not touched it, and the notice says so."""
    notice = {"notice": " ".join(receipt.notices)} if receipt.notices else {}
    return {"ok": True, "entry": await _fetched(ask, receipt.id, preview=True)} | notice


@TOOLS.tool("memory.write", writes=True)
async def write(ask: Ask, request: Write) -> dict[str, Any]:
    """Save a lesson. Writing a key again revises it and counts a recurrence."""
    text, meta = split_meta(request.value)
    if sum(its is not None for its in (request.ttl_days, request.ttl_minutes, request.ttl_seconds)) > 1:
        raise Invalid("Give only one of `ttl_days`, `ttl_minutes` and `ttl_seconds`.")
    days = request.ttl_days or (request.ttl_minutes or 0) / 1_440 or (request.ttl_seconds or 0) / 86_400
    extra = {name: str(value) for name in _KEPT if (value := getattr(request, name)) is not None}
    receipt = await ask(
        "remember",
        text=text,
        scope=request.scope,
        key=request.key,
        tags=request.tags,
        created=request.created_at,
        store=request.org,
        ttl_days=None if request.clear_ttl else days or None,
        clear_ttl=request.clear_ttl,
        extra={"source_agent": "", "trigger": "", "archived_at": "", "meta": meta} | extra,
    )
    result = await _after(ask, receipt)
    return result | {name: result["entry"][name] for name in ("id", "created_at", "expires_at")}


@TOOLS.tool("memory.read")
async def read(ask: Ask, request: Address) -> dict[str, Any]:
    """Fetch one lesson. The entry is null if there is no live one."""
    entry = await _fetched(ask, item.id) if (item := await _at(ask, request)) else None
    return {"ok": True, "entry": entry} | {name: entry[name] for name in ("value", "updated_at") if entry}


@TOOLS.tool("memory.list")
async def list_lessons(ask: Ask, request: List) -> dict[str, Any]:
    """A scope's live lessons, newest first, or with `rank` the most recurring."""
    start, wanted = _start(request.cursor), {"scope": request.scope, "tags": request.tags}
    whole = request.kind or request.host or request.order == "rank"
    items = (await ask("list", **wanted, limit=_ALL if whole else min(start + request.limit + 1, _ALL))).items
    if not whole and any(its.shadowed_by for its in items):
        # They have taken up room, and the page would look like the last.
        items = (await ask("list", **wanted, limit=_ALL)).items
    entries = [_entry(its) for its in items if not its.shadowed_by]
    entries = [its for its in entries if request.kind in (None, its["kind"]) and request.host in (None, its["host"])]
    if request.order == "rank":
        entries.sort(key=lambda its: -its["seen_count"])
    for entry in entries if request.view == "summary" else ():
        value = entry.pop("value")
        entry |= {"value_bytes": len(value.encode()), "preview": value[:200]}
    return _page(entries[start:], start, request.limit)


@TOOLS.tool("memory.list_archived")
async def list_archived(ask: Ask, request: Archived) -> dict[str, Any]:
    """A scope's archived lessons."""
    start = _start(request.cursor)
    listing = await ask("list", scope=request.scope, archived=True, offset=start, limit=request.limit + 1)
    return _page(list(map(_entry, listing.items)), start, request.limit)


@TOOLS.tool("memory.search")
async def search(ask: Ask, request: Search) -> dict[str, Any]:
    """Find lessons: those that hold the query as it is, and then those that match its words or its meaning."""
    start, named = _start(request.cursor), [its for its in request.scopes if not its.endswith("/*")]
    for owner in {*request.scopes} - {*named}:
        named += [its.scope for its in (await ask("scopes")).scopes if scopes.has_prefix(its.scope, owner)]
    wanted = {"query": request.q, "tags": request.tags, "status": ACTIVE, "limit": min(start + request.limit + 1, _ALL)}
    ranks: dict[str, float] = {}
    for scope in named if request.scopes else [scopes.ALL]:
        ranks |= {its.id: its.score / (1 + its.score) for its in (await ask("recall", scope=scope, **wanted)).hits}
        for hit in (await ask("recall", scope=scope, literal=True, **wanted)).hits:
            ranks[hit.id] = ranks.get(hit.id, 0) + 1
    ids = sorted(ranks, key=lambda id_: -ranks[id_])[start : start + request.limit + 1]
    items = (await ask("read", ids=ids)).items if ids else []
    return _page([_entry(its) | {"rank": round(ranks[its.id], 4)} for its in items], start, request.limit)


@TOOLS.tool("memory.archive", writes=True)
async def archive(ask: Ask, request: Address) -> dict[str, Any]:
    """Stop serving a lesson. It can be restored."""
    if (item := await _at(ask, request, all=True)) is None:
        return {"ok": True, "archived": False}
    receipt = await ask("revise", id=item.id, action="archive")
    return await _after(ask, receipt) | {"archived": receipt.status in RETIRED}


@TOOLS.tool("memory.restore", writes=True)
async def restore(ask: Ask, request: Address) -> dict[str, Any]:
    """Bring back an archived lesson."""
    if (item := await _at(ask, request, archived=True)) is None:
        return {"ok": True, "archived": False, "restored": False}
    receipt = await ask("revise", id=item.id, action="restore", extra={"archived_at": ""})
    return await _after(ask, receipt) | {"archived": (still := receipt.status in RETIRED), "restored": not still}


@TOOLS.tool("memory.delete", writes=True)
async def delete(ask: Ask, request: Delete) -> dict[str, Any]:
    """Archive a lesson, or with `force` purge it."""
    if (item := await _at(ask, request, all=True, store=request.org)) is None:
        return {"ok": True, "deleted": False, "archived": False}
    receipt = await ask("revise", id=item.id, action="archive")
    result = await _after(ask, receipt) | {"deleted": False, "archived": receipt.status in RETIRED}
    try:
        if request.force and (await ask("purge_retired", status="archived", id=receipt.id)).records:
            return {"ok": True, "deleted": True, "archived": False}
    except Forbidden as error:
        return result | {"notice": " ".join([*receipt.notices, str(error)])}
    return result


@TOOLS.tool("memory.scopes")
async def list_scopes(ask: Ask, request: Nothing) -> dict[str, Any]:
    """Every scope that has live lessons, largest first."""
    rows = []
    for its in sorted((await ask("scopes")).scopes, key=lambda its: -its.count):
        for newest in (await ask("list", scope=its.scope, limit=1)).items:
            rows.append({"scope": its.scope, "count": its.count, "last_activity": time_of(newest.updated)})
    return {"ok": True, "scopes": rows}


@TOOLS.tool("memory.purge", writes=True)
async def purge(ask: Ask, request: Purge) -> dict[str, Any]:
    """Remove for good what has been archived for so many days, if the user allows that."""
    return {"ok": True, "purged": (await ask("purge_retired", status="archived", days=request.retention_days)).records}


@TOOLS.tool("memory.purge_expired", writes=True)
async def purge_expired(ask: Ask, request: Nothing) -> dict[str, Any]:
    """Remove for good what has expired, if the user allows that."""
    return {"ok": True, "purged": (await ask("purge_retired", status="expired")).records}
