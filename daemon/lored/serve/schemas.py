"""MCP's description of each tool, from its operation's request type."""

from typing import Any

import msgspec

from lored.callers.call import AnyOperation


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
    return {
        "name": name,
        "description": operation.tool.description,
        "inputSchema": arguments | ({"required": schema["required"]} if schema["required"] else {}),
        "annotations": hints_for(writes=operation.right == "write"),
        # Claude Code otherwise shows a tool by name only. These two are the ones to use unprompted.
        **({"_meta": {"anthropic/alwaysLoad": True}} if name in ("recall", "remember") else {}),
    }


def hints_for(*, writes: bool) -> dict[str, bool]:
    # Nothing is destroyed: a revision keeps the text before it, and archiving can be undone.
    return {"readOnlyHint": not writes, **({"destructiveHint": False} if writes else {}), "openWorldHint": False}


def schema_of(shape: type[msgspec.Struct], *, inline: bool = False) -> dict[str, Any]:
    """With `inline`, a field that is a struct has that struct's schema, and no reference to it."""
    (reference,), components = msgspec.json.schema_components([shape], ref_template="{name}")

    def described(name: str) -> dict[str, Any]:
        fields = {field: _plain(its) for field, its in components[name]["properties"].items()}
        nested = {field: described(its["$ref"]) for field, its in fields.items() if inline and "$ref" in its}
        return {**components[name], "properties": fields | nested}

    return described(reference["$ref"])


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """An optional field as its one type: several model providers reject `anyOf`, and an `enum` without a type."""
    choices = [choice for choice in field.get("anyOf", ()) if choice.get("type") != "null"]
    plain = {name: value for name, value in field.items() if name not in ("anyOf", "default")}
    plain = (choices[0] if choices else {}) | plain
    return {"type": "string"} | plain if "enum" in plain else plain
