"""The tools for what has a life cycle of its own: `lore-task`, `lore-decision` and `lore-procedure`."""

from typing import Any

from lored.model import vault
from lored.model.details import DECISION, PROCEDURE, TASK
from lored.model.lifecycles import ACTIVE
from lored.operations.reading import Item, render_items
from lored.operations.suggesting import Candidates, Suggestions, render_candidates, render_suggestions
from lored.operations.writing import render_receipt
from lored.toolsets.declaring import Ask, Result, scope_called
from lored.toolsets.vault import arguments
from lored.toolsets.vault.asking import ALL, TOOLS, fields_of, listed, needed, revise, save
from lored.toolsets.vault.results import section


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
            subject = needed(request.subject, "subject")
            text = "\n\n".join(filter(None, [subject, request.description]))
            receipt = await save(ask, request, fields | {"kind": TASK, "text": text})
            return await revise(ask, receipt.id, "", action=ending) if ending else render_receipt(receipt)
        case "update":
            (before,) = (await ask("read", ids=[needed(request.task_id, "taskId")])).items
            reopening = "restore" if request.state and before.status != ACTIVE else "edit"
            return await revise(ask, before.id, "", action=ending or reopening, **fields_of(request) | fields)
        case "close" | "close-many":
            ids = [request.task_id or ""] if request.action == "close" else request.ids
            ids = needed(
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
            tasks = await listed(ask, request.project_name, request.start_cursor, kind=TASK, limit=ALL, **filters)
            tasks = [its for its in tasks if ending or request.state in (None, _progress(its))]
            overdue, limit = (
                [its for its in tasks[: request.limit or 50] if "overdue" in its.remarks],
                request.limit or 50,
            )
            rest = section(
                "Closed" if ending else "Active",
                tasks[len(overdue) :],
                limit - len(overdue) or None,
                str(int(request.start_cursor or 0) + len(overdue)),
            )
            return f"{section('Overdue', overdue)}\n\n{rest}" if overdue else rest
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
                "text": needed(request.decision, "decision"),
                "rationale": needed(request.rationale, "rationale"),
                "alternatives": alternatives,
                "consequences": request.consequences,
                "entities": request.affects and [its.replace(":", " ") for its in request.affects],
                "created": request.decided_at,
                "propose": request.status == "proposed",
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
                "status": vault.STATES[request.status or "accepted"],
            }
            found = await listed(
                ask, request.project_name, request.start_cursor, kind=DECISION, limit=limit + 1, **filters
            )
            return section("Decisions", found, limit, request.start_cursor)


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
        "entities": request.entity and [request.entity],
    }
    return render_receipt(await save(ask, request, fields))
