"""The caller of an operation: who they are, which folder they work in, and what they may read and write."""

import functools
from datetime import date, datetime, tzinfo
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lored.model import scopes
from lored.model.errors import Invalid
from lored.model.lineage import Lineage, WrittenIn
from lored.model.stores import DEVICE, PERSONAL, Grant

Mode = Literal["off", "local", "remote"]
Right = Literal["read", "write", "manage"]

PUBLIC = "public"
EVERY = "*"
OWN_NAMESPACE = "me"
# The name by which the graph refers to the user. The user's profile page has this name as an alias.
THE_USER = "me"

OWN_GRANTS = frozenset({(DEVICE, EVERY), (PERSONAL, EVERY)})


class Provenance(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an entry records of its caller."""

    kind: str
    # In a team store, the writer's login name.
    user: str | None = None
    host: str | None = None
    session: str | None = None
    subagent: str | None = None
    cwd: str | None = None
    repository: str | None = None
    branch: str | None = None
    commit: str | None = None
    # The memory file (a host's or a repository's) that the text came from. For a document's passage, `path:line`.
    file: str | None = None
    # The repository's `Lineage`, which tells it from other repositories with the same scope.
    remote_host: str | None = None
    root_commit: str | None = None

    def written_in(self, scope: str) -> WrittenIn | None:
        """Identify the repository that a write to `scope` was made in. None if the writer was outside it."""
        if not self.repository or self.repository != scopes.repository_of(scope):
            return None
        if self.remote_host:
            return WrittenIn(self.repository, Lineage(self.remote_host, self.root_commit))
        return WrittenIn(self.repository, folder=self.cwd)

    def attributed_to(self, repository: WrittenIn | None) -> "Provenance":
        """Return a copy that attributes the write to `repository`, wherever the writer really was."""
        if not (repository and repository.lineage):
            return self
        lineage = repository.lineage
        return replace(self, repository=repository.scope, remote_host=lineage.host, root_commit=lineage.root)


class Place(Struct, frozen=True, kw_only=True, dict=True):
    """A working directory and the scopes that apply to it."""

    cwd: str | None = None
    # The worktree's or the project's top folder. None where only `global` can apply.
    root: str | None = None
    repository: str | None = None
    branch: str | None = None
    project: str | None = None
    # How many of the repository's own memory files wait for `lorectl trust`.
    waiting_files: int = 0
    # The scopes that this clone had earlier, newest first. They are still read, but not written to by default.
    former: tuple[str, ...] = ()
    # A scope and a lineage for each scope that this clone has or had, the present one first. Empty if set by hand.
    lineages: tuple[WrittenIn, ...] = ()
    # Repositories that share a scope are numbered from 0 as this device first sees them, to keep their state apart.
    namesake: int = 0
    # The clone is a fork that uses its upstream's scope, and no person has confirmed yet that its memories belong to
    # the upstream's team.
    unconfirmed_fork: bool = False
    # `backup.keep` or the caller's mode keeps this place's memories on this device. No synced entry may name the place.
    off_sync: bool = False
    # For a submodule, the repository around it.
    outer: "Place | None" = None

    @property
    def branch_scope(self) -> str | None:
        return scopes.branch_scope(self.repository, self.branch) if self.repository and self.branch else None

    @functools.cached_property
    def scopes(self) -> tuple[str, ...]:
        """The scopes that are read here. If several have the same key, the memory in the first of them is served."""
        names = [self.project, self.branch_scope, self.repository]
        for repository in self.former:
            names += [self.branch and scopes.branch_scope(repository, self.branch), repository]
        if self.outer:
            names += self.outer.scopes
        return tuple(dict.fromkeys(filter(None, [*names, scopes.GLOBAL])))

    @property
    def all_lineages(self) -> tuple[WrittenIn, ...]:
        return self.lineages + self.outer.all_lineages if self.outer else self.lineages

    @property
    def repositories(self) -> list[str]:
        """Every name that the repository has had, and for a submodule those of the one around it."""
        names = [*filter(None, [self.repository]), *self.former, *(identity.scope for identity in self.lineages)]
        return names + self.outer.repositories if self.outer else names

    def lineage_for(self, scope: str | None) -> WrittenIn | None:
        """Identify the repository that a repository scope or branch scope refers to from this place."""
        repository = scopes.repository_of(scope or "")
        return next((identity for identity in self.all_lineages if identity.scope == repository), None)

    def owner_of(self, scope: str) -> "Place":
        """Return the place that paths in `scope` are relative to: this one, or the repository around a submodule."""
        if self.outer and scope != scopes.GLOBAL and scope not in replace(self, outer=None).scopes:
            return self.outer.owner_of(scope)
        return self

    def parse_scope(self, name: str) -> str:
        """Parse a scope given in full, or as `project`, `branch` or `repo` for the one that applies here."""
        here = {"project": self.project, "branch": self.branch_scope, "repo": self.repository}
        kind = name.strip().lower()
        if kind not in here:
            return scopes.parse_scope(name)
        if scope := here[kind]:
            return scope
        raise Invalid(f"No {kind} scope applies here. Use one of {', '.join(self.scopes)}, or name one in full.")


class Caller(Struct, frozen=True, kw_only=True):
    """Who is calling. The transport builds this, and no argument of a request can add to its rights."""

    kind: Literal["person", "agent", "daemon"]
    # One moment for the whole call, so that a memory cannot expire between two of its steps.
    now: datetime
    # The time zone in which the caller's days begin and end. None is the daemon's own.
    zone: tzinfo | None = None
    place: Place = Place()
    host: str | None = None
    session: str | None = None
    subagent: str | None = None
    mode: Mode = "remote"
    rights: frozenset[Right] = frozenset({"read", "write", "manage"})
    namespaces: frozenset[str] = frozenset({EVERY})
    writes_to: str | None = OWN_NAMESPACE
    labels: frozenset[str] = frozenset({EVERY})
    grants: frozenset[Grant] = OWN_GRANTS
    # The name of the caller's token, if it came through the network listener. Such callers never get the `device`
    # store.
    token: str | None = None

    @property
    def today(self) -> date:
        return self.now.astimezone(self.zone).date()

    def has_namespace(self, namespace: str) -> bool:
        return namespace == PUBLIC or EVERY in self.namespaces or namespace in self.namespaces

    def may_write(self, namespace: str) -> bool:
        """Whether the caller may write to a namespace. All may read `public`, but a token must list it to write."""
        return namespace in self.namespaces if self.token else self.has_namespace(namespace)

    def is_in_audience(self, audience: tuple[str, ...]) -> bool:
        """Whether the caller has every label that a memory's audience requires."""
        return EVERY in self.labels or self.labels.issuperset(audience)

    @property
    def label_values(self) -> set[str]:
        """The values of the caller's labels: `reviewer` for `role:reviewer`."""
        return {label.rpartition(":")[2].casefold() for label in self.labels}

    def is_granted(self, store: str, namespace: str) -> bool:
        return (store, EVERY) in self.grants or (store, namespace) in self.grants

    def can_see(self, store: str, namespace: str, audience: tuple[str, ...]) -> bool:
        return self.is_granted(store, namespace) and self.has_namespace(namespace) and self.is_in_audience(audience)


def intersect_namespaces(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    if EVERY in first:
        return second
    return first if EVERY in second else first & second
