"""Journal entries, and how each is written as one line. `docs/store-format.md` is the specification."""

import hashlib
import re
import zlib
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from lored.model.caller import Provenance

FORMAT = 1

STUB = "stub"
PURGE = "purge"
UNDO = "undo"
# The type that the index gives to an entry that failed the screen, of which it keeps only the envelope.
WITHHELD = "withheld"

# The entry's scope has more parts than an owner and a name.
LONG_SCOPES = "long scopes"
# The entry's record is that of a namesake: a second repository with the same scope.
NAMESAKES = "namesakes"
# A team's memory takes the place of the entry's own.
HAND_OVER = "hand-over"
# The entry has an HTML comment, which the first release took for hidden text.
COMMENTS = "comments"
# The names in an entry's `needs` that this version understands. `model/needs.py` says which an entry lists.
FEATURES = frozenset({LONG_SCOPES, NAMESAKES, HAND_OVER, COMMENTS, UNDO})

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SUM = re.compile(rb',"sum":"([0-9a-f]{8})"}')
_SUM_BYTES = len(b',"sum":"00000000"}')

Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{16,64}\Z")]


class Envelope(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields that every format version has. From these, an older Lore can tell which record it must withhold."""

    v: Annotated[int, Meta(ge=1)]
    id: Id
    clock: Annotated[int, Meta(ge=0)]
    record: Id
    parents: tuple[Id, ...] = ()


class Entry(Envelope, frozen=True, kw_only=True, omit_defaults=True):
    type: str
    time: Annotated[datetime, Meta(tz=True)] | None = None
    caller: Provenance | None = None
    needs: tuple[str, ...] = ()
    # The version of the secret patterns that the entry's writer applied.
    screen: int | None = None
    body: dict[str, Any] = {}

    @property
    def missing_features(self) -> list[str]:
        return [feature for feature in self.needs if feature not in FEATURES]


class DamagedLine(ValueError):
    pass


def order(entry: Entry) -> tuple[int, str]:
    # Order by `clock` and not by `time`, since a device's date can be wrong. The id breaks ties alike on all devices.
    return entry.clock, entry.id


def next_clock(now: datetime, after: int) -> int:
    """Return a hybrid logical clock value: the wall time in microseconds, but always greater than `after`."""
    return max((now - _EPOCH) // timedelta(microseconds=1), after + 1)


def derive_id(*parts: str, digits: int = 32) -> str:
    """Hash `parts` into an id that is the same on every device."""
    return hashlib.sha256(b"".join([b"%d:%b" % (len(raw), raw) for raw in map(str.encode, parts)])).hexdigest()[:digits]


def stub_of(entry: Entry) -> Entry:
    """Return the stub that replaces a purged entry. It keeps the entry's place in the history, and no content."""
    return Entry(v=FORMAT, id=entry.id, clock=entry.clock, record=entry.record, parents=entry.parents, type=STUB)


def to_line(entry: Entry) -> bytes:
    head = msgspec.json.encode(entry)[:-1]
    return b'%b,"sum":"%08x"}\n' % (head, zlib.crc32(head))


def from_line(line: bytes) -> Entry:
    # An editor or git may have added a BOM or a carriage return.
    line = line.removeprefix(b"\xef\xbb\xbf").strip()
    stated = _SUM.fullmatch(line[-_SUM_BYTES:])
    if stated is None:
        raise DamagedLine("it is cut short or is not an entry")
    if int(stated[1], 16) != zlib.crc32(line[:-_SUM_BYTES]):
        raise DamagedLine("its checksum does not match")
    try:
        envelope = msgspec.json.decode(line, type=Envelope)
        if envelope.v > FORMAT:
            return Entry(**msgspec.structs.asdict(envelope), type="unknown", needs=(f"format {envelope.v}",))
        return msgspec.json.decode(line, type=Entry)
    except (ValueError, RecursionError):
        raise DamagedLine("its envelope is malformed") from None
