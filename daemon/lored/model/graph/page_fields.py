"""The fields in a page's text: inline fields, labelled lines and lists, tables, and basic-memory's two forms."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lored.model.graph.claims import Ref, slug, snake_name
from lored.model.graph.page_links import WIKILINK
from lored.model.graph.page_status import starts_with_status
from lored.model.graph.schema import Schema
from lored.model.pages import Block, Page

# An inline field, `name:: value`, on a line of its own or in brackets. Requiring a space rules out `std::map`.
_INLINE = re.compile(r"(?:^[\s>*+-]{0,20}|[\[(])\**([^\W\d][\w -]{0,40}?)\**::(?:\s+|(?=\[\[))(?=\S)")
_LABELLED = re.compile(r"[\s>*_+-]{0,9}([^\W\d_][\w ()/-]{0,30}?)[*_]{0,2}:[*_]{0,2}(?:\s+(.*)|$)")
_ITEM = re.compile(r"(\s*)(?:[-*+]|\d{1,3}[.)])\s+(.*)")
# A list item that is a few words and a link, perhaps with a remark in brackets: `- depends_on [[Ledger]]`.
_TYPED_LINK = re.compile(r"\"?([^\W\d_][\w -]{0,40}?)\"?\s+(\[{1,2}[^\[\]]+\](?:\]|\([^()]+\)))(?:\s+\(.*\))?\.?\s*")
_OBSERVATION = re.compile(r"\[([^\W\d_][\w -]{1,40})\]\s+(\S.*)")
_TABLE_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)+\|?\s*")
# A `|` that ends a cell, and is not escaped or inside a wikilink.
_CELL_END = re.compile(r"(?<!\\)\|(?![^\[\]|]{0,200}\]\])")
_STRUCK_OUT = re.compile(r"~~[^~]{1,500}~~")
# What separates several labelled values on one line, as in `Date: 2024-06-10 | Status: Accepted`.
_NEXT_LABEL = re.compile(r"(?: [|·•] |<br ?/?> ?)(?=[*_]{0,2}[^\W\d_][\w -]{0,30}[*_]{0,2}:[*_]{0,2} )")
# The headings of a section whose fields are about the whole page.
_ABOUT_THE_PAGE = ("metadata", "meta", "document_information", "document_info", "document_control")
# A table whose first column has one of these names lists things to do or settings, which are no entities.
_NOT_ENTITIES = ("action", "action_item", "task", "todo", "step", "risk", "question", "parameter", "option")
# A table of two columns whose second has one of these names explains fields, and gives none.
_EXPLANATIONS = ("description", "meaning", "definition", "type", "purpose", "example", "default")
# Limits on time and memory: each inline field may be read to the end of its line.
_FIELDS_PER_LINE = 64
_FIELD_CHARACTERS = 10_000
_MOST_COLUMNS = 30

# How a field is written. An `explicit` one is plainly meant as a field. A `labelled` one may be ordinary prose, so
# it counts only if its name and value look the part. An `item` is an entry of a list under such a label.
Form = Literal["explicit", "observation", "labelled", "item"]


class Field(NamedTuple):
    line: int
    name: str
    value: str
    form: Form
    # What the field is about, if that is not the page: a table's row, or one of the sections that a page is made of.
    subject: Ref | None = None
    # The headings that the field is under, less the page's title and any that is the field's own label.
    section: tuple[str, ...] = ()


@functools.lru_cache(maxsize=1024)
def label_of(text: str) -> str:
    """Return a heading or a label as a field's name: `2. **Owner(s):**` is `owner`."""
    return snake_name(re.sub(r"^[\W_]*\d+[.)]\s|\(s\)|\{#[^{}]*\}", "", text[:100]))


