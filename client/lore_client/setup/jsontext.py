"""Changing a JSON document in place, so that every byte outside the change stays as its owner wrote it.

Parsing and dumping would reorder, re-indent and re-spell the whole file, and uninstalling could not give it back.
"""

import json
import re
from typing import Any, NamedTuple

Path = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
# One that is never closed takes the rest, or each later quote would be read to the end again. Likewise a comment.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*[\]}}])")
_END_OF_LINE = re.compile(r"[ \t,]*[\r\n]")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str | int
    start: int
    value_start: int
    end: int


class JsonText:
    def __init__(self, text: str, *, comments: bool = False) -> None:
        """Raises ValueError unless the text is JSON or, with `comments`, JSON with comments and trailing commas."""
        self._comments = comments
        self._load(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r"\n([ \t]+)\S", self._bare)
        # A document on one line stays on one line, unless it is empty.
        self._indent = indent[1] if indent else "  " if not self._value else None

    def _load(self, text: str) -> None:
        self.text = text
        # The same text with spaces for its comments, and then for its trailing commas. Positions agree in all three.
        self._uncommented = _blank(_COMMENT, text) if self._comments else text
        self._bare = _blank(_TRAILING_COMMA, self._uncommented) if self._comments else text
        try:
            self._value = json.loads(self._bare)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def get(self, *path: str | int) -> Any:
        value = self._value
        for step in path:
            if isinstance(step, str):
                value = value.get(step) if isinstance(value, dict) else None
            else:
                value = value[step] if isinstance(value, list) and step < len(value) else None
        return value

    def set(self, path: Path, value: object) -> None:
        """Replace a member, or add it at the end of its object or list, which must exist."""
        opening = self._start_of(path[:-1])
        members, closing = self._members(opening)
        if member := self._named(members, path[-1]):
            self._splice((member.value_start, member.end, self._dump(value, self._margin(member.start))))
            return
        label = f"{json.dumps(path[-1], ensure_ascii=False)}: " if isinstance(path[-1], str) else ""
        if members:
            last = members[-1]
            if "\n" not in self._bare[opening : members[0].start]:
                added = f" {label}{self._dump(value, None)}"
                comma = self._uncommented.find(",", last.end, closing)
                self._splice((comma + 1, comma + 1, f"{added},") if comma >= 0 else (last.end, last.end, f",{added}"))
                return
            margin = self._margin(members[0].start)
            added = f"{self._newline}{margin}{label}{self._dump(value, margin)}"
            # After the last member's own comment, if it has one.
            end = last.end + len(self.text[last.end : closing].rstrip())
            if "," in self._uncommented[last.end : closing]:
                self._splice((end, end, added + ","))
            else:
                self._splice((last.end, last.end, ","), (end, end, added))
            return
        end = opening + 1 + len(self.text[opening + 1 : closing].rstrip())
        if self._indent is None and end == opening + 1:
            self._splice((end, closing, label + self._dump(value, None)))
            return
        outer = self._margin(opening)
        margin = outer + (self._indent or "  ")
        added = f"{self._newline}{margin}{label}{self._dump(value, margin)}"
        self._splice((end, closing, added + (self._newline + outer if end == opening + 1 else self.text[end:closing])))

    def remove(self, path: Path) -> None:
        """Take out a member with its comma and the space before it. Comments stay."""
        opening = self._start_of(path[:-1])
        members, closing = self._members(opening)
        member = self._named(members, path[-1])
        assert member is not None
        position = members.index(member)
        start = len(self.text[: member.start].rstrip())
        following = members[position + 1].start if member is not members[-1] else closing
        if self._ends_in_line_comment(start) and not _END_OF_LINE.match(self.text, member.end):
            start = member.start  # Or what follows would end up inside the comment before it.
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

    def inside(self, path: Path) -> str:
        """The text between the brackets of an object or list."""
        opening = self._start_of(path)
        return self.text[opening + 1 : self._members(opening)[1]]

    def fill(self, path: Path, space: str) -> None:
        """Put white space into an object or list that holds nothing at all."""
        if not self.inside(path):
            self._splice((start := self._start_of(path) + 1, start, space))

    def _splice(self, *replacements: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(replacements):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _dump(self, value: object, margin: str | None) -> str:
        if margin is None or self._indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._indent).replace("\n", self._newline + margin)

    def _margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _start_of(self, path: Path) -> int:
        position = self._skip(0)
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
        """The members of the object or list that opens here, and where it closes."""
        members: list[_Member] = []
        position = self._skip(opening + 1)
        while self._bare[position] not in "]}":
            start = position
            name: str | int = len(members)
            if self._bare[opening] == "{":
                name, position = _DECODER.raw_decode(self._bare, position)
                position = self._skip(self._skip(position) + 1)
            end = _DECODER.raw_decode(self._bare, position)[1]
            members.append(_Member(name, start, position, end))
            position = self._skip(end)
            if self._bare[position] == ",":
                position = self._skip(position + 1)
        return members, position

    def _skip(self, position: int) -> int:
        space = _SPACE.match(self._bare, position)
        assert space is not None
        return space.end()


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0], text)
