"""What an export leaves out, so that nobody takes it for a whole copy of the home."""

import asyncio
import os
from collections import Counter
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.documents.library import Library
from lored.index import derivations
from lored.index.documents import Documents
from lored.index.rows import Rows
from lored.model import limits, scopes
from lored.model.stores import DEVICE, REPO
from lored.recall.visibility import visible
from lored.store import layout
from lored.transcripts.archive import Archive

_EXPORT_DEVICE = "`lorectl export --store device` prints them."


class Omission(Struct, frozen=True):
    what: str
    count: Annotated[int | None, Meta(description="Null for what is not counted.")]
    how_to_get: str


async def omissions(call: Call, exported_stores: tuple[str, ...]) -> list[Omission]:
    """List what the export leaves out. An omission whose count is zero is not listed."""
    index = call.index
    memories: Counter[str] = Counter()
    for tally in index.rows.tallies(visible(index.rows, call.caller, scopes.ALL)):
        memories[tally.store] += tally.memories
    in_device = Omission("memories in the device store", memories[DEVICE], _EXPORT_DEVICE)
    if call.caller.kind == "person":
        if DEVICE in exported_stores:
            left_out = [Omission("the personal store and team stores", None, "`lorectl export` prints them.")]
        else:
            left_out = [in_device, *await index.scan(lambda rows: _others_in_device(call, rows))]
        left_out += await index.scan(lambda rows: _counted_in_index(call, rows))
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
    statements = [store for store, _ in derivations.claim_records_in(rows, derivations.scopes(rows)) if store == DEVICE]
    return [
        Omission("statements of the graph in the device store", len(statements), _EXPORT_DEVICE),
        Omission("documents in the device store", _count_files(call.home.stores / DEVICE / "raw"), _EXPORT_DEVICE),
    ]


def _counted_in_index(call: Call, rows: Rows) -> list[Omission]:
    watched = [root.folder for root in call.service(Library).roots if root.namespace]
    outermost = [folder for folder in watched if not set(folder.parents) & set(watched)]
    documents = sum(Documents(rows).totals(folder)[0] for folder in outermost)
    memories = len(derivations.repository_files(rows))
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
