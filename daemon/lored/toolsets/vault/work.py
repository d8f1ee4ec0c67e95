"""The tools for the kinds of memory that have a life cycle: `lore-task`, `lore-decision` and `lore-procedure`."""

from typing import Any

from lored.memories.reading import Item, render_items
from lored.memories.remember import render_receipt
from lored.model import vault
from lored.model.details import DECISION, PROCEDURE, TASK
from lored.model.errors import Invalid
from lored.model.lifecycles import ACTIVE
from lored.review.done_tasks import Suggestions, render_suggestions
from lored.review.procedures import Candidates, render_candidates
from lored.toolsets.base import MAX_LIMIT, Asker, Result, project_scope
from lored.toolsets.vault import arguments
from lored.toolsets.vault.common import (
    TOOLS,
    check_not_moved,
    entity_names,
    is_proposal,
    list_items,
    list_page,
    read_item,
    required,
    revise,
    save,
    start_of,
    status_filter,
    write_fields,
)
from lored.toolsets.vault.results import next_page_line, section

# The action of `revise` for each state that ends a task.
_CLOSING_ACTIONS: dict[str | None, str] = {"done": "close", "cancelled": "cancel"}


@TOOLS.tool("lore-task", writes=True)
async def task(ask: Asker, request: arguments.Task) -> str | Result:
    """create, update, close or list tasks; close-many by ids; reconcile names those that seem done."""
    fields: dict[str, Any] = {"due": request.due_date} | vault.progress_of(request.state, request.blocked_by)
    fields["entities"] = await entity_names(ask, request.entity)
    match request.action:
        case "create":
            fields |= _title_and_text(required(request.subject, "subject"), request.description)
            receipt = await save(ask, request, fields | {"kind": TASK})
            if request.state in _CLOSING_ACTIONS:
                return await revise(ask, receipt.id, action=_CLOSING_ACTIONS[request.state])
            return render_receipt(receipt)
        case "update":
            return await _update_task(ask, request, fields)
        case "close":
            return await _close_tasks(ask, request, [request.task_id or ""], "taskId")
        case "close-many":
            return await _close_tasks(ask, request, request.ids, "ids")
        case "list":
            return await _list_tasks(ask, request)
        case "reconcile":
            suggestions = (await ask("reconcile", scope=await project_scope(ask, request.project_name))).suggestions
            text = render_suggestions(Suggestions(suggestions[: request.limit]))
            return text.replace("revise with", "lore-task with")


def _title_and_text(subject: str, description: str | None) -> dict[str, str]:
    """Return a task's title and text. The text includes the subject, or tasks with equal descriptions would merge."""
    return {"title": subject, "text": "\n\n".join(filter(None, [subject, description]))}


async def _update_task(ask: Asker, request: arguments.Task, fields: dict[str, Any]) -> str:
    item = await read_item(ask, required(request.task_id, "taskId"))
    if item.kind != TASK:
        raise Invalid(f"That is a {item.kind}, and no task. Use lore-memory with action update.")
    await check_not_moved(ask, request, item)
    if request.description is not None:
        fields |= _title_and_text(request.subject or item.title, request.description)
    elif request.subject:
        first_paragraph, _, rest = item.text.partition("\n\n")
        fields |= _title_and_text(request.subject, rest if first_paragraph == item.title else item.text)
    is_reopened = request.state and item.status != ACTIVE
    action = _CLOSING_ACTIONS.get(request.state, "restore" if is_reopened else "edit")
    return await revise(ask, item.id, action=action, **write_fields(request) | fields)


async def _close_tasks(ask: Asker, request: arguments.Task, ids: list[str], argument_name: str) -> str | Result:
    action = _CLOSING_ACTIONS.get(request.state or "done")
    if action is None:
        raise Invalid("A task is closed as done or cancelled. For another `state`, use the action update.")
    ids = required(list(dict.fromkeys(id_.strip() for id_ in ids if id_.strip())), argument_name)
    items = (await ask("read", ids=ids, preview=True)).items
    closed = [item for item in items if item.kind == TASK and item.status != ACTIVE]
    lines = [f"Unchanged: {item.id} is {item.status} already." for item in closed]
    # An id may be shortened, and may end in `@STORE`.
    open_ids = [id_ for id_ in ids if not any(item.record.startswith(id_.partition("@")[0]) for item in closed)]
    if not open_ids:
        return "\n".join(lines)
    receipt = await ask("revise", id=open_ids[0], also=open_ids[1:], action=action, reason=request.reason)
    return Result(["\n".join([*lines, render_receipt(receipt)])], failed=bool(receipt.failed))


