"""Doubts about whether two scopes are one project, as questions for the inbox and as notices for `status`."""

import contextlib
import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lored.index.rows import Rows
from lored.model import scopes
from lored.model.caller import Place
from lored.model.entries import derive_id
from lored.model.inbox_item import Choice, InboxItem
from lored.model.places import Alias, Clone
from lored.model.remotes import parse_remote
from lored.model.scope_directory import ScopeDirectory
from lored.system.config.settings import Settings
from lored.system.config.workdirs import Workdir
from lored.system.repositories import folders_above
from lored.writer.bindings import journal_name_of
from lored.writer.clones import roots_recorded_for
from lored.writer.project_folders import is_same_folder, mark_of_folder

Cause = Literal["changed remote", "fork", "longer path", "old alias"]

# For each cause: the question, what approving it does, and what rejecting it does.
_WORDING: dict[Cause, tuple[str, str, str]] = {
    "changed remote": (
        "A clone's remote was changed from {old} to {new}. Was the repository renamed?",
        "The two are joined in every clone, and the memories of {old} move to {new}.",
        "They stay two projects, and only that clone goes on reading {old}.",
    ),
    "fork": (
        "{old} is a fork of {new}. May what is saved in it go to the team?",
        "What is saved there from now on goes to the team's store.",
        "The fork becomes a project of its own.",
    ),
    "longer path": (
        "{old} has the history of {new}. Is it the same repository, reached by a longer path?",
        "It gets the scope {new}.",
        "They stay two projects.",
    ),
    "old alias": (
        "An earlier Lore joined {old} to {new}, perhaps only because a remote was changed. Are they one project?",
        "They stay joined.",
        "Each memory goes back to the scope that it was written to.",
    ),
}


class AboutScopes(NamedTuple):
    item: InboxItem
    cause: Cause
    # The alias that is recorded if the person approves.
    alias: Alias


class ScopeNotice(NamedTuple):
    finding: str
    remedy: str


def questions(rows: Rows, settings: Settings) -> list[AboutScopes]:
    items = [_question("old alias", alias, "an alias") for alias in rows.places.unconfirmed]
    for clone in rows.places.clones.values():
        # A clone that has been moved is asked about under its new folder.
        latest = rows.places.by_mark.get(clone.mark, clone)
        has_moved = latest.folder != clone.folder and not os.path.exists(clone.folder)
        if not (clone.scope.startswith(scopes.NO_REMOTE) or has_moved):
            folder = clone.folder.removesuffix("/.git")
            items += [_question(cause, alias, folder) for cause, alias in _undecided_aliases(rows, settings, clone)]
    return list({question.item.id: question for question in items}.values())


def _undecided_aliases(rows: Rows, settings: Settings, clone: Clone) -> Iterator[tuple[Cause, Alias]]:
    current = rows.places.confirmed.current
    for name in clone.former:
        # If a repository is renamed back, the two names are joined already but the wrong way round, so we ask again.
        is_joined = current(name.scope) == current(clone.scope) != name.scope
        if name.undecided and not is_joined and rows.holds_scope(name.scope):
            yield "changed remote", Alias(name.scope, clone.scope)

    def is_undecided(scope: str) -> bool:
        return scope not in rows.places.aliases.kept_apart and current(scope) == scope

    prefixes = [prefix.strip() for team in settings.stores for prefix in team.scopes]
    goes_to_team = any(
        scopes.has_prefix(clone.scope, prefix) or scopes.repository_of(prefix) == clone.scope for prefix in prefixes
    )
    if clone.fork and goes_to_team and is_undecided(clone.fork):
        yield "fork", Alias(clone.fork, clone.scope)
    root = clone.lineage and clone.lineage.root
    if clone.short_scope and is_undecided(clone.scope) and root in roots_recorded_for(rows, clone.short_scope):
        yield "longer path", Alias(clone.scope, clone.short_scope)


