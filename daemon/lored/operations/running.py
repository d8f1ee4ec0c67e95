"""Operations on the daemon itself."""

import os
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import __version__
from lore_client.shims import shim_command
from lored.model import scopes
from lored.model.caller import PUBLIC
from lored.model.memories import ACTIVE
from lored.model.secrets import mask
from lored.operations.call import Call
from lored.recall.visibility import visible
from lored.writer.requests import Request


class Status(Struct, frozen=True, kw_only=True):
    running: bool
    pid: int
    version: str
    started: datetime
    home: str
    socket: str
    hook_command: Annotated[list[str], Meta(description="The argv that `init` installs, less the host's name.")]
    mcp_command: Annotated[list[str], Meta(description="The argv of the MCP server.")]
    backlog: Annotated[int, Meta(description="Journal segments that wait to be indexed.")]
    problems: list[str]
    semantic: Annotated[bool, Meta(description="Whether search by meaning is in use.")]
    mode: str
    scopes: Annotated[list[str], Meta(description="Those that apply to the caller's folder, in order.")]
    namespaces: Annotated[list[str], Meta(description="Those that the caller sees; * is all.")]
    memories: Annotated[int | None, Meta(description="Live ones that the caller sees. Null during a rebuild.")]
    waiting_for_trust: Annotated[list[str], Meta(description="The repository's settings that do not apply yet.")]
    notices: list[str]


class Stopping(Struct, frozen=True):
    pid: int


async def status(call: Call, _: Request) -> Status:
    daemon, caller, home = call.daemon, call.caller, str(call.daemon.home.path)
    index, memories = daemon.index, None
    if index.is_ready and "read" in caller.rights:
        tallies = index.rows.tallies(visible(index.rows, caller, scopes.ALL))
        memories = sum(tally.memories for tally in tallies if tally.status == ACTIVE)
    config_problems = list(call.config.problems)
    if config_problems and caller.kind != "person":
        # They quote the file, and an untrusted repository's words must not reach a model.
        config_problems = ["The configuration has a problem. The user can see it with `lorectl status`."]
    problems = [*daemon.jobs.failures.values(), *config_problems, *index.findings()]
    return Status(
        running=True,
        pid=os.getpid(),
        version=__version__,
        started=daemon.started,
        home=home,
        socket=str(daemon.home.socket),
        hook_command=shim_command("hook", home),
        mcp_command=shim_command("mcp", home),
        backlog=index.backlog,
        problems=[mask(problem).text for problem in problems],
        semantic=False,
        mode=caller.mode,
        scopes=list(caller.place.scopes),
        namespaces=sorted(caller.namespaces if "*" in caller.namespaces else caller.namespaces | {PUBLIC}),
        memories=memories,
        waiting_for_trust=list(call.config.waiting),
        notices=left_behind(call),
    )


def left_behind(call: Call) -> list[str]:
    if call.caller.kind != "person" or not call.daemon.index.is_ready:
        return []
    return [
        f"The memories in {scope} no longer apply here. To bring them along: lorectl scopes alias {scope} repo"
        for scope in call.daemon.places.left_behind(call.site, call.caller.place)
    ]


async def wait(call: Call, request: Request) -> Status:
    await call.daemon.index.settle()
    return await status(await call.moved_to(call.site.cwd, None), request)


async def reindex(call: Call, request: Request) -> Status:
    await call.daemon.index.rebuild()
    return await wait(call, request)


async def stop(call: Call, _: Request) -> Stopping:
    call.daemon.stopping.set()
    return Stopping(os.getpid())


def render_status(reply: Status) -> str:
    count = "its index is being built" if reply.memories is None else f"{reply.memories} memories"
    return "\n".join(
        [
            f"Lore {reply.version}, mode {reply.mode}, {count}.",
            f"Scopes here: {', '.join(reply.scopes)}",
            f"Namespaces: {', '.join(reply.namespaces)}",
            *(f"Problem: {problem}" for problem in reply.problems),
        ]
    )
