"""Ends each memory with `until: pr:...` once that pull request closes. The index handles `task:` and `decision:`."""

import functools
import os
import time
from datetime import UTC, datetime

from lored.index.index import Index
from lored.index.selection import Selection
from lored.model.caller import Provenance
from lored.model.errors import Unavailable
from lored.model.memories import MEMORY, Change, Memory
from lored.model.stores import OWN_STORES
from lored.projects.maps import ProjectMaps
from lored.projects.requests import CheckPullRequests
from lored.runtime.clock import Timer
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.system.config.settings import Settings
from lored.writer.writer import Draft, Writer

_JOB = "Looking for closed pull requests"
_INTERVAL_SECONDS = 600.0


class Lifetimes(Service):
    can_wait = True

    def __init__(self, runtime: Runtime, index: Index, writer: Writer, projects: ProjectMaps) -> None:
        self._runtime = runtime
        self._index = index
        self._writer = writer
        self._projects = projects
        self._next_check = Timer(runtime.clock)

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._next_check.is_due:
            self._next_check.set(_INTERVAL_SECONDS)
            if self._watched(settings):
                self._runtime.jobs.launch(_JOB, self._check(settings))

    async def settle(self, settling: Settling) -> None:
        settings = self._runtime.network_config().settings
        if self._watched(settings):
            await self._runtime.jobs.run(_JOB, self._check(settings))

    def _watched(self, settings: Settings) -> list[tuple[Memory, str]]:
        """The writable memories that last until a pull request closes, each with its `OWNER/REPO#NUMBER`."""
        teams = [store.name for store in settings.stores if not store.read_only and settings.mode == "remote"]
        reaches = tuple(self._index.rows.reaches())
        selection = Selection(reaches=reaches, now=time.time(), stores=(*OWN_STORES, *teams), with_lifetime=True)
        memories = (row.memory() for row in self._index.rows.select(selection))
        lifetimes = ((memory, memory.details.until or "") for memory in memories)
        watched = [(memory, until.removeprefix("pr:")) for memory, until in lifetimes if until.startswith("pr:")]
        if not watched:
            self._runtime.jobs.forget(_JOB)
        return watched

    async def _check(self, settings: Settings) -> None:
        watched, places = self._watched(settings), self._index.rows.places
        present = (clone for clone in places.clones.values() if os.path.isdir(clone.folder))
        folders = {places.aliases.current(clone.scope): clone.folder for clone in present}
        clones = {name: folders.get(f"repo::{name.partition('#')[0]}") for _, name in watched}
        ask_github = settings.review.ask_github and settings.mode == "remote"
        states = await self._projects.ask_worker(CheckPullRequests(clones, ask_github))
        for memory, name in watched:
            if name in states.closed:
                await self._writer.submit(functools.partial(_end, memory))
        if states.faults:
            raise Unavailable(f"{states.faults[0]} Mend that, or switch off `review.ask_github`.")


def _end(memory: Memory, draft: Draft) -> None:
    change = Change(details={"ended": True}, note="Its pull request has closed.")
    draft.add(memory.store, memory.record, MEMORY, change, Provenance(kind="daemon"), time=datetime.now(UTC))
