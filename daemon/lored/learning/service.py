"""Writing down what sessions teach: evidence, fixes and how they fared, proposed rules, and hand-offs."""

import asyncio
import contextlib
import functools
import logging
import time
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.rows import Rows
from lored.learning.evidence import Evidence
from lored.learning.fix_writer import FixWriter
from lored.learning.handoff_notices import Handoffs
from lored.learning.handoffs import KEPT, Handoff
from lored.learning.instructions import Instruction
from lored.learning.known_fixes import matching_fixes, was_followed
from lored.learning.lessons import JudgeFixes, Lessons, OldFix, Placement, Sequel
from lored.learning.recording import Recorder, caller_for, origin_of
from lored.learning.trails import TrailFiles
from lored.model import limits, scopes
from lored.model.caller import Caller
from lored.model.details import FIX
from lored.model.entries import derive_id
from lored.model.errors import LINE_FAULTS
from lored.model.memories import Memory, derive_key, record_id, shorten
from lored.model.passages import session_file, wrap_as_memory
from lored.model.screen import is_clean, sanitize
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL
from lored.recall.clashes import similar_memories
from lored.recall.ledger import Ledger, was_purged
from lored.recall.ledger_file import LedgerFailed
from lored.recall.visibility import visible
from lored.runtime.clock import Timer
from lored.runtime.connections import Launch
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.wall_clock import DAY
from lored.store.sessions import SessionFiles
from lored.system.config.settings import Settings
from lored.writer.guards import Around
from lored.writer.outcomes import add_outcome, outcome_for
from lored.writer.places import Places
from lored.writer.requests import MemoryState, Remember
from lored.writer.routing import Router
from lored.writer.writer import Writer

log = logging.getLogger(__name__)

_HANDING_OFF = "Keeping the hand-offs"
_JUDGING = "Judging the fixes of an earlier release"
_JUDGING_SECONDS = 120.0
_EVIDENCE_DAYS = 90
# A hand-off is shared only after its session has been silent this long, since each version stays in the journal.
_SILENT_SECONDS = 20.0
_SWEEP_SECONDS = 3_600.0


