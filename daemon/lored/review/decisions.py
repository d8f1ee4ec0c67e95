"""This device's log of its latest decisions in the inbox, and undoing one of them."""

import asyncio
import functools
import hashlib
import os
import time
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lore_client import files
from lored.callers.call import Call
from lored.model.errors import Conflict
from lored.repo_files.worktrees import Worktrees
from lored.runtime.service import Service, Settling
from lored.runtime.state_file import StateFile
from lored.staleness.service import StalenessChecks
from lored.system.home import Home
from lored.writer.recording import Recording, content_of
from lored.writer.undoing import Added, state_of, take_back

MOST_KEPT = 500
DAYS_KEPT = 30


class ChangedFile(Struct, frozen=True):
    path: bytes
    # What the file held before the decision, and a digest of what it held afterwards. None if it did not exist.
    before: bytes | None
    after: str | None


class Writings(Struct, frozen=True):
    """All that was written to decide one item."""

    item: str
    label: str
    # The folder in which the item was decided.
    cwd: bytes | None
    additions: list[Added]
    files: list[ChangedFile]


class Decision(Struct, frozen=True):
    """One call of `decide`, on one item or on many."""

    id: str
    time: datetime
    items: list[Writings]
    # An undo was refused. The decision is no longer offered as the last, so that earlier ones can still be reached.
    refused: bool = False


class Decisions(Service):
    """Keeps a file for each decision. Only a `ChangedFile` in it holds any of the user's text."""

    def __init__(self, home: Home) -> None:
        self._folder = home.state / "decisions"
        # Held while deciding or undoing, so that each sees all of the one before.
        self.lock = asyncio.Lock()

    async def start(self) -> None:
        await asyncio.to_thread(self._drop_old)

    async def forget_purged(self) -> None:
        for file in self._newest_first():
            if (decision := file.read()) is None or any(item.files for item in decision.items):
                file.delete()

    async def add(self, items: list[Writings], now: datetime) -> Decision:
        decision = Decision(os.urandom(5).hex(), now, items)
        # The files are numbered, because the clock may be set back.
        number = max((int(file.path.name[:10]) for file in self._newest_first()), default=0) + 1
        await StateFile(self._folder / f"{number:010}-{decision.id}.json", Decision).save(decision)
        await asyncio.to_thread(self._drop_old)
        return decision

    def find(self, id_: str | None) -> Decision | None:
        """Return the decision with this id, or without an id the last one."""
        for file in self._newest_first(id_):
            if (decision := file.read_if_possible()) and (id_ or not decision.refused):
                return decision
        return None

    async def note_undone(self, decision: Decision, refused: list[Writings]) -> None:
        for file in self._newest_first(decision.id):
            if refused:
                await file.save(replace(decision, items=refused, refused=True))
            else:
                file.delete()

    def _newest_first(self, id_: str | None = None) -> list[StateFile[Decision]]:
        paths = sorted(self._folder.glob("[0-9]" * 10 + "-*.json"), reverse=True)
        return [StateFile(path, Decision) for path in paths if id_ in (None, path.stem.partition("-")[2])]

    def _drop_old(self) -> None:
        for number, file in enumerate(self._newest_first()):
            if number >= MOST_KEPT or time.time() - file.path.stat().st_mtime > DAYS_KEPT * 86_400:
                file.delete()


def writings_of(call: Call, item: str, label: str, recording: Recording) -> Writings:
    rows = call.index.rows
    ids = defaultdict[tuple[str, str, str], list[str]](list)
    for store, entry in recording.entries:
        # An entry that the disk refused is in the recording too.
        if rows.locate_entry(entry.id):
            ids[store, entry.record, entry.type].append(entry.id)
    additions = [
        Added(store, record, type_, added, state_of(rows.history(store, record), type_))
        for (store, record, type_), added in ids.items()
    ]
    changed = [ChangedFile(bytes(path), before, _digest_of(path)) for path, before in recording.files.items()]
    cwd = call.caller.place.cwd
    return Writings(item, label, os.fsencode(cwd) if cwd else None, additions, changed)


async def undo_writings(call: Call, writings: Writings) -> None:
    """Put the journals and files back as they were before an item was decided. Raises if one has changed since."""
    changed = {Path(os.fsdecode(file.path)): file for file in writings.files}
    for path, file in changed.items():
        if _digest_of(path) != file.after:
            raise Conflict(f"{path.name} has changed since that decision.")
    await call.writer.submit(functools.partial(take_back, additions=writings.additions, now=call.caller.now))
    for path, file in changed.items():
        if file.before is None:
            path.unlink(missing_ok=True)
        else:
            await asyncio.to_thread(files.replace, path, file.before)
    if changed:
        await call.service(Worktrees).settle(Settling(call.config.settings, call.caller.place, vectors=False))
    call.service(StalenessChecks).notice_write(call.caller.place)


def _digest_of(path: Path) -> str | None:
    content = content_of(path)
    return None if content is None else hashlib.sha256(content).hexdigest()
