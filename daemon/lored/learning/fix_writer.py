"""Keeps one memory for each change that gets sessions past a failure, in step with the evidence.

A memory begins as a fix, which is told at its error. With enough sessions behind it, it becomes a trap, which is told
beforehand. If it holds in several repositories, one trap for the whole machine takes the place of theirs. A trap ends
when its failing form works again.
"""

from datetime import UTC, datetime

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.selection import TRAP, Selection
from lored.learning import traps
from lored.learning.evidence import Evidence, Sighting
from lored.learning.known_fixes import matching_fixes
from lored.learning.lessons import Lessons, Placement, Recovery
from lored.learning.recording import Recorder, caller_for
from lored.model import scopes
from lored.model.activity.signatures import digest_of_line, digests_of
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.model.screen import sanitize
from lored.model.stores import DEVICE, OWN_STORES
from lored.recall.visibility import visible
from lored.writer.guards import Around
from lored.writer.requests import MemoryState, Remember

_MOST_FIXES_PER_ERROR = 3
_MOST_ERRORS = 12
_MOST_FORMS = 12
_MOST_TRAPS = 100
# The reasons with which Lore itself archives a memory. Unlike one that a person has archived, it may come back.
_ENDED = "The failing form has worked again."
_MOVED = "It holds for this whole machine, and is now kept there."


