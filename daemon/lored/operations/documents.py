"""Operations on documents and what comes of them: watched folders, the schema, the profile and the wiki."""

import asyncio
import json
import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import files
from lored.callers.call import Call
from lored.documents.library import Library
from lored.graph.prompts import THE_USER
from lored.graph.wiki_service import WikiWriter
from lored.index.documents import Documents
from lored.index.rows import Rows
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound, Unavailable
from lored.model.graph.schema import Schema, upgrade_schema
from lored.model.graph.stock import STOCK_SCHEMA
from lored.model.screen import check_namespace
from lored.model.stores import PERSONAL
from lored.settings.operations import save_setting
from lored.system import disk
from lored.system.schemas import read_schema, schema_file
from lored.writer.requests import Request

_MOST_NAMED = 200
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


class EditSchema(Request, frozen=True, kw_only=True):
    create: Annotated[bool, Meta(description="Write the stock schema to the file, if there is none.")] = False
    upgrade: Annotated[bool, Meta(description="Add what a newer stock schema has.")] = False
    dry_run: bool = False


class SchemaFile(Struct, frozen=True):
    path: str
    exists: bool
    version: int
    added: list[str]
    problem: str | None


class Written(Struct, frozen=True):
    path: str


async def watch(call: Call, request: Watch) -> Folders:
    watched = {
        str(Path("~", os.path.expanduser(its.folder)).expanduser().resolve()): its.namespace
        for its in call.config.settings.watch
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
        await save_setting(call, "watch", [{"folder": its, "namespace": name} for its, name in watched.items()])
    await call.service(Library).read_all()

    def describe(rows: Rows) -> Folders:
        documents = Documents(rows)
        return Folders(
            [
                Folder(
                    str(shelf.folder),
                    not shelf.is_gone,
                    shelf.scope,
                    shelf.namespace,
                    *documents.totals(shelf.folder),
                    documents.faults(shelf.folder, _MOST_NAMED),
                )
                for shelf in call.service(Library).roots
                if shelf.namespace or not shelf.is_gone
            ]
        )

    return await call.index.scan(describe)


def _check_folder(call: Call, folder: Path) -> None:
    home = call.home.path
    if denial := disk.denial_of(folder):
        raise Unavailable(f"The daemon cannot read the folder: {disk.explain(denial)}.")
    if not folder.is_dir():
        raise NotFound(f"{folder} is not a folder.")
    if folder.is_relative_to(home) or Path.home().resolve().is_relative_to(folder):
        raise Invalid("Neither Lore's home nor your whole home folder can be watched. Name a folder of documents.")
    if (config := call.runtime.config(str(folder))).settings.mode == "off":
        raise Invalid(f"Lore is off in {folder}, as decided by: {config.decided_by['mode']}.")


async def edit_schema(call: Call, request: EditSchema) -> SchemaFile:
    path = schema_file(stores := call.home.stores)
    schema, problem = read_schema(stores)
    if request.upgrade and problem:
        raise Invalid(problem)
    document, added = upgrade_schema(schema) if request.upgrade else (schema.document, [])
    if request.create and not path.exists():
        await asyncio.to_thread(files.replace, path, STOCK_SCHEMA.encode())
    elif document != schema.document:
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        version = Schema(text).version
        if not request.dry_run:
            await asyncio.to_thread(files.replace, path.with_name(f"schema.v{schema.version}.json"), path.read_bytes())
            await asyncio.to_thread(files.replace, path, text.encode())
        return SchemaFile(str(path), True, version, added, None)
    return SchemaFile(str(path), path.exists(), schema.version, added, problem)


async def profile(call: Call, _: Request) -> Written:
    path = call.home.stores / PERSONAL / "raw" / OWN_NAMESPACE / "profile.md"
    if not path.exists():
        await asyncio.to_thread(files.replace, path, _PROFILE.encode())
    return Written(str(path))


async def wiki(call: Call, _: Request) -> Written:
    await call.service(Library).read_all()
    if not await call.service(WikiWriter).rewrite():
        raise Unavailable("The wiki could not be written. `lorectl status` says why.")
    return Written(str(call.home.wiki))
