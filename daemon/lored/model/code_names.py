"""Finding the words in a memory that may name a file, a symbol or a script, for the staleness check to look up."""

import re
from typing import NamedTuple, TypeVar

from lored.model.details import DIGEST, STATE, TASK
from lored.model.memories import Memory
from lored.model.stores import RULE_FILES

_MAX_CHARACTERS = 4_000
_MAX_NAMES_PER_KIND = 12
_HINT_OF_CODE = re.compile(r"[`/]|\w[._(]\w|\(\)|[a-z][A-Z]|\b(?:make|just|npm|pnpm|yarn|bun) |[a-z]file\b")
_FILE = re.compile(
    r"(?<![\w./@:-])(?:\./)?((?:[\w.@\[\]-]+/)*(?:[\w.@\[\]-]*\.[A-Za-z]\w{0,7}|[A-Z][a-z]+file)|[\w.-]+(?:/[\w.-]+)+)"
)
_SCRIPT = re.compile(r"\b(make|just|npm|pnpm|yarn|bun) +(?:run(?:-script)? +)?([a-z][\w:-]*\w)")
# A symbol is a word in backticks, a word before a bracket, or a word in snake_case or camelCase.
_SYMBOL = re.compile(
    r"`(?:\w++(?:\.|::))*+([A-Za-z_]\w{2,}+)(?:\([^`]{0,200}\))?`|\b([A-Za-z_]\w{2,}+)\((?=[^s]|s[^)])"
    r"|(?<![/\w-])(?=\w{0,80}?(?:[A-Za-z\d]_[A-Za-z\d]|[a-z\d][A-Z][a-z]))([A-Za-z_]\w{2,99}+)(?![\w/-])"
)

_Name = TypeVar("_Name")


class Names(NamedTuple):
    files: list[str]
    symbols: list[str]
    # Each script's runner (make, just or npm) and name.
    scripts: list[tuple[str, str]]


def may_name_code(memory: Memory) -> bool:
    """Whether a memory is worth comparing with the code. This is a quick test, which `names_in` refines."""
    # Tasks, states, digests and hand-offs describe one moment, and are not expected to stay true.
    if memory.kind in (TASK, STATE, DIGEST) or memory.details.handoff or memory.scope == "global":
        return False
    if memory.store == RULE_FILES:  # Such a rule changes along with the code.
        return False
    return bool(memory.paths or _HINT_OF_CODE.search(memory.body, 0, _MAX_CHARACTERS))


def files_named_in(memory: Memory) -> list[str]:
    """The words in a memory's text that look like a file's name or path."""
    # The pattern is slow, so it is shown only the words in which it could match.
    words = [word for word in _text_of(memory).split() if "." in word or "/" in word or "file" in word]
    return _first_distinct([path.rstrip(".") for path in _FILE.findall(" ".join(words))])


def names_in(memory: Memory) -> Names:
    text = _text_of(memory)
    files = [path for path in memory.paths if "*" not in path] + files_named_in(memory)
    # A word before a file extension is not a symbol, though `total_due` in `Orders.total_due` is one.
    matches = (match for match in _SYMBOL.finditer(text) if not re.match(r"\.[a-z]{1,4}\b(?!\()", text[match.end() :]))
    symbols = ["".join(match.groups("")) for match in matches]
    scripts = [(runner if runner in ("make", "just") else "npm", name) for runner, name in _SCRIPT.findall(text)]
    return Names(_first_distinct(files), _first_distinct(symbols), _first_distinct(scripts))


def _text_of(memory: Memory) -> str:
    return memory.body[:_MAX_CHARACTERS].replace("\\", "/")


def _first_distinct(names: list[_Name]) -> list[_Name]:
    return list(dict.fromkeys(names))[:_MAX_NAMES_PER_KIND]
