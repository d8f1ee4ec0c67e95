"""Working out how the memories with one key are served, if both the user and a team have it. See `model/sharing.py`."""

from collections.abc import Iterator

from msgspec.structs import replace

from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.model import sharing
from lored.model.entries import STUB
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


def keys_handed_over_to(rows: Rows, id_: str) -> list[tuple[str, str]]:
    """The scope and key of each memory that was handed over to a team's record. A purged record has no key itself."""
    record, _, store = id_.partition("@")
    query = (
        "SELECT scope, key FROM memories WHERE handed_over IN (SELECT id FROM entries WHERE (record, store) = (?, ?))"
    )
    return rows.db.execute(query, (record, store)).fetchall() if is_team(store) else []


def keys_of_files_and_teams(rows: Rows) -> list[tuple[str, str]]:
    """The scope and key of each memory that both a repository's file and a team store have."""
    query = """SELECT DISTINCT other.store, file.scope, file.key FROM memories file INDEXED BY memories_in_files
        CROSS JOIN memories other INDEXED BY memories_by_key USING (key, scope) WHERE file.store = 'repo'"""
    return sorted({(scope, key) for store, scope, key in rows.db.execute(query) if is_team(store)})


def _sharing_of(memory: Memory) -> tuple[object, ...]:
    pin = [getattr(memory.details, name) for name in sharing.PIN_FIELDS]
    return memory.shared_as, memory.differs_from, memory.purged_from, memory.promoted_by_you, *pin


def _as_served(rows: Rows, memories: list[Memory]) -> list[Memory]:
    teams = {memory.id: memory for memory in memories if is_team(memory.store)}
    own_memories = []
    for own in (memory for memory in memories if memory.store in OWN_STORES):
        others = [team for _, team in sorted(teams.items()) if _is_same_memory(rows, own, team)]
        if copy := next((team for team in others if _has_taken_over(rows, team, own)), None):
            teams[copy.id] = sharing.as_served_to_author(copy, own)
            own_memories.append(sharing.as_handed_over(own, copy))
        elif store := _store_that_purged(rows, own):
            own_memories.append(sharing.as_purged_by_team(own, store))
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


def _store_that_purged(rows: Rows, own: Memory) -> str | None:
    """The team store that has purged the entry to which a memory was handed over, if one has."""
    location = rows.locate_entry(own.handed_over) if own.handed_over and own.status == ACTIVE else None
    if location is None:
        return None
    store, record = location
    stubs = {entry.id for entry in rows.history(store, record).entries if entry.type == STUB}
    return store if own.handed_over in stubs else None


def _has_taken_over(rows: Rows, team: Memory, own: Memory) -> bool:
    if not own.handed_over or own.status != ACTIVE:
        return False
    return own.handed_over in entries_in_effect(rows.history(team.store, team.record))
