"""Choosing the store for a write. A team store is chosen only if the request names it, or the user's settings do."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lored.model import scopes
from lored.model.caller import OWN_NAMESPACE, PUBLIC, Caller, Place
from lored.model.errors import Forbidden, NotFound
from lored.model.places import Aliases
from lored.model.remotes import parse_remote
from lored.model.stores import DEVICE, PERSONAL
from lored.system.config.settings import Settings, TeamStore
from lored.writer.places import Places

# A domain name, which is the same for every teammate. A local folder or an unresolved ssh alias does not match.
_DOMAIN = re.compile(r".+\.[a-z]+")
_FORK = "This clone is a fork. Its memories go to a team once that is confirmed in `lorectl review`."


class Route(NamedTuple):
    store: str
    namespace: str


class Router:
    def __init__(self, caller: Caller, settings: Settings, places: Places) -> None:
        self._caller = caller
        self._settings = settings
        self._places = places

    def own_store(self, scope: str) -> str:
        """Return which of the user's own stores takes the caller's writes to a scope."""
        if self._caller.mode == "remote" and not self._stays_on_device(scope):
            return PERSONAL
        if self._caller.token:
            raise Forbidden("That scope is closed to this token. Name another.")
        return DEVICE

    def route_deliberate_write(self, scope: str, namespace: str, *, named: bool, store: str | None = None) -> Route:
        """Route a write that a person or an agent chose to make. `named` is whether the request gave the namespace."""
        own = Route(self.own_store(scope), namespace)
        if store == DEVICE:
            if self._caller.token:
                raise Forbidden("The device store is closed to a token. Leave `store` out.")
            return Route(DEVICE, namespace)
        if store == PERSONAL:
            return own
        if store is not None:
            team = self.writable_team(store, scope)
            route = Route(store, namespace if named else team.namespace_for(namespace))
            if not self._may_write(route):
                raise Forbidden(f"The store {store} does not grant you the namespace {route.namespace}. Name another.")
            return route
        for team in self._teams_for(scope):
            route = Route(team.name, team.namespace_for(namespace))
            # Only the default namespace is mapped to a team's. Any other must be public, or one that the store lists.
            movable = namespace == OWN_NAMESPACE and not named
            listed = namespace == route.namespace and namespace in (PUBLIC, *team.namespaces)
            if (movable or listed) and self._may_write(route) and not self._doubt_about(team, scope):
                return route
        return own

    def why_not_shared(self, scope: str) -> str | None:
        """Return why writes to a scope stay out of a team store whose `scopes` setting covers it, if they do."""
        return next(filter(None, (self._doubt_about(team, scope) for team in self._teams_for(scope))), None)

    def _teams_for(self, scope: str) -> list[TeamStore]:
        """Return the writable team stores whose `scopes` setting covers a scope.

        The scope's former names do not count, and a repository's prefix does not cover the scopes of its branches.
        """
        if self.own_store(scope) != PERSONAL:
            return []
        writable = (team for team in self._settings.stores if not team.read_only)
        return [team for team in writable if any(scopes.has_prefix(scope, prefix.strip()) for prefix in team.scopes)]

    def _doubt_about(self, team: TeamStore, scope: str) -> str | None:
        """Return a reason, if any, to suspect that the team's repository with this scope is not the caller's."""
        if self._is_unconfirmed_fork(scope):
            return _FORK
        here = self._caller.place.lineage_for(scope)
        if here is None or here.lineage is None:
            return None
        host = here.lineage.host
        team_repositories = self._places.lineages_in(team.name)
        namesakes = [lineage for team_scope, lineage in team_repositories if team_scope == here.scope]
        if any(map(here.lineage.matches, namesakes)) or _is_hosted_on(team, host):
            return None
        if namesakes:
            finding = f"The store {team.name} knows {here.scope} as another repository, on {namesakes[0].host}."
        elif self._places.holds(team.name, here.scope):
            # The store's memories have no lineage. Assume they are about the first repository seen here with the scope.
            if not self._caller.place.namesake:
                return None
            finding = f"This device knows another repository as {here.scope}."
        elif _is_new_host(host, {lineage.host for _, lineage in team_repositories}):
            finding = f"The store {team.name} has no repository on {host} yet."
        else:
            return None
        return f"{finding} If this one is the team's, say so once: `lorectl promote ID --to {team.name}`."

    def _is_unconfirmed_fork(self, scope: str) -> bool:
        place = self._caller.place.owner_of(scope)
        return place.unconfirmed_fork and scopes.repository_of(scope) == place.repository

    def _may_write(self, route: Route) -> bool:
        return self._caller.is_granted(*route) and self._caller.may_write(route.namespace)

    def writable_team(self, name: str, scope: str) -> TeamStore:
        """Return the team store with this name, or raise if the caller may not write this scope to it."""
        if (team := self._settings.team(name)) is None:
            raise NotFound(f"There is no team store {name[:40]!r}. `lorectl store list` shows those that there are.")
        self.check_may_leave(scope)
        if team.read_only:
            raise Forbidden(f"The store {name} is read-only. Write the same key to keep a version of your own.")
        if self._caller.kind == "agent" and self._is_unconfirmed_fork(scope):
            raise Forbidden(f"{_FORK} Until then, write the same key to keep a version of your own.")
        if self._caller.kind == "agent" and self._is_former_repository(scope):
            raise Forbidden(
                f"This clone's remote is no longer {scope}, so what you learn here is not for that project's team. "
                "Write the same key to keep a version for this repository."
            )
        return team

    def _is_former_repository(self, scope: str) -> bool:
        """Whether a scope is that of a remote which the caller's clone had before its present one."""
        present = self._caller.place.repository or ""
        present_names = (scopes.to_short_scope(present), self._places.aliases.current(present))
        repository = scopes.repository_of(scope)
        return repository in self._caller.place.former and repository not in present_names

    def check_may_leave(self, scope: str) -> None:
        """Raise unless the caller's writes to a scope may leave this device."""
        if self._caller.mode != "remote":
            raise Forbidden(f"The mode here is {self._caller.mode}, so nothing is shared. See `lorectl config show`.")
        if self.own_store(scope) == DEVICE:
            raise Forbidden(f"{scope} is kept on this device by the setting `backup.keep`, so it is not shared.")

    def _stays_on_device(self, scope: str) -> bool:
        """Whether `backup.keep` covers a scope, another name of its repository, or a submodule's outer repository."""
        place = self._caller.place
        names = [scope]
        if place.repository and scopes.repository_of(scope) == place.repository:
            names += place.repositories
        return is_kept_on_device(names, self._settings.backup.keep, self._places.aliases)


