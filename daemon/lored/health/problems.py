"""Finding what is wrong with the daemon, for `lorectl status` and `lorectl doctor`."""

import contextlib
import sqlite3

from lore_client import __version__
from lored.callers.call import Call
from lored.documents.library import Library
from lored.graph.compiler import Compiler
from lored.index.database import IndexUnusable
from lored.index.documents import Documents
from lored.index.passages import PassageIndex
from lored.model.secrets import mask
from lored.review import scope_questions
from lored.review.scope_questions import ScopeNotice
from lored.sync.status import problems_of, states_of
from lored.system.schemas import read_schema
from lored.transcripts.archive import Archive

# The errors of a failing disk. They are suppressed, since `status` must answer even then.
DISK_FAULTS = (OSError, sqlite3.Error, IndexUnusable)


async def daemon_problems(call: Call) -> list[str]:
    if call.caller.token:
        return []  # A token's holder is not on this machine, which is what the problems are about.
    is_person = call.caller.kind == "person"
    failures, build = call.runtime.jobs.failures, call.runtime.build
    if is_person:
        problems = list(failures.values())
    else:
        # A failure's message may name the folder of a project that this agent has no part in.
        problems = [f"{name} failed. The user can see why with `lorectl status`." for name in failures]
    archive = call.service(Archive)
    with contextlib.suppress(*DISK_FAULTS):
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
    """List the problems with schemas, the model, syncing, the repository's memory files, and documents."""
    settings = call.config.settings
    problems = [read_schema(call.home.stores)[1], call.service(Compiler).models.problem(settings.provider)]
    problems += [read_schema(call.home.stores, team.name)[1] for team in settings.stores]
    problems += problems_of(states_of(call))
    if call.worktree:
        problems += call.worktree.faults[:10]
    for root in call.service(Library).roots:
        if root.namespace and root.is_gone:
            problems.append(f"The watched folder {root.folder} is gone. Bring it back, or use `lorectl watch remove`.")
    with contextlib.suppress(*DISK_FAULTS):
        documents = Documents(call.index.rows)
        problems += [f"{path}: {fault}." for path, fault in documents.problems(10)]
        if failed := documents.failed_extractions():
            problems.append(
                f"The model's reply was of no use for {failed:,} of the passages. Run `lorectl compile --retry`."
            )
    return list(filter(None, problems))


def scope_notices(call: Call) -> list[ScopeNotice]:
    if call.caller.kind != "person" or not call.index.is_ready:
        return []
    return scope_questions.notices(call.index.rows, call.config.settings, call.workdir, call.caller.place)
