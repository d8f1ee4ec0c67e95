"""Exporting the stores, page by page: memories, then aliases, the graph and files. `device` is exported on request."""

import asyncio
import itertools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.documents.library import Library
from lored.imports.export_lines import Exported, File, to_line
from lored.index import inventory
from lored.index.documents import Documents
from lored.index.rows import Row, Rows
from lored.model import limits, scopes
from lored.model.caller import PUBLIC, Caller
from lored.model.decoding import replace_surrogates
from lored.model.entries import WITHHELD, Entry
from lored.model.errors import Forbidden
from lored.model.graph.claims import CLAIM, EXTRACTION
from lored.model.places import ALIAS
from lored.model.stores import DEVICE, PERSONAL, REPO
from lored.recall.visibility import visible
from lored.store import layout
from lored.transcripts.archive import Archive
from lored.writer.requests import Request

_RECORDS_A_PAGE = 500
_FILES_A_PAGE = 20
_EXPORT_DEVICE = "`lorectl export --store device` prints them."
_Store = Annotated[Literal["device"] | None, Meta(description="This store in place of the others. Only for a person.")]


class Omission(Struct, frozen=True):
    what: str
    count: Annotated[int | None, Meta(description="Null for what is not counted.")]
    how_to_get: str


class Export(Request, frozen=True, kw_only=True):
    after: Annotated[str, Meta(description="The `next` of the page before.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1_000, description="Default: 200.")] = 200
    store: _Store = None


class ExportPage(Struct, frozen=True):
    memories: list[Exported]
    next: Annotated[str | None, Meta(description="Null on the last page.")]
    left_out: Annotated[list[Omission], Meta(description="On the last page: what no part of the export has.")] = []


class ExportRest(Request, frozen=True, kw_only=True):
    part: Literal["aliases", "graph", "files"]
    after: Annotated[str, Meta(description="The `next` of the page before.")] = ""
    store: _Store = None


class RestPage(Struct, frozen=True):
    entries: list[Entry]
    files: list[File]
    next: Annotated[str | None, Meta(description="Null on the last page.")]


def _stores(call: Call, named: str | None) -> tuple[str, ...]:
    if named is None:
        return (PERSONAL, *(team.name for team in call.config.settings.stores))
    if call.caller.kind != "person":
        raise Forbidden("Only a person exports the device store. Ask the user to run `lorectl export --store device`.")
    return (DEVICE,)


async def export(call: Call, request: Export) -> ExportPage:
    is_person = call.caller.kind == "person"
    stores = _stores(call, request.store)
    selection = replace(visible(call.index.rows, call.caller, scopes.ALL), statuses=None, stores=stores)

    def line_for(rows: Rows, row: Row) -> Exported:
        memory = row.memory()
        entries = rows.history(memory.store, memory.record).content_entries if is_person else []
        return replace(to_line(memory), journal=[entry for entry in entries if entry.type != WITHHELD])

    page = await call.index.scan(
        lambda rows: [line_for(rows, row) for row in rows.page_by_id(selection, request.after, request.limit)]
    )
    served = [line for line in page if is_person or not line.marked]
    if len(page) == request.limit:
        return ExportPage(served, page[-1].id)
    return ExportPage(served, None, await _omissions(call, stores))


async def export_rest(call: Call, request: ExportRest) -> RestPage:
    stores = _stores(call, request.store)
    if request.part == "files":
        files = _files(call.home.stores, call.caller, stores, request.after)
        page = await asyncio.to_thread(lambda: list(itertools.islice(files, _FILES_A_PAGE)))
        return RestPage([], [file for _, file in page], page[-1][0] if len(page) == _FILES_A_PAGE else None)
    types = (ALIAS,) if request.part == "aliases" else (CLAIM, EXTRACTION)

    def page_of(rows: Rows) -> RestPage:
        records = rows.records_with(types, request.after, _RECORDS_A_PAGE)
        entries = {
            entry.id: entry
            for record, store, type_ in itertools.product(records, stores, types)
            for entry in rows.history(store, record).of_type(type_)
            if call.caller.can_see(store, entry.body.get("namespace", PUBLIC), ())
            # An import refuses an entry that refers to this device's sessions or folders.
            if not (entry.body.get("site") or entry.body.get("local"))
        }
        return RestPage(list(entries.values()), [], records[-1] if len(records) == _RECORDS_A_PAGE else None)

    return await call.index.scan(page_of)


def _files(root: Path, caller: Caller, stores: tuple[str, ...], after: str) -> Iterator[tuple[str, File]]:
    """Yield the stores' schemas and documents that come after a cursor, each with its own cursor."""
    for store in sorted(stores):
        for name, stamp in sorted(layout.list_synced_files(root / store).items()):
            parts = Path(name).parts
            cursor = f"{store}\0{name}".encode(errors="surrogateescape").hex()
            is_exported = name == layout.SCHEMA or (parts[0] == "raw" and stamp.size <= limits.DOCUMENT_BYTES)
            if is_exported and cursor > after and caller.can_see(store, parts[1] if len(parts) > 2 else PUBLIC, ()):
                yield cursor, File.from_bytes(replace_surrogates(name), (root / store / name).read_bytes())


async def _omissions(call: Call, exported_stores: tuple[str, ...]) -> list[Omission]:
    """List what the export leaves out, so that nobody takes it for a whole copy of the home."""
    memories: Counter[str] = Counter()
    for tally in call.index.rows.tallies(visible(call.index.rows, call.caller, scopes.ALL)):
        memories[tally.store] += tally.memories
    in_device = Omission("memories in the device store", memories[DEVICE], _EXPORT_DEVICE)
    if call.caller.kind == "person":
        if DEVICE in exported_stores:
            left_out = [Omission("the personal store and team stores", None, "`lorectl export` prints them.")]
        else:
            left_out = [in_device, *await call.index.scan(lambda rows: _others_in_device(call, rows))]
        left_out += await call.index.scan(lambda rows: _counted_in_index(call, rows))
        left_out += await asyncio.to_thread(_counted_on_disk, call, exported_stores)
    else:
        # An agent is told of nothing that it may not see, not even by a count.
        left_out = [
            replace(in_device, how_to_get="The user can run `lorectl export --store device`."),
            Omission("memories in this repository's own files", memories[REPO], "They are in its .lore/ folder."),
            Omission("history, facts, documents and sessions", None, "The user can run `lorectl export`."),
        ]
    return [omission for omission in left_out if omission.count != 0]


def _others_in_device(call: Call, rows: Rows) -> list[Omission]:
    statements = [store for store, _ in inventory.claim_records_in(rows, inventory.scopes(rows)) if store == DEVICE]
    return [
        Omission("statements of the graph in the device store", len(statements), _EXPORT_DEVICE),
        Omission("documents in the device store", _count_files(call.home.stores / DEVICE / "raw"), _EXPORT_DEVICE),
    ]


def _counted_in_index(call: Call, rows: Rows) -> list[Omission]:
    watched = [root.folder for root in call.service(Library).roots if root.namespace and not root.is_implied]
    outermost = [folder for folder in watched if not set(folder.parents) & set(watched)]
    documents = sum(Documents(rows).totals(folder)[0] for folder in outermost)
    documents += sum(Documents(rows).of_file(path) is not None for path in outermost)
    memories = len(inventory.repository_files(rows))
    _, bad_lines = rows.findings(0)
    return [
        Omission("documents in watched folders", documents, "Copy the folders that `lorectl watch list` names."),
        Omission("memories in repositories' own files", memories, "They are in each repository's .lore/ folder."),
        Omission("lines of the journals that are damaged or withheld", bad_lines, "`lorectl status` names them."),
    ]


def _counted_on_disk(call: Call, exported_stores: tuple[str, ...]) -> list[Omission]:
    home, sessions = call.home, call.service(Archive).files
    left_out = [Omission("sessions", len(sessions.stamps()), f"Copy {sessions.folder}.")]
    for store in exported_stores:
        folder = home.stores / store
        listed = layout.list_synced_files(folder).items()
        exported = sum(path.startswith("raw/") and stamp.size <= limits.DOCUMENT_BYTES for path, stamp in listed)
        what = f"files of the {store} store that are hidden, links, or larger than 20 MB"
        left_out.append(Omission(what, max(_count_files(folder / "raw") - exported, 0), f"Copy {folder / 'raw'}."))
    settings = "settings, keys, trust, and which folders belong to which projects"
    return [*left_out, Omission(settings, None, f"To keep everything, run `lorectl stop` and copy {home.path}.")]


def _count_files(folder: Path) -> int:
    """Count the files below a folder. A link to a folder counts as one file."""
    count = 0
    for parent, folders, names in os.walk(folder):
        count += len(names) + sum(os.path.islink(os.path.join(parent, name)) for name in folders)
    return count
