"""A row's "reach" is everything that decides who may see it, encoded as one JSON string.

Many rows share a reach, so visibility is checked once per reach instead of once per row.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from lored.index.database import as_json
from lored.model.lineage import Lineage, WrittenIn
from lored.model.memories import Memory

# Follows the store's name in the reach of a team's memory that the user has promoted. No store's name has it.
_PROMOTED = "+"


class ReachParts(NamedTuple):
    store: str
    namespace: str
    audience: tuple[str, ...]
    written_in: WrittenIn | None
    promoted_by_you: bool


def reach_of(store: str, namespace: str, audience: Sequence[str] = (), written_in: WrittenIn | None = None) -> str:
    parts: list[object] = [store, namespace, audience]
    if written_in and written_in.lineage:
        parts += [written_in.scope, written_in.lineage.host, written_in.lineage.root]
    elif written_in:
        parts += [written_in.scope, written_in.folder]
    return as_json(parts)


def reach_of_memory(memory: Memory) -> str:
    store = memory.store + _PROMOTED if memory.promoted_by_you else memory.store
    return reach_of(store, memory.namespace, memory.audience, memory.written_in)


@functools.lru_cache(maxsize=4096)
def parts_of(reach: str) -> ReachParts:
    store, namespace, audience, *repository = msgspec.json.decode(reach)
    written_in = None
    match repository:
        case [scope, host, root]:
            written_in = WrittenIn(scope, Lineage(host, root))
        case [scope, folder]:
            written_in = WrittenIn(scope, folder=folder)
    return ReachParts(store.removesuffix(_PROMOTED), namespace, tuple(audience), written_in, store.endswith(_PROMOTED))
