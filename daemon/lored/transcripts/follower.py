"""Following the hosts' transcripts and memory files as they are written."""

import asyncio
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore_client import transport
from lore_client.setup import recorded_hosts
from lore_client.setup.edits import WiringRecord
from lored.callers.identity import Callers
from lored.callers.origin import origin_of
from lored.hosts.common import start_kind_of
from lored.hosts.history import HISTORIES
from lored.hosts.history.turns import Bookmark, History, Where, files_below
from lored.index.index import Index
from lored.learning.lessons import Placing
from lored.learning.service import Learner
from lored.model.errors import LoreError, Unavailable
from lored.model.limits import is_path
from lored.model.screen import sanitize
from lored.recall.ledger import Ledger
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.wall_clock import DAY
from lored.runtime.watcher import Hints
from lored.system.config.settings import Settings
from lored.transcripts import spool
from lored.transcripts.archive import TIDYING, Archive
from lored.transcripts.bookmarks import Bookmarks
from lored.transcripts.hook_reports import Reports, SessionSign
from lored.transcripts.mirror import Mirror
from lored.transcripts.placement import Placer, Reading
from lored.transcripts.requests import BatchReport, ReadTranscript
from lored.writer.places import Places
from lored.writer.writer import Writer

_WATCHING = "Watching the hosts"
_READING = "Reading the hosts' sessions and memory files"
_COMMIT_SECONDS = 1.0
# A stamp that no file has, for a transcript with more to read.
_UNREAD = (-1, -1)
# Transcripts outside the watched folders, which only a hook can tell of.
_MOST_STRAYS = 16


class _Watched(NamedTuple):
    history: History
    since: float
    everything: bool
    reading: Reading


