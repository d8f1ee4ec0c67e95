"""The current state of aliases and bindings: which folder has which scope, and which projects are the same.

Two unrelated repositories can have the same scope. They are called namesakes, and their lineages (host and first
commit) tell them apart. Lore 0.1 recorded no lineage, so for its entries the lineage is inferred from the folder.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from lored.model import scopes
from lored.model.entries import Entry
from lored.model.lineage import ONLY_UNRECORDED, Lineage, WrittenIn
from lored.model.places import Alias, Aliases, Binding, Clone

_GIT_FOLDER = re.compile(r"[/\\]\.git\Z")
_LAST_PART = re.compile(r"[/\\]?[^/\\]*\Z")


class ScopeDirectory:
    def __init__(self, alias_entries: Sequence[Entry], binding_entries: Sequence[Entry]) -> None:
        """Both lists of entries must be ordered oldest first."""
        latest: dict[str, tuple[Alias, Entry]] = {}
        for entry in alias_entries:
            latest.pop(entry.record, None)
            latest[entry.record] = (msgspec.convert(entry.body, Alias), entry)
        all_aliases = [alias for alias, _ in latest.values()]
        # The newest alias's clock. Aliases are ordered across records, so a new alias needs a later clock than this.
        self.clock = alias_entries[-1].clock if alias_entries else 0
        # All aliases, confirmed or not. The index applies them all, so use these to find a scope's name in the index.
        self.aliases = Aliases(all_aliases)
        self.unconfirmed = [alias for alias, entry in latest.values() if _is_unconfirmed(alias, entry)]
        # The aliases that do not wait for review. Use these to decide where to write and what to purge.
        self.confirmed = Aliases(alias for alias in all_aliases if alias not in self.unconfirmed)

        # Every binding ever made, including those that have since been replaced.
        self.history = [msgspec.convert(entry.body, Clone) for entry in binding_entries]
        # The current bindings of repositories and of projects, by folder.
        self.clones = {binding.folder: binding for binding in self.history if scopes.kind_of(binding.scope) == "repo"}
        self.projects: dict[str, Binding] = {
            binding.folder: binding for binding in self.history if scopes.kind_of(binding.scope) == "project"
        }
        # The latest binding for each mark. A mark identifies a repository or a folder even after it has moved.
        self.by_mark = {binding.mark: binding for binding in self.history if binding.mark}

        newest = {(binding.folder, binding.mark): binding for binding in self.history}
        # By (worktree path, scope): the newest binding of the first repository at that path with that scope.
        self._first_at: dict[tuple[str, str], Clone] = {}
        # By scope: the newest bindings of the clones that had that scope before lineages were recorded.
        self._early_clones = defaultdict[str, list[Clone]](list)
        for binding in self.history:
            root = _GIT_FOLDER.sub("", binding.folder)
            self._first_at.setdefault((root, binding.scope), newest[binding.folder, binding.mark])
            if binding.lineage is None:
                self._early_clones[binding.scope].append(newest[binding.folder, binding.mark])

    def is_foreign(self, written_in: WrittenIn | None, readers: Iterable[WrittenIn]) -> bool:
        """Whether `written_in` is a namesake of one of `readers`: a different project with the same scope."""
        if written_in is None:
            return False
        scope = self._scope_of(written_in)
        readers = [reader for reader in readers if self._scope_of(reader) == scope]
        theirs = self.lineages_of(written_in) if readers else []
        if not theirs:
            return False
        for reader in readers:
            if reader.lineage == ONLY_UNRECORDED and written_in.lineage is None:
                return False
            ours = self.lineages_of(reader)
            if not ours or any(own.matches(other) for own in ours for other in theirs):
                return False
        return True

    def are_namesakes(self, first: WrittenIn | None, second: WrittenIn | None) -> bool:
        return second is not None and self.is_foreign(first, [second])

    def lineages_of(self, written_in: WrittenIn) -> list[Lineage]:
        """Return the lineages of the repositories that `written_in` may stand for. Empty means that it may be any."""
        if written_in.lineage:
            return [written_in.lineage]
        clones, folder = self._early_clones.get(written_in.scope, []), written_in.folder
        while folder:
            if clone := self._first_at.get((folder, written_in.scope)):
                clones = [clone]
                break
            folder = _LAST_PART.sub("", folder, count=1)
        lineages = [clone.lineage_under(self._scope_of(written_in)) for clone in clones]
        return [] if None in lineages else list(filter(None, lineages))

    def projects_with_scope(self, scope: str) -> list[Lineage]:
        """Return one lineage for each project that has had `scope` on this device, in the order first seen."""
        projects: list[Lineage] = []
        for binding in self.history:
            lineage = binding.lineage_under(scope) if scope in (binding.scope, binding.short_scope) else None
            if lineage and not any(map(lineage.matches, projects)):
                projects.append(lineage)
        return projects

    def namesake_number(self, repository: WrittenIn | None) -> int:
        """Return the repository's position, from 0, among the projects on this device that share its scope."""
        lineages = self.lineages_of(repository) if repository else []
        if not (repository and lineages):
            return 0
        projects = self.projects_with_scope(repository.scope)
        return next((number for number, other in enumerate(projects) if other.matches(lineages[0])), len(projects))

    def _scope_of(self, written_in: WrittenIn) -> str:
        """Return the scope to compare by. A write made before the repository had a remote gets its new scope."""
        if written_in.scope.startswith(scopes.NO_REMOTE):
            return self.aliases.current(written_in.scope)
        return written_in.scope


def _is_unconfirmed(alias: Alias, entry: Entry) -> bool:
    """Whether an alias between two repositories still needs a person's confirmation.

    Lore 0.1 added such an alias whenever a remote changed, and its entries do not show whether a person asked for one.
    """
    by_person = entry.caller is not None and entry.caller.kind == "person"
    between_repositories = scopes.kind_of(alias.old) == scopes.kind_of(alias.new) == "repo"
    is_first_remote = alias.old.startswith(scopes.NO_REMOTE)
    return between_repositories and alias.old != alias.new and not (by_person or is_first_remote)
