"""Operations on documents: listing or changing the watched folders, and creating the user's profile."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import files
from lored.callers.call import Call
from lored.documents.library import Library
from lored.documents.obsidian import Templates
from lored.documents.roots import MARKDOWN, TEXT, DocumentRoot, is_document
from lored.index.documents import Documents
from lored.model.caller import OWN_NAMESPACE, THE_USER
from lored.model.errors import Invalid, NotFound, Unavailable
from lored.model.screen import check_namespace
from lored.model.stores import PERSONAL
from lored.settings.operations import save_setting
from lored.system import disk
from lored.writer.requests import Request

_MOST_SKIPPED_FILES = 200
_PROFILE = f"""---
type: person
name: Me
aliases: [{THE_USER}]
role: []
skills: []
goals: []
---

<!-- Put your name above, and fill in the lists, such as skills: [Python, Postgres]. Below, say how you work. -->
"""


class Watch(Request, frozen=True, kw_only=True):
    add: Annotated[str | None, Meta(description="A folder or a single file to watch, by its absolute path.")] = None
    namespace: Annotated[str, Meta(description="For its documents. Default: me.")] = OWN_NAMESPACE
    remove: Annotated[str | None, Meta(description="One to watch no longer.")] = None
    wait_seconds: Annotated[
        Annotated[float, Meta(ge=0, le=3_600)] | None,
        Meta(description="Reply after this long if many files are still to be read. Default: once they are read."),
    ] = None


class Folder(Struct, frozen=True):
    folder: Annotated[str, Meta(description="The path of the folder, or of the single file.")]
    exists: bool
    scope: str
    namespace: Annotated[str | None, Meta(description="Null for a store's `raw/`, where each folder names one.")]
    documents: int
    passages: int
    skipped: Annotated[
        dict[str, str], Meta(description="Up to 200 files, each with why it was not read, or not all of it.")
    ]
    backlog: Annotated[int, Meta(description="Its files that wait to be read.")]


class Folders(Struct, frozen=True):
    folders: list[Folder]


class Written(Struct, frozen=True):
    path: str


async def watch(call: Call, request: Watch) -> Folders:
    watched = {
        str(Path("~", os.path.expanduser(entry.folder)).expanduser().resolve()): entry.namespace
        for entry in call.config.settings.watch
    }
    folder = None
    if path := request.add or request.remove:
        if not os.path.isabs(path) or "\0" in path:
            raise Invalid("The path must be absolute.")
        folder = Path(path).resolve()
        if request.add:
            _check_folder(call, folder)
            watched[str(folder)] = check_namespace(request.namespace)
        elif watched.pop(str(folder), None) is None:
            raise NotFound(f"{folder} is not watched. `lorectl watch list` shows those that are.")
        await save_setting(call, "watch", [{"folder": key, "namespace": value} for key, value in watched.items()])
    library = call.service(Library)
    await library.catch_up(folder, request.wait_seconds)
    backlog = library.backlog_by_root
    return await call.index.scan(lambda rows: _describe(Documents(rows), library.roots, backlog))


def _describe(documents: Documents, roots: Iterable[DocumentRoot], backlog: Counter[Path]) -> Folders:
    folders = []
    for root in roots:
        # A watched folder is listed even if it is gone, and a store's `raw/` only if it exists.
        if (root.namespace or not root.is_gone) and not root.is_implied:
            totals = documents.totals(root.folder)
            skipped = documents.faults(root.folder, _MOST_SKIPPED_FILES)
            if single_file := documents.of_file(root.folder):
                passages, fault = single_file
                totals, skipped = (min(passages, 1), passages), {str(root.folder): fault} if fault else {}
            place = (str(root.folder), not root.is_gone, root.scope, root.namespace)
            folders.append(Folder(*place, *totals, skipped, backlog[root.folder]))
    return Folders(folders)


def _check_folder(call: Call, folder: Path) -> None:
    if denial := disk.denial_of(folder):
        raise Unavailable(f"The daemon cannot read it: {disk.explain(denial)}.")
    if not (folder.is_dir() or folder.is_file()):
        raise NotFound(f"{folder} is neither a folder nor a file. Check the path.")
    if folder.is_file() and not is_document(folder):
        raise Invalid(f"{folder} is not Markdown or text. Name a file that ends in {', '.join(MARKDOWN + TEXT)}.")
    if Templates().hold(folder):
        raise Invalid(f"{folder} is among an Obsidian vault's templates, which are not read. Name the vault's notes.")
    if folder.is_relative_to(call.home.path) or Path.home().resolve().is_relative_to(folder):
        raise Invalid("Neither Lore's home nor your whole home folder can be watched. Name a folder of documents.")
    if (config := call.runtime.config(str(folder))).settings.mode == "off":
        raise Invalid(f"Lore is off in {folder}, as decided by: {config.decided_by['mode']}.")


async def profile(call: Call, _: Request) -> Written:
    path = call.home.stores / PERSONAL / "raw" / OWN_NAMESPACE / "profile.md"
    if not path.exists():
        await asyncio.to_thread(files.replace, path, _PROFILE.encode())
    return Written(str(path))
