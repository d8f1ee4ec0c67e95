"""Reading claims from a page without a model: from its front matter, inline fields, links and decision headings."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any

from msgspec.structs import replace

from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, MENTIONS, SAME_AS, SUGGESTION, Claim, Ref, slug, snake_name
from lored.model.graph.schema import Schema
from lored.model.memories import one_line, shorten
from lored.model.pages import Block, Page
from lored.model.screen import sanitize
from lored.model.times import parse_timestamp

_WIKILINK = re.compile(r"(?<!!)\[\[([^\[\]|#^\n]{1,200})(?:[#^][^\[\]|\n]*)?(?:\\?\|[^\[\]\n]*)?\]\]")
_FILE_LINK = re.compile(r"\[[^\[\]\n]*\]\((?![a-z]+:)([^()\s#]+\.md)\)", re.IGNORECASE)
# An inline field, `name:: value`, on a line of its own or in brackets. Requiring a space rules out `std::map`.
_INLINE = re.compile(r"(?:^[\s>*+-]{0,20}|[\[(])\**([^\W\d][\w -]{0,40}?)\**::(?:\s+|(?=\[\[))(?=\S)")
_LABELLED = re.compile(r"^[\s*-]{0,9}(status|date|deciders|decision.makers)\**:\**\s+(.+)", re.IGNORECASE)
_MONTH = "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = rf"(?:\d{{1,2}} )?(?:{_MONTH} )?" + r"(?:\d{1,2},? )?(?:\d{1,2}[./-]){0,2}\d{4}[\d./-]*"
_WINDOW = re.compile(rf"(?<![\s(,])[\s(,]++(since|from|until|till|to)\s+({_DAY})[)\s,;]*$", re.IGNORECASE)
_RANGE = re.compile(rf"\(\s*({_DAY})\s+[-–—]\s*({_DAY})?\s*\)", re.IGNORECASE)
_SUPERSEDING = re.compile(r"\b(superseded by|supersedes)\b(.*)", re.IGNORECASE)
_STATUS = re.compile(r"\b(?<!not )(proposed|draft|accepted|approved|rejected|deprecated|superseded|withdrawn)\b")
_STARTS = ("valid_from", "since")
_ENDS = ("valid_to", "until")
_GENERIC_NAMES = ("", "readme", "index")
_NOBODY = ("", "none", "n-a", "tbd", "nobody", "unknown")
_NOT_FACTS = {*"type id name title cssclasses permalink publish".split(), IS, SAME_AS, SUGGESTION, *_STARTS, *_ENDS}
# The headings of a decision record, and the property that each gives.
_SECTIONS = {
    "status": "status",
    "context": "context",
    "context_and_problem_statement": "context",
    "decision": "decision",
    "decision_outcome": "decision",
    "consequences": "consequences",
    "alternatives": "alternatives",
    "considered_options": "alternatives",
}
_VALUE_CHARACTERS = 600
# Limits on time and memory: each inline field may be read to the end of its line, and all claims are held at once.
_FIELDS_PER_LINE = 64
_FIELD_CHARACTERS = 10_000
_MOST_STATEMENTS = 20_000

# The days from and until which a claim holds.
Window = tuple[date | None, date | None]


def parse_written_day(text: str, today: date | None = None) -> date:
    """Parse a date as it is written, whatever the machine's zone. Raises `Invalid` if it could mean two days."""
    text = text.strip()
    if text.lower() == "today" and today:
        return today
    if partial := re.fullmatch(r"([12]\d{3})(?:-(0?[1-9]|1[0-2]))?", text):
        return date(int(partial[1]), int(partial[2] or 1), 1)
    day = re.sub(r"[T ]\d{1,2}:\d\d.*", "", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text), flags=re.IGNORECASE)
    if not re.search(r"\d{4}", day):
        raise Invalid(f"Cannot read {text[:60]!r} as a date. Put the year first, as in 2026-03-01.")
    return parse_timestamp(f"1 {day}" if re.fullmatch(r"[a-zA-Z]+ \d{4}", day) else day).astimezone().date()


