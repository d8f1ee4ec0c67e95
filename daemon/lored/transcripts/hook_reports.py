"""Hooks' reports of whether Lore is on in a session. If a host has hooks, only reported sessions are recorded."""

import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lored.hosts.events import StartKind
from lored.hosts.history.turns import Bookmark
from lored.model.decoding import decode_json
from lored.model.errors import LoreError
from lored.model.limits import is_path
from lored.runtime.runtime import Runtime
from lored.system.config.layers import load_config
from lored.system.config.workdirs import workdir_of
from lored.transcripts.bookmarks import Bookmarks

log = logging.getLogger(__name__)

_MAX_AWAITED = 64
# A prompt's time in the transcript is a moment earlier than its hook, so allow this much.
BEFORE_THE_HOOK_SECONDS = 2.0


class HookReport(NamedTuple):
    """A report that a hook has run in a session."""

    host: str
    session: str
    cwd: str | None
    time: float
    # For a session's start, how it began, as `Event.began` has it.
    began: StartKind | None


class Pointer(Struct, frozen=True):
    """A report that a hook has left in the spool, a folder on the disk, while the daemon was down."""

    host: str
    # The `Lore-Caller` header that the hook would have sent.
    caller: str
    session: str
    transcript: str | None = None
    cwd: str | None = None
    source: str | None = None
    time: float = 0.0
    # Which of `spool.HOST_FIELDS` the hook's payload had.
    fields: tuple[str, ...] = ()


class Reports:
    def __init__(self, runtime: Runtime, bookmarks: Bookmarks) -> None:
        self._runtime = runtime
        self._bookmarks = bookmarks
        self._started = time.time()
        # A host may write a session's first turn before its first hook has arrived. For each such session, this is
        # the transcript and how far that had been read.
        self._awaited: dict[tuple[str, str], tuple[Path, Bookmark]] = {}

    def note(self, report: HookReport, facts: Mapping[str, str]) -> bool:
        """Record and return whether Lore is on in a session. If it is turned off later, `Placer` notices."""
        if self._bookmarks.reported_on_since(report.host, report.session) is not None:
            return True
        if not (report.cwd and os.path.isabs(report.cwd) and is_path(report.cwd)):
            return False
        workdir = workdir_of(report.cwd)
        mode = facts.get("LORE_MODE")
        settings = load_config(self._runtime.home, self._runtime.trust, workdir, mode, facts.get("LORE_DENY")).settings
        was_off = self._bookmarks.was_reported(report.host, report.session)
        if settings.mode == "off" or not settings.sessions.record:
            if not was_off:
                self._bookmarks.set_report(report.host, report.session, None)
                self._bookmarks.note_left_out([] if mode == "off" else [report.cwd])
            return False
        # If the folder has been deleted since the hook ran, so have its settings, which may have turned Lore off.
        if not (os.path.isdir(report.cwd) or workdir.denied):
            return False
        self._bookmarks.note_recorded(report.session, [report.cwd])
        on_since = report.time if was_off else self._known_to_be_on_since(report)
        self._bookmarks.set_report(report.host, report.session, on_since)
        return True

    def _known_to_be_on_since(self, report: HookReport) -> float:
        if report.began == "afresh":
            return 0.0
        if report.began == "resumed":
            return report.time
        # The session's start was missed. But had any hook said "off" since this daemon began, that would be on record.
        return min(self._started, report.time - BEFORE_THE_HOOK_SECONDS)

    def await_report(self, host: str, session: str, transcript: Path, before: Bookmark) -> None:
        """Remember that a session's turns were skipped from this bookmark on, in case its report is only late."""
        if not self._bookmarks.was_reported(host, session):
            self._awaited.setdefault((host, session), (transcript, before))
            if len(self._awaited) > _MAX_AWAITED:
                del self._awaited[next(iter(self._awaited))]

    def arrived(self) -> list[tuple[Path, Bookmark]]:
        """The transcripts to read again, now that their sessions have been reported, and from where."""
        reported = [key for key in self._awaited if self._bookmarks.was_reported(*key)]
        return [self._awaited.pop(key) for key in reported]

    def awaited_transcript(self, host: str, session: str) -> Path | None:
        awaited = self._awaited.get((host, session))
        return awaited[0] if awaited else None


async def drain_spool(folder: Path, take: Callable[[Pointer], Awaitable[None]]) -> None:
    # Reports of a session's start go first, since they say whether the session is new or resumed.
    for path in sorted(folder.glob("*.json"), key=lambda path: not path.stem.endswith("-start")):
        try:
            await take(msgspec.convert(decode_json(path.read_bytes()), Pointer))
        except FileNotFoundError:  # Another job has just taken it.
            continue
        except (LoreError, msgspec.ValidationError, PermissionError, IsADirectoryError) as error:
            log.warning("The pointer %s is dropped: %s", path.name, error)
        with contextlib.suppress(OSError):
            path.unlink()
