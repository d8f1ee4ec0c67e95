"""The tools that only read: `lore-context`, `lore-query` and `lore-project`."""

import json
from typing import Any

from lored.callers.requests import bounded
from lored.digests.operations import render_material
from lored.graph.operations import render_answer
from lored.health.status import render_status
from lored.memories.reading import Item, render_items
from lored.model import scopes
from lored.model.details import DECISION, DIGEST, TASK
from lored.model.errors import NotFound
from lored.model.lifecycles import ACTIVE
from lored.toolsets.base import MAX_LIMIT, Asker, project_name_of, project_scope
from lored.toolsets.vault import arguments
from lored.toolsets.vault.common import TOOLS, kind_of, list_items, required, start_of, status_filter
from lored.toolsets.vault.results import next_page_line, section


@TOOLS.tool("lore-context")
async def context(ask: Asker, request: arguments.Context) -> str:
    """status: Lore's health. wake-up: what matters now, or for userQuery. digest: material for a digest."""
    if request.action == "status":
        return await _status(ask)
    if request.action == "wake-up":
        return await _wake_up(ask, request)
    period = f"{request.since}..{request.until or ''}" if request.since else {"day": "1d", "week": "6d"}[request.period]
    material = await ask("digest_material", period=period, scope=await project_scope(ask, request.project_name))
    return render_material(material).replace("remember it with kind digest and", "save it with source digest, for the")


async def _status(ask: Asker) -> str:
    status = await ask("status")
    kinds = (await ask("stats")).kinds
    failures = [{"kind": "background", "message": problem} for problem in status.problems]
    hooks = {
        "observedScope": "all of the daemon's jobs",
        "failures": failures[:10],
        "totalRecent": len(failures),
        "showing": len(failures[:10]),
    }
    counts = ", ".join(f"{kind} {count}" for kind, count in kinds.items()) or "none"
    inbox = (await ask("context", view="inbox")).text
    block = f"## Background hooks\n```json\n{json.dumps(hooks, indent=2)}\n```"
    return f"{render_status(status)}\nCounts: {counts}\n\n## Inbox\n{inbox}\n\n{block}"


async def _wake_up(ask: Asker, request: arguments.Context) -> str:
    project = request.project_name
    is_full = request.mode == "full"
    wants_pins = is_full and (request.governance_context or not request.user_query)
    parts = []
    if wants_pins and (pins := await list_items(ask, project, pinned=True, limit=10)):
        parts.append(section("Pinned Context", pins))
    if request.user_query or not is_full:
        hits = await _search(ask, project, query=required(request.user_query, "userQuery"), limit=request.limit)
        parts.append(section("For Your Current Task", hits))
    if is_full:
        parts += await _overview(ask, request)
    if request.debug:
        parts.append(f"## Coverage\nmode: {request.mode}; sections: {len(parts)}; characters: {sum(map(len, parts))}")
    return bounded(parts, "\n\n") or "Nothing is known here yet."


async def _overview(ask: Asker, request: arguments.Context) -> list[str]:
    """Return the sections of a full wake-up that follow the pins and the query's hits. Empty ones are left out."""
    lists: dict[str, dict[str, Any]] = {
        "Latest Digest": {"kind": DIGEST, "limit": 1},
        "Recent Memories": {"not_kinds": [DIGEST, TASK, "rule", "fix"], "limit": request.limit or 10},
        "Tasks": {"kind": TASK, "limit": 10},
        "Decisions Needing Attention": {"kind": DECISION, "due_by": "7d", "limit": 10},
    }
    if request.include_expired:
        lists["Expired"] = {"expired": True}
    parts = []
    for heading, filters in lists.items():
        items = [item for item in await list_items(ask, request.project_name, **filters) if not item.details.pinned]
        if items and (request.expand or heading == "Latest Digest"):
            parts.append(f"## {heading}\n{await _render_in_full(ask, items)}")
        elif items:
            parts.append(section(heading, items))
    facts = await ask("graph", view="at", limit=20, scope=await project_scope(ask, request.project_name))
    if facts.facts:
        parts.append(f"## Active Facts\n{render_answer(facts)}")
    return parts


async def _render_in_full(ask: Asker, items: list[Item]) -> str:
    return render_items(await ask("read", ids=[item.id for item in items]))


async def _search(ask: Asker, project: str | None, **fields: Any) -> list[Item]:
    hits = (await ask("recall", **{"status": ACTIVE, "scope": await project_scope(ask, project)} | fields)).hits
    return (await ask("read", ids=[hit.id for hit in hits], preview=True)).items if hits else []


