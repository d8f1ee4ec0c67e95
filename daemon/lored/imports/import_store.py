"""Importing another tool's store."""

import asyncio
import contextlib
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.documents.library import Library
from lored.imports.export_lines import File
from lored.imports.found import (
    Copy,
    DeviceOnly,
    Found,
    FoundLine,
    FoundSetting,
    Import,
    NextBatch,
    Note,
    ProjectFolder,
    Skipped,
    Source,
)
from lored.imports.import_lines import LineImporter, LineResult
from lored.model import limits, scopes
from lored.model.errors import LINE_FAULTS, Invalid, LoreError, NotFound, Purged, Unavailable
from lored.model.graph.claims import EXTRACTION
from lored.model.screen import check_scope, reveal_hidden
from lored.model.secrets import mask
from lored.recall.ledger import Ledger, Use
from lored.runtime.connections import Launch, WorkerFailed
from lored.settings.operations import save_setting
from lored.system.config.reading import check_setting
from lored.system.config.settings import default_of
from lored.writer.requests import Request

_READ_SECONDS = 600.0
_MOST_NAMED = 1_000


class ImportStore(Request, frozen=True, kw_only=True):
    source: Source
    path: Annotated[str, Meta(description="The store, by its absolute path. It is only read.")]
    parts: Annotated[
        dict[str, str],
        Meta(
            description="Parts elsewhere. LoreKit: `project`. lorekeep: `raw`, `out`, `schema`, `config`, `pending`. "
            "claude-mem: `folders`, which is Claude Code's `.claude.json`."
        ),
    ] = {}
    scope: Annotated[str | None, Meta(description="For Markdown that names no scope. Default: a new memory's.")] = None
    dry_run: Annotated[bool, Meta(description="Only say what would be taken.")] = False


class NotTaken(Struct, frozen=True):
    where: str
    why: str


class ImportReport(Struct, kw_only=True):
    source: str
    path: str
    dry_run: bool
    imported: Annotated[dict[str, int], Meta(description="By sort: memory, claim, document, schema or alias.")] = {}
    unchanged: Annotated[int, Meta(description="What was here already, or has been purged.")] = 0
    masked: int = 0
    marked: Annotated[list[str], Meta(description="Where memories had hidden characters. They wait for an edit.")] = []
    revised: Annotated[list[str], Meta(description="The memories that were here, and that it has changed.")] = []
    settings: Annotated[dict[str, Any], Meta(description="Those that were carried over.")] = {}
    left_out: Annotated[list[NotTaken], Meta(description="Up to 1,000 things that could not be taken.")] = []
    notes: list[str] = []


async def import_store(call: Call, request: ImportStore) -> ImportReport:
    if "write" not in call.caller.rights:
        raise Invalid("Lore is off here, so nothing can be imported. See `lorectl config show`.")
    if not all(os.path.isabs(path) and "\0" not in path for path in (request.path, *request.parts.values())):
        raise Invalid("`path` and `parts` must be absolute.")
    if not os.path.exists(request.path):
        raise NotFound(f"There is nothing at {request.path}. Check the path.")
    scope = request.scope and check_scope(call.caller.place.parse_scope(request.scope))
    task: Import | NextBatch = Import(request.source, request.path, request.parts, str(call.home.stores), scope)
    store_import = _StoreImport(call, request)
    launch = Launch(f"{__package__}.worker:ImportWorker")
    async with contextlib.aclosing(await call.runtime.workers.connect(launch)) as worker:
        try:
            while batch := (await worker.ask(task, seconds=_READ_SECONDS)).found:
                await store_import.add(batch)
                task = NextBatch()
        except WorkerFailed as error:
            raise Unavailable(f"The store could not be read: {error}. See `lorectl logs`.") from None
    return await store_import.finish()