def _is_hosted_on(team: TeamStore, host: str) -> bool:
    address = parse_remote(team.url)
    return address is not None and address.host == host and _DOMAIN.fullmatch(host) is not None


def _is_new_host(host: str, teams_hosts: set[str]) -> bool:
    """Whether a git server is none of the team's. False unless it and at least one of theirs are domain names."""
    domains = set(filter(_DOMAIN.fullmatch, teams_hosts))
    return bool(domains and _DOMAIN.fullmatch(host) and host not in domains)


def is_kept_on_device(names: Iterable[str], prefixes: Iterable[str], aliases: Aliases) -> bool:
    """Whether the prefixes of `backup.keep` cover any of these scopes, under a present or a former name."""
    prefixes = [prefix.strip() for prefix in prefixes]
    if not prefixes:
        return False
    for scope in names:
        current = aliases.current(scope)
        known_as = [current, *aliases.former(current)]
        known_as += map(scopes.to_short_scope, list(known_as))
        if any(scopes.is_within(name, prefix) for name in known_as for prefix in prefixes):
            return True
    return False


def is_off_sync(place: Place, mode: str, settings: Settings, aliases: Aliases) -> bool:
    """Whether the mode or `backup.keep` keeps what is written in a working directory on this device."""
    return mode != "remote" or is_kept_on_device([*place.scopes, *place.repositories], settings.backup.keep, aliases)
