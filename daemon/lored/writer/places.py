"""Finding the scopes of a working directory, and recording the bindings and aliases that keep them stable."""

import contextlib
import functools
import os

import msgspec

from lored.index.index import Index
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import Caller, Mode, Place, Provenance
from lored.model.decoding import scrub
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Invalid, NotFound, Unavailable
from lored.model.places import ALIAS, BINDING, Alias, Aliases, Binding
from lored.model.screen import check_scope, is_clean
from lored.model.stores import DEVICE, PERSONAL
from lored.system.config.layers import Workdir
from lored.system.config.settings import Settings
from lored.system.repositories import Checkout, folders_above
from lored.writer.writer import Draft, Writer

_NO_REMOTE = "repo::local/"
_DAEMON = Provenance(kind="daemon")


class Places:
    def __init__(self, index: Index, writer: Writer) -> None:
        self._index = index
        self._writer = writer

    @property
    def aliases(self) -> Aliases:
        return self._index.rows.places.aliases

    async def locate(self, workdir: Workdir, settings: Settings, caller: Caller) -> Place:
        """Costs a write only the first time that a repository, or a change of its remote, is seen."""
        if workdir.cwd is None:
            return Place()
        checkout = workdir.checkout
        repository = settings.scope or None
        if checkout and not repository:
            repository = await self._repository(checkout, caller)
        branch = checkout and checkout.branch
        rows = self._index.rows
        folder, project = _project_of(rows, workdir) or (None, None)
        current = rows.places.aliases.current
        return Place(
            cwd=workdir.cwd,
            root=folder if project and not checkout else workdir.root,
            repository=repository and current(repository),
            branch=branch if branch and is_clean(branch) else None,
            project=current(project.scope) if project else None,
        )

    async def scope_for_writing(self, caller: Caller, name: str | None) -> str:
        """The scope that a write names or implies. The first write outside any repository starts a project."""
        place = caller.place
        if name is None and place.repository:
            return place.repository
        own = self._index.rows.places.bindings.get(("project", _recorded(place.root or "")))
        unbound = not place.project or (own and own.alone)
        if name is None and place.project and not unbound:
            return place.project
        if place.root and unbound and (name is None or name.strip().lower() == "project"):
            folder, deliberate = _recorded(place.root), name is not None
            return await self._writer.submit(lambda draft: _start_project(draft, folder, deliberate, caller))
        if name is None:
            return scopes.GLOBAL
        if place.root and not place.project and self.is_named_after(place.root, place.scope_named(name)):
            return (await self.bind(caller, place.root, os.path.basename(place.root), deliberate=False)).scope
        return self._index.rows.places.aliases.current(check_scope(place.scope_named(name)))

    async def scope_for_conversation(self, caller: Caller) -> str:
        place = caller.place
        if (default := place.repository or place.project) or not place.root:
            return default or scopes.GLOBAL
        folder = _recorded(place.root)
        return await self._writer.submit(lambda draft: _start_project(draft, folder, False, caller, alone=True))

    def is_named_after(self, folder: str, scope: str) -> bool:
        """Whether a project has this folder's name, and no other folder yet."""
        return scope == f"project::{os.path.basename(folder).lower()}" and not self.is_bound(scope)

    def is_bound(self, scope: str) -> bool:
        return any(its.scope == scope for its in self._index.rows.places.bindings.values())

    def folders(self) -> list[str]:
        """The repositories that this device has seen."""
        known = (folder for kind, folder in self._index.rows.places.bindings if kind == "repo")
        return [os.path.dirname(folder) for folder in known if os.path.basename(folder) == ".git"]

    async def bind(self, caller: Caller, folder: str | None, name: str, *, deliberate: bool = True) -> Binding:
        if folder is None:
            raise Invalid("Your home folder and the root belong to no project. Run this in the project's folder.")
        scope = check_scope(scopes.parse_scope(f"project::{name.removeprefix('project::')}"))
        binding = Binding(_recorded(folder), scope, deliberate=deliberate)
        await self._writer.submit(lambda draft: _add_binding(draft, binding, caller))
        return binding

    async def alias(self, caller: Caller, old: str, new: str) -> Alias:
        alias = Alias(*(check_scope(caller.place.scope_named(scope)) for scope in (old, new)))
        if not {scopes.kind_of(alias.old), scopes.kind_of(alias.new)} <= {"repo", "project"}:
            raise Invalid("An alias joins repositories and projects. Branches follow their repository by themselves.")
        rows = self._index.rows
        if alias.old not in rows.places.aliases.moved and not rows.holds_scope(alias.old):
            raise NotFound(f"No memory is in {alias.old}. `lorectl scopes` lists the scopes.")
        await self._writer.submit(lambda draft: _add_alias(draft, alias, caller))
        return alias

    def left_behind(self, workdir: Workdir, place: Place) -> list[str]:
        """Scopes with memories that this repository once had, before it named its own or was replaced by a copy."""
        if not workdir.checkout:
            return []
        rows, had = self._index.rows, [binding.scope for binding in self._bindings_of(workdir.checkout)]
        # Another remote's scope is another repository's.
        own = {workdir.checkout.remote_scope(), *(scope for scope in had if scope.startswith(_NO_REMOTE))}
        earlier = {rows.places.aliases.current(scope) for scope in own if scope} - {place.repository}
        return sorted(scope for scope in earlier if rows.holds_scope(scope))

    def former_scopes(self, workdir: Workdir) -> tuple[str, ...]:
        """Those that this very clone has had. Its conversations stay in them unless its memories needed an alias."""
        bindings, mark = (self._bindings_of(workdir.checkout), workdir.checkout.mark) if workdir.checkout else ([], "")
        return tuple(self._index.rows.places.aliases.current(its.scope) for its in bindings if its.mark == mark)

    def _bindings_of(self, checkout: Checkout) -> list[Binding]:
        record = Binding(_recorded(checkout.common_dir), "repo").record
        return [msgspec.convert(e.body, Binding) for e in self._index.rows.history(DEVICE, record).of_type(BINDING)]

    async def _repository(self, checkout: Checkout, caller: Caller) -> str | None:
        remote = checkout.remote_scope()
        if remote and not is_clean(remote):
            remote = None
        folder, mark = _recorded(checkout.common_dir), checkout.mark
        known = self._index.rows.places.bindings.get(("repo", folder))
        known = known if known and known.mark == mark else None
        if (not known or remote not in (None, known.scope)) and caller.mode != "off":
            # A full disk must not stop reading.
            with contextlib.suppress(Unavailable, Conflict):
                return await self._writer.submit(lambda draft: _bind_repository(draft, folder, mark, remote, caller))
        return remote or (known.scope if known else None)


