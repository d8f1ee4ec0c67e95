"""Changing a JSON document in place, so that every byte outside the change stays as its owner wrote it.

Parsing and dumping would reorder, re-indent and re-spell the whole file, and uninstalling could not restore it.
"""

import json
import re
from typing import Any, NamedTuple

# The keys and list indexes that lead to a value.
JsonPath = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
# An unclosed string or comment matches to the end of the text, which keeps the search from taking quadratic time.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
# These two capture the comment or comma in group 1. They also match whole strings, so as to skip the strings' content.
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*[\]}}])")
_END_OF_LINE = re.compile(r"[ \t,]*[\r\n]")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """A member of an object, or an item of a list with its index as its name, and its offsets in the text."""

    name: str | int
    start: int
    value_start: int
    end: int


def value_at(value: Any, *path: str | int) -> Any:
    """Follow keys and list indexes into a parsed value. Return None where the path does not exist."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value


class JsonText:
    def __init__(self, text: str, *, comments: bool = False) -> None:
        """Raises ValueError unless the text is JSON or, with `comments`, JSON with comments and trailing commas."""
        self._comments = comments
        self._load(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r"\n([ \t]+)\S", self._bare)
        # None keeps a one-line document on one line. An empty document gets the usual indent.
        default_indent = None if self._value else "  "
        self._indent = indent[1] if indent else default_indent

    def _load(self, text: str) -> None:
        self.text = text
        # Copies with spaces in place of comments, and of trailing commas too. Offsets are the same in all three texts.
        self._uncommented = _blank_out(_COMMENT, text) if self._comments else text
        self._bare = _blank_out(_TRAILING_COMMA, self._uncommented) if self._comments else text
        try:
            self._value = json.loads(self._bare)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def get(self, *path: str | int) -> Any:
        return value_at(self._value, *path)

    def set(self, path: JsonPath, value: object) -> None:
        """Replace a member, or add it at the end of its object or list, which must exist."""
        opening = self._start_of(path[:-1])
        members, closing = self._members(opening)
        if member := self._named(members, path[-1]):
            self._splice((member.value_start, member.end, self._dump(value, self._margin(member.start))))
            return
        label = f"{json.dumps(path[-1], ensure_ascii=False)}: " if isinstance(path[-1], str) else ""
        if members:
            self._append(opening, members, closing, label, value)
        else:
            self._add_first(opening, closing, label, value)

    def _append(self, opening: int, members: list[_Member], closing: int, label: str, value: object) -> None:
        """Add a member after the last, copying the layout of the others and keeping any trailing comma."""
        last = members[-1]
        comma = self._uncommented.find(",", last.end, closing)
        if "\n" not in self._bare[opening : members[0].start]:
            added = f" {label}{self._dump(value, None)}"
            self._splice((comma + 1, comma + 1, f"{added},") if comma >= 0 else (last.end, last.end, f",{added}"))
            return
        margin = self._margin(members[0].start)
        added = f"{self._newline}{margin}{label}{self._dump(value, margin)}"
        # The new member goes after any comment that follows the last one.
        end = last.end + len(self.text[last.end : closing].rstrip())
        if comma >= 0:
            self._splice((end, end, added + ","))
        else:
            self._splice((last.end, last.end, ","), (end, end, added))

    def _add_first(self, opening: int, closing: int, label: str, value: object) -> None:
        """Add a member to an empty object or list, after any comment in it."""
        end = opening + 1 + len(self.text[opening + 1 : closing].rstrip())
        if self._indent is None and end == opening + 1:
            self._splice((end, closing, label + self._dump(value, None)))
            return
        outer = self._margin(opening)
        margin = outer + (self._indent or "  ")
        added = f"{self._newline}{margin}{label}{self._dump(value, margin)}"
        self._splice((end, closing, added + (self._newline + outer if end == opening + 1 else self.text[end:closing])))

    def remove(self, path: JsonPath) -> None:
        """Take out a member with its comma and the space before it. Comments stay."""
        opening = self._start_of(path[:-1])
        members, closing = self._members(opening)
        member = self._named(members, path[-1])
        assert member is not None
        position = members.index(member)
        start = len(self.text[: member.start].rstrip())
        following = members[position + 1].start if member is not members[-1] else closing
        if self._ends_in_line_comment(start) and not _END_OF_LINE.match(self.text, member.end):
            start = member.start  # Keep the line break, or the rest of this line would join the comment above.
        comma = self._uncommented.find(",", member.end, following)
        if len(members) == 1 and start == opening + 1 and not self.text[member.end : closing].strip(" \t\r\n,"):
            self._splice((start, closing, ""))
        elif comma >= 0:
            self._splice((start, member.end, ""), (comma, comma + 1, ""))
        elif position:
            comma = self._uncommented.index(",", members[position - 1].end)
            self._splice((comma, comma + 1, ""), (start, member.end, ""))
        else:
            self._splice((start, member.end, ""))

    def _ends_in_line_comment(self, end: int) -> bool:
        pieces = _COMMENT.finditer(self.text, 0, end) if self._comments else ()
        return any(piece.end() == end and piece[0].startswith("//") for piece in pieces)

    def inside(self, path: JsonPath) -> str:
        """The text between the brackets of an object or list."""
        opening = self._start_of(path)
        return self.text[opening + 1 : self._members(opening)[1]]

    def fill(self, path: JsonPath, space: str) -> None:
        """Put white space between the brackets of an object or list, if there is no text between them."""
        if not self.inside(path):
            start = self._start_of(path) + 1
            self._splice((start, start, space))

    def _splice(self, *replacements: tuple[int, int, str]) -> None:
        """Apply replacements, each a (start, end, new text), given in ascending order."""
        text = self.text
        for start, end, new in reversed(replacements):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _dump(self, value: object, margin: str | None) -> str:
        if margin is None or self._indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._indent).replace("\n", self._newline + margin)

    def _margin(self, position: int) -> str:
        """The indentation of the line that a position is on."""
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _start_of(self, path: JsonPath) -> int:
        position = self._skip_space(0)
        for step in path:
            member = self._named(self._members(position)[0], step)
            assert member is not None
            position = member.value_start
        return position

    @staticmethod
    def _named(members: list[_Member], name: str | int) -> _Member | None:
        # Of two members with one name, parsers take the last.
        return next((member for member in reversed(members) if member.name == name), None)

    def _members(self, opening: int) -> tuple[list[_Member], int]:
        """The members of the object or list whose bracket is at offset `opening`, and the closing bracket's offset."""
        members: list[_Member] = []
        position = self._skip_space(opening + 1)
        while self._bare[position] not in "]}":
            start = position
            name: str | int = len(members)
            if self._bare[opening] == "{":
                name, position = _DECODER.raw_decode(self._bare, position)
                position = self._skip_space(self._skip_space(position) + 1)
            end = _DECODER.raw_decode(self._bare, position)[1]
            members.append(_Member(name, start, position, end))
            position = self._skip_space(end)
            if self._bare[position] == ",":
                position = self._skip_space(position + 1)
        return members, position

    def _skip_space(self, position: int) -> int:
        space = _SPACE.match(self._bare, position)
        assert space is not None
        return space.end()


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Replace each match of the pattern's first group with spaces, keeping line breaks."""
    return pattern.sub(lambda match: re.sub(r"[^\r\n]", " ", match[1]) if match[1] else match[0], text)
