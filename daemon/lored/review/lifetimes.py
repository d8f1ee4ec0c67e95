"""Ending the memories that last until a pull request closes. The index ends those that hang on a task or a decision."""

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

_CHECKING = "Looking for closed pull requests"
_LOOK_SECONDS = 600.0


class Lifetimes(Service):
    can_wait = True

    def __init__(self, runtime: Runtime, index: Index, writer: Writer, projects: ProjectMaps) -> None:
        self._runtime = runtime
        self._jobs = runtime.jobs
        self._index = index
        self._writer = writer
        self._projects = projects
        self._next_look = Timer(runtime.clock)

    async def tick(self, settings: Settings) -> None:
        if self._index.is_ready and self._next_look.is_due:
            self._next_look.set(_LOOK_SECONDS)
            if self._open(settings):
                self._jobs.launch(_CHECKING, self._check(settings))

    async def settle(self, settling: Settling) -> None:
        settings = self._runtime.network_config().settings
        if self._open(settings):
            await self._jobs.run(_CHECKING, self._check(settings))

    def _open(self, settings: Settings) -> list[Memory]:
        rows, teams = self._index.rows, (its.name for its in settings.stores if not its.read_only)
        stores = (*OWN_STORES, *(teams if settings.mode == "remote" else ()))
        selection = Selection(reaches=tuple(rows.reaches()), now=time.time(), stores=stores, with_lifetime=True)
        found = [its for row in rows.select(selection) if ((its := row.memory()).details.until or "").startswith("pr:")]
        if not found:
            self._jobs.forget(_CHECKING)
        return found

    async def _check(self, settings: Settings) -> None:
        memories, places = self._open(settings), self._index.rows.places
        present = (clone for clone in places.clones.values() if os.path.isdir(clone.folder))
        clones = {places.aliases.current(clone.scope): clone.folder for clone in present}
        names = {(its.details.until or "").removeprefix("pr:") for its in memories}
        asking = settings.review.ask_github and settings.mode == "remote"
        request = CheckPullRequests({name: clones.get(f"repo::{name.partition('#')[0]}") for name in names}, asking)
        found = await self._projects.ask_worker(request)
        for memory in memories:
            if (memory.details.until or "").removeprefix("pr:") in found.closed:
                await self._writer.submit(functools.partial(_end, memory))
        if found.faults:
            raise Unavailable(f"{found.faults[0]} Mend that, or switch off `review.ask_github`.")


def _end(memory: Memory, draft: Draft) -> None:
    change = Change(details={"ended": True}, note="Its pull request has closed.")
    draft.add(memory.store, memory.record, MEMORY, change, Provenance(kind="daemon"), time=datetime.now(UTC))
