"""Operations on segments, the files of a journal: merging two copies of one, and erasing purged entries from one."""

import re
from collections.abc import Iterator, Mapping, Set

from lored.model.entries import STUB, DamagedLine, Entry, from_line, stub_of, to_line
from lored.model.merge import preferred_copy

_STUB = b'"type":"%b"' % STUB.encode()
_RECORD = re.compile(rb'"record":\s*"([0-9a-f]+)"')


def _lines(segment: bytes) -> Iterator[tuple[Entry, bytes]]:
    """Yield each entry with its original bytes, because a later format may have fields that this version drops."""
    for line in segment.split(b"\n"):
        try:
            yield from_line(line), line.removeprefix(b"\xef\xbb\xbf").strip() + b"\n"
        except DamagedLine:
            continue


def entries_in(segment: bytes) -> Iterator[Entry]:
    return (entry for entry, _ in _lines(segment))


def union(*copies: bytes) -> bytes:
    """Merge copies of a segment. Each entry stays where it first appears; torn lines and conflict markers go."""
    kept: dict[tuple[str, str], tuple[Entry, bytes]] = {}
    for entry, line in _lines(b"\n".join(copies)):
        key = (entry.record, entry.id)
        earlier, _ = kept.setdefault(key, (entry, line))
        if earlier is not entry and preferred_copy(earlier, entry) is entry:
            kept[key] = (entry, line)
    return b"".join(line for _, line in kept.values())


def has_new_entries(ours: bytes, theirs: bytes) -> bool:
    """Whether the other copy has an entry that ours lacks, or the stub of a purged one."""
    return union(ours, theirs) != union(ours)


def stubs_in(segment: bytes) -> set[str]:
    return {entry.id for entry in entries_in(segment) if entry.type == STUB} if _STUB in segment else set()


def has_purged_content(theirs: bytes, ours: bytes) -> bool:
    """Whether the other copy still has the content of an entry that is purged in ours."""
    stubs = stubs_in(ours)
    return bool(stubs) and any(entry.id in stubs and entry.type != STUB for entry in entries_in(theirs))


def erase_purged(segment: bytes, purged: Mapping[str, Set[str]], *, stubs: bool = True) -> bytes:
    """Replace `purged` entries (ids by record) with stubs, or blank them. Blank those records' damaged lines too."""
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
