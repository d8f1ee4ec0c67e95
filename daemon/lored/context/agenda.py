"""The parts of a briefing that come before the ranked lessons: pins, the digest, state, tasks and reviews."""

import itertools
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from lored.index.rows import Row, Rows
from lored.index.selection import Selection
from lored.index.upsert import PIN
from lored.model.caller import Caller
from lored.model.details import DIGEST, RULE, STATE, TASK
from lored.recall.injection import Candidate

_REVIEW = "review"
# In the order in which they are printed, each with how many it has at most, and why they are there.
_PARTS = {
    PIN: (10, "is pinned"),
    DIGEST: (1, "is the latest digest"),
    STATE: (5, "is a subject's current state"),
    TASK: (5, "is an open task"),
    _REVIEW: (3, "is due for review"),
}
_LESSONS_A_ROUND = 2


def agenda(rows: Rows, caller: Caller, selection: Selection) -> dict[str, list[Candidate]]:
    """A pin is never shadowed, or writing its key elsewhere would get round its being read-only."""
    limits = {part: most for part, (most, _) in _PARTS.items() if part != _REVIEW}
    lanes = rows.lanes(selection, limits) if rows.has_any("lane") else []
    by_number = {row.n: row for row in rows.select(selection, among=[n for _, n in lanes])} if lanes else {}
    found: list[tuple[str, Row]] = [(lane, by_number[n]) for lane, n in lanes if n in by_number]
    due = replace(selection, due_by=str(caller.today))
    found += [(_REVIEW, row) for row in rows.select(due, limit=_PARTS[_REVIEW][0])] if rows.has_any("review_by") else []
    parts: dict[str, list[Candidate]] = {part: [] for part in _PARTS}
    for part, row in found:
        most, why = _PARTS[part]
        if len(parts[part]) < most and (part == PIN or (not row.shadowed_by and row.memory().kind != RULE)):
            parts[part].append(Candidate(row.memory(), frozenset(row.terms.split()), why, list(_PARTS).index(part)))
    return parts


def with_lessons(parts: dict[str, list[Candidate]], lessons: Iterable[Candidate]) -> Iterator[Candidate]:
    """Pins get their room first. The other parts then take turns, so that a long one starves none."""
    lessons, seen = iter(lessons), set[str]()
    rounds = itertools.zip_longest(*(found for part, found in parts.items() if part != PIN))
    turns = (its for turn in rounds for its in itertools.chain(turn, itertools.islice(lessons, _LESSONS_A_ROUND)))
    for candidate in filter(None, itertools.chain(parts[PIN], turns, lessons)):
        if candidate.memory.text not in seen:
            seen.add(candidate.memory.text)
            yield candidate
