"""Hooks' reports of whether Lore is on in a session. Where a host has hooks, no session is recorded without one."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lored.hosts.events import StartKind
from lored.hosts.history.turns import Bookmark
from lored.model.limits import is_path
from lored.system.config.layers import load_config
from lored.system.config.workdirs import workdir_of
from lored.system.home import Home
from lored.system.trust import Trust
from lored.transcripts.bookmarks import Bookmarks

_MOST_AWAITED = 64
# A host dates a prompt a moment before it runs the prompt's hook.
_BEFORE_THE_HOOK_SECONDS = 2.0


class SessionSign(NamedTuple):
    """That a hook has run in a session."""

    host: str
    session: str
    cwd: str | None
    time: float
    # For a session's start, how it began, as `Event.began` has it.
    began: StartKind | None


class Reports:
    def __init__(self, home: Home, trust: Trust, bookmarks: Bookmarks) -> None:
        self._home, self._trust, self._bookmarks = home, trust, bookmarks
        self._started = time.time()
        # A host may write a session's first turn before its first hook has arrived. For each such session, this is
        # the transcript and how far that had been read.
        self._awaited: dict[tuple[str, str], tuple[Path, Bookmark]] = {}

    def note(self, sign: SessionSign, facts: Mapping[str, str]) -> bool:
        """Returns whether the session is on. A later change of the settings is noticed when its turns are read."""
        if self._bookmarks.reported_on_since(sign.host, sign.session) is not None:
            return True
        if not (sign.cwd and os.path.isabs(sign.cwd) and is_path(sign.cwd)):
            return False
        workdir = workdir_of(sign.cwd)
        settings = load_config(
            self._home, self._trust, workdir, facts.get("LORE_MODE"), facts.get("LORE_DENY")
        ).settings
        was_off = self._bookmarks.was_reported(sign.host, sign.session)
        if settings.mode == "off" or not settings.sessions.record:
            if not was_off:
                self._bookmarks.set_report(sign.host, sign.session, None)
                self._bookmarks.note_left_out([] if facts.get("LORE_MODE") == "off" else [sign.cwd])
            return False
        # A folder that has been deleted since the hook ran has taken its settings along.
        if not (os.path.isdir(sign.cwd) or workdir.denied):
            return False
        self._bookmarks.note_recorded(sign.session, [sign.cwd])
        self._bookmarks.set_report(sign.host, sign.session, sign.time if was_off else self._known_to_be_on_since(sign))
        return True

    def _known_to_be_on_since(self, sign: SessionSign) -> float:
        if sign.began == "afresh":
            return 0.0
        if sign.began == "resumed":
            return sign.time
        # Its start was never heard of. A hook that said "off" since this daemon began would have been.
        return min(self._started, sign.time - _BEFORE_THE_HOOK_SECONDS)

    def await_report(self, host: str, session: str, transcript: Path, before: Bookmark) -> None:
        """A session's turns have been passed over, from this bookmark on."""
        if not self._bookmarks.was_reported(host, session):
            self._awaited.setdefault((host, session), (transcript, before))
            if len(self._awaited) > _MOST_AWAITED:
                del self._awaited[next(iter(self._awaited))]

    def arrived(self) -> list[tuple[Path, Bookmark]]:
        """The transcripts to read again, now that their sessions have been reported, and from where."""
        reported = [key for key in self._awaited if self._bookmarks.was_reported(*key)]
        return [self._awaited.pop(key) for key in reported]

    def awaited_in(self, host: str, session: str) -> Path | None:
        awaited = self._awaited.get((host, session))
        return awaited[0] if awaited else None
