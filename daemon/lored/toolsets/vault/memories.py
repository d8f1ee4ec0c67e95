"""The tools that write what is known: `lore-memory`, `lore-pinned` and `lore-fact`."""

from datetime import UTC, datetime, timedelta
from typing import Any

from lored.callers.requests import bounded
from lored.graph.operations import render_related
from lored.memories.reading import render_items
from lored.memories.remember import render_receipt
from lored.model import scopes, vault
from lored.model.details import DIGEST, PROSE, STATE
from lored.model.errors import Conflict, Invalid, NotFound
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE
from lored.model.memories import key_of
from lored.model.secrets import mask
from lored.toolsets.declaring import Ask, scope_called
from lored.toolsets.vault import arguments
from lored.toolsets.vault.asking import (
    TOOLS,
    check_stays,
    fetched,
    fields_of,
    is_proposal,
    listed,
    needed,
    revise,
    save,
    start_of,
)
from lored.toolsets.vault.results import more, row, section

_VERDICTS = {"conflicts_with": "contradicts", "related": "related"}
# With all that limits where and how long it holds. Pins, tags and authors stay behind.
_PROMOTED = (
    *PROSE,
    *("sources", "subject", "period", "evidence", "links", "section", "always", "triggers"),
    *("started", "blocker", "due", "review_by", "until"),
)
_TRACKING = ("needs_action", "waiting_on", "blocked_by")


@TOOLS.tool("lore-memory", writes=True)
async def memory(ask: Ask, request: arguments.Memory) -> str:
    """save, update, archive, approve, reject or promote a memory; expand ids to their bodies; a subject's history;
    suggest-topic-key for a title; compare two memories."""
    kind = DIGEST if request.source == "digest" else request.kind and vault.KINDS[request.kind]
    said = {"title": request.title, "text": request.content, "kind": kind}
    match request.action:
        case "save":
            return render_receipt(await _saved(ask, request, said))
        case "update":
            await check_stays(ask, request, before := await fetched(ask, request.memory_id, "memoryId"))
            if request.status and vault.STATES[request.status] != before.status:
                raise Invalid("`update` keeps the status. Use archive, approve, reject, or compare with supersedes.")
            if request.subject or request.replace:
                raise Invalid("`subject` and `replace` are for the action save.")
            # Without this, a title that is also the text's first line would go with the text.
            said["title"] = request.title or (request.content and before.title)
            fields = fields_of(request, kind=request.kind, source=request.source) | said
            return await revise(ask, before.id, "", **fields)
        case "archive" | "approve" | "reject":
            reason = ": ".join(filter(None, [request.reviewer, request.reason])) or None
            return await revise(ask, request.memory_id, "memoryId", action=request.action, reason=reason)
        case "expand":
            return render_items(await ask("read", ids=needed(request.ids, "ids")))
        case "history":
            key, scope = (
                f"state/{slug(needed(request.subject, 'subject'))}",
                await scope_called(ask, request.project_name),
            )
            revisions = (await ask("history", id=f"{scope}::{key}" if scope else key)).revisions
            return bounded([f"## Revision {its.revision} ({its.time.date()})\n{its.text}" for its in revisions], "\n\n")
        case "suggest-topic-key":
            key = (await ask("suggest_key", text=needed(request.title, "title"))).key
            return key if "/" in key else f"{request.kind or 'note'}/{key}"
        case "compare":
            pair = [needed(request.memory_id_a, "memoryIdA"), needed(request.memory_id_b, "memoryIdB")]
            if needed(request.verdict, "verdict") != "supersedes":
                verdict = _VERDICTS.get(request.verdict or "", "compatible")
                return await revise(
                    ask, pair[0], "", action="compare", other=pair[1], verdict=verdict, reason=request.reason
                )
            if request.affected_memory_id not in pair:
                raise Invalid("`affectedMemoryId` must be the one of the two that is replaced.")
            old, new = pair if request.affected_memory_id == pair[0] else pair[::-1]
            return await revise(ask, old, "", action="supersede", other=new, reason=request.reason)
        case _:
            return await _promote(ask, request)


