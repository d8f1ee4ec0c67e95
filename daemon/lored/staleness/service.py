"""Schedules the comparison of each repository's memories with its code, and puts the results into the index."""

import asyncio
import functools
import os
import time
from dataclasses import dataclass
from typing import NamedTuple

from lore_client import files
from lored.index.index import Index
from lored.index.memory_checks import changed_checks, note_check
from lored.index.reaches import parts_of
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.upsert import refresh_record
from lored.model import scopes
from lored.model.caller import Place
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.lineage import WrittenIn
from lored.runtime.clock import Timer
from lored.runtime.connections import Launch
from lored.runtime.pacing import Pacer
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.staleness.requests import Checked, CheckRepository
from lored.system.config.settings import Settings
from lored.system.config.workdirs import workdir_of
from lored.system.git import variables_for_git
from lored.system.repositories import Checkout

_JOB = "Comparing memories with the code"
_ROUND_SECONDS = 10.0
# The usual pause between two checks of a repository. After a slow check, it is twenty times that check's duration.
_PAUSE_SECONDS = 30.0
_AFTER_WRITE_SECONDS = 0.3
_WORKER_SECONDS = 900.0


@dataclass
class _Repository:
    root: str
    scope: str
    # Whether somebody has worked there since the last check, or that check ran out of time.
    is_active: bool = False
    # The worktree, commit, last fetch and index that the last check saw.
    state: object = None
    # The earliest times for the next check: normally, and if a memory has been written.
    next_check: float = 0.0
    next_check_after_write: float = 0.0


class _Clone(NamedTuple):
    checkout: Checkout
    scope: str
    # The scopes and reaches that select its memories. The reaches leave out other repositories with the same scope.
    scopes: tuple[str, ...]
    reaches: tuple[str, ...]


def _name_of(scope: str, namesake: int) -> str:
    return f"{scope} {namesake}" if namesake else scope


