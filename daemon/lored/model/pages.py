"""Splitting a document into blocks. A block is one paragraph, list or table, so an edit changes only one passage."""

import functools
import re
import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from lored.model import frontmatter
from lored.model.entries import derive_id
from lored.model.memories import one_line, shorten
from lored.model.passages import split_text
from lored.model.screen import sanitize

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MOST_CHARACTERS = 2_000
# A span of code ends at the same number of backticks, and may be wrapped over lines.
_CODE_SPAN = re.compile(r"(`(?<!``)`{0,7})(?!`)((?:(?!\n[ \t]*+(?:\n|[-*+|] )).){1,1000}?)(?<!`)\1(?!`)", re.DOTALL)
_MARKUP_IN_CODE = re.compile(r"[][`|]|:(?=:)")
# An image or other file that is embedded in the text, which an editor may have wrapped over lines.
_EMBEDDED = re.compile(
    r"(?<=;base64,)[A-Za-z0-9+/=]{60,}+(?:\s++[A-Za-z0-9+/=]{60,}+)*+"
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{2000,}+=*|<svg\b(?:(?!</svg>|<svg\b).){2000,}+</svg>",
    re.DOTALL,
)
# Hugo's front matter.
_TOML_HEADER = re.compile(r"\+\+\+[ \t]*\n(.{0,20000}?\n)\+\+\+[ \t]*(?:\n|\Z)", re.DOTALL)
# A field that is written as a heading, and so starts no section.
_FIELD_AS_HEADING = re.compile(r"\W{0,4}(?:status|date)[*_]{0,2}:[*_]{0,2} \S", re.IGNORECASE)
_CODE = ("fence", "code_block")
# Headings that say too little to be a page's title.
_GENERIC = ("about", "background", "context", "description", "introduction", "notes", "overview", "readme", "summary")


class Block(NamedTuple):
    line: int
    # The headings that the block is under, outermost first.
    headings: tuple[str, ...]
    text: str
    # The text in which links and fields are looked for. It has no code blocks, and its code spans have lost any markup.
    prose: str


class Page(NamedTuple):
    title: str
    # Whether the front matter gives the title, and not just a heading or the file's name.
    is_named: bool
    fields: dict[str, Any]
    # The lines of the front matter, which start at the file's second line.
    header: list[str]
    blocks: list[Block]
    faults: list[str]
    # The top-level heading that all blocks are under, if there is one.
    heading: str
    # The targets of the links that are written `[text][label]`, by their labels in upper case.
    definitions: dict[str, str]

    def title_of(self, block: Block) -> str:
        return shorten(" › ".join(dict.fromkeys([self.title, *block.headings])), 200)


def passage_hash(title: str, text: str) -> str:
    """Hash all that a model is shown of a passage. Wrapping its lines differently does not change the hash."""
    return derive_id("passage", title, one_line(text), digits=24)


def without_embedded_files(text: str) -> str:
    """Remove embedded images and the like, which are not text. What remains keeps its line numbers."""
    if ";base64," not in text and "<svg" not in text and max(map(len, text.split("\n"))) < 2000:
        return text
    return _EMBEDDED.sub(lambda match: "…" + "\n" * match[0].count("\n"), text)


