"""LoreKit's `memory.*` tools. A result has the fields of both LoreKit's local server and its hosted one."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from lored.memories.reading import Item
from lored.memories.remember import Receipt
from lored.model import scopes
from lored.model.errors import Forbidden, Invalid
from lored.model.lifecycles import ACTIVE, RETIRED
from lored.model.lorekit import format_time, join_meta, split_meta
from lored.toolsets.base import MAX_LIMIT, Asker, NoArguments, Result, ToolSet, cursor_offset

TOOLS = ToolSet(
    "lorekit",
    "Lessons from earlier sessions, by scope and key. List or search before unfamiliar work; write what you learn.",
    lambda message: Result([{"ok": False, "error": message}], failed=True),
)
Scope = Annotated[str, Meta(description="global, project::NAME, repo::OWNER/REPO or branch::OWNER/REPO::BRANCH.")]
Limit = Annotated[int, Meta(ge=1, le=100)]
Duration = Annotated[float, Meta(gt=0)] | None
Kind = Literal["lesson", "bus", "signal"]
# LoreKit's fields that Lore stores in a memory's `extra`.
_EXTRAS = ("source_agent", "trigger", "kind", "host", "origin_repo", "origin_branch", "origin_commit", "origin_pr")
_BAD_CURSOR = "`cursor` must be a `nextCursor`, as it was given."


class Address(Struct):
    scope: Scope
    key: str


class Write(Address):
    value: str
    tags: list[str] | None = None
    source_agent: str | None = None
    trigger: str | None = None
    kind: Kind | None = None
    host: str | None = None
    created_at: str | None = None
    org: Annotated[str | None, Meta(description="A team store.")] = None
    ttl_days: Duration = None
    ttl_minutes: Duration = None
    ttl_seconds: Duration = None
    clear_ttl: bool = False
    origin_repo: str | None = None
    origin_branch: str | None = None
    origin_commit: str | None = None
    origin_pr: int | None = None


class Delete(Address):
    force: Annotated[bool, Meta(description="For good, if the user allows that. Default: archive.")] = False
    org: str | None = None


class ListArchived(Struct):
    scope: Scope
    limit: Limit = 50
    cursor: str | None = None


class List(ListArchived):
    tags: list[str] = []
    order: Literal["recency", "rank"] = "recency"
    kind: Kind | None = None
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


def _implied_by(tags: Iterable[str]) -> dict[str, str]:
    """Return the `kind` and `host` that LoreKit infers from the first `loop::` tag that it knows."""
    for tag in tags:
        if tag == "loop::review-outcomes":
            return {"kind": "bus", "host": "review"}
        if tag == "loop::reviewer-comment-relevance":
            return {"kind": "signal", "host": "reviewer"}
        if match := re.fullmatch(r"loop::(.+)-lessons", tag):
            return {"kind": "lesson", "host": match[1]}
    return {}


def _entry(item: Item) -> dict[str, Any]:
    """Convert a memory to a LoreKit entry."""
    extra = item.details.extra
    origin = item.provenance
    updated = format_time(item.updated)
    pull_request = extra.get("origin_pr", "")
    defaults = {
        "source_agent": origin and origin.host,
        "origin_repo": origin and origin.repository and origin.repository.removeprefix("repo::"),
        "origin_branch": origin and origin.branch,
        "origin_commit": origin and origin.commit,
        **_implied_by(item.tags),
    }
    return {name: extra.get(name, defaults.get(name)) for name in _EXTRAS} | {
        "id": item.id,
        "scope": item.scope,
        "key": item.key,
        "value": join_meta(item.text, extra.get("meta")),
        "tags": item.tags,
        **dict.fromkeys(("created", "created_at"), format_time(item.created)),
        **dict.fromkeys(("updated", "updated_at", "updatedAt"), updated),
        **dict.fromkeys(("seen_count", "seenCount"), item.recurrences),
        "archived_at": extra.get("archived_at", updated) if item.status in RETIRED else None,
        "expires_at": item.expires and format_time(item.expires),
        "origin_pr": int(pull_request) if pull_request.isdecimal() else None,
    }


def _page(entries: list[dict[str, Any]], start: int, limit: int) -> dict[str, Any]:
    more = len(entries) > limit
    return {"ok": True, "entries": entries[:limit], "hasMore": more, "nextCursor": str(start + limit) if more else None}


async def _find(ask: Asker, request: Address, **filters: Any) -> Item | None:
    """Return the memory with a scope and key. If several stores have one, prefer the one that is not shadowed."""
    if request.scope.strip() == scopes.ALL:
        raise Invalid("A key is unique only within one scope. Name that one.")
    items: list[Item] = (await ask("list", scope=request.scope, key=request.key, **filters)).items
    return min(items, key=lambda item: bool(item.shadowed_by), default=None)


async def _read_entry(ask: Asker, id_: str, *, preview: bool = False) -> dict[str, Any]:
    return _entry((await ask("read", ids=[id_], preview=preview)).items[0])


async def _change_result(ask: Asker, receipt: Receipt) -> dict[str, Any]:
    """Return the entry after a change. If the change awaits review, the entry is unchanged and a notice says so."""
    notice = {"notice": " ".join(receipt.notices)} if receipt.notices else {}
    return {"ok": True, "entry": await _read_entry(ask, receipt.id, preview=True)} | notice


@TOOLS.tool("memory.write", writes=True)
async def write(ask: Asker, request: Write) -> dict[str, Any]:
    """Save a lesson. Writing a key again revises it and counts a recurrence."""
    text, meta = split_meta(request.value)
    if sum(ttl is not None for ttl in (request.ttl_days, request.ttl_minutes, request.ttl_seconds)) > 1:
        raise Invalid("Give only one of `ttl_days`, `ttl_minutes` and `ttl_seconds`.")
    days = request.ttl_days or (request.ttl_minutes or 0) / 1_440 or (request.ttl_seconds or 0) / 86_400
    extra = {name: str(value) for name in _EXTRAS if (value := getattr(request, name)) is not None}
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
    result = await _change_result(ask, receipt)
    return result | {name: result["entry"][name] for name in ("id", "created_at", "expires_at")}


@TOOLS.tool("memory.read")
async def read(ask: Asker, request: Address) -> dict[str, Any]:
    """Fetch one lesson. The entry is null if there is no live one."""
    if (item := await _find(ask, request)) is None:
        return {"ok": True, "entry": None}
    entry = await _read_entry(ask, item.id)
    return {"ok": True, "entry": entry, "value": entry["value"], "updated_at": entry["updated_at"]}


@TOOLS.tool("memory.list")
async def list_lessons(ask: Asker, request: List) -> dict[str, Any]:
    """A scope's live lessons, newest first, or with `rank` the most recurring."""
    start = cursor_offset(request.cursor, _BAD_CURSOR)
    filters = {"scope": request.scope, "tags": request.tags}
    needs_all = request.kind or request.host or request.order == "rank"
    limit = MAX_LIMIT if needs_all else min(start + request.limit + 1, MAX_LIMIT)
    items = (await ask("list", **filters, limit=limit)).items
    if not needs_all and any(item.shadowed_by for item in items):
        # Shadowed copies count towards the limit but are dropped below, so this page would look like the last.
        items = (await ask("list", **filters, limit=MAX_LIMIT)).items
    entries = [_entry(item) for item in items if not item.shadowed_by]
    entries = [entry for entry in entries if request.kind in (None, entry["kind"])]
    entries = [entry for entry in entries if request.host in (None, entry["host"])]
    if request.order == "rank":
        entries.sort(key=lambda entry: -entry["seen_count"])
    if request.view == "summary":
        for entry in entries:
            value = entry.pop("value")
            entry |= {"value_bytes": len(value.encode()), "preview": value[:200]}
    return _page(entries[start:], start, request.limit)


