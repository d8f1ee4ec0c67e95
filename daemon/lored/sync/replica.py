"""One store's copy on this device: committing it, exchanging with its remote, and keeping its sync status."""

import asyncio
import contextlib
import functools
import logging
import random
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from lored.index import residue
from lored.index.index import Index
from lored.model.entries import PURGE, WITHHELD
from lored.model.errors import Conflict, LoreError, Unavailable
from lored.model.stores import DEVICE, PERSONAL
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.state_file import StateFile
from lored.runtime.workers import Worker, Workers
from lored.store import layout
from lored.store.journal import Journal
from lored.sync.cleanup import CleanupMark
from lored.sync.erasure import Erasure
from lored.sync.requests import Commit, Fetch, GitReport, GitTask, Merge, Publish, Remote, Scrub, Staged
from lored.system.git import variables_for_git
from lored.writer.writer import Draft, Writer

log = logging.getLogger(__name__)

# The git worker gives up on a silent remote long before this.
_ANSWER_SECONDS = 6 * 3600.0
_IDLE_SECONDS = 30.0
_MOST_TRIES = 12


class SyncStatus(Struct):
    """What the last commit or sync found. It is kept, so that `status` never has to run git."""

    fingerprint: str = ""
    ahead: int = 0
    behind: int = 0
    held_back: dict[str, str] = {}
    unerased: str = ""
    synced: datetime | None = None


class Replica:
    """The daemon's side of a store's git work. The caller of any async method must hold `lock`."""

    def __init__(self, workers: Workers, journal: Journal, index: Index, writer: Writer, cleanup: CleanupMark) -> None:
        self.journal = journal
        self.folder = journal.folder.parent
        self.lock = asyncio.Lock()
        self.erasure = Erasure(self.folder)
        self._index = index
        self._writer = writer
        self._cleanup = cleanup
        launch = Launch(f"{__package__}.worker:GitWorker", (str(self.folder),), variables_for_git(), "gentle")
        self._worker = Worker(workers, launch, self.lock, idle_seconds=_IDLE_SECONDS)
        self._status_file = StateFile(self.folder / ".git/lore/standing.json", SyncStatus)
        self.status = self._status_file.read_if_possible() or SyncStatus()
        self._appended_at_commit = 0

    @property
    def uncommitted(self) -> int:
        """How many entries have been written since the last commit."""
        return self.journal.appended - self._appended_at_commit

    async def has_changed(self) -> bool:
        listed = await asyncio.to_thread(layout.list_synced_files, self.folder)
        return bool(listed or self.status.fingerprint) and layout.fingerprint(listed) != self.status.fingerprint

    async def commit(self, *, counting: bool, deleted: Sequence[str] = ()) -> None:
        appended = self.journal.appended
        await self._ask_until_done(Commit(counting, list(deleted)))
        self._appended_at_commit = appended

    def note_committed(self) -> None:
        self._appended_at_commit = self.journal.appended

    async def exchange(self, remote: Remote, *, push: bool, erase: bool) -> None:
        for tries in range(_MOST_TRIES):
            if tries:
                await self.commit(counting=True)
            await self.ask(Fetch(remote))
            await self._ask_until_done(Merge())
            await self.scrub()
            if not (await self.ask(Publish(remote, push and not remote.read_only, erase))).again:
                self.status.synced = datetime.now(UTC)
                return await self._save()
            await asyncio.sleep(random.uniform(0, 0.2 * tries))
        raise Conflict(
            f"Each push to {remote.url} was overtaken by another. If no other device is at work, "
            "a lock file has been left in that repository; delete it."
        )

    async def scrub(self) -> None:
        """Replace with stubs the purged entries whose text is still in the journal's files."""
        store, index = self.journal.store, self._index
        while purged := await index.use(lambda: index.scan(lambda rows: residue.unscrubbed(rows, store))):
            if store == PERSONAL:
                await self._writer.submit(functools.partial(_save_unsent_edits, purged))
            # A clean-up is due even if no journal file changes, since the index may still hold the entries' text.
            async with self._cleanup.removing_text():
                if await self._put_in_place((await self.ask(Scrub(purged))).staged):
                    async with index.changing() as generation:
                        residue.note_scrubbed(generation.rows, store, list(purged))

    async def drop(self, entries: dict[str, set[str]]) -> None:
        """Take entries, by record, out of a store that no other device has a copy of."""
        async with self._index.changing() as generation:
            residue.note_scrubbed(generation.rows, self.journal.store, list(entries))
        while not await self._put_in_place((await self.ask(Scrub(entries, stubs=False))).staged):
            continue

    async def close(self) -> None:
        await self._worker.stop()

    async def _ask_until_done(self, request: Commit | Merge) -> None:
        for _ in range(_MOST_TRIES):
            await self.scrub()
            report = await self.ask(request)
            if await self._put_in_place(report.staged) and not report.again:
                return
        raise Conflict(f"The files in {self.folder} keep changing. It is tried again later.")

    async def _put_in_place(self, segments: list[Staged]) -> bool:
        placed = []
        purges = any(segment.purges for segment in segments)
        async with self._cleanup.removing_text() if purges else contextlib.nullcontext():
            for segment in segments:
                arguments = (self.journal, segment.name, self.journal.folder / segment.file, segment.stamp)
                placed.append(await self._index.use(functools.partial(self._index.put_in_place, *arguments)))
        return all(placed)

    async def ask(self, request: GitTask) -> GitReport:
        try:
            report = await self._worker.ask(request, seconds=_ANSWER_SECONDS)
        except WorkerFailed as error:
            raise Unavailable(f"The worker that runs git has failed: {error}. See `lorectl logs`.") from None
        except LoreError:
            await self._worker.stop()  # This also ends a git that hangs.
            raise
        for lock in report.removed_locks:
            log.warning("%s had been left behind by git, and was removed", lock)
        if report.restored:
            log.warning(
                "%s had lost files, and git has brought back %d. To delete many documents on purpose, "
                "run `lorectl backup --delete PATH`",
                self.folder,
                report.restored,
            )
        await self._update_status(report)
        return report

    async def _update_status(self, report: GitReport) -> None:
        status = self.status
        before = msgspec.json.encode(status)
        if report.fingerprint is not None:
            status.fingerprint, status.held_back = report.fingerprint, report.held_back
        if report.ahead and report.behind:
            status.ahead, status.behind = (side.entries + side.files for side in (report.ahead, report.behind))
        if report.unerased is not None:
            status.unerased = report.unerased
        if msgspec.json.encode(status) != before:
            await self._save()

    async def _save(self) -> None:
        if self._status_file.path.parent.is_dir():
            await self._status_file.save(self.status)


def _save_unsent_edits(records: Iterable[str], draft: Draft) -> None:
    """If another device has moved a record to its device store, save our unsent edits to ours before scrubbing."""
    for record in records:
        entries = draft.rows.entries(PERSONAL, record)
        purges = [entry.body for entry in entries if entry.type == PURGE]
        if purges and all(purge.get("moved") for purge in purges):
            saved = {id_ for purge in purges for id_ in purge.get("entries", ())}
            saved |= {entry.id for entry in draft.history(DEVICE, record).entries}
            unsent = draft.rows.history(PERSONAL, record).unerased_ids - saved
            draft.adopt(DEVICE, record, [entry for entry in entries if entry.id in unsent and entry.type != WITHHELD])
