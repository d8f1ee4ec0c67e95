"""Writing down what sessions teach: fixes, how the fixes that were shown fared, proposed rules, and hand-offs."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.index.index import Index
from lored.learning.fixes import Fix, Sequel, was_followed
from lored.learning.handoff_notices import Handoffs
from lored.learning.handoffs import KEPT, Handoff
from lored.learning.instructions import Instruction
from lored.learning.known_fixes import matching_fixes
from lored.learning.lessons import Lessons, Placement
from lored.learning.trails import TrailFiles
from lored.model import limits, scopes
from lored.model.caller import Caller, Place, Provenance
from lored.model.entries import derive_id
from lored.model.errors import LINE_FAULTS
from lored.model.memories import Memory, derive_key, record_id, shorten
from lored.model.passages import wrap_as_memory
from lored.model.screen import is_clean, sanitize
from lored.model.stores import DEVICE, PERSONAL
from lored.recall.clashes import similar_memories
from lored.recall.ledger import Ledger
from lored.recall.ledger_file import LedgerFailed
from lored.recall.visibility import visible
from lored.runtime.clock import Timer
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.store.sessions import SessionFiles
from lored.system.config.settings import Settings
from lored.writer.guards import Around
from lored.writer.outcomes import add_outcome, outcome_for
from lored.writer.places import Places
from lored.writer.recorded import RecordedWrites
from lored.writer.records import was_written
from lored.writer.requests import MemoryState, Remember
from lored.writer.routing import Router
from lored.writer.writer import Writer

log = logging.getLogger(__name__)

_HANDING_OFF = "Keeping the hand-offs"
_MAX_FIXES_PER_ERROR = 3
# A hand-off is shared only after its session has been silent this long, since each version stays in the journal.
_SILENT_SECONDS = 20.0
_SWEEP_SECONDS = 3_600.0


class Learner(Service):
    can_wait = True

    def __init__(self, runtime: Runtime, index: Index, writer: Writer, places: Places, ledger: Ledger) -> None:
        self.handoffs = Handoffs(TrailFiles(runtime.home.state), SessionFiles(runtime.home.stores), runtime.wall_clock)
        self._runtime = runtime
        self._index = index
        self._writer = writer
        self._places = places
        self._ledger = ledger
        # For each session, the time of the hand-off that was last shared.
        self._shared: dict[str, datetime] = {}
        self._sharing = asyncio.Lock()
        self._next_sweep = Timer(runtime.clock)

    async def start(self) -> None:
        await self.handoffs.load()

    async def learn(self, lessons: Lessons) -> None:
        """Write down what a batch teaches. Doing so twice changes nothing."""
        if lessons.handoff:
            self.handoffs.note(lessons.handoff)
        if lessons.sequels or lessons.fixes or lessons.instructions:
            await self._index.use(functools.partial(self._write_down, lessons))

    async def tick(self, settings: Settings) -> None:
        can_start = self._index.is_ready and not self._sharing.locked()
        if can_start and (self._unshared(settings, _SILENT_SECONDS) or self._next_sweep.is_due):
            self._runtime.jobs.launch(_HANDING_OFF, self._sweep_and_share(settings, _SILENT_SECONDS))

    async def forget_purged(self) -> None:
        await self.handoffs.sweep()

    async def settle(self, settling: Settling) -> None:
        settings = self._runtime.network_config().settings
        await self._runtime.jobs.run(_HANDING_OFF, self._sweep_and_share(settings, 0))

    async def _write_down(self, lessons: Lessons) -> None:
        shown_at: dict[str, float] = {}
        with contextlib.suppress(LedgerFailed):
            shown_at = self._ledger.offers(lessons.host, lessons.session)
        for sequel in lessons.sequels if shown_at else ():
            for memory in self._fixes_for(lessons.placing, sequel.error):
                # Only a fix that was shown to the session, and then tried, gets credit or blame.
                was_shown = shown_at.get(memory.id, float("inf")) <= sequel.time.timestamp()
                if was_shown and was_followed(memory.details.steps, sequel.done):
                    await self._note_outcome(lessons, memory, sequel)
        for fix in lessons.fixes if lessons.placing.scope != scopes.GLOBAL else ():
            await self._record_fix(lessons, fix)
        for said_at, instruction in lessons.instructions:
            await self._propose_rule(lessons, instruction, said_at)

    async def _note_outcome(self, lessons: Lessons, fix: Memory, sequel: Sequel) -> None:
        id_ = derive_id("outcome", fix.record, lessons.session, sequel.attempt, sequel.result)
        outcome = outcome_for(fix, sequel.result)
        store = lessons.placing.store
        origin = _origin(lessons)
        with contextlib.suppress(*LINE_FAULTS):
            await self._writer.submit(lambda draft: add_outcome(draft, fix, outcome, store, origin, sequel.time, id_))
        with contextlib.suppress(LedgerFailed):
            self._ledger.note_result(lessons.host, lessons.session, fix.id, sequel.result)

    async def _record_fix(self, lessons: Lessons, fix: Fix) -> None:
        """Write a fix if it is new. A known fix gains no recurrence, as the session may just have followed it."""
        others = self._fixes_for(lessons.placing, fix.signature, retired=True)
        steps = list(map(sanitize, fix.steps))
        if any(_are_same_steps(other.details.steps, steps) for other in others):
            return
        in_use = [other for other in others if other.status == "active" and not other.is_silenced]
        key = _safe_key(fix.key)
        if len(in_use) >= _MAX_FIXES_PER_ERROR or self._was_written(lessons.placing, key):
            return
        request = Remember(kind="fix", key=key, text=sanitize(fix.text), steps=steps)
        state = MemoryState(signature=list(fix.signature), automatic=None if fix.doubt else True)
        around = Around(waits=f"It was observed in a session. {fix.doubt}" if fix.doubt else None)
        await self._write(lessons, request, state, around, fix.time)

    async def _propose_rule(self, lessons: Lessons, instruction: Instruction, said_at: datetime) -> None:
        placing = lessons.placing
        key = _safe_key(derive_key(instruction.rule.lower().rstrip(".! ")))
        rule = wrap_as_memory(
            id="", store=placing.store, namespace=placing.namespace, scope=placing.scope, key=key, title="",
            text=instruction.rule, time=said_at, provenance=_origin(lessons),
        )  # fmt: skip
        similar = list(similar_memories(self._index, _caller(placing), rule))
        is_duplicate = any(other.kind == "rule" and likeness == "duplicate" for other, likeness in similar)
        if is_duplicate or self._was_written(placing, key):
            return
        waits = "It sounds like a standing instruction."
        if contradicted := [other for other, likeness in similar if likeness == "contradiction"]:
            waits += f" It seems to contradict {contradicted[0].address}."
        quote = f'The user said in {lessons.host} on {said_at.date()}: "{instruction.sentence}"'
        evidence = shorten(sanitize(quote), limits.DETAIL_CHARACTERS)
        request = Remember(kind="rule", key=key, text=instruction.rule, evidence=evidence)
        # These are the user's own words, so they stay on the device until somebody has approved them.
        on_device = replace(lessons, placing=replace(placing, store=DEVICE))
        around = Around(waits=waits, syncs_if_approved=placing.store == PERSONAL)
        await self._write(on_device, request, MemoryState(), around, said_at)

    def _was_written(self, placing: Placement, key: str) -> bool:
        """Whether a key has ever been used in this scope. What was rejected, retired or purged must not come back."""
        rows = self._index.rows
        scope = self._places.aliases.current(placing.scope)
        names = (scope, *rows.places.aliases.former(scope))
        return any(was_written(rows, placing.namespace, name, key, placing.written_in) for name in names)

    async def _write(
        self, lessons: Lessons, request: Remember, state: MemoryState, around: Around, at: datetime
    ) -> None:
        placing = lessons.placing
        when = min(at, datetime.now(UTC)).isoformat()
        request = replace(request, scope=placing.scope, namespace=placing.namespace, created=when)
        state = replace(state, provenance=_origin(lessons), updated=when, recurrences=1)
        try:
            writes = RecordedWrites(_caller(placing), Settings(), self._places)
            await self._writer.submit(await writes.record(request, state, "learned", around))
        except LINE_FAULTS as error:
            # A refused lesson must not hold up the rest of the transcript.
            log.info("A %s from a session was not kept (%s)", request.kind, error.code)

    def _fixes_for(self, placing: Placement, error: tuple[str, ...], *, retired: bool = False) -> list[Memory]:
        selection = visible(self._index.rows, _caller(placing), placing.scope)
        return matching_fixes(self._index.rows, replace(selection, statuses=None) if retired else selection, error)

    def _unshared(self, settings: Settings, silent_seconds: float) -> list[Handoff]:
        if not (settings.sessions.share_handoff and settings.mode == "remote"):
            return []
        wanted = (handoff for handoff in self.handoffs.recent.values() if handoff.shared and handoff.is_worth_telling)
        changed = (handoff for handoff in wanted if self._shared.get(handoff.session) != handoff.time)
        return [handoff for handoff in changed if time.time() - handoff.time.timestamp() >= silent_seconds]

    async def _sweep_and_share(self, settings: Settings, silent_seconds: float) -> None:
        async with self._sharing:
            self._next_sweep.set(_SWEEP_SECONDS)
            await self.handoffs.sweep()
            for handoff in self._unshared(settings, silent_seconds):
                await self._index.use(functools.partial(self._share, handoff, settings))
                sessions = {recent.session for recent in self.handoffs.recent.values()}
                self._shared = {session: at for session, at in self._shared.items() if session in sessions}
                self._shared[handoff.session] = handoff.time

    async def _share(self, handoff: Handoff, settings: Settings) -> None:
        """Write a hand-off as a memory in the personal store, for the user's other devices."""
        scope = handoff.scope
        if scopes.kind_of(scope) == "repo" and handoff.branch:
            scope = scopes.branch_scope(scope, handoff.branch) or scope
        placing = Placement(
            handoff.namespace, scope, branch=handoff.branch, store=PERSONAL, written_in=handoff.written_in
        )
        key = f"handoff/{handoff.host}-{derive_id(handoff.session, digits=10)}"
        syncs = Router(_caller(placing), settings, self._places).own_store(scope) == PERSONAL
        if syncs and not self._index.rows.history(PERSONAL, record_id(handoff.namespace, scope, key)).purged_at:
            title = f"Where a session in {handoff.host} stopped"
            request = Remember(kind="note", key=key, title=title, text=sanitize(handoff.text))
            state = MemoryState(handoff=True, expires=(handoff.time + KEPT).isoformat())
            await self._write(Lessons(handoff.host, handoff.session, placing), request, state, Around(), handoff.time)


def _are_same_steps(first: Sequence[str], second: Sequence[str]) -> bool:
    return was_followed(first, " ".join(second)) and was_followed(second, " ".join(first))


def _origin(lessons: Lessons) -> Provenance:
    repository = scopes.repository_of(lessons.placing.scope)
    origin = Provenance(
        kind="daemon", host=lessons.host, session=lessons.session, repository=repository, branch=lessons.placing.branch
    )
    return origin.attributed_to(lessons.placing.written_in)


def _caller(placing: Placement) -> Caller:
    """A caller that sees no more than the session's agent does."""
    return Caller(
        kind="daemon",
        now=datetime.now(UTC),
        place=Place(lineages=(placing.written_in,) if placing.written_in else ()),
        mode="local" if placing.store == DEVICE else "remote",
        namespaces=frozenset({placing.namespace}),
        labels=frozenset(),
    )


def _safe_key(key: str) -> str:
    """Return the key, or only its last part if its hyphenated words look like a secret to the screen."""
    return key if is_clean(key) else key.rpartition("-")[2]
