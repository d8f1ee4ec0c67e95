"""The worker that reads another tool's store."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from lored.imports import claude_mem, lorekeep, lorekit, markdown, mcp_memory, rules_tool
from lored.imports.found import Found, FoundBatch, FoundLine, Import, NextBatch, Source
from lored.model import limits
from lored.model.decoding import replace_surrogates
from lored.model.errors import Invalid, LoreError
from lored.model.screen import reveal_hidden
from lored.model.secrets import mask
from lored.runtime.tasks import encode

_READERS: dict[Source, Callable[[Import], Iterator[Found]]] = {
    "lorekit": lorekit.read,
    "lorekeep": lorekeep.read,
    "rules": rules_tool.read,
    "mcp-memory": mcp_memory.read,
    "markdown": markdown.read,
    "claude-mem": claude_mem.read,
}
_BATCH_ITEMS = 250
_FIELDS_KEPT_AS_THEY_ARE = ("cwd", "scope", "journal")


def _revealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _revealed(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_revealed, value))
    return reveal_hidden(value) if isinstance(value, str) else value


def _mark_if_hidden(item: Found) -> Found:
    """Spell out a memory's hidden characters. A memory that had any is marked, which holds it back until an edit."""
    if not isinstance(item, FoundLine) or "type" in item.fields:
        return item
    original = {name: value for name, value in item.fields.items() if name not in _FIELDS_KEPT_AS_THEY_ARE}
    revealed = _revealed(original)
    # HTML comments count as hidden text, except in Lore's own export, where a memory may be about such a comment.
    if isinstance(text := original.get("text"), str) and not item.fields.get("journal"):
        revealed["text"] = reveal_hidden(text, markdown=True)
    if msgspec.json.encode(revealed).count(b"<U+") > ascii(original).count("<U+"):
        revealed["marked"] = True
    return replace(item, fields=item.fields | revealed)


class ImportWorker:
    def __init__(self) -> None:
        self._items: Iterator[Found] = iter(())

    def answer(self, task: Import | NextBatch) -> FoundBatch:
        if isinstance(task, Import):
            self._items = _READERS[task.source](task)
        batch, size = [], 0
        try:
            for item in itertools.islice(self._items, _BATCH_ITEMS):
                batch.append(_mark_if_hidden(item))
                size += len(encode(batch[-1]))
                if size > limits.REQUEST_BYTES:
                    break
        except (LoreError, OSError) as error:
            raise Invalid(mask(replace_surrogates(str(error))).text) from None
        return FoundBatch(batch)