async def _saved(ask: Ask, request: arguments.Memory, said: dict[str, Any]) -> Any:
    fields = said | {"text": request.content or needed(request.title, "content"), "kind": said["kind"] or "note"}
    if request.subject or request.replace:
        needed(request.replace, "replace: true")
        fields |= {"kind": STATE, "subject": needed(request.subject, "subject")}
    elif request.title and request.content and not request.topic_key and fields["kind"] != DIGEST:
        # Lore's own key comes from the text alone, and two pages may have the same under different titles.
        fields["key"] = key_of(mask(f"{request.title}\n{request.content}").text)
    fields["propose"] = is_proposal(request.status)
    return await save(ask, request, fields, kind=request.kind, source=request.source)


async def _promote(ask: Ask, request: arguments.Memory) -> str:
    """As a write to the team's store, so that all that guards an agent's writes applies."""
    its, store = await fetched(ask, request.memory_id, "memoryId"), needed(request.target_name, "targetName")
    if its.status != ACTIVE or its.audience or its.details.automatic or its.details.handoff:
        raise Conflict("Only a live memory that is reviewed and for every reader can be promoted.")
    for there in (await ask("list", scope=its.scope, key=its.key, store=store)).items:
        if there.text == its.text:
            return f"Outcome: already-promoted\n{row(there)}"
    if request.dry_run:
        return f"Outcome: dry-run\n{its.address} would be written to {store}."
    copied = {name: value for name, value in its.details.given.items() if name in _PROMOTED}
    copied |= {name: getattr(its, name) for name in ("scope", "key", "kind", "title", "text")}
    copied["paths"] = list(its.paths) or None
    if its.expires:
        copied["ttl_days"] = (its.expires - datetime.now(UTC)) / timedelta(days=1)
    receipt = await ask("remember", store=store, reason=request.reason, extra={"promoted_from": its.id}, **copied)
    return f"Outcome: created\n{render_receipt(receipt)}"


@TOOLS.tool("lore-pinned", writes=True)
async def pinned(ask: Ask, request: arguments.Pinned) -> str:
    """pin a memory so that every wake-up has it, update or unpin it, or list the pins."""
    if request.action == "list":
        reader = "*" if request.include_all_audiences else request.audience
        limit, cursor = min(request.limit or 10, 100), request.start_cursor
        pins = await listed(ask, request.project_name, cursor, pinned=True, pinned_for=reader, limit=limit + 1)
        return section("Pinned Context", pins[:limit]) + more(pins, start_of(cursor), limit)
    if request.action == "update" and not (await fetched(ask, request.memory_id, "memoryId")).details.pinned:
        raise Invalid("That memory is not pinned. Use the action pin.")
    read_only = None if request.mutability is None else request.mutability == "read-only"
    fields = {"priority": request.priority, "pinned_for": vault.readers_of(request.audience), "read_only": read_only}
    reason = request.reason or ("Forced read-only update" if request.force else None)
    action = "edit" if request.action == "update" else request.action
    return await revise(ask, request.memory_id, "memoryId", action=action, force=request.force, reason=reason, **fields)


@TOOLS.tool("lore-fact", writes=True)
async def fact(ask: Ask, request: arguments.Fact) -> str:
    """create a fact that rests on a memory, invalidate one, or extend its review date."""
    if request.action == "extend":
        return render_related(
            await ask("relate", action="review", id=needed(request.fact_id, "factId"), review_by=request.review_by)
        )
    if request.action == "invalidate":
        note = request.source_memory_id and f"Invalidated by memory {request.source_memory_id}"
        return render_related(await ask("relate", action="end", id=needed(request.fact_id, "factId"), note=note))
    if request.predicate in _TRACKING:
        raise Invalid("That is tracked work. Use lore-task with action create.")
    if not (request.source_memory_id or (request.agent and request.session)):
        raise Invalid("provenance-missing: give `sourceMemoryId`, or `agent` and `session`.")
    if request.scope and vault.audience_of(request.scope.kind, request.scope.key):
        raise Invalid("A fact in Lore has no audience. Save it with lore-memory, which has that scope.")
    triple = {name: needed(getattr(request, name), name) for name in ("subject", "predicate", "object")}
    triple["relation"] = triple.pop("predicate")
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
