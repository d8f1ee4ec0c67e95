"""The vault tool's nine `lore-*` tools, each with several actions. Their results are Markdown."""

import json
from typing import Any, TypeVar

from lored.model import scopes, vault
from lored.model.details import DECISION, DIGEST, PROCEDURE, STATE, TASK
from lored.model.errors import Conflict, Invalid, NotFound
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id
from lored.operations.graph import render_answer, render_related
from lored.operations.reading import Item, bounded, render_items
from lored.operations.running import render_status
from lored.operations.suggesting import Candidates, Suggestions, render_candidates, render_material, render_suggestions
from lored.operations.writing import render_receipt
from lored.toolsets import vault_arguments as arguments
from lored.toolsets.declaring import Ask, Result, ToolSet, name_of, scope_called

T = TypeVar("T")
TOOLS = ToolSet(
    "vault",
    "Memories, decisions, tasks and facts from earlier sessions. Start with lore-context action wake-up.",
    cleared_by_null=("reviewBy", "dueDate", "expiresAt", "expiresOn", "blockedBy"),
)
_KEPT = ("keywords", "synopsis", "confidence", "author", "agent", "session")
_VERDICTS = {"conflicts_with": "contradicts", "related": "related"}
_TRACKING = ("needs_action", "waiting_on", "blocked_by")
_ALL = 10_000


def _needed(value: T | None, name: str) -> T:
    if not value:
        raise Invalid(f"This action needs `{name}`.")
    return value


def _fields(request: arguments.Written, **extra: str | None) -> dict[str, Any]:
    """What every write and edit has."""
    bundle = request.scope or arguments.Bundle()
    expires = request.expires_at if bundle.expires_at is None else bundle.expires_at
    if bundle.lifetime == "expires":
        _needed(expires, "scope.expiresAt")
    kept = {name: getattr(request, name) for name in _KEPT} | extra
    kept |= {"topic": request.topic_name, "lifetime": bundle.lifetime, "expires_on": request.expires_on}
    kept |= {"audience": bundle.audience, "affects": request.affects_ids and ", ".join(request.affects_ids)}
    return {
        "tags": request.tags,
        "audience": vault.audience_of(bundle.kind, bundle.key),
        "until": expires or (request.expires_on and vault.event_of(request.expires_on)),
        "ttl_days": 7 if bundle.lifetime == "session-only" and not expires else None,
        "clear_ttl": expires == "" or (bundle.lifetime == "persistent" and not expires),
        "review_by": request.review_by,
        "supersedes": request.supersedes_ids,
        "reason": request.reason,
        "extra": {name: its for name, its in kept.items() if isinstance(its, str)},
    }


async def _save(ask: Ask, request: arguments.Written, fields: dict[str, Any], **extra: str | None) -> Any:
    """What is for several projects is global."""
    names = [*filter(None, [request.project_name]), *request.project_names]
    everywhere = len(names) > 1 or (request.scope and request.scope.kind in ("team", "global"))
    scope = scopes.GLOBAL if everywhere else await scope_called(ask, next(iter(names), None))
    return await ask("remember", **_fields(request, **extra) | {"scope": scope, "key": request.topic_key} | fields)


async def _revise(ask: Ask, id_: str | None, name: str, **fields: Any) -> str:
    return render_receipt(await ask("revise", id=_needed(id_, name), **fields))


async def _listed(ask: Ask, project: str | None, cursor: str | None = None, **filters: Any) -> list[Item]:
    if not (cursor or "0").isdecimal():
        raise Invalid("`startCursor` must be one that a list has given.")
    items: list[Item] = (
        await ask("list", scope=await scope_called(ask, project), offset=int(cursor or 0), **filters)
    ).items
    return items


def _row(item: Item) -> str:
    extra = item.details.extra
    facts = ", ".join(
        [
            extra.get("kind", item.kind),
            *[item.status] * (item.status != ACTIVE),
            *item.remarks,
            str(item.updated.date()),
        ]
    )
    return f"- **{item.title}** ({facts}) — ID: {short_id(item.id)}" + f"\n  {extra.get('synopsis')}" * (
        "synopsis" in extra
    )


