"""Looking up a ref in git's reftable format, which `git init --ref-format=reftable` uses in place of files.

The format is described in git's `Documentation/technical/reftable.adoc`. A repository has a stack of tables, each
never changed once written. A table starts with its ref blocks, whose records are sorted by name.
"""

import functools
from collections.abc import Iterator
from pathlib import Path

# A record's value type is how many object ids follow, so 0 for a deleted ref. A higher type is a symbolic ref.
_MOST_IDS = 2


def look_up(git_dir: str, name: str) -> str:
    """Return a ref's value as a loose ref file would hold it: an id, or `ref: NAME`. Empty if there is no such ref."""
    folder = Path(git_dir, "reftable")
    # Git may merge the tables, and delete them, after their list has been read.
    for _ in range(3):
        try:
            tables = (folder / "tables.list").read_text(encoding="ascii").split()
            values = (_value_in(folder / table, name) for table in reversed(tables))
            return next((value for value in values if value is not None), "")
        except FileNotFoundError:
            continue
        except (IndexError, ValueError):  # A table is damaged.
            break
    return ""


@functools.lru_cache(maxsize=256)
def _value_in(table: Path, name: str) -> str | None:
    """Return a ref's value in one table: None if the table lacks the ref, and empty if it marks the ref as deleted."""
    wanted = name.encode(errors="surrogateescape")
    for ref_name, value in _refs_in(table.read_bytes() if table.is_file() else b""):
        if ref_name >= wanted:
            return value if ref_name == wanted else None
    return None


def _refs_in(data: bytes) -> Iterator[tuple[bytes, str]]:
    if not data.startswith(b"REFT"):
        raise FileNotFoundError
    header_bytes = 24 if data[4] == 1 else 28
    id_bytes = 32 if data[24:header_bytes] == b"s256" else 20
    # The first block's length counts the table's header too.
    block_start, at = 0, header_bytes
    while data[at : at + 1] == b"r":
        block_end = block_start + int.from_bytes(data[at + 1 : at + 4])
        restarts = int.from_bytes(data[block_end - 2 : block_end])
        yield from _records_in(data[at + 4 : block_end - 2 - 3 * restarts], id_bytes)
        # Zeros may pad a block up to the next.
        at = max(block_end, at + 4)
        while data[at] == 0:
            at += 1
        block_start = at


def _records_in(block: bytes, id_bytes: int) -> Iterator[tuple[bytes, str]]:
    """Yield a block's names and values. A name is stored as the length shared with the previous one, and the rest."""
    at, name = 0, b""
    while at < len(block):
        shared, at = _varint(block, at)
        length_and_type, at = _varint(block, at)
        length, value_type = divmod(length_and_type, 8)
        name = name[:shared] + block[at : at + length]
        _update_index, at = _varint(block, at + length)
        if value_type <= _MOST_IDS:
            yield name, block[at : at + id_bytes].hex() if value_type else ""
            at += value_type * id_bytes
        else:
            length, at = _varint(block, at)
            yield name, f"ref: {block[at : at + length].decode(errors='surrogateescape')}"
            at += length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Decode one of git's variable-length integers, and return it with the offset after it."""
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