@TOOLS.tool("memory.list_archived")
async def list_archived(ask: Asker, request: ListArchived) -> dict[str, Any]:
    """A scope's archived lessons."""
    start = cursor_offset(request.cursor, _BAD_CURSOR)
    listing = await ask("list", scope=request.scope, archived=True, offset=start, limit=request.limit + 1)
    return _page(list(map(_entry, listing.items)), start, request.limit)


@TOOLS.tool("memory.search")
async def search(ask: Asker, request: Search) -> dict[str, Any]:
    """Find lessons: those that hold the query as it is, and then those that match its words or its meaning."""
    start = cursor_offset(request.cursor, _BAD_CURSOR)
    end = start + request.limit + 1
    exact_scopes = [scope for scope in request.scopes if not scope.endswith("/*")]
    for wildcard in set(request.scopes) - set(exact_scopes):
        exact_scopes += [row.scope for row in (await ask("scopes")).scopes if scopes.has_prefix(row.scope, wildcard)]
    fields = {"query": request.q, "tags": request.tags, "status": ACTIVE, "limit": min(end, MAX_LIMIT)}
    # Scores are scaled to below 1, and a literal match adds 1, so that literal matches come first.
    ranks: dict[str, float] = {}
    for scope in exact_scopes if request.scopes else [scopes.ALL]:
        ranks |= {hit.id: hit.score / (1 + hit.score) for hit in (await ask("recall", scope=scope, **fields)).hits}
        for hit in (await ask("recall", scope=scope, literal=True, **fields)).hits:
            ranks[hit.id] = ranks.get(hit.id, 0) + 1
    ids = sorted(ranks, key=lambda id_: -ranks[id_])[start:end]
    items = (await ask("read", ids=ids)).items if ids else []
    return _page([_entry(item) | {"rank": round(ranks[item.id], 4)} for item in items], start, request.limit)


