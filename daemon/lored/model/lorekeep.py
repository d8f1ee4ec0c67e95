"""lorekeep's props, which may be any JSON, as Lore's texts. Its importer and its tools share this."""

import json
from typing import Any


def text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def with_values(props: dict[str, Any]) -> dict[str, Any]:
    """Zero and false are values."""
    return {name: value for name, value in props.items() if value not in (None, "", [])}


def description_of(props: dict[str, Any]) -> str | None:
    """An edge has no properties in Lore, so they are told in its description."""
    told = (f"{name}: " * (name != "description") + text_of(value) for name, value in with_values(props).items())
    return "; ".join(told) or None
