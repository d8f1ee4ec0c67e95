"""Finding the scopes of a working directory, binding folders to projects, and joining scopes by aliases."""

import contextlib
import os

from msgspec.structs import replace

from lored.index.claims import holds_claims
from lored.index.index import Index
from lored.index.reaches import parts_of
from lored.model import scopes
from lored.model.caller import Caller, Place
from lored.model.errors import Conflict, Invalid, NotFound, Unavailable
from lored.model.lineage import ONLY_UNRECORDED, Lineage, WrittenIn
from lored.model.places import Alias, Aliases, Binding, Clone
from lored.model.scope_directory import ScopeDirectory
from lored.model.screen import check_scope, is_clean
from lored.system.config.settings import Settings
from lored.system.config.workdirs import Workdir
from lored.writer.bindings import BY_PERSON, add_alias, add_binding, journal_name_of, latest_binding, unique_name
from lored.writer.clones import Clones
from lored.writer.project_folders import binding_of, is_same_folder, mark_of_folder, project_of
from lored.writer.writer import Draft, Writer

# How long a call waits for git to say what a new clone's first commit is.
PATIENCE_SECONDS = 5.0


class Places:
    def __init__(self, index: Index, writer: Writer) -> None:
        self._index = index
        self._writer = writer
        self._clones = Clones(index, writer)

    @property
    def directory(self) -> ScopeDirectory:
        return self._index.rows.places

    @property
    def aliases(self) -> Aliases:
        return self.directory.aliases

    async def locate(
        self, workdir: Workdir, settings: Settings, caller: Caller, patience: float = PATIENCE_SECONDS
    ) -> Place:
        if workdir.cwd is None or workdir.denied:
            return Place(cwd=workdir.cwd)
        place = Place(cwd=workdir.cwd, root=workdir.root)
        checkout = workdir.checkout
        if checkout and checkout.branch and is_clean(checkout.branch):
            place = replace(place, branch=checkout.branch)
        if settings.scope:
            place = self._with_scopes(place, settings.scope, [])
        elif checkout and (clone := await self._clones.binding_for(checkout, workdir.remotes, caller, patience)):
            place = self._with_clone(place, clone)
        if project := project_of(self.directory, workdir):
            await self._record_if_moved(project.binding, caller)
            root = workdir.root if checkout else project.path
            place = replace(place, root=root, project=self.aliases.current(project.binding.scope))
        return place

    def _with_clone(self, place: Place, clone: Clone) -> Place:
        directory = self.directory
        former = [name.scope for name in clone.former] + self._other_names(clone)
        place = self._with_scopes(place, clone.scope, former)
        # A repository without a remote has a unique, random scope, so it needs no lineage.
        names = [name for name in clone.names if not name.scope.startswith(scopes.NO_REMOTE)]
        lineages = [WrittenIn(name.scope, name.lineage) for name in names]
        # While an alias of this scope waits for review, only the target's memories without a lineage are read here.
        if (joined := directory.aliases.current(clone.scope)) != place.repository:
            lineages.append(WrittenIn(joined, ONLY_UNRECORDED))
        is_unconfirmed = bool(clone.fork and directory.confirmed.current(clone.fork) != place.repository)
        place = replace(place, lineages=tuple(lineages), unconfirmed_fork=is_unconfirmed)
        return replace(place, namesake=directory.namesake_number(place.lineage_for(place.repository)))

    def _other_names(self, clone: Clone) -> list[str]:
        """The scopes under which another device or a teammate has filed this repository's memories or claims."""
        rows = self._index.rows
        names = (name for name in (clone.fork, clone.short_scope) if name and name not in self.aliases.moved)
        return [name for name in names if rows.holds_scope(name) or holds_claims(rows.db, name)]

    def _with_scopes(self, place: Place, own: str, former: list[str]) -> Place:
        repository = self.directory.confirmed.current(own)
        also_read = dict.fromkeys(map(self.aliases.current, [own, *former]))
        return replace(place, repository=repository, former=tuple(name for name in also_read if name != repository))

    async def _record_if_moved(self, binding: Binding, caller: Caller) -> None:
        """Save a project's binding if its folder has moved, or the folder's id (`mark_of_folder`) is not saved yet."""
        saved = self.directory.projects.get(binding.folder)
        is_recorded = saved is not None and (saved.scope, saved.mark) == (binding.scope, binding.mark)
        if caller.mode != "off" and not is_recorded:
            # A full disk must not stop reading.
            with contextlib.suppress(Unavailable, Conflict):
                await self._writer.submit(lambda draft: add_binding(draft, binding, caller))

    async def scope_for_writing(self, caller: Caller, name: str | None) -> str:
        """The scope that a write names or implies. The first write outside any repository starts a project."""
        place = caller.place
        if name is None and place.repository:
            return place.repository
        if place.root and (name is None or name.strip().lower() == "project"):
            own = binding_of(self.directory, place.root)
            if not place.project or (own and own.alone):
                return await self._start_project(caller, place.root, deliberate=name is not None)
        if name is None:
            return place.project or scopes.GLOBAL
        if place.root and not place.project and self.is_named_after(place.root, place.parse_scope(name)):
            return (await self.bind(caller, place.root, os.path.basename(place.root), deliberate=False)).scope
        return self.directory.confirmed.current(check_scope(place.parse_scope(name)))

    async def scope_for_conversation(self, caller: Caller) -> str:
        place = caller.place
        if scope := place.repository or place.project:
            return scope
        return await self._start_project(caller, place.root, alone=True) if place.root else scopes.GLOBAL

    async def _start_project(
        self, caller: Caller, folder: str, *, deliberate: bool = False, alone: bool = False
    ) -> str:
        """Return the scope of the folder's project, making one if need be. The options are those of `Binding`."""

        def plan(draft: Draft) -> str:
            mark = mark_of_folder(folder)
            saved = latest_binding(draft, "project", journal_name_of(folder))
            if saved and not is_same_folder(saved, mark):
                saved = None
            scope = saved.scope if saved else f"project::{unique_name(folder)}"
            if saved is None or (saved.alone and not alone):
                add_binding(draft, Binding(journal_name_of(folder), scope, mark, deliberate, alone), caller)
            return scope

        return await self._writer.submit(plan)

    def is_named_after(self, folder: str, scope: str) -> bool:
        """Whether a scope is a project with this folder's name, to which no folder is bound yet."""
        return scope == f"project::{os.path.basename(folder).lower()}" and not self.is_bound(scope)

    def is_bound(self, scope: str) -> bool:
        return any(binding.scope == scope for binding in self.directory.projects.values())

    def folders(self) -> list[str]:
        """The root folders of the clones that this device has seen."""
        return [os.path.dirname(folder) for folder in self.directory.clones if os.path.basename(folder) == ".git"]

    def lineages_in(self, store: str) -> list[tuple[str, Lineage]]:
        """The repositories that a store's memories are known to have been written in, each by its scope."""
        reaches = (reach for reach in map(parts_of, self._index.rows.reaches()) if reach.store == store)
        places = {reach.written_in for reach in reaches if reach.written_in}
        return [(place.scope, lineage) for place in places for lineage in self.directory.lineages_of(place)]

    def holds(self, store: str, scope: str) -> bool:
        return self._index.rows.holds_scope(scope, store)

    async def bind(self, caller: Caller, folder: str | None, name: str, *, deliberate: bool = True) -> Binding:
        if folder is None:
            raise Invalid("Your home folder and the root belong to no project. Run this in the project's folder.")
        scope = check_scope(scopes.parse_scope(f"project::{name.removeprefix('project::')}"))
        binding = Binding(journal_name_of(folder), scope, mark_of_folder(folder), deliberate=deliberate)
        await self._writer.submit(lambda draft: add_binding(draft, binding, caller))
        return binding

    async def alias(self, caller: Caller, old: str, new: str) -> Alias:
        alias = Alias(*(check_scope(caller.place.parse_scope(scope)) for scope in (old, new)))
        if not {scopes.kind_of(alias.old), scopes.kind_of(alias.new)} <= {"repo", "project"}:
            raise Invalid("An alias joins repositories and projects. Branches follow their repository by themselves.")
        directory = self.directory
        is_known = any(alias.old in (bound.scope, bound.fork) for bound in directory.history)
        if not (is_known or alias.old in directory.aliases.moved or self._index.rows.holds_scope(alias.old)):
            raise NotFound(f"No memory is in {alias.old}. `lorectl scopes` lists the scopes.")
        if alias.old != alias.new and len(directory.projects_with_scope(alias.old)) > 1:
            raise Conflict(
                f"Two unrelated repositories are known as {alias.old}, and an alias would join them both to "
                f"{alias.new}. Each reads its own memories as it is. To give one another scope, run "
                "`lorectl config set --repo scope SCOPE` in it."
            )
        await self._writer.submit(lambda draft: add_alias(draft, alias, BY_PERSON, caller))
        return alias

    async def stop_reading(self, caller: Caller, workdir: Workdir, scope: str) -> None:
        """Remove one of a clone's former scopes, so that its memories are no longer read in that clone."""
        clone = self.directory.clones.get(journal_name_of(workdir.checkout.common_dir)) if workdir.checkout else None
        if clone and any(name.scope == scope for name in clone.former):
            without = replace(clone, former=tuple(name for name in clone.former if name.scope != scope))
            await self._writer.submit(lambda draft: add_binding(draft, without, caller))

    async def note_answered(self, caller: Caller, old: str, new: str) -> None:
        """Record that the user has said whether `old` was renamed to `new`, so that they are not asked again."""

        def plan(draft: Draft) -> None:
            for clone in draft.rows.places.clones.values():
                former = tuple(replace(name, undecided=name.undecided and name.scope != old) for name in clone.former)
                if clone.scope == new and former != clone.former:
                    add_binding(draft, replace(clone, former=former), caller)

        await self._writer.submit(plan)
