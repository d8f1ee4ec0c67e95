"""Operations that show how memories are spread over scopes, and that name and join scopes."""

import asyncio
from collections import Counter
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope
from lored.index.rows import Tally
from lored.index.selection import EXPIRED
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.lifecycles import ACTIVE, ARCHIVED, RETIRED
from lored.model.places import Alias, Binding
from lored.projects.maps import ProjectMaps
from lored.recall.search import summary
from lored.recall.visibility import visible
from lored.writer.requests import Request


class ScopeCount(Struct, frozen=True):
    scope: str
    count: Annotated[int, Meta(description="Live memories.")]
    archived: int
    expired: int
    applies: Annotated[bool, Meta(description="Whether it applies to the caller's folder.")]
    closed: Annotated[bool, Meta(description="Whether its project is archived.")] = False


class ListScopes(Request, frozen=True, kw_only=True):
    contains: Annotated[str, Meta(description="Only scopes whose name holds this.")] = ""


class Scopes(Struct, frozen=True):
    scopes: list[ScopeCount]
    aliases: list[Alias]


class Leaf(Struct, frozen=True):
    id: str
    key: str
    title: str
    store: str
    shadowed_by: str | None
    summary: str


class Branch(Struct, frozen=True):
    scope: str
    memories: list[Leaf]


class Tree(Struct, frozen=True):
    scopes: Annotated[list[Branch], Meta(description="In order of precedence.")]


class Bind(Request, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="The project's name.")]


class AddAlias(Request, frozen=True, kw_only=True):
    old: Annotated[str, Meta(description="The scope whose memories move.")]
    new: Annotated[str, Meta(description="Where to. The same as `old` undoes an alias.")]


async def list_scopes(call: Call, request: ListScopes) -> Scopes:
    rows = call.index.rows
    counts = count_by_scope(call.caller, rows.tallies(visible(rows, call.caller, scopes.ALL)))
    counts = [count for count in counts if request.contains.lower() in count.scope]
    closed = {project.scope for project in await asyncio.to_thread(call.service(ProjectMaps).all) if project.archived}
    counts = [replace(count, closed=count.scope in closed) for count in counts]
    listed = {count.scope for count in counts}
    moved = call.index.rows.places.aliases.moved
    return Scopes(counts, [Alias(old, new) for old, new in sorted(moved.items()) if new in listed])


async def tree(call: Call, request: InScope) -> Tree:
    selection = visible(call.index.rows, call.caller, request.scope)
    memories = await call.index.scan(lambda rows: [(row.memory(), row.shadowed_by) for row in rows.select(selection)])
    leaves: dict[str, list[Leaf]] = {scope: [] for scope in selection.scopes or ()}
    for memory, shadowed_by in sorted(memories, key=lambda pair: (pair[0].key, pair[0].store)):
        leaf = Leaf(memory.id, memory.key, memory.title, memory.store, shadowed_by, summary(memory))
        leaves.setdefault(memory.scope, []).append(leaf)
    return Tree([Branch(scope, leaves[scope]) for scope in sorted(leaves, key=_by_precedence)])


async def bind(call: Call, request: Bind) -> Binding:
    workdir = call.workdir
    # A checkout is bound as a whole. A folder without a root, such as the home folder, cannot be bound.
    folder = workdir.cwd if workdir.root and not workdir.checkout else workdir.root
    return await call.places.bind(call.caller, folder, request.name)


async def alias(call: Call, request: AddAlias) -> Alias:
    added = await call.places.alias(call.caller, request.old, request.new)
    if added.old == added.new:
        await call.places.stop_reading(call.caller, call.workdir, added.old)
    return added


def count_by_scope(caller: Caller, tallies: list[Tally], always: tuple[str, ...] = ()) -> list[ScopeCount]:
    """Sum up the tallies of each scope. The scopes in `always` are listed even if they are empty."""
    counts: Counter[tuple[str, str]] = Counter()
    for tally in tallies:
        counts[tally.scope, ARCHIVED if tally.status in RETIRED else tally.status] += tally.memories
    names = sorted({*always, *(tally.scope for tally in tallies)}, key=_by_precedence)
    here = caller.place.scopes
    return [ScopeCount(s, counts[s, ACTIVE], counts[s, ARCHIVED], counts[s, EXPIRED], s in here) for s in names]


def _by_precedence(scope: str) -> tuple[int, str]:
    return scopes.precedence(scope), scope