class PageClaimReader:
    """Reads the claims of one page. Whatever cannot be read is reported in `faults`."""

    def __init__(self, page: Page, stem: str, schema: Schema) -> None:
        self.faults: list[str] = []
        self._page = page
        self._stem = stem
        self._schema = schema
        self._fields = {snake_name(name): value for name, value in page.fields.items()}
        self._type = self._entity_type()
        # Pages from one template share a heading, so a heading names the entity only if the file's name says little.
        says_little = slug(stem) in _GENERIC_NAMES or (self._type == "decision" and stem[:1].isdigit())
        self._subject = Ref(page.title if page.is_named or says_little else stem, self._type)
        self._window: Window = (None, None)
        self._field_lines: dict[str, int] = {}
        for number, line in enumerate(page.header, 2):
            self._field_lines.setdefault(snake_name(line.partition(":")[0]), number)

    def claims(self) -> list[tuple[int, Claim]]:
        """Return each distinct claim with the line on which it first appears. A template gives none."""
        if not (self._type and self._subject.slug) or _is_template(self._page.title):
            return []
        start, end = self._window = self._checked(self._date_field(_STARTS), self._date_field(_ENDS), 1)
        claims = [(1, Claim(subject=self._subject, predicate=IS, value=self._page.title, start=start, end=end))]
        ids = (text.rpartition(":")[2] for text in _texts(self._fields.get("id")))
        for name in (self._stem, self._page.title, *ids):
            if slug(name) not in (*_GENERIC_NAMES, self._subject.slug):
                claims.append((1, Claim(subject=self._subject, predicate=ALIAS, value=name)))
        for name, value in self._fields.items():
            claims += self._field_claims(name, value, self._field_lines.get(name, 1))
        body_claims = self._body_claims()
        claims += itertools.islice(body_claims, _MOST_STATEMENTS)
        if unread := next(body_claims, None):
            self.faults.append(f"line {unread[0]}: links and fields past the first {_MOST_STATEMENTS:,} are not read")
        return _deduplicate(claims)

    def _entity_type(self) -> str:
        """Return the type of the entity that the page describes, or "" if it describes none."""
        declared = next(_texts(self._fields.get("type")), "")
        if snake_name(declared) not in ("", "adr"):
            return self._schema.type_named(declared)
        sections = set(map(_section_of, self._page.blocks))
        return "decision" if snake_name(declared) == "adr" or {"context", "decision"} <= sections else ""

    def _date_field(self, names: tuple[str, ...]) -> date | None:
        """Read the first of these front matter fields that the page has."""
        name = next((name for name in names if name in self._fields), "")
        text = next(_texts(self._fields.get(name)), "")
        return self._day(text, self._field_lines.get(name, 1)) if text.lower() not in ("", "null", "~") else None

    def _day(self, text: str, line: int) -> date | None:
        try:
            return parse_written_day(text)
        except Invalid:
            self.faults.append(f"line {line}: {text[:40]!r} is not a date that can only mean one day; write 2026-03-01")
            return None

    def _body_claims(self) -> Iterator[tuple[int, Claim]]:
        names_read = set(self._fields)
        for block in self._page.blocks:
            section = _section_of(block) if self._type == "decision" else None
            if section and section not in names_read:
                names_read.add(section)
                section_texts = (other.text for other in self._page.blocks if other.headings == block.headings)
                text = "\n".join(section_texts) if section == "status" else block.text
                yield from self._field_claims(section, text, block.line)
            for line, text in enumerate(block.prose.split("\n"), block.line):
                for name, value in self._inline_fields(text, line):
                    yield from self._field_claims(snake_name(name), value, line)
                    text = text.replace(value, "")
                if section != "status":
                    for name in _links(text):
                        yield line, Claim(subject=self._subject, predicate=MENTIONS, object=Ref(name))

    def _inline_fields(self, text: str, line: int) -> list[tuple[str, str]]:
        """Return a line's `name:: value` fields, or in a decision record a labelled one such as `Status: accepted`."""
        matches = _INLINE.finditer(text)
        fields = [(match[1], _value_at(text, match)) for match in itertools.islice(matches, _FIELDS_PER_LINE)]
        if next(matches, None):
            self.faults.append(f"line {line}: only its first {_FIELDS_PER_LINE} fields are read")
        if self._type == "decision" and not fields and (labelled := _LABELLED.match(text)):
            return [] if snake_name(labelled[1]) in self._fields else [(labelled[1], labelled[2])]
        return fields

    def _field_claims(self, name: str, value: Any, line: int) -> Iterator[tuple[int, Claim]]:
        if not name or name in _NOT_FACTS:
            return
        texts = list(_texts(value))
        if name in ("alias", "aliases"):
            for alias in filter(slug, texts[0].split(",") if isinstance(value, str) else texts):
                yield line, Claim(subject=self._subject, predicate=ALIAS, value=alias.strip())
            return
        if self._type == "decision" and name == "status" and texts:
            status = re.sub(r"~~.*?~~", "", value if isinstance(value, str) else texts[0])
            for relation, rest in _SUPERSEDING.findall(status):
                yield from self._field_claims(snake_name(relation), [f"[[{link}]]" for link in _links(rest)], line)
            # People append to a decision record's status over time, so the last status word counts.
            texts = _STATUS.findall(_without_links(status).lower())[-1:] or list(_texts(status))
        if self._type == "decision" and name == "date":
            name = "decided_on"
        for text in texts:
            if text and not _is_template(text):
                yield from ((line, claim) for claim in self._value_claims(name, text, value, line))

    def _value_claims(self, name: str, text: str, field_value: Any, line: int) -> Iterator[Claim]:
        """Read `text`, which is one of a field's values, as relations if it names entities, or else as a property."""
        links = _links(text)
        predicate, inverse, fits = self._relation_for(name)
        is_prose = name in _SECTIONS.values() or len(_without_links(text)) > 80 * max(len(links), 1)
        if is_prose or not (fits or links):
            yield self._property(name, text, line, many=isinstance(field_value, list))
            return
        # The text is split so that each target keeps the dates that follow it.
        if links:
            parts = re.split(r"(?=\[\[)", text)
        else:
            parts = re.split(r",(?! ?\d{4})" if isinstance(field_value, str) else r"\Z", text)
        for part in parts:
            rest, (start, end) = self._split_dates(part, line)
            for target in _links(rest) if links else [rest]:
                if slug(target) not in _NOBODY:
                    other = Ref(target.strip())
                    subject, object_ = (other, self._subject) if inverse else (self._subject, other)
                    yield Claim(subject=subject, predicate=predicate, object=object_, start=start, end=end)

    def _relation_for(self, name: str) -> tuple[str, bool, bool]:
        """Return a field's predicate, whether it is inverted, and whether the schema has it for this page's type.

        A field that the schema lacks there is a relation only if it is a link: `team: core` on a service is a property.
        """
        if not (relation := self._schema.relation_named(name)):
            return name, False, False
        predicate, inverse = relation
        sources, targets = self._schema.ends(predicate)
        if self._schema.allows(self._type, targets if inverse else sources):
            return predicate, inverse, True
        return "relates_to", False, False

    def _property(self, name: str, text: str, line: int, *, many: bool) -> Claim:
        if (name.endswith(("_on", "_date")) or name == "date") and re.search(r"\d", text):
            text = str(self._day(text, line) or text)
        start, end = self._window
        value = shorten(text, _VALUE_CHARACTERS)
        return Claim(subject=self._subject, predicate=name, value=value, many=many, start=start, end=end)

    def _split_dates(self, text: str, line: int) -> tuple[str, Window]:
        """Split dates such as `since 2025-03-01` off a relation's target. Without them, the page's dates apply."""
        start, end = self._window
        text = _RANGE.sub(lambda days: f" from {days[1]} until {days[2]}" if days[2] else f" from {days[1]}", text)
        text = re.sub(r"[,;]? and\s*$", "", text)
        while match := _WINDOW.search(text):
            day = self._day(match[2].rstrip("."), line)
            start, end = (day, end) if match[1].lower() in ("since", "from") else (start, day)
            text = text[: match.start()]
        if re.search(r"\]\].*\b\d{4}[-/.]\d", text):
            self.faults.append(f"line {line}: a date after a link is read only as `since DATE` or `until DATE`")
        return text, self._checked(start, end, line)

    def _checked(self, start: date | None, end: date | None, line: int) -> Window:
        if start and end and end <= start:
            self.faults.append(f"line {line}: the end, {end}, is not after the start, {start}")
            return start, start
        return start, end


