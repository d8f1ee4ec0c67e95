"""Writing down what sessions teach: fixes, how the fixes that were shown fared, proposed rules, and hand-offs."""

import asyncio
import contextlib
import functools
import logging
import time
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.selection import Selection
from lored.learning.fixes import Fix, Sequel, was_followed
from lored.learning.handoff_notices import Handoffs
from lored.learning.handoffs import KEPT, Handoff
from lored.learning.instructions import Instruction
from lored.learning.known_fixes import matching
from lored.learning.lessons import Lessons, Placing
from lored.learning.trails import TrailFiles
from lored.model import limits, scopes
from lored.model.caller import Caller, Place, Provenance
from lored.model.entries import derive_id
from lored.model.errors import LINE_FAULTS
from lored.model.memories import Memory, derive_key, record_id, shorten
from lored.model.passages import wrap_as_memory
from lored.model.screen import is_clean, sanitize
from lored.model.stores import DEVICE, PERSONAL
from lored.recall.duplicates import similar_memories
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
_MOST_FOR_AN_ERROR = 3
# A hand-off is shared once its session has been silent for so long, since each time is an entry for good.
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
        """The same lessons again change nothing."""
        if lessons.handoff:
            self.handoffs.note(lessons.handoff)
        if lessons.sequels or lessons.fixes or lessons.instructions:
            await self._index.use(functools.partial(self._write_down, lessons))

    async def tick(self, settings: Settings) -> None:
        if (
            self._index.is_ready
            and not self._sharing.locked()
            and (self._unshared(settings, _SILENT_SECONDS) or self._next_sweep.is_due)
        ):
            self._runtime.jobs.launch(_HANDING_OFF, self._keep_handoffs(settings, _SILENT_SECONDS))

    async def forget_purged(self) -> None:
        await self.handoffs.sweep()

    async def settle(self, settling: Settling) -> None:
        settings = self._runtime.network_config().settings
        await self._runtime.jobs.run(_HANDING_OFF, self._keep_handoffs(settings, 0))

    async def _write_down(self, lessons: Lessons) -> None:
        origin = _origin(lessons.host, lessons.session, lessons.placing)
        offers: dict[str, float] = {}
        with contextlib.suppress(LedgerFailed):
            offers = self._ledger.offers(lessons.host, lessons.session)
        for sequel in lessons.sequels if offers else ():
            for fix in self._fixes_for(lessons.placing, sequel.error):
                if offers.get(fix.id, float("inf")) <= sequel.time.timestamp():
                    await self._note_outcome(lessons, fix, sequel, origin)
        for found in lessons.fixes if lessons.placing.scope != scopes.GLOBAL else ():
            await self._record(found, lessons.placing, origin)
        for said, instruction in lessons.instructions:
            await self._propose(instruction, said, lessons.placing, origin)

    async def _note_outcome(self, lessons: Lessons, fix: Memory, sequel: Sequel, origin: Provenance) -> None:
        # A fix that was not tried gets neither credit nor blame.
        if not was_followed(fix.details.steps, sequel.done):
            return
        id_ = derive_id("outcome", fix.record, lessons.session, sequel.attempt, sequel.result)
        outcome, store = outcome_for(fix, sequel.result), lessons.placing.store
        with contextlib.suppress(*LINE_FAULTS):
            await self._writer.submit(lambda draft: add_outcome(draft, fix, outcome, store, origin, sequel.time, id_))
        with contextlib.suppress(LedgerFailed):
            self._ledger.note_result(lessons.host, lessons.session, fix.id, sequel.result)

    async def _record(self, fix: Fix, placing: Placing, origin: Provenance) -> None:
        """One that is known is not counted again: the session may only have done what Lore told it."""
        known, steps = self._fixes_for(placing, fix.signature, retired=True), list(map(sanitize, fix.steps))
        same = (
            its
            for its in known
            if was_followed(its.details.steps, " ".join(steps)) and was_followed(steps, " ".join(its.details.steps))
        )
        if any(same) or sum(its.status == "active" and not its.is_silenced for its in known) >= _MOST_FOR_AN_ERROR:
            return
        request = Remember(kind="fix", key=_clean(fix.key), text=sanitize(fix.text), steps=steps)
        state = MemoryState(signature=list(fix.signature), automatic=None if fix.doubt else True)
        around = Around(waits=f"It was observed in a session. {fix.doubt}" if fix.doubt else None)
        await self._write_once(request, state, fix.time, placing, origin, around)

    async def _propose(self, instruction: Instruction, said: datetime, placing: Placing, origin: Provenance) -> None:
        quote = f'The user said in {origin.host} on {said.date()}: "{instruction.sentence}"'
        key = _clean(derive_key(instruction.rule.lower().rstrip(".! ")))
        rule = wrap_as_memory(
            id="", store=placing.store, namespace=placing.namespace, scope=placing.scope, key=key, title="",
            text=instruction.rule, time=said, provenance=origin,
        )  # fmt: skip
        others = list(similar_memories(self._index, _caller(placing), rule))
        if not any(other.kind == "rule" and likeness == "duplicate" for other, likeness in others):
            against = [f"It seems to contradict {other.address}." for other, its in others if its == "contradiction"]
            evidence = shorten(sanitize(quote), limits.DETAIL_CHARACTERS)
            request = Remember(kind="rule", key=key, text=instruction.rule, evidence=evidence)
            waits = " ".join(["It sounds like a standing instruction.", *against[:1]])
            # These are the user's own words, so they stay on the device until somebody has kept them on purpose.
            around = Around(waits=waits, syncs_if_approved=placing.store == PERSONAL)
            await self._write_once(request, MemoryState(), said, replace(placing, store=DEVICE), origin, around)

    async def _write_once(
        self, request: Remember, state: MemoryState, at: datetime, placing: Placing, origin: Provenance, around: Around
    ) -> None:
        """What has been rejected, retired or purged stays so."""
        rows, scope = self._index.rows, self._places.aliases.current(placing.scope)
        for name in (scope, *rows.places.aliases.former(scope)):
            if was_written(rows, placing.namespace, name, request.key or "", placing.written_in):
                return
        await self._write(request, state, at, placing, origin, around)

    async def _write(
        self, request: Remember, state: MemoryState, at: datetime, placing: Placing, origin: Provenance, around: Around
    ) -> None:
        when = min(at, datetime.now(UTC)).isoformat()
        request = replace(request, scope=placing.scope, namespace=placing.namespace, created=when)
        state = replace(state, provenance=origin, updated=when, recurrences=1)
        try:
            writes = RecordedWrites(_caller(placing), Settings(), self._places)
            await self._writer.submit(await writes.record(request, state, "learned", around))
        except LINE_FAULTS as error:
            # It must not hold up the transcript.
            log.info("A %s from a session was not kept (%s)", request.kind, error.code)

    def _fixes_for(self, placing: Placing, error: tuple[str, ...], *, retired: bool = False) -> list[Memory]:
        selection: Selection = visible(rows := self._index.rows, _caller(placing), placing.scope)
        return matching(rows, replace(selection, statuses=None) if retired else selection, error)

    def _unshared(self, settings: Settings, silent: float) -> list[Handoff]:
        if not (settings.sessions.share_handoff and settings.mode == "remote"):
            return []
        handoffs = (its for its in self.handoffs.all if its.shared and self._shared.get(its.session) != its.time)
        return [its for its in handoffs if its.is_worth_telling and time.time() - its.time.timestamp() >= silent]

    async def _keep_handoffs(self, settings: Settings, silent: float) -> None:
        async with self._sharing:
            self._next_sweep.set(_SWEEP_SECONDS)
            await self.handoffs.sweep()
            for handoff in self._unshared(settings, silent):
                await self._index.use(functools.partial(self._share, handoff, settings))
                self._shared = {its.session: at for its in self.handoffs.all if (at := self._shared.get(its.session))}
                self._shared[handoff.session] = handoff.time

    async def _share(self, handoff: Handoff, settings: Settings) -> None:
        in_repository = scopes.kind_of(handoff.scope) == "repo"
        scope = (
            in_repository and handoff.branch and scopes.branch_scope(handoff.scope, handoff.branch)
        ) or handoff.scope
        placing = Placing(
            handoff.namespace, scope, branch=handoff.branch, store=PERSONAL, written_in=handoff.written_in
        )
        if Router(_caller(placing), settings, self._places).own_store(scope) == PERSONAL:
            request = Remember(
                kind="note",
                key=f"handoff/{handoff.host}-{derive_id(handoff.session, digits=10)}",
                title=f"Where a session in {handoff.host} stopped",
                text=sanitize(handoff.text),
            )
            state = MemoryState(handoff=True, expires=(handoff.time + KEPT).isoformat())
            rows = self._index.rows
            if not rows.history(PERSONAL, record_id(handoff.namespace, scope, request.key or "")).purged_at:
                origin = _origin(handoff.host, handoff.session, placing)
                await self._write(request, state, handoff.time, placing, origin, Around())


def _origin(host: str, session: str, placing: Placing) -> Provenance:
    repository = scopes.repository_of(placing.scope)
    origin = Provenance(kind="daemon", host=host, session=session, repository=repository, branch=placing.branch)
    return origin.attributed_to(placing.written_in)


def _caller(placing: Placing) -> Caller:
    """It sees what the session's agent would at least."""
    return Caller(
        kind="daemon",
        now=datetime.now(UTC),
        place=Place(lineages=(placing.written_in,) if placing.written_in else ()),
        mode="local" if placing.store == DEVICE else "remote",
        namespaces=frozenset({placing.namespace}),
        labels=frozenset(),
    )


def _clean(key: str) -> str:
    """Words joined by hyphens can look like a token."""
    return key if is_clean(key) else key.rpartition("-")[2]