def _question(cause: Cause, alias: Alias, source: str) -> AboutScopes:
    text, joined, apart = (sentence.format(old=alias.old, new=alias.new) for sentence in _WORDING[cause])
    id_ = derive_id(cause, alias.old, alias.new, digits=20)
    approve, reject = Choice("Join them", joined), Choice("Keep them apart", apart)
    item = InboxItem(id_, "scope", text, [], source, "One project or two", approve, reject, alias.new)
    return AboutScopes(item, cause, alias)


def notices(rows: Rows, settings: Settings, workdir: Workdir, place: Place) -> list[ScopeNotice]:
    """The open questions about this folder's repository, and the scopes that the folder seems to have lost."""
    results = [
        ScopeNotice(question.item.text, "Answer in `lorectl review`.")
        for question in questions(rows, settings)
        if place.repository in (question.alias.old, question.alias.new)
    ]
    for scope in _lost_scopes(rows, workdir, place):
        kind = "repo" if scopes.kind_of(scope) == "repo" else "project"
        command = f"alias {scope} {kind}" if kind == "repo" or place.project else f"bind {scope}"
        finding = f"The memories in {scope} no longer apply here, and may have been written for this folder."
        to_join = f"To bring them along, run `lorectl scopes {command}`."
        to_part = f"To say that they are a project of their own, run `lorectl scopes alias {scope} {scope}`."
        results.append(ScopeNotice(finding, f"{to_join} {to_part}"))
    return results


def _lost_scopes(rows: Rows, workdir: Workdir, place: Place) -> list[str]:
    """Scopes with memories that this folder probably had, before it was copied, moved or given a scope by hand."""
    aliases = rows.places.aliases
    earlier = set[str]()
    with contextlib.suppress(PermissionError):
        earlier |= set(_earlier_projects(rows, workdir, place))
        earlier |= set(_earlier_repositories(rows.places, workdir))
    names = {aliases.current(scope) for scope in earlier - aliases.kept_apart}
    return sorted(scope for scope in names - set(place.scopes) if rows.holds_scope(scope))


def _earlier_repositories(directory: ScopeDirectory, workdir: Workdir) -> Iterator[str]:
    if (checkout := workdir.checkout) is None:
        return
    url, folder = workdir.remotes.main, journal_name_of(checkout.common_dir)
    if url and (address := parse_remote(url)):
        yield address.scope
    this_clone = directory.clones.get(folder)
    # A remote identifies a repository wherever it is, so only a repository without one can lose its scope.
    for other in (binding for binding in directory.history if binding.scope.startswith(scopes.NO_REMOTE)):
        latest = directory.by_mark.get(other.mark, other)
        if latest.folder == folder or (this_clone and not url and _may_be_copy(this_clone, latest)):
            yield other.scope


def _may_be_copy(clone: Clone, other: Clone) -> bool:
    root, other_root = (binding.lineage and binding.lineage.root for binding in (clone, other))
    if clone.mark == other.mark or (root and root == other_root):
        return True
    return not other_root and _may_have_been_at(clone.folder.removesuffix("/.git"), other.folder.removesuffix("/.git"))


def _earlier_projects(rows: Rows, workdir: Workdir, place: Place) -> Iterator[str]:
    directory, folders = rows.places, list(folders_above(workdir.cwd)) if workdir.cwd else []
    is_unknown = not workdir.checkout and not (place.project and rows.holds_scope(place.project))
    for binding in (binding for binding in directory.history if scopes.kind_of(binding.scope) == "project"):
        latest = directory.by_mark.get(binding.mark) or directory.projects[binding.folder]
        if latest.folder in folders:
            is_replaced = not is_same_folder(latest, mark_of_folder(latest.folder))
            if is_replaced and (latest.deliberate or not workdir.checkout):
                yield latest.scope
        elif is_unknown and folders and _may_have_been_at(folders[0], latest.folder):
            yield latest.scope


def _may_have_been_at(folder: str, earlier: str) -> bool:
    """Whether `earlier` is gone, and may have become `folder`: by a move that kept its name, or a rename in place."""
    parent, name = os.path.split(folder)
    earlier_parent, earlier_name = os.path.split(earlier)
    if os.path.exists(earlier) or not os.path.isdir(folder):
        return False
    return name == earlier_name or (parent == earlier_parent and bool(os.listdir(folder)))
