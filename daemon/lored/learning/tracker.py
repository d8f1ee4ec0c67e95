"""The `Tracker`, with which the transcript worker extends the sessions' trails and finds what they teach."""

import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.hosts.history.turns import ASSISTANT, USER, Act, Turn, time_of
from lored.learning import handoffs
from lored.learning.handoffs import Handoff
from lored.learning.instructions import standing_in
from lored.learning.lessons import Lessons, Placement, Recovery
from lored.learning.observations import detours_in, failures_in, last_failure, successes_in
from lored.learning.recoveries import MOST_STEPS, lessons_in
from lored.learning.step_reader import extended
from lored.learning.steps import Step
from lored.learning.trails import Trail, TrailFiles
from lored.learning.work import work_in
from lored.model import scopes
from lored.model.activity.deeds import Deed
from lored.model.screen import sanitize
from lored.model.stores import PERSONAL

_NEED_STEPS = {"fixes", "handoff", "episodes"}
_MAX_AGENTS = 8
_MAX_OLD_TRAILS = 64
_TURN_CHARACTERS = 20_000


class Tracker:
    def __init__(self, files: TrailFiles) -> None:
        self._files = files
        # The trails of sessions too old for a hand-off. Only an import reads those, so they stay off the disk.
        self._old_trails: dict[str, Trail] = {}

    def follow(
        self, name: str, host: str, session: str, events: Sequence[tuple[Turn | Act, Placement]]
    ) -> Iterator[Lessons]:
        """Yield what a batch teaches. The same batch gives the same lessons again, so that a crash loses none."""
        trail = self._old_trails.pop(name, None) or self._files.read(name)
        now = datetime.now(UTC)
        by_placing = defaultdict[Placement, list[Turn | Act]](list)
        for event, placing in events:
            if placing.switches - {"share_handoff"}:
                by_placing[placing].append(event)
        for placing, group in sorted(by_placing.items(), key=lambda pair: max(map(time_of, pair[1]))):
            yield _advance(trail, Lessons(host, session, placing), group, now)
        if by_placing and now - max(time_of(event) for event, _ in events) < handoffs.KEPT:
            self._files.write(name, trail)
        elif by_placing:
            self._old_trails = dict([*self._old_trails.items(), (name, trail)][-_MAX_OLD_TRAILS:])


def _advance(trail: Trail, lessons: Lessons, events: list[Turn | Act], now: datetime) -> Lessons:
    """Add events that share a `Placement` to the trail, and fill in the lessons."""
    placing = lessons.placing
    time = min(max(map(time_of, events)), now)
    wants_handoff = "handoff" in placing.switches and placing.scope != scopes.GLOBAL and now - time < handoffs.KEPT
    if wants_handoff:
        lessons.handoff = _continued(trail.handoff, lessons, time)
    turns = [event for event in events if isinstance(event, Turn) and not event.aside]
    acts = [event for event in events if isinstance(event, Act) and placing.switches & _NEED_STEPS]
    happenings: list[Turn | Step] = list(turns)
    try:
        happenings += _learn_from_acts(trail, acts, lessons)
    except Exception as error:
        # Commands come in endless shapes. One that breaks a rule costs its batch's lessons, and not the transcript.
        lessons.fault = f"{type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1].name}"
        trail.steps.clear()
    # An edit belongs to the request before it, so the two are taken in the order in which they happened.
    for event in sorted(happenings, key=lambda event: event.time):
        if isinstance(event, Turn):
            _learn_from_turn(event, lessons, is_last=event is turns[-1])
        elif lessons.handoff:
            lessons.handoff = handoffs.edited(lessons.handoff, event)
    trail.handoff = lessons.handoff or trail.handoff
    return lessons


def _learn_from_turn(turn: Turn, lessons: Lessons, *, is_last: bool) -> None:
    if turn.speaker == USER:
        prompt = _screened_text(turn)
        if lessons.handoff:
            lessons.handoff = handoffs.asked(lessons.handoff, prompt)
        if "corrections" in lessons.placing.switches:
            lessons.instructions.extend((turn.time, instruction) for instruction in standing_in(prompt))
    elif turn.speaker == ASSISTANT and is_last and lessons.handoff:
        lessons.handoff = handoffs.answered(lessons.handoff, _screened_text(turn))


def _learn_from_acts(trail: Trail, acts: list[Act], lessons: Lessons) -> list[Step]:
    """Add the acts to the trail, and return the steps that they began or ended."""
    placing = lessons.placing
    by_actor = defaultdict[str, list[Deed]](list)
    for act in acts:
        by_actor[sanitize(f"{act.actor[:100]} {placing.namespace} {placing.scope}")].append(act.deed)
    new_steps = []
    for actor, deeds in by_actor.items():
        steps = extended(trail.steps.pop(actor, []), deeds, placing.root, trail.own_files)
        trail.steps = dict([*trail.steps.items(), (actor, steps[-MOST_STEPS:])][-_MAX_AGENTS:])
        new_ids = {deed.id for deed in deeds}
        new_steps += [step for step in steps if step.id in new_ids]
        if lessons.handoff and (failure := last_failure(steps)) is not None:
            lessons.handoff = replace(lessons.handoff, failure=failure)
        _add_evidence(steps, new_ids, lessons)
    if "episodes" in placing.switches:
        lessons.work += work_in(new_steps, [act.deed for act in acts], placing.branch)
    return new_steps


def _add_evidence(steps: list[Step], new_ids: set[str], lessons: Lessons) -> None:
    """The rules see the whole trail. A lesson that ends in an old step was reported with an earlier batch."""
    learns_fixes = "fixes" in lessons.placing.switches and lessons.placing.scope != scopes.GLOBAL
    for lesson in lessons_in(steps):
        if isinstance(lesson, Recovery):
            if learns_fixes and lesson.closing in new_ids:
                lessons.recoveries.append(lesson)
        elif lesson.attempt in new_ids:
            lessons.sequels.append(lesson)
    if learns_fixes:
        lessons.successes += successes_in(steps, new_ids)
        lessons.failures += failures_in(steps)
        lessons.detours += detours_in(steps)


def _continued(before: Handoff | None, lessons: Lessons, time: datetime) -> Handoff:
    """Return the session's hand-off updated to `time`, or a new one if the session has changed scope or namespace."""
    placing = lessons.placing
    belongs = (placing.namespace, placing.scope, placing.written_in)
    if not before or (before.namespace, before.scope, before.written_in or placing.written_in) != belongs:
        before = Handoff(
            host=lessons.host, session=lessons.session, namespace=placing.namespace, scope=placing.scope, time=time
        )
    elif time < before.time:
        return before
    shared = "share_handoff" in placing.switches and placing.store == PERSONAL
    return replace(
        before, time=time, branch=placing.branch, root=placing.root, written_in=placing.written_in, shared=shared
    )


def _screened_text(turn: Turn) -> str:
    """Return the start of a turn. Twice as much is screened, since a secret that is cut in two might be missed."""
    return sanitize(turn.text[: 2 * _TURN_CHARACTERS], said=True)[:_TURN_CHARACTERS]
