"""Reading the values of a page's fields: texts, dates, and names that are written without a link."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from lored.model.errors import Invalid
from lored.model.graph.claims import Ref, slug
from lored.model.memories import one_line
from lored.model.screen import sanitize
from lored.model.times import parse_timestamp

_MONTH = "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = rf"(?:\d{{1,2}} )?(?:{_MONTH} )?" + r"(?:\d{1,2},? )?(?:\d{1,2}[./-]){0,2}\d{4}[\d./-]*"
_WINDOW = re.compile(rf"(?<![\s(,])[\s(,]++(since|from|until|till|to)\s+({_DAY})[)\s,;]*$", re.IGNORECASE)
_RANGE = re.compile(rf"\(\s*({_DAY})\s+[-–—]\s*({_DAY})?\s*\)", re.IGNORECASE)
# A date that is followed by a remark, as in `2019-05-13, updated 2023-02-05`.
_DAY_AND_REMARK = re.compile(r"(\d{4}-\d\d-\d\d)[,;]?\s+\(?[^\W\d].*")
# The slugs of values that say that there is nobody or nothing.
NOBODY = ("", "none", "n-a", "na", "no", "yes", "tbd", "tba", "todo", "nobody", "nothing", "unknown", "unassigned")
_WORDS_IN_A_NAME = 4
_NAME_CHARACTERS = 60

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


class DateReader:
    """Reads a page's dates. Each one that it cannot read is reported in `faults`."""

    def __init__(self) -> None:
        self.faults: list[str] = []

    def day(self, text: str, line: int | None) -> date | None:
        """Read a date. Without a line, one that cannot be read is passed over in silence."""
        text = text.strip("[]*_` ")
        try:
            return parse_written_day(match[1] if (match := _DAY_AND_REMARK.fullmatch(text)) else text)
        except Invalid:
            if line:
                fault = f"line {line}: {text[:40]!r} is not a date that can only mean one day; write 2026-03-01"
                self.faults.append(fault)
            return None

    def split_off(self, text: str, line: int, window: Window) -> tuple[str, Window]:
        """Split dates such as `since 2025-03-01` off a relation's target. Without them, `window` applies."""
        start, end = window
        text = _RANGE.sub(lambda days: f" from {days[1]} until {days[2]}" if days[2] else f" from {days[1]}", text)
        text = re.sub(r"[,;]? and\s*$", "", text)
        while match := _WINDOW.search(text):
            day = self.day(match[2].rstrip("."), line)
            start, end = (day, end) if match[1].lower() in ("since", "from") else (start, day)
            text = text[: match.start()]
        if re.search(r"\b\d{4}[-/.]\d", text.partition("]]")[2]):
            self.faults.append(f"line {line}: a date after a link is read only as `since DATE` or `until DATE`")
        return text, self.checked(start, end, line)

    def checked(self, start: date | None, end: date | None, line: int) -> Window:
        if start and end and end <= start:
            self.faults.append(f"line {line}: the end, {end}, is not after the start, {start}")
            return start, start
        return start, end


def texts_of(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield a field's values as screened strings. YAML reads an unquoted `[[link]]` as a list in a list."""
    if isinstance(value, str):
        # Screen the value again, because YAML's escapes can hide a secret from the screen.
        yield sanitize(one_line(value)) if value.lower() not in ("null", "~") else ""
    elif isinstance(value, list) and depth < 3:
        if len(value) == 1 and isinstance(inner := value[0], list) and all(isinstance(item, str) for item in inner):
            yield from texts_of(f"[[{', '.join(inner)}]]")
        else:
            yield from (text for item in value[:200] for text in texts_of(item, depth + 1))


def names_in(text: str) -> list[Ref]:
    """Return the names that a text consists of, such as `Ann Lee and @acme/core`. None if any part reads as prose."""
    text = re.sub(r"\s\([^()]*\)|\s<[^<>\s]+@[^<>\s]+>|[*`]", "", text[:400])
    parts = [part.strip(" _").removesuffix(".") for part in re.split(r";|<br ?/?>|(?:^| )(?:and|&) ", text)]
    parts = [re.sub(r"(?i)^the (?=\S+ \S)", "", part) for part in parts if part]
    return [Ref(part) for part in parts] if all(map(_is_name, parts)) else []


def _is_name(text: str) -> bool:
    """Whether a text is one word, or a few of which the first is capitalised and at most one other is not."""
    words = text.split()
    if (
        not words
        or len(words) > _WORDS_IN_A_NAME
        or len(text) > _NAME_CHARACTERS
        or re.search(r"[?!:=\[\]{}<>|]", text)
    ):
        return False
    if not any(map(str.isalpha, text)) or slug(words[0]) in ("see", "no", "none", "not", "any", "all", "a", "an"):
        return slug(text) in NOBODY
    return len(words) <= 2 or (text[0].isupper() and sum(word[0].islower() for word in words) <= 1)