async def _list_tasks(ask: Asker, request: arguments.Task) -> str:
    status = vault.STATES[request.state or "open"]
    filters = {"about": request.entity, "due_by": request.due_before, "status": status}
    tasks = await list_items(ask, request.project_name, None, kind=TASK, limit=MAX_LIMIT, **filters)
    start = start_of(request.start_cursor)
    limit = request.limit or 50
    tasks = [item for item in tasks if status != ACTIVE or request.state in (None, _open_state(item))][start:]
    overdue = [item for item in tasks[:limit] if "overdue" in item.remarks]
    rest = [item for item in tasks[:limit] if "overdue" not in item.remarks]
    sections = [section("Overdue", overdue)] if overdue else []
    if rest or not overdue:
        sections.append(section("Active" if status == ACTIVE else "Closed", rest))
    return "\n\n".join(sections) + next_page_line(tasks, start, limit)


def _open_state(item: Item) -> str:
    """Return the vault tool's state for an active task."""
    if item.details.blocker:
        return "blocked"
    return "in-progress" if item.details.started else "open"


@TOOLS.tool("lore-decision", writes=True)
async def decision(ask: Asker, request: arguments.Decision) -> str:
    """create, list, get, supersede or review decisions; context finds those that govern an entity."""
    match request.action:
        case "create":
            alternatives = [request.alternatives] if isinstance(request.alternatives, str) else request.alternatives
            fields = {
                "kind": DECISION,
                "text": required(request.decision, "decision"),
                "rationale": required(request.rationale, "rationale"),
                "alternatives": alternatives,
                "consequences": request.consequences,
                "entities": await entity_names(ask, request.affects),
                "created": request.decided_at,
                "propose": is_proposal(request.status),
            }
            return render_receipt(await save(ask, request, fields))
        case "get":
            return render_items(await ask("read", ids=[required(request.decision_id, "decisionId")]))
        case "supersede":
            new = required(request.new_decision_id, "newDecisionId")
            old = required(request.old_decision_id, "oldDecisionId")
            return await revise(ask, old, action="supersede", other=new, reason=request.reason)
        case "review":
            decision_id = required(request.decision_id, "decisionId")
            review_by = "90d" if request.review_by is None else request.review_by
            return await revise(ask, decision_id, action="reviewed", review_by=review_by, reason=request.reason)
        case "list" | "context":
            about = required(request.entity, "entity") if request.action == "context" else None
            filters = {"about": about, "due_by": request.review_before, "status": status_filter(request.status)}
            return await list_page(ask, request, "Decisions", request.limit or 20, kind=DECISION, **filters)


@TOOLS.tool("lore-procedure", writes=True)
async def procedure(ask: Asker, request: arguments.Procedure) -> str:
    """scan-candidates finds work that recurs; propose a procedure from two or more sources; deprecate one."""
    if request.action == "deprecate":
        return await revise(ask, required(request.memory_id, "memoryId"), action="deprecate", reason=request.reason)
    if request.action == "scan-candidates":
        scope = await project_scope(ask, request.project_name)
        candidates = (await ask("procedure_candidates", scope=scope, limit=request.limit)).candidates
        candidates = [candidate for candidate in candidates if candidate.score >= request.min_score]
        text = render_candidates(Candidates(candidates))
        return text.replace(
            "remember with kind procedure, steps, and these ids as sources", "propose, with these as sourceMemoryIds"
        )
    title = required(request.title, "title")
    lists = {"Activation Conditions": request.activation_conditions, "Known Failure Modes": request.failure_modes}
    sections = ["\n- ".join([f"## {heading}", *lines]) for heading, lines in lists.items() if lines]
    fields = {
        "kind": PROCEDURE,
        "title": title,
        "text": "\n\n".join([title, *sections, *filter(None, [request.notes])]),
        "steps": request.steps,
        "sources": request.source_memory_ids,
        "entities": await entity_names(ask, request.entity),
    }
    return render_receipt(await save(ask, request, fields))
