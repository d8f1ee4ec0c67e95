"""Parsing the YAML front matter of a Markdown file."""

import itertools
import re
from typing import Any

from lored.model import limits

_BLOCK = re.compile(r"\A---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^([\w-]+):[ \t]+(.+)$", re.MULTILINE)
_NOT_YAML = (RecursionError, OverflowError, ValueError, TypeError)
_MOST_CHARACTERS = 20_000
# How many times larger than its source a header may become when its YAML aliases are expanded.
_MOST_GROWTH = 10


def split(text: str) -> tuple[dict[str, Any], str]:
    """Split a file into its fields, with lower-case names, and its body. Values stay strings: `no` is not False."""
    import yaml  # Imported late, so that it is loaded only where there are such files.

    if not (block := _BLOCK.match(text)):
        return {}, text
    header = (block[1] or "")[:_MOST_CHARACTERS]
    try:
        fields = _load(header)
    except (yaml.YAMLError, *_NOT_YAML):
        fields = {}
        for part in re.split(r"(?m)^(?=[\w-][\w -]*:)", header):
            try:
                fields |= dict(_load(part) or {})
            except (yaml.YAMLError, *_NOT_YAML):
                # People and models write lines like `description: Fix: retry`, which are not valid YAML.
                fields |= {name: value.strip() for name, value in _FIELD.findall(part)}
    if not isinstance(fields, dict | None):
        return {}, text
    return {str(name).lower(): value for name, value in (fields or {}).items()}, text[block.end() :]


def _load(header: str) -> Any:
    import yaml

    depths = itertools.accumulate(1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", header))
    if max(depths, default=0) > limits.JSON_NESTING:
        raise ValueError("YAML's scanner is quadratic in the depth")
    # The compiled loader is several times faster, but deep nesting would overflow its stack.
    shallow = sum(map(header.count, "[{-?")) < 200 and not re.search(r"\\u[dD]", header)
    room = _MOST_GROWTH * (len(header) + 1)

    def expand(value: Any) -> Any:
        nonlocal room
        room -= 1 + (len(value) if isinstance(value, str) else 0)
        if room < 0:
            raise ValueError("aliases of aliases grow exponentially")
        if isinstance(value, dict):
            return {expand(name): expand(item) for name, item in value.items()}
        if isinstance(value, list):
            return [expand(item) for item in value]
        # Join surrogate pairs. JSON writes an emoji as two escapes, which the pure-Python loader leaves apart and the
        # compiled one refuses.
        return value and value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    return expand(yaml.load(header, getattr(yaml, "CBaseLoader", yaml.BaseLoader) if shallow else yaml.BaseLoader))
