"""What a digest of a period is written from."""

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
    groups = defaultdict[str, list[str]](list)
    for its in (its for its in memories if its.kind != DIGEST):
        text = shorten(one_line(f"{its.details.subject}: {its.body}" if its.details.subject else its.body), 300)
        blocker = its.details.blocker if its.status == ACTIVE else None
        remarks = [*filter(None, [its.reason, blocker and f"blocked by {blocker}"])]
        remarks += [f"met {its.recurrences} times"] * (its.recurrences > 1)
        line = f"- {text}{''.join(f' ({shorten(remark, 100)})' for remark in remarks)} [{short_id(its.id)}]"
        groups[f"{its.status.capitalize()} {its.kind}s:".replace("fixs", "fixes")].append(line)
    return [line for heading in sorted(groups) for line in (heading, *groups[heading])]


def sessions_in(index: PassageIndex, span: PassageSelection) -> list[str]:
    """Each by what was first asked, and last answered."""
    turns = defaultdict[str, list[Passage]](list)
    for row in itertools.islice(index.newest_first(span), _MOST_TURNS):
        turns[row.file].append(row.passage())
    lines = []
    for said in list(turns.values())[:_MOST_SESSIONS]:
        asked, answered = (shorten(one_line(its.text), 200) for its in (said[-1], said[0]))
        lines.append(f"- {said[-1].time.date()}: {asked}" + f" … {answered}" * (len(said) > 1))
    return ["Sessions:", *lines] if lines else []
