"""The worker that reads another tool's store."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from lored.imports import lorekeep, lorekit, markdown, mcp_memory, rules_tool
from lored.imports.found import Batch, Found, Import, Line, ReadOn, Source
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
}
_AT_ONCE = 250
_ADDRESSES = ("cwd", "scope", "journal")


def _visible(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _visible(its) for name, its in value.items()}
    return (
        list(map(_visible, value))
        if isinstance(value, list)
        else reveal_hidden(value)
        if isinstance(value, str)
        else value
    )


def _with_marks(found: Found) -> Found:
    """A memory with hidden characters is kept, and waits."""
    if not isinstance(found, Line) or "type" in found.fields:
        return found
    said = {name: its for name, its in found.fields.items() if name not in _ADDRESSES}
    shown = _visible(said)
    # Lore's own export has a memory's text as it was written, with any comment that it is about.
    if isinstance(text := said.get("text"), str) and not found.fields.get("journal"):
        shown["text"] = reveal_hidden(text, markdown=True)
    hid = msgspec.json.encode(shown).count(b"<U+") > ascii(said).count("<U+")
    return replace(found, fields=found.fields | shown | ({"marked": True} if hid else {}))


class ImportWorker:
    def __init__(self) -> None:
        self._found: Iterator[Found] = iter(())

    def answer(self, task: Import | ReadOn) -> Batch:
        if isinstance(task, Import):
            self._found = _READERS[task.source](task)
        batch, size = [], 0
        try:
            for found in itertools.islice(self._found, _AT_ONCE):
                batch.append(_with_marks(found))
                size += len(encode(batch[-1]))
                if size > limits.REQUEST_BYTES:
                    break
        except (LoreError, OSError) as error:
            raise Invalid(mask(replace_surrogates(str(error))).text) from None
        return Batch(batch)
