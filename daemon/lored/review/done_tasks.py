"""The `reconcile` operation: finds the open tasks that a later commit message or memory reports as done."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import InScope, bounded
from lored.index.rows import Rows
from lored.index.terms import terms_of
from lored.model import scopes
from lored.model.details import TASK
from lored.model.errors import Unavailable
from lored.model.memories import Memory, one_line, short_id, shorten
from lored.projects.maps import ProjectMaps
from lored.projects.requests import ListCommits, LoggedCommit
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR, informativeness
from lored.runtime.connections import WorkerFailed

_UNFINISHED = re.compile(
    r"\b(?:wip|todo|fixme|draft|revert\w*|start(?:ed|ing)?|begin|began|part(?:ial\w*| \d| of)|first step|towards?|"
    r"prepar\w+|groundwork|attempt\w*|tr(?:y|ying|ied)|investigat\w+|plan(?:s|ned)?|yet|still|needs?|should|must|will|"
    r"going to|blocked|pending|reproduc\w+|failing test|until|once|before|when|if)\b"
    r"|(?:\bnot|n[’']t|\bnever) (?:been |be )?(?:\w+ed|done)\b",
    re.IGNORECASE,
)
_FINISHED = re.compile(
    r"\b(?:done|now|no longer|finished|completed?|fixed|resolved|merged|shipped|landed|deployed|released|implemented|"
    r"added|removed|dropped|deleted|migrated|upgraded|replaced|renamed|moved|rotated|switched|wrote|written|"
    r"documented|enabled)\b",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"\b(?:clos|fix|resolv|finish|complet)\w*\b", re.IGNORECASE)
# Groups of verbs that name one action. "Remove the cache" does not finish the task "Add the cache".
_ACTIONS = [
    frozenset(terms_of(words))
    for words in (
        "add enable introduce create implement support feat write",
        "remove disable drop delete retire",
        "fix resolve repair mend correct prevent",
        "upgrade bump update",
        "document docs describe",
        "skip ignore quarantine mute",
        "test cover",
        "refactor rename move tidy clean",
    )
]
_DOCUMENTING = _ACTIONS[4]
# Words are weighted by `informativeness`. A line is about a task if the words that it shares with the title make up
# `_MIN_SHARE` of the title's weight, and weigh at least `_MIN_WEIGHT`.
_MIN_SHARE = 0.7
_MIN_WEIGHT = 1.5
_MOST_TASKS = 500
_MOST_MEMORIES = 2_000


class Evidence(NamedTuple):
    source: str
    time: datetime
    text: str
    # A commit implies that the work was done, whereas a memory has to say so.
    is_commit: bool


class Suggestion(Struct, frozen=True):
    id: str
    title: str
    source: str
    says: str


class Suggestions(Struct, frozen=True):
    suggestions: list[Suggestion]


async def reconcile(call: Call, request: InScope) -> Suggestions:
    place = call.caller.place
    selection = replace(visible(call.index.rows, call.caller, request.scope), hide_shadowed=True)
    open_tasks = replace(selection, kinds=(TASK,))
    tasks = await call.index.scan(lambda rows: [row.memory() for row in rows.select(open_tasks, limit=_MOST_TASKS)])
    if not tasks:
        return Suggestions([])
    since = min(task.created for task in tasks)
    commits: list[LoggedCommit] = []
    if call.workdir.checkout and place.root:
        try:
            commits = await call.service(ProjectMaps).ask_worker(ListCommits(os.fsencode(place.root), since))
        except WorkerFailed:
            raise
        except Unavailable:
            pass  # Git cannot list the commits, so the memories are the only evidence.

    def compare(rows: Rows) -> list[Suggestion]:
        later = [row.memory() for row in rows.select(replace(selection, since=since.timestamp()), limit=_MOST_MEMORIES)]
        suggestions: list[Suggestion] = []
        for scope in {task.scope for task in tasks}:
            evidence = _evidence_for(scope, place.scopes, later, commits)
            suggestions += _finished_tasks([task for task in tasks if task.scope == scope], evidence)
        return sorted(suggestions, key=lambda suggestion: suggestion.title)

    return Suggestions(await call.index.scan(compare))


def _evidence_for(
    scope: str, here: Sequence[str], memories: list[Memory], commits: list[LoggedCommit]
) -> list[Evidence]:
    """The memories and commits that may report a task of `scope` as done, newest first. `here`: the caller's scopes."""
    evidence = [
        Evidence(f"memory {short_id(memory.id)}", memory.updated, memory.text, False)
        for memory in memories
        if memory.kind != TASK and (scope in (memory.scope, scopes.GLOBAL) or {scope, memory.scope}.issubset(here))
    ]
    if scope in here:
        evidence += [Evidence(f"commit {commit.id[:10]}", commit.time, commit.message, True) for commit in commits]
    return sorted(evidence, key=lambda item: item.time, reverse=True)


