"""Operations on projects: their maps, and the rules that their files and reviews suggest."""

import asyncio
import os
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import bounded
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.details import RULE
from lored.model.errors import LINE_FAULTS, Invalid, NotFound, Purged
from lored.model.lifecycles import ACTIVE
from lored.model.memories import key_of
from lored.model.safety import concerns_in
from lored.model.screen import normalise
from lored.projects.maps import Project, ProjectId, project_at
from lored.projects.requests import Candidate, Discover, Found, ProjectMap, ReadDocuments
from lored.recall.visibility import visible
from lored.rules.candidates import ReviewComment, in_reviews
from lored.writer.guards import Around
from lored.writer.memories import MemoryWrites
from lored.writer.records import was_written
from lored.writer.requests import Exported, Request


class AskProjects(Request, frozen=True, kw_only=True):
    action: Literal["list", "show", "map", "archive", "restore"] = "list"
    name: Annotated[str | None, Meta(description="A scope, or its end. Default: the caller's own.")] = None
    archived: Annotated[bool, Meta(description="For list: the archived ones too.")] = False


class ProjectOut(Struct, frozen=True):
    scope: str
    root: str
    mapped: datetime
    archived: bool
    map: ProjectMap
    memories: Annotated[dict[str, int], Meta(description="The live ones, by kind.")]


class Projects(Struct, frozen=True):
    projects: list[ProjectOut]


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


async def projects(call: Call, request: AskProjects) -> Projects:
    atlas, place = call.daemon.projects, call.caller.place
    if request.action == "list":
        return Projects([describe(call, its) for its in atlas.all() if request.archived or not its.archived])
    if request.action == "map" and not request.name:
        scope = await call.daemon.places.scope_for_writing(call.caller, None)
        if not place.root or scope == scopes.GLOBAL:
            raise Invalid("Your home folder is no project. Run this in the project's folder.")
        return Projects([describe(call, await atlas.map(ProjectId(scope, place.namesake), place.root))])
    project = _named(call, request.name)
    if request.action == "map":
        project = await atlas.map(project.id, project.root)
    elif request.action != "show":
        project = await atlas.set_archived(project, archived=request.action == "archive")
    return Projects([describe(call, project)])


def _named(call: Call, name: str | None) -> Project:
    here = project_at(call.caller.place)
    wanted = (name or (here.scope if here else "")).strip().lower()
    found = [
        its
        for its in call.daemon.projects.all()
        if wanted in (its.scope, *(its.scope.rpartition(at)[2] for at in ("::", "/")))
    ]
    found = [project for project in found if not here or project.scope != here.scope or project.id == here]
    if len(found) > 1:
        choices = ", ".join(f"{project.scope} at {project.root}" for project in found)
        raise Invalid(f"That fits {choices}. Give one in full, or run this in its folder.")
    if not found:
        raise NotFound("No such project is mapped. `lorectl project map` maps the one that you are in.")
    return found[0]


def describe(call: Call, project: Project) -> ProjectOut:
    rows, kinds = call.daemon.index.rows, dict[str, int]()
    for tally in rows.tallies(visible(rows, call.caller, project.scope)):
        kinds |= {tally.kind: kinds.get(tally.kind, 0) + tally.memories} if tally.status == ACTIVE else {}
    return ProjectOut(project.scope, project.root, project.mapped, project.archived, project.map, kinds)


async def own_project(call: Call, _: Request) -> Projects:
    """All that an agent is shown, since the others may be none of its business."""
    atlas, here = call.daemon.projects, project_at(call.caller.place)
    if call.config.settings.map_projects:
        atlas.notice(call.caller.place)
        await atlas.settle()
    project = atlas.get(here) if here and not call.caller.token else None
    return Projects([describe(call, project)] if project else [])


async def find_rules(call: Call, request: FindRules) -> FoundRules:
    daemon, caller = call.daemon, call.caller
    found = await _candidates(call, request)
    scope = await daemon.places.scope_for_writing(caller, request.scope)
    selection = replace(visible(daemon.index.rows, caller, scope), statuses=None, kinds=(RULE,))

    def unknown(rows: Rows) -> list[Candidate]:
        """By its words and its files, and for a review by its comment too, which may have been edited since."""
        rules, new = [row.memory() for row in rows.select(selection)], dict[str, Candidate]()
        links, seen = {link for its in rules for link in its.details.links}, {_plain(its.text) for its in rules}
        keys = {its.key for its in rules}
        for its in found.candidates:
            purged = was_written(rows, caller.writes_to or "", scope, key_of(its.text), caller.place.lineage_for(scope))
            if not (purged or _plain(its.text) in seen or key_of(its.text) in keys or links & {*its.links}):
                first = new.setdefault(_plain(its.text), its)
                # The same sentence for other files is one rule for all of them.
                same = first.section == its.section and bool(first.paths) == bool(its.paths)
                paths = list(dict.fromkeys(first.paths + its.paths)) if same else []
                new[_plain(its.text)] = replace(first, paths=paths, section=first.section if same else None)
        return list(new.values())

    new, rules, writes = await daemon.index.current.scan(unknown), [], call.writes(MemoryWrites)
    for its in new:
        waits, id_ = (
            " ".join(concerns_in(its.text)) if request.documents else "It was found, and not written by you.",
            None,
        )
        line = Exported(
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
            plan = await writes.remember(line, "found", Around(waits=waits or None))
            id_ = None if request.dry_run else (await daemon.writer.submit(plan)).memory.id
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
        return Found(candidates=await asyncio.to_thread(lambda: list(in_reviews(request.comments or ()))))
    if not all(map(os.path.isabs, request.documents)):
        raise Invalid("A document's path must be absolute.")
    if request.documents:
        return await call.daemon.projects.survey(ReadDocuments(request.documents))
    if not call.caller.place.root:
        raise Invalid("Your home folder is no project. Run this in the project's folder.")
    return await call.daemon.projects.survey(Discover(call.caller.place.root))


def _plain(text: str) -> str:
    return normalise(text).casefold().rstrip(".!")


def render_projects(reply: Projects) -> str:
    lines = []
    for its in reply.projects:
        lines += [f"{its.scope}: {its.map.files} files, in {', '.join(its.map.languages) or 'no known language'}"]
        lines += [f"Manifests: {', '.join(its.map.manifests[:30]) or 'none'}", "Sections:"]
        lines += [
            f"{section.name} ({', '.join([f'{section.files} files', *section.languages])})"
            for section in its.map.sections
        ]
    return bounded(lines, "\n") or "This folder has no map."
