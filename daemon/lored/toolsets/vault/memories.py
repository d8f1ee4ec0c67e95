"""The tools that write memories, pins and facts: `lore-memory`, `lore-pinned` and `lore-fact`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from lored.callers.requests import bounded
from lored.graph.operations import render_related
from lored.memories.reading import render_items
from lored.memories.remember import render_receipt
from lored.model import scopes, vault
from lored.model.details import DIGEST, PROSE_FIELDS, STATE
from lored.model.errors import Conflict, Invalid, NotFound
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE
from lored.model.memories import derive_key
from lored.model.secrets import mask
from lored.toolsets.base import Asker, project_scope
from lored.toolsets.vault import arguments
from lored.toolsets.vault.common import (
    TOOLS,
    check_not_moved,
    is_proposal,
    kind_of,
    list_page,
    read_item,
    required,
    revise,
    save,
    write_fields,
)
from lored.toolsets.vault.results import row

_VERDICTS = {"conflicts_with": "contradicts", "related": "related"}
# The details that `promote` copies, including all that limit where and how long a memory applies. Pins, tags and
# authors are not copied.
_PROMOTED = (
    *PROSE_FIELDS,
    *("sources", "subject", "period", "evidence", "links", "section", "always", "triggers"),
    *("started", "blocker", "due", "review_by", "until", "cues"),
)
# Predicates that describe work to be done, which belongs in a task and not in a fact.
_TASK_PREDICATES = ("needs_action", "waiting_on", "blocked_by")


@TOOLS.tool("lore-memory", writes=True)
async def memory(ask: Asker, request: arguments.Memory) -> str:
    """save, update, archive, approve, reject or promote a memory; expand ids to their bodies; a subject's history;
    suggest-topic-key for a title; compare two memories."""
    match request.action:
        case "save":
            return await _save(ask, request)
        case "update":
            return await _update(ask, request)
        case "archive" | "approve" | "reject":
            reason = ": ".join(filter(None, [request.reviewer, request.reason])) or None
            return await revise(ask, required(request.memory_id, "memoryId"), action=request.action, reason=reason)
        case "expand":
            return render_items(await ask("read", ids=required(request.ids, "ids")))
        case "history":
            key = f"state/{slug(required(request.subject, 'subject'))}"
            scope = await project_scope(ask, request.project_name)
            revisions = (await ask("history", id=f"{scope}::{key}" if scope else key)).revisions
            parts = [f"## Revision {entry.revision} ({entry.time.date()})\n{entry.text}" for entry in revisions]
            return bounded(parts, "\n\n")
        case "suggest-topic-key":
            key = (await ask("suggest_key", text=required(request.title, "title"))).key
            return key if "/" in key else f"{request.kind or 'note'}/{key}"
        case "compare":
            return await _compare(ask, request)
        case "promote":
            return await _promote(ask, request)


async def _save(ask: Asker, request: arguments.Memory) -> str:
    text = request.content or required(request.title, "content")
    fields: dict[str, Any] = {"title": request.title, "text": text, "kind": kind_of(request) or "note"}
    if request.subject or request.replace:
        required(request.replace, "replace: true")
        fields |= {"kind": STATE, "subject": required(request.subject, "subject")}
    elif request.title and request.content and not request.topic_key and fields["kind"] != DIGEST:
        # Lore's default key comes from the text alone, which would merge two memories that differ only in title.
        fields["key"] = derive_key(mask(f"{request.title}\n{request.content}").text)
    fields["propose"] = is_proposal(request.status)
    return render_receipt(await save(ask, request, fields, kind=request.kind, source=request.source))


async def _update(ask: Asker, request: arguments.Memory) -> str:
    item = await read_item(ask, required(request.memory_id, "memoryId"))
    await check_not_moved(ask, request, item)
    if request.status and vault.STATES[request.status] != item.status:
        raise Invalid("`update` keeps the status. Use archive, approve, reject, or compare with supersedes.")
    if request.subject or request.replace:
        raise Invalid("`subject` and `replace` are for the action save.")
    # Send the old title along with a new text. Otherwise a title that was the text's first line would change too.
    title = request.title or (request.content and item.title)
    fields = write_fields(request, kind=request.kind, source=request.source)
    return await revise(ask, item.id, **fields, title=title, text=request.content, kind=kind_of(request))


async def _compare(ask: Asker, request: arguments.Memory) -> str:
    first = required(request.memory_id_a, "memoryIdA")
    second = required(request.memory_id_b, "memoryIdB")
    verdict = required(request.verdict, "verdict")
    if verdict != "supersedes":
        lore_verdict = _VERDICTS.get(verdict, "compatible")
        return await revise(ask, first, action="compare", other=second, verdict=lore_verdict, reason=request.reason)
    if request.affected_memory_id not in (first, second):
        raise Invalid("`affectedMemoryId` must be the one of the two that is replaced.")
    old, new = (first, second) if request.affected_memory_id == first else (second, first)
    return await revise(ask, old, action="supersede", other=new, reason=request.reason)


async def _promote(ask: Asker, request: arguments.Memory) -> str:
    """Copy a memory to a team's store. The copy is an ordinary write, so every check on an agent's writes applies."""
    item = await read_item(ask, required(request.memory_id, "memoryId"))
    store = required(request.target_name, "targetName")
    if item.status != ACTIVE or item.audience or item.details.automatic or item.details.handoff:
        raise Conflict("Only a live memory that is reviewed and for every reader can be promoted.")
    for existing in (await ask("list", scope=item.scope, key=item.key, store=store)).items:
        if existing.text == item.text:
            return f"Outcome: already-promoted\n{row(existing)}"
    if request.dry_run:
        return f"Outcome: dry-run\n{item.address} would be written to {store}."
    fields = {name: value for name, value in item.details.non_default_fields.items() if name in _PROMOTED}
    fields |= {name: getattr(item, name) for name in ("scope", "key", "kind", "title", "text")}
    fields["paths"] = list(item.paths) or None
    if item.expires:
        fields["ttl_days"] = (item.expires - datetime.now(UTC)) / timedelta(days=1)
    receipt = await ask("remember", store=store, reason=request.reason, extra={"promoted_from": item.id}, **fields)
    return f"Outcome: created\n{render_receipt(receipt)}"


@TOOLS.tool("lore-pinned", writes=True)
async def pinned(ask: Asker, request: arguments.Pinned) -> str:
    """pin a memory so that every wake-up has it, update or unpin it, or list the pins."""
    if request.action == "list":
        reader = "*" if request.include_all_audiences else request.audience
        limit = min(request.limit or 10, 100)
        return await list_page(ask, request, "Pinned Context", limit, pinned=True, pinned_for=reader)
    memory_id = required(request.memory_id, "memoryId")
    if request.action == "update" and not (await read_item(ask, memory_id)).details.pinned:
        raise Invalid("That memory is not pinned. Use the action pin.")
    read_only = None if request.mutability is None else request.mutability == "read-only"
    fields = {"priority": request.priority, "pinned_for": vault.readers_of(request.audience), "read_only": read_only}
    reason = request.reason or ("Forced read-only update" if request.force else None)
    action = "edit" if request.action == "update" else request.action
    return await revise(ask, memory_id, action=action, force=request.force, reason=reason, **fields)


@TOOLS.tool("lore-fact", writes=True)
async def fact(ask: Asker, request: arguments.Fact) -> str:
    """create a fact that rests on a memory, invalidate one, or extend its review date."""
    if request.action == "extend":
        fact_id = required(request.fact_id, "factId")
        return render_related(await ask("relate", action="review", id=fact_id, review_by=request.review_by))
    if request.action == "invalidate":
        note = request.source_memory_id and f"Invalidated by memory {request.source_memory_id}"
        return render_related(await ask("relate", action="end", id=required(request.fact_id, "factId"), note=note))
    if request.predicate in _TASK_PREDICATES:
        raise Invalid("That is tracked work. Use lore-task with action create.")
    if not (request.source_memory_id or (request.agent and request.session)):
        raise Invalid("provenance-missing: give `sourceMemoryId`, or `agent` and `session`.")
    if request.scope and vault.audience_of(request.scope.kind, request.scope.key):
        raise Invalid("A fact in Lore has no audience. Save it with lore-memory, which has that scope.")
    triple = {name: required(getattr(request, name), name) for name in ("subject", "predicate", "object")}
    triple["relation"] = triple.pop("predicate")
    is_global = request.scope and request.scope.kind in ("team", "global")
    try:
        related = await ask(
            "relate",
            freely=True,
            source=request.source_memory_id,
            confidence=vault.CONFIDENCES[request.confidence],
            review_by=request.review_by,
            until=request.scope and request.scope.expires_at,
            scope=scopes.GLOBAL if is_global else await project_scope(ask, request.project_name),
            **triple,
        )
    except NotFound as error:
        raise Invalid(f"provenance-source-unresolved: {error}") from None
    except Conflict as error:
        raise Invalid(f"provenance-source-cross-project: {error}") from None
    return render_related(related)
