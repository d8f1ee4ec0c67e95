"""The projects that this device knows, each with its map. They are in `state/`, since folders differ by device."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lore_client import files
from lored.model.caller import Place
from lored.model.decoding import scrub
from lored.model.entries import derive_id
from lored.model.errors import Unavailable
from lored.model.screen import is_clean
from lored.sources.projects.messages import Found, Map, ProjectMap, Request
from lored.system.backoff import Backoff
from lored.system.git import variables_for_git
from lored.system.home import Home
from lored.system.jobs import Jobs
from lored.system.workers import WorkerFailed, ask_once

_MAPPING = "Mapping a project"
_FRESH = timedelta(days=7)
_RETRY_SECONDS = 30.0
_SURVEY_SECONDS = 300.0


class Project(Struct, frozen=True):
    scope: str
    root: str
    mapped: datetime
    map: ProjectMap
    archived: bool = False


def scope_of(place: Place) -> str | None:
    return place.repository or place.project


class Atlas:
    def __init__(self, home: Home, jobs: Jobs) -> None:
        self._folder, self._jobs = home.state / "projects", jobs
        self._looked_at: dict[str, datetime] = {}
        self._due: dict[str, str] = {}
        self._backoff = Backoff(_RETRY_SECONDS, _RETRY_SECONDS)
        self._died_on: set[str] = set()
        self._mapping, self._surveying = asyncio.Lock(), asyncio.Lock()

    async def survey(self, request: Request) -> Found:
        try:
            encoded = msgspec.json.encode(request)
        except UnicodeError:
            return Found(faults=["The folder's name is not valid UTF-8. Rename it."])
        async with self._surveying:
            module, variables = f"{__package__}.surveyor", variables_for_git()
            return msgspec.json.decode(
                await ask_once(module, encoded, seconds=_SURVEY_SECONDS, variables=variables), type=Found
            )

    def notice(self, place: Place) -> None:
        """An agent is at work there. A hook calls this, so it only takes a note."""
        scope, now = scope_of(place), datetime.now(UTC)
        if scope and place.root and abs(now - self._looked_at.get(scope, now - _FRESH)) >= _FRESH / 7:
            self._looked_at[scope], self._due[scope] = now, place.root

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
                scope, root = self._due.popitem()
                known, usable = self.get(scope), scrub(root) == root and is_clean(root) and Path(root).is_dir()
                if usable and not (known and (known.archived or abs(datetime.now(UTC) - known.mapped) < _FRESH)):
                    try:
                        await self.map(scope, root)
                    except (OSError, WorkerFailed) as error:
                        # A worker that dies twice is dying of the project, and is not started for ever.
                        if isinstance(error, OSError) or scope not in self._died_on:
                            self._due[scope] = root
                            self._backoff.failed()
                        if isinstance(error, WorkerFailed):
                            self._died_on.add(scope)
                        raise

    async def map(self, scope: str, root: str) -> Project:
        if not is_clean(root):
            raise Unavailable("The folder's path holds a secret or a hidden character, so it is not recorded.")
        if (found := await self.survey(Map(root))).map is None:
            raise Unavailable(f"The project cannot be mapped: {' '.join(found.faults)}")
        return await self._save(Project(scope, root, datetime.now(UTC), found.map))

    async def set_archived(self, project: Project, *, archived: bool) -> Project:
        return await self._save(replace(project, archived=archived))

    def get(self, scope: str) -> Project | None:
        return _read(self._path_of(scope))

    def all(self) -> list[Project]:
        return sorted(filter(None, map(_read, self._folder.glob("*.json"))), key=lambda its: its.scope)

    def forget(self, scope: str) -> None:
        self._due.pop(scope, None)
        self._path_of(scope).unlink(missing_ok=True)

    async def _save(self, project: Project) -> Project:
        await asyncio.to_thread(files.replace, self._path_of(project.scope), msgspec.json.encode(project))
        return project

    def _path_of(self, scope: str) -> Path:
        return self._folder / f"{derive_id(scope, digits=16)}.json"


def _read(path: Path) -> Project | None:
    """One that is damaged is mapped anew."""
    with contextlib.suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=Project)
    return None
