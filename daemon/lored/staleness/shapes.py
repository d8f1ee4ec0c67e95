"""Digests of a file, a definition or a script that stay the same when only its formatting or its comments change."""

import contextlib
import functools
import itertools
import json
import math
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from lored.staleness.definitions import Definition, find_definitions

_WORD_OR_OPERATOR = re.compile(r"\w+|=>|->|==|::|[^\w\s]|\n")
# Formatters add and remove these characters, so digests leave them out.
_LAYOUT = frozenset("|,;(){}\"'`\\")
_NOT_CODE = re.compile(r"\.(?:md|mdx|rst|txt|adoc|json|ya?ml|toml|csv|lock|html|svg)$", re.IGNORECASE)
_PROSE = re.compile(r"\.(?:md|mdx|rst|txt|adoc)$", re.IGNORECASE)
_STRING = "Token.Literal.String"
_MAX_SAMPLED_LINES = 120
_MAX_LEXED_CHARACTERS = 300_000


class Shape(Struct, frozen=True, array_like=True):
    """The digests that are stored for a piece of code, to compare later versions with."""

    # One digest for each definition of the name, since a name may be overloaded.
    signatures: tuple[str, ...]
    # One digest for each line, or for an even sample of the lines if there are many.
    lines: tuple[str, ...]


class FileSnapshot(NamedTuple):
    """A piece of code as one tree has it."""

    shape: Shape
    # The digests of all lines joined together, so that an earlier line is found however it is wrapped now.
    joined_lines: str

    def share_kept(self, earlier: Shape) -> float:
        """Return the share of an earlier shape's lines that are still here."""
        if not earlier.lines:
            return 1.0
        return sum(line in self.joined_lines for line in earlier.lines) / len(earlier.lines)


class _Token(NamedTuple):
    text: str
    line: int
    offset: int
    in_string: bool


def file_snapshot(path: str, text: str) -> FileSnapshot:
    return _snapshot([], _by_line(_tokens(path, text)))


def symbol_snapshot(path: str, text: str, name: str) -> FileSnapshot | None:
    """Return the snapshot of all definitions of `name` in a file, or None if the file has none."""
    if _NOT_CODE.search(path) or name not in text:
        return None
    tokens = _tokens(path, text)
    offsets = [token.offset for token in tokens if token.text == name and not token.in_string]
    if not offsets or not (definitions := find_definitions(path, text, offsets)):
        return None
    signatures = [_signature(tokens, definition) for definition in definitions]
    bodies = (_between(tokens, definition.body, definition.end) for definition in definitions)
    return _snapshot(signatures, (line for body in bodies for line in _by_line(body)))


def _signature(tokens: list[_Token], definition: Definition) -> list[str]:
    """Return a signature's words in the stored order: those before the name backwards, then those after it."""
    before_name = reversed(_between(tokens, definition.signature, definition.name))
    after_name = _between(tokens, definition.name + 1, definition.body)
    modifiers_and_type = [token.text for token in before_name if token.text not in ("export", "default")]
    return modifiers_and_type + [token.text for token in after_name]


def _between(tokens: list[_Token], start: int, end: int) -> list[_Token]:
    return [token for token in tokens if start <= token.offset < end]


def script_snapshot(path: str, text: str, name: str) -> FileSnapshot | None:
    """Return the snapshot of an npm script or of a make or just recipe. These are short, so each word is a line."""
    recipe = None
    if posixpath.basename(path) == "package.json":
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            recipe = str(json.loads(text)["scripts"][name])
    elif match := re.search(rf"^(?:[\w.%/-]+ +)*@?{re.escape(name)}(?: [^:\n]*)?:(?!=)(.*(?:\n+[ \t].*)*)", text, re.M):
        recipe = re.sub(r"(?:^|\s)#.*", "", match[1])
    return None if recipe is None else _snapshot([], map(_WORD_OR_OPERATOR.findall, recipe.split()))


def _snapshot(signatures: Iterable[list[str]], lines: Iterable[list[str]]) -> FileSnapshot:
    digests = list(filter(None, map(_digest, lines)))
    step = math.ceil(len(digests) / _MAX_SAMPLED_LINES) or 1
    sample = tuple(digest[:200] for digest in digests[::step])
    return FileSnapshot(Shape(tuple(map(_digest, signatures)), sample), "".join(digests))


def _digest(words: list[str]) -> str:
    return "".join(f"{zlib.crc32(word.encode()) & 0xFFFF:04x}." for word in words if word not in _LAYOUT)


def _by_line(tokens: Iterable[_Token]) -> Iterator[list[str]]:
    return ([token.text for token in line] for _, line in itertools.groupby(tokens, lambda token: token.line))


@functools.lru_cache(maxsize=16)
def _tokens(path: str, text: str) -> list[_Token]:
    """Split a file into words and operators, without its comments and docstrings."""
    tokens = []
    line = end = 0
    for kind, value in _lex(path, text):
        start, end = end, end + len(value)
        if kind.startswith(("Token.Comment", f"{_STRING}.Doc")) and not kind.startswith("Token.Comment.Preproc"):
            line += value.count("\n")
            continue
        if kind.startswith("Token.Literal.Number"):
            # Formatters respell numbers, such as 1_000 as 1000 and 0.50 as .5.
            value = re.sub(r"(\.\d*?)0+$", r"\1", value.lower().replace("_", "")).lstrip("0").rstrip(".") or "0"
        for match in _WORD_OR_OPERATOR.finditer(value):
            if match[0] == "\n":
                line += 1
            else:
                tokens.append(_Token(match[0], line, start + match.start(), kind.startswith(_STRING)))
    return tokens


def _lex(path: str, text: str) -> Iterable[tuple[str, str]]:
    """Return a file's Pygments tokens as (kind, text). Prose, a long file or an unknown language is one string."""
    if _PROSE.search(path):
        return [(_STRING, re.sub(r"[^\w\s]|_", " ", text))]
    if len(text) <= _MAX_LEXED_CHARACTERS:
        with contextlib.suppress(ClassNotFound):
            lexer = get_lexer_for_filename(posixpath.basename(path))
            return ((str(kind), value) for _, kind, value in lexer.get_tokens_unprocessed(f"{text}\n"))
    return [(_STRING, text)]
