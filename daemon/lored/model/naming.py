"""The files, symbols and scripts that a memory's text may name. Only the repository can tell which of them it has."""

import re
from typing import NamedTuple

from lored.model.details import DIGEST, STATE, TASK
from lored.model.memories import Memory

_CHARACTERS = 4_000
_MOST = 12
_ANY = re.compile(r"[`/]|\w[._(]\w|\(\)|[a-z][A-Z]|\b(?:make|just|npm|pnpm|yarn|bun) |[a-z]file\b")
_FILE = re.compile(
    r"(?<![\w./@:-])(?:\./)?((?:[\w.@\[\]-]+/)*(?:[\w.@\[\]-]*\.[A-Za-z]\w{0,7}|[A-Z][a-z]+file)|[\w.-]+(?:/[\w.-]+)+)"
)
_SCRIPT = re.compile(r"\b(make|just|npm|pnpm|yarn|bun) +(?:run(?:-script)? +)?([a-z][\w:-]*\w)")
# A plain word counts only in backticks or with brackets.
_SYMBOL = re.compile(
    r"`(?:\w++(?:\.|::))*+([A-Za-z_]\w{2,}+)(?:\([^`]{0,200}\))?`|\b([A-Za-z_]\w{2,}+)\((?=[^s]|s[^)])"
    r"|(?<![/\w-])(?=\w{0,80}?(?:[A-Za-z\d]_[A-Za-z\d]|[a-z\d][A-Z][a-z]))([A-Za-z_]\w{2,99}+)(?![\w/-])"
)


class Names(NamedTuple):
    files: list[str]
    symbols: list[str]
    # Each as its runner, which is make, just or npm, and its name.
    scripts: list[tuple[str, str]]


def may_name_code(memory: Memory) -> bool:
    """A task, a state and a digest tell of a moment, and are not expected to stay true."""
    if memory.kind in (TASK, STATE, DIGEST) or memory.details.handoff or memory.scope == "global":
        return False
    return bool(memory.paths or _ANY.search(memory.body, 0, _CHARACTERS))


def names_in(memory: Memory) -> Names:
    text = memory.body[:_CHARACTERS].replace("\\", "/")
    files = [*(path for path in memory.paths if "*" not in path), *(its.rstrip(".") for its in _FILE.findall(text))]
    # The start of a file's name is no symbol, though `Orders.total_due` is one.
    words = (found for found in _SYMBOL.finditer(text) if not re.match(r"\.[a-z]{1,4}\b(?!\()", text[found.end() :]))
    symbols = ("".join(found.groups("")) for found in words)
    scripts = ((runner if runner in ("make", "just") else "npm", name) for runner, name in _SCRIPT.findall(text))
    return Names(*(list(dict.fromkeys(its))[:_MOST] for its in (files, symbols, scripts)))  # type: ignore[arg-type]
