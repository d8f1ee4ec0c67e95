"""Deciding when a repository's memories are compared with its code, and putting the result into the index."""

import asyncio
import functools
import os
import time
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from lore_client import files
from lored.index.index import Index
from lored.index.reaches import parts_of
from lored.index.rows import Rows, Selection
from lored.index.standing import changed_checks, note_check
from lored.index.upsert import put_again
from lored.model import scopes
from lored.model.caller import Place
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.lineage import WrittenIn
from lored.runtime.jobs import Jobs
from lored.runtime.pacing import Pacer
from lored.runtime.workers import ask_once
from lored.staleness.requests import Checked, Errand
from lored.system.config.layers import own_config
from lored.system.config.workdirs import workdir_of
from lored.system.git import variables_for_git
from lored.system.home import Home
from lored.system.repositories import Checkout
from lored.system.trust import Trust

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


class Inspector:
    def __init__(self, home: Home, trust: Trust, jobs: Jobs, index: Index) -> None:
        self._home, self._trust, self._jobs, self._index = home, trust, jobs, index
        self._folder = home.state / "ties"
        self._known: dict[str, _Repository] = {}
        self._lock = asyncio.Lock()
        self._soon: asyncio.TimerHandle | None = None
        self._next = time.monotonic() + _LOOK_SECONDS

    def notice(self, place: Place) -> None:
        """Somebody is at work there. A hook calls this, so it only takes a note."""
        if place.repository and place.root:
            name = _name_of(place.repository, place.namesake)
            known = self._known.setdefault(name, _Repository(place.root, place.repository))
            known.root, known.is_active = place.root, True

    def notice_write(self, place: Place) -> None:
        """A memory about uncommitted work has to be tied before that work moves on."""
        self.notice(place)
        if its := self._known.get(_name_of(place.repository or "", place.namesake)):
            its.rested, self._next = min(its.rested, its.soonest), 0.0
            self._soon = self._soon or asyncio.get_running_loop().call_later(_SOON_SECONDS, self.follow)

    def follow(self) -> None:
        """Called every few seconds."""
        self._soon = None
        if self._index.is_ready and not self._lock.locked() and time.monotonic() >= self._next:
            self._next = time.monotonic() + _LOOK_SECONDS
            self._jobs.start(_CHECKING, self._index.use(functools.partial(self._round, everything=False)))

    async def settle(self) -> None:
        await self._jobs.run(_CHECKING, self._index.use(functools.partial(self._round, everything=True)))

    async def forget(self) -> None:
        """A tie holds a name from a memory's text, which must not outlive a purge."""
        async with self._lock:
            await asyncio.to_thread(files.remove_folder, self._folder)

    async def _round(self, *, everything: bool) -> None:
        async with self._lock:
            failures = []
            for name, clone in (await self._index.current.scan(self._clones)).items():
                checkout = clone.checkout
                its = self._known.setdefault(name, _Repository(checkout.root, clone.scope))
                state = (checkout.root, checkout.commit, checkout.fetched, self._index.current.folder)
                if everything or (time.monotonic() >= its.rested and (its.is_active or state != its.state)):
                    its.is_active, its.state, began = False, state, time.monotonic()
                    checked = await self._check(name, clone)
                    while checked.more and everything:
                        checked = await self._check(name, clone)
                    its.is_active |= checked.more
                    its.rested = time.monotonic() + max(
                        _REST_SECONDS, 20 * (time.monotonic() - began) * (not checked.more)
                    )
                    its.soonest = time.monotonic() + 10 * (time.monotonic() - began)
                    failures += [f"{checkout.root}: {checked.failure}"] * bool(checked.failure)
            if failures:
                raise Unavailable(f"{failures[0]}. Mend that, or switch off `staleness` there.")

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
            reaches = tuple(reach for reach in rows.reaches() if not places.are_apart(parts_of(reach).written_in, here))
            name = _name_of(repository, places.namesake_number(here))
            found.setdefault(name, _Clone(checkout, repository, tuple(about), reaches))
        return found

    async def _check(self, name: str, clone: _Clone) -> Checked:
        root, about = clone.checkout.root, clone.about
        generation, settings = self._index.current, own_config(self._home, self._trust, root).settings
        rows, checked = generation.rows, Checked()
        naming = Selection(reaches=clone.reaches, now=time.time(), scopes=about, naming_code=True)
        has_branches = any(scopes.kind_of(its) == "branch" for its in about)
        if (
            settings.staleness
            and settings.mode != "off"
            and (has_branches or await generation.scan(lambda its: bool(its.select(naming, limit=1))))
        ):
            ties = self._folder / f"{derive_id(name, digits=16)}.json"
            names = (clone.scope, *rows.places.aliases.former(clone.scope))
            errand = msgspec.json.encode(
                Errand(os.fsencode(root), bytes(generation.folder), bytes(ties), names, about, clone.reaches)
            )
            answer = await ask_once(
                f"{__package__}.worker", errand, seconds=_WORKER_SECONDS, variables=variables_for_git()
            )
            checked = msgspec.json.decode(answer, type=Checked)
        pacer = Pacer()
        for id_ in changed_checks(rows, name, checked.checks) if not checked.failure else ():
            async with self._index.changing_rows(generation):
                with rows.db:
                    note_check(rows, name, id_, checked.checks.get(id_))
                    put_again(rows, id_.partition("@")[0])
            await pacer.breathe()
        return checked