@TOOLS.tool("lore-query")
async def query(ask: Asker, request: arguments.Query) -> str:
    """recall lists recent memories; search finds them; ask gives an entity's facts and tasks; audit, the overdue."""
    if request.action == "audit":
        return await _audit(ask, request.project_name)
    if request.action == "ask":
        return await _about_entity(ask, request)
    return await _recall_or_search(ask, request)


async def _audit(ask: Asker, project: str | None) -> str:
    facts = await ask("graph", view="due", scope=await project_scope(ask, project))
    decisions = section("Overdue Decisions", await list_items(ask, project, kind=DECISION, due_by="0d"))
    tasks = section("Overdue Tasks", await list_items(ask, project, kind=TASK, due_by="0d"))
    return f"## Overdue Facts\n{render_answer(facts)}\n\n{decisions}\n\n{tasks}"


async def _about_entity(ask: Asker, request: arguments.Query) -> str:
    entity = required(request.entity, "entity")
    scope = await project_scope(ask, request.project_name)
    when = {"known_at": request.as_of, "as_of": request.as_of, "ever": request.include_history}
    try:
        facts = render_answer(await ask("graph", entity=entity, scope=scope, **when, limit=request.limit))
    except NotFound:
        facts = "No facts."
    tasks = await list_items(ask, request.project_name, kind=TASK, about=entity)
    return f"## Facts\n{facts}\n\n{section('Tasks', tasks)}"


async def _recall_or_search(ask: Asker, request: arguments.Query) -> str:
    project = request.project_name
    limit = request.limit or 10
    search_filters = {"kind": kind_of(request), "tags": request.tags, "status": status_filter(request.status)}
    list_filters = {"not_kinds": [DIGEST, TASK], "extra": _extra_filter(request), "due_by": request.review_before}
    filters: dict[str, Any] = {**search_filters, **list_filters}
    start = start_of(request.start_cursor)
    if request.action == "recall":
        items = await list_items(ask, project, request.start_cursor, limit=limit + 1, **filters)
    else:
        # Lore's search takes only some of the filters. So fetch more hits than needed, and let a list apply the rest.
        terms = {"query": required(request.query, "query"), "literal": request.mode == "contains"}
        hits = await _search(ask, project, **terms, limit=min(4 * (start + limit), MAX_LIMIT), **search_filters)
        hit_ids = [hit.id for hit in hits]
        passing = await list_items(ask, project, ids=hit_ids, limit=MAX_LIMIT, **filters) if hits else []
        passing_ids = {item.id for item in passing}
        items = [hit for hit in hits if hit.id in passing_ids][start:]
    page = items[:limit]
    text = await _render_in_full(ask, page) if request.include_content and page else section("Memories", page)
    return text + next_page_line(items, start, limit)


def _extra_filter(request: arguments.Query) -> dict[str, str]:
    """Return the filter on a memory's `extra`, which holds the vault tool's topic, source and finer kinds."""
    kind = kind_of(request)
    extra = {"topic": request.topic_name, "source": None if kind == DIGEST else request.source}
    if request.kind in (None, "note"):
        extra["kind"] = "!operational"  # Any kind but that one.
    elif request.kind != kind:
        extra["kind"] = request.kind
    return {name: value for name, value in extra.items() if value}


@TOOLS.tool("lore-project")
async def project(ask: Asker, request: arguments.Project) -> str:
    """list the projects, or get one with its topics and recent activity."""
    if request.action == "list":
        lines = []
        for row in (await ask("scopes")).scopes:
            status = "archived" if row.closed else "active"
            if request.status in ("any", status) and scopes.kind_of(row.scope) in ("project", "repo"):
                lines.append(f"- **{project_name_of(row.scope)}** ({row.scope}, {row.count} memories)")
        return bounded(["## Projects", *(lines or ["None."])], "\n")
    scope = await project_scope(ask, request.name)
    stats = await ask("stats", scope=scope)
    recent = (await ask("list", scope=scope, limit=200)).items
    if scope and not recent:
        raise NotFound("No project has that name. The action list names them.")
    topics = sorted({topic for item in recent if (topic := item.details.extra.get("topic"))})
    about = [
        f"Scopes: {', '.join(row.scope for row in stats.scopes)}",
        f"Memories: {stats.total}",
        f"Topics: {', '.join(topics) or 'none'}",
    ]
    return "\n".join([f"# {request.name or 'This project'}", *about, "", section("Recent Activity", recent[:10])])
