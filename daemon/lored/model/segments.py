"""Operations on segments, the files of a journal: merging two copies of one, and erasing purged entries from one."""

import re
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from lored.model.entries import STUB, DamagedLine, Entry, from_line, stub_of, to_line
from lored.model.merge import preferred_copy

_STUB = b'"type":"%b"' % STUB.encode()
_RECORD = re.compile(rb'"record":\s*"([0-9a-f]+)"')


class _ParsedLine(NamedTuple):
    entry: Entry
    # The original bytes, because a later format may have fields that this version does not decode.
    data: bytes


def _lines(segment: bytes) -> Iterator[_ParsedLine]:
    for line in segment.split(b"\n"):
        try:
            yield _ParsedLine(from_line(line), line.removeprefix(b"\xef\xbb\xbf").strip() + b"\n")
        except DamagedLine:
            continue


def entries_in(segment: bytes) -> Iterator[Entry]:
    return (line.entry for line in _lines(segment))


def union(*copies: bytes) -> bytes:
    """Merge copies of a segment. Each entry stays where it first appears; torn lines and conflict markers go."""
    lines: dict[tuple[str, str], _ParsedLine] = {}
    for line in (line for copy in copies for line in _lines(copy)):
        key = (line.entry.record, line.entry.id)
        earlier = lines.get(key)
        if earlier is None or preferred_copy(earlier.entry, line.entry) is not earlier.entry:
            lines[key] = line
    return b"".join(line.data for line in lines.values())


def has_new_entries(ours: bytes, theirs: bytes) -> bool:
    """Whether the other copy has an entry, or a stub, that ours lacks."""
    return union(ours, theirs) != union(ours)


def stubs_in(segment: bytes) -> set[str]:
    return {entry.id for entry in entries_in(segment) if entry.type == STUB} if _STUB in segment else set()


def has_purged_content(theirs: bytes, ours: bytes) -> bool:
    """Whether the other copy still has the content of an entry that is purged in ours."""
    stubs = stubs_in(ours)
    return bool(stubs) and any(entry.id in stubs and entry.type != STUB for entry in entries_in(theirs))


def erase_purged(segment: bytes, purged: Mapping[str, Set[str]], *, stubs: bool = True) -> bytes:
    """Replace purged entries (ids by record) with stubs, or with nothing. Damaged lines of those records go too."""
    lines = segment.split(b"\n")
    for number, line in enumerate(lines):
        if any(record.decode() in purged for record in _RECORD.findall(line)):
            try:
                entry = from_line(line)
            except DamagedLine:
                lines[number] = b""
            else:
                if entry.id in purged.get(entry.record, ()):
                    lines[number] = to_line(stub_of(entry))[:-1] if stubs else b""
    return b"\n".join(lines)
