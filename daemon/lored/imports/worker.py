"""The worker that reads another tool's store: `python -m lored.imports.worker`."""

import itertools
import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from lored.imports import lorekeep, lorekit, markdown, mcp_memory, rules
from lored.imports.found import Batch, Found, Import, Line, Source
from lored.model import limits
from lored.model.decoding import scrub
from lored.model.errors import LoreError
from lored.model.screen import marked
from lored.runtime.workers import become_worker

_READERS: dict[Source, Callable[[Import], Iterator[Found]]] = {
    "lorekit": lorekit.read,
    "lorekeep": lorekeep.read,
    "rules": rules.read,
    "mcp-memory": mcp_memory.read,
    "markdown": markdown.read,
}
_AT_ONCE = 250
_ADDRESSES = ("cwd", "scope", "journal")


def _visible(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _visible(its) for name, its in value.items()}
    return list(map(_visible, value)) if isinstance(value, list) else marked(value) if isinstance(value, str) else value


def _with_marks(found: Found) -> Found:
    """A memory with hidden characters is kept, and waits."""
    if not isinstance(found, Line) or "type" in found.fields:
        return found
    said = {name: its for name, its in found.fields.items() if name not in _ADDRESSES}
    shown = _visible(said)
    # Lore's own export has a memory's text as it was written, with any comment that it is about.
    if isinstance(text := said.get("text"), str) and not found.fields.get("journal"):
        shown["text"] = marked(text, markdown=True)
    hid = msgspec.json.encode(shown).count(b"<U+") > ascii(said).count("<U+")
    return replace(found, fields=found.fields | shown | ({"marked": True} if hid else {}))


def _batch(found: Iterator[Found]) -> Iterator[msgspec.Raw]:
    size = 0
    for its in itertools.islice(found, _AT_ONCE):
        # A file's name need not be UTF-8.
        yield msgspec.Raw(
            encoded := scrub(json.dumps(msgspec.to_builtins(_with_marks(its)), ensure_ascii=False)).encode()
        )
        if (size := size + len(encoded)) > limits.REQUEST_BYTES:
            return


def main() -> None:
    found: Iterator[Found] = iter(())
    for line in become_worker():
        if job := msgspec.json.decode(line, type=Import | None):
            found = _READERS[job.source](job)
        try:
            reply: object = {"found": list(_batch(found))}
        except (LoreError, OSError) as error:
            reply = Batch(fault=scrub(str(error)))
        sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
