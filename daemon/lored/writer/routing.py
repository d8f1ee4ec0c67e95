"""Which store a write goes to. Nothing reaches a team store but by a route that the user has set, or by name."""

from typing import NamedTuple

from lored.model import scopes
from lored.model.caller import OWN_NAMESPACE, PUBLIC, Caller
from lored.model.errors import Forbidden, NotFound
from lored.model.places import Aliases
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL
from lored.system.config.settings import Settings, TeamStore


class Route(NamedTuple):
    store: str
    namespace: str


class Router:
    def __init__(self, caller: Caller, settings: Settings, aliases: Aliases) -> None:
        self._caller, self._settings, self._aliases = caller, settings, aliases

    def own_store(self, scope: str) -> str:
        if self._caller.mode == "remote" and not self._is_among(scope, self._settings.backup.keep):
            return PERSONAL
        if self._caller.token:
            raise Forbidden("That scope is closed to this token. Name another.")
        return DEVICE

    def deliberate(self, scope: str, namespace: str, *, named: bool, store: str | None = None) -> Route:
        """For what a person or an agent chose to save. `named` is whether the request named the namespace."""
        own = Route(self.own_store(scope), namespace)
        if store in OWN_STORES:
            if store == DEVICE and self._caller.token:
                raise Forbidden("The device store is closed to a token. Leave `store` out.")
            return own._replace(store=DEVICE) if store == DEVICE else own
        if store is not None:
            team = self.writable(store, scope)
            route = Route(store, namespace if named else team.namespace_for(namespace))
            if not self._may_write(route):
                raise Forbidden(f"The store {store} does not grant you the namespace {route.namespace}. Name another.")
            return route
        for team in self._settings.stores if own.store == PERSONAL else ():
            # A branch's notes go only where a route names them.
            if not team.read_only and self._is_among(scope, team.scopes, with_branches=False):
                route = Route(team.name, team.namespace_for(namespace))
                # Whoever is kept to a namespace, or names one, shares only if the store lists that very one.
                movable = namespace == OWN_NAMESPACE and not named
                listed = namespace == route.namespace and namespace in (PUBLIC, *team.namespaces)
                if (movable or listed) and self._may_write(route):
                    return route
        return own

    def _may_write(self, route: Route) -> bool:
        return self._caller.is_granted(*route) and self._caller.may_write(route.namespace)

    def writable(self, name: str, scope: str) -> TeamStore:
        if (team := self._settings.team(name)) is None:
            raise NotFound(f"There is no team store {name[:40]!r}. `lorectl store list` shows those that there are.")
        self.check_may_leave(scope)
        if team.read_only:
            raise Forbidden(f"The store {name} is read-only. Write the same key to keep a version of your own.")
        return team

    def check_may_leave(self, scope: str) -> None:
        if self._caller.mode != "remote":
            raise Forbidden(f"The mode here is {self._caller.mode}, so nothing is shared. See `lorectl config show`.")
        if self.own_store(scope) == DEVICE:
            raise Forbidden(f"{scope} is kept on this device by the setting `backup.keep`, so it is not shared.")

    def _is_among(self, scope: str, prefixes: tuple[str, ...], *, with_branches: bool = True) -> bool:
        """A setting goes on applying after a repository is renamed."""
        covers = scopes.is_within if with_branches else scopes.has_prefix
        names = (scope, *self._aliases.former(scope)) if prefixes else ()
        return any(covers(name, prefix.strip()) for name in names for prefix in prefixes)
