"""The archivist's part in learning: following each session's trail from batch to batch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.hosts.history.turns import ASSISTANT, USER, Act, Turn, time_of
from lored.learning import handoffs
from lored.learning.fixes import MOST_STEPS, Fix, lessons_in
from lored.learning.handoffs import Handoff
from lored.learning.instructions import Instruction, standing_in
from lored.learning.lessons import Lessons, Placing
from lored.learning.trails import Trail, TrailFiles
from lored.model import scopes
from lored.model.activity.steps import Deed, extended
from lored.model.screen import sanitize
from lored.model.stores import PERSONAL

_MOST_AGENTS = 8
_MOST_HELD = 64
_SAID_CHARACTERS = 20_000


class Tracker:
    def __init__(self, files: TrailFiles) -> None:
        self._files = files
        # Those of old sessions, which only an import is reading.
        self._held: dict[str, Trail] = {}

    def follow(
        self, name: str, host: str, session: str, events: Sequence[tuple[Turn | Act, Placing]]
    ) -> Iterator[Lessons]:
        """Reading the same again gives the same lessons, so that a crash before they are written loses none."""
        trail, now = self._held.pop(name, None) or self._files.read(name), datetime.now(UTC)
        by_place = defaultdict[Placing, list[Turn | Act]](list)
        for event, placing in events:
            if placing.switches - {"share_handoff"}:
                by_place[placing].append(event)
        for placing, happened in sorted(by_place.items(), key=lambda pair: max(map(time_of, pair[1]))):
            yield _advance(trail, Lessons(host, session, placing, [], [], []), happened, now)
        if by_place and now - max(time_of(event) for event, _ in events) < handoffs.KEPT:
            self._files.write(name, trail)
        elif by_place:
            self._held = dict([*self._held.items(), (name, trail)][-_MOST_HELD:])


def _advance(trail: Trail, lessons: Lessons, events: list[Turn | Act], now: datetime) -> Lessons:
    placing, time = lessons.placing, min(max(map(time_of, events)), now)
    handoff = _continued(trail.handoff, lessons, time)
    is_told = "handoff" in placing.switches and placing.scope != scopes.GLOBAL and now - time < handoffs.KEPT
    turns = [its for its in events if isinstance(its, Turn) and not its.aside]
    for turn in (its for its in turns if its.speaker == USER):
        said = _said(turn)
        handoff = handoffs.asked(handoff, said) if is_told else handoff
        found: list[Instruction] = standing_in(said) if "corrections" in placing.switches else []
        lessons.instructions.extend((turn.time, its) for its in found)
    if is_told and turns and turns[-1].speaker == ASSISTANT:
        handoff = handoffs.answered(handoff, _said(turns[-1]))

    by_actor = defaultdict[str, list[Deed]](list)
    for act in (its for its in events if isinstance(its, Act) and placing.switches & {"fixes", "handoff"}):
        by_actor[sanitize(f"{act.actor[:100]} {placing.namespace} {placing.scope}")].append(act.deed)
    for actor, deeds in by_actor.items():
        steps, new = extended(trail.steps.pop(actor, []), deeds, placing.root), {deed.id for deed in deeds}
        trail.steps = dict([*trail.steps.items(), (actor, steps[-MOST_STEPS:])][-_MOST_AGENTS:])
        handoff = handoffs.worked(handoff, steps, new) if is_told else handoff
        for lesson in lessons_in(steps):
            if isinstance(lesson, Fix):
                lessons.fixes.extend([lesson] * (lesson.closing in new and "fixes" in placing.switches))
            elif lesson.attempt in new:
                lessons.sequels.append(lesson)
    if not is_told:
        return lessons
    trail.handoff = handoff
    return replace(lessons, handoff=handoff)


def _continued(before: Handoff | None, lessons: Lessons, time: datetime) -> Handoff:
    """Nothing is carried from one scope or namespace to another."""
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


def _said(turn: Turn) -> str:
    """A secret that the first cut divides might not be recognised, so the second takes it away."""
    return sanitize(turn.text[: 2 * _SAID_CHARACTERS], said=True)[:_SAID_CHARACTERS]
