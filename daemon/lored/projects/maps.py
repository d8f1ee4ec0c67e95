"""The projects that this device knows, each with its map. They are in `state/`, since folders differ by device."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lore_client import files
from lored.model.caller import Place
from lored.model.decoding import scrub
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.screen import is_clean
from lored.projects.requests import Found, Map, ProjectMap, Request
from lored.runtime.backoff import Backoff
from lored.runtime.jobs import Jobs
from lored.runtime.workers import WorkerFailed, ask_once
from lored.system.git import variables_for_git
from lored.system.home import Home

_MAPPING = "Mapping a project"
_FRESH = timedelta(days=7)
_RETRY_SECONDS = 30.0
_SURVEY_SECONDS = 300.0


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


class Atlas:
    def __init__(self, home: Home, jobs: Jobs) -> None:
        self._folder, self._jobs = home.state / "projects", jobs
        self._looked_at: dict[ProjectId, datetime] = {}
        self._due: dict[ProjectId, str] = {}
        self._backoff = Backoff(_RETRY_SECONDS, _RETRY_SECONDS)
        self._died_on: set[ProjectId] = set()
        self._mapping, self._surveying = asyncio.Lock(), asyncio.Lock()

    async def survey(self, request: Request) -> Found:
        try:
            encoded = msgspec.json.encode(request)
        except UnicodeError:
            return Found(faults=["The folder's name is not valid UTF-8. Rename it."])
        async with self._surveying:
            module, variables = f"{__package__}.worker", variables_for_git()
            return msgspec.json.decode(
                await ask_once(module, encoded, seconds=_SURVEY_SECONDS, variables=variables), type=Found
            )

    def notice(self, place: Place) -> None:
        """An agent is at work there. A hook calls this, so it only takes a note."""
        id_, now = project_at(place), datetime.now(UTC)
        if id_ and place.root and abs(now - self._looked_at.get(id_, now - _FRESH)) >= _FRESH / 7:
            self._looked_at[id_], self._due[id_] = now, place.root

    def follow(self) -> None:
        """Called every few seconds."""
        if self._due and not self._mapping.locked() and self._backoff.is_due:
            self._jobs.start(_MAPPING, self._map_due())

    async def settle(self) -> None:
        if self._due or self._mapping.locked():
            await self._jobs.run(_MAPPING, self._map_due())

    async def _map_due(self) -> None:
        async with self._mapping:
            while self._due:
                id_, root = self._due.popitem()
                known, usable = self.get(id_), scrub(root) == root and is_clean(root) and Path(root).is_dir()
                if usable and not (known and (known.archived or abs(datetime.now(UTC) - known.mapped) < _FRESH)):
                    try:
                        await self.map(id_, root)
                    except (OSError, WorkerFailed) as error:
                        # A worker that dies twice is dying of the project, and is not started for ever.
                        if isinstance(error, OSError) or id_ not in self._died_on:
                            self._due[id_] = root
                            self._backoff.failed()
                        if isinstance(error, WorkerFailed):
                            self._died_on.add(id_)
                        raise

    async def map(self, id_: ProjectId, root: str) -> Project:
        if not is_clean(root):
            raise Unavailable("The folder's path holds a secret or a hidden character, so it is not recorded.")
        if (found := await self.survey(Map(root))).map is None:
            raise Unavailable(f"The project cannot be mapped: {' '.join(found.faults)}")
        return await self._save(Project(id_.scope, root, datetime.now(UTC), found.map, namesake=id_.namesake))

    async def set_archived(self, project: Project, *, archived: bool) -> Project:
        return await self._save(replace(project, archived=archived))

    def get(self, id_: ProjectId) -> Project | None:
        return _read(self._path_of(id_))

    def all(self) -> list[Project]:
        return sorted(filter(None, map(_read, self._folder.glob("*.json"))), key=lambda its: its.scope)

    def forget(self, id_: ProjectId) -> None:
        self._due.pop(id_, None)
        self._path_of(id_).unlink(missing_ok=True)

    async def _save(self, project: Project) -> Project:
        await asyncio.to_thread(files.replace, self._path_of(project.id), msgspec.json.encode(project))
        return project

    def _path_of(self, id_: ProjectId) -> Path:
        name = f"{id_.scope} {id_.namesake}" if id_.namesake else id_.scope
        return self._folder / f"{derive_id(name, digits=16)}.json"


def _read(path: Path) -> Project | None:
    """One that is damaged is mapped anew."""
    with contextlib.suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=Project)
    return None
