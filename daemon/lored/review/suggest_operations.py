"""Operations that only suggest: tasks to close, procedures to write, and the material for a digest."""

import contextlib
import os
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope, Limit, bounded
from lored.digests import material
from lored.index.passages import PassageIndex
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.details import TASK
from lored.model.errors import Unavailable
from lored.model.memories import short_id
from lored.model.times import parse_period
from lored.projects.maps import ProjectMaps
from lored.projects.requests import Commit, ListCommits
from lored.recall.facts import GraphView
from lored.recall.visibility import visible, visible_claims, visible_passages
from lored.review import procedures
from lored.review.done_tasks import Evidence, Suggestion, suggestions
from lored.review.procedures import ProcedureCandidate
from lored.transcripts.archive import Archive

_MOST_TASKS = 500
_MOST_MEMORIES = 2_000


class Suggestions(Struct, frozen=True):
    suggestions: list[Suggestion]


class ListCandidates(InScope, frozen=True, kw_only=True):
    limit: Limit = 50


class Candidates(Struct, frozen=True):
    candidates: list[ProcedureCandidate]


class Gather(InScope, frozen=True, kw_only=True):
    period: Annotated[str, Meta(description="FIRST..LAST, a day, or an age. Default: the last seven days.")] = "6d"


class Material(Struct, frozen=True):
    period: str
    text: Annotated[str, Meta(description="Empty if nothing happened.")]


async def reconcile(call: Call, request: InScope) -> Suggestions:
    index, place = call.index, call.caller.place
    selection = replace(visible(index.rows, call.caller, request.scope), hide_shadowed=True)
    tasks = await index.scan(
        lambda rows: [its.memory() for its in rows.select(replace(selection, kinds=(TASK,)), limit=_MOST_TASKS)]
    )
    if not tasks:
        return Suggestions([])
    since: datetime = min(task.created for task in tasks)
    commits: list[Commit] = []
    if call.workdir.checkout and place.root:
        # Where git cannot tell the history, the memories alone are looked at.
        with contextlib.suppress(Unavailable):
            commits = await call.service(ProjectMaps).ask_worker(ListCommits(os.fsencode(place.root), since))

    def compare(rows: Rows) -> list[Suggestion]:
        later = [row.memory() for row in rows.select(replace(selection, since=since.timestamp()), limit=_MOST_MEMORIES)]
        found: list[Suggestion] = []
        for scope in {task.scope for task in tasks}:
            # A task of another repository is not done by this one's commits or memories.
            near = [
                its
                for its in later
                if its.kind != TASK
                and (its.scope == scope or {scope, its.scope} <= {*place.scopes} or scope == scopes.GLOBAL)
            ]
            evidence = [Evidence(f"memory {short_id(its.id)}", its.updated, its.text, False) for its in near]
            evidence += [
                Evidence(f"commit {its.id[:10]}", its.time, its.message, True)
                for its in commits
                if scope in place.scopes
            ]
            evidence.sort(key=lambda its: its.time, reverse=True)
            found += suggestions([task for task in tasks if task.scope == scope], evidence)
        return sorted(found, key=lambda its: its.title)

    return Suggestions(await index.scan(compare))


async def procedure_candidates(call: Call, request: ListCandidates) -> Candidates:
    index, caller = call.index, call.caller
    selection, reach = visible(index.rows, caller, request.scope), visible_claims(index.rows, caller, request.scope)
    found = await index.scan(
        lambda rows: procedures.candidates(rows, selection, GraphView(rows, reach, index.schema, 50), caller.now)
    )
    return Candidates(found[: request.limit])


async def digest_material(call: Call, request: Gather) -> Material:
    index, (first, last) = call.index, parse_period(request.period, call.caller.now, call.caller.zone)
    selection = material.during(visible(index.rows, call.caller, request.scope), first, last, call.caller.zone)
    lines = await index.scan(
        lambda rows: material.lines_about(row.memory() for row in rows.select(selection, limit=material.MOST_MEMORIES))
    )

    def said(passages: PassageIndex) -> list[str]:
        return material.sessions_in(passages, visible_passages(passages, call.caller, selection, call.places.directory))

    return Material(f"{first}..{last}", "\n".join(lines + (await call.service(Archive).scan(said) or [])))


def render_suggestions(reply: Suggestions) -> str:
    lines = [f'{short_id(its.id)} {its.title} — {its.source} says: "{its.says}"' for its in reply.suggestions]
    return (
        bounded(["These seem done. Check, then revise with action close.", *lines], "\n")
        if lines
        else "No task seems done."
    )


def render_candidates(reply: Candidates) -> str:
    lines = [
        f"{its.about}: " + "; ".join(f"{short_id(s.id)} {s.title}" for s in its.sources) for its in reply.candidates
    ]
    advice = "To propose one: remember with kind procedure, steps, and these ids as sources."
    return bounded([advice, *lines], "\n") if lines else "Nothing has recurred enough for a procedure."


def render_material(reply: Material) -> str:
    advice = f"Write a short digest of this, then remember it with kind digest and period {reply.period}."
    return bounded([advice, *reply.text.split("\n")], "\n") if reply.text else f"Nothing happened in {reply.period}."
