"""The records that tie scopes to each other and to folders: aliases and bindings."""

from collections.abc import Iterable

from msgspec import Struct

from lored.model import scopes
from lored.model.entries import derive_id
from lored.model.lineage import Lineage

ALIAS = "alias"
BINDING = "binding"


class Alias(Struct, frozen=True):
    """Memories written to `old` are read as being in `new`. An alias of a scope to itself undoes an earlier one."""

    old: str
    new: str

    @property
    def record(self) -> str:
        return derive_id(ALIAS, self.old, digits=20)


class Binding(Struct, frozen=True, omit_defaults=True):
    """The scope that this device last knew a folder by: a project's folder, or a repository's git common directory."""

    folder: str
    scope: str
    # An id that stays the same when the folder is moved, and differs for a new folder at the same path.
    mark: str = ""
    # Someone named this project explicitly, so it also covers the repositories below its folder.
    deliberate: bool = False
    # The project holds only conversations and covers no subfolders, or a chat in ~/code would make it all one project.
    alone: bool = False

    @property
    def record(self) -> str:
        return derive_id(BINDING, scopes.kind_of(self.scope), self.folder, digits=20)


class FormerScope(Struct, frozen=True, omit_defaults=True):
    """A scope that a clone used to have, and whose memories it still reads."""

    scope: str
    lineage: Lineage | None = None
    # The user has yet to say whether the repository was renamed.
    undecided: bool = False


class Clone(Binding, frozen=True, omit_defaults=True):
    """A repository's binding, with what git has said about it."""

    # A digest of the remotes' addresses when git was last asked about this clone. Empty if it never was.
    remotes: str = ""
    lineage: Lineage | None = None
    # The scope made of the last two parts of the remote's path, as Lore 0.1 used it, if that differs from `scope`.
    short_scope: str | None = None
    # For a fork, whose `scope` is its upstream's: the scope of its own remote.
    fork: str | None = None
    # The clone's earlier scopes, newest first.
    former: tuple[FormerScope, ...] = ()

    @property
    def names(self) -> list[FormerScope]:
        """Every scope that the clone is or was known by, the current one first."""
        names = [FormerScope(self.scope, self.lineage), *self.former]
        if self.fork:
            names.append(FormerScope(self.fork, self.lineage))
        if self.short_scope and self.lineage:
            # Many repositories on one host can share a short scope, so the lineage includes the full scope.
            names.append(FormerScope(self.short_scope, Lineage(f"{self.lineage.host} {self.scope}", self.lineage.root)))
        return names

    def lineage_under(self, scope: str) -> Lineage | None:
        return next((name.lineage for name in self.names if name.scope == scope), None)


class Aliases:
    """A set of aliases, each followed to the end of its chain."""

    def __init__(self, oldest_first: Iterable[Alias] = ()) -> None:
        latest = {alias.old: (age, alias.new) for age, alias in enumerate(oldest_first)}
        self.moved = {old: end for old in latest if (end := _follow(old, latest)) != old}
        # The scopes that a person has declared separate from any other, by an alias of the scope to itself.
        self.kept_apart = {old for old, (_, new) in latest.items() if old == new}

    def current(self, scope: str) -> str:
        """Return what a scope is called now. A branch's scope follows its repository's."""
        if self.moved and scopes.kind_of(scope) == "branch":
            _, repository, branch = scope.split("::")
            return scopes.branch_scope(self.current(f"repo::{repository}"), branch) or scope
        return self.moved.get(scope, scope)

    def former(self, scope: str) -> list[str]:
        """The other names that a scope has had."""
        if scopes.kind_of(scope) == "branch":
            _, repository, branch = scope.split("::")
            return [name for old in self.former(f"repo::{repository}") if (name := scopes.branch_scope(old, branch))]
        return [old for old, new in self.moved.items() if new == scope]


def _follow(scope: str, latest: dict[str, tuple[int, str]]) -> str:
    path: list[str] = []
    while scope in latest:
        if scope in path:
            # Renaming a remote and renaming it back makes a cycle. The newest alias in the cycle decides.
            return max(latest[member] for member in path[path.index(scope) :])[1]
        path.append(scope)
        scope = latest[scope][1]
    return scope
