"""Importing another tool's store."""

import asyncio
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.documents.library import Library
from lored.imports.export_lines import File
from lored.imports.found import Copy, Folder, Found, Import, LeftOut, Line, Note, ReadOn, Setting, Source
from lored.imports.import_lines import Intake, Taken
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
_MODEL = "provider.model"


class ImportStore(Request, frozen=True, kw_only=True):
    source: Source
    path: Annotated[str, Meta(description="The store, by its absolute path. It is only read.")]
    parts: Annotated[
        dict[str, str],
        Meta(description="Those that lie elsewhere: `project`; or `raw`, `out`, `schema`, `config`, `pending`."),
    ] = {}
    scope: Annotated[str | None, Meta(description="For Markdown that names none. Default: that of a write.")] = None
    dry_run: Annotated[bool, Meta(description="Only say what would be taken.")] = False


class Omission(Struct, frozen=True):
    where: str
    why: str


class MovedIn(Struct, kw_only=True):
    source: str
    path: str
    dry_run: bool
    imported: Annotated[dict[str, int], Meta(description="By sort: memory, claim, document, schema or alias.")] = {}
    unchanged: Annotated[int, Meta(description="What was here already, or has been purged.")] = 0
    masked: int = 0
    marked: Annotated[list[str], Meta(description="What held hidden characters, and waits until it is edited.")] = []
    revised: Annotated[list[str], Meta(description="The memories that were here, and that it has changed.")] = []
    settings: Annotated[dict[str, Any], Meta(description="Those that were carried over.")] = {}
    left_out: Annotated[list[Omission], Meta(description="Up to 1,000 things that could not be taken.")] = []
    notes: list[str] = []


async def import_store(call: Call, request: ImportStore) -> MovedIn:
    if "write" not in call.caller.rights:
        raise Invalid("Lore is off here, so nothing can be imported. See `lorectl config show`.")
    if not all(os.path.isabs(path) and "\0" not in path for path in (request.path, *request.parts.values())):
        raise Invalid("`path` and `parts` must be absolute.")
    if not os.path.exists(request.path):
        raise NotFound(f"There is nothing at {request.path}. Check the path.")
    scope = request.scope and check_scope(call.caller.place.parse_scope(request.scope))
    task: Import | ReadOn = Import(request.source, request.path, request.parts, str(call.home.stores), scope)
    move = _Move(call, request)
    async with call.runtime.workers.running_one(Launch(f"{__package__}.worker:ImportWorker")) as worker:
        try:
            while found := (await worker.ask(task, seconds=_READ_SECONDS)).found:
                await move.take(found)
                task = ReadOn()
        except WorkerFailed as error:
            raise Unavailable(f"The store could not be read: {error}. See `lorectl logs`.") from None
    return await move.finish()


