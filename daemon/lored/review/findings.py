"""The inbox's duplicates and lint findings. Finding them takes a look at every memory, so the last result is kept."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.memories import Memory
from lored.review.grooming import Examine, examine
from lored.review.inbox import items_in_report, memories_with_ids
from lored.review.pending import Pending, version_of
from lored.runtime.service import Service


class _Scan(NamedTuple):
    # What was examined, without the time, and the number of the index's latest change when the scan began.
    task: Examine
    change: int
    items: list[Pending]


class LastFindings(Service):
    def __init__(self) -> None:
        self._last: _Scan | None = None
        self._scanning = asyncio.Lock()

    async def forget_purged(self) -> None:
        self._last = None

    async def items(self, call: Call, selection: Selection, *, rescan: bool) -> list[Pending]:
        """Return the items. Every memory is looked at the first time, and with `rescan` if any has changed since."""
        settings, folder = call.runtime.network_config().settings, call.index.folder
        task = Examine(selection, settings.review.similarity, settings.allowed_tags, bytes(folder))
        timeless = replace(task, selection=replace(selection, now=0))
        async with self._scanning:
            (change,) = call.index.rows.db.execute("SELECT coalesce(max(seq), 0) FROM changes").fetchone()
            last = self._in_this_index(call)
            if last is None or (rescan and (last.task, last.change) != (timeless, change)):
                report = await examine(call.index, call.runtime.workers, task)
                items = await call.index.scan(lambda rows: list(items_in_report(rows, selection, report)))
                # A purge replaces the index, and what was read before it must not be kept.
                call.index.check_not_replaced(folder)
                self._last = _Scan(timeless, change, items)
        return await self.known(call, selection)

    async def known(self, call: Call, selection: Selection) -> list[Pending]:
        """Return the items of the last scan, less those that have been decided or whose memories have changed."""
        last = self._in_this_index(call)
        return await call.index.scan(lambda rows: _still_open(rows, selection, last)) if last else []

    def _in_this_index(self, call: Call) -> _Scan | None:
        return self._last if self._last and self._last.task.index_folder == bytes(call.index.folder) else None


def _still_open(rows: Rows, selection: Selection, scan: _Scan) -> list[Pending]:
    query = "SELECT id FROM changes CROSS JOIN memories USING (n) WHERE seq > ?"
    changed = {id_ for (id_,) in rows.db.execute(query, (scan.change,))}
    then = scan.task.selection
    # The scan may have been another caller's, who sees more than this one.
    sees_as_much = set(then.reaches) <= set(selection.reaches) and then.stores == selection.stores

    def is_open(pending: Pending) -> bool:
        old = [memory for memory in pending.memories if memory.id in changed or not sees_as_much]
        new = memories_with_ids(rows, selection, [memory.id for memory in old])
        return [_state(pending, memory) for memory in old] == [_state(pending, memory) for memory in new]

    return list(filter(is_open, scan.items))


def _state(pending: Pending, memory: Memory) -> tuple[object, ...]:
    """A memory's version, and whatever in it records that this item has been turned down."""
    verdicts = [memory.verdicts.get(other.record) for other in pending.memories]
    return version_of(memory), verdicts, pending.finding in memory.details.dismissed
