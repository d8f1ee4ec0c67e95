"""A segment's lines as a set: how two copies of one combine, and what a purge leaves of it."""

import re
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from lored.model.entries import STUB, DamagedLine, Entry, from_line, stub_of, to_line
from lored.model.merge import prefer

_STUB = b'"type":"%b"' % STUB.encode()
_RECORD = re.compile(rb'"record":\s*"([0-9a-f]+)"')


class _Line(NamedTuple):
    entry: Entry
    # Kept as they are: a later format may have fields that this one does not read.
    data: bytes


def _lines(segment: bytes) -> Iterator[_Line]:
    for line in segment.split(b"\n"):
        try:
            yield _Line(from_line(line), line.removeprefix(b"\xef\xbb\xbf").strip() + b"\n")
        except DamagedLine:
            continue


def entries_in(segment: bytes) -> Iterator[Entry]:
    return (line.entry for line in _lines(segment))


def union(*copies: bytes) -> bytes:
    """Each entry once, in the order of the first copy that has it. Half a line or a conflict marker is left out."""
    kept: dict[tuple[str, str], _Line] = {}
    for line in (line for copy in copies for line in _lines(copy)):
        held = kept.get(key := (line.entry.record, line.entry.id))
        if held is None or prefer(held.entry, line.entry) is not held.entry:
            kept[key] = line
    return b"".join(line.data for line in kept.values())


def gains(ours: bytes, theirs: bytes) -> bool:
    """Whether the other copy has an entry, or a stub, that ours lacks."""
    return union(ours, theirs) != union(ours)


def stubs_in(segment: bytes) -> set[str]:
    return {entry.id for entry in entries_in(segment) if entry.type == STUB} if _STUB in segment else set()


def has_residue(theirs: bytes, ours: bytes) -> bool:
    """Whether the other copy still has, whole, an entry that is a stub in ours."""
    stubs = stubs_in(ours)
    return bool(stubs) and any(entry.id in stubs and entry.type != STUB for entry in entries_in(theirs))


def scrubbed(segment: bytes, purged: Mapping[str, Set[str]], *, stubs: bool = True) -> bytes:
    """With stubs, or nothing, for the entries named by record. A damaged line of one of those records goes too."""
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
