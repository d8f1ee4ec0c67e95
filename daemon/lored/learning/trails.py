"""The sessions' trails, and the `Tracker` with which the transcript worker extends them and applies the rules.

A trail holds a recent session's last steps (commands and edits) and its hand-off, a summary of where it has got to.
The rules are those of `fixes`, `instructions` and `handoffs`. A trail's file may be deleted at any time.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lored.hosts.history.turns import ASSISTANT, USER, Act, Turn, time_of
from lored.learning import handoffs
from lored.learning.fixes import MOST_STEPS, Fix, lessons_in
from lored.learning.handoffs import Handoff
from lored.learning.instructions import standing_in
from lored.learning.lessons import Lessons, Placement
from lored.model import scopes
from lored.model.activity.steps import Deed, Step, extended
from lored.model.screen import sanitize
from lored.model.stores import PERSONAL
from lored.runtime.state_file import StateFile

_MAX_AGENTS = 8
_MAX_OLD_TRAILS = 64
_TURN_CHARACTERS = 20_000


class Trail(Struct, omit_defaults=True):
    handoff: Handoff | None = None
    # One list of steps for each combination of agent (or subagent), namespace and scope in the session.
    steps: dict[str, list[Step]] = {}


class _HandoffOnly(Struct):
    handoff: Handoff | None = None


class TrailFiles:
    """The folder of trails, in which each has the same name as its session's file."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "trails"

    def read(self, name: str) -> Trail:
        return StateFile(self._folder / name, Trail).read_if_possible() or Trail()

    def handoff(self, name: str) -> Handoff | None:
        """Read a trail's hand-off without decoding its steps."""
        trail = StateFile(self._folder / name, _HandoffOnly).read_if_possible()
        return trail.handoff if trail else None

    def write(self, name: str, trail: Trail) -> None:
        StateFile(self._folder / name, Trail).write(trail)

    def times(self) -> dict[str, float]:
        """When each trail was last written, newest first."""
        times = {}
        with contextlib.suppress(OSError), os.scandir(self._folder) as listing:
            for item in listing:
                with contextlib.suppress(FileNotFoundError):
                    times[item.name] = item.stat().st_mtime
        return dict(sorted(times.items(), key=lambda pair: -pair[1]))

    def delete(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)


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
    _learn_from_turns([event for event in events if isinstance(event, Turn) and not event.aside], lessons)
    if placing.switches & {"fixes", "handoff"}:
        _learn_from_acts(trail, [event for event in events if isinstance(event, Act)], lessons)
    trail.handoff = lessons.handoff or trail.handoff
    return lessons


def _learn_from_turns(turns: list[Turn], lessons: Lessons) -> None:
    for turn in turns:
        if turn.speaker == USER:
            prompt = _screened_text(turn)
            if lessons.handoff:
                lessons.handoff = handoffs.asked(lessons.handoff, prompt)
            if "corrections" in lessons.placing.switches:
                lessons.instructions.extend((turn.time, instruction) for instruction in standing_in(prompt))
    if lessons.handoff and turns and turns[-1].speaker == ASSISTANT:
        lessons.handoff = handoffs.answered(lessons.handoff, _screened_text(turns[-1]))


def _learn_from_acts(trail: Trail, acts: list[Act], lessons: Lessons) -> None:
    placing = lessons.placing
    by_actor = defaultdict[str, list[Deed]](list)
    for act in acts:
        by_actor[sanitize(f"{act.actor[:100]} {placing.namespace} {placing.scope}")].append(act.deed)
    for actor, deeds in by_actor.items():
        steps = extended(trail.steps.pop(actor, []), deeds, placing.root)
        trail.steps = dict([*trail.steps.items(), (actor, steps[-MOST_STEPS:])][-_MAX_AGENTS:])
        new_ids = {deed.id for deed in deeds}
        if lessons.handoff:
            lessons.handoff = handoffs.worked(lessons.handoff, steps, new_ids)
        # The rules see the whole trail. A lesson that ends in an old step was reported with an earlier batch.
        for lesson in lessons_in(steps):
            if isinstance(lesson, Fix):
                if lesson.closing in new_ids and "fixes" in placing.switches:
                    lessons.fixes.append(lesson)
            elif lesson.attempt in new_ids:
                lessons.sequels.append(lesson)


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
