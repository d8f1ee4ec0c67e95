"""The tools for what has a life cycle of its own: `lore-task`, `lore-decision` and `lore-procedure`."""

from typing import Any

from lored.memories.reading import Item, render_items
from lored.memories.remember import render_receipt
from lored.model import vault
from lored.model.details import DECISION, PROCEDURE, TASK
from lored.model.errors import Invalid
from lored.model.lifecycles import ACTIVE
from lored.review.suggest_operations import Candidates, Suggestions, render_candidates, render_suggestions
from lored.toolsets.declaring import Ask, Result, scope_called
from lored.toolsets.vault import arguments
from lored.toolsets.vault.asking import (
    ALL,
    TOOLS,
    check_stays,
    entities_called,
    fetched,
    fields_of,
    is_proposal,
    listed,
    needed,
    revise,
    save,
    start_of,
    state_of,
)
from lored.toolsets.vault.results import more, section


@TOOLS.tool("lore-task", writes=True)
async def task(ask: Ask, request: arguments.Task) -> str | Result:
    """create, update, close or list tasks; close-many by ids; reconcile names those that seem done."""
    ending = {"done": "close", "cancelled": "cancel"}.get(request.state or "")
    fields: dict[str, Any] = {"due": request.due_date} | vault.progress_of(request.state, request.blocked_by)
    fields["entities"] = await entities_called(ask, request.entity)
    match request.action:
        case "create":
            said = _wording(needed(request.subject, "subject"), request.description)
            receipt = await save(ask, request, fields | said | {"kind": TASK})
            return await revise(ask, receipt.id, "", action=ending) if ending else render_receipt(receipt)
        case "update":
            if (before := await fetched(ask, request.task_id, "taskId")).kind != TASK:
                raise Invalid(f"That is a {before.kind}, and no task. Use lore-memory with action update.")
            await check_stays(ask, request, before)
            if request.subject or request.description is not None:
                first, _, rest = before.text.partition("\n\n")
                had = rest if first == before.title else before.text
                fields |= _wording(
                    request.subject or before.title, had if request.description is None else request.description
                )
            reopening = "restore" if request.state and before.status != ACTIVE else "edit"
            return await revise(ask, before.id, "", action=ending or reopening, **fields_of(request) | fields)
        case "close" | "close-many":
            if request.state and not ending:
                raise Invalid("A task is closed as done or cancelled. For another `state`, use the action update.")
            ids = [request.task_id or ""] if request.action == "close" else request.ids
            ids = needed(
                list(dict.fromkeys(filter(None, map(str.strip, ids)))), "taskId" if request.action == "close" else "ids"
            )
            named = (await ask("read", ids=ids, preview=True)).items
            closed = [its for its in named if its.kind == TASK and its.status != ACTIVE]
            lines = [f"Unchanged: {its.id} is {its.status} already." for its in closed]
            if not (
                ids := [id_ for id_ in ids if not any(its.record.startswith(id_.partition("@")[0]) for its in closed)]
            ):
                return "\n".join(lines)
            receipt = await ask("revise", id=ids[0], also=ids[1:], action=ending or "close", reason=request.reason)
            return Result(["\n".join([*lines, render_receipt(receipt)])], failed=bool(receipt.failed))
        case "list":
            return await _tasks(ask, request)
        case _:
            found = (await ask("reconcile", scope=await scope_called(ask, request.project_name))).suggestions
            return render_suggestions(Suggestions(found[: request.limit])).replace("revise with", "lore-task with")


def _wording(subject: str, description: str | None) -> dict[str, str]:
    """The subject opens the text, so that two tasks with one description stay apart."""
    return {"title": subject, "text": "\n\n".join(filter(None, [subject, description]))}


async def _tasks(ask: Ask, request: arguments.Task) -> str:
    status = vault.STATES[request.state or "open"]
    filters = {"about": request.entity, "due_by": request.due_before, "status": status}
    tasks = await listed(ask, request.project_name, None, kind=TASK, limit=ALL, **filters)
    start, limit = start_of(request.start_cursor), request.limit or 50
    tasks = [its for its in tasks if status != ACTIVE or request.state in (None, _progress(its))][start:]
    overdue = [its for its in tasks[:limit] if "overdue" in its.remarks]
    rest = [its for its in tasks[:limit] if "overdue" not in its.remarks]
    sections = [section("Overdue", overdue)] if overdue else []
    sections += [section("Active" if status == ACTIVE else "Closed", rest)] if rest or not overdue else []
    return "\n\n".join(sections) + more(tasks, start, limit)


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
                "text": needed(request.decision, "decision"),
                "rationale": needed(request.rationale, "rationale"),
                "alternatives": alternatives,
                "consequences": request.consequences,
                "entities": await entities_called(ask, request.affects),
                "created": request.decided_at,
                "propose": is_proposal(request.status),
            }
            return render_receipt(await save(ask, request, fields))
        case "get":
            return render_items(await ask("read", ids=[needed(request.decision_id, "decisionId")]))
        case "supersede":
            new = needed(request.new_decision_id, "newDecisionId")
            return await revise(
                ask, request.old_decision_id, "oldDecisionId", action="supersede", other=new, reason=request.reason
            )
        case "review":
            again = "90d" if request.review_by is None else request.review_by
            return await revise(
                ask, request.decision_id, "decisionId", action="reviewed", review_by=again, reason=request.reason
            )
        case _:
            about, limit = (
                needed(request.entity, "entity") if request.action == "context" else None,
                request.limit or 20,
            )
            filters = {
                "about": about,
                "due_by": request.review_before,
                "status": state_of(request.status),
            }
            found = await listed(
                ask, request.project_name, request.start_cursor, kind=DECISION, limit=limit + 1, **filters
            )
            return section("Decisions", found[:limit]) + more(found, start_of(request.start_cursor), limit)


@TOOLS.tool("lore-procedure", writes=True)
async def procedure(ask: Ask, request: arguments.Procedure) -> str:
    """scan-candidates finds work that recurs; propose a procedure from two or more sources; deprecate one."""
    if request.action == "deprecate":
        return await revise(ask, request.memory_id, "memoryId", action="deprecate", reason=request.reason)
    if request.action == "scan-candidates":
        found = await ask(
            "procedure_candidates", scope=await scope_called(ask, request.project_name), limit=request.limit
        )
        text = render_candidates(Candidates([its for its in found.candidates if its.score >= request.min_score]))
        return text.replace(
            "remember with kind procedure, steps, and these ids as sources", "propose, with these as sourceMemoryIds"
        )
    title = needed(request.title, "title")
    lists = {"Activation Conditions": request.activation_conditions, "Known Failure Modes": request.failure_modes}
    sections = ["\n- ".join([f"## {heading}", *lines]) for heading, lines in lists.items() if lines]
    fields = {
        "kind": PROCEDURE,
        "title": title,
        "text": "\n\n".join([title, *sections, *filter(None, [request.notes])]),
        "steps": request.steps,
        "sources": request.source_memory_ids,
        "entities": await entities_called(ask, request.entity),
    }
    return render_receipt(await save(ask, request, fields))
