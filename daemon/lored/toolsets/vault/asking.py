"""The set, and how the arguments that its tools share become requests."""

from typing import Any, TypeVar

from lored.model import scopes, vault
from lored.model.errors import Invalid
from lored.operations.reading import Item
from lored.operations.writing import render_receipt
from lored.toolsets.declaring import Ask, ToolSet, scope_called
from lored.toolsets.vault import arguments

T = TypeVar("T")
TOOLS = ToolSet(
    "vault",
    "Memories, decisions, tasks and facts from earlier sessions. Start with lore-context action wake-up.",
    cleared_by_null=("reviewBy", "dueDate", "expiresAt", "expiresOn", "blockedBy"),
)
_KEPT = ("keywords", "synopsis", "confidence", "author", "agent", "session")
ALL = 10_000


def needed(value: T | None, name: str) -> T:
    if not value:
        raise Invalid(f"This action needs `{name}`.")
    return value


def fields_of(request: arguments.Written, **extra: str | None) -> dict[str, Any]:
    """What every write and edit has."""
    bundle = request.scope or arguments.Bundle()
    expires = request.expires_at if bundle.expires_at is None else bundle.expires_at
    if bundle.lifetime == "expires":
        needed(expires, "scope.expiresAt")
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


async def save(ask: Ask, request: arguments.Written, fields: dict[str, Any], **extra: str | None) -> Any:
    """What is for several projects is global."""
    names = [*filter(None, [request.project_name]), *request.project_names]
    everywhere = len(names) > 1 or (request.scope and request.scope.kind in ("team", "global"))
    scope = scopes.GLOBAL if everywhere else await scope_called(ask, next(iter(names), None))
    return await ask("remember", **fields_of(request, **extra) | {"scope": scope, "key": request.topic_key} | fields)


async def revise(ask: Ask, id_: str | None, name: str, **fields: Any) -> str:
    return render_receipt(await ask("revise", id=needed(id_, name), **fields))


async def listed(ask: Ask, project: str | None, cursor: str | None = None, **filters: Any) -> list[Item]:
    if not (cursor or "0").isdecimal():
        raise Invalid("`startCursor` must be one that a list has given.")
    items: list[Item] = (
        await ask("list", scope=await scope_called(ask, project), offset=int(cursor or 0), **filters)
    ).items
    return items
