"""Searching memories as they stood at an earlier moment.

The indexes hold only present words, which keeps ordinary searches and hooks fast. They still serve for the memories
that have not changed since the moment. Those that have changed are worked out again from their entries, one by one.
A purge takes entries away, so nothing that was purged can come back here.
"""

import heapq
import math
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from lored.index.packing import MEMORIES
from lored.index.rows import Row, Rows
from lored.index.selection import EXPIRED, Selection
from lored.index.terms import fold, terms_of
from lored.index.upsert import literal_text, searchable_text
from lored.model.caller import Caller
from lored.model.lifecycles import ACTIVE, REJECTED, STATES, WAITING
from lored.model.memories import Memory
from lored.model.resolving import resolve


class Matches(NamedTuple):
    # The newest first.
    rows: list[Row]
    # The numbers of the memories whose words have changed since, so that their vectors say nothing of the past.
    reworded: set[int]


class Past:
    """A selection, applied to memories as they stood at a moment. The caller must be able to see them then and now."""

    def __init__(self, caller: Caller, selection: Selection, moment: datetime) -> None:
        self._caller, self._selection, self._moment = caller, selection, moment

    def unchanged(self) -> Selection:
        """What to ask the indexes for. A memory that has expired by now may have been live then."""
        statuses = self._selection.statuses
        if statuses and ACTIVE in statuses:
            statuses = (*statuses, EXPIRED)
        until = min(self._selection.until or math.inf, self._moment.timestamp())
        return replace(self._selection, statuses=statuses, until=until, hide_shadowed=False)

    def matches(
        self, rows: Rows, found: Sequence[Row], near: Collection[int], score: Callable[[Row], float], limit: int
    ) -> Matches:
        """The memories that matched at the moment, as rows that show them as they stood.

        `found` is what the indexes gave for `unchanged`, and `near` numbers the memories whose present text is near in
        meaning. All others have to match by `score`, which is 0 for no match, and only the best `limit` are kept.
        """
        proposed = {row.n for row in found} | set(near)
        still_matching, scored, reworded = [], [], set()
        for present in {row.n: row for row in (*found, *rows.select(self._changed()))}.values():
            then = self._as_it_stood(rows, present)
            if then is None:
                continue
            if then.terms != present.terms:
                reworded.add(then.n)
            if then.n in proposed and then.n not in reworded:
                still_matching.append(then)
            elif (points := score(then)) > 0:
                scored.append((points, then))
        best = heapq.nlargest(limit, scored, key=lambda match: (match[0], match[1].updated))
        matching = [*still_matching, *(row for _, row in best)]
        return Matches(sorted(matching, key=lambda row: (-row.updated, row.id)), reworded)

    def _as_it_stood(self, rows: Rows, row: Row) -> Row | None:
        """The row that a memory had at the moment. None if the selection did not hold it then."""
        memory = row.memory()
        if memory.origin:
            # A document keeps no history, so its passage counts only if it was there already.
            return row if memory.updated <= self._moment else None
        then = resolve(memory.store, rows.history(memory.store, memory.record), until=self._moment)
        if then is None or not self._holds(then):
            return None
        terms = " ".join(terms_of(searchable_text(then)))
        return row._replace(updated=then.updated.timestamp(), terms=terms, data=MEMORIES.pack(then))

    def _changed(self) -> Selection:
        """The visible memories that existed at the moment and have changed since, whatever their state is now."""
        statuses: tuple[str, ...] = (*STATES, EXPIRED)
        if self._caller.kind == "agent":
            statuses = tuple(status for status in statuses if status not in (WAITING, REJECTED))
        moment = self._moment.timestamp()
        return replace(
            self._selection,
            statuses=statuses,
            kinds=None,
            tags=(),
            since=math.nextafter(moment, math.inf),
            until=None,
            created_by=moment,
            hide_shadowed=False,
        )

    def _holds(self, then: Memory) -> bool:
        selection, written = self._selection, then.updated.timestamp()
        return (
            self._caller.is_in_audience(then.audience)
            and not (selection.hide_marked and then.details.marked)
            and (selection.statuses is None or then.status_at(self._moment) in selection.statuses)
            and (selection.kinds is None or then.kind in selection.kinds)
            and set(map(fold, selection.tags)) <= set(map(fold, then.tags))
            and (selection.since is None or written >= selection.since)
            and (selection.until is None or written <= selection.until)
        )


def contains(row: Row, substring: str) -> bool:
    """Whether a literal search finds a memory's row."""
    return fold(substring) in literal_text(row.memory())
