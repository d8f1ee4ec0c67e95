"""Importing the lines of an export. Every other tool's store is turned into such lines first."""

import asyncio
import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.imports.documents import place
from lored.imports.export_lines import Exported, File, is_as_journaled, parse_line
from lored.model import limits, scopes
from lored.model.entries import Entry
from lored.model.errors import LINE_FAULTS, Forbidden, Invalid, LineError, LoreError, TooLarge
from lored.model.graph.claims import CLAIM
from lored.model.places import ALIAS
from lored.model.secrets import mask
from lored.runtime.pacing import Pacer
from lored.writer.adopting import adopt, check_entries
from lored.writer.recorded import RecordedWrites
from lored.writer.requests import Request
from lored.writer.writer import Draft

T = TypeVar("T")
# JSON may spell a document's every byte as six.
_LINE_BYTES = 6 * limits.DOCUMENT_BYTES


class ImportMemories(Request, frozen=True, kw_only=True):
    lines: Annotated[
        list[str], Meta(description="Up to 1,000 lines, each a `remember` request or a line of an export.")
    ] = []
    file: Annotated[str | None, Meta(description="From a person: a file with one line, too large for a request.")] = (
        None
    )
    first_line: Annotated[int, Meta(description="The first line's number, for errors.")] = 1
    repeats: Annotated[
        dict[int, int], Meta(description="By line number, how many earlier lines of the file are the same as it.")
    ] = {}
    scope: Annotated[str | None, Meta(description="For lines that name no scope and no folder.")] = None


class Imported(Struct, frozen=True):
    imported: int
    unchanged: int
    masked: int
    errors: list[LineError]


class Taken(NamedTuple):
    # `memory`, `document`, `schema`, or the type of an entry.
    sort: str
    is_new: bool
    masked: int = 0
    id: str | None = None
    scope: str | None = None
    # The address of a memory that was here, and that it has changed.
    revised: str | None = None


Plan = Callable[[Draft], Taken]


async def import_memories(call: Call, request: ImportMemories) -> Imported:
    if len(request.lines) > limits.IMPORT_LINES:
        raise TooLarge(f"One call takes at most {limits.IMPORT_LINES:,} lines. Send them in parts.")
    lines = [await asyncio.to_thread(_line_in, call, request.file)] if request.file else map(str.encode, request.lines)
    numbered = {number: line for number, line in enumerate(lines, request.first_line) if line.strip()}
    outcomes = await Intake(call, request.scope).take(numbered, request.repeats)
    taken = [its for its in outcomes.values() if isinstance(its, Taken)]
    return Imported(
        new := sum(its.is_new for its in taken),
        len(taken) - new,
        sum(its.masked for its in taken),
        [LineError(n, its.code, mask(str(its)).text) for n, its in outcomes.items() if isinstance(its, LoreError)],
    )


def _line_in(call: Call, name: str) -> bytes:
    if call.caller.kind != "person":
        raise Forbidden("Only a person may name a file. Send `lines`.")
    if "\0" in name or not (path := Path(name)).is_absolute() or not os.path.isfile(path):
        raise Invalid("`file` must be a file's absolute path.")
    if path.stat().st_size > _LINE_BYTES:
        raise TooLarge(f"A line is larger than the limit of {_LINE_BYTES:,} bytes. Take it out.")
    return path.read_bytes()


class Intake:
    def __init__(self, call: Call, scope: str | None, *, dry_run: bool = False, here: bool = False) -> None:
        """With `here`, everything goes to the `device` store."""
        self._scope, self._dry_run, self._here = scope, dry_run, here
        self._call = self._routed(call)
        self._writes: dict[str | None, RecordedWrites] = {None: self._call.writes(RecordedWrites)}

    def _routed(self, call: Call) -> Call:
        return dataclasses.replace(call, caller=replace(call.caller, mode="local")) if self._here else call

    async def take(self, lines: Mapping[int, bytes], repeats: Mapping[int, int]) -> dict[int, Taken | LoreError]:
        """What is wrong with one line is its outcome. Anything else, such as a full disk, ends the import."""
        outcomes, plans, pacer = dict[int, Taken | LoreError](), dict[int, Plan](), Pacer()
        for number, text in lines.items():
            try:
                line = (
                    parse_line(text) if len(text) < limits.REQUEST_BYTES else await asyncio.to_thread(parse_line, text)
                )
                if isinstance(line, Exported):
                    plans[number] = await self._memory(line, repeats.get(number, 0))
                elif self._call.caller.kind != "person":
                    raise Forbidden("Only a person may import facts and documents. Ask the user to run it.")
                elif isinstance(line, File):
                    outcomes[number] = await self.place(line)
                elif line.type == ALIAS:
                    outcomes |= await self._run({number: self._entry(line)})
                else:
                    plans[number] = self._entry(line)
            except LINE_FAULTS as error:
                outcomes[number] = error
            await pacer.yield_if_due()
        return dict(sorted((outcomes | await self._run(plans)).items()))

    async def _run(self, plans: Mapping[int, Plan]) -> dict[int, Taken | LoreError]:
        writer, outcomes = self._call.writer, dict[int, Taken | LoreError]()
        # Submitted together, they share one fsync.
        submitted = {} if self._dry_run else {number: writer.submit(plan) for number, plan in plans.items()}
        await asyncio.gather(*submitted.values(), return_exceptions=True)
        for number, plan in plans.items():
            try:
                outcomes[number] = writer.rehearse(plan) if self._dry_run else submitted[number].result()
            except LINE_FAULTS as error:
                outcomes[number] = error
            await asyncio.sleep(0) if self._dry_run else None
        return outcomes

    async def _memory(self, line: Exported, repeat: int) -> Plan:
        call, entries = self._call, line.journal
        # An agent cannot pass its words off as a person's.
        if entries and call.caller.kind == "person" and not line.store:
            check_entries(entries)
            if is_as_journaled(line, call.places.aliases):
                store = call.router.own_store(call.places.aliases.current(line.scope or ""))
                return lambda draft: Taken("memory", adopt(draft, store, entries), scope=line.scope)
        if line.cwd not in self._writes:
            self._writes[line.cwd] = self._routed(await call.moved_to(line.cwd, "write")).writes(RecordedWrites)
        line = replace(line, scope=line.scope or (None if line.cwd else self._scope))
        # The key holds nothing of this run, so the same line gives the same entry on any day and any device.
        write = await self._writes[line.cwd].record(*line.split(), f"import {repeat}")

        def plan(draft: Draft) -> Taken:
            written = write(draft)
            memory, outcome = written.memory, written.outcome
            revised = memory.address if outcome in ("revised", "revived") else None
            return Taken("memory", outcome != "unchanged", len(written.masked), memory.id, memory.scope, revised)

        return plan

    def _entry(self, entry: Entry) -> Plan:
        check_entries([entry])
        if entry.time is None or entry.body.get("site") or entry.body.get("local"):
            raise Invalid("That entry has no time, or belongs to another device. Take it out.")
        scope = entry.body["scope"] if entry.type == CLAIM else entry.body.get("new", scopes.GLOBAL)
        store = self._call.router.own_store(self._call.places.aliases.current(scope))
        return lambda draft: Taken(entry.type, adopt(draft, store, [entry]))

    async def place(self, file: File) -> Taken:
        stores, store = self._call.home.stores, self._call.router.own_store(scopes.GLOBAL)
        is_new, masked = await asyncio.to_thread(place, stores, store, file, dry_run=self._dry_run)
        return Taken("document" if "/" in file.path else "schema", is_new, masked)