@TOOLS.tool("memory.archive", writes=True)
async def archive(ask: Asker, request: Address) -> dict[str, Any]:
    """Stop serving a lesson. It can be restored."""
    if (item := await _find(ask, request, all=True)) is None:
        return {"ok": True, "archived": False}
    receipt = await ask("revise", id=item.id, action="archive")
    return await _change_result(ask, receipt) | {"archived": receipt.status in RETIRED}


@TOOLS.tool("memory.restore", writes=True)
async def restore(ask: Asker, request: Address) -> dict[str, Any]:
    """Bring back an archived lesson."""
    if (item := await _find(ask, request, archived=True)) is None:
        return {"ok": True, "archived": False, "restored": False}
    receipt = await ask("revise", id=item.id, action="restore", extra={"archived_at": ""})
    is_archived = receipt.status in RETIRED
    return await _change_result(ask, receipt) | {"archived": is_archived, "restored": not is_archived}


@TOOLS.tool("memory.delete", writes=True)
async def delete(ask: Asker, request: Delete) -> dict[str, Any]:
    """Archive a lesson, or with `force` purge it."""
    if (item := await _find(ask, request, all=True, store=request.org)) is None:
        return {"ok": True, "deleted": False, "archived": False}
    receipt = await ask("revise", id=item.id, action="archive")
    result = await _change_result(ask, receipt) | {"deleted": False, "archived": receipt.status in RETIRED}
    try:
        if request.force and (await ask("purge_retired", status="archived", id=receipt.id)).records:
            return {"ok": True, "deleted": True, "archived": False}
    except Forbidden as error:
        return result | {"notice": " ".join([*receipt.notices, str(error)])}
    return result


@TOOLS.tool("memory.scopes")
async def list_scopes(ask: Asker, request: NoArguments) -> dict[str, Any]:
    """Every scope that has live lessons, largest first."""
    rows = []
    for row in sorted((await ask("scopes")).scopes, key=lambda row: -row.count):
        for newest in (await ask("list", scope=row.scope, limit=1)).items:
            rows.append({"scope": row.scope, "count": row.count, "last_activity": format_time(newest.updated)})
    return {"ok": True, "scopes": rows}


@TOOLS.tool("memory.purge", writes=True)
async def purge(ask: Asker, request: Purge) -> dict[str, Any]:
    """Remove for good what has been archived for so many days, if the user allows that."""
    return {"ok": True, "purged": (await ask("purge_retired", status="archived", days=request.retention_days)).records}


@TOOLS.tool("memory.purge_expired", writes=True)
async def purge_expired(ask: Asker, request: NoArguments) -> dict[str, Any]:
    """Remove for good what has expired, if the user allows that."""
    return {"ok": True, "purged": (await ask("purge_retired", status="expired")).records}
