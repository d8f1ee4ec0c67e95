"""The parts of a briefing that come before the ranked lessons: pins, the digest, state, tasks and reviews."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.upsert import PIN
from lored.model.caller import Caller
from lored.model.details import DIGEST, RULE, STATE, TASK
from lored.recall.injection import Candidate

_REVIEW = "review"
# The parts in the order in which they are printed, each with its limit of memories and the reason that `why` gives.
_PARTS = {
    PIN: (10, "is pinned"),
    DIGEST: (1, "is the latest digest"),
    STATE: (5, "is a subject's current state"),
    TASK: (5, "is an open task"),
    _REVIEW: (3, "is due for review"),
}
_LESSONS_A_ROUND = 2


def agenda(rows: Rows, caller: Caller, selection: Selection) -> dict[str, list[Candidate]]:
    limits = {part: most for part, (most, _) in _PARTS.items() if part != _REVIEW}
    lanes = rows.lanes(selection, limits) if rows.has_any("lane") else []
    by_number = {row.n: row for row in rows.select(selection, among=[n for _, n in lanes])} if lanes else {}
    part_rows = [(lane, by_number[n]) for lane, n in lanes if n in by_number]
    if rows.has_any("review_by"):
        overdue = replace(selection, due_by=str(caller.today))
        part_rows += [(_REVIEW, row) for row in rows.select(overdue, limit=_PARTS[_REVIEW][0])]
    parts: dict[str, list[Candidate]] = {part: [] for part in _PARTS}
    for part, row in part_rows:
        most, why = _PARTS[part]
        # A shadowed pin is still shown. Otherwise anyone could hide a read-only pin by using its key in another scope.
        if len(parts[part]) < most and (part == PIN or (not row.shadowed_by and row.memory().kind != RULE)):
            parts[part].append(Candidate(row.memory(), frozenset(row.terms.split()), why, list(_PARTS).index(part)))
    return parts


def with_lessons(parts: dict[str, list[Candidate]], lessons: Iterator[Candidate]) -> Iterator[Candidate]:
    """Yield the pins, and then the other parts and the lessons by turns, so that no long part uses up the budget."""
    rounds = itertools.zip_longest(*(candidates for part, candidates in parts.items() if part != PIN))
    mixed = (itertools.chain(round_, itertools.islice(lessons, _LESSONS_A_ROUND)) for round_ in rounds)
    texts = set[str]()
    for candidate in itertools.chain(parts[PIN], itertools.chain.from_iterable(mixed), lessons):
        if candidate and candidate.memory.text not in texts:
            texts.add(candidate.memory.text)
            yield candidate
