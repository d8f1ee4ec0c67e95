"""Changing a JSON document in place, so that every byte outside the change stays as its owner wrote it.

Parsing and dumping would reorder, re-indent and re-spell the whole file, and uninstalling could not give it back.
"""

import json
import re
from typing import Any, NamedTuple

Path = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str | int
    start: int
    value_start: int
    end: int


class JsonText:
    def __init__(self, text: str) -> None:
        """Raises ValueError unless the text is JSON."""
        self.text = text
        self._value = json.loads(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r"\n([ \t]+)\S", text)
        # A document on one line stays on one line, unless it is empty.
        self._indent = indent[1] if indent else "  " if not self._value else None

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
            self._splice(member.value_start, member.end, self._dump(value, self._margin(member.start)))
            return
        label = f"{json.dumps(path[-1], ensure_ascii=False)}: " if isinstance(path[-1], str) else ""
        if members:
            gap = self.text[opening + 1 : members[0].start]
            margin = self._margin(members[0].start) if "\n" in gap else None
            self._splice(members[-1].end, members[-1].end, f",{gap or ' '}{label}{self._dump(value, margin)}")
        elif self._indent is None:
            self._splice(opening + 1, closing, label + self._dump(value, None))
        else:
            outer = self._margin(opening)
            inner = f"{self._newline}{outer}{self._indent}{label}{self._dump(value, outer + self._indent)}"
            self._splice(opening + 1, closing, inner + self._newline + outer)

    def remove(self, path: Path) -> None:
        opening = self._start_of(path[:-1])
        members, closing = self._members(opening)
        member = self._named(members, path[-1])
        assert member is not None
        position = members.index(member)
        if len(members) == 1:
            self._splice(opening + 1, closing, "")
        elif position:
            self._splice(members[position - 1].end, member.end, "")
        else:
            self._splice(member.start, members[1].start, "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]
        self._value = json.loads(self.text)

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
        while self.text[position] not in "]}":
            start = position
            name: str | int = len(members)
            if self.text[opening] == "{":
                name, position = _DECODER.raw_decode(self.text, position)
                position = self._skip(self._skip(position) + 1)
            end = _DECODER.raw_decode(self.text, position)[1]
            members.append(_Member(name, start, position, end))
            position = self._skip(end)
            if self.text[position] == ",":
                position = self._skip(position + 1)
        return members, position

    def _skip(self, position: int) -> int:
        space = _SPACE.match(self.text, position)
        assert space is not None
        return space.end()