class FixWriter:
    def __init__(self, index: Index, recorder: Recorder, evidence: Evidence) -> None:
        self._index = index
        self._recorder = recorder
        self._evidence = evidence

    async def note_recovery(self, lessons: Lessons, recovery: Recovery) -> None:
        placing = lessons.placing
        recovery = replace(recovery, key=self._evidence.key_for(lessons, recovery))
        machine = Placement(placing.namespace, scopes.GLOBAL, store=DEVICE)
        if self._is_retired(placing, recovery.key) or self._is_retired(machine, recovery.family):
            return
        self._evidence.add_recovery(lessons, recovery)
        sightings = self._evidence.sightings(recovery.family, placing.namespace)
        if recovery.machine_warning and not recovery.risk and self._holds_for_machine(machine, recovery, sightings):
            # Nothing of the repository goes along, and so its error is kept only as a digest.
            general = replace(recovery, key=recovery.family, cause=digest_of_line(recovery.cause))
            general = replace(general, warning=recovery.machine_warning)
            trap = await self._write(replace(lessons, placing=machine), general, sightings, is_trap=True)
            if trap and not recovery.is_partial:
                await self._archive_copies(trap, recovery)
                return
        own = [one for one in sightings if (one.key, one.project) == (recovery.key, placing.project)]
        await self._write_for_repository(lessons, recovery, own)

    async def end_traps(self, lessons: Lessons) -> None:
        """End each trap whose failing form has worked in this batch."""
        ways = tuple({success.way for success in lessons.successes if success.is_proof})
        placing = lessons.placing
        for trap in self._traps_at(placing) if ways else ():
            forms = [form for form in trap.details.forms if form.startswith(ways)]
            worked = max(
                self._evidence.times_that_worked(forms, placing.namespace, placing.project).values(), default=0
            )
            if worked > trap.updated.timestamp() and trap.store in OWN_STORES:
                # Steps are still the cure if the error comes back, and a person's approval is not Lore's to undo.
                stays = bool(trap.details.steps) or not trap.details.automatic
                state = MemoryState(forms=[], status=None if stays else "archived")
                await self._recorder.revise(trap, state, _ENDED, datetime.fromtimestamp(worked, UTC))

    async def _write_for_repository(self, lessons: Lessons, recovery: Recovery, sightings: list[Sighting]) -> None:
        placing = lessons.placing
        present = self._find(placing, recovery.key)
        is_active = present is not None and present.status == ACTIVE
        is_trap = self._holds(sightings, placing.namespace, placing.project)
        # Beside a trap for the same program, another way around it has to be sound, and to be seen in several sessions.
        if self._is_explained(placing, recovery):
            is_worth_keeping = is_trap and not recovery.is_doubtful
        else:
            is_worth_keeping = is_trap or recovery.is_enough_alone
        if is_active or (is_worth_keeping and self._has_room(placing, recovery)):
            sessions = self._evidence.sessions_in(placing.namespace, placing.project) if is_trap else []
            is_trap = is_trap and traps.is_common(sightings, sessions)
            # A risky one has to be approved as a fix first.
            await self._write(lessons, recovery, sightings, is_trap=is_trap and (is_active or not recovery.risk))

    async def _write(
        self, lessons: Lessons, recovery: Recovery, sightings: list[Sighting], *, is_trap: bool
    ) -> Memory | None:
        """Write a fix or a trap, or add to the evidence of the one that is there."""
        present = self._find(lessons.placing, recovery.key)
        if present and present.status != ACTIVE and present.updated >= recovery.time:
            return None  # An old session is being read again, and the trap has ended since.
        state = MemoryState(recurrences=len({sighting.session for sighting in sightings}))
        forms = sorted(list(dict.fromkeys(sighting.form for sighting in reversed(sightings)))[:_MOST_FORMS])
        request = _request_for(recovery, is_trap=is_trap)
        waits = None
        if present and present.status == ACTIVE:
            request, state = _reinforced(present, recovery, request, state, forms if is_trap else None)
        else:
            waits = f"It was observed in a session. {recovery.risk}" if recovery.risk else None
            state = replace(state, signature=[recovery.cause], program=recovery.program, forms=forms if is_trap else [])
            state = replace(state, automatic=None if waits else True)
        at = max(recovery.time, present.updated) if present else recovery.time
        memory = await self._recorder.write(lessons, request, state, at, Around(waits=waits))
        if memory and memory.scope != scopes.GLOBAL:
            self._evidence.note_taught(lessons, memory.id)
        if memory and memory.details.forms:
            self._evidence.note_warning(memory.id, datetime.now(UTC))
        return memory

    async def _archive_copies(self, trap: Memory, recovery: Recovery) -> None:
        """Archive the repositories' own copies of a machine's trap, since it is no fact about them."""
        rows, sightings = self._index.rows, self._evidence.sightings(recovery.family, trap.namespace)
        everywhere = visible(rows, caller_for(Placement(trap.namespace, trap.scope)), scopes.ALL)
        # A copy with other values says something that the machine's trap does not.
        values = recovery.key.rpartition("-")[0] if recovery.key != recovery.family else recovery.key
        for key in {sighting.key for sighting in sightings if sighting.key.startswith(values)}:
            for copy in [row.memory() for row in rows.select(replace(everywhere, key=key, stores=OWN_STORES))]:
                if copy.id != trap.id and copy.namespace == trap.namespace and copy.details.automatic:
                    await self._recorder.revise(copy, MemoryState(forms=[], status="archived"), _MOVED, trap.updated)

    def _holds_for_machine(self, machine: Placement, recovery: Recovery, sightings: list[Sighting]) -> bool:
        present = self._find(machine, recovery.family)
        if present and present.status == ACTIVE:
            return True
        return len({sighting.project for sighting in sightings}) > 1 and self._holds(sightings, machine.namespace, None)

    def _holds(self, sightings: list[Sighting], namespace: str, project: str | None) -> bool:
        forms = {sighting.form for sighting in sightings}
        return traps.holds(sightings, self._evidence.times_that_worked(forms, namespace, project))

    def _is_explained(self, placing: Placement, recovery: Recovery) -> bool:
        """Whether this is one more way around a program that a trap already says not to use."""
        programs = {trap.details.program for trap in self._traps_at(placing) if trap.key != recovery.key}
        return recovery.kind == "launcher" and recovery.name.split()[0] in programs

    def _is_retired(self, placing: Placement, key: str) -> bool:
        """Whether a memory waits for review, or a person has rejected, archived or purged it."""
        if present := self._find(placing, key):
            return present.status != ACTIVE and present.reason not in (_ENDED, _MOVED)
        return self._recorder.was_written(placing, key)

    def _has_room(self, placing: Placement, recovery: Recovery) -> bool:
        """Whether the error has few fixes yet, and none that says the same under another key."""
        selection = replace(self._visible(placing), statuses=None)
        others = [
            fix for fix in matching_fixes(self._index.rows, selection, [recovery.cause]) if fix.key != recovery.key
        ]
        steps = tuple(map(sanitize, recovery.steps))
        in_use = [fix for fix in others if fix.status == ACTIVE and not fix.is_silenced]
        return len(in_use) < _MOST_FIXES_PER_ERROR and all(fix.details.steps != steps for fix in others)

    def _find(self, placing: Placement, key: str) -> Memory | None:
        selection = replace(self._visible(placing), key=key, statuses=None, stores=OWN_STORES)
        memories = (row.memory() for row in self._index.rows.select(selection))
        return next((memory for memory in memories if memory.namespace == placing.namespace), None)

    def _traps_at(self, placing: Placement) -> list[Memory]:
        selection = self._visible(placing)
        selection = replace(selection, scopes=(*(selection.scopes or ()), scopes.GLOBAL), lane=TRAP)
        return [row.memory() for row in self._index.rows.select(selection, limit=_MOST_TRAPS)]

    def _visible(self, placing: Placement) -> Selection:
        return visible(self._index.rows, caller_for(placing), placing.scope)


def _request_for(recovery: Recovery, *, is_trap: bool) -> Remember:
    """A trap is told before any error has been seen, so it quotes no output."""
    text = recovery.warning if is_trap else recovery.text
    steps = recovery.steps if recovery.kind == "steps" or not is_trap else ()
    return Remember(kind="fix", key=recovery.key, text=sanitize(text), steps=list(map(sanitize, steps)))


def _reinforced(
    present: Memory, recovery: Recovery, request: Remember, state: MemoryState, forms: list[str] | None
) -> tuple[Remember, MemoryState]:
    """Add a session to an active memory. Its words change only when a fix that nobody has judged becomes a trap."""
    details = present.details
    if not details.forms and (present.outcomes.wrong or present.outcomes.failing):
        forms = None
    if not (forms and not details.forms and details.automatic and not recovery.risk):
        request = replace(request, text=present.text, steps=list(details.steps))
    # The memory stays the first session's, and goes if that is purged. So another's error is added only as a digest.
    signature = list(details.signature)
    if digest_of_line(recovery.cause) not in digests_of(details.signature) and len(signature) < _MOST_ERRORS:
        signature.append(digest_of_line(recovery.cause))
    return request, replace(state, signature=signature, forms=forms, provenance=present.provenance)
