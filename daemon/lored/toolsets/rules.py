"""The rules tool's three MCP tools. Their arguments are undocumented, so ours are modelled on a rule's fields."""

from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.requests import bounded
from lored.memories.remember import render_receipt
from lored.model.errors import Invalid
from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id
from lored.toolsets.base import Asker, ToolSet, project_scope

TOOLS = ToolSet(
    "rules", "Call get_rules before you work on a file. Propose a rule when the user states or corrects one."
)


class Get(Struct):
    files: Annotated[list[str], Meta(description="The files that you will read or edit.")] = []
    paths: list[str] = []
    path: str | None = None
    task: Annotated[str | None, Meta(description="What you are about to do.")] = None


class Search(Struct):
    query: str
    project: str | None = None
    limit: int = 10


class Propose(Struct):
    text: Annotated[str, Meta(description="One sentence, up to 500 characters.")]
    evidence: Annotated[str, Meta(description="Where you saw that it holds.")]
    scope: Annotated[str | dict[str, str], Meta(description="global, section:FOLDER or glob:PATTERN.")] = "global"
    project: str | None = None
    title: str | None = None
    triggers: Annotated[list[str] | None, Meta(description="Words of the tasks for which it matters.")] = None
    always: bool | None = None
    refs: list[str] | None = None


@TOOLS.tool("get_rules")
async def get_rules(ask: Asker, request: Get) -> str:
    """The rules for some files and a task, most specific first. A rule whose triggers are not met gives its title."""
    files = [*request.files, *request.paths, *filter(None, [request.path])]
    return (await ask("context", view="rules", files=files, task=request.task)).text or "No further rule applies."


@TOOLS.tool("search_rules")
async def search_rules(ask: Asker, request: Search) -> str:
    """Find active rules by their words."""
    scope = await project_scope(ask, request.project)
    hits = (await ask("recall", query=request.query, kind="rule", status=ACTIVE, scope=scope, limit=request.limit)).hits
    rules = (await ask("read", ids=[hit.id for hit in hits])).items if hits else []
    lines = []
    for rule in rules:
        applies_to = rule.details.section or " ".join(rule.paths) or "global"
        lines.append(f"- ({applies_to}) {rule.text} [{short_id(rule.id)}]")
    return bounded(lines, "\n") or "No rule matches."


@TOOLS.tool("propose_rule", writes=True)
async def propose_rule(ask: Asker, request: Propose) -> str:
    """Propose a rule. It waits for the user if it looks risky, clashes with another, or exceeds a limit."""
    scope = request.scope
    if isinstance(scope, dict):
        scope = f"{scope.get('type')}:{scope.get('value') or ''}"
    scope_type, _, value = scope.partition(":")
    if scope_type not in (("section", "glob") if value else ("global",)):
        raise Invalid("`scope` is global, section:FOLDER or glob:PATTERN.")
    receipt = await ask(
        "remember",
        kind="rule",
        scope=await project_scope(ask, request.project),
        section=value if scope_type == "section" else None,
        paths=[value] if scope_type == "glob" else None,
        links=request.refs,
        **{name: getattr(request, name) for name in ("text", "evidence", "title", "triggers", "always")},
    )
    return f"{render_receipt(receipt)}\nStatus: {'active' if receipt.status == ACTIVE else 'pending'}"
