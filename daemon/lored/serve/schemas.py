"""MCP's description of each tool, from its operation's request type."""

from typing import Any

import msgspec

from lored.callers.call import AnyOperation

_TYPE_KEYS = ("type", "enum", "items")


def describe_tool(name: str, operation: AnyOperation) -> dict[str, Any]:
    assert operation.tool is not None
    schema = schema_of(operation.request)
    # A field's bounds are left out to save tokens: a value outside them gets an error that names them.
    fields = {}
    for field, description in operation.tool.arguments.items():
        type_ = {key: value for key, value in schema["properties"][field].items() if key in _TYPE_KEYS}
        fields[field] = type_ | {"description": description}
    arguments = {"type": "object", "properties": fields}
    if schema["required"]:
        arguments["required"] = schema["required"]
    tool = tool_entry(name, operation.tool.description, arguments, writes=operation.right == "write")
    if name in ("recall", "remember"):
        # Claude Code otherwise shows a tool by name only, and a model should use these two unprompted.
        tool["_meta"] = {"anthropic/alwaysLoad": True}
    return tool


def tool_entry(name: str, description: str, arguments: dict[str, Any], *, writes: bool) -> dict[str, Any]:
    # No write is destructive: a revision keeps the text before it, and archiving can be undone.
    hints = {"destructiveHint": False} if writes else {"readOnlyHint": True}
    hints["openWorldHint"] = False
    return {"name": name, "description": description, "inputSchema": arguments, "annotations": hints}


def schema_of(shape: type[msgspec.Struct], *, inline: bool = False) -> dict[str, Any]:
    """Return a struct's JSON schema. With `inline`, a nested struct's schema replaces the reference to it."""
    (reference,), components = msgspec.json.schema_components([shape], ref_template="{name}")

    def described(name: str) -> dict[str, Any]:
        fields = {field: _plain(schema) for field, schema in components[name]["properties"].items()}
        nested = {field: described(schema["$ref"]) for field, schema in fields.items() if inline and "$ref" in schema}
        return {**components[name], "properties": fields | nested}

    return described(reference["$ref"])


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """Simplify a field's schema, since several model providers reject `anyOf`, and an `enum` without a type."""
    choices = [choice for choice in field.get("anyOf", ()) if choice.get("type") != "null"]
    plain = {name: value for name, value in field.items() if name not in ("anyOf", "default")}
    plain = (choices[0] if choices else {}) | plain
    return {"type": "string"} | plain if "enum" in plain else plain
