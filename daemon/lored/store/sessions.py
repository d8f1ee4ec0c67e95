"""The sessions in the `device` store: a file of passages for each, which may be deleted at any time."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from lore_client import files
from lored.model.entries import FORMAT
from lored.model.passages import Passage
from lored.model.stores import DEVICE
from lored.system import native

_DECODER = msgspec.json.Decoder(Passage)


class SessionFiles:
    def __init__(self, stores: Path) -> None:
        self.folder = stores / DEVICE / "sessions"

    def stamps(self) -> dict[str, tuple[int, int]]:
        """Return each file's size and modification time, by its name."""
        stamps = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(self.folder) as listing:
            for item in listing:
                with contextlib.suppress(FileNotFoundError):
                    if item.name.endswith(".jsonl") and item.is_file():
                        stamps[item.name] = (item.stat().st_size, item.stat().st_mtime_ns)
        return stamps

    def append(self, name: str, passages: Sequence[Passage]) -> None:
        """Append passages to a session's file, and return once they are on the disk."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            # If a crash has cut the last line short, end it first, so that the next line stays readable.
            separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.seek(size)
            file.write(separator + msgspec.json.Encoder().encode_lines(passages))
            file.flush()
            native.flush(file.fileno())
        if not size:
            for folder in (self.folder, *self.folder.parents[:2]):
                native.flush_folder(folder)

    def read(self, name: str) -> Iterator[Passage | None]:
        """Yield a session's passages, with None for each line that is damaged or of a later format."""
        with (self.folder / name).open("rb") as file:
            for line in filter(bytes.strip, file):
                try:
                    passage = _DECODER.decode(line.removeprefix(b"\xef\xbb\xbf"))
                    yield passage if passage.v <= FORMAT else None
                except (msgspec.DecodeError, UnicodeDecodeError):
                    yield None

    def purge(self, name: str) -> None:
        """Delete a session, leaving an empty marker file so that it is never recorded again."""
        files.replace(self.folder / f"{name}.purged", b"")
        self.delete(name)

    def is_purged(self, name: str) -> bool:
        return (self.folder / f"{name}.purged").exists()

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
