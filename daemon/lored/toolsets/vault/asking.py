"""The set, and how the arguments that its tools share become requests."""

import json
import re
from typing import Any, TypeVar

from lored.memories.reading import Item
from lored.memories.remember import render_receipt
from lored.model import scopes, vault
from lored.model.errors import Invalid
from lored.model.graph.schema import schema_of
from lored.toolsets.declaring import Ask, ToolSet, scope_called
from lored.toolsets.vault import arguments

T = TypeVar("T")
TOOLS = ToolSet(
    "vault",
    "Memories, decisions, tasks and facts from earlier sessions. Start with lore-context action wake-up.",
    nulls=dict.fromkeys(("reviewBy", "dueDate", "expiresAt", "expiresOn", "blockedBy", "scope.expiresAt"), "")
    | {"scope.kind": "project"},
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


async def _scope_of(ask: Ask, request: arguments.Written, default: str | None = None) -> str | None:
    """What is for several projects is global."""
    names = [*filter(None, [request.project_name]), *request.project_names]
    if len({*names}) > 1 or (request.scope and request.scope.kind in ("team", "global")):
        return scopes.GLOBAL
    return await scope_called(ask, names[0]) if names else default


async def save(ask: Ask, request: arguments.Written, fields: dict[str, Any], **extra: str | None) -> Any:
    place = {"scope": await _scope_of(ask, request), "key": request.topic_key}
    return await ask("remember", **fields_of(request, **extra) | place | fields)


def is_proposal(status: str | None) -> bool:
    if status not in (None, "informational", "accepted", "proposed"):
        raise Invalid(f"Nothing starts as {status}. Leave `status` out, and then change it with an action.")
    return status == "proposed"


def state_of(status: str | None) -> str:
    """For a filter."""
    if status in ("proposed", "rejected"):
        raise Invalid(f"What is {status} reaches an agent only by its id. The user sees it in `lorectl review`.")
    return vault.STATES[status or "accepted"]


async def entity_called(ask: Ask, name: str) -> str:
    """Lore reads what is before a colon as a type. To the vault tool, `std::vector` is a name like any other."""
    prefix, colon, rest = name.partition(":")
    if colon and ":" not in rest:
        schema = schema_of(json.dumps((await ask("graph", view="schema")).schema))
        if schema.type_named(prefix) in schema.nodes:
            return name
    return " ".join(name.replace(":", " ").split())


async def entities_called(ask: Ask, names: list[str] | str | None) -> list[str] | None:
    """None leaves them as they are."""
    names = [names] if isinstance(names, str) else names
    return None if names is None else [await entity_called(ask, its) for its in names if its]


async def fetched(ask: Ask, id_: str | None, name: str) -> Item:
    item: Item = (await ask("read", ids=[needed(id_, name)], preview=True)).items[0]
    return item


async def check_stays(ask: Ask, request: arguments.Written, item: Item) -> None:
    """An id derives from the scope and the key, so an edit changes neither."""
    wanted = await _scope_of(ask, request, item.scope)
    # An agent may name its project on every call, and a global memory belongs to that one too.
    stays = item.scope in ((await ask("status")).scopes if wanted is None else (wanted, scopes.GLOBAL))
    if not stays or request.topic_key not in (None, item.key):
        raise Invalid("A memory keeps its project and its topic key. Save it anew, and archive this one.")


async def revise(ask: Ask, id_: str | None, name: str, **fields: Any) -> str:
    return render_receipt(await ask("revise", id=needed(id_, name), **fields))


def start_of(cursor: str | None) -> int:
    if not re.fullmatch(r"[0-9]{0,9}", cursor or ""):
        raise Invalid("`startCursor` must be one that a list has given.")
    return int(cursor or 0)


async def listed(ask: Ask, project: str | None, cursor: str | None = None, **filters: Any) -> list[Item]:
    if about := filters.get("about"):
        filters["about"] = await entity_called(ask, about)
    items: list[Item] = (
        await ask("list", scope=await scope_called(ask, project), offset=start_of(cursor), **filters)
    ).items
    return items
