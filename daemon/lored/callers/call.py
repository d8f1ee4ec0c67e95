"""What an operation is, and what it is called with."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from lored.callers.tokens import Tokens
from lored.context.sessions import Sessions
from lored.digests.scheduler import Scribe
from lored.documents.library import Library
from lored.graph.compiler import Compiler
from lored.graph.wiki_service import Publisher
from lored.index.index import Index
from lored.index.meaning.service import Meaning
from lored.learning.service import Learner
from lored.model.caller import Caller, Right
from lored.projects.maps import Atlas
from lored.purge.service import Purger
from lored.repo_files.worktrees import Worktree, Worktrees
from lored.review.lifetimes import Lifetimes
from lored.runtime.clock import WallClock
from lored.runtime.incidents import Incidents
from lored.runtime.jobs import Jobs
from lored.staleness.service import Inspector
from lored.sync.backup import Backup
from lored.system.build import Build
from lored.system.config.layers import Config
from lored.system.config.workdirs import Workdir
from lored.system.home import Home
from lored.system.trust import Trust
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower
from lored.writer.places import Places
from lored.writer.requests import Request
from lored.writer.routing import Router
from lored.writer.writer import Writer
from lored.writer.writes import Writes

Q = TypeVar("Q", bound=Request)
W = TypeVar("W", bound=Writes)
R = TypeVar("R", bound=Struct)


class Page(Protocol):
    async def admit(self, port: int, link: str) -> str: ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Daemon:
    """The parts of a running daemon."""

    home: Home
    started: datetime
    clock: WallClock
    jobs: Jobs
    incidents: Incidents
    index: Index
    writer: Writer
    places: Places
    sessions: Sessions
    trust: Trust
    build: Build
    archive: Archive
    follower: Follower
    library: Library
    compiler: Compiler
    publisher: Publisher
    worktrees: Worktrees
    backup: Backup
    tokens: Tokens
    projects: Atlas
    lifetimes: Lifetimes
    scribe: Scribe
    learner: Learner
    inspector: Inspector
    meaning: Meaning
    page: Page
    purger: Purger
    # Awaited when a setting has been changed through the daemon.
    on_config: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True)
class Call:
    daemon: Daemon
    caller: Caller
    workdir: Workdir
    config: Config
    idempotency_key: str
    # The same caller in another folder, provided that it has a right there. The transport supplies it.
    moved_to: Callable[[str | None, Right | None], Awaitable["Call"]]
    # If the caller's repository has memory files of its own.
    worktree: Worktree | None = None

    @property
    def publishes_to(self) -> Worktree | None:
        """Only where the user has asked for it: a stranger's clone may well have such a folder."""
        wanted = self.caller.mode == "remote" and self.daemon.trust.covers(*self.workdir.identity)
        return self.worktree if wanted else None

    def writes(self, sort: type[W]) -> W:
        return sort(self.caller, self.config.settings, self.daemon.places, publishing=bool(self.publishes_to))

    @property
    def router(self) -> Router:
        return Router(self.caller, self.config.settings, self.daemon.places)


@dataclass(frozen=True)
class Tool(Generic[R]):
    """How an operation is offered to a model."""

    description: str
    # A model reads text more cheaply than JSON.
    render: Callable[[R], str]
    # The request's fields that the tool's schema shows. Every one costs tokens in every session.
    arguments: tuple[str, ...]
    # Those that it shows without their descriptions, since their names or the tool's description say enough.
    bare: tuple[str, ...] = ()


@dataclass(frozen=True)
class Operation(Generic[Q, R]):
    summary: str
    request: type[Q]
    reply: type[R]
    handler: Callable[[Call, Q], Awaitable[R]]
    right: Right | None = "read"
    # False for those that must answer while the index is being built.
    needs_index: bool = True
    tool: Tool[R] | None = None


AnyOperation = Operation[Any, Any]
