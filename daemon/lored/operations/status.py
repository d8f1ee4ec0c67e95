"""What the daemon says of itself, and of what is wrong."""

import contextlib
import os
import sqlite3
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import __version__
from lore_client.shims import shim_command
from lored.callers.call import Call
from lored.documents.library import Library
from lored.graph.compiler import Compiler
from lored.index.database import IndexUnusable
from lored.index.documents import Documents
from lored.index.meaning.service import Meaning
from lored.index.passages import PassageIndex
from lored.index.reaches import parts_of
from lored.model import scopes
from lored.model.caller import EVERY, PUBLIC
from lored.model.lifecycles import ACTIVE
from lored.model.secrets import mask
from lored.providers import Spend
from lored.recall.visibility import visible
from lored.review import scope_questions
from lored.review.scope_questions import ScopeNotice
from lored.runtime.incidents import Incident, Incidents
from lored.runtime.jobs import Job
from lored.sync.status import StoreState, problems_of, states_of
from lored.system.schemas import read_schema
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower
from lored.writer.requests import Request

# Status must answer on a failing disk too.
_DISK_FAULTS = (OSError, sqlite3.Error, IndexUnusable)


class SessionTotals(Struct, frozen=True):
    sessions: int
    passages: int
    skipped_rows: Annotated[int, Meta(description="Rows of watched transcripts that were not understood.")]
    watching: Annotated[dict[str, str], Meta(description="Each watched host's folder.")]
    only_hooked: Annotated[list[str], Meta(description="Those of them recorded only where Lore's hooks run.")]
    recording: Annotated[bool, Meta(description="The setting `sessions.record`, here.")]


class Status(Struct, frozen=True, kw_only=True):
    running: bool
    pid: int
    version: str
    started: datetime
    home: str
    socket: str
    hook_command: Annotated[list[str], Meta(description="The argv that `init` installs, less the host's name.")]
    mcp_command: Annotated[list[str], Meta(description="The argv of the MCP server.")]
    backlog: Annotated[int, Meta(description="Journal segments and hosts' files that wait to be indexed.")]
    problems: list[str]
    incidents: Annotated[
        list[Incident], Meta(description="Faults of the last day that the daemon has got over. Empty for an agent.")
    ]
    semantic: Annotated[bool, Meta(description="Whether search by meaning is in use.")]
    search: Annotated[str, Meta(description="Which search is in use, and why.")]
    mode: str
    scopes: Annotated[list[str], Meta(description="Those that apply to the caller's folder, in order.")]
    namespaces: Annotated[list[str], Meta(description="Those that the caller sees; * is all.")]
    memories: Annotated[int | None, Meta(description="Live ones that the caller sees. Null during a rebuild.")]
    waiting_for_trust: Annotated[list[str], Meta(description="The repository's settings that do not apply yet.")]
    notices: list[str]
    service: Annotated[bool, Meta(description="Whether a service manager runs this daemon.")]
    jobs: Annotated[list[Job], Meta(description="Background work, with its last success. Empty for an agent.")]
    sessions: Annotated[SessionTotals | None, Meta(description="What is kept of sessions. Null for an agent.")]
    unreadable_namespaces: Annotated[
        list[str],
        Meta(description="Those with content that some agents may not read, each with which. Empty for an agent."),
    ]
    spend: Annotated[Spend | None, Meta(description="On model calls. Null with no model, and for an agent.")]
    stores: Annotated[list[StoreState], Meta(description="How each stands against its remote. Empty for an agent.")]


async def status(call: Call, _: Request) -> Status:
    caller, home = call.caller, str(call.home.path)
    index, memories, provider = call.index, None, call.config.settings.provider
    if index.is_ready and "read" in caller.rights:
        tallies = index.rows.tallies(visible(index.rows, caller, scopes.ALL))
        memories = sum(tally.memories for tally in tallies if tally.status == ACTIVE)
    config_problems = list(call.config.problems)
    if config_problems and caller.kind != "person":
        # They quote the file, and an untrusted repository's words must not reach a model.
        config_problems = ["The configuration has a problem. The user can see it with `lorectl status`."]
    problems = [*await daemon_problems(call), *config_problems]
    if call.workdir.denied:
        problems.append(call.workdir.denied)
    return Status(
        running=True,
        pid=os.getpid(),
        version=__version__,
        started=call.runtime.started,
        home=home,
        socket=call.home.address,
        hook_command=shim_command("hook", home),
        mcp_command=shim_command("mcp", home),
        backlog=index.backlog
        + call.service(Follower).backlog
        + call.service(Library).backlog * (caller.kind == "person"),
        problems=[mask(problem).text for problem in problems],
        incidents=call.service(Incidents).recent if caller.kind == "person" else [],
        semantic=call.service(Meaning).is_ready("memories"),
        search=call.service(Meaning).describe(call.config.settings.semantic),
        mode=caller.mode,
        scopes=list(caller.place.scopes),
        namespaces=sorted(caller.namespaces if "*" in caller.namespaces else caller.namespaces | {PUBLIC}),
        memories=memories,
        waiting_for_trust=[*call.config.waiting_for_trust, *["memory files"] * bool(caller.place.waiting_files)],
        notices=[" ".join(notice) for notice in scope_notices(call)],
        service=call.runtime.build.managed,
        jobs=call.runtime.jobs.all if caller.kind == "person" else [],
        unreadable_namespaces=_unreadable(call) if caller.kind == "person" and index.is_ready else [],
        spend=call.service(Compiler).models.spend(provider) if provider.model and caller.kind == "person" else None,
        stores=states_of(call) if caller.kind == "person" else [],
        sessions=await _sessions(call) if caller.kind == "person" else None,
    )