class _Move:
    def __init__(self, call: Call, request: ImportStore) -> None:
        self._call, self._request = call, request
        self._report = MovedIn(source=request.source, path=request.path, dry_run=request.dry_run)
        self._own = call.runtime.config()
        self._imported, self._projects = Counter[str](), dict[str, str | None]()
        self._settings: list[Setting] = []
        self._kept_here = False

    async def take(self, found: list[Found]) -> None:
        for its in found:
            if isinstance(its, Setting):
                self._note_setting(its)
            elif isinstance(its, Folder):
                self._projects[its.scope] = its.where
            elif isinstance(its, LeftOut):
                self._leave_out(its.where, its.why)
            elif isinstance(its, Note):
                self._note(its.text)
        intake = Intake(self._call, self._request.scope, dry_run=self._request.dry_run, here=self._kept_here)
        lines = [its for its in found if isinstance(its, Line)]
        outcomes = await intake.take(dict(enumerate(msgspec.json.encode(its.fields) for its in lines)), {})
        for line, outcome in zip(lines, outcomes.values(), strict=True):
            self._count(line, outcome)
        # After the lines, among which are the notes that their passages need no model.
        for copy in (its for its in found if isinstance(its, Copy)):
            try:
                outcome = await intake.place(File(copy.name, data=await asyncio.to_thread(_bytes_of, copy.where)))
            except LINE_FAULTS as error:
                outcome = error
            self._count(Line(copy.where, {}), outcome)

    async def finish(self) -> MovedIn:
        for scope, folder in self._projects.items():
            await self._bind(scope, folder)
        for setting in self._settings:
            await self._carry_over(setting)
        if self._imported["document"] and not self._request.dry_run:
            await self._call.service(Library).read_all()
        self._report.imported = dict(+self._imported)
        return self._report

    def _count(self, line: Line, outcome: Taken | LoreError) -> None:
        report = self._report
        if isinstance(outcome, LoreError):
            report.unchanged += isinstance(outcome, Purged)
            return None if isinstance(outcome, Purged) else self._leave_out(line.where, str(outcome))
        if outcome.scope and scopes.kind_of(outcome.scope) == "project":
            self._projects.setdefault(outcome.scope, None)
        if outcome.id and line.uses and not self._request.dry_run:
            self._call.service(Ledger).note_earlier_use(outcome.id, Use(line.uses, line.last_used))
        if outcome.sort != EXTRACTION:
            self._imported[outcome.sort] += outcome.is_new
            report.unchanged += not outcome.is_new
            report.masked += (outcome.masked + line.masked) * outcome.is_new
            report.revised += filter(None, [outcome.revised])
            report.marked += [_printable(line.where)] * bool(outcome.is_new and line.fields.get("marked"))
        return None

    def _leave_out(self, where: str, why: str) -> None:
        omission = Omission(_printable(where), _printable(why))
        if len(self._report.left_out) == _MOST_NAMED:
            self._note(f"More than {_MOST_NAMED:,} things were left out.")
        elif omission not in self._report.left_out:
            self._report.left_out.append(omission)

    def _note(self, text: str) -> None:
        if (text := _printable(text)) not in self._report.notes:
            self._report.notes.append(text)

    async def _bind(self, scope: str, folder: str | None) -> None:
        """A project of LoreKit or of the vault tool is only a name, so its folder is the one that has it."""
        call, places = self._call, self._call.places
        if places.is_bound(scope):
            return
        here = [its for its in [call.caller.place.root] if its and places.is_named_after(its, scope)]
        named = [folder] if folder else here or [its for its in places.folders() if places.is_named_after(its, scope)]
        if len(named) != 1 or (await call.moved_to(named[0], None)).caller.place.project:
            self._note(f"No folder belongs to {scope} yet. Run `lorectl scopes bind {scope}` in its folder.")
        elif not self._request.dry_run:
            await places.bind(call.caller, os.path.realpath(named[0]), scope, deliberate=False)

    def _note_setting(self, setting: Setting) -> None:
        try:
            value = check_setting("user", setting.key, setting.value)
        except LoreError as error:
            return self._note(f"A setting of {setting.where} is not carried over: {error}")
        settings = self._own.settings
        private = (setting.key == "mode" and value != "remote") or (setting.key == "deny" and "remote" in value)
        if private and (settings.backup.url or settings.stores):
            self._kept_here = True
            return self._note(
                "That store was not to leave this machine, and Lore has a remote. So it goes to `device`."
            )
        # The user's own choice stands, and so does all of their provider.
        chosen = self._own.decided_by[setting.key] != "default" or (
            setting.key.startswith("provider.") and settings.provider.model
        )
        if not chosen and value != default_of(setting.key):
            self._settings.append(Setting(setting.where, setting.key, msgspec.to_builtins(value)))
        return None

    async def _carry_over(self, setting: Setting) -> None:
        values = {setting.key: setting.value}
        if setting.key == _MODEL:
            values = {"provider.daily_tokens": 0} | values
            self._note(
                "The model is named, but not called until you allow it: lorectl config unset provider.daily_tokens"
            )
        elif values == {"mode": "off"}:
            self._note("That tool was off, so Lore is off now too. To switch it on: lorectl config unset mode")
        elif setting.key == "defaults":
            values = {
                f"defaults.{prefix}.{name}": its
                for prefix, given in setting.value.items()
                for name, its in given.items()
            }
        try:
            for key, value in values.items():
                await save_setting(self._call, key, value) if not self._request.dry_run else None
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
