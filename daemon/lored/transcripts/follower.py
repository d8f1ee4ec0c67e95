"""Following the hosts' transcripts and memory files as they are written."""

import asyncio
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lore_client import transport
from lore_client.setup import recorded_hosts
from lore_client.setup.edits import WiringRecord
from lored.callers.identity import Callers
from lored.callers.origin import origin_of, origin_of_hook
from lored.hosts import HISTORIES
from lored.hosts.common import start_kind_of
from lored.hosts.history.turns import Bookmark, HostHistory, Where, files_below
from lored.index.index import Index
from lored.learning.lessons import Placement
from lored.learning.service import Learner
from lored.model.errors import LoreError, Unavailable
from lored.model.limits import is_path
from lored.model.screen import sanitize
from lored.recall.ledger import Ledger
from lored.runtime.following import FollowingService
from lored.runtime.runtime import Runtime
from lored.runtime.wall_clock import DAY
from lored.system.config.settings import Settings
from lored.transcripts.archive import TIDYING, Archive
from lored.transcripts.bookmarks import Bookmarks
from lored.transcripts.hook_reports import BEFORE_THE_HOOK_SECONDS, HookReport, Pointer, Reports, drain_spool
from lored.transcripts.mirror import Mirror
from lored.transcripts.placement import Placer, Reading
from lored.transcripts.requests import BatchReport, ReadTranscript
from lored.transcripts.silence import Silences
from lored.writer.places import Places
from lored.writer.writer import Writer

_WATCHING = "Watching the hosts"
_READING = "Reading the hosts' sessions and memory files"
_COMMIT_SECONDS = 1.0
# A size and time that no file has. It is saved for a transcript with more to read, so that the file looks changed.
_UNREAD = (-1, -1)
# A stray is a transcript outside the watched folders, which only a hook can tell of.
_MAX_STRAYS = 16


class _WatchedHost(NamedTuple):
    history: HostHistory
    # When watching began. What is older counts as past history, which only an import reads.
    since: float
    # False for a host that only its hooks have made known, and whose memory files are not mirrored.
    everything: bool
    reading: Reading