def _finished_tasks(tasks: list[Memory], evidence: Iterable[Evidence]) -> Iterator[Suggestion]:
    """Suggest tasks to close. `evidence` must be newest first, so that a revert is seen before what it reverts."""
    undecided = {task.id: (task, frozenset(terms_of(task.title)) - GRAMMAR) for task in tasks}
    for item in evidence:
        if not undecided:
            return
        text = item.text[:2_000]
        subject = text.partition("\n")[0] if item.is_commit else ""
        for line in re.split(r"\n|(?<=[.!?]) ", text):
            line_terms = frozenset(terms_of(line))
            for task, task_terms in list(undecided.values()):
                if item.time < task.created.replace(microsecond=0):
                    continue
                closes_by_id = short_id(task.id).partition("@")[0] in line and _CLOSING.search(line)
                if not (closes_by_id or _is_about(task.title, task_terms, line, line_terms, item)):
                    continue
                if "revert" in subject.lower()[:7]:
                    del undecided[task.id]
                elif closes_by_id or _sounds_finished(task, subject, line, is_commit=item.is_commit):
                    del undecided[task.id]
                    yield Suggestion(task.id, task.title, item.source, shorten(one_line(line), 200))


def _sounds_finished(task: Memory, subject: str, line: str, *, is_commit: bool) -> bool:
    # A word such as "draft" suggests unfinished work, unless the task's own title has it.
    doubts = {word.lower() for word in _UNFINISHED.findall(f"{subject}\n{line}")}
    return doubts.issubset(re.findall(r"\w+", task.title.lower())) and bool(is_commit or _FINISHED.search(line))


def _action_of(text: str) -> frozenset[str]:
    """The group in `_ACTIONS` that has a text's first word or, after a prefix such as `chore:`, its second word."""
    words = re.findall(r"[^\W\d]+", re.sub(r"\([^)]*\)", "", text))
    verbs = (terms_of(word)[:1] for word in words[: 2 if ":" in text[:30] else 1])
    return next((action for verb in verbs for action in _ACTIONS if action.intersection(verb)), frozenset())


def _is_about(title: str, task_terms: frozenset[str], line: str, line_terms: frozenset[str], item: Evidence) -> bool:
    """Whether a line has most of the words of a task's title, and all its numbers, and names no other action."""
    if task_terms.isdisjoint(line_terms):
        return False
    task_action = _action_of(title)
    line_action = _action_of(line) if item.is_commit else frozenset()
    if (not line_action or task_action is _DOCUMENTING) and task_action & line_terms:
        line_action = task_action
    other_actions = (action for action in _ACTIONS if task_action and not action & task_terms)
    if line_action != task_action and (line_action or any(action & line_terms for action in other_actions)):
        return False
    task_terms -= line_action
    numbers = {term for term in task_terms if term.isdecimal()}
    min_weight = _MIN_WEIGHT - 0.5 if line_action else _MIN_WEIGHT
    needed_weight = max(min_weight, _MIN_SHARE * sum(map(informativeness, task_terms)))
    return numbers <= line_terms and sum(map(informativeness, task_terms & line_terms)) >= needed_weight


def render_suggestions(reply: Suggestions) -> str:
    lines = [f'{short_id(task.id)} {task.title} — {task.source} says: "{task.says}"' for task in reply.suggestions]
    advice = "These seem done. Check, then revise with action close."
    return bounded([advice, *lines], "\n") if lines else "No task seems done."
