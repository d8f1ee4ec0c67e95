"""Bringing in a host's past history, a step at a time. The caller holds the position, so it can stop at any step."""

import asyncio
import os
import time
from pathlib import Path

from msgspec import Struct

from lored.hosts.history.turns import Bookmark, History, files_below
from lored.model.errors import LoreError, NotFound
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower

_STEP_SECONDS = 2.0


class Position(Struct, frozen=True):
    # In hexadecimal, since a path need not be UTF-8.
    path: str
    bookmark: Bookmark


class Step(Struct, kw_only=True):
    """What one call has done."""

    next: Position | None = None
    transcripts: int
    total_bytes: int
    done_bytes: int = 0
    imported: int = 0
    unchanged: int = 0
    left_out: int = 0
    skipped: int = 0
    errors: list[str] = []


async def import_step(
    follower: Follower, archive: Archive, history: History, within: Path | None, at: Position | None, *, dry_run: bool
) -> Step:
    """Always reads from the start, whatever the watcher has read: a turn that is here already adds nothing."""
    sizes = await asyncio.to_thread(_transcripts, history, within)
    step = Step(transcripts=len(sizes), total_bytes=sum(sizes.values()))
    deadline = time.monotonic() + _STEP_SECONDS
    for name, size in sizes.items() if not dry_run else ():
        path, progress = Path(os.fsdecode(bytes.fromhex(name))), 0.0
        bookmark = (
            None if at and name < at.path else at.bookmark if at and name == at.path else Bookmark(to_the_end=True)
        )
        while bookmark and time.monotonic() < deadline:
            try:
                report = await follower.read(history, path, bookmark, "import")
            except LoreError as error:
                step.errors.append(f"{path}: {error}.")
                bookmark = None
                break
            for count in ("imported", "unchanged", "left_out", "skipped"):
                setattr(step, count, getattr(step, count) + getattr(report, count))
            bookmark, progress = report.bookmark if report.more else None, report.progress
        step.done_bytes += int(size * progress) if bookmark else size
        if bookmark:
            step.next = Position(name, bookmark)
            break
    await archive.commit()
    return step


def _transcripts(history: History, within: Path | None) -> dict[str, int]:
    if within is None:
        paths = history.past_transcripts()
    elif within.is_dir():
        # A host's own folder holds other files of the same kind, such as a list of all prompts.
        own = list(type(history)(within).past_transcripts()) if history.host != "cursor" else []
        paths = iter(own or filter(history.is_transcript, files_below(within)))
    elif history.stamp(within):
        paths = iter([within])
    else:
        raise NotFound(f"There is no file or folder {within}. Give a transcript, or a folder that holds some.")
    return dict(sorted((bytes(path).hex(), stamp[0]) for path in paths if (stamp := history.stamp(path))))
