"""Printing lines, remarks and lists of memories. Commands use these through `output`.

`quick_search` imports this, so it loads neither Click nor Rich, each of which takes longer than a whole search.
"""

import io
import os
import sys

from lore_client import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from datetime import datetime
    from typing import TextIO
else:
    # Python 3.11's `datetime` defines every class in Python before it replaces them with these.
    from _datetime import datetime

_SHORT_ID_LENGTH = 10
_INDENT = " " * 4
# A terminal's codes for the styles.
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
# The bell, and the characters that move a terminal's cursor back over what it has shown or down the screen.
_CONTROL_CODES = str.maketrans("", "", "\a\b\v\f\r")
_wants_json = False


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def choose_json() -> None:
    global _wants_json
    _wants_json = True


def wants_json() -> bool:
    return _wants_json


def print_json(value: object) -> None:
    import json

    print(json.dumps(value, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None))


def printed_json(reply: object) -> bool:
    """Print the reply as JSON if `--json` was given. Returns whether it was printed."""
    if _wants_json:
        print_json(reply)
    return _wants_json


def report_failure(code: str, message: str) -> int:
    printed_json({"error": {"code": code, "message": message}})
    note(f"Error: {message}", "red")
    return 1


def say(text: str, style: str | None = None) -> None:
    """Print a line of the command's result to stdout."""
    print(_styled(text, style, sys.stdout))


def note(text: str, style: str | None = "dim") -> None:
    """Print a remark to stderr, so that a pipe gets only the result."""
    sys.stdout.flush()
    print(_styled(text, style, sys.stderr), file=sys.stderr)


def tab_separated(rows: "Sequence[Sequence[object]]") -> None:
    sys.stdout.write("".join("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows))


def memories(rows: "Sequence[tuple[str, str, str, str]]") -> None:
    """Print rows of id, address, details and text. In a terminal each takes two lines, so that no address is cut."""
    if not sys.stdout.isatty():
        tab_separated([(short_id(id_), *rest) for id_, *rest in rows])
        return
    width = _terminal_width() - len(_INDENT)
    for id_, address, details, text in rows:
        heading = ((short_id(id_), "cyan"), (address, "bold"), (details, "dim"))
        lines = ["  ".join(_styled(part, style, sys.stdout) for part, style in heading)]
        lines += [
            _INDENT + line
            for paragraph in text.translate(_CONTROL_CODES).split("\n")
            for line in wrap(paragraph, width)
        ]
        print("\n".join(lines))


def wrap(paragraph: str, width: int) -> "Iterator[str]":
    """Break a line at spaces to fit so many of a terminal's columns. A word that is wider is broken where it must."""
    line = ""
    for number, word in enumerate(paragraph.expandtabs().split(" ")):
        if line.strip() and _columns(f"{line} {word}") > width:
            yield line.rstrip()
            line = ""
        elif number:
            line += " "
        if _columns(line + word) <= width:
            line += word
            continue
        for character in word:
            if line and _columns(line + character) > width:
                yield line
                line = ""
            line += character
    yield line.rstrip()


def short_id(id_: str) -> str:
    """Shorten a record's id, keeping any `@store` suffix. An id with a colon, such as an entity's, stays whole."""
    record, at, store = id_.partition("@")
    return id_ if ":" in id_ else record[:_SHORT_ID_LENGTH] + at + store


def local_time(moment: str, layout: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(layout)


def _columns(text: str) -> int:
    """How wide a text is in a terminal, where a Chinese character or an emoji takes two columns and an accent none."""
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text if not combining(character))


def _terminal_width() -> int:
    given = os.environ.get("COLUMNS", "")
    try:
        return (int(given) if given.isdecimal() else os.get_terminal_size().columns) or 80
    except OSError:  # Windows takes its null device for a terminal.
        return 80


def _styled(text: str, style: str | None, stream: "TextIO") -> str:
    if not (style and stream.isatty()):
        return text
    text = text.translate(_CONTROL_CODES)
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") in ("dumb", "unknown")
    if is_plain or not native.enable_styles(stream.fileno()):
        return text
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
