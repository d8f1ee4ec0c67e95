"""What a set of tools is made of."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar, get_type_hints

from msgspec import Struct

from lored.model import scopes
from lored.model.errors import Invalid

H = TypeVar("H", bound=Callable[..., Awaitable[Any]])


class Ask(Protocol):
    """Performs an operation for the tool's caller. A field that is None is not sent."""

    async def __call__(self, operation: str, /, **fields: Any) -> Any: ...


class Result(NamedTuple):
    """A text is sent as it is, and any other block as JSON."""

    blocks: list[Any]
    failed: bool = False


class SetTool(NamedTuple):
    description: str
    request: type[Struct]
    # It returns a `Result`, or its only block.
    handler: Callable[[Ask, Any], Awaitable[Any]]
    writes: bool


@dataclass
class ToolSet:
    name: str
    instructions: str
    # How the other tool reports a failure.
    failure: Callable[[str], Result] = lambda message: Result([message], failed=True)
    # To Lore a null is a field that was not sent. For these arguments, such as `scope.kind`, it stands for a value.
    nulls: dict[str, str] = field(default_factory=dict)
    tools: dict[str, SetTool] = field(default_factory=dict)
    # By its address, the tool that gives a resource.
    resources: dict[str, Callable[[Ask], Awaitable[Any]]] = field(default_factory=dict)

    def tool(self, name: str, *, writes: bool = False) -> Callable[[H], H]:
        """The handler's docstring describes the tool, and its `request` gives the arguments."""

        def declare(handler: H) -> H:
            description = " ".join((handler.__doc__ or "").split())
            self.tools[name] = SetTool(description, get_type_hints(handler)["request"], handler, writes)
            return handler

        return declare


class Nothing(Struct):
    pass


async def scope_called(ask: Ask, project: str | None) -> str | None:
    """The scope that goes by a project's bare name. None for the caller's own, which is the default."""
    if not project:
        return None
    here = (await ask("status")).scopes
    name = scopes.name_part(project.replace("\\", "/").rstrip("/").rpartition("/")[2])
    known = dict.fromkeys([*here, *(its.scope for its in (await ask("scopes")).scopes)])
    named = [its for its in known if name == name_of(its) and scopes.kind_of(its) != "branch"]
    if scopes.is_scope(project):
        named = [project]
    if len(named) > 1 and named[0] not in here:
        raise Invalid(f"Several projects have that name: {', '.join(named)}. Give one of these in its place.")
    scope = next(iter(named), f"project::{name}")
    return None if scope in here and scope != scopes.GLOBAL else scope


def name_of(scope: str) -> str:
    return scope.rpartition("::")[2].rpartition("/")[2]
