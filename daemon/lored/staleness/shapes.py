"""The shape of a file, a definition or a script: digests of its lines, which no formatting changes."""

import contextlib
import functools
import itertools
import json
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

KEYWORDS = "def class function fn func fun struct enum trait interface type module object record sub".split()
BINDINGS = "const let var val static".split()
_PIECE = re.compile(r"\w+|=>|->|==|::|[^\w\s]|\n")
# Formatters add and remove these.
_LAYOUT = frozenset("|,;(){}\"'`\\")
_NO_CODE = re.compile(r"\.(?:md|mdx|rst|txt|adoc|json|ya?ml|toml|csv|lock|html|svg)$", re.IGNORECASE)
_PROSE = re.compile(r"\.(?:md|mdx|rst|txt|adoc)$", re.IGNORECASE)
_IN_AN_EXPRESSION = frozenset(". = ( , ! ? : && | & new await return if while for switch match else".split())
_STRING = "Token.Literal.String"
_MODIFIERS = {"async", "static", "public", "private", "protected", "readonly"}
_MOST_LINES = 120
_LEXED_CHARACTERS = 300_000


class Shape(Struct, frozen=True, array_like=True):
    # One for each definition of the name.
    signatures: tuple[str, ...]
    # Of a long one, an even sample.
    lines: tuple[str, ...]


class Text(NamedTuple):
    """A shape, and all its tokens in one run, in which a line is found however it is wrapped now."""

    shape: Shape
    run: str

    def keeps(self, before: Shape) -> float:
        """The share of an earlier shape's lines that are still here."""
        return sum(line in self.run for line in before.lines) / len(before.lines) if before.lines else 1.0


class _Token(NamedTuple):
    text: str
    line: int
    # False inside a string, where a bracket opens nothing.
    is_code: bool


def file_in(path: str, text: str) -> Text:
    return _text([], _by_line(_tokens(path, text)))


def symbol_in(path: str, text: str, name: str) -> Text | None:
    if _NO_CODE.search(path) or name not in text:
        return None
    tokens, lines = _tokens(path, text), text.expandtabs(4).split("\n")
    indents = [len(line) - len(line.lstrip()) for line in lines]
    starts = (at for at, its in enumerate(tokens) if its.text == name and its.is_code)
    found = [_definition(path, tokens, at, indents) for at in starts if _defines(path, tokens, at, indents)]
    return _text([head for head, _ in found], (line for _, body in found for line in _by_line(body))) if found else None


def script_in(path: str, text: str, name: str) -> Text | None:
    """A recipe is short, so each of its words counts as a line."""
    recipe = None
    if posixpath.basename(path) == "package.json":
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            recipe = str(json.loads(text)["scripts"][name])
    elif found := re.search(rf"^(?:[\w.%/-]+ +)*@?{re.escape(name)}(?: [^:\n]*)?:(?!=)(.*(?:\n+[ \t].*)*)", text, re.M):
        recipe = re.sub(r"(?:^|\s)#.*", "", found[1])
    return None if recipe is None else _text([], (_PIECE.findall(word) for word in recipe.split()))


