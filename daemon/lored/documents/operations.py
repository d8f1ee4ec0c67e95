"""Operations on documents: listing or changing the watched folders, and creating the user's profile."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import files
from lored.callers.call import Call
from lored.documents.library import Library
from lored.documents.roots import DocumentRoot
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
    add: Annotated[str | None, Meta(description="A folder to watch, by its absolute path.")] = None
    namespace: Annotated[str, Meta(description="For its documents. Default: me.")] = OWN_NAMESPACE
    remove: Annotated[str | None, Meta(description="One to watch no longer.")] = None


class Folder(Struct, frozen=True):
    folder: str
    exists: bool
    scope: str
    namespace: Annotated[str | None, Meta(description="Null for a store's `raw/`, where each folder names one.")]
    documents: int
    passages: int
    skipped: Annotated[
        dict[str, str], Meta(description="Up to 200 files, each with why it was not read, or not all of it.")
    ]


class Folders(Struct, frozen=True):
    folders: list[Folder]


class Written(Struct, frozen=True):
    path: str


async def watch(call: Call, request: Watch) -> Folders:
    watched = {
        str(Path("~", os.path.expanduser(entry.folder)).expanduser().resolve()): entry.namespace
        for entry in call.config.settings.watch
    }
    if path := request.add or request.remove:
        if not os.path.isabs(path) or "\0" in path:
            raise Invalid("The folder's path must be absolute.")
        folder = Path(path).resolve()
        if request.add:
            _check_folder(call, folder)
            watched[str(folder)] = check_namespace(request.namespace)
        elif watched.pop(str(folder), None) is None:
            raise NotFound(f"{folder} is not watched. `lorectl watch list` shows those that are.")
        await save_setting(call, "watch", [{"folder": key, "namespace": value} for key, value in watched.items()])
    library = call.service(Library)
    await library.read_all()
    return await call.index.scan(lambda rows: _describe(Documents(rows), library.roots))


def _describe(documents: Documents, roots: Iterable[DocumentRoot]) -> Folders:
    folders = []
    for root in roots:
        # A watched folder is listed even if it is gone, and a store's `raw/` only if it exists.
        if root.namespace or not root.is_gone:
            totals = documents.totals(root.folder)
            skipped = documents.faults(root.folder, _MOST_SKIPPED_FILES)
            folders.append(Folder(str(root.folder), not root.is_gone, root.scope, root.namespace, *totals, skipped))
    return Folders(folders)


def _check_folder(call: Call, folder: Path) -> None:
    if denial := disk.denial_of(folder):
        raise Unavailable(f"The daemon cannot read the folder: {disk.explain(denial)}.")
    if not folder.is_dir():
        raise NotFound(f"{folder} is not a folder.")
    if folder.is_relative_to(call.home.path) or Path.home().resolve().is_relative_to(folder):
        raise Invalid("Neither Lore's home nor your whole home folder can be watched. Name a folder of documents.")
    if (config := call.runtime.config(str(folder))).settings.mode == "off":
        raise Invalid(f"Lore is off in {folder}, as decided by: {config.decided_by['mode']}.")


async def profile(call: Call, _: Request) -> Written:
    path = call.home.stores / PERSONAL / "raw" / OWN_NAMESPACE / "profile.md"
    if not path.exists():
        await asyncio.to_thread(files.replace, path, _PROFILE.encode())
    return Written(str(path))