async def _sessions(call: Call) -> SessionTotals:
    follower, totals, skipped = call.service(Follower), None, 0
    with contextlib.suppress(*_DISK_FAULTS):
        skipped = follower.bookmarks.skipped_rows()
        totals = await call.service(Archive).look(PassageIndex.totals)
    return SessionTotals(
        *totals or (0, 0), skipped, follower.watching, follower.only_hooked, call.config.settings.sessions.record
    )


def _unreadable(call: Call) -> list[str]:
    held = {parts_of(reach).namespace for reach in call.index.rows.reaches()} - {PUBLIC}
    barred = {
        name: [rule for rule in call.config.settings.agents if not {name, EVERY} & {*rule.read}]
        for name in sorted(held)
    }
    return [
        f"{name} ({', '.join(' in '.join(filter(None, [rule.host or 'agents', rule.repository])) for rule in rules)})"
        for name, rules in barred.items()
        if rules
    ]


def _document_problems(call: Call) -> list[str]:
    if call.caller.kind != "person" or not call.index.is_ready:
        return []
    problems = [read_schema(call.home.stores)[1], call.service(Compiler).models.problem(call.config.settings.provider)]
    problems += [read_schema(call.home.stores, team.name)[1] for team in call.config.settings.stores]
    problems += problems_of(states_of(call)) + (call.worktree.faults[:10] if call.worktree else [])
    missing = (shelf.folder for shelf in call.service(Library).roots if shelf.namespace and shelf.is_gone)
    problems += [
        f"The watched folder {folder} is gone. Bring it back, or use `lorectl watch remove`." for folder in missing
    ]
    with contextlib.suppress(*_DISK_FAULTS):
        documents = Documents(call.index.rows)
        problems += [f"{path}: {fault}." for path, fault in documents.problems(10)]
        if failed := documents.failed_extractions():
            problems.append(
                f"The model's reply was of no use for {failed:,} of the passages. Run `lorectl compile --retry`."
            )
    return list(filter(None, problems))


async def daemon_problems(call: Call) -> list[str]:
    build = call.runtime.build
    if call.caller.token:
        return []  # They are about a machine that it is not on.
    problems = list(call.runtime.jobs.failures.values())
    if call.caller.kind != "person":
        # They may name the folder of a project that this agent has no part in.
        problems = [
            f"{name} failed. The user can see why with `lorectl status`." for name in call.runtime.jobs.failures
        ]
    with contextlib.suppress(*_DISK_FAULTS):
        for name in await call.service(Archive).look(PassageIndex.damaged) or ():
            path = call.service(Archive).files.folder / name
            problems.append(f"{path} has a line that is damaged, or from a newer Lore. Delete that line, or upgrade.")
    if build.managed and build.newer_client:
        problems.append(
            f"The service runs Lore {__version__}, and Lore {build.newer_client} is installed elsewhere. "
            "Run the newer one's `lorectl service install`."
        )
    return [mask(problem).text for problem in [*problems, *call.index.findings(), *_document_problems(call)]]


def scope_notices(call: Call) -> list[ScopeNotice]:
    if call.caller.kind != "person" or not call.index.is_ready:
        return []
    return scope_questions.notices(call.index.rows, call.config.settings, call.workdir, call.caller.place)


def render_status(reply: Status) -> str:
    count = "its index is being built" if reply.memories is None else f"{reply.memories} memories"
    return "\n".join(
        [
            f"Lore {reply.version}, mode {reply.mode}, {count}.",
            f"Scopes here: {', '.join(reply.scopes)}",
            f"Search goes {reply.search.partition(':')[0]}.",
            f"Namespaces: {', '.join(reply.namespaces)}",
            *(f"Problem: {problem}" for problem in reply.problems),
        ]
    )