def _text(signatures: Iterable[Sequence[_Token]], lines: Iterable[Iterable[str]]) -> Text:
    digests = list(filter(None, map(_digest, lines)))
    sample = digests[:: -(-len(digests) // _MOST_LINES) or 1]
    heads = tuple(_digest(its.text for its in head) for head in signatures)
    return Text(Shape(heads, tuple(line[:200] for line in sample)), "".join(digests))


def _digest(words: Iterable[str]) -> str:
    return "".join(f"{zlib.crc32(word.encode()) & 0xFFFF:04x}." for word in words if word not in _LAYOUT)


def _by_line(tokens: Iterable[_Token]) -> Iterator[list[str]]:
    return ([its.text for its in line] for _, line in itertools.groupby(tokens, lambda its: its.line))


@functools.lru_cache(maxsize=16)
def _tokens(path: str, text: str) -> list[_Token]:
    """Without comments."""
    pieces: Iterable[tuple[object, object, str]] = [(0, _STRING, text)]
    if _PROSE.search(path):
        pieces = [(0, _STRING, re.sub(r"[^\w\s]|_", " ", text))]
    elif len(text) <= _LEXED_CHARACTERS:
        with contextlib.suppress(ClassNotFound):
            pieces = get_lexer_for_filename(posixpath.basename(path)).get_tokens_unprocessed(f"{text}\n")
    tokens, line = [], 0
    for _, kind, value in pieces:
        name = str(kind)
        if name.startswith(("Token.Comment", f"{_STRING}.Doc")) and not name.startswith("Token.Comment.Preproc"):
            line += value.count("\n")
            continue
        if name.startswith("Token.Literal.Number"):
            value = re.sub(r"(\.\d*?)0+$", r"\1", value.lower().replace("_", "")).lstrip("0").rstrip(".") or "0"
        for piece in _PIECE.findall(value):
            line += piece == "\n"
            tokens += [_Token(piece, line, not name.startswith(_STRING))] * (piece != "\n")
    return tokens


def _defines(path: str, tokens: Sequence[_Token], at: int, indents: Sequence[int]) -> bool:
    line = tokens[at].line
    before = [its.text for its in tokens[max(at - 30, 0) : at] if its.line == line]
    after = tokens[at + 1].text if at + 1 < len(tokens) else ""
    if before and (before[-1] in KEYWORDS or (before[0] == "func" and before[-1] == ")" and after == "(")):
        return before[0] not in ("import", "from", "use") and not _IN_AN_EXPRESSION & {*before[:-1]} - {"("}
    if before[-3:] == ["def", "self", "."] or (after == "=" and set(before) <= _MODIFIERS and _is_arrow(tokens, at)):
        return True
    if not indents[line] and (before[-1] in BINDINGS if before else after in ("=", ":")):
        return True
    if after == "<" and set(before) <= _MODIFIERS:
        at = next(
            (
                n
                for n in range(at + 1, min(at + 30, len(tokens) - 1))
                if tokens[n].text == ">" and tokens[n + 1].text == "("
            ),
            at,
        )
        after = tokens[at + 1].text
    if after != "(" or path.endswith((".py", ".pyi", ".rb")) or _IN_AN_EXPRESSION & {*before[:1], *before[-1:]}:
        return False
    # A function of C and its kin, or a method: its brackets are followed by a block.
    outside = (its.text for _, its in itertools.islice(_outermost(tokens, at + 1), 1, 25))
    return next((text for text in outside if text in ("{", ";", "=", "}", ")", "(", ".")), None) == "{"


def _is_arrow(tokens: Sequence[_Token], at: int) -> bool:
    return "=>" in (its.text for _, its in itertools.islice(_outermost(tokens, at + 1), 5))


def _before_the_name(tokens: Sequence[_Token], at: int) -> list[_Token]:
    """Its modifiers and its type, which some styles put on the line before."""
    line = tokens[at].line - (
        at > 0 and tokens[at - 1].line < tokens[at].line and [its.text for its in tokens[at + 1 : at + 2]] == ["("]
    )
    earlier = itertools.takewhile(
        lambda its: its.line >= line and its.text not in "{};)", reversed(tokens[max(at - 12, 0) : at])
    )
    return [its for its in earlier if its.text not in ("export", "default")]


def _outermost(tokens: Sequence[_Token], start: int) -> Iterator[tuple[int, _Token]]:
    """The tokens outside any brackets, with the opening ones."""
    depth = 0
    for at in range(start, len(tokens)):
        if (token := tokens[at]).is_code:
            if not depth:
                yield at, token
            depth = max(depth + (token.text in "([{") - (token.text in ")]}"), 0)


def _definition(
    path: str, tokens: Sequence[_Token], at: int, indents: Sequence[int]
) -> tuple[Sequence[_Token], Sequence[_Token]]:
    """Its signature, and its body. It ends before the next line that is indented no further than its first."""
    line, own, end = tokens[at].line, [], len(tokens)
    for number, token in _outermost(tokens, at + 1):
        begins_a_line = token.line > tokens[number - 1].line
        if token.text in ")]}" or (
            begins_a_line and indents[token.line] <= indents[line] and token.text not in ("{", "where")
        ):
            end = number
            break
        own.append((number, token))
    texts = [token.text for _, token in own]
    is_value = "=" in texts and (at == 0 or tokens[at - 1].text not in KEYWORDS or tokens[at - 1].line < line)
    if is_value and not {"=>", "function"} & {*texts[texts.index("=") :][:8]} and texts[:1] != ["("]:
        marks = ["="]
    else:
        marks = [":"] if path.endswith((".py", ".pyi")) else ["{", "=>", *["="] * (not is_value)]
    by_line = (number for number, token in own if token.line > line and tokens[number - 1].line < token.line)
    split = next((number + 1 for number, token in own if token.text in marks), None)
    if split is None or path.endswith((".rb", ".lua", ".ex", ".exs")):
        split = next(by_line, end)
    return [*_before_the_name(tokens, at), *tokens[at + 1 : split]], tokens[split:end]
