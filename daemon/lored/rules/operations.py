"""The operation that adds the rules which a project's files, documents or review comments suggest."""

import asyncio
import os
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.model.details import RULE
from lored.model.errors import LINE_FAULTS, Invalid, Purged
from lored.model.memories import derive_key
from lored.model.safety import concerns_in
from lored.model.screen import normalise_name
from lored.recall.visibility import visible
from lored.rules.candidates import ReviewComment, find_in_reviews
from lored.rules.requests import Candidate, Discover, Found, ReadDocuments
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


class FoundRules(Struct, frozen=True):
    rules: list[FoundRule]
    known: Annotated[int, Meta(description="Those that had been added, proposed or rejected before.")]
    faults: list[str]


async def find_rules(call: Call, request: FindRules) -> FoundRules:
    caller = call.caller
    found = await _candidates(call, request)
    scope = await call.places.scope_for_writing(caller, request.scope)
    selection = replace(visible(call.index.rows, caller, scope), statuses=None, kinds=(RULE,))

    def unknown(rows: Rows) -> list[Candidate]:
        """By its words and its files, and for a review by its comment too, which may have been edited since."""
        rules, new = [row.memory() for row in rows.select(selection)], dict[str, Candidate]()
        links, seen = {link for its in rules for link in its.details.links}, {_plain(its.text) for its in rules}
        keys = {its.key for its in rules}
        for its in found.candidates:
            purged = was_written(
                rows, caller.writes_to or "", scope, derive_key(its.text), caller.place.lineage_for(scope)
            )
            if not (purged or _plain(its.text) in seen or derive_key(its.text) in keys or links & {*its.links}):
                first = new.setdefault(_plain(its.text), its)
                # The same sentence for other files is one rule for all of them.
                same = first.section == its.section and bool(first.paths) == bool(its.paths)
                paths = list(dict.fromkeys(first.paths + its.paths)) if same else []
                new[_plain(its.text)] = replace(first, paths=paths, section=first.section if same else None)
        return list(new.values())

    new, rules, writes = await call.index.scan(unknown), [], call.writes(RecordedWrites)
    for its in new:
        waits, id_ = (
            " ".join(concerns_in(its.text)) if request.documents else "It was found, and not written by you.",
            None,
        )
        line = Remember(
            text=its.text,
            kind="rule",
            scope=scope,
            evidence=its.evidence,
            paths=its.paths,
            section=its.section,
            always=its.always,
            links=its.links,
        )
        try:
            plan = await writes.record(line, MemoryState(), "found", Around(waits=waits or None))
            id_ = None if request.dry_run else (await call.writer.submit(plan)).memory.id
        except Purged:
            continue
        except LINE_FAULTS as error:
            found.faults.append(f"{its.evidence} {error}")
        else:
            rules.append(
                FoundRule(id_, its.text, "waiting" if waits else "active", its.evidence, its.paths, its.section)
            )
    return FoundRules(rules, len({_plain(its.text) for its in found.candidates}) - len(new), found.faults)


async def _candidates(call: Call, request: FindRules) -> Found:
    if request.documents and request.comments is not None:
        raise Invalid("Give documents or comments, not both.")
    if request.comments is not None:
        return Found(candidates=await asyncio.to_thread(lambda: list(find_in_reviews(request.comments or ()))))
    if not all(map(os.path.isabs, request.documents)):
        raise Invalid("A document's path must be absolute.")
    if request.documents:
        task: Discover | ReadDocuments = ReadDocuments(request.documents)
    elif call.caller.place.root:
        task = Discover(call.caller.place.root)
    else:
        raise Invalid("Your home folder is no project. Run this in the project's folder.")
    launch = Launch(f"{__package__}.worker", variables=variables_for_git())
    try:
        return await call.runtime.workers.ask_once(launch, task, seconds=_WORKER_SECONDS)
    except UnicodeError:
        return Found(faults=["The folder's name is not valid UTF-8. Rename it."])


def _plain(text: str) -> str:
    return normalise_name(text).casefold().rstrip(".!")
