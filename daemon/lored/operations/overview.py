"""Operations that show how memories are spread over scopes, and that name and join scopes."""

import asyncio
from collections import Counter
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope
from lored.context.accounts import totals
from lored.index.rows import Tally
from lored.index.selection import EXPIRED
from lored.model import scopes
from lored.model.lifecycles import ACTIVE, ARCHIVED, RETIRED
from lored.model.places import Alias, Binding
from lored.projects.maps import ProjectMaps
from lored.recall.ledger import Ledger
from lored.recall.visibility import visible
from lored.writer.requests import Request


class ScopeCount(Struct, frozen=True):
    scope: str
    count: Annotated[int, Meta(description="Live memories.")]
    archived: int
    expired: int
    applies: Annotated[bool, Meta(description="Whether it applies to the caller's folder.")]
    closed: Annotated[bool, Meta(description="Whether its project is archived.")] = False


class Stats(Struct, frozen=True, kw_only=True):
    total: Annotated[int, Meta(description="Live memories, which `kinds` and `stores` also count.")]
    scopes: list[ScopeCount]
    kinds: dict[str, int]
    stores: dict[str, int]
    sessions: Annotated[int | None, Meta(description="On this device, in any scope. Null for an agent.")]
    injections: int | None
    injected_characters: int | None
    fixes_offered: Annotated[int | None, Meta(description="How often a session here was shown a fix for its error.")]
    fixes_worked: Annotated[int | None, Meta(description="How often the command then worked.")]
    fixes_failed: Annotated[int | None, Meta(description="How often it failed again in the same way.")]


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


def _counts(call: Call, tallies: list[Tally], always: tuple[str, ...]) -> list[ScopeCount]:
    counts: Counter[tuple[str, str]] = Counter()
    for tally in tallies:
        counts[tally.scope, ARCHIVED if tally.status in RETIRED else tally.status] += tally.memories
    names = sorted({*always, *(tally.scope for tally in tallies)}, key=_in_order)
    here = call.caller.place.scopes
    return [ScopeCount(s, counts[s, ACTIVE], counts[s, ARCHIVED], counts[s, EXPIRED], s in here) for s in names]


def _in_order(scope: str) -> tuple[int, str]:
    return scopes.precedence(scope), scope


async def stats(call: Call, request: InScope) -> Stats:
    rows = call.index.rows
    selection = visible(rows, call.caller, request.scope)
    tallies = rows.tallies(selection)
    kinds: Counter[str] = Counter()
    stores: Counter[str] = Counter()
    for tally in tallies:
        if tally.status == ACTIVE:
            kinds[tally.kind] += tally.memories
            stores[tally.store] += tally.memories
    # These count what every agent was told, whatever its namespaces.
    use = totals(call.service(Ledger)) if call.caller.kind == "person" else (None,) * 6
    return Stats(
        total=kinds.total(),
        scopes=_counts(call, tallies, selection.scopes or ()),
        kinds=dict(kinds),
        stores=dict(stores),
        sessions=use[0],
        injections=use[1],
        injected_characters=use[2],
        fixes_offered=use[3],
        fixes_worked=use[4],
        fixes_failed=use[5],
    )


async def list_scopes(call: Call, request: ListScopes) -> Scopes:
    rows = call.index.rows
    counts = _counts(call, rows.tallies(visible(rows, call.caller, scopes.ALL)), ())
    counts = [count for count in counts if request.contains.lower() in count.scope]
    closed = {its.scope for its in await asyncio.to_thread(call.service(ProjectMaps).all) if its.archived}
    counts = [replace(count, closed=count.scope in closed) for count in counts]
    listed = {count.scope for count in counts}
    return Scopes(counts, [Alias(old, new) for old, new in sorted(rows.places.aliases.moved.items()) if new in listed])


async def tree(call: Call, request: InScope) -> Tree:
    index = call.index
    selection = visible(index.rows, call.caller, request.scope)
    found = await index.scan(lambda rows: [(row.memory(), row.shadowed_by) for row in rows.select(selection)])
    leaves: dict[str, list[Leaf]] = {scope: [] for scope in selection.scopes or ()}
    for memory, shadowed_by in sorted(found, key=lambda pair: (pair[0].key, pair[0].store)):
        leaves.setdefault(memory.scope, []).append(Leaf(memory.id, memory.key, memory.title, memory.store, shadowed_by))
    return Tree([Branch(scope, leaves[scope]) for scope in sorted(leaves, key=_in_order)])


async def bind(call: Call, request: Bind) -> Binding:
    workdir = call.workdir
    return await call.places.bind(
        call.caller, workdir.root if workdir.checkout else workdir.root and workdir.cwd, request.name
    )


async def alias(call: Call, request: AddAlias) -> Alias:
    made = await call.places.alias(call.caller, request.old, request.new)
    if made.old == made.new:
        await call.places.stop_reading(call.caller, call.workdir, made.old)
    return made