def read_page(text: str, stem: str, *, markdown: bool) -> Page:
    """Parse a document whose text is already screened and has plain newlines. `stem` is from the file's name."""
    fields, body = _split_front_matter(text) if markdown else ({}, text)
    fields = _screened(fields)
    front_matter = text.removesuffix(body)
    lines = body.split("\n")
    found: dict[str, Any] = {"references": {}}
    blocks, heading = _markdown_blocks(body, lines, found) if markdown else (list(_paragraphs(lines)), "")
    definitions = {label: reference["href"] for label, reference in found["references"].items()}
    offset = front_matter.count("\n")
    parts = [part._replace(line=part.line + offset) for block in blocks for part in _split_if_long(block)]

    names = [one_line(name) for name in (fields.get("name"), fields.get("title")) if isinstance(name, str)]
    given_name = next(filter(None, names), "")
    title = shorten(given_name or (heading if heading.lower() not in _GENERIC else "") or stem, 200)
    header = front_matter.rstrip("\n").split("\n")[1:-1]
    unclosed = markdown and not header and re.match(r"\s*---\s*\n[\w-]+:", text)
    faults = ["its front matter is read as text, since it must start on line 1 and end with ---"] if unclosed else []
    return Page(title, bool(given_name), fields, header, parts, faults, heading, definitions)


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    if not (header := _TOML_HEADER.match(text)):
        return frontmatter.split(text)
    try:
        fields = tomllib.loads(header[1])
    except (ValueError, RecursionError):
        return {}, text
    # Values are text, as they are from YAML. Tables hold a theme's settings.
    texts = {
        name.lower(): list(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in fields.items()
        if not isinstance(value, dict)
    }
    return texts, text[header.end() :]


def _screened(value: Any) -> Any:
    """Screen parsed front matter again, because YAML's escapes and folded lines can hide a secret from the screen."""
    if isinstance(value, dict):
        return {_screened(name): _screened(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_screened(item) for item in value]
    return value and sanitize(value, keep_lines=True)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table")


class _Outline(list["Token"]):
    """A token list that keeps only top-level blocks, headings and code. All tokens can be 200 times the text's size."""

    def append(self, token: "Token") -> None:
        is_heading = token.type == "inline" and self[-1].type == "heading_open"
        if is_heading or token.type in _CODE or (token.level == 0 and token.nesting >= 0):
            super().append(token)


def _markdown_blocks(body: str, lines: list[str], found: dict[str, Any]) -> tuple[list[Block], str]:
    """Return a Markdown text's blocks, and any top-level heading before them. Link definitions go to `found`."""
    tokens = _Outline()
    _parser().block.parse(body, _parser(), found, tokens)
    code_lines = {number for token in tokens if token.type in _CODE and token.map for number in range(*token.map)}
    prose = _without_code(lines, code_lines)
    blocks: list[Block] = []
    headings: dict[str, str] = {}
    title = ""
    follows_paragraph = False
    for number, token in enumerate(tokens):
        if token.level or not token.map or token.type == "hr":
            continue
        start, end = token.map
        if token.type == "heading_open":
            heading = one_line(tokens[number + 1].content)[:_MOST_CHARACTERS]
            if title and len(headings) == 1 and _FIELD_AS_HEADING.match(heading):
                blocks.append(Block(start + 1, (*headings.values(),), lines[start], heading))
                follows_paragraph = False
                continue
            headings = {tag: text for tag, text in headings.items() if tag < token.tag} | {token.tag: heading}
            if token.tag == "h1" and not (title or blocks):
                title = heading
            follows_paragraph = False
            continue
        # A paragraph is joined with the next block if it ends in a colon, or if that block is code.
        if follows_paragraph and (start in code_lines or blocks[-1].text.endswith(":")):
            start = blocks.pop().line - 1
        text = "\n".join(lines[start:end]).rstrip()
        blocks.append(Block(start + 1, tuple(filter(None, headings.values())), text, "\n".join(prose[start:end])))
        follows_paragraph = token.type == "paragraph_open" and len(text) < _MOST_CHARACTERS
    return blocks, title


def _without_code(lines: list[str], code_lines: set[int]) -> list[str]:
    text = "\n".join("" if number in code_lines else line for number, line in enumerate(lines))
    return _CODE_SPAN.sub(lambda span: f"`{_MARKUP_IN_CODE.sub('', span[2])}`", text).split("\n")


def _paragraphs(lines: list[str]) -> Iterator[Block]:
    start = 0
    for end, line in enumerate([*lines, ""]):
        if not line.strip():
            if end > start:
                text = "\n".join(lines[start:end]).rstrip()
                yield Block(start + 1, (), text, text)
            start = end + 1


def _split_if_long(block: Block) -> Iterator[Block]:
    if len(block.text) <= _MOST_CHARACTERS:
        yield block
        return
    lines, prose = block.text.split("\n"), block.prose.split("\n")
    start = size = 0
    for end, line in enumerate([*lines, None]):
        if line is None or (size and size + len(line) > _MOST_CHARACTERS):
            # One very long line is cut too. Its links stay with the first part.
            for number, text in enumerate(split_text("\n".join(lines[start:end]), 2 * _MOST_CHARACTERS)):
                yield Block(block.line + start, block.headings, text, "" if number else "\n".join(prose[start:end]))
            start, size = end, 0
        size += len(line or "") + 1
