"""The material that a digest is written from: lines about a period's memories and sessions."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta, tzinfo

from msgspec.structs import replace

from lored.index.passages import PassageIndex, PassageSelection
from lored.index.selection import Selection
from lored.model.details import DIGEST
from lored.model.lifecycles import ACTIVE, CANCELLED, DEPRECATED, DONE, SUPERSEDED
from lored.model.memories import Memory, one_line, short_id, shorten
from lored.model.passages import Passage
from lored.model.times import start_of_day

MOST_MEMORIES = 120
_MOST_TURNS = 5_000
_MOST_SESSIONS = 20


def during(selection: Selection, first: date, last: date, zone: tzinfo | None = None) -> Selection:
    since, until = (start_of_day(day, zone).timestamp() for day in (first, last + timedelta(days=1)))
    statuses = (ACTIVE, DONE, CANCELLED, DEPRECATED, SUPERSEDED)
    return replace(selection, since=since, until=until, statuses=statuses, hide_shadowed=True)


def lines_about(memories: Iterable[Memory]) -> list[str]:
    """Return a line for each memory that is not a digest, under headings by status and kind."""
    groups = defaultdict[str, list[str]](list)
    for memory in memories:
        if memory.kind != DIGEST:
            groups[f"{memory.status.capitalize()} {memory.kind}s:".replace("fixs", "fixes")].append(_line(memory))
    return [line for heading in sorted(groups) for line in (heading, *groups[heading])]


def _line(memory: Memory) -> str:
    details = memory.details
    text = shorten(one_line(f"{details.subject}: {memory.body}" if details.subject else memory.body), 300)
    remarks = [memory.reason] if memory.reason else []
    if details.blocker and memory.status == ACTIVE:
        remarks.append(f"blocked by {details.blocker}")
    if memory.recurrences > 1:
        remarks.append(f"met {memory.recurrences} times")
    return f"- {text}{''.join(f' ({shorten(remark, 100)})' for remark in remarks)} [{short_id(memory.id)}]"


def sessions_in(index: PassageIndex, span: PassageSelection) -> list[str]:
    """Return a line for each of the newest sessions, with its first turn and its last."""
    turns_by_session = defaultdict[str, list[Passage]](list)
    for row in itertools.islice(index.newest_first(span), _MOST_TURNS):
        turns_by_session[row.file].append(row.passage())
    lines = []
    for turns in list(turns_by_session.values())[:_MOST_SESSIONS]:
        first, last = (shorten(one_line(turn.text), 200) for turn in (turns[-1], turns[0]))
        text = f"{first} … {last}" if len(turns) > 1 else first
        lines.append(f"- {turns[-1].time.date()}: {text}")
    return ["Sessions:", *lines] if lines else []
