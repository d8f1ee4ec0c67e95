"""MCP's description of each tool, from its operation's request type."""

from typing import Any

import msgspec

from lored.operations.call import AnyOperation


def describe_tool(name: str, operation: AnyOperation) -> dict[str, Any]:
    assert operation.tool is not None
    schema = schema_of(operation.request)
    # A value that is out of bounds gets an error that names them, so they are not worth their tokens here.
    shown: dict[str, tuple[str, ...]] = dict.fromkeys(
        operation.tool.arguments, ("type", "enum", "items", "description")
    )
    shown |= dict.fromkeys(operation.tool.bare, ("type", "enum", "items"))
    fields = {
        field: {key: its for key, its in schema["properties"][field].items() if key in keys}
        for field, keys in shown.items()
    }
    arguments = {"type": "object", "properties": fields}
    # Nothing is destroyed: a revision keeps the text before it, and archiving can be undone.
    hints = {"readOnlyHint": False, "destructiveHint": False} if operation.right == "write" else {"readOnlyHint": True}
    return {
        "name": name,
        "description": operation.tool.description,
        "inputSchema": arguments | ({"required": schema["required"]} if schema["required"] else {}),
        "annotations": hints | {"openWorldHint": False},
        # Claude Code otherwise shows a tool by name only. These two are the ones to use unprompted.
        **({"_meta": {"anthropic/alwaysLoad": True}} if name in ("recall", "remember") else {}),
    }


def schema_of(shape: type[msgspec.Struct]) -> dict[str, Any]:
    (reference,), components = msgspec.json.schema_components([shape], ref_template="{name}")
    schema: dict[str, Any] = components[reference["$ref"]]
    return schema | {"properties": {name: _plain(field) for name, field in schema["properties"].items()}}


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """An optional field as its one type: several model providers reject `anyOf`, and an `enum` without a type."""
    choices = [choice for choice in field.get("anyOf", ()) if choice.get("type") != "null"]
    plain = {name: value for name, value in field.items() if name not in ("anyOf", "default")}
    plain = (choices[0] if choices else {}) | plain
    return {"type": "string"} | plain if "enum" in plain else plain