def _project_of(rows: Rows, workdir: Workdir) -> tuple[str, Binding] | None:
    assert workdir.cwd is not None
    bindings = rows.places.bindings
    for folder in folders_above(workdir.cwd):
        binding = bindings.get(("project", _recorded(folder)))
        if binding and binding.alone and folder != workdir.root:
            continue
        # One stray write in ~/code must not join every repository below it.
        if binding and (binding.deliberate or not workdir.checkout or len(folder) >= len(workdir.checkout.root)):
            return folder, binding
    # A linked worktree may lie anywhere, and still belongs to its repository's project.
    if workdir.checkout and (
        binding := bindings.get(("project", _recorded(os.path.dirname(workdir.checkout.common_dir))))
    ):
        return workdir.checkout.root, binding
    return None


@functools.lru_cache(maxsize=512)
def _recorded(folder: str) -> str:
    """A folder's path as the journal has it: itself, or a digest if it could not pass the screen."""
    return folder if scrub(folder) == folder and is_clean(folder) else f"folder-{derive_id(ascii(folder), digits=12)}"


def _drafted(draft: Draft, kind: str, folder: str) -> Binding | None:
    """A folder's binding, including one that a concurrent call is just making."""
    entries = draft.history(DEVICE, Binding(folder, kind).record).of_type(BINDING)
    return Binding(**entries[-1].body) if entries else None


def _bind_repository(draft: Draft, folder: str, mark: str, remote: str | None, caller: Caller) -> str:
    known = _drafted(draft, "repo", folder)
    if known is None or known.mark != mark:
        others = (binding for (kind, _), binding in draft.rows.places.bindings.items() if kind == "repo")
        # The same repository, if it was moved here.
        moved = (b for b in others if b.mark == mark and mark.startswith("made-") and not os.path.exists(b.folder))
        known = next(moved, None)
    name = os.path.basename(folder.removesuffix("/.git"))
    scope = remote or (known.scope if known else _NO_REMOTE + _unique_name(name))
    # An alias needs something to move. A scope that has moved already holds nothing under its old name, so pointing
    # two clones of one template at two projects never joins those.
    if known and known.scope != scope and draft.rows.holds_scope(known.scope):
        _add_alias(draft, Alias(known.scope, scope), caller)
    if (binding := Binding(folder, scope, mark)) != known:
        _add_binding(draft, binding, caller)
    return scope


def _start_project(draft: Draft, folder: str, deliberate: bool, caller: Caller, *, alone: bool = False) -> str:
    known = _drafted(draft, "project", folder)
    scope = known.scope if known else f"project::{_unique_name(os.path.basename(folder))}"
    if known is None or (known.alone and not alone):
        _add_binding(draft, Binding(folder, scope, deliberate=deliberate, alone=alone), caller)
    return scope


def _unique_name(folder_name: str) -> str:
    # Always with a random ending: another device may have a folder of the same name that this one cannot know of.
    name = scopes.name_part(folder_name)
    return f"{name if is_clean(name) else 'unnamed'}-{os.urandom(3).hex()}"


def _add_binding(draft: Draft, binding: Binding, caller: Caller) -> None:
    draft.add(DEVICE, binding.record, BINDING, binding, _DAEMON, time=caller.now)


def _add_alias(draft: Draft, alias: Alias, caller: Caller) -> None:
    store = _store_for_alias(draft.rows, alias, caller.mode)
    draft.add(store, alias.record, ALIAS, alias, _DAEMON, time=caller.now, after=draft.rows.places.clock)


def _store_for_alias(rows: Rows, alias: Alias, mode: Mode) -> str:
    """An alias travels with the memories that it moves, and otherwise tells no other device a repository's name."""
    travels = rows.holds_scope(alias.old, PERSONAL) or rows.entries(PERSONAL, alias.record)
    return PERSONAL if mode == "remote" and travels else DEVICE