class Follower(FollowingService):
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
        self._home = home = runtime.home
        super().__init__(runtime, [_READING, TIDYING], [home.config, recorded_hosts.record_file(str(home.path))])
        self._index = index
        self._callers = callers
        self._ledger = ledger
        self._archive = archive
        self._learner = learner
        self.bookmarks = Bookmarks(home.state / "bookmarks.db")
        self._placer = Placer(runtime, index, places, callers, ledger, self.bookmarks)
        self._mirror = Mirror(self.bookmarks, self._placer, index, writer, places)
        self._watched: dict[str, _WatchedHost] = {}
        # For a host that is not watched yet, when its first hook ran.
        self._first_hooks: dict[str, float] = {}
        self._strays: dict[Path, str] = {}
        self._queue: dict[Path, HostHistory] = {}
        # The files that could not be read, each with the cause.
        self._failed: dict[Path, str] = {}
        self._reports = Reports(runtime, self.bookmarks)
        self._has_withdrawn_notes = False
        self.silences = Silences()

    @property
    def backlog(self) -> int:
        # A file that is being tried again is in both.
        return len(self._queue.keys() | self._failed.keys()) + (1 if self._archive.is_rebuilding else 0)

    @property
    def watching(self) -> dict[str, str]:
        return {host: str(watched.history.folder) for host, watched in self._watched.items()}

    @property
    def only_hooked(self) -> list[str]:
        return [host for host, watched in self._watched.items() if not watched.everything]

    async def start(self) -> None:
        # Mark where past history ends before the daemon serves, so that every turn from then on is recorded.
        await self._jobs.run(_WATCHING, self._update_hosts())
        await super().start()

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and any(self._home.spool.glob("*.json")):
            self._jobs.launch("Reading the spool", self._drain_spool())

    async def close(self) -> None:
        self.bookmarks.close()

    def note_session(
        self, host: str, session: str | None, transcript: str | None, facts: Mapping[str, str], *, hooked: bool = True
    ) -> None:
        """Record a session's `LORE_*` variables and, if a hook has told of it, watch its host and its transcript."""
        variables = {name: sanitize(facts[name]) for name in transport.LORE_VARIABLES if facts.get(name)}
        variables.pop("LORE_LABELS", None)
        if session and variables:
            self.bookmarks.add_environment(host, session, variables)
        if not hooked or host not in HISTORIES:
            return
        if host not in self._watched:
            if host not in recorded_hosts.recorded(str(self._home.path)):
                recorded_hosts.record(str(self._home.path), [host], everything=False)
                self._hints.add(self._hints.settings_files)
        elif transcript:
            self._watch_if_stray(self._watched[host].history, transcript)

    def _watch_if_stray(self, history: HostHistory, transcript: str) -> None:
        path = Path(transcript)
        is_watched = path in self._strays or any(transcript.startswith(str(folder)) for folder in history.folders())
        if not is_watched and path.is_absolute() and history.is_transcript(path) and is_path(transcript):
            self._strays = dict([*self._strays.items(), (path, history.host)][-_MAX_STRAYS:])
            self._update_watcher()
            self._hints.add({path})

    def note_report(self, report: HookReport, facts: Mapping[str, str]) -> bool:
        """Record a hook's report, and return whether Lore is on in its session."""
        is_on = self._reports.note(report, facts)
        if is_on and report.began:
            self._ledger.note_start(report.host, report.session, report.time)
        if is_on and report.host not in self._watched:
            self._first_hooks.setdefault(report.host, report.time)
        if transcript := self._reports.awaited_transcript(report.host, report.session):
            self._hints.add({transcript})
        return is_on

    async def read(self, history: HostHistory, path: Path, bookmark: Bookmark, reading: Reading) -> BatchReport:
        async def place(where: Where) -> Placement | None:
            await self._drain_spool()  # A report in the spool may say whether to record this session.
            placing = await self._placer.place(history.host, where, reading)
            # A database also holds other sessions, whose turns must not be read a second time.
            if placing is None and reading == "hooked" and path not in history.databases():
                self._reports.await_report(history.host, where.session, path, bookmark)
            return placing

        request = ReadTranscript(history.host, bytes(history.folder), bytes(path), bookmark)
        report = await self._archive.read_batch(request, place, self._placer.off_limits_among)
        for lessons in report.lessons:
            await self._learner.learn(lessons)
        return report

    async def _drain_spool(self) -> None:
        await drain_spool(self._home.spool, self._take_pointer)

    async def _take_pointer(self, pointer: Pointer) -> None:
        """Note a session as its hook would have, unless Lore was off where it ran."""
        origin = origin_of({"Lore-Caller": pointer.caller}, agent=True, host=pointer.host)
        origin = origin_of_hook(origin, pointer.fields, pointer.session)
        host = origin.host or pointer.host
        hooked = origin.facts.get("LORE_MODE") != "off"
        self.note_session(host, pointer.session, pointer.transcript, origin.facts, hooked=hooked)
        began = start_kind_of(pointer.source) if pointer.source else None
        report = HookReport(host, pointer.session, pointer.cwd or origin.cwd, pointer.time, began)
        is_on = self.note_report(report, origin.facts)
        caller = (await self._index.use(lambda: self._callers.identify(origin, pointer.cwd))).caller
        if is_on and caller.mode != "off":
            self._ledger.note_session(replace(caller, session=pointer.session), pointer.transcript)

    async def _scan(self, hints: set[Path] | None) -> None:
        await self._jobs.run(_READING, self._read_changes(hints))
        if hints is None:
            await self._jobs.run(TIDYING, self._tidy(None))
        elif names := {path.name for path in hints if self._archive.files.folder in (path, path.parent)}:
            await self._jobs.run(TIDYING, self._tidy(names))

    async def _tidy(self, names: set[str] | None) -> None:
        """Index and expire the sessions' files. Given `names`, skip that if only the worker has changed those files."""
        if names is None or self._archive.files.folder.name in names or await self._archive.were_edited(names):
            config = self._runtime.config()
            # Delete nothing while the config has problems, since the unreadable setting may be `keep_days`.
            days = 0 if config.problems else config.settings.sessions.keep_days
            await self._archive.tidy(self._runtime.wall_clock.believed() - days * DAY if days else 0)

    async def _update_hosts(self) -> None:
        self._watched = await asyncio.to_thread(self._find_hosts)
        self._update_watcher()

    def _find_hosts(self) -> dict[str, _WatchedHost]:
        watched = {}
        recorded = recorded_hosts.recorded(str(self._home.path))
        wirings = [wiring for wiring in WiringRecord(str(self._home.path)).answers.values() if wiring["wired"]]
        hooked = {wiring["host"] for wiring in wirings if not wiring["project"] and wiring["hooks"] != "none"}
        for host, history_type in HISTORIES.items():
            first_hook = self._first_hooks.pop(host, None)
            if host not in recorded:
                self.bookmarks.end_watching(host)
                continue
            history = history_type(Path(recorded[host].folder))
            if (since := self.bookmarks.watched_since(host, history.folder)) is None:
                since = self._begin_watching(history, first_hook)
            reading: Reading = "watched" if recorded[host].everything and host not in hooked else "hooked"
            # `since` lies in the future if the clock was wrong when watching began.
            watched[host] = _WatchedHost(history, min(since, time.time()), recorded[host].everything, reading)
        return watched

    def _begin_watching(self, history: HostHistory, first_hook: float | None) -> float:
        """Mark where a host's past history ends, and return that time. It is now, or just before the first hook."""
        since = first_hook - BEFORE_THE_HOOK_SECONDS if first_hook else time.time()
        for path in _files_of(history.folders() + history.databases()):
            if history.is_transcript(path) and (stamp := history.stamp(path)):
                if first_hook and stamp[1] / 1e9 > since:
                    self.bookmarks.set_bookmark(path, _UNREAD, history.at_time(path, stamp[0], since))
                else:
                    self.bookmarks.set_bookmark(path, stamp, history.at_end(path, stamp[0], since))
        self.bookmarks.begin_watching(history.host, history.folder, since)
        return since

    def _update_watcher(self) -> None:
        histories = [watched.history for watched in self._watched.values()]
        databases = [path for history in histories for path in history.databases()]
        self._runtime.watcher.follow(
            self._hints,
            [self._archive.files.folder, *(folder for history in histories for folder in history.folders())],
            [*self._hints.settings_files, *self._strays, *databases, *(Path(f"{path}-wal") for path in databases)],
        )

    async def _read_changes(self, hints: set[Path] | None) -> None:
        if hints is None:
            await self._jobs.run(_WATCHING, self._update_hosts())
        for path, bookmark in self._reports.arrived():
            self.bookmarks.set_bookmark(path, _UNREAD, bookmark)
            if hints is not None:
                hints = hints | {path}
        self._queue = await asyncio.to_thread(self._find_changed, hints)
        if hints is None:
            self._failed.clear()  # Those that are still there are in the queue again.
        committed_at = time.monotonic()
        while self._queue:
            path, history = next(iter(self._queue.items()))
            more = False
            try:
                more = await self._read_some(history, path)
                self._failed.pop(path, None)
            except (OSError, ValueError, LoreError) as error:
                if history.stamp(path):
                    self._failed[path] = getattr(error, "strerror", None) or str(error)
            # A long transcript goes to the back, to take turns with the others and with those that change meanwhile.
            del self._queue[path]
            if more:
                self._queue[path] = history
            if self._queue and time.monotonic() - committed_at > _COMMIT_SECONDS:
                await self._archive.commit()
                self._queue = await asyncio.to_thread(self._find_changed, set(self._hints.paths)) | self._queue
                committed_at = time.monotonic()
        await self._archive.commit()
        await self._withdraw_notes()
        if self._failed:
            path, reason = next(iter(self._failed.items()))
            others = f" The same goes for {len(self._failed) - 1} more." if len(self._failed) > 1 else ""
            raise Unavailable(f"{path}: {reason}.{others} Mend that, then run `lorectl wait`.")

    async def _withdraw_notes(self) -> None:
        """Once Lore is known to be off somewhere, the mirrored notes that name no folder are taken back."""
        is_off_somewhere = self._placer.leaves_anything_out()
        if is_off_somewhere and not self._has_withdrawn_notes:
            for host, watched in self._watched.items():
                for path in self.bookmarks.mirrors(host).keys() - self._failed.keys():
                    if watched.history.may_be_about_any_folder(path):
                        await self._mirror.follow(watched.history, path)
        self._has_withdrawn_notes = is_off_somewhere

    async def _read_some(self, history: HostHistory, path: Path) -> bool:
        """Read a memory file, or one batch of a transcript, and return whether there is more."""
        if history.is_memory_file(path):
            await self._drain_spool()
            await self._mirror.follow(history, path)
        elif stamp := history.stamp(path):
            report = await self.read(history, path, self.bookmarks.bookmark(path), self._watched[history.host].reading)
            assert report.bookmark is not None
            # The bookmark moves last. After a crash the turns are read again, which adds nothing.
            self.bookmarks.set_bookmark(path, _UNREAD if report.more else stamp, report.bookmark, report.skipped)
            self.silences.note_reading(history.host, str(path), turns=report.turns, skipped_rows=report.skipped)
            return report.more
        return False

    def _find_changed(self, hints: set[Path] | None) -> dict[Path, HostHistory]:
        """The files to read, the oldest first, so that a session is read before a fork of it. Blocks."""
        changed = {path: host.history for host in self._watched.values() for path in self._changed_in(host, hints)}
        return dict(sorted(changed.items(), key=lambda pair: (pair[1].stamp(pair[0]) or (0, 0))[1]))

    def _changed_in(self, host: _WatchedHost, hints: set[Path] | None) -> Iterator[Path]:
        history = host.history
        places = self._places_to_scan(history, hints)
        mirrored = self.bookmarks.mirrors(history.host) if places else {}
        # A memory file that has been deleted is missing from the listing, but has to be noticed.
        maybe_deleted = [path for path in mirrored if hints is None or any(map(path.is_relative_to, places))]
        for path in {*_files_of(places), *maybe_deleted}:
            if history.is_memory_file(path):
                if host.everything and history.stamp(path) != mirrored.get(path):
                    yield path
            elif history.is_transcript(path) and history.is_live(path) and (stamp := history.stamp(path)):
                last_stamp = self.bookmarks.stamp(path)
                if last_stamp is None and stamp[1] / 1e9 < host.since - 1:
                    # This is past history: restored from a backup, or on a disk that was not mounted before.
                    self.bookmarks.set_bookmark(path, stamp, history.at_end(path, stamp[0], host.since))
                elif last_stamp != stamp:
                    yield path

    def _places_to_scan(self, history: HostHistory, hints: set[Path] | None) -> list[Path]:
        files = history.databases() + [path for path, host in self._strays.items() if host == history.host]
        if hints is None:
            return history.folders() + files
        hinted_files = [path for path in files if hints & {path, Path(f"{path}-wal")}]
        return hinted_files + [hint for hint in hints if any(map(hint.is_relative_to, history.folders()))]


def _files_of(places: Iterable[Path]) -> Iterable[Path]:
    """Expand folders into their files, since the watcher reports a new folder without what is already in it."""
    for place in places:
        yield from files_below(place) if os.path.isdir(place) else [place]
