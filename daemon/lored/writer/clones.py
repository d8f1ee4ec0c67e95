"""Binding each clone of a repository to a scope.

Giving two projects one scope by mistake leaks and overwrites memories, while giving one project two scopes only hides
some. So two scopes are joined only on evidence, such as a shared git history. Otherwise the user is asked.

A binding is the journal's record of a clone's scope. A mark is an id of a clone that survives a move: see `mark_of`.
"""

import contextlib
import functools
import os

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.reaches import parts_of
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import Caller
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Unavailable
from lored.model.lineage import Lineage
from lored.model.places import Alias, Clone, FormerScope
from lored.model.remotes import short_scope_of
from lored.model.screen import is_clean
from lored.system.ancestry import Ancestries, Ancestry, from_addresses
from lored.system.repositories import Checkout, Remotes, checkout_at, mark_of, survives_move
from lored.writer.bindings import BY_LORE, add_alias, add_binding, journal_name_of, latest_binding, unique_name
from lored.writer.writer import Draft, Writer

_MOST_FORMER = 8


class Clones:
    def __init__(self, index: Index, writer: Writer) -> None:
        self._index = index
        self._writer = writer
        self._ancestries = Ancestries()

    async def binding_for(self, checkout: Checkout, remotes: Remotes, caller: Caller, patience: float) -> Clone | None:
        """Return a checkout's binding, waiting up to `patience` seconds for git.

        This costs a write and a `git` process only when the clone is new or has changed. The result is None only for
        a repository without a remote that cannot be given a scope just now.
        """
        saved = self._saved_binding(checkout)
        is_current = saved is not None and saved.remotes == _digest(remotes)
        has_root = _first_commit(saved) is not None
        if is_current and (caller.mode == "off" or (has_root and not remotes.upstream)):
            return saved
        ancestry = None
        if caller.mode != "off":
            ancestry = await self._ancestries.of(checkout, remotes, 0 if is_current and has_root else patience)
        if is_current and ancestry is None:
            return saved
        clone = _updated_binding(self._index.rows, saved, checkout, remotes, ancestry)
        if clone == saved:
            return saved
        if caller.mode != "off":
            # Reading must go on even if the binding cannot be saved, as on a full disk.
            with contextlib.suppress(Unavailable, Conflict):
                clone = await self._writer.submit(lambda draft: _bind(draft, checkout, remotes, ancestry, caller))
                await self._bind_namesakes(clone, caller, patience)
                return clone
        # A repository without a remote gets a random scope, which would differ on the next call unless it is saved.
        return saved if clone.scope.startswith(scopes.NO_REMOTE) else clone

    def _saved_binding(self, checkout: Checkout) -> Clone | None:
        saved = self._index.rows.places.clones.get(journal_name_of(checkout.common_dir))
        return saved if saved and saved.mark == checkout.mark else None

    async def _bind_namesakes(self, clone: Clone, caller: Caller, patience: float) -> None:
        """Record the lineage of the other clones that share a scope with this one and have no lineage yet.

        This matters for memories without a lineage, which are given the lineage of the clone they were written in.
        """
        names = {name.scope for name in clone.names}
        for folder, other in list(self._index.rows.places.clones.items()):
            if other.lineage is None and other.scope in names:
                with contextlib.suppress(PermissionError):
                    checkout = checkout_at(os.path.dirname(folder))
                    if checkout and self._saved_binding(checkout) == other:
                        await self.binding_for(checkout, checkout.remotes(), caller, patience)


@functools.lru_cache(maxsize=512)
def _digest(remotes: Remotes) -> str:
    """Return a digest of the remotes' hosts and scopes. The addresses are not hashed, as one may hold a password."""
    return derive_id(ascii(from_addresses(remotes)), digits=12)


def _first_commit(clone: Clone | None) -> str | None:
    return (clone.lineage.root or None) if clone and clone.lineage else None


def _bind(draft: Draft, checkout: Checkout, remotes: Remotes, ancestry: Ancestry | None, caller: Caller) -> Clone:
    saved = latest_binding(draft, "repo", journal_name_of(checkout.common_dir))
    if saved is None or saved.mark != checkout.mark:
        saved = _binding_before_move(draft.rows, checkout)
    clone = _updated_binding(draft.rows, saved, checkout, remotes, ancestry)
    if saved and saved.scope != clone.scope and _has_provisional_scope(draft.rows, saved):
        add_alias(draft, Alias(saved.scope, clone.scope), BY_LORE, caller)
    if clone != saved:
        add_binding(draft, clone, caller)
    return clone


def _binding_before_move(rows: Rows, checkout: Checkout) -> Clone | None:
    """Return the binding that a moved repository had at its old path. A copy does not inherit its original's."""
    mark = checkout.mark
    if not survives_move(mark):
        return None
    for earlier in (binding for binding in reversed(rows.places.history) if binding.mark == mark):
        with contextlib.suppress(PermissionError):
            if earlier.folder == journal_name_of(checkout.common_dir) or mark_of(earlier.folder) != mark:
                return earlier
    return None


