"""A document, split along its structure. A passage is one paragraph, list or table, so an edit touches only one."""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from lored.model import frontmatter
from lored.model.entries import derive_id
from lored.model.memories import one_line, shorten
from lored.model.passages import pieces
from lored.model.screen import stripped

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MOST_CHARACTERS = 2_000
_CODE = ("fence", "code_block")
_GENERIC = ("about", "background", "context", "description", "introduction", "notes", "overview", "readme", "summary")


class Block(NamedTuple):
    line: int
    # The headings above it, outermost first.
    headings: tuple[str, ...]
    text: str
    # The same without its code, in which nothing is a link.
    prose: str


class Page(NamedTuple):
    title: str
    # Whether the front matter gives the title, and not just a heading or the file's name.
    is_named: bool
    fields: dict[str, Any]
    # The front matter as it is written. Its first line is the file's second.
    header: list[str]
    blocks: list[Block]
    faults: list[str]

    def title_of(self, block: Block) -> str:
        return shorten(" › ".join(dict.fromkeys([self.title, *block.headings])), 200)


def passage_hash(title: str, text: str) -> str:
    """All that a model is shown of a passage, however its lines are wrapped."""
    return derive_id("passage", title, one_line(text), digits=24)


def read_page(text: str, stem: str, *, markdown: bool) -> Page:
    """`text` has been screened, and has plain newlines."""
    fields, body = frontmatter.split(text) if markdown else ({}, text)
    offset = text.count("\n", 0, len(text) - len(body))
    fields = _screened(fields)
    lines = body.split("\n")
    blocks, first_heading = _markdown(body, lines) if markdown else (list(_paragraphs(lines)), None)
    named = [one_line(its) for name in ("name", "title") if isinstance(its := fields.get(name), str) and its.strip()]
    heading = None if (first_heading or "").lower() in _GENERIC else first_heading
    parts = [part._replace(line=part.line + offset) for block in blocks for part in _parts(block)]
    header = text[: len(text) - len(body)].rstrip("\n").split("\n")[1:-1]
    unclosed = markdown and not header and re.match(r"\s*---\s*\n[\w-]+:", text)
    faults = ["its front matter is read as text, since it must start on line 1 and end with ---"] if unclosed else []
    return Page(shorten(next(iter(named), heading or stem), 200), bool(named), fields, header, parts, faults)


def _screened(value: Any) -> Any:
    """YAML's escapes and folded lines can spell what the screen did not see in the text."""
    if isinstance(value, dict):
        return {_screened(name): _screened(its) for name, its in value.items()}
    if isinstance(value, list):
        return [_screened(its) for its in value]
    return value and stripped(value, keep_lines=True)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table")


class _Outline(list["Token"]):
    """Keeps only the tokens that are read. Those of each cell and item take 200 times the memory of their text."""

    def append(self, token: "Token") -> None:
        is_heading = token.type == "inline" and self[-1].type == "heading_open"
        if is_heading or token.type in _CODE or (token.level == 0 and token.nesting >= 0):
            super().append(token)


def _markdown(body: str, lines: list[str]) -> tuple[list[Block], str | None]:
    _parser().block.parse(body, _parser(), {}, tokens := _Outline())
    code = {n for token in tokens if token.type in _CODE and token.map for n in range(*token.map)}
    prose = ["" if n in code else re.sub(r"`[^`]*`", "", line) if "`" in line else line for n, line in enumerate(lines)]
    blocks: list[Block] = []
    headings: dict[str, str] = {}
    title, joinable = None, False
    for number, token in enumerate(tokens):
        if token.level or not token.map or token.type == "hr":
            continue
        start, end = token.map
        if token.type == "heading_open":
            heading = one_line(tokens[number + 1].content)[:_MOST_CHARACTERS]
            headings = {tag: its for tag, its in headings.items() if tag < token.tag} | {token.tag: heading}
            title, joinable = title or (heading if token.tag == "h1" and not blocks else None), False
            continue
        # A lead-in stays with what it introduces, and code with the paragraph that explains it.
        if joinable and (start in code or blocks[-1].text.endswith(":")):
            start = blocks.pop().line - 1
        text = "\n".join(lines[start:end]).rstrip()
        blocks.append(Block(start + 1, tuple(filter(None, headings.values())), text, "\n".join(prose[start:end])))
        joinable = token.type == "paragraph_open" and len(text) < _MOST_CHARACTERS
    return blocks, title


def _paragraphs(lines: list[str]) -> Iterator[Block]:
    start = 0
    for end, line in enumerate([*lines, ""]):
        if not line.strip():
            if end > start:
                yield Block(start + 1, (), text := "\n".join(lines[start:end]).rstrip(), text)
            start = end + 1


def _parts(block: Block) -> Iterator[Block]:
    if len(block.text) <= _MOST_CHARACTERS:
        yield block
        return
    lines, prose, start, size = block.text.split("\n"), block.prose.split("\n"), 0, 0
    for end, line in enumerate([*lines, None]):
        if line is None or (size and size + len(line) > _MOST_CHARACTERS):
            # One very long line is cut too. Its links stay with the first part.
            for number, text in enumerate(pieces("\n".join(lines[start:end]), 2 * _MOST_CHARACTERS)):
                yield Block(block.line + start, block.headings, text, "" if number else "\n".join(prose[start:end]))
            start, size = end, 0
        size += len(line or "") + 1
