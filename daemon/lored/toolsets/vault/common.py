"""The vault tool set, and the helpers that turn its tools' shared arguments into Lore's operations."""

import json
from typing import Any, TypeVar

from lored.memories.reading import Item
from lored.memories.remember import render_receipt
from lored.model import scopes, vault
from lored.model.details import DIGEST
from lored.model.errors import Invalid
from lored.model.graph.schema import schema_of
from lored.toolsets.base import Asker, ToolSet, cursor_offset, project_scope
from lored.toolsets.vault import arguments
from lored.toolsets.vault.results import next_page_line, section

T = TypeVar("T")
TOOLS = ToolSet(
    "vault",
    "Memories, decisions, tasks and facts from earlier sessions. Start with lore-context action wake-up.",
    nulls=dict.fromkeys(("reviewBy", "dueDate", "expiresAt", "expiresOn", "blockedBy", "scope.expiresAt"), "")
    | {"scope.kind": "project"},
)
# The arguments that Lore stores unchanged in a memory's `extra`.
_EXTRAS = ("keywords", "synopsis", "confidence", "author", "agent", "session")


def required(value: T | None, name: str) -> T:
    if not value:
        raise Invalid(f"This action needs `{name}`.")
    return value


def write_fields(request: arguments.Write, **extra: str | None) -> dict[str, Any]:
    """Return the fields of `remember` or `revise` for the arguments that all writes and edits share."""
    bundle = request.scope or arguments.Bundle()
    expires = request.expires_at if bundle.expires_at is None else bundle.expires_at
    if bundle.lifetime == "expires":
        required(expires, "scope.expiresAt")
    values = {name: getattr(request, name) for name in _EXTRAS} | extra
    values |= {"topic": request.topic_name, "lifetime": bundle.lifetime, "expires_on": request.expires_on}
    values |= {"audience": bundle.audience, "affects": request.affects_ids and ", ".join(request.affects_ids)}
    return {
        "tags": request.tags,
        "audience": vault.audience_of(bundle.kind, bundle.key),
        "until": expires or (request.expires_on and vault.event_of(request.expires_on)),
        "ttl_days": 7 if bundle.lifetime == "session-only" and not expires else None,
        "clear_ttl": expires == "" or (bundle.lifetime == "persistent" and not expires),
        "review_by": request.review_by,
        "supersedes": request.supersedes_ids,
        "reason": request.reason,
        "extra": {name: value for name, value in values.items() if isinstance(value, str)},
    }


async def _scope_of(ask: Asker, request: arguments.Write, default: str | None = None) -> str | None:
    """Return the scope to write to. A memory for several projects or for the team is global."""
    names = [*filter(None, [request.project_name]), *request.project_names]
    if len(set(names)) > 1 or (request.scope and request.scope.kind in ("team", "global")):
        return scopes.GLOBAL
    return await project_scope(ask, names[0]) if names else default


async def save(ask: Asker, request: arguments.Write, fields: dict[str, Any], **extra: str | None) -> Any:
    place = {"scope": await _scope_of(ask, request), "key": request.topic_key}
    return await ask("remember", **write_fields(request, **extra) | place | fields)


def kind_of(request: arguments.Memory | arguments.Query) -> str | None:
    """Return Lore's kind for a request. The vault tool marks a digest by its `source`, and not by its `kind`."""
    return DIGEST if request.source == "digest" else request.kind and vault.KINDS[request.kind]


def is_proposal(status: str | None) -> bool:
    if status not in (None, "informational", "accepted", "proposed"):
        raise Invalid(f"Nothing starts as {status}. Leave `status` out, and then change it with an action.")
    return status == "proposed"


def status_filter(status: str | None) -> str:
    """Return Lore's status for the `status` by which a list is filtered."""
    if status in ("proposed", "rejected"):
        raise Invalid(f"What is {status} reaches an agent only by its id. The user sees it in `lorectl review`.")
    return vault.STATES[status or "accepted"]


async def entity_name(ask: Asker, name: str) -> str:
    """Return an entity's name with spaces for its colons, unless it is `TYPE:NAME` with a type of the schema.

    Lore reads the part before a colon as a type, but to the vault tool `std::vector` is a name like any other.
    """
    prefix, colon, rest = name.partition(":")
    if colon and ":" not in rest:
        schema = schema_of(json.dumps((await ask("graph", view="schema")).schema))
        if schema.type_named(prefix) in schema.nodes:
            return name
    return " ".join(name.replace(":", " ").split())


async def entity_names(ask: Asker, names: list[str] | str | None) -> list[str] | None:
    """Apply `entity_name` to one name or several. None stays None, so that an edit keeps the memory's entities."""
    names = [names] if isinstance(names, str) else names
    return None if names is None else [await entity_name(ask, name) for name in names if name]


async def read_item(ask: Asker, id_: str) -> Item:
    item: Item = (await ask("read", ids=[id_], preview=True)).items[0]
    return item


async def check_not_moved(ask: Asker, request: arguments.Write, item: Item) -> None:
    """Refuse an edit that would change the memory's scope or key, since its id derives from them."""
    scope = await _scope_of(ask, request, item.scope)
    # An agent may name its project on every call, so naming a project does not move a global memory.
    stays = item.scope in ((await ask("status")).scopes if scope is None else (scope, scopes.GLOBAL))
    if not stays or request.topic_key not in (None, item.key):
        raise Invalid("A memory keeps its project and its topic key. Save it anew, and archive this one.")


async def revise(ask: Asker, id_: str, **fields: Any) -> str:
    return render_receipt(await ask("revise", id=id_, **fields))


def start_of(cursor: str | None) -> int:
    return cursor_offset(cursor, "`startCursor` must be one that a list has given.")


async def list_items(ask: Asker, project: str | None, cursor: str | None = None, **filters: Any) -> list[Item]:
    if about := filters.get("about"):
        filters["about"] = await entity_name(ask, about)
    scope = await project_scope(ask, project)
    items: list[Item] = (await ask("list", scope=scope, offset=start_of(cursor), **filters)).items
    return items


async def list_page(
    ask: Asker, request: arguments.Pinned | arguments.Decision, heading: str, limit: int, **filters: Any
) -> str:
    """Return one page of a list as a Markdown section."""
    items = await list_items(ask, request.project_name, request.start_cursor, limit=limit + 1, **filters)
    return section(heading, items[:limit]) + next_page_line(items, start_of(request.start_cursor), limit)