def _section(heading: str, items: list[Item], limit: int | None = None, cursor: str | None = None) -> str:
    """One more than `limit` shows that there is another page."""
    more = [f"More: startCursor {int(cursor or 0) + limit}"] if limit and len(items) > limit else []
    return bounded([f"## {heading}", *(map(_row, items[:limit]) if items else ["None."]), *more], "\n")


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
            _section("Pinned Context", pins) for pins in [await _listed(ask, project, pinned=True, limit=10)] if pins
        ]
    if request.user_query or not is_full:
        hits = await _search(ask, project, query=_needed(request.user_query, "userQuery"), limit=request.limit)
        parts += [_section("For Your Current Task", hits)]
    if is_full:
        lists: dict[str, dict[str, Any]] = {
            "Latest Digest": {"kind": DIGEST, "limit": 1},
            "Recent Memories": {"not_kinds": [DIGEST, TASK, "rule", "fix"], "limit": request.limit or 10},
            "Tasks": {"kind": TASK, "limit": 10},
            "Decisions Needing Attention": {"kind": DECISION, "due_by": "7d", "limit": 10},
            **({"Expired": {"expired": True}} if request.include_expired else {}),
        }
        for heading, filters in lists.items():
            items = [its for its in await _listed(ask, project, **filters) if not its.details.pinned]
            whole = items and (request.expand or heading == "Latest Digest")
            parts += [f"## {heading}\n{await _expanded(ask, items)}" if whole else _section(heading, items)] * bool(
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
    return (await ask("read", ids=[its.id for its in hits])).items if hits else []


@TOOLS.tool("lore-memory", writes=True)
async def memory(ask: Ask, request: arguments.Memory) -> str:
    """save, update, archive, approve, reject or promote a memory; expand ids to their bodies; a subject's history;
    suggest-topic-key for a title; compare two memories."""
    kind = DIGEST if request.source == "digest" else request.kind and vault.KINDS[request.kind]
    said = {"title": request.title, "text": request.content, "kind": kind}
    match request.action:
        case "save":
            if request.subject and request.replace:
                said |= {"kind": STATE, "subject": request.subject}
            fields = said | {
                "text": request.content or _needed(request.title, "content"),
                "kind": said["kind"] or "note",
            }
            propose = {"propose": request.status == "proposed"}
            return render_receipt(await _save(ask, request, fields | propose, kind=request.kind, source=request.source))
        case "update":
            return await _revise(
                ask, request.memory_id, "memoryId", **_fields(request, kind=request.kind, source=request.source) | said
            )
        case "archive" | "approve" | "reject":
            reason = ": ".join(filter(None, [request.reviewer, request.reason])) or None
            return await _revise(ask, request.memory_id, "memoryId", action=request.action, reason=reason)
        case "expand":
            return render_items(await ask("read", ids=_needed(request.ids, "ids")))
        case "history":
            key, scope = (
                f"state/{slug(_needed(request.subject, 'subject'))}",
                await scope_called(ask, request.project_name),
            )
            revisions = (await ask("history", id=f"{scope}::{key}" if scope else key)).revisions
            return bounded([f"## Revision {its.revision} ({its.time.date()})\n{its.text}" for its in revisions], "\n\n")
        case "suggest-topic-key":
            key = (await ask("suggest_key", text=_needed(request.title, "title"))).key
            return key if "/" in key else f"{request.kind or 'note'}/{key}"
        case "compare":
            pair = [_needed(request.memory_id_a, "memoryIdA"), _needed(request.memory_id_b, "memoryIdB")]
            if _needed(request.verdict, "verdict") != "supersedes":
                verdict = _VERDICTS.get(request.verdict or "", "compatible")
                return await _revise(
                    ask, pair[0], "", action="compare", other=pair[1], verdict=verdict, reason=request.reason
                )
            if request.affected_memory_id not in pair:
                raise Invalid("`affectedMemoryId` must be the one of the two that is replaced.")
            old, new = pair if request.affected_memory_id == pair[0] else pair[::-1]
            return await _revise(ask, old, "", action="supersede", other=new, reason=request.reason)
        case _:
            return await _promote(ask, request)


async def _promote(ask: Ask, request: arguments.Memory) -> str:
    """As a write to the team's store, so that all that guards an agent's writes applies."""
    its, store = (
        (await ask("read", ids=[_needed(request.memory_id, "memoryId")])).items[0],
        _needed(request.target_name, "targetName"),
    )
    if its.status != ACTIVE or its.audience or its.details.automatic:
        raise Conflict("Only a live memory that is reviewed and for every reader can be promoted.")
    for there in (await ask("list", scope=its.scope, key=its.key, store=store)).items:
        if there.text == its.text:
            return f"Outcome: already-promoted\n{_row(there)}"
    if request.dry_run:
        return f"Outcome: dry-run\n{its.address} would be written to {store}."
    prose = {
        name: value
        for name, value in its.details.given.items()
        if name in ("rationale", "alternatives", "consequences", "entities", "steps", "sources", "subject", "evidence")
    }
    same = {name: getattr(its, name) for name in ("scope", "key", "kind", "title", "text")}
    receipt = await ask(
        "remember", store=store, reason=request.reason, extra={"promoted_from": its.id}, **same, **prose
    )
    return f"Outcome: created\n{render_receipt(receipt)}"


@TOOLS.tool("lore-pinned", writes=True)
async def pinned(ask: Ask, request: arguments.Pinned) -> str:
    """pin a memory so that every wake-up has it, update or unpin it, or list the pins."""
    if request.action == "list":
        reader = "*" if request.include_all_audiences else request.audience
        pins = await _listed(
            ask, request.project_name, pinned=True, pinned_for=reader, limit=min(request.limit or 10, 100)
        )
        return _section("Pinned Context", pins)
    read_only = None if request.mutability is None else request.mutability == "read-only"
    fields = {"priority": request.priority, "pinned_for": vault.readers_of(request.audience), "read_only": read_only}
    reason = request.reason or ("Forced read-only update" if request.force else None)
    action = "edit" if request.action == "update" else request.action
    return await _revise(
        ask, request.memory_id, "memoryId", action=action, force=request.force, reason=reason, **fields
    )


@TOOLS.tool("lore-query")
async def query(ask: Ask, request: arguments.Query) -> str:
    """recall lists recent memories; search finds them; ask gives an entity's facts and tasks; audit, the overdue."""
    project, limit = request.project_name, request.limit or 10
    if request.action == "audit":
        facts = await ask("graph", view="due", scope=await scope_called(ask, project))
        due = [
            _section(f"Overdue {kind.capitalize()}s", await _listed(ask, project, kind=kind, due_by="0d"))
            for kind in (DECISION, TASK)
        ]
        return "\n\n".join([f"## Overdue Facts\n{render_answer(facts)}", *due])
    if request.action == "ask":
        entity, scope = _needed(request.entity, "entity"), await scope_called(ask, project)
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
        return f"## Facts\n{known}\n\n{_section('Tasks', await _listed(ask, project, kind=TASK, about=entity))}"
    kind = DIGEST if request.source == "digest" else request.kind and vault.KINDS[request.kind]
    extra = {"topic": request.topic_name, "source": None if kind == DIGEST else request.source}
    extra["kind"] = "!operational" if request.kind in (None, "note") else request.kind if kind != request.kind else None
    filters: dict[str, Any] = {"kind": kind, "tags": request.tags, "status": vault.STATES[request.status or "accepted"]}
    listing: dict[str, Any] = {
        "not_kinds": [DIGEST, TASK],
        "extra": {name: its for name, its in extra.items() if its},
        "due_by": request.review_before,
    }
    if request.action == "recall":
        items = await _listed(ask, project, request.start_cursor, limit=limit + 1, **filters, **listing)
    else:
        found = await _search(
            ask,
            project,
            query=_needed(request.query, "query"),
            literal=request.mode == "contains",
            limit=4 * limit,
            **filters,
        )
        passing = (
            {
                its.id
                for its in await _listed(ask, project, ids=[its.id for its in found], limit=_ALL, **filters, **listing)
            }
            if found
            else set()
        )
        items = [its for its in found if its.id in passing][:limit]
    if request.include_content and items:
        return await _expanded(ask, items[:limit])
    return _section("Memories", items, limit, request.start_cursor)


@TOOLS.tool("lore-fact", writes=True)
async def fact(ask: Ask, request: arguments.Fact) -> str:
    """create a fact that rests on a memory, invalidate one, or extend its review date."""
    if request.action == "extend":
        return render_related(
            await ask("relate", action="review", id=_needed(request.fact_id, "factId"), review_by=request.review_by)
        )
    if request.action == "invalidate":
        note = request.source_memory_id and f"Invalidated by memory {request.source_memory_id}"
        return render_related(await ask("relate", action="end", id=_needed(request.fact_id, "factId"), note=note))
    if request.predicate in _TRACKING:
        raise Invalid("That is tracked work. Use lore-task with action create.")
    if not (request.source_memory_id or (request.agent and request.session)):
        raise Invalid("provenance-missing: give `sourceMemoryId`, or `agent` and `session`.")
    if request.scope and vault.audience_of(request.scope.kind, request.scope.key):
        raise Invalid("A fact in Lore has no audience. Save it with lore-memory, which has that scope.")
    triple = {"subject": request.subject, "relation": _needed(request.predicate, "predicate"), "object": request.object}
    everywhere = request.scope and request.scope.kind in ("team", "global")
    try:
        related = await ask(
            "relate",
            freely=True,
            source=request.source_memory_id,
            confidence=vault.CONFIDENCES[request.confidence],
            review_by=request.review_by,
            until=request.scope and request.scope.expires_at,
            scope=scopes.GLOBAL if everywhere else await scope_called(ask, request.project_name),
            **triple,
        )
    except (NotFound, Conflict) as error:
        raise Invalid(
            f"provenance-source-{'unresolved' if isinstance(error, NotFound) else 'cross-project'}: {error}"
        ) from None
    return render_related(related)


@TOOLS.tool("lore-task", writes=True)
async def task(ask: Ask, request: arguments.Task) -> str | Result:
    """create, update, close or list tasks; close-many by ids; reconcile names those that seem done."""
    ending = {"done": "close", "cancelled": "cancel"}.get(request.state or "")
    said = {"title": request.subject, "text": request.description, "due": request.due_date}
    fields: dict[str, Any] = (
        said | {"entities": request.entity and [request.entity]} | vault.progress_of(request.state, request.blocked_by)
    )
    match request.action:
        case "create":
            subject = _needed(request.subject, "subject")
            text = "\n\n".join(filter(None, [subject, request.description]))
            receipt = await _save(ask, request, fields | {"kind": TASK, "text": text})
            return await _revise(ask, receipt.id, "", action=ending) if ending else render_receipt(receipt)
        case "update":
            (before,) = (await ask("read", ids=[_needed(request.task_id, "taskId")])).items
            reopening = "restore" if request.state and before.status != ACTIVE else "edit"
            return await _revise(ask, before.id, "", action=ending or reopening, **_fields(request) | fields)
        case "close" | "close-many":
            ids = [request.task_id or ""] if request.action == "close" else request.ids
            ids = _needed(
                list(dict.fromkeys(filter(None, map(str.strip, ids)))), "taskId" if request.action == "close" else "ids"
            )
            closed = [its for its in (await ask("read", ids=ids)).items if its.kind == TASK and its.status != ACTIVE]
            lines = [f"Unchanged: {its.id} is {its.status} already." for its in closed]
            if not (
                ids := [id_ for id_ in ids if not any(its.record.startswith(id_.partition("@")[0]) for its in closed)]
            ):
                return "\n".join(lines)
            receipt = await ask("revise", id=ids[0], also=ids[1:], action=ending or "close", reason=request.reason)
            return Result(["\n".join([*lines, render_receipt(receipt)])], failed=bool(receipt.failed))
        case "list":
            filters = {
                "about": request.entity,
                "due_by": request.due_before,
                "status": vault.STATES[request.state or "open"],
            }
            tasks = await _listed(ask, request.project_name, request.start_cursor, kind=TASK, limit=_ALL, **filters)
            tasks = [its for its in tasks if ending or request.state in (None, _progress(its))]
            overdue, limit = (
                [its for its in tasks[: request.limit or 50] if "overdue" in its.remarks],
                request.limit or 50,
            )
            rest = _section(
                "Closed" if ending else "Active",
                tasks[len(overdue) :],
                limit - len(overdue) or None,
                str(int(request.start_cursor or 0) + len(overdue)),
            )
            return f"{_section('Overdue', overdue)}\n\n{rest}" if overdue else rest
        case _:
            found = (await ask("reconcile", scope=await scope_called(ask, request.project_name))).suggestions
            return render_suggestions(Suggestions(found[: request.limit])).replace("revise with", "lore-task with")


def _progress(item: Item) -> str:
    return "blocked" if item.details.blocker else "in-progress" if item.details.started else "open"


@TOOLS.tool("lore-decision", writes=True)
async def decision(ask: Ask, request: arguments.Decision) -> str:
    """create, list, get, supersede or review decisions; context finds those that govern an entity."""
    match request.action:
        case "create":
            alternatives = [request.alternatives] if isinstance(request.alternatives, str) else request.alternatives
            fields = {
                "kind": DECISION,
                "text": _needed(request.decision, "decision"),
                "rationale": _needed(request.rationale, "rationale"),
                "alternatives": alternatives,
                "consequences": request.consequences,
                "entities": request.affects and [its.replace(":", " ") for its in request.affects],
                "created": request.decided_at,
                "propose": request.status == "proposed",
            }
            return render_receipt(await _save(ask, request, fields))
        case "get":
            return render_items(await ask("read", ids=[_needed(request.decision_id, "decisionId")]))
        case "supersede":
            new = _needed(request.new_decision_id, "newDecisionId")
            return await _revise(
                ask, request.old_decision_id, "oldDecisionId", action="supersede", other=new, reason=request.reason
            )
        case "review":
            again = "90d" if request.review_by is None else request.review_by
            return await _revise(
                ask, request.decision_id, "decisionId", action="reviewed", review_by=again, reason=request.reason
            )
        case _:
            about, limit = (
                _needed(request.entity, "entity") if request.action == "context" else None,
                request.limit or 20,
            )
            filters = {
                "about": about,
                "due_by": request.review_before,
                "status": vault.STATES[request.status or "accepted"],
            }
            found = await _listed(
                ask, request.project_name, request.start_cursor, kind=DECISION, limit=limit + 1, **filters
            )
            return _section("Decisions", found, limit, request.start_cursor)


@TOOLS.tool("lore-procedure", writes=True)
async def procedure(ask: Ask, request: arguments.Procedure) -> str:
    """scan-candidates finds work that recurs; propose a procedure from two or more sources; deprecate one."""
    if request.action == "deprecate":
        return await _revise(ask, request.memory_id, "memoryId", action="deprecate", reason=request.reason)
    if request.action == "scan-candidates":
        found = await ask(
            "procedure_candidates", scope=await scope_called(ask, request.project_name), limit=request.limit
        )
        text = render_candidates(Candidates([its for its in found.candidates if its.score >= request.min_score]))
        return text.replace(
            "remember with kind procedure, steps, and these ids as sources", "propose, with these as sourceMemoryIds"
        )
    title = _needed(request.title, "title")
    lists = {"Activation Conditions": request.activation_conditions, "Known Failure Modes": request.failure_modes}
    sections = ["\n- ".join([f"## {heading}", *lines]) for heading, lines in lists.items() if lines]
    fields = {
        "kind": PROCEDURE,
        "title": title,
        "text": "\n\n".join([title, *sections, *filter(None, [request.notes])]),
        "steps": request.steps,
        "sources": request.source_memory_ids,
        "entities": request.entity and [request.entity],
    }
    return render_receipt(await _save(ask, request, fields))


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
    return "\n".join([f"# {request.name or 'This project'}", *about, "", _section("Recent Activity", recent[:10])])
