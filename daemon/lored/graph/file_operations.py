"""Operations on the graph's files: creating or upgrading the schema, and rewriting the wiki."""

import asyncio
import json
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import files
from lored.callers.call import Call
from lored.documents.library import Library
from lored.documents.operations import Written
from lored.graph.wiki_service import WikiWriter
from lored.model.errors import Invalid, Unavailable
from lored.model.graph.schema import STOCK_SCHEMA, Schema, upgrade_schema
from lored.system.schemas import read_schema, schema_file
from lored.writer.requests import Request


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


async def edit_schema(call: Call, request: EditSchema) -> SchemaFile:
    path = schema_file(call.home.stores)
    schema, problem = read_schema(call.home.stores)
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


async def wiki(call: Call, _: Request) -> Written:
    await call.service(Library).read_all()
    if not await call.service(WikiWriter).rewrite():
        raise Unavailable("The wiki could not be written. `lorectl status` says why.")
    return Written(str(call.home.wiki))