def _deduplicate(claims: list[tuple[int, Claim]]) -> list[tuple[int, Claim]]:
    """Keep each claim once, with its first line, and mark a property that has several values as a list."""
    counts = Counter(claim.predicate for claim in {claim for _, claim in claims} if claim.predicate not in (IS, ALIAS))
    first_lines: dict[Claim, int] = {}
    for line, claim in reversed(claims):
        is_list = not claim.object and counts[claim.predicate] > 1
        first_lines[replace(claim, many=True) if is_list else claim] = line
    return [(line, claim) for claim, line in reversed(first_lines.items())]


def _section_of(block: Block) -> str | None:
    return _SECTIONS.get(snake_name(block.headings[-1])) if block.headings else None


def _is_template(text: str) -> bool:
    return "{{" in text or "<%" in text


def _without_links(text: str) -> str:
    return _WIKILINK.sub("", _FILE_LINK.sub("", text))


def _value_at(line: str, match: re.Match[str]) -> str:
    """Return an inline field's value: the rest of the line, or up to the bracket that closes the field."""
    rest = line[match.end() : match.end() + _FIELD_CHARACTERS]
    if not (closing := {"[": "]", "(": ")"}.get(match[0][0])):
        return rest.strip()
    end = _WIKILINK.sub(lambda link: " " * len(link[0]), rest).find(closing)
    return rest[:end] if end >= 0 else rest


def _links(text: str) -> list[str]:
    targets = [*_WIKILINK.findall(text), *_FILE_LINK.findall(text)]
    names = (
        re.sub(r"(?i)\.md$", "", target.replace("%20", " ").rstrip("\\").rpartition("/")[2].strip())
        for target in targets
    )
    return [name for name in names if slug(name)]


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield a field's values as screened strings. YAML reads an unquoted `[[link]]` as a list in a list."""
    if isinstance(value, str):
        # Screen the value again, because YAML's escapes can hide a secret from the screen.
        yield sanitize(one_line(value)) if value.lower() not in ("null", "~") else ""
    elif isinstance(value, list) and depth < 3:
        if len(value) == 1 and isinstance(inner := value[0], list) and all(isinstance(item, str) for item in inner):
            yield from _texts(f"[[{', '.join(inner)}]]")
        else:
            yield from (text for item in value[:200] for text in _texts(item, depth + 1))