def _has_provisional_scope(rows: Rows, clone: Clone) -> bool:
    """Whether a clone has the random scope of a repository without a remote, and no alias has renamed that yet."""
    return clone.scope.startswith(scopes.NO_REMOTE) and clone.scope not in rows.places.aliases.moved


def _updated_binding(
    rows: Rows, saved: Clone | None, checkout: Checkout, remotes: Remotes, from_git: Ancestry | None
) -> Clone:
    """Return the binding that a clone should have now. `from_git` is None if git has not answered yet."""
    ancestry = from_git or from_addresses(remotes)
    root = ancestry.root or _first_commit(saved)
    clone = Clone(
        journal_name_of(checkout.common_dir),
        _scope_without_remote(saved, checkout),
        checkout.mark,
        remotes=_digest(remotes) if from_git else "",
        lineage=Lineage("", root),
    )
    if ancestry.remote:
        address, url = ancestry.remote, remotes.main
        if ancestry.upstream and _is_fork(rows, saved, ancestry):
            clone = replace(clone, fork=address.scope)
            address, url = ancestry.upstream, remotes.upstream
        clone = replace(clone, scope=address.scope, lineage=Lineage(address.host, root))
        short_scope = short_scope_of(url or "")
        if short_scope and short_scope != clone.scope and is_clean(short_scope):
            clone = replace(clone, short_scope=short_scope)
    return replace(clone, former=_former_scopes(rows, saved, clone)) if saved else clone


def _scope_without_remote(saved: Clone | None, checkout: Checkout) -> str:
    if saved and saved.scope.startswith(scopes.NO_REMOTE):
        return saved.scope
    return scopes.NO_REMOTE + unique_name(checkout.common_dir.removesuffix("/.git"))


def _is_fork(rows: Rows, saved: Clone | None, ancestry: Ancestry) -> bool:
    """Whether a clone is a fork of its `upstream` remote. `Ancestry` has already checked that their names match.

    A shared history proves it. As the upstream may never have been fetched, it also counts that the clone has had
    the upstream's scope, or that memories in that scope record the clone's first commit.
    """
    assert ancestry.remote
    assert ancestry.upstream
    if ancestry.remote.scope in rows.places.aliases.kept_apart:
        return False
    if ancestry.shares_upstreams_history:
        return True
    if saved and ancestry.upstream.scope in (saved.scope, *(name.scope for name in saved.former)):
        return True
    return ancestry.root in roots_recorded_for(rows, ancestry.upstream.scope)


def roots_recorded_for(rows: Rows, scope: str) -> set[str]:
    """Return the first commits of the repositories in which a scope's memories were written."""
    places = (parts_of(reach).written_in for reach in rows.reaches())
    lineages = (place.lineage for place in places if place and place.scope == scope)
    return {lineage.root for lineage in lineages if lineage and lineage.root}


def _former_scopes(rows: Rows, saved: Clone, clone: Clone) -> tuple[FormerScope, ...]:
    """Return the scopes that a clone goes on reading, once its binding changes from `saved` to `clone`."""
    is_from_first_release = saved.lineage is None
    former = _former_in_first_release(rows, saved, clone) if is_from_first_release else list(saved.former)
    if is_from_first_release and saved.scope == clone.short_scope:
        former.insert(0, FormerScope(saved.scope, clone.lineage_under(saved.scope)))
    elif not _has_provisional_scope(rows, saved):
        # A clone that has become a fork, or has ceased to be one, was not renamed, so the user is not asked.
        may_be_renamed = saved.scope not in (clone.scope, clone.fork) and saved.fork != clone.scope
        former.insert(0, FormerScope(saved.scope, saved.lineage, undecided=may_be_renamed))
    distinct: list[FormerScope] = []
    for name in former:
        if not any(_is_same(name, other) for other in (FormerScope(clone.scope, clone.lineage), *distinct)):
            distinct.append(name)
    return tuple(distinct[:_MOST_FORMER])


def _former_in_first_release(rows: Rows, saved: Clone, clone: Clone) -> list[FormerScope]:
    """Return a clone's former scopes from its earlier bindings, the only place where Lore 0.1 recorded them."""
    earlier = (old for old in rows.places.history if (old.folder, old.mark) == (saved.folder, saved.mark))
    names = {binding.scope for binding in earlier} - {saved.scope} - rows.places.aliases.kept_apart
    return [FormerScope(name, clone.lineage_under(name)) for name in sorted(names)]


def _is_same(first: FormerScope, second: FormerScope) -> bool:
    if first.lineage and second.lineage and not first.lineage.matches(second.lineage):
        return False
    return first.scope == second.scope
