"""Deciding when a repository's memories are compared with its code, and putting the result into the index."""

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

_CHECKING = "Comparing memories with the code"
_LOOK_SECONDS = 10.0
# While an agent is at work, a repository rests this long between checks, or twenty times as long as the last took.
_REST_SECONDS = 30.0
_SOON_SECONDS = 0.3
_WORKER_SECONDS = 900.0


@dataclass
class _Repository:
    root: str
    scope: str
    is_active: bool = False
    # Its commit and the index, when it was last checked.
    state: object = None
    # When it may be checked again, and when after a write.
    rested: float = 0.0
    soonest: float = 0.0


class _Clone(NamedTuple):
    checkout: Checkout
    scope: str
    # The scopes whose memories are about it, and the reaches of those that are not another project's.
    about: tuple[str, ...]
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
        self._known: dict[str, _Repository] = {}
        self._lock = asyncio.Lock()
        self._soon: asyncio.TimerHandle | None = None
        self._next_look = Timer(runtime.clock)
        self._next_look.set(_LOOK_SECONDS)

    def notice(self, place: Place) -> None:
        """Somebody is at work there. A hook calls this, so it only takes a note."""
        if place.repository and place.root:
            name = _name_of(place.repository, place.namesake)
            known = self._known.setdefault(name, _Repository(place.root, place.repository))
            known.root, known.is_active = place.root, True

    def notice_write(self, place: Place) -> None:
        """A memory about uncommitted work has to be tied before that work moves on."""
        self.notice(place)
        if repository := self._known.get(_name_of(place.repository or "", place.namesake)):
            repository.rested = min(repository.rested, repository.soonest)
            self._next_look.set(0)
            self._soon = self._soon or asyncio.get_running_loop().call_later(_SOON_SECONDS, self._look_if_due)

    async def tick(self, settings: Settings) -> None:
        self._look_if_due()

    async def settle(self, settling: Settling) -> None:
        self.notice(settling.place)
        await self._runtime.jobs.run(_CHECKING, self._index.use(functools.partial(self._round, everything=True)))

    async def forget_purged(self) -> None:
        # A code reference holds a name from a memory's text.
        async with self._lock:
            await asyncio.to_thread(files.remove_folder, self._folder)

    async def close(self) -> None:
        if self._soon:
            self._soon.cancel()

    def _look_if_due(self) -> None:
        self._soon = None
        if self._index.is_ready and not self._lock.locked() and self._next_look.is_due:
            self._next_look.set(_LOOK_SECONDS)
            self._runtime.jobs.launch(_CHECKING, self._index.use(functools.partial(self._round, everything=False)))

    async def _round(self, *, everything: bool) -> None:
        async with self._lock:
            failures = []
            for name, clone in (await self._index.scan(self._clones)).items():
                try:
                    await self._check_if_due(name, clone, everything=everything)
                except Unavailable as error:
                    failures.append(f"{clone.checkout.root}: {error}")
            if failures:
                raise Unavailable(f"{failures[0]}. Mend that, or switch off `staleness` there.")

    async def _check_if_due(self, name: str, clone: _Clone, *, everything: bool) -> None:
        checkout = clone.checkout
        repository = self._known.setdefault(name, _Repository(checkout.root, clone.scope))
        state = (checkout.root, checkout.commit, checkout.fetched, self._index.folder)
        has_changed = repository.is_active or state != repository.state
        if not (everything or (has_changed and self._clock.now() >= repository.rested)):
            return
        repository.is_active = False
        repository.state = state
        began = self._clock.now()
        more = False
        try:
            more = await self._check(name, clone)
            while more and everything:
                more = await self._check(name, clone)
        finally:
            now = self._clock.now()
            repository.is_active |= more
            repository.rested = now + (_REST_SECONDS if more else max(_REST_SECONDS, 20 * (now - began)))
            repository.soonest = now + 10 * (now - began)

    def _clones(self, rows: Rows) -> dict[str, _Clone]:
        """For each repository with memories, the worktree that was last worked in."""
        places, found = rows.places, dict[str, _Clone]()
        held = [scope for (scope,) in rows.db.execute("SELECT DISTINCT scope FROM tallies WHERE count")]
        worked_in = {known.root: known.scope for known in list(self._known.values())}
        bound = [(os.path.dirname(folder), clone.scope) for folder, clone in places.clones.items()]
        for root, scope in [*worked_in.items(), *bound]:
            repository, project = places.aliases.current(scope), places.projects.get(root)
            about = [
                name for name in held if scopes.repository_of(name) == repository or (project and name == project.scope)
            ]
            checkout = workdir_of(root).checkout if about else None
            if checkout is None or checkout.root != root:
                continue
            clone = places.clones.get(checkout.common_dir)
            # Another repository may be at that path by now.
            if root not in worked_in and not (clone and clone.mark == checkout.mark):
                continue
            here = WrittenIn(repository, clone.lineage_under(repository) if clone else None)
            reaches = tuple(
                reach for reach in rows.reaches() if not places.are_namesakes(parts_of(reach).written_in, here)
            )
            name = _name_of(repository, places.namesake_number(here))
            found.setdefault(name, _Clone(checkout, repository, tuple(about), reaches))
        return found

    async def _check(self, name: str, clone: _Clone) -> bool:
        """Check a repository, and return whether some of its memories are left for another round."""
        root, about = clone.checkout.root, clone.about
        index_folder, settings = self._index.folder, self._runtime.config(root).settings
        rows, checked = self._index.rows, Checked()
        naming = Selection(reaches=clone.reaches, now=time.time(), scopes=about, naming_code=True)
        has_branches = any(scopes.kind_of(its) == "branch" for its in about)
        if (
            settings.staleness
            and settings.mode != "off"
            and (has_branches or await self._index.scan(lambda its: bool(its.select(naming, limit=1))))
        ):
            ties = self._folder / f"{derive_id(name, digits=16)}.json"
            names = (clone.scope, *rows.places.aliases.former(clone.scope))
            task = CheckRepository(os.fsencode(root), bytes(index_folder), bytes(ties), names, about, clone.reaches)
            launch = Launch(f"{__package__}.worker", variables=variables_for_git())
            checked = await self._runtime.workers.ask_once(launch, task, seconds=_WORKER_SECONDS)
        self._index.check_not_replaced(index_folder)
        pacer = Pacer()
        for id_ in changed_checks(rows, name, checked.checks):
            async with self._index.changing_rows(index_folder):
                with rows.db:
                    note_check(rows, name, id_, checked.checks.get(id_))
                    refresh_record(rows, id_.partition("@")[0])
            await pacer.yield_if_due()
        return checked.more