class FieldReader:
    def __init__(self, page: Page, schema: Schema) -> None:
        self.faults: list[str] = []
        self._page = page
        self._schema = schema
        self._table_header: list[str] = []

    def fields(self) -> Iterator[Field]:
        previous: Block | None = None
        for block in self._page.blocks:
            opens_section = previous is None or previous.headings != block.headings
            yield from self._block_fields(block, opens_section)
            previous = block

    def with_sections_as_subjects(self, fields: list[Field]) -> list[Field]:
        """If several sections each have a line such as `Owner:`, make each section's fields be about its heading."""
        labelled = {(field.name, field.section) for field in fields if self._may_be_about_section(field)}
        if max(Counter(name for name, _ in labelled).values(), default=0) < 2:
            return fields
        return [
            field._replace(subject=Ref(field.section[-1].strip("`*_ "))) if self._may_be_about_section(field) else field
            for field in fields
        ]

    def _may_be_about_section(self, field: Field) -> bool:
        is_label = field.form in ("labelled", "item") and self._schema.relation_named(field.name)
        return bool(is_label and field.section and slug(field.section[-1]) and not field.subject)

    def _block_fields(self, block: Block, opens_section: bool) -> Iterator[Field]:
        section = block.headings[1:] if block.headings[:1] == (self._page.heading,) else block.headings
        if len(section) == 1 and label_of(section[0]) in _ABOUT_THE_PAGE:
            section = ()
        lines = [_STRUCK_OUT.sub("", text) for text in block.prose.split("\n")]
        yield from self._table_fields(lines, block.line, section)
        heading = label_of(section[-1]) if section else ""
        # The label of the list that may follow, the section that the list is about, and how far its items are indented.
        label, about = (heading, section[:-1]) if opens_section else ("", ())
        indent: int | None = None
        label_indent = -1
        for number, text in enumerate(lines, block.line):
            item = _ITEM.fullmatch(text)
            if item and len(item[1]) <= label_indent:
                label = ""
            if fields := self._inline_fields(text, number):
                yield from fields
            elif item and (field := self._item_field(item[2], number, heading)):
                yield field
            elif (labelled := _LABELLED.fullmatch(text.rstrip(" \\"))) and self._is_label(labelled, item, label):
                if labelled[2]:
                    is_own = heading and self._schema.relation_named(heading)
                    yield from _labelled_fields(labelled.string, number, section[:-1] if is_own else section)
                else:
                    label, about, indent = label_of(labelled[1]), section, None
                    label_indent = len(item[1]) if item else -1
            elif item and label and indent in (None, len(item[1])):
                indent = len(item[1])
                yield Field(number, label, item[2], "item", None, about)
            elif opens_section and len(lines) == 1 and label == heading and self._schema.relation_named(label):
                yield Field(number, label, text.strip(), "labelled", None, about)

    def _is_label(self, labelled: re.Match[str], item: re.Match[str] | None, list_label: str) -> bool:
        """Whether `NAME: TEXT` is a field of its own. In a list of dependencies, `- Redis: the cache` is an entry."""
        name = label_of(labelled[1])
        if not item and labelled.string.startswith(("    ", "\t")):
            return False  # It is a setting of some directive, as in the reference pages that tools generate.
        if self._schema.relation_named(name):
            return True
        is_entry = item and self._schema.relation_named(list_label)
        return bool(labelled[2]) and not is_entry

    def _item_field(self, text: str, line: int, heading: str) -> Field | None:
        """Read a list item as a relation or an observation, in the forms that basic-memory writes."""
        if link := _TYPED_LINK.fullmatch(text):
            name = snake_name(link[1])
            is_wikilink = link[2].startswith("[[")
            if is_wikilink and (heading == "relations" or ("_" in link[1] and " " not in link[1])):
                return Field(line, name, link[2], "explicit")
            return Field(line, name, link[2], "labelled")
        if (heading == "observations" or "permalink" in self._page.fields) and (found := _OBSERVATION.fullmatch(text)):
            return Field(line, snake_name(found[1]), found[2], "observation")
        return None

    def _inline_fields(self, text: str, line: int) -> list[Field]:
        matches = _INLINE.finditer(text) if "::" in text else iter(())
        fields = [
            Field(line, snake_name(match[1]), _value_at(text, match), "explicit")
            for match in itertools.islice(matches, _FIELDS_PER_LINE)
        ]
        if next(matches, None):
            self.faults.append(f"line {line}: only its first {_FIELDS_PER_LINE} fields are read")
        return fields

    def _table_fields(self, lines: list[str], first_line: int, section: tuple[str, ...]) -> Iterator[Field]:
        """Read a table that has a relation as a column, or that lists names and values in two columns."""
        rule = next((at for at, text in enumerate(lines) if at and "|" in text and _TABLE_RULE.fullmatch(text)), None)
        if rule:
            self._table_header = _cells(lines[rule - 1])
        elif not lines[0].lstrip().startswith("|"):
            # A long table is split into several blocks, of which only the first has the header.
            self._table_header = []
        names = list(map(label_of, self._table_header))
        has_relation = any(map(self._schema.relation_named, names[1:]))
        start = rule + 1 if rule else 0
        if rule and len(lines) == start + 1 and {"status", "date"} <= set(names):
            # A single row of a status and a date describes the page itself.
            for name, value in zip(names, _cells(lines[start]), strict=False):
                yield Field(first_line + start, name, value, "labelled", None, section)
            return
        if not names or names[0].removesuffix("s") in _NOT_ENTITIES or (len(names) == 2 and names[1] in _EXPLANATIONS):
            return
        # Markdown wants a header, so an exported table of names and values has its first pair there.
        if rule and len(names) == 2 and names[0] == "status" and starts_with_status(self._table_header[1]):
            yield Field(first_line + rule - 1, "status", self._table_header[1], "labelled", None, section)
        for number, text in enumerate(lines[start:], first_line + start):
            first, *rest = _cells(text)
            if has_relation and slug(first):
                type_ = self._schema.type_named(names[0].removesuffix("_name").removesuffix("s"))
                subject = Ref(first, type_ if type_ in self._schema.nodes else None)
                cells = zip(names[1:], rest, strict=False)
                yield from (Field(number, name, value, "labelled", subject) for name, value in cells if name and value)
            elif len(rest) == 1 and rest[0]:
                yield Field(number, label_of(first), rest[0], "labelled", None, section)


def _labelled_fields(text: str, line: int, section: tuple[str, ...]) -> Iterator[Field]:
    for part in _NEXT_LABEL.split(text, _FIELDS_PER_LINE):
        if (labelled := _LABELLED.fullmatch(part)) and labelled[2]:
            yield Field(line, label_of(labelled[1]), labelled[2], "labelled", None, section)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_END.split(row.strip().removeprefix("|").removesuffix("|"), _MOST_COLUMNS)]


def _value_at(line: str, match: re.Match[str]) -> str:
    """Return an inline field's value: the rest of the line, or up to the bracket that closes the field."""
    rest = line[match.end() : match.end() + _FIELD_CHARACTERS]
    if not (closing := {"[": "]", "(": ")"}.get(match[0][0])):
        return rest.strip()
    end = WIKILINK.sub(lambda link: " " * len(link[0]), rest).find(closing)
    return rest[:end] if end >= 0 else rest
