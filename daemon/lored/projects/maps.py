"""The service that keeps a map of each project. Maps are in `state/` and not synced, as folders differ by device."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct

from lored.model.caller import Place
from lored.model.decoding import replace_surrogates
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.screen import is_clean
from lored.projects.requests import MapProject, ProjectMap
from lored.runtime.clock import Timer
from lored.runtime.connections import Launch, WorkerFailed
from lored.runtime.runtime import Runtime
from lored.runtime.service import Service, Settling
from lored.runtime.state_file import StateFile
from lored.runtime.tasks import Task
from lored.system.config.settings import Settings
from lored.system.git import variables_for_git

_JOB = "Mapping a project"
_MAX_AGE = timedelta(days=7)
_RETRY_SECONDS = 30.0
_WORKER_SECONDS = 300.0
R = TypeVar("R")


class ProjectId(NamedTuple):
    scope: str
    # Tells apart two repositories with one scope.
    namesake: int = 0


class Project(Struct, frozen=True):
    scope: str
    root: str
    mapped: datetime
    map: ProjectMap
    archived: bool = False
    namesake: int = 0

    @property
    def id(self) -> ProjectId:
        return ProjectId(self.scope, self.namesake)


def project_at(place: Place) -> ProjectId | None:
    scope = place.repository or place.project
    return ProjectId(scope, place.namesake) if scope else None


class ProjectMaps(Service):
    def __init__(self, runtime: Runtime) -> None:
        self._folder = runtime.home.state / "projects"
        self._jobs = runtime.jobs
        self._workers = runtime.workers
        self._last_noticed: dict[ProjectId, datetime] = {}
        # The projects that may need a new map, each with its folder.
        self._pending: dict[ProjectId, str] = {}
        self._retry = Timer(runtime.clock)
        self._worker_died_on: set[ProjectId] = set()
        self._mapping_lock = asyncio.Lock()
        self._worker_lock = asyncio.Lock()

    async def ask_worker(self, task: Task[R]) -> R:
        launch = Launch(f"{__package__}.worker", variables=variables_for_git())
        async with self._worker_lock:
            return await self._workers.ask_once(launch, task, seconds=_WORKER_SECONDS)

    def notice(self, place: Place) -> None:
        """Queue the project that an agent works in, at most once a day. A hook calls this, so it must be quick."""
        id_, now = project_at(place), datetime.now(UTC)
        if id_ and place.root and abs(now - self._last_noticed.get(id_, now - _MAX_AGE)) >= timedelta(days=1):
            self._last_noticed[id_] = now
            self._pending[id_] = place.root

    async def tick(self, settings: Settings) -> None:
        if self._pending and not self._mapping_lock.locked() and self._retry.is_due:
            self._jobs.launch(_JOB, self._map_pending())

    async def settle(self, settling: Settling) -> None:
        await self.map_noticed()

    async def map_noticed(self) -> None:
        if self._pending or self._mapping_lock.locked():
            await self._jobs.run(_JOB, self._map_pending())

    async def _map_pending(self) -> None:
        async with self._mapping_lock:
            while self._pending:
                id_, root = self._pending.popitem()
                if not self._needs_map(id_, root):
                    continue
                try:
                    await self.map(id_, root)
                except (OSError, WorkerFailed) as error:
                    # If a second worker dies too, the project is the likely cause, and it is not put back in the queue.
                    if isinstance(error, OSError) or id_ not in self._worker_died_on:
                        self._pending[id_] = root
                        self._retry.set(_RETRY_SECONDS)
                    if isinstance(error, WorkerFailed):
                        self._worker_died_on.add(id_)
                    raise

    def _needs_map(self, id_: ProjectId, root: str) -> bool:
        if replace_surrogates(root) != root or not is_clean(root) or not Path(root).is_dir():
            return False
        project = self.get(id_)
        return project is None or not (project.archived or abs(datetime.now(UTC) - project.mapped) < _MAX_AGE)

    async def map(self, id_: ProjectId, root: str) -> Project:
        if not is_clean(root):
            raise Unavailable("The folder's path holds a secret or a hidden character, so it is not recorded.")
        if replace_surrogates(root) != root:
            raise Unavailable("The project cannot be mapped: The folder's name is not valid UTF-8. Rename it.")
        try:
            project_map = await self.ask_worker(MapProject(os.fsencode(root)))
        except Unavailable as error:
            raise type(error)(f"The project cannot be mapped: {error}") from None
        return await self.save(Project(id_.scope, root, datetime.now(UTC), project_map, namesake=id_.namesake))

    def get(self, id_: ProjectId) -> Project | None:
        return _read(self._path_of(id_))

    def all(self) -> list[Project]:
        return sorted(filter(None, map(_read, self._folder.glob("*.json"))), key=lambda project: project.scope)

    def forget(self, id_: ProjectId) -> None:
        self._pending.pop(id_, None)
        self._path_of(id_).unlink(missing_ok=True)

    async def save(self, project: Project) -> Project:
        await StateFile(self._path_of(project.id), Project).save(project)
        return project

    def _path_of(self, id_: ProjectId) -> Path:
        name = f"{id_.scope} {id_.namesake}" if id_.namesake else id_.scope
        return self._folder / f"{derive_id(name, digits=16)}.json"


def _read(path: Path) -> Project | None:
    return StateFile(path, Project, if_damaged="its project is mapped anew").read_if_possible()
