"""The types for declaring a set of MCP tools, and the helpers that several sets use."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar, get_type_hints

from msgspec import Struct

from lored.model import scopes
from lored.model.errors import Invalid

H = TypeVar("H", bound=Callable[..., Awaitable[Any]])
# The largest `limit` that a tool sends to an operation. It is also how a tool asks for everything.
MAX_LIMIT = 10_000


class Asker(Protocol):
    """Performs an operation for the tool's caller. A field that is None is not sent."""

    async def __call__(self, operation: str, /, **fields: Any) -> Any: ...


class Result(NamedTuple):
    """A tool's reply, as MCP content blocks. A string is sent as it is, and any other block as JSON."""

    blocks: list[Any]
    failed: bool = False


class SetTool(NamedTuple):
    description: str
    request: type[Struct]
    # The handler returns a `Result`, or just the block if there is only one.
    handler: Callable[[Asker, Any], Awaitable[Any]]
    writes: bool


@dataclass
class ToolSet:
    name: str
    instructions: str
    # Turns an error message into a reply, in the form that the imitated program uses.
    failure: Callable[[str], Result] = lambda message: Result([message], failed=True)
    # The value that a null stands for, by the argument's path, such as `scope.kind`. Any other null counts as not sent.
    nulls: dict[str, str] = field(default_factory=dict)
    tools: dict[str, SetTool] = field(default_factory=dict)
    # The function that reads each MCP resource, by its URI.
    resources: dict[str, Callable[[Asker], Awaitable[Any]]] = field(default_factory=dict)

    def tool(self, name: str, *, writes: bool = False) -> Callable[[H], H]:
        """Register a handler as a tool. Its docstring is the description, and its `request` type gives the schema."""

        def declare(handler: H) -> H:
            description = " ".join((handler.__doc__ or "").split())
            self.tools[name] = SetTool(description, get_type_hints(handler)["request"], handler, writes)
            return handler

        return declare


class NoArguments(Struct):
    pass


async def project_scope(ask: Asker, project: str | None) -> str | None:
    """Return the scope for a project's name, path or scope. None means the caller's own, which is the default."""
    if not project:
        return None
    own_scopes = (await ask("status")).scopes
    name = scopes.name_part(project.replace("\\", "/").rstrip("/").rpartition("/")[2])
    all_scopes = dict.fromkeys([*own_scopes, *(row.scope for row in (await ask("scopes")).scopes)])
    matches = [scope for scope in all_scopes if project_name_of(scope) == name and scopes.kind_of(scope) != "branch"]
    if scopes.is_scope(project):
        matches = [project]
    if len(matches) > 1 and matches[0] not in own_scopes:
        raise Invalid(f"Several projects have that name: {', '.join(matches)}. Give one of these in its place.")
    scope = matches[0] if matches else f"project::{name}"
    return None if scope in own_scopes and scope != scopes.GLOBAL else scope


def project_name_of(scope: str) -> str:
    return scope.rpartition("::")[2].rpartition("/")[2]


def cursor_offset(cursor: str | None, error_message: str) -> int:
    """Return the offset at which a page starts. A cursor is that offset in digits."""
    if not re.fullmatch(r"[0-9]{0,9}", cursor or ""):
        raise Invalid(error_message)
    return int(cursor or 0)
