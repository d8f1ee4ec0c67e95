"""Searching memories as they stood at an earlier moment.

The indexes hold only each memory's present text, which keeps ordinary searches and hooks fast. So they find only the
memories that have not changed since the moment. Each memory that has changed is rebuilt from its journal entries.
A purge takes entries away, so nothing that was purged can come back here.
"""

import heapq
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from lored.index.packing import MEMORIES
from lored.index.rows import Row, Rows
from lored.index.selection import EXPIRED, Selection
from lored.index.terms import fold, terms_of
from lored.index.upsert import searchable_text
from lored.model.caller import Caller
from lored.model.lifecycles import ACTIVE, REJECTED, STATES, WAITING
from lored.model.memories import Memory
from lored.model.resolving import resolve


@dataclass(frozen=True)
class Past:
    """A selection, applied to memories as they stood at a moment. The caller must be able to see them then and now."""

    caller: Caller
    selection: Selection
    moment: datetime

    def unchanged(self) -> Selection:
        """Select the memories that have not changed since the moment, and also those that have expired since."""
        statuses = self.selection.statuses
        if statuses and ACTIVE in statuses:
            statuses = (*statuses, EXPIRED)
        until = min(self.selection.until or math.inf, self.moment.timestamp())
        return replace(self.selection, statuses=statuses, until=until, hide_shadowed=False)

    def matches(
        self, rows: Rows, indexed: Sequence[Row], near: Collection[int], score: Callable[[Row], float], limit: int
    ) -> tuple[list[Row], set[int]]:
        """Return the memories that matched at the moment, as they stood then, and the numbers of those reworded since.

        `indexed` has the indexes' hits for `unchanged()`, and `near` the row numbers of memories near in meaning. These
        are kept unless reworded. Of all other memories, the best `limit` by `score` are kept, where 0 is no match.
        """
        proposed = {row.n for row in indexed} | set(near)
        still_matching, scored = [], []
        reworded = set()
        for present in {row.n: row for row in (*indexed, *rows.select(self._changed()))}.values():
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
        return sorted(matching, key=lambda row: (-row.updated, row.id)), reworded

    def _as_it_stood(self, rows: Rows, row: Row) -> Row | None:
        """The row that a memory had at the moment. None if it did not match the selection then."""
        memory = row.memory()
        if memory.origin:
            # A document keeps no history, so its passage counts only if it was there already.
            return row if memory.updated <= self.moment else None
        then = resolve(memory.store, rows.history(memory.store, memory.record), until=self.moment)
        if then is None or not self._was_selected(then):
            return None
        terms = " ".join(terms_of(searchable_text(then)))
        return row._replace(updated=then.updated.timestamp(), terms=terms, data=MEMORIES.pack(then))

    def _changed(self) -> Selection:
        """The visible memories that existed at the moment and have changed since, whatever their state is now."""
        statuses: tuple[str, ...] = (*STATES, EXPIRED)
        if self.caller.kind == "agent":
            statuses = tuple(status for status in statuses if status not in (WAITING, REJECTED))
        moment = self.moment.timestamp()
        return replace(
            self.selection,
            statuses=statuses,
            kinds=None,
            tags=(),
            since=math.nextafter(moment, math.inf),
            until=None,
            created_by=moment,
            hide_shadowed=False,
        )

    def _was_selected(self, then: Memory) -> bool:
        selection = self.selection
        written = then.updated.timestamp()
        return (
            self.caller.is_in_audience(then.audience)
            and not (selection.hide_marked and then.details.marked)
            and (selection.statuses is None or then.status_at(self.moment) in selection.statuses)
            and (selection.kinds is None or then.kind in selection.kinds)
            and set(map(fold, selection.tags)) <= set(map(fold, then.tags))
            and (selection.since is None or written >= selection.since)
            and (selection.until is None or written <= selection.until)
        )
