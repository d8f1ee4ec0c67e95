"""Converting lorekeep's properties, which may be any JSON, to text. Used by its importer and its MCP tools."""

import json
from typing import Any


def text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def without_empty_values(props: dict[str, Any]) -> dict[str, Any]:
    """Drop the empty properties. Zero and false are not empty."""
    return {name: value for name, value in props.items() if value not in (None, "", [])}


def description_of(props: dict[str, Any]) -> str | None:
    """Join an edge's properties into one description, because Lore's edges have no properties."""
    parts = (
        text_of(value) if name == "description" else f"{name}: {text_of(value)}"
        for name, value in without_empty_values(props).items()
    )
    return "; ".join(parts) or None
