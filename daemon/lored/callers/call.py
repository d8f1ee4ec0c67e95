"""What an operation is, what it is called with, and how a transport runs one."""

import logging
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

from lored.callers.identity import FIRST_LOOK_SECONDS, Callers
from lored.callers.origin import Origin
from lored.index.index import Index
from lored.model.caller import Caller, Right
from lored.model.decoding import convert
from lored.model.errors import Unavailable
from lored.repo_files.worktrees import Worktree
from lored.runtime.runtime import Runtime
from lored.runtime.scheduler import Scheduler
from lored.runtime.service import Service
from lored.system import disk
from lored.system.config.layers import Config
from lored.system.config.workdirs import Workdir
from lored.system.home import Home
from lored.writer.places import Places
from lored.writer.requests import Request
from lored.writer.routing import Router
from lored.writer.writer import Writer
from lored.writer.writes import Writes

log = logging.getLogger(__name__)
Q = TypeVar("Q", bound=Request)
R = TypeVar("R", bound=Struct)
S = TypeVar("S", bound=Service)
W = TypeVar("W", bound=Writes)


@dataclass(frozen=True)
class Daemon:
    """What every call uses. Other services are looked up by class, so the check of imports sees who uses them."""

    runtime: Runtime
    services: Scheduler
    index: Index
    writer: Writer
    places: Places
    callers: Callers

    async def call_for(
        self, origin: Origin, cwd: str | None, right: Right | None, *, patience: float = FIRST_LOOK_SECONDS
    ) -> "Call":
        return Call(self, origin, *await self.callers.identify(origin, cwd, right, patience=patience))

    async def perform(self, operation: "AnyOperation", fields: Any, origin: Origin) -> Struct:
        request = convert(fields, operation.request)

        async def attempt() -> Struct:
            reply: Struct = await operation.handler(await self.call_for(origin, request.cwd, operation.right), request)
            return reply

        try:
            return await self.index.use(attempt) if operation.needs_index or self.index.is_ready else await attempt()
        except (OSError, sqlite3.OperationalError) as error:
            log.exception("A call failed")
            if operation.needs_index or not self.index.is_ready:
                raise Unavailable(f"Lore cannot use {self.runtime.home.path}: {disk.explain(error)}.") from None
            # Status and stop must answer even when the index cannot catch up.
            return await attempt()


@dataclass(frozen=True)
class Call:
    daemon: Daemon
    origin: Origin
    caller: Caller
    workdir: Workdir
    config: Config
    # Set if the caller's repository has memory files of its own.
    worktree: Worktree | None

    @property
    def runtime(self) -> Runtime:
        return self.daemon.runtime

    @property
    def home(self) -> Home:
        return self.daemon.runtime.home

    @property
    def index(self) -> Index:
        return self.daemon.index

    @property
    def writer(self) -> Writer:
        return self.daemon.writer

    @property
    def places(self) -> Places:
        return self.daemon.places

    @property
    def router(self) -> Router:
        return Router(self.caller, self.config.settings, self.places)

    @property
    def publishes_to(self) -> Worktree | None:
        """The worktree whose `.lore/` gets this caller's writes. None unless the mode is `remote` and it is trusted."""
        wanted = self.caller.mode == "remote" and self.runtime.trust.covers(*self.workdir.identity)
        return self.worktree if wanted else None

    def service(self, kind: type[S]) -> S:
        return self.daemon.services.get(kind)

    def writes(self, kind: type[W]) -> W:
        return kind(self.caller, self.config.settings, self.places, publishing=bool(self.publishes_to))

    async def in_folder(self, cwd: str | None, right: Right | None) -> "Call":
        """A call from the same origin, but about another folder. Raises if the caller lacks `right` there."""
        return await self.daemon.call_for(self.origin, cwd, right)


@dataclass(frozen=True)
class Tool(Generic[R]):
    """How an operation is offered to a model."""

    description: str
    # Turns the reply into text, which costs a model fewer tokens than JSON.
    render: Callable[[R], str]
    # The request's fields that the tool lists, each with its description for a model. Every one costs tokens in every
    # session, so only those are listed that an agent commonly needs, or is told to use. The others are accepted too.
    arguments: dict[str, str]


@dataclass(frozen=True)
class Operation(Generic[Q, R]):
    summary: str
    # The handler's annotations give the types of the request and the reply, from which the routes and schemas are made.
    handler: Callable[[Call, Q], Awaitable[R]]
    right: Right | None = "read"
    # False for an operation that must answer while the index is being built.
    needs_index: bool = True
    tool: Tool[R] | None = None

    @property
    def request(self) -> type[Q]:
        request: type[Q] = list(self.handler.__annotations__.values())[1]
        return request

    @property
    def reply(self) -> type[R]:
        reply: type[R] = self.handler.__annotations__["return"]
        return reply


AnyOperation = Operation[Any, Any]
