"""Recording what one task writes to journals and files, so that it can be undone."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from lored.model.entries import Entry


@dataclass
class Recording:
    # Each entry that was added, with its store.
    entries: list[tuple[str, Entry]] = field(default_factory=list)
    # What each changed file held before. None if it did not exist.
    files: dict[Path, bytes | None] = field(default_factory=dict)


current_recording: ContextVar[Recording | None] = ContextVar("recording", default=None)


@contextlib.contextmanager
def record_writes() -> Iterator[Recording]:
    """Record the writes of the calling task. Those of other calls, made at the same time, are not included."""
    recording = Recording()
    token = current_recording.set(recording)
    try:
        yield recording
    finally:
        current_recording.reset(token)


def note_file(path: Path) -> None:
    """Call this before changing or deleting a file."""
    if (recording := current_recording.get()) and path not in recording.files:
        recording.files[path] = content_of(path)


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
