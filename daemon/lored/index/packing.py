"""Encoding objects for SQLite as JSON plus a checksum, because SQLite does not notice a changed byte in a value."""

import zlib
from typing import Generic, TypeVar

import msgspec

from lored.index.database import IndexUnusable
from lored.model.entries import Entry
from lored.model.graph.claims import Evidence
from lored.model.memories import Memory
from lored.model.passages import Passage

T = TypeVar("T")


class Packing(Generic[T]):
    def __init__(self, shape: type[T]) -> None:
        self._decoder = msgspec.json.Decoder(shape)

    def pack(self, value: T) -> bytes:
        data = msgspec.json.encode(value)
        return data + zlib.crc32(data).to_bytes(4)

    def unpack(self, packed: bytes) -> T:
        if not isinstance(packed, bytes) or zlib.crc32(packed[:-4]).to_bytes(4) != packed[-4:]:
            raise IndexUnusable("one of its rows is damaged")
        return self._decoder.decode(packed[:-4])


ENTRIES = Packing(Entry)
MEMORIES = Packing(Memory)
PASSAGES = Packing(Passage)
EVIDENCE = Packing(Evidence)
