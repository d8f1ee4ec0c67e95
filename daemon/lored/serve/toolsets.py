"""Describing and calling the MCP tools that imitate another memory program's."""

from typing import Any

import msgspec

from lored.callers.call import Daemon
from lored.callers.origin import Origin
from lored.model.decoding import convert
from lored.model.errors import LoreError
from lored.model.secrets import mask
from lored.operations.table import OPERATIONS
from lored.serve.arguments import unquoted
from lored.serve.schemas import schema_of, tool_entry
from lored.toolsets.base import Asker, Result, ToolSet


def describe_set(tools: ToolSet) -> list[dict[str, Any]]:
    described = []
    for name, tool in tools.tools.items():
        schema = schema_of(tool.request, inline=True)
        arguments = {"type": "object", "properties": schema["properties"], "required": schema.get("required", [])}
        described.append(tool_entry(name, tool.description, arguments, writes=tool.writes))
    return described


def asker_for(daemon: Daemon, origin: Origin) -> Asker:
    async def ask(operation: str, /, **fields: Any) -> Any:
        return await daemon.perform(OPERATIONS[operation], fields, origin)

    return ask


async def call_set_tool(tools: ToolSet, name: str, arguments: Any, ask: Asker) -> dict[str, Any]:
    tool = tools.tools[name]
    try:
        arguments = unquoted(arguments, tool.request)
        answer = await tool.handler(ask, convert(_replace_nulls(arguments, tools.nulls), tool.request))
    except LoreError as error:
        answer = tools.failure(mask(str(error)).text)
    blocks, failed = answer if isinstance(answer, Result) else Result([answer])
    return content_of(blocks) | {"isError": failed}


def _replace_nulls(value: Any, nulls: dict[str, str], path: str = "") -> Any:
    if isinstance(value, dict) and nulls:
        return {name: _replace_nulls(item, nulls, f"{path}.{name}".lstrip(".")) for name, item in value.items()}
    return nulls.get(path) if value is None else value


def content_of(blocks: list[Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text_of(block)} for block in blocks]}


def text_of(block: object) -> str:
    return block if isinstance(block, str) else msgspec.json.encode(block).decode()
