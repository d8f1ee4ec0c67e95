"""The tools that only read: `lore-context`, `lore-query` and `lore-project`."""

import json
from typing import Any

from lored.callers.requests import bounded
from lored.graph.operations import render_answer
from lored.memories.reading import Item, render_items
from lored.model import scopes, vault
from lored.model.details import DECISION, DIGEST, TASK
from lored.model.errors import NotFound
from lored.model.lifecycles import ACTIVE
from lored.operations.status import render_status
from lored.review.suggest_operations import render_material
from lored.toolsets.declaring import Ask, name_of, scope_called
from lored.toolsets.vault import arguments
from lored.toolsets.vault.asking import (
    ALL,
    TOOLS,
    listed,
    needed,
    start_of,
    state_of,
)
from lored.toolsets.vault.results import more, section


@TOOLS.tool("lore-context")
async def context(ask: Ask, request: arguments.Context) -> str:
    """status: Lore's health. wake-up: what matters now, or for userQuery. digest: material for a digest."""
    project = request.project_name
    if request.action == "digest":
        period = (
            f"{request.since}..{request.until or ''}" if request.since else {"day": "1d", "week": "6d"}[request.period]
        )
        material = await ask("digest_material", period=period, scope=await scope_called(ask, project))
        return render_material(material).replace(
            "remember it with kind digest and", "save it with source digest, for the"
        )
    if request.action == "status":
        status, kinds = await ask("status"), (await ask("stats")).kinds
        failures = [{"kind": "background", "message": its} for its in status.problems]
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
    parts, is_full = [], request.mode == "full"
    if is_full and (request.governance_context or not request.user_query):
        parts += [
            section("Pinned Context", pins) for pins in [await listed(ask, project, pinned=True, limit=10)] if pins
        ]
    if request.user_query or not is_full:
        hits = await _search(ask, project, query=needed(request.user_query, "userQuery"), limit=request.limit)
        parts += [section("For Your Current Task", hits)]
    if is_full:
        lists: dict[str, dict[str, Any]] = {
            "Latest Digest": {"kind": DIGEST, "limit": 1},
            "Recent Memories": {"not_kinds": [DIGEST, TASK, "rule", "fix"], "limit": request.limit or 10},
            "Tasks": {"kind": TASK, "limit": 10},
            "Decisions Needing Attention": {"kind": DECISION, "due_by": "7d", "limit": 10},
            **({"Expired": {"expired": True}} if request.include_expired else {}),
        }
        for heading, filters in lists.items():
            items = [its for its in await listed(ask, project, **filters) if not its.details.pinned]
            whole = items and (request.expand or heading == "Latest Digest")
            parts += [f"## {heading}\n{await _expanded(ask, items)}" if whole else section(heading, items)] * bool(
                items
            )
        facts = await ask("graph", view="at", limit=20, scope=await scope_called(ask, project))
        parts += [f"## Active Facts\n{render_answer(facts)}"] * bool(facts.facts)
    debug = [
        f"## Coverage\nmode: {request.mode}; sections: {len(parts)}; characters: {sum(map(len, parts))}"
    ] * request.debug
    return bounded(parts + debug, "\n\n") or "Nothing is known here yet."


async def _expanded(ask: Ask, items: list[Item]) -> str:
    return render_items(await ask("read", ids=[its.id for its in items]))


async def _search(ask: Ask, project: str | None, **fields: Any) -> list[Item]:
    hits = (await ask("recall", **{"status": ACTIVE, "scope": await scope_called(ask, project)} | fields)).hits
    return (await ask("read", ids=[its.id for its in hits], preview=True)).items if hits else []


@TOOLS.tool("lore-query")
async def query(ask: Ask, request: arguments.Query) -> str:
    """recall lists recent memories; search finds them; ask gives an entity's facts and tasks; audit, the overdue."""
    project, limit = request.project_name, request.limit or 10
    if request.action == "audit":
        facts = await ask("graph", view="due", scope=await scope_called(ask, project))
        due = [
            section(f"Overdue {kind.capitalize()}s", await listed(ask, project, kind=kind, due_by="0d"))
            for kind in (DECISION, TASK)
        ]
        return "\n\n".join([f"## Overdue Facts\n{render_answer(facts)}", *due])
    if request.action == "ask":
        entity, scope = needed(request.entity, "entity"), await scope_called(ask, project)
        try:
            wanted = {
                "known_at": request.as_of,
                "as_of": request.as_of,
                "ever": request.include_history,
                "limit": request.limit,
            }
            known = render_answer(await ask("graph", entity=entity, scope=scope, **wanted))
        except NotFound:
            known = "No facts."
        return f"## Facts\n{known}\n\n{section('Tasks', await listed(ask, project, kind=TASK, about=entity))}"
    kind = DIGEST if request.source == "digest" else request.kind and vault.KINDS[request.kind]
    extra = {"topic": request.topic_name, "source": None if kind == DIGEST else request.source}
    extra["kind"] = "!operational" if request.kind in (None, "note") else request.kind if kind != request.kind else None
    filters: dict[str, Any] = {"kind": kind, "tags": request.tags, "status": state_of(request.status)}
    listing: dict[str, Any] = {
        "not_kinds": [DIGEST, TASK],
        "extra": {name: its for name, its in extra.items() if its},
        "due_by": request.review_before,
    }
    start = start_of(request.start_cursor)
    if request.action == "recall":
        items = await listed(ask, project, request.start_cursor, limit=limit + 1, **filters, **listing)
    else:
        found = await _search(
            ask,
            project,
            query=needed(request.query, "query"),
            literal=request.mode == "contains",
            limit=min(4 * (start + limit), ALL),
            **filters,
        )
        passing = (
            {
                its.id
                for its in await listed(ask, project, ids=[its.id for its in found], limit=ALL, **filters, **listing)
            }
            if found
            else set()
        )
        items = [its for its in found if its.id in passing][start:]
    page = items[:limit]
    shown = await _expanded(ask, page) if request.include_content and page else section("Memories", page)
    return shown + more(items, start, limit)


@TOOLS.tool("lore-project")
async def project(ask: Ask, request: arguments.Project) -> str:
    """list the projects, or get one with its topics and recent activity."""
    if request.action == "list":
        wanted = (
            its
            for its in (await ask("scopes")).scopes
            if request.status in ("any", "archived" if its.closed else "active")
        )
        rows = [
            f"- **{name_of(its.scope)}** ({its.scope}, {its.count} memories)"
            for its in wanted
            if scopes.kind_of(its.scope) in ("project", "repo")
        ]
        return bounded(["## Projects", *(rows or ["None."])], "\n")
    scope = await scope_called(ask, request.name)
    stats, recent = await ask("stats", scope=scope), (await ask("list", scope=scope, limit=200)).items
    if scope and not recent:
        raise NotFound("No project has that name. The action list names them.")
    topics = sorted({topic for its in recent if (topic := its.details.extra.get("topic"))})
    about = [
        f"Scopes: {', '.join(its.scope for its in stats.scopes)}",
        f"Memories: {stats.total}",
        f"Topics: {', '.join(topics) or 'none'}",
    ]
    return "\n".join([f"# {request.name or 'This project'}", *about, "", section("Recent Activity", recent[:10])])
