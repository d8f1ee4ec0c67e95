"""Operations on projects and their maps."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.callers.requests import bounded
from lored.model import scopes
from lored.model.errors import Invalid, NotFound
from lored.model.lifecycles import ACTIVE
from lored.projects.maps import Project, ProjectId, ProjectMaps, project_at
from lored.projects.requests import ProjectMap
from lored.recall.visibility import visible
from lored.writer.requests import Request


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


async def projects(call: Call, request: AskProjects) -> Projects:
    maps, place = call.service(ProjectMaps), call.caller.place
    if request.action == "list":
        listed = [project for project in maps.all() if request.archived or not project.archived]
        return Projects([_describe(call, project) for project in listed])
    if request.action == "map" and not request.name:
        scope = await call.places.scope_for_writing(call.caller, None)
        if not place.root or scope == scopes.GLOBAL:
            raise Invalid("Your home folder is no project. Run this in the project's folder.")
        return Projects([_describe(call, await maps.map(ProjectId(scope, place.namesake), place.root))])
    project = _named(call, request.name)
    if request.action == "map":
        project = await maps.map(project.id, project.root)
    elif request.action != "show":
        project = await maps.save(replace(project, archived=request.action == "archive"))
    return Projects([_describe(call, project)])


def _named(call: Call, name: str | None) -> Project:
    here = project_at(call.caller.place)
    wanted = (name or (here.scope if here else "")).strip().lower()
    matches = [
        project
        for project in call.service(ProjectMaps).all()
        if wanted in (project.scope, project.scope.rpartition("::")[2], project.scope.rpartition("/")[2])
    ]
    # Of several repositories that have the caller's scope, only the caller's own is meant.
    matches = [project for project in matches if not here or project.scope != here.scope or project.id == here]
    if len(matches) > 1:
        choices = ", ".join(f"{project.scope} at {project.root}" for project in matches)
        raise Invalid(f"That fits {choices}. Give one in full, or run this in its folder.")
    if not matches:
        raise NotFound("No such project is mapped. `lorectl project map` maps the one that you are in.")
    return matches[0]


def _describe(call: Call, project: Project) -> ProjectOut:
    kinds = Counter[str]()
    for tally in call.index.rows.tallies(visible(call.index.rows, call.caller, project.scope)):
        if tally.status == ACTIVE:
            kinds[tally.kind] += tally.memories
    return ProjectOut(project.scope, project.root, project.mapped, project.archived, project.map, dict(kinds))


async def own_project(call: Call, _: Request) -> Projects:
    """The caller's own project. An agent is shown no other, since those may be none of its business."""
    maps, here = call.service(ProjectMaps), project_at(call.caller.place)
    if call.config.settings.map_projects:
        maps.notice(call.caller.place)
        await maps.map_noticed()
    project = maps.get(here) if here and not call.caller.token else None
    return Projects([_describe(call, project)] if project else [])


def render_projects(reply: Projects) -> str:
    lines = []
    for project in reply.projects:
        languages = ", ".join(project.map.languages) or "no known language"
        lines.append(f"{project.scope}: {project.map.files} files, in {languages}")
        lines += [f"Manifests: {', '.join(project.map.manifests[:30]) or 'none'}", "Sections:"]
        for section in project.map.sections:
            lines.append(f"{section.name} ({', '.join([f'{section.files} files', *section.languages])})")
    return bounded(lines, "\n") or "This folder has no map."