class StalenessChecks(Service):
    can_wait = True

    def __init__(self, runtime: Runtime, index: Index) -> None:
        self._runtime = runtime
        self._clock = runtime.clock
        self._index = index
        self._folder = runtime.home.state / "ties"
        self._repositories: dict[str, _Repository] = {}
        self._lock = asyncio.Lock()
        self._wakeup: asyncio.TimerHandle | None = None
        self._next_round = Timer(runtime.clock)
        self._next_round.set(_ROUND_SECONDS)

    def notice(self, place: Place) -> None:
        """Note that somebody is working in a repository. A hook calls this, so it must be quick."""
        if place.repository and place.root:
            name = _name_of(place.repository, place.namesake)
            repository = self._repositories.setdefault(name, _Repository(place.root, place.repository))
            repository.root = place.root
            repository.is_active = True

    def notice_write(self, place: Place) -> None:
        """Check soon after a write, to record any uncommitted code that the memory names before that changes."""
        self.notice(place)
        if repository := self._repositories.get(_name_of(place.repository or "", place.namesake)):
            repository.next_check = min(repository.next_check, repository.next_check_after_write)
            self._next_round.set(0)
            self._wakeup = self._wakeup or asyncio.get_running_loop().call_later(
                _AFTER_WRITE_SECONDS, self._start_round
            )

    async def tick(self, settings: Settings) -> None:
        self._start_round()

    async def settle(self, settling: Settling) -> None:
        self.notice(settling.place)
        await self._runtime.jobs.run(_JOB, self._index.use(functools.partial(self._round, force=True)))

    async def forget_purged(self) -> None:
        # The stored code references hold names from memories' texts, which may be purged ones.
        async with self._lock:
            await asyncio.to_thread(files.remove_folder, self._folder)

    async def close(self) -> None:
        if self._wakeup:
            self._wakeup.cancel()

    def _start_round(self) -> None:
        self._wakeup = None
        if self._index.is_ready and not self._lock.locked() and self._next_round.is_due:
            self._next_round.set(_ROUND_SECONDS)
            self._runtime.jobs.launch(_JOB, self._index.use(functools.partial(self._round, force=False)))

    async def _round(self, *, force: bool) -> None:
        async with self._lock:
            failures = []
            for name, clone in (await self._index.scan(self._clones)).items():
                try:
                    await self._check_if_due(name, clone, force=force)
                except Unavailable as error:
                    failures.append(f"{clone.checkout.root}: {str(error).rstrip('.')}")
            if failures:
                raise Unavailable(f"{failures[0]}. Mend that, or switch off `staleness` there.")

    async def _check_if_due(self, name: str, clone: _Clone, *, force: bool) -> None:
        checkout = clone.checkout
        repository = self._repositories.setdefault(name, _Repository(checkout.root, clone.scope))
        state = (checkout.root, checkout.commit, checkout.fetched, self._index.folder)
        has_changed = repository.is_active or state != repository.state
        if not (force or (has_changed and self._clock.now() >= repository.next_check)):
            return
        repository.is_active = False
        repository.state = state
        began = self._clock.now()
        more = False
        try:
            more = await self._check(name, clone)
            while more and force:
                more = await self._check(name, clone)
        finally:
            now = self._clock.now()
            repository.is_active |= more
            repository.next_check = now + (_PAUSE_SECONDS if more else max(_PAUSE_SECONDS, 20 * (now - began)))
            repository.next_check_after_write = now + 10 * (now - began)

    def _clones(self, rows: Rows) -> dict[str, _Clone]:
        """For each repository with memories, the worktree that was last worked in, or else any known clone."""
        places = rows.places
        in_use = [scope for (scope,) in rows.db.execute("SELECT DISTINCT scope FROM tallies WHERE count")]
        worked_in = {repository.root: repository.scope for repository in list(self._repositories.values())}
        recorded = [(os.path.dirname(folder), clone.scope) for folder, clone in places.clones.items()]
        clones: dict[str, _Clone] = {}
        for root, scope in [*worked_in.items(), *recorded]:
            repository = places.aliases.current(scope)
            project_scope = places.projects[root].scope if root in places.projects else None
            own_scopes = [name for name in in_use if scopes.repository_of(name) == repository or name == project_scope]
            checkout = workdir_of(root).checkout if own_scopes else None
            if checkout is None or checkout.root != root:
                continue
            clone = places.clones.get(checkout.common_dir)
            # Another repository may be at a recorded path by now.
            if root not in worked_in and not (clone and clone.mark == checkout.mark):
                continue
            here = WrittenIn(repository, clone.lineage_under(repository) if clone else None)
            reaches = [reach for reach in rows.reaches() if not places.are_namesakes(parts_of(reach).written_in, here)]
            name = _name_of(repository, places.namesake_number(here))
            clones.setdefault(name, _Clone(checkout, repository, tuple(own_scopes), tuple(reaches)))
        return clones

    async def _needs_worker(self, clone: _Clone) -> bool:
        settings = self._runtime.config(clone.checkout.root).settings
        if not settings.staleness or settings.mode == "off":
            return False
        has_branches = any(scopes.kind_of(scope) == "branch" for scope in clone.scopes)
        naming_code = Selection(reaches=clone.reaches, now=time.time(), scopes=clone.scopes, naming_code=True)
        return has_branches or await self._index.scan(lambda rows: bool(rows.select(naming_code, limit=1)))

    async def _check(self, name: str, clone: _Clone) -> bool:
        """Check a repository, and return whether some of its memories are left for another round."""
        index, index_folder = self._index, self._index.folder
        checked = Checked()
        if await self._needs_worker(clone):
            root = os.fsencode(clone.checkout.root)
            file = self._folder / f"{derive_id(name, digits=16)}.json"
            names = (clone.scope, *index.rows.places.aliases.former(clone.scope))
            task = CheckRepository(root, bytes(index_folder), bytes(file), names, clone.scopes, clone.reaches)
            launch = Launch(f"{__package__}.worker", variables=variables_for_git())
            checked = await self._runtime.workers.ask_alone(launch, task, seconds=_WORKER_SECONDS)
        index.check_not_replaced(index_folder)
        pacer = Pacer()
        for id_ in changed_checks(index.rows, name, checked.checks):
            async with index.changing_rows(index_folder):
                with index.rows.db:
                    note_check(index.rows, name, id_, checked.checks.get(id_))
                    refresh_record(index.rows, id_.partition("@")[0])
            await pacer.yield_if_due()
        return checked.more
