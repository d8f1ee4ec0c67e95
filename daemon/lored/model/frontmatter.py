"""A Markdown file's front matter."""

import re
from typing import Any

_BLOCK = re.compile(r"\A---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^([\w-]+):[ \t]+(.+)$", re.MULTILINE)
_NOT_YAML = (RecursionError, OverflowError, ValueError, TypeError)
_MOST_CHARACTERS = 20_000


def split(text: str) -> tuple[dict[str, Any], str]:
    """The fields, by their names in lower case, and the body. Every value stays a text: `no` is not False."""
    import yaml  # Only those who have such files pay for it.

    if not (block := _BLOCK.match(text)):
        return {}, text
    header = (block[1] or "")[:_MOST_CHARACTERS]
    try:
        # The compiled loader is several times faster, but deep nesting would overflow its stack.
        shallow = sum(map(header.count, "[{-?")) < 200
        fields = yaml.load(header, getattr(yaml, "CBaseLoader", yaml.BaseLoader) if shallow else yaml.BaseLoader)
    except (yaml.YAMLError, *_NOT_YAML):
        fields = {}
        for part in re.split(r"(?m)^(?=[\w-][\w -]*:)", header):
            try:
                fields |= dict(yaml.load(part, yaml.BaseLoader) or {})
            except (yaml.YAMLError, *_NOT_YAML):
                # `description: Fix: retry` is not YAML, and is what people and models write.
                fields |= {name: value.strip() for name, value in _FIELD.findall(part)}
    if not isinstance(fields, dict | None):
        return {}, text
    return {str(name).lower(): value for name, value in (fields or {}).items()}, text[block.end() :]
