"""The base class for hosts whose transcripts are JSON Lines: it reads the rows that follow a bookmark."""

import codecs
import itertools
import os
import sys
import time
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from msgspec.structs import replace

from lored.hosts.history.parsing import NOT_UNDERSTOOD, decode_row, parse_time
from lored.hosts.history.turns import Act, Batch, Bookmark, HostHistory, Turn, Visit, spoken_turns, stamp_of

# Longer rows are skipped. They hold a pasted image or a tool's output.
_ROW_BYTES = 32 << 20
_CHECKED_BYTES = 256
_OPENING_ROWS = 100


class TranscriptRow(NamedTuple):
    fields: dict[str, Any]
    path: Path
    # The row's offset and the file's modification time stand in for an id or a time that the row lacks.
    offset: int
    modified: datetime
    # The bookmark's `context`, which a subclass's `turn_in` updates in place.
    context: dict[str, str]

    @property
    def time(self) -> datetime:
        return parse_time(self.fields.get("timestamp"), self.modified)


class LinesHistory(HostHistory):
    has_times = True

    def turn_in(self, row: TranscriptRow) -> Turn | None:
        """Return the row's turn, or None if it has none. Raise one of `NOT_UNDERSTOOD` for an unknown kind of row."""
        raise NotImplementedError

    def acts_in(self, row: TranscriptRow) -> list[Act]:
        """Return the row's commands and edits. This is called after `turn_in`, and may raise the same errors."""
        raise NotImplementedError

    def visits_in(self, row: TranscriptRow) -> list[Visit]:
        """Return the paths of the row's tool calls. This is called after `turn_in`, and may raise the same errors."""
        raise NotImplementedError

    def opening_of(self, path: Path) -> Path:
        """Return the transcript whose first rows say where the session began: this one, or a subagent's parent's."""
        return path

    def is_provisional(self, line: bytes) -> bool:
        """Whether the host deletes this line when it appends more. A bookmark must not end on such a line."""
        return False

    def at_time(self, path: Path, size: int, moment: float) -> Bookmark:
        return Bookmark(until=moment, not_before=moment) if self.has_times else self.at_end(path, size, moment)

    def read(self, path: Path, bookmark: Bookmark) -> Batch:
        status = os.stat(path)
        modified = datetime.fromtimestamp(status.st_mtime, UTC)
        mark = replace(bookmark, context=dict(bookmark.context))
        batch = Batch(mark)
        with open_transcript(path) as file:
            if (start := _resume_offset(file, bookmark)) is None:
                start = 0
                mark.not_before = bookmark.until if self.has_times else 0.0
                mark.not_below = 0 if self.has_times else min(bookmark.offset, status.st_size)
            if not mark.context and (start or self.opening_of(path) != path):
                self._read_context(self.opening_of(path), mark.context, modified)
            offset = mark.offset = file.seek(start)
            characters = 0
            for line, size in _whole_lines(file, to_the_end=mark.to_the_end):
                characters += self._add_line(batch, line, path, offset, modified)
                offset += size
                if not self.is_provisional(line):
                    mark.offset = offset
                if mark.offset - start > Batch.MAX_BYTES or characters > Batch.MAX_CHARACTERS:
                    batch.more, batch.progress = True, min(offset / max(status.st_size, 1), 1.0)
                    break
            mark.check = zlib.crc32(_bytes_before(file, mark.offset))
        return batch

    def _read_context(self, path: Path, context: dict[str, str], modified: datetime) -> None:
        """Fill `context` from a transcript's first rows, discarding their turns."""
        if stamp_of(path):
            with open_transcript(path) as file:
                for line, _ in itertools.islice(_whole_lines(file), _OPENING_ROWS):
                    self._add_line(Batch(Bookmark(context=context)), line, path, 0, modified)
                    if context:
                        return

    def _add_line(self, batch: Batch, line: bytes, path: Path, offset: int, modified: datetime) -> int:
        """Add a line's turn, acts and visits to the batch. Return the length of the turn's text."""
        mark = batch.bookmark
        if not (line := line.removeprefix(codecs.BOM_UTF8).strip()):
            return 0
        try:
            row = TranscriptRow(decode_row(line), path, offset, modified, mark.context)
            turn = self.turn_in(row)
            acts = self.acts_in(row)
            batch.visits += [visit for visit in self.visits_in(row) if visit.paths]
            texts = [turn.id, turn.text, turn.where.session] if turn else []
            for where, _, deed in acts:
                texts += [where.session, deed.id, deed.command, deed.output]
            if not all(isinstance(text, str) for text in texts):
                raise TypeError("a field is not a text")
        except NOT_UNDERSTOOD:
            batch.skipped += 1
            return 0
        turns = spoken_turns(turn) if turn else []
        if not (turns or acts) or offset < mark.not_below:
            return 0
        seconds = (turns[0].time if turns else acts[0].deed.time).timestamp()
        if mark.not_before and seconds <= mark.not_before:
            return 0
        mark.until = max(mark.until, min(seconds, time.time()))
        batch.turns += turns
        batch.acts += acts
        return sum(len(turn.text) for turn in turns)


def open_transcript(path: Path) -> IO[bytes]:
    if path.suffix != ".zst":
        return path.open("rb")
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return cast(IO[bytes], zstd.open(path))


def _bytes_before(file: IO[bytes], offset: int) -> bytes:
    return file.read(offset - file.seek(max(offset - _CHECKED_BYTES, 0)))


def _resume_offset(file: IO[bytes], bookmark: Bookmark) -> int | None:
    """Return the offset of the row that the bookmark points into, or None if the file has been replaced."""
    offset = bookmark.offset
    before = _bytes_before(file, offset)
    if len(before) < min(offset, _CHECKED_BYTES) or bookmark.check not in (None, zlib.crc32(before)):
        return None
    # A bookmark that `at_end` made may point into the middle of a row, so go back to the last newline.
    while offset and b"\n" not in before:
        offset -= len(before)
        before = _bytes_before(file, offset)
    return offset - len(before.rpartition(b"\n")[2])


def _whole_lines(file: IO[bytes], *, to_the_end: bool = False) -> Iterator[tuple[bytes, int]]:
    """Yield each complete line with its size. An overlong line is replaced by `?`, and so counts as a skipped row."""
    size = 0
    while chunk := file.readline(_ROW_BYTES):
        size += len(chunk)
        if chunk.endswith(b"\n") or (to_the_end and len(chunk) < _ROW_BYTES):
            yield chunk if size == len(chunk) else b"?", size
            size = 0
        elif len(chunk) < _ROW_BYTES:
            return
