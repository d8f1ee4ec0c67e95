"""The `find_rules` operation: adds the rules that it finds in a project's files, documents or review comments."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.model.caller import Caller
from lored.model.details import RULE
from lored.model.errors import LINE_FAULTS, Invalid, Purged
from lored.model.memories import derive_key
from lored.model.safety import concerns_in
from lored.model.screen import normalise_name
from lored.model.stores import RULE_FILES
from lored.recall.visibility import visible
from lored.repo_files.rule_sources import RuleSources
from lored.rules.candidates import Found, ReviewComment, RuleCandidate, SearchFiles, find_in_reviews
from lored.runtime.connections import Launch
from lored.system.git import variables_for_git
from lored.writer.guards import Around
from lored.writer.recorded import RecordedWrites
from lored.writer.records import was_written
from lored.writer.requests import MemoryState, Remember, Request

_WORKER_SECONDS = 300.0


class FindRules(Request, frozen=True, kw_only=True):
    documents: Annotated[list[str], Meta(description="Your own files or folders, by absolute path.")] = []
    comments: Annotated[
        list[ReviewComment] | None, Meta(description="Review comments, as GitHub's API gives them.")
    ] = None
    scope: Annotated[str | None, Meta(description="Default: that of a write.")] = None
    dry_run: Annotated[bool, Meta(description="Only say what would be added.")] = False


class FoundRule(Struct, frozen=True):
    id: str | None
    text: str
    status: Literal["active", "waiting"]
    evidence: str
    paths: list[str]
    section: str | None
    triggers: list[str] = []


class FoundRules(Struct, frozen=True):
    rules: list[FoundRule]
    known: Annotated[int, Meta(description="Those that had been added, proposed or rejected before.")]
    faults: list[str]
    followed: Annotated[
        list[FoundRule], Meta(description="The rules in the repository's rule files. They wait until it is trusted.")
    ] = []
    left_out: Annotated[list[str], Meta(description="What in those files gives no rule, each with the reason.")] = []


async def find_rules(call: Call, request: FindRules) -> FoundRules:
    found = await _candidates(call, request)
    followed = []
    if call.workdir.checkout:
        followed = await _followed(call, found)
    else:
        # Only a repository's files can be vetted and followed. Those of any other project are proposed.
        found.candidates += found.in_rule_files
    scope = await call.places.scope_for_writing(call.caller, request.scope)
    new = await call.index.scan(lambda rows: _combine(_unknown(rows, call.caller, scope, found.candidates)))
    rules = []
    for candidate in new:
        try:
            rules.append(await _add(call, request, scope, candidate))
        except Purged:
            continue
        except LINE_FAULTS as error:
            found.faults.append(f"{candidate.evidence} {error}")
    distinct = {_normalised(candidate.text) for candidate in found.candidates}
    return FoundRules(rules, len(distinct) - len(new), found.faults, followed, found.left_out)


async def _followed(call: Call, found: Found) -> list[FoundRule]:
    """The rules in a repository's rule files, each with its id if it is being served."""
    if not found.in_rule_files:
        return []
    await call.service(RuleSources).list_again(call.workdir.root)
    selection = replace(visible(call.index.rows, call.caller), stores=(RULE_FILES,))
    served = await call.index.scan(lambda rows: [row.memory() for row in rows.select(selection)])
    ids = {(rule.text, rule.paths): rule.id for rule in served}
    followed = []
    for rule in found.in_rule_files:
        id_ = ids.get((rule.text, tuple(rule.paths)))
        followed.append(
            FoundRule(id_, rule.text, "active" if id_ else "waiting", rule.evidence, rule.paths, None, rule.triggers)
        )
    return followed


def _unknown(rows: Rows, caller: Caller, scope: str, candidates: list[RuleCandidate]) -> Iterator[RuleCandidate]:
    """Leave out candidates that were added before, even if the rule has since been edited, rejected or purged."""
    rules = [row.memory() for row in rows.select(replace(visible(rows, caller, scope), statuses=None, kinds=(RULE,)))]
    texts = {_normalised(rule.text) for rule in rules}
    keys = {rule.key for rule in rules}
    # A review comment may have been edited, so it is also recognised by its link.
    links = {link for rule in rules for link in rule.details.links}
    for candidate in candidates:
        key = derive_key(candidate.text)
        is_known = _normalised(candidate.text) in texts or key in keys or links.intersection(candidate.links)
        if not (is_known or was_written(rows, caller.writes_to or "", scope, key, caller.place.lineage_for(scope))):
            yield candidate


def _combine(candidates: Iterable[RuleCandidate]) -> list[RuleCandidate]:
    """Make one rule of each sentence, for all the files that it was found for."""
    by_text: dict[str, RuleCandidate] = {}
    for candidate in candidates:
        text = _normalised(candidate.text)
        first = by_text.get(text, candidate)
        if first.triggers != candidate.triggers:
            first = replace(
                first, triggers=first.triggers and candidate.triggers and first.triggers + candidate.triggers
            )
        if first.section == candidate.section and bool(first.paths) == bool(candidate.paths):
            by_text[text] = replace(first, paths=list(dict.fromkeys(first.paths + candidate.paths)))
        else:
            by_text[text] = replace(first, paths=[], section=None)
    return list(by_text.values())


async def _add(call: Call, request: FindRules, scope: str, rule: RuleCandidate) -> FoundRule:
    why_waits = (
        " ".join(concerns_in(rule.text)) if request.documents else "Lore found it in text that others may have written."
    )
    remember = Remember(kind="rule", scope=scope, **asdict(rule))
    plan = await call.writes(RecordedWrites).record(remember, MemoryState(), "found", Around(waits=why_waits or None))
    id_ = None if request.dry_run else (await call.writer.submit(plan)).memory.id
    return FoundRule(
        id_, rule.text, "waiting" if why_waits else "active", rule.evidence, rule.paths, rule.section, rule.triggers
    )


async def _candidates(call: Call, request: FindRules) -> Found:
    if request.documents and request.comments is not None:
        raise Invalid("Give documents or comments, not both.")
    if request.comments is not None:
        return Found(candidates=await asyncio.to_thread(lambda: list(find_in_reviews(request.comments or ()))))
    if not all(map(os.path.isabs, request.documents)):
        raise Invalid("A document's path must be absolute.")
    task = SearchFiles(request.documents, None if request.documents else call.caller.place.root, str(call.home.path))
    if not (task.documents or task.root):
        raise Invalid("Your home folder is no project. Run this in the project's folder.")
    launch = Launch(f"{__package__}.candidates", variables=variables_for_git())
    try:
        return await call.runtime.workers.ask_once(launch, task, seconds=_WORKER_SECONDS)
    except UnicodeError:
        return Found(faults=["The folder's name is not valid UTF-8. Rename it."])


def _normalised(text: str) -> str:
    return normalise_name(text).casefold().rstrip(".!")
