"""Working out how the memories with one key are served, if both the user and a team have it. See `model/sharing.py`."""

from collections.abc import Iterator

from msgspec.structs import replace

from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.model import sharing
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING
from lored.model.memories import Memory
from lored.model.resolving import entries_in_effect, resolve
from lored.model.stores import OWN_STORES, is_team


def rows_to_update(rows: Rows, scope: str, key: str) -> Iterator[Memory]:
    """Yield each of a key's memories whose row must change, now that one of them has."""
    query = "SELECT store, data FROM memories INDEXED BY memories_by_key WHERE key = ? AND scope = ?"
    found = rows.db.execute(query, (key, rows.places.aliases.current(scope))).fetchall()
    stored = [MEMORIES.unpack(data) for store, data in found if store in OWN_STORES or is_team(store)]
    journaled = (resolve(memory.store, rows.history(memory.store, memory.record)) for memory in stored)
    served = {memory.id: memory for memory in _as_served(rows, [memory for memory in journaled if memory])}
    for memory in stored:
        new = served.get(memory.id)
        # An original is written again in any case, so that whatever ends with it follows the team's memory.
        if new and (new.shared_as or _sharing_of(new) != _sharing_of(memory)):
            yield new


def is_shared(rows: Rows, scope: str, key: str) -> bool:
    """Whether more than one store has a key. For nearly every key, only one has."""
    query = "SELECT count(DISTINCT store) FROM memories INDEXED BY memories_by_key WHERE key = ? AND scope = ?"
    return bool(rows.db.execute(query, (key, rows.places.aliases.current(scope))).fetchone()[0] > 1)


def _sharing_of(memory: Memory) -> tuple[object, ...]:
    return memory.shared_as, memory.differs_from, *(getattr(memory.details, name) for name in sharing.PIN_FIELDS)


def _as_served(rows: Rows, memories: list[Memory]) -> list[Memory]:
    teams = {memory.id: memory for memory in memories if is_team(memory.store)}
    own_memories = []
    for own in (memory for memory in memories if memory.store in OWN_STORES):
        others = [team for _, team in sorted(teams.items()) if _is_same_memory(rows, own, team)]
        if copy := next((team for team in others if _has_taken_over(rows, team, own)), None):
            teams[copy.id] = sharing.with_own_pin(copy, own)
            own_memories.append(sharing.as_handed_over(own, copy))
        else:
            # There is nothing to decide while the team has the user's version to review.
            differing = (
                team.id for team in others if sharing.differs(own, team) and own.handed_over not in team.proposals
            )
            own_memories.append(replace(own, differs_from=next(differing, None)))
    return [*own_memories, *teams.values()]


def _is_same_memory(rows: Rows, own: Memory, team: Memory) -> bool:
    is_agreed = team.status not in (WAITING, REJECTED)
    return is_agreed and not rows.places.are_namesakes(own.written_in, team.written_in)


def _has_taken_over(rows: Rows, team: Memory, own: Memory) -> bool:
    if not own.handed_over or own.status != ACTIVE:
        return False
    return own.handed_over in entries_in_effect(rows.history(team.store, team.record))