class Follower(Service):
    def __init__(
        self,
        runtime: Runtime,
        index: Index,
        writer: Writer,
        places: Places,
        callers: Callers,
        ledger: Ledger,
        archive: Archive,
        learner: Learner,
    ) -> None:
        self._runtime = runtime
        self._home = home = runtime.home
        self._jobs = runtime.jobs
        self._index = index
        self._callers = callers
        self._ledger = ledger
        self._archive = archive
        self._learner = learner
        self.bookmarks = Bookmarks(home.state / "bookmarks.db")
        self._placer = Placer(runtime, index, places, callers, ledger, self.bookmarks)
        self._mirror = Mirror(self.bookmarks, self._placer, index, writer, places)
        self._watched: dict[str, _Watched] = {}
        self._strays: dict[Path, str] = {}
        self._hints = Hints([home.config, recorded_hosts.record_file(str(home.path))])
        self._due: dict[Path, History] = {}
        self._stuck: dict[Path, str] = {}
        self._lock = asyncio.Lock()
        self._reports = Reports(home, runtime.trust, self.bookmarks)
        self._has_withdrawn_notes = False

    @property
    def backlog(self) -> int:
        return len(self._due) + len(self._stuck) + self._archive.is_catching_up

    @property
    def watching(self) -> dict[str, str]:
        return {host: str(watched.history.folder) for host, watched in self._watched.items()}

    @property
    def only_hooked(self) -> list[str]:
        return [host for host, watched in self._watched.items() if not watched.everything]

    async def start(self) -> None:
        # What counts as past history is settled before the daemon serves, so all that is said from then on is taken.
        await self._jobs.run(_WATCHING, self._arrange())
        drive = self._hints.drive(self._runtime.clock, self._round, lambda: self._jobs.is_failing(_READING, TIDYING))
        self._jobs.launch(_WATCHING, drive)

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and any(self._home.spool.glob("*.json")):
            self._jobs.launch("Reading the spool", self._drain_spool())

    async def settle(self, settling: Settling) -> None:
        await self.read_all()

    async def read_all(self) -> None:
        """Look at every transcript now, whether or not the watcher has reported it."""
        await self._round(True)

    async def close(self) -> None:
        self.bookmarks.close()

    def note_session(
        self, host: str, session: str | None, transcript: str | None, facts: Mapping[str, str], *, hooked: bool = True
    ) -> None:
        """What a hook knows of a session that its transcript does not say."""
        variables = {name: sanitize(facts[name]) for name in transport.LORE_VARIABLES if facts.get(name)}
        variables.pop("LORE_LABELS", None)
        if session and variables:
            self.bookmarks.add_environment(host, session, variables)
        if not hooked or host not in HISTORIES:
            return
        if host not in self._watched and host not in recorded_hosts.recorded(home := str(self._home.path)):
            recorded_hosts.record(home, [host], everything=False)
            self._hints.add(self._hints.settings)
        if transcript and (watched := self._watched.get(host)):
            history, path = watched.history, Path(transcript)
            covered = path in self._strays or any(transcript.startswith(str(folder)) for folder in history.folders())
            if not covered and path.is_absolute() and history.is_transcript(path) and is_path(transcript):
                self._strays = dict([*self._strays.items(), (path, host)][-_MOST_STRAYS:])
                self._point_watcher()
                self._hints.add({path})

    def note_report(self, sign: SessionSign, facts: Mapping[str, str]) -> bool:
        """Returns whether Lore is on in the session."""
        is_on = self._reports.note(sign, facts)
        if transcript := self._reports.awaited_in(sign.host, sign.session):
            self._hints.add({transcript})
        return is_on

    async def read(self, history: History, path: Path, bookmark: Bookmark, reading: Reading) -> BatchReport:
        async def place(where: Where) -> Placing | None:
            await self._drain_spool()  # A pointer may say whether this very session is to be recorded.
            placing = await self._placer.place(history.host, where, reading)
            # A database also holds other sessions, whose turns must not be read a second time.
            if placing is None and reading == "hooked" and path not in history.databases():
                self._reports.await_report(history.host, where.session, path, bookmark)
            return placing

        request = ReadTranscript(history.host, bytes(history.folder), bytes(path), bookmark)
        report = await self._archive.take(request, place, self._placer.closed_among)
        for lessons in report.lessons:
            await self._learner.learn(lessons)
        return report

    async def _drain_spool(self) -> None:
        await spool.drain(self._home.spool, self._take_pointer)

    async def _take_pointer(self, pointer: spool.Pointer) -> None:
        """Note a session as its hook would have, unless Lore was off where it ran."""
        origin = origin_of({"Lore-Caller": pointer.caller}, agent=True, host=pointer.host)
        hooked = origin.facts.get("LORE_MODE") != "off"
        self.note_session(pointer.host, pointer.session, pointer.transcript, origin.facts, hooked=hooked)
        began = start_kind_of(pointer.source) if pointer.source else None
        sign = SessionSign(pointer.host, pointer.session, pointer.cwd or origin.cwd, pointer.time, began)
        is_on = self.note_report(sign, origin.facts)
        caller = (await self._index.use(lambda: self._callers.identify(origin, pointer.cwd))).caller
        if is_on and caller.mode != "off":
            self._ledger.note_session(replace(caller, session=pointer.session), pointer.transcript)

    async def _round(self, everything: bool) -> None:
        async with self._lock:
            names = {path.name for path in self._hints.paths if self._archive.files.folder in (path, path.parent)}
            await self._jobs.run(_READING, self._read_changes(everything))
            if everything or names:
                await self._jobs.run(TIDYING, self._tidy(None if everything else names))

    async def _tidy(self, names: set[str] | None) -> None:
        if names is None or self._archive.files.folder.name in names or await self._archive.differs(names):
            config = self._runtime.config()
            # A setting that cannot be read may be the one that says to keep them longer.
            days = 0 if config.problems else config.settings.sessions.keep_days
            await self._archive.tidy(self._runtime.wall_clock.believed() - days * DAY if days else 0)

    async def _arrange(self) -> None:
        self._watched = await asyncio.to_thread(self._find_hosts)
        self._point_watcher()

    def _find_hosts(self) -> dict[str, _Watched]:
        watched, recorded = {}, recorded_hosts.recorded(str(self._home.path))
        wirings = WiringRecord(str(self._home.path)).answers.values()
        hooked = {
            wiring["host"]
            for wiring in wirings
            if wiring["wired"] and not wiring["project"] and wiring["hooks"] != "none"
        }
        for host, kind in HISTORIES.items():
            if host not in recorded:
                self.bookmarks.end_watching(host)
                continue
            history = kind(Path(recorded[host].folder))
            if (since := self.bookmarks.watched_since(host, history.folder)) is None:
                since = time.time()
                for path in _files_of(history.folders() + history.databases()):
                    if history.is_transcript(path) and (stamp := history.stamp(path)):
                        self.bookmarks.set_bookmark(path, stamp, history.at_end(path, stamp[0], since))
                self.bookmarks.begin_watching(host, history.folder, since)
            reading: Reading = "watched" if recorded[host].everything and host not in hooked else "hooked"
            # Watching may have begun under a wrong date.
            watched[host] = _Watched(history, min(since, time.time()), recorded[host].everything, reading)
        return watched

    def _point_watcher(self) -> None:
        histories = [watched.history for watched in self._watched.values()]
        databases = [path for history in histories for path in history.databases()]
        self._runtime.watcher.follow(
            self._hints,
            [self._archive.files.folder, *(folder for history in histories for folder in history.folders())],
            [*self._hints.settings, *self._strays, *databases, *(Path(f"{path}-wal") for path in databases)],
        )

    async def _read_changes(self, everything: bool) -> None:
        hints = self._hints.take()
        if everything:
            await self._jobs.run(_WATCHING, self._arrange())
            self._stuck.clear()
        for path, bookmark in self._reports.arrived():
            self.bookmarks.set_bookmark(path, _UNREAD, bookmark)
            hints.add(path)
        self._due = await asyncio.to_thread(self._changed, None if everything else hints)
        committed = time.monotonic()
        while self._due:
            path, history = next(iter(self._due.items()))
            more = False
            try:
                more = await self._read_some(history, path)
                self._stuck.pop(path, None)
            except (OSError, ValueError, LoreError) as error:
                if history.stamp(path):
                    self._stuck[path] = getattr(error, "strerror", None) or str(error)
            # A long transcript takes turns with the others, and with those that change meanwhile.
            del self._due[path]
            self._due |= {path: history} if more else {}
            if self._due and time.monotonic() - committed > _COMMIT_SECONDS:
                await self._archive.commit()
                self._due = await asyncio.to_thread(self._changed, set(self._hints.paths)) | self._due
                committed = time.monotonic()
        await self._archive.commit()
        await self._withdraw_notes()
        if self._stuck:
            path, reason = next(iter(self._stuck.items()))
            others = f" The same goes for {len(self._stuck) - 1} more." * (len(self._stuck) > 1)
            raise Unavailable(f"{path}: {reason}.{others} Mend that, then run `lorectl wait`.")

    async def _withdraw_notes(self) -> None:
        """Once Lore is known to be off somewhere, the mirrored notes that name no folder are taken back."""
        is_due = self._placer.leaves_anything_out()
        if is_due and not self._has_withdrawn_notes:
            for host, watched in self._watched.items():
                for path in self.bookmarks.mirrors(host).keys() - self._stuck.keys():
                    if watched.history.may_be_about_any_folder(path):
                        await self._mirror.follow(watched.history, path)
        self._has_withdrawn_notes = is_due

    async def _read_some(self, history: History, path: Path) -> bool:
        """Returns whether there is more."""
        if history.is_memory_file(path):
            await self._drain_spool()
            await self._mirror.follow(history, path)
        elif stamp := history.stamp(path):
            report = await self.read(history, path, self.bookmarks.bookmark(path), self._watched[history.host].reading)
            assert report.bookmark is not None
            # Only now that the turns are on the disk. Reading them again after a crash would add nothing.
            self.bookmarks.set_bookmark(path, _UNREAD if report.more else stamp, report.bookmark, report.skipped)
            return report.more
        return False

    def _changed(self, hints: set[Path] | None) -> dict[Path, History]:
        """The files to read, among those hinted at or among all. Blocks.

        The oldest comes first, so that a session is read before a fork of it.
        """
        due = {}
        for host, (history, since, everything, _) in self._watched.items():
            single = history.databases() + [path for path, its_host in self._strays.items() if its_host == host]
            places = history.folders() + single
            if hints is not None:
                places = [path for path in single if hints & {path, Path(f"{path}-wal")}]
                places += [hint for hint in hints if any(map(hint.is_relative_to, history.folders()))]
            mirrored = self.bookmarks.mirrors(host) if places else {}
            # One that has been deleted is below a hint, and no longer found there.
            known = [path for path in mirrored if hints is None or any(map(path.is_relative_to, places))]
            for path in {*_files_of(places), *known}:
                if history.is_memory_file(path):
                    if everything and history.stamp(path) != mirrored.get(path):
                        due[path] = history
                elif history.is_transcript(path) and history.is_live(path) and (stamp := history.stamp(path)):
                    read = self.bookmarks.transcript(path)
                    if read is None and stamp[1] / 1e9 < since - 1:
                        # Restored from a backup, or on a disk that was not mounted before.
                        self.bookmarks.set_bookmark(path, stamp, history.at_end(path, stamp[0], since))
                    elif read is None or read[0] != stamp:
                        due[path] = history
        return dict(sorted(due.items(), key=lambda pair: (pair[1].stamp(pair[0]) or (0, 0))[1]))


def _files_of(places: Iterable[Path]) -> Iterable[Path]:
    """A new folder is reported alone, without what was put into it at once."""
    for place in places:
        yield from files_below(place) if os.path.isdir(place) else [place]
