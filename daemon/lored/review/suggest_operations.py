"""Operations that suggest tasks to close and procedures to write. They change nothing."""

import contextlib
import os
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope, Limit, bounded
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model import scopes
from lored.model.details import TASK
from lored.model.errors import Unavailable
from lored.model.memories import Memory, short_id
from lored.projects.maps import ProjectMaps
from lored.projects.requests import Commit, ListCommits
from lored.recall.facts import GraphView
from lored.recall.visibility import visible, visible_claims
from lored.review import procedures
from lored.review.done_tasks import Evidence, Suggestion, finished_tasks
from lored.review.procedures import ProcedureCandidate

_MOST_TASKS = 500
_MOST_MEMORIES = 2_000


class Suggestions(Struct, frozen=True):
    suggestions: list[Suggestion]


class ListCandidates(InScope, frozen=True, kw_only=True):
    limit: Limit = 50


class Candidates(Struct, frozen=True):
    candidates: list[ProcedureCandidate]


async def reconcile(call: Call, request: InScope) -> Suggestions:
    place = call.caller.place
    selection = replace(visible(call.index.rows, call.caller, request.scope), hide_shadowed=True)
    tasks = await call.index.scan(lambda rows: _memories(rows, replace(selection, kinds=(TASK,)), _MOST_TASKS))
    if not tasks:
        return Suggestions([])
    since = min(task.created for task in tasks)
    commits: list[Commit] = []
    if call.workdir.checkout and place.root:
        # If git cannot list the commits, the memories are the only evidence.
        with contextlib.suppress(Unavailable):
            commits = await call.service(ProjectMaps).ask_worker(ListCommits(os.fsencode(place.root), since))

    def compare(rows: Rows) -> list[Suggestion]:
        memories = _memories(rows, replace(selection, since=since.timestamp()), _MOST_MEMORIES)
        suggestions: list[Suggestion] = []
        for scope in {task.scope for task in tasks}:
            evidence = _evidence_for(scope, place.scopes, memories, commits)
            suggestions += finished_tasks([task for task in tasks if task.scope == scope], evidence)
        return sorted(suggestions, key=lambda suggestion: suggestion.title)

    return Suggestions(await call.index.scan(compare))


def _memories(rows: Rows, selection: Selection, limit: int) -> list[Memory]:
    return [row.memory() for row in rows.select(selection, limit=limit)]


def _evidence_for(scope: str, here: Sequence[str], memories: list[Memory], commits: list[Commit]) -> list[Evidence]:
    """What may report a task of `scope` as done, newest first. Work here does not finish another repository's task."""
    evidence = [
        Evidence(f"memory {short_id(memory.id)}", memory.updated, memory.text, False)
        for memory in memories
        if memory.kind != TASK and (scope in (memory.scope, scopes.GLOBAL) or {scope, memory.scope}.issubset(here))
    ]
    if scope in here:
        evidence += [Evidence(f"commit {commit.id[:10]}", commit.time, commit.message, True) for commit in commits]
    return sorted(evidence, key=lambda item: item.time, reverse=True)


async def procedure_candidates(call: Call, request: ListCandidates) -> Candidates:
    index, caller = call.index, call.caller
    selection = visible(index.rows, caller, request.scope)
    claims = visible_claims(index.rows, caller, request.scope)
    candidates = await index.scan(
        lambda rows: procedures.candidates(rows, selection, GraphView(rows, claims, index.schema, 50), caller.now)
    )
    return Candidates(candidates[: request.limit])


def render_suggestions(reply: Suggestions) -> str:
    lines = [f'{short_id(task.id)} {task.title} — {task.source} says: "{task.says}"' for task in reply.suggestions]
    advice = "These seem done. Check, then revise with action close."
    return bounded([advice, *lines], "\n") if lines else "No task seems done."


def render_candidates(reply: Candidates) -> str:
    lines = [
        f"{candidate.about}: " + "; ".join(f"{short_id(source.id)} {source.title}" for source in candidate.sources)
        for candidate in reply.candidates
    ]
    advice = "To propose one: remember with kind procedure, steps, and these ids as sources."
    return bounded([advice, *lines], "\n") if lines else "Nothing has recurred enough for a procedure."
