"""Helpers that the readers of all hosts share: for a transcript's rows, times and edits, and for its database."""

import contextlib
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from lored.hosts.events import text_in
from lored.model.decoding import decode_json, is_mostly_text
from lored.model.errors import LoreError

# The exceptions that translating a row of an unknown shape can raise.
NOT_UNDERSTOOD = (LookupError, TypeError, AttributeError, ValueError, LoreError, RecursionError)


def decode_row(row: bytes | str) -> Any:
    data = row if isinstance(row, bytes) else row.encode()
    if not is_mostly_text(data):
        raise ValueError("a row has too many parts")
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return decode_json(data)


def message_text(content: object) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise TypeError("a message has no content")
    return "\n\n".join(block["text"] for block in content if text_in(block, "type") in ("text", "Text"))


def parse_time(value: object, default: datetime | None = None) -> datetime:
    """Read a time in ISO 8601 or Unix milliseconds. For anything else, return `default`, or else the present."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC)
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return default or datetime.now(UTC)


def added_lines(old: object, new: object) -> str:
    """The lines that an edit's new text has and its old text lacks."""
    old_lines = {line.strip().rstrip(",") for line in old.split("\n")} if isinstance(old, str) else set()
    new_lines = new.split("\n") if isinstance(new, str) else []
    return "\n".join(line for line in new_lines if line.strip().rstrip(",") not in old_lines)


@contextlib.contextmanager
def read_transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a database read-only. SQLite errors become `OSError`, so they are not taken for damage to Lore's index."""
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=5)) as db:
            db.text_factory = lambda raw: raw.decode(errors="replace")
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        raise OSError(f"it cannot be read as a database ({error})") from None
