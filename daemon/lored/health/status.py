"""The `status` operation: the daemon's state and problems, and what applies to the caller."""

import contextlib
import itertools
import os
import sqlite3
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from lore_client import __version__
from lore_client.shims import shim_command
from lored.callers.call import Call
from lored.documents.library import Library
from lored.documents.roots import DocumentRoot
from lored.episodes.service import Episodes
from lored.graph.compiler import Compiler
from lored.health.syncing import sync_problems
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
from lored.repo_files.rule_files import USUAL_FILES, USUAL_FOLDERS
from lored.repo_files.rule_sources import RuleSources
from lored.review import scope_questions
from lored.review.scope_questions import ScopeNotice
from lored.runtime.incidents import Incident, Incidents
from lored.runtime.jobs import Job
from lored.sync.status import StoreState, problems_of, states_of
from lored.system.schemas import read_schema
from lored.transcripts.archive import Archive
from lored.transcripts.follower import Follower
from lored.writer.requests import Request

# The errors of a failing disk. They are suppressed, since `status` must answer even then.
_DISK_FAULTS = (OSError, sqlite3.Error, IndexUnusable)
_MOST_DOCUMENTS_NAMED = 10
# SQLite takes a negative limit as none.
_NO_LIMIT = -1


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
    reading: Annotated[
        dict[str, int], Meta(description="Folders of documents, each with its files that wait. Empty for an agent.")
    ]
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
    episodes: Annotated[int, Meta(description="Those that the caller sees, from sessions and commits, in any scope.")]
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
    caller, index = call.caller, call.index
    home = str(call.home.path)
    is_person = caller.kind == "person"
    memories = None
    if index.is_ready and "read" in caller.rights:
        tallies = index.rows.tallies(visible(index.rows, caller, scopes.ALL))
        memories = sum(tally.memories for tally in tallies if tally.status == ACTIVE)
    problems = await _problems(call)
    backlog = index.backlog + call.service(Follower).backlog
    if is_person:
        backlog += call.service(Library).backlog
    waiting_for_trust = list(call.config.waiting_for_trust)
    if caller.place.waiting_files:
        waiting_for_trust.append("memory files")
    if _have_rule_files_to_wait(call):
        waiting_for_trust.append("rule files")
    provider = call.config.settings.provider
    return Status(
        running=True,
        pid=os.getpid(),
        version=__version__,
        started=call.runtime.started,
        home=home,
        socket=call.home.address,
        hook_command=shim_command("hook", home),
        mcp_command=shim_command("mcp", home),
        backlog=backlog,
        reading={str(path): count for path, count in call.service(Library).backlog_by_root.items() if is_person},
        problems=problems,
        incidents=call.service(Incidents).recent if is_person else [],
        semantic=call.service(Meaning).is_ready("memories"),
        search=call.service(Meaning).describe(call.config.settings.semantic),
        mode=caller.mode,
        scopes=list(caller.place.scopes),
        namespaces=sorted(caller.namespaces if EVERY in caller.namespaces else caller.namespaces | {PUBLIC}),
        memories=memories,
        episodes=_count_episodes(call),
        waiting_for_trust=waiting_for_trust,
        notices=[" ".join(notice) for notice in scope_notices(call)],
        service=call.runtime.build.managed,
        jobs=call.runtime.jobs.all if is_person else [],
        unreadable_namespaces=_unreadable_namespaces(call) if is_person and index.is_ready else [],
        spend=call.service(Compiler).models.spend(provider) if provider.model and is_person else None,
        stores=states_of(call) if is_person else [],
        sessions=await _session_totals(call) if is_person else None,
    )


async def _problems(call: Call) -> list[str]:
    problems = await daemon_problems(call) + document_problems(call)
    if call.caller.kind == "person":
        problems += call.config.problems
        follower = call.service(Follower)
        problems += follower.silences.problems(list(follower.watching))
    elif call.config.problems:
        # The problems quote the settings file, and an untrusted repository's words must not reach a model.
        problems.append("The configuration has a problem. The user can see it with `lorectl status`.")
    if call.workdir.denied:
        problems.append(call.workdir.denied)
    return [mask(problem).text for problem in problems]


async def _session_totals(call: Call) -> SessionTotals:
    follower = call.service(Follower)
    sessions = passages = skipped = 0
    with contextlib.suppress(*_DISK_FAULTS):
        skipped = follower.bookmarks.skipped_rows()
        sessions, passages = await call.service(Archive).look(PassageIndex.totals) or (0, 0)
    recording = call.config.settings.sessions.record
    return SessionTotals(sessions, passages, skipped, follower.watching, follower.only_hooked, recording)


