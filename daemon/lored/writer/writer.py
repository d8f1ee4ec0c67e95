"""The one path by which entries reach a journal: plan, append, fsync, index, and only then reply."""

import asyncio
import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from lored.index.database import is_damage
from lored.index.generation import Generation
from lored.index.index import Index
from lored.index.rows import Rows
from lored.model import screen
from lored.model.caller import Provenance
from lored.model.entries import FORMAT, PURGE, WITHHELD, Entry, next_clock
from lored.model.errors import Conflict, Refused, Unavailable
from lored.model.merge import History
from lored.model.needs import with_needs
from lored.model.stores import DEVICE, PERSONAL, is_team
from lored.runtime.jobs import Jobs
from lored.runtime.pacing import Pacer
from lored.runtime.service import Service
from lored.store.journal import Journal
from lored.store.layout import read_manifest
from lored.system import disk
from lored.writer.provenance import OffSyncProvenance, for_team, without_place
from lored.writer.recording import Recording, current_recording

T = TypeVar("T")

_WRITING = "Writing to the journal"
_IN_DOUBT = "It may be saved, or not:"


class Draft:
    """The entries that one group of writes will append.

    Each write is a *plan*: a function that reads the draft and adds to it. It also sees earlier plans' entries.
    """

    def __init__(self, rows: Rows, clock: int, journals: dict[str, Journal]) -> None:
        self._journals = journals
        self.rows = rows
        self.clock = clock
        self.entries: defaultdict[str, list[Entry]] = defaultdict(list)
        self._histories: dict[tuple[str, str], History] = {}
        self._by_id: dict[str, tuple[str, str]] = {}
        # Set while the plan of a task runs that records its writes.
        self.recording: Recording | None = None

    def run(self, plan: Callable[["Draft"], T]) -> T:
        """Run a plan, whole or not at all: if it raises, the entries that it has added are taken out again."""
        counts = {store: len(entries) for store, entries in self.entries.items()}
        try:
            return plan(self)
        except Exception:
            for store in list(self.entries):
                while len(self.entries.get(store, ())) > counts.get(store, 0):
                    self._remove_last(store)
            raise

    def _remove_last(self, store: str) -> None:
        entry = self.entries[store].pop()
        if not self.entries[store]:
            del self.entries[store]
        others = [other for other in self.history(store, entry.record).entries if other is not entry]
        self._histories[store, entry.record] = History(others)
        self._by_id.pop(entry.id, None)
        if self.recording and (store, entry) in self.recording.entries:
            self.recording.entries.remove((store, entry))

    def history(self, store: str, record: str) -> History:
        if (store, record) not in self._histories:
            self._histories[store, record] = self.rows.history(store, record)
        return self._histories[store, record]

    def locate_entry(self, id_: str) -> tuple[str, str] | None:
        """The store and the record that have the entry with this id."""
        return self._by_id.get(id_) or self.rows.locate_entry(id_)

    @property
    def stores(self) -> list[str]:
        return list(self._journals)

    def asks_for_review(self, store: str) -> bool:
        manifest = read_manifest(self._journals[store].folder.parent) if store in self._journals else None
        return is_team(store) and manifest is not None and manifest.review

    def would_sync_private(self, store: str, record: str, content: Any) -> bool:
        """Whether adding `content` would bring a private span into the personal store.

        A span that the record has there already, as the first release allowed, does not stand in the way of an edit.
        """
        if store != PERSONAL or not (spans := screen.private_spans(content)):
            return False
        return not spans <= screen.private_spans([entry.body for entry in self.history(store, record).entries])

    def add(
        self,
        store: str,
        record: str,
        type_: str,
        body: Struct,
        caller: Provenance,
        *,
        time: datetime,
        id_: str | None = None,
        after: int = 0,
    ) -> None:
        """Add an entry whose parents are the record's latest entries. Its logical clock exceeds theirs and `after`."""
        history = self.history(store, record)
        if store not in self._journals:
            raise Unavailable(f"The store {store} has not been fetched yet. Run `lorectl backup`, then try again.")
        if history.missing_features and type_ != PURGE:
            raise Conflict("A newer Lore has changed this record, and this one would misread it. Upgrade Lore.")
        fields = msgspec.json.decode(msgspec.json.encode(body))
        if store != DEVICE and isinstance(caller, OffSyncProvenance):
            caller = without_place(caller)
        if self.would_sync_private(store, record, fields):
            raise Refused(
                "It has a <private> span, and would be synced. Take the span out. "
                "To keep its text on this device, save that as a memory of its own, with a new key and no store."
            )
        if is_team(store):
            if screen.has_private_tag(fields):
                raise Refused(f"It has a <private> span, and {store} is a team's. Take that out, or name no store.")
            bodies = (fields, *(entry.body for entry in history.entries))
            caller = for_team(caller, next((written["scope"] for written in bodies if "scope" in written), None))
        # `self.clock` never catches up with other devices' entries, so a wrong date there affects only its own record.
        self.clock = next_clock(datetime.now(UTC), self.clock)
        entry = Entry(
            v=FORMAT,
            id=id_ or os.urandom(16).hex(),
            clock=max(self.clock, history.clock + 1, after + 1),
            record=record,
            parents=history.heads(),
            type=type_,
            time=time,
            caller=caller,
            screen=screen.VERSION,
            body=fields,
        )
        entry = with_needs(entry, history.entries)
        # An acknowledged write must be findable, so an entry that the index would withhold is refused.
        if fault := screen.reason_to_withhold(entry):
            raise Refused(f"This cannot be stored, because {fault}. Reword it and try again.")
        self.entries[store].append(entry)
        self._histories[store, record] = History([*history.entries, entry])
        self._by_id[entry.id] = (store, record)
        if self.recording:
            self.recording.entries.append((store, entry))

    def copy(self, record: str, source: str, target: str) -> set[str]:
        """Add a record's entries, as they are, to another store. Returns their ids."""
        entries = self.history(source, record).content_entries
        if any(entry.type == WITHHELD for entry in entries):
            raise Conflict(f"The record {record} is withheld, and cannot be moved. See `lorectl status`.")
        self.adopt(target, record, entries)
        return {entry.id for entry in entries}

    def adopt(self, store: str, record: str, entries: list[Entry]) -> None:
        if entries:
            self._histories[store, record] = History([*self.history(store, record).entries, *entries])
            self.entries[store] += entries