class Learner(Service):
    can_wait = True

    def __init__(self, runtime: Runtime, index: Index, writer: Writer, places: Places, ledger: Ledger) -> None:
        self._sessions = SessionFiles(runtime.home.stores)
        self.handoffs = Handoffs(TrailFiles(runtime.home.state), self._sessions, runtime.wall_clock, ledger)
        self.evidence = Evidence(runtime.home.state)
        self._recorder = Recorder(index, writer, places)
        self._fixes = FixWriter(index, self._recorder, self.evidence)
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
        if lessons.fault:
            log.error("Some commands of a session in %s taught nothing: %s", lessons.host, lessons.fault)
        if lessons.handoff:
            self.handoffs.note(lessons.handoff)
        if lessons.successes or lessons.failures or lessons.recoveries:
            file = self._sessions.folder / session_file(lessons.host, lessons.session)
            self.evidence.add_observations(lessons, has_file=file.exists())
        if lessons.sequels or lessons.recoveries or lessons.successes or lessons.instructions:
            await self._index.use(functools.partial(self._write_down, lessons))

    async def tick(self, settings: Settings) -> None:
        can_start = self._index.is_ready and not self._sharing.locked()
        if can_start and self._next_sweep.is_due:
            self._runtime.jobs.launch(_JUDGING, self._index.use(self._judge_old_fixes))
        if can_start and (self._unshared(settings, _SILENT_SECONDS) or self._next_sweep.is_due):
            self._runtime.jobs.launch(_HANDING_OFF, self._sweep_and_share(settings, _SILENT_SECONDS))

    async def forget_purged(self) -> None:
        taught = self.evidence.taught()
        # The sessions that taught a purged fix have its commands in their evidence and their trails.
        sessions = await self._index.scan(lambda rows: {name for id_, name in taught if was_purged(rows, id_)})
        for name in sessions:
            self.handoffs.forget_steps(name)
        self.evidence.forget(sessions)
        await self._sweep()

    async def settle(self, settling: Settling) -> None:
        settings = self._runtime.network_config().settings
        await self._runtime.jobs.run(_HANDING_OFF, self._sweep_and_share(settings, 0))
        await self._runtime.jobs.run(_JUDGING, self._index.use(self._judge_old_fixes))

    async def close(self) -> None:
        self.evidence.database.close()

    async def _write_down(self, lessons: Lessons) -> None:
        for recovery in lessons.recoveries:
            await self._fixes.note_recovery(lessons, recovery)
        await self._fixes.end_traps(lessons)
        shown_at: dict[str, float] = {}
        with contextlib.suppress(LedgerFailed):
            shown_at = self._ledger.offers(lessons.host, lessons.session)
        for sequel in lessons.sequels if shown_at else ():
            selection = visible(self._index.rows, caller_for(lessons.placing), scopes.ALL)
            for memory in matching_fixes(self._index.rows, selection, sequel.error):
                # Only a fix that was shown to the session, and then tried, gets credit or blame.
                was_shown = shown_at.get(memory.id, float("inf")) <= sequel.time.timestamp()
                if was_shown and was_followed(memory, sequel):
                    await self._note_outcome(lessons, memory, sequel)
        for said_at, instruction in lessons.instructions:
            await self._propose_rule(lessons, instruction, said_at)

    async def _note_outcome(self, lessons: Lessons, fix: Memory, sequel: Sequel) -> None:
        id_ = derive_id("outcome", fix.record, lessons.session, sequel.attempt, sequel.result)
        outcome = outcome_for(fix, sequel.result)
        store = lessons.placing.store
        origin = origin_of(lessons)
        with contextlib.suppress(*LINE_FAULTS):
            await self._writer.submit(lambda draft: add_outcome(draft, fix, outcome, store, origin, sequel.time, id_))
        with contextlib.suppress(LedgerFailed):
            self._ledger.note_result(lessons.host, lessons.session, fix.id, sequel.result)

    async def _judge_old_fixes(self) -> None:
        """Archive the first release's unreviewed fixes that the present rules would not learn."""
        fixes = await self._index.scan(functools.partial(_old_fixes, judged=self.evidence.judged()))
        if not fixes:
            return
        task = JudgeFixes(
            [OldFix(fix.id, fix.scope, fix.text, fix.details.steps, fix.details.signature) for fix in fixes]
        )
        faults = await self._runtime.workers.ask_once(
            Launch("lored.learning.old_fixes"), task, seconds=_JUDGING_SECONDS
        )
        for fix in fixes:
            if fix.id in faults:
                reason = f"An earlier release learned it, and {faults[fix.id]}."
                archive = functools.partial(
                    self._recorder.revise, fix, MemoryState(status="archived"), reason, datetime.now(UTC)
                )
                await self._index.use(archive)
            self.evidence.note_judged(fix.id)

    async def _sweep(self) -> None:
        """Delete the hand-offs and the evidence of sessions that are gone, or old."""
        await self.handoffs.sweep()
        oldest = self._runtime.wall_clock.believed() - _EVIDENCE_DAYS * DAY

        def gone_among(sessions: list[tuple[str, float, bool]]) -> list[str]:
            return [
                name
                for name, noted, had_file in sessions
                if noted < oldest
                or self._sessions.is_purged(name)
                or (had_file and not (self._sessions.folder / name).exists())
            ]

        if gone := await asyncio.to_thread(gone_among, self.evidence.sessions()):
            self.evidence.forget(gone)

    async def _propose_rule(self, lessons: Lessons, instruction: Instruction, said_at: datetime) -> None:
        placing = lessons.placing
        key = _safe_key(derive_key(instruction.rule.lower().rstrip(".! ")))
        rule = wrap_as_memory(
            id="", store=placing.store, namespace=placing.namespace, scope=placing.scope, key=key, title="",
            text=instruction.rule, time=said_at, provenance=origin_of(lessons),
        )  # fmt: skip
        similar = list(similar_memories(self._index, caller_for(placing), rule))
        is_duplicate = any(other.kind == "rule" and likeness == "duplicate" for other, likeness in similar)
        if is_duplicate or self._recorder.was_written(placing, key):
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
        await self._recorder.write(on_device, request, MemoryState(), said_at, around)

    def _unshared(self, settings: Settings, silent_seconds: float) -> list[Handoff]:
        if not (settings.sessions.share_handoff and settings.mode == "remote"):
            return []
        wanted = (handoff for handoff in self.handoffs.recent.values() if handoff.shared and handoff.is_worth_telling)
        changed = (handoff for handoff in wanted if self._shared.get(handoff.session) != handoff.time)
        return [handoff for handoff in changed if time.time() - handoff.time.timestamp() >= silent_seconds]

    async def _sweep_and_share(self, settings: Settings, silent_seconds: float) -> None:
        async with self._sharing:
            self._next_sweep.set(_SWEEP_SECONDS)
            await self._sweep()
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
        syncs = Router(caller_for(placing), settings, self._places).own_store(scope) == PERSONAL
        if syncs and not self._index.rows.history(PERSONAL, record_id(handoff.namespace, scope, key)).purged_at:
            title = f"Where a session in {handoff.host} stopped"
            request = Remember(kind="note", key=key, title=title, text=sanitize(handoff.text))
            state = MemoryState(handoff=True, expires=(handoff.time + KEPT).isoformat())
            await self._recorder.write(Lessons(handoff.host, handoff.session, placing), request, state, handoff.time)


def _old_fixes(rows: Rows, judged: set[str]) -> list[Memory]:
    """The fixes that the first release learned, that nobody has approved or restored, and that are not judged yet."""
    everything = visible(rows, Caller(kind="daemon", now=datetime.now(UTC)), scopes.ALL)
    fixes = (row.memory() for row in rows.select(replace(everything, kinds=(FIX,), stores=OWN_STORES, paged=True)))
    learned = (fix for fix in fixes if fix.details.signature and fix.key.startswith("fix/"))
    return [fix for fix in learned if fix.details.automatic and fix.revisions == 1 and fix.id not in judged]


def _safe_key(key: str) -> str:
    """Return the key, or only its last part if its hyphenated words look like a secret to the screen."""
    return key if is_clean(key) else key.rpartition("-")[2]
