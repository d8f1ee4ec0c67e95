"""Importing the lines of an export. Every other tool's store is turned into such lines first."""

import asyncio
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.imports.documents import save_file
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

# JSON may escape each byte of a document as six characters.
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


class LineResult(NamedTuple):
    # `memory`, `document`, `schema`, or the type of an entry.
    sort: str
    is_new: bool
    masked: int = 0
    id: str | None = None
    scope: str | None = None
    # The memory's address, if the line has changed a memory that was already here.
    revised: str | None = None


Plan = Callable[[Draft], LineResult]
# What became of each line, by its number.
Outcomes = dict[int, LineResult | LoreError]


async def import_memories(call: Call, request: ImportMemories) -> Imported:
    if len(request.lines) > limits.IMPORT_LINES:
        raise TooLarge(f"One call takes at most {limits.IMPORT_LINES:,} lines. Send them in parts.")
    lines = [await asyncio.to_thread(_line_in, call, request.file)] if request.file else map(str.encode, request.lines)
    numbered = {number: line for number, line in enumerate(lines, request.first_line) if line.strip()}
    outcomes = await LineImporter(call, request.scope).import_lines(numbered, request.repeats)
    results = [outcome for outcome in outcomes.values() if isinstance(outcome, LineResult)]
    faults = {number: outcome for number, outcome in outcomes.items() if isinstance(outcome, LoreError)}
    errors = [LineError(number, fault.code, mask(str(fault)).text) for number, fault in faults.items()]
    new = sum(result.is_new for result in results)
    return Imported(new, len(results) - new, sum(result.masked for result in results), errors)


def _line_in(call: Call, name: str) -> bytes:
    if call.caller.kind != "person":
        raise Forbidden("Only a person may name a file. Send `lines`.")
    if "\0" in name or not (path := Path(name)).is_absolute() or not os.path.isfile(path):
        raise Invalid("`file` must be a file's absolute path.")
    if path.stat().st_size > _LINE_BYTES:
        raise TooLarge(f"A line is larger than the limit of {_LINE_BYTES:,} bytes. Take it out.")
    return path.read_bytes()


class LineImporter:
    def __init__(self, call: Call, scope: str | None, *, dry_run: bool = False, device_only: bool = False) -> None:
        self._default_scope = scope
        self._dry_run = dry_run
        self._device_only = device_only
        self._call = self._routed(call)
        self._writes_by_cwd: dict[str | None, RecordedWrites] = {None: self._call.writes(RecordedWrites)}

    @functools.cached_property
    def _device_importer(self) -> "LineImporter":
        return LineImporter(self._call, self._default_scope, dry_run=self._dry_run, device_only=True)

    def _routed(self, call: Call) -> Call:
        """Return the call to write with. `device_only` puts it in local mode, which sends every write to `device`."""
        return dataclasses.replace(call, caller=replace(call.caller, mode="local")) if self._device_only else call

    async def import_lines(self, lines: Mapping[int, bytes], repeats: Mapping[int, int]) -> Outcomes:
        """Import numbered lines. A fault in one line is its outcome. Other errors, such as a full disk, are raised."""
        outcomes: Outcomes = {}
        plans: dict[int, Plan] = {}
        pacer = Pacer()
        for number, text in lines.items():
            try:
                is_small = len(text) < limits.REQUEST_BYTES
                line, device_only = parse_line(text) if is_small else await asyncio.to_thread(parse_line, text)
                importer = self._device_importer if device_only else self
                if isinstance(line, Exported):
                    plans[number] = await importer._plan_memory(line, repeats.get(number, 0))
                elif self._call.caller.kind != "person":
                    raise Forbidden("Only a person may import facts and documents. Ask the user to run it.")
                elif isinstance(line, File):
                    outcomes[number] = await importer.import_file(line)
                elif line.type == ALIAS:
                    # An alias is written at once, since it decides the scopes of the memories after it.
                    outcomes |= await self._run({number: importer._plan_entry(line)})
                else:
                    plans[number] = importer._plan_entry(line)
            except LINE_FAULTS as error:
                outcomes[number] = error
            await pacer.yield_if_due()
        return dict(sorted((outcomes | await self._run(plans)).items()))

    async def _run(self, plans: Mapping[int, Plan]) -> Outcomes:
        writer = self._call.writer
        outcomes: Outcomes = {}
        # The plans are submitted together, so that they share one fsync.
        submitted = {} if self._dry_run else {number: writer.submit(plan) for number, plan in plans.items()}
        await asyncio.gather(*submitted.values(), return_exceptions=True)
        for number, plan in plans.items():
            try:
                outcomes[number] = writer.rehearse(plan) if self._dry_run else submitted[number].result()
            except LINE_FAULTS as error:
                outcomes[number] = error
            if self._dry_run:
                await asyncio.sleep(0)
        return outcomes

    async def _plan_memory(self, line: Exported, repeat: int) -> Plan:
        call, entries = self._call, line.journal
        # Only a person's import keeps the line's journal entries, or an agent could pass its words off as a person's.
        if entries and call.caller.kind == "person" and not line.store:
            check_entries(entries)
            if is_as_journaled(line, call.places.aliases):
                store = call.router.own_store(call.places.aliases.current(line.scope or ""))
                return lambda draft: LineResult("memory", adopt(draft, store, entries), scope=line.scope)
        if line.cwd not in self._writes_by_cwd:
            self._writes_by_cwd[line.cwd] = self._routed(await call.in_folder(line.cwd, "write")).writes(RecordedWrites)
        line = replace(line, scope=line.scope or (None if line.cwd else self._default_scope))
        # The idempotency key holds nothing of this run, so a line gives the same entry on any day and any device.
        write = await self._writes_by_cwd[line.cwd].record(*line.split(), f"import {repeat}")

        def plan(draft: Draft) -> LineResult:
            written = write(draft)
            memory, outcome = written.memory, written.outcome
            revised = memory.address if outcome in ("revised", "revived") else None
            return LineResult("memory", outcome != "unchanged", len(written.masked), memory.id, memory.scope, revised)

        return plan

    def _plan_entry(self, entry: Entry) -> Plan:
        check_entries([entry])
        if entry.time is None or entry.body.get("site") or entry.body.get("local"):
            raise Invalid("That entry has no time, or belongs to another device. Take it out.")
        scope = entry.body["scope"] if entry.type == CLAIM else entry.body.get("new", scopes.GLOBAL)
        store = self._call.router.own_store(self._call.places.aliases.current(scope))
        return lambda draft: LineResult(entry.type, adopt(draft, store, [entry]))

    async def import_file(self, file: File) -> LineResult:
        stores, store = self._call.home.stores, self._call.router.own_store(scopes.GLOBAL)
        is_new, masked = await asyncio.to_thread(save_file, stores, store, file, dry_run=self._dry_run)
        return LineResult("document" if "/" in file.path else "schema", is_new, masked)