class _StoreImport:
    """Imports the items that the worker finds, batch by batch, and builds the report."""

    def __init__(self, call: Call, request: ImportStore) -> None:
        self._call, self._request = call, request
        self._report = ImportReport(source=request.source, path=request.path, dry_run=request.dry_run)
        self._user_config = call.runtime.config()
        self._new_by_sort = Counter[str]()
        # Each project's scope, with its folder if the other tool knows it.
        self._projects: dict[str, str | None] = {}
        self._settings: list[FoundSetting] = []
        self._device_only = False

    async def add(self, batch: list[Found]) -> None:
        for item in batch:
            if isinstance(item, FoundSetting):
                self._consider_setting(item)
            elif isinstance(item, DeviceOnly):
                self._device_only = True
            elif isinstance(item, ProjectFolder):
                self._projects[item.scope] = item.where
            elif isinstance(item, Skipped):
                self._leave_out(item.where, item.why)
            elif isinstance(item, Note):
                self._note(item.text)
        request = self._request
        importer = LineImporter(self._call, request.scope, dry_run=request.dry_run, device_only=self._device_only)
        lines = [item for item in batch if isinstance(item, FoundLine)]
        encoded = [msgspec.json.encode(line.fields) for line in lines]
        outcomes = await importer.import_lines(dict(enumerate(encoded)), {})
        for line, outcome in zip(lines, outcomes.values(), strict=True):
            self._count(line, outcome)
        # Files are copied after the lines, which may record that a file's passages need no extraction by a model.
        for copy in (item for item in batch if isinstance(item, Copy)):
            try:
                data = await asyncio.to_thread(_bytes_of, copy.where)
                outcome = await importer.import_file(File(copy.name, data=data))
            except LINE_FAULTS as error:
                outcome = error
            self._count(FoundLine(copy.where, {}), outcome)

    async def finish(self) -> ImportReport:
        for scope, folder in self._projects.items():
            await self._bind(scope, folder)
        for setting in self._settings:
            await self._carry_over(setting)
        if self._new_by_sort["document"] and not self._request.dry_run:
            await self._call.service(Library).read_all()
        self._report.imported = {sort: count for sort, count in self._new_by_sort.items() if count}
        return self._report

    def _count(self, line: FoundLine, outcome: LineResult | LoreError) -> None:
        if isinstance(outcome, Purged):
            self._report.unchanged += 1
        elif isinstance(outcome, LoreError):
            self._leave_out(line.where, str(outcome))
        else:
            self._count_result(line, outcome)

    def _count_result(self, line: FoundLine, result: LineResult) -> None:
        if result.scope and scopes.kind_of(result.scope) == "project":
            self._projects.setdefault(result.scope, None)
        if result.id and line.uses and not self._request.dry_run:
            self._call.service(Ledger).note_earlier_use(result.id, Use(line.uses, line.last_used))
        if result.sort == EXTRACTION:
            return
        self._new_by_sort[result.sort] += int(result.is_new)
        if not result.is_new:
            self._report.unchanged += 1
            return
        self._report.masked += result.masked + line.masked
        if result.revised:
            self._report.revised.append(result.revised)
        if line.fields.get("marked"):
            self._report.marked.append(_printable(line.where))

    def _leave_out(self, where: str, why: str) -> None:
        omission = NotTaken(_printable(where), _printable(why))
        if len(self._report.left_out) == _MOST_NAMED:
            self._note(f"More than {_MOST_NAMED:,} things were left out.")
        elif omission not in self._report.left_out:
            self._report.left_out.append(omission)

    def _note(self, text: str) -> None:
        if (text := _printable(text)) not in self._report.notes:
            self._report.notes.append(text)

    async def _bind(self, scope: str, folder: str | None) -> None:
        """Bind a project to its folder. If the source names none, take the one known folder with the project's name."""
        call, places = self._call, self._call.places
        if places.is_bound(scope):
            return
        if not folder and (root := call.caller.place.root) and places.is_named_after(root, scope):
            folder = root
        folders = [folder] if folder else [path for path in places.folders() if places.is_named_after(path, scope)]
        if len(folders) != 1 or (await call.in_folder(folders[0], None)).caller.place.project:
            self._note(f"No folder belongs to {scope} yet. Run `lorectl scopes bind {scope}` in its folder.")
        elif not self._request.dry_run:
            await places.bind(call.caller, os.path.realpath(folders[0]), scope, deliberate=False)

    def _consider_setting(self, setting: FoundSetting) -> None:
        """Queue a setting to be carried over, unless the user has set it, or it would change their chosen provider.

        If the setting kept the other tool's data on this machine and Lore has a remote, import to `device` instead.
        """
        key = setting.key
        try:
            value = check_setting("user", key, setting.value)
        except LoreError as error:
            self._note(f"A setting of {setting.where} is not carried over: {error}")
            return
        own = self._user_config.settings
        is_private = (key == "mode" and value != "remote") or (key == "deny" and "remote" in value)
        has_provider = key.startswith("provider.") and own.provider.model
        if is_private and (own.backup.url or own.stores):
            self._device_only = True
            self._note("That store was not to leave this machine, and Lore has a remote. So it goes to `device`.")
        elif self._user_config.decided_by[key] == "default" and not has_provider and value != default_of(key):
            self._settings.append(FoundSetting(setting.where, key, msgspec.to_builtins(value)))

    async def _carry_over(self, setting: FoundSetting) -> None:
        values = {setting.key: setting.value}
        if setting.key == "provider.model":
            values = {"provider.daily_tokens": 0} | values
            self._note(
                "The model is named, but not called until you allow it: lorectl config unset provider.daily_tokens"
            )
        elif values == {"mode": "off"}:
            self._note("That tool was off, so Lore is off now too. To switch it on: lorectl config unset mode")
        elif setting.key == "defaults":
            values = {
                f"defaults.{prefix}.{name}": value
                for prefix, defaults in setting.value.items()
                for name, value in defaults.items()
            }
        try:
            for key, value in values.items():
                if not self._request.dry_run:
                    await save_setting(self._call, key, value)
                self._report.settings[key] = value
        except Invalid as error:
            self._note(f"The setting {setting.key} is not carried over: {error}")


def _bytes_of(path: str) -> bytes:
    try:
        if not Path(path).is_file():
            raise Invalid("It is no regular file, or its name is not UTF-8.")
        with open(path, "rb") as file:
            return file.read(limits.DOCUMENT_BYTES + 1)
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from None


def _printable(text: str) -> str:
    return mask(reveal_hidden(text)).text
