"""The moments of past sessions from which a model may draw a lesson, each with just enough of the talk around it.

A moment is a user's request to remember something, a correction, or a command that worked after a detour.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lored.hosts.history.turns import ASSISTANT, USER
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.learning.evidence import Evidence
from lored.learning.lessons import Detour, project_of
from lored.learning.triggers import Trigger, trigger_in
from lored.model.entries import derive_id
from lored.model.memories import one_line, shorten
from lored.model.passages import Passage
from lored.recall.search import content_terms
from lored.runtime.state_file import StateFile

_HEADINGS = {
    "remember": "The user may have asked to remember something",
    "detour": "A command worked after a detour",
    "correction": "The user may have corrected the agent",
}
# How much of a turn is quoted: the prompt that makes the moment, and any other.
_PROMPT_CHARACTERS = 1_200
_TURN_CHARACTERS = 500
# Two moments repeat each other if they have this many words in common, and those are this share of all their words.
# A shorter prompt, such as "remember that", takes its meaning from the talk before it.
_SHARED_WORDS = 4
_SHARED_PART = 0.6
_NEVER = datetime.max.replace(tzinfo=UTC)


class LearningMoment(NamedTuple):
    # It derives from the moment's place in its session, and so reveals nothing of what was said.
    id: str
    kind: Literal["remember", "detour", "correction"]
    session: str
    time: datetime
    # When the user spoke next.
    end: datetime
    # The prompt or the account of the detour. Repeats are found by it.
    subject: str
    # The quoted talk, a line for each turn.
    talk: tuple[str, ...]


def done_file(state: Path) -> StateFile[set[str]]:
    """The file with the ids of the moments that an agent has finished with."""
    return StateFile(state / "moments.json", set[str])


def moments_in(file: str, passages: Iterable[Passage], evidence: Evidence) -> Iterator[LearningMoment]:
    """Find the moments of one session. The passages must be of one namespace, since a moment quotes its neighbours."""
    said = (passage for passage in passages if passage.host and passage.speaker in (USER, ASSISTANT))
    turns = sorted(said, key=lambda turn: turn.time)
    has_answered = False
    for at, turn in enumerate(turns):
        if turn.speaker == ASSISTANT:
            has_answered = True
        elif trigger := trigger_in(turn.text, is_first=not has_answered):
            yield _at_prompt(trigger, turns[:at], turn, turns[at + 1 :])
    for namespace, project in {(turn.namespace, project_of(turn.scope, turn.written_in)) for turn in turns}:
        for detour in evidence.detours_of(file, namespace, project):
            yield _at_detour(file, detour, turns)


def _at_prompt(trigger: Trigger, earlier: list[Passage], prompt: Passage, later: list[Passage]) -> LearningMoment:
    answers, end = _until_next_prompt(later)
    before = [turn for turn in earlier if turn.speaker == ASSISTANT][-1:]
    if trigger.kind == "remember":
        # "Remember that" often refers to what the user said before.
        before = [turn for turn in earlier if turn.speaker == USER][-1:] + before
        before.sort(key=lambda turn: turn.time)
    # The agent's first answer tends to say what it had got wrong, and its last what it did about that.
    after = answers[:1] + answers[1:][-1:]
    talk = (*map(_quote, before), _quote(prompt, _PROMPT_CHARACTERS), *map(_quote, after))
    id_ = derive_id("moment", prompt.id, digits=10)
    return LearningMoment(id_, trigger.kind, prompt.session, prompt.time, end, prompt.text, talk)


def _at_detour(file: str, detour: Detour, turns: list[Passage]) -> LearningMoment:
    at = bisect.bisect_left(turns, detour.time, key=lambda turn: turn.time)
    answers, end = _until_next_prompt(turns[at:])
    talk = (*map(_quote, turns[:at][-3:]), f"commands: {one_line(detour.text)}", *map(_quote, answers[:1]))
    id_ = derive_id("moment", file, detour.time.isoformat(), digits=10)
    return LearningMoment(id_, "detour", turns[0].session, detour.time, end, detour.text, talk)


def _until_next_prompt(turns: list[Passage]) -> tuple[list[Passage], datetime]:
    """The agent's turns up to the user's next prompt, and the time of that prompt."""
    for at, turn in enumerate(turns):
        if turn.speaker == USER:
            return turns[:at], turn.time
    return turns, _NEVER


def _quote(turn: Passage, characters: int = _TURN_CHARACTERS) -> str:
    """A turn on one line, so that it cannot pose as another speaker's. Of a long one, the start and the end."""
    text = one_line(turn.text)
    if len(text) > characters:
        ending = text[-characters // 3 :].partition(" ")[2]
        text = f"{shorten(text, characters - len(ending))} {ending}"
    return f"{turn.speaker}: {text}"


def unsaved(moments: Sequence[LearningMoment], rows: Rows, selection: Selection) -> list[LearningMoment]:
    """Leave out each moment at which the session's own agent saved a memory, before the user spoke again."""
    if not moments:
        return []
    since = min(moment.time for moment in moments).timestamp()
    saves = defaultdict[str | None, list[datetime]](list)
    for row in rows.select(replace(selection, statuses=None, since=since)):
        memory = row.memory()
        if memory.provenance and memory.provenance.kind == "agent":
            saves[memory.provenance.session] += [memory.created, memory.updated]
    return [moment for moment in moments if not any(moment.time <= at < moment.end for at in saves[moment.session])]


def ranked(moments: Iterable[LearningMoment]) -> list[list[LearningMoment]]:
    """Group each moment with its repeats, newest first, and put the most promising groups first."""
    groups: list[tuple[set[str], list[LearningMoment]]] = []
    for moment in sorted(moments, key=lambda moment: (moment.time, moment.id), reverse=True):
        words = set(content_terms(moment.subject))
        for group_words, group in groups:
            is_alike = len(words & group_words) >= max(_SHARED_WORDS, _SHARED_PART * len(words | group_words))
            # A fork has its original's turns, with their times.
            is_copy = (moment.time, moment.subject) == (group[-1].time, group[-1].subject)
            if moment.kind == group[0].kind and (is_alike or is_copy):
                group.append(moment)
                break
        else:
            groups.append((words, [moment]))

    def rank(group: list[LearningMoment]) -> tuple[bool, int, bool]:
        return group[0].kind == "remember", _occasions(group), group[0].kind == "detour"

    return sorted((group for _, group in groups), key=rank, reverse=True)


def describe(group: list[LearningMoment]) -> str:
    """The text that a model reads about a moment and its repeats."""
    newest = group[0]
    repeats = f", {_occasions(group)} times in all" if _occasions(group) > 1 else ""
    heading = f"{_HEADINGS[newest.kind]} ({newest.time.date()}{repeats}):"
    return "\n".join([heading, *(f"> {line}" for line in newest.talk)])


def _occasions(group: list[LearningMoment]) -> int:
    return len({moment.time for moment in group})