class Writer(Service):
    def __init__(self, journals: dict[str, Journal], index: Index, jobs: Jobs) -> None:
        self._journals = journals
        self._index = index
        self._jobs = jobs
        self._clock = 0
        self._waiting: list[tuple[Callable[[Draft], Any], asyncio.Future[Any]]] = []
        self._working: asyncio.Task[None] | None = None

    def submit(self, plan: Callable[[Draft], T]) -> "asyncio.Future[T]":
        """Queue a plan. The future has its result once its entries are on the disk and in the index.

        Plans that arrive during an fsync share the next one. A plan that raises writes nothing.
        """
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        recording = current_recording.get()

        def recorded_plan(draft: Draft) -> T:
            draft.recording = recording
            return plan(draft)

        self._waiting.append((recorded_plan, result))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return result

    def rehearse(self, plan: Callable[[Draft], T]) -> T:
        """Return the result that a plan would have, without writing anything."""
        return plan(Draft(self._index.rows, self._clock, self._journals))

    async def close(self) -> None:
        if self._working:
            await self._working
        for journal in self._journals.values():
            journal.seal()

    async def _work(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                async with self._index.changing() as generation:
                    outcomes = await self._write(generation, [plan for plan, _ in group])
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, result), outcome in zip(group, outcomes, strict=True):
                if result.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    result.set_exception(outcome)
                else:
                    result.set_result(outcome)

    async def _write(self, generation: Generation, plans: list[Callable[[Draft], Any]]) -> list[Any]:
        with self._reporting_disk_faults("Nothing was saved:"):
            await self._index.require_caught_up(generation)
        draft = Draft(generation.rows, self._clock, self._journals)
        pacer = Pacer()
        outcomes: list[Any] = []
        for plan in plans:
            try:
                outcomes.append(draft.run(plan))
            except Exception as error:
                if is_damage(error):
                    raise
                outcomes.append(error)
            await pacer.yield_if_due()
        self._clock = draft.clock
        # A disk error is reported to every write in the group, so its message must be true for all of their stores.
        for number, (store, entries) in enumerate(draft.entries.items(), 1):
            journal = self._journals[store]
            with self._reporting_disk_faults("Nothing was saved:" if number == 1 else _IN_DOUBT):
                segment = await asyncio.to_thread(journal.append, entries)
            with self._reporting_disk_faults(
                "It is saved, but cannot be found yet:" if number == len(draft.entries) else _IN_DOUBT
            ):
                await self._index.take_in(generation, [(journal, segment)])
            self._jobs.succeeded(_WRITING)
        return outcomes

    @contextlib.contextmanager
    def _reporting_disk_faults(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_damage(error) or not disk.is_disk_fault(error):
                raise
            self._jobs.failed(_WRITING, error)
            raise Unavailable(f"{consequence} {disk.explain(error)}.") from None