def _have_rule_files_to_wait(call: Call) -> bool:
    checkout = call.workdir.checkout
    if not checkout or not call.config.settings.rule_files or call.caller.mode == "off":
        return False
    if not call.runtime.trust.covers(*call.workdir.identity):
        return any(os.path.lexists(os.path.join(checkout.root, name)) for name in (*USUAL_FILES, *USUAL_FOLDERS))
    source = call.service(RuleSources).at(checkout.root)
    return bool(source and source.found.waiting)


def _count_episodes(call: Call) -> int:
    if call.index.is_ready and "read" in call.caller.rights:
        with contextlib.suppress(*_DISK_FAULTS):
            groups = call.service(Episodes).look(call.caller, None, lambda episodes: episodes.groups)
            return sum(group.size for group in groups or ())
    return 0


def _unreadable_namespaces(call: Call) -> list[str]:
    """Name each namespace in use that some agents may not read, as in "me (codex, agents in acme/shop)"."""
    lines = []
    for namespace in sorted({parts_of(reach).namespace for reach in call.index.rows.reaches()} - {PUBLIC}):
        rules = [rule for rule in call.config.settings.agents if namespace not in rule.read and EVERY not in rule.read]
        if agents := [" in ".join(filter(None, [rule.host or "agents", rule.repository])) for rule in rules]:
            lines.append(f"{namespace} ({', '.join(agents)})")
    return lines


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


async def daemon_problems(call: Call) -> list[str]:
    """List what is wrong with the jobs, the archive, the service and the index. `lorectl doctor` shows these too."""
    if call.caller.token:
        return []  # The problems concern this machine, and a caller with a token is on another.
    is_person = call.caller.kind == "person"
    failures, build = call.runtime.jobs.failures, call.runtime.build
    if is_person:
        problems = list((failures | sync_problems(call)).values())
    else:
        # A failure's message may name the folder of a project that this agent has no part in.
        problems = [f"{name} failed. The user can see why with `lorectl status`." for name in failures]
    archive = call.service(Archive)
    with contextlib.suppress(*_DISK_FAULTS):
        for name in await archive.look(PassageIndex.damaged) or ():
            path = archive.files.folder / name
            problems.append(f"{path} has a line that is damaged, or from a newer Lore. Delete that line, or upgrade.")
    if build.managed and build.newer_client:
        problems.append(
            f"The service runs Lore {__version__}, and Lore {build.newer_client} is installed elsewhere. "
            "Run the newer one's `lorectl service install`."
        )
    problems += call.index.findings()
    if is_person and call.index.is_ready:
        problems += _content_problems(call)
    return [mask(problem).text for problem in problems]


def _content_problems(call: Call) -> list[str]:
    """List the problems with schemas, the model, syncing, the repository's memory files, and extraction."""
    settings = call.config.settings
    problems = [read_schema(call.home.stores)[1], call.service(Compiler).models.problem(settings.provider)]
    problems += [read_schema(call.home.stores, team.name)[1] for team in settings.stores]
    problems.append(call.service(Meaning).problem(settings.semantic))
    problems += problems_of(states_of(call))
    if call.worktree:
        problems += call.worktree.faults[:10]
    if source := call.service(RuleSources).at(call.workdir.root):
        problems += source.found.faults
    with contextlib.suppress(*_DISK_FAULTS):
        if failed := Documents(call.index.rows).failed_extractions():
            problems.append(
                f"The model's reply was of no use for {failed:,} of the passages. Run `lorectl compile --retry`."
            )
    return list(filter(None, problems))


def document_problems(call: Call) -> list[str]:
    """List what is wrong with the documents that apply where the caller is. These are no failures of Lore's."""
    if call.caller.kind != "person" or call.caller.token or not call.index.is_ready:
        return []
    library, place = call.service(Library), call.caller.place

    def applies(root: DocumentRoot | None) -> bool:
        if root is None or root.scope not in place.scopes:
            return False
        return not call.places.directory.is_foreign(root.written_in, place.all_lineages)

    problems = [
        f"The watched path {root.folder} is gone. Bring it back, or use `lorectl watch remove`."
        for root in library.roots
        if root.namespace and applies(root) and root.is_gone
    ]
    with contextlib.suppress(*_DISK_FAULTS):
        faults = Documents(call.index.rows).problems(_NO_LIMIT)
        here = (f"{path}: {fault}." for path, fault in faults if applies(library.root_of(Path(path))))
        problems += itertools.islice(here, _MOST_DOCUMENTS_NAMED)
    return [mask(problem).text for problem in problems]


def scope_notices(call: Call) -> list[ScopeNotice]:
    if call.caller.kind != "person" or not call.index.is_ready:
        return []
    return scope_questions.notices(call.index.rows, call.config.settings, call.workdir, call.caller.place)
