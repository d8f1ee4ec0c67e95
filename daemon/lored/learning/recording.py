"""Writing a memory that Lore has learned, as the session's own agent could have."""

import logging
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.index.index import Index
from lored.learning.lessons import Lessons, Placement
from lored.model import scopes
from lored.model.caller import Caller, Place, Provenance
from lored.model.errors import LINE_FAULTS
from lored.model.memories import Memory
from lored.model.stores import DEVICE
from lored.system.config.settings import Settings
from lored.writer.guards import Around
from lored.writer.places import Places
from lored.writer.recorded import RecordedWrites
from lored.writer.records import was_written
from lored.writer.requests import MemoryState, Remember
from lored.writer.writer import Writer

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, index: Index, writer: Writer, places: Places) -> None:
        self._index = index
        self._writer = writer
        self._places = places

    async def write(
        self, lessons: Lessons, request: Remember, state: MemoryState, at: datetime, around: Around | None = None
    ) -> Memory | None:
        """Write to the scope, namespace and store of `lessons.placing`. Returns None if the write is refused."""
        placing = lessons.placing
        when = min(at, datetime.now(UTC)).isoformat()
        request = replace(request, scope=placing.scope, namespace=placing.namespace, created=when)
        state = replace(state, provenance=state.provenance or origin_of(lessons), updated=when)
        state = replace(state, recurrences=state.recurrences or 1)
        try:
            writes = RecordedWrites(caller_for(placing), Settings(), self._places)
            return (await self._writer.submit(await writes.record(request, state, "learned", around))).memory
        except LINE_FAULTS as error:
            # A refused lesson must not hold up the rest of the transcript.
            log.info("A %s from a session was not kept (%s)", request.kind, error.code)
            return None

    async def revise(self, memory: Memory, state: MemoryState, reason: str, at: datetime) -> None:
        """Change a learned memory's state, and nothing that it says."""
        placing = Placement(memory.namespace, memory.scope, store=memory.store, written_in=memory.written_in)
        request = Remember(key=memory.key, text=memory.text, reason=reason)
        origin = Provenance(kind="daemon").attributed_to(memory.written_in)
        state = replace(state, provenance=origin, recurrences=memory.recurrences)
        await self.write(Lessons("", "", placing), request, state, max(at, memory.updated))

    def was_written(self, placing: Placement, key: str) -> bool:
        """Whether a key has ever been used in this scope. What was rejected, retired or purged must not come back."""
        rows = self._index.rows
        scope = self._places.aliases.current(placing.scope)
        names = (scope, *rows.places.aliases.former(scope))
        return any(was_written(rows, placing.namespace, name, key, placing.written_in) for name in names)


def origin_of(lessons: Lessons) -> Provenance:
    repository = scopes.repository_of(lessons.placing.scope)
    origin = Provenance(
        kind="daemon", host=lessons.host, session=lessons.session, repository=repository, branch=lessons.placing.branch
    )
    return origin.attributed_to(lessons.placing.written_in)


def caller_for(placing: Placement) -> Caller:
    """A caller that sees no more than the session's agent does."""
    return Caller(
        kind="daemon",
        now=datetime.now(UTC),
        place=Place(lineages=(placing.written_in,) if placing.written_in else ()),
        mode="local" if placing.store == DEVICE else "remote",
        namespaces=frozenset({placing.namespace}),
        labels=frozenset(),
    )
