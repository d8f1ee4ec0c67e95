"""Building the caller from what a transport knows."""

import asyncio
import contextlib
import os
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from lore_client.transport import LABEL_VARIABLES
from lored.callers.origin import Origin
from lored.callers.tokens import Access, Token
from lored.index.index import Index
from lored.index.worktrees import store_of
from lored.model import limits, scopes
from lored.model.caller import (
    EVERY,
    OWN_GRANTS,
    OWN_NAMESPACE,
    PUBLIC,
    Caller,
    Mode,
    Place,
    Right,
    intersect_namespaces,
)
from lored.model.errors import Forbidden, Invalid, Unavailable
from lored.model.screen import check_namespace, check_scope
from lored.model.stores import PERSONAL
from lored.repo_files.rule_sources import RuleSources
from lored.repo_files.worktrees import Worktree, Worktrees
from lored.runtime.runtime import Runtime
from lored.system.config.layers import MODES, Config, load_config, with_mode
from lored.system.config.settings import AgentRule
from lored.system.config.workdirs import Workdir, workdir_of
from lored.system.repositories import Checkout, checkout_at
from lored.system.zones import zone_of
from lored.writer.places import PATIENCE_SECONDS, Places
from lored.writer.provenance import recordable
from lored.writer.routing import is_off_sync

# How long a call waits for a repository's memory files to be read for the first time.
FIRST_LOOK_SECONDS = 5.0
_IN_DOUBT = (
    "Nothing was saved: Lore's settings cannot be understood, and may be meant to keep this private. "
    "Ask the user to run `lorectl status` and mend them, and then save it again."
)
_RIGHTS: dict[Access, set[Right]] = {"read-only": {"read"}, "write-only": {"write"}, "read-write": {"read", "write"}}


class IdentifiedCaller(NamedTuple):
    caller: Caller
    workdir: Workdir
    config: Config
    # Set if the caller's repository has memory files of its own.
    worktree: Worktree | None = None


class Callers:
    def __init__(
        self, runtime: Runtime, index: Index, places: Places, worktrees: Worktrees, rule_sources: RuleSources
    ) -> None:
        self._runtime = runtime
        self._index = index
        self._places = places
        self._worktrees = worktrees
        self._rule_sources = rule_sources

    async def identify(
        self, origin: Origin, cwd: str | None, right: Right | None = None, *, patience: float = FIRST_LOOK_SECONDS
    ) -> IdentifiedCaller:
        """Build the caller for an origin that asks about `cwd`, or about its own folder, and check that it has a right.

        This waits for at most `patience` seconds if the repository's memory files have not been read yet.
        """
        # A call with a token comes through the HTTP listener, so a folder that it names may be on another machine.
        cwd = None if origin.token else cwd or origin.at or origin.cwd
        identity = await self._identity_at(origin, cwd)
        if identity.workdir.denied and right is not None:
            raise Unavailable(identity.workdir.denied)
        if origin.kind == "agent":
            # An agent that asks about another folder is still bound by the limits of the folders that it works in.
            for folder in sorted({origin.cwd, origin.at} - {cwd, None}, key=str):
                identity = _limited_by(identity, await self._identity_at(origin, folder))
        if right is not None and right not in identity.caller.rights:
            raise Forbidden(_why_refused(right, origin, identity))
        return await self._with_memory_files(identity, patience) if "read" in identity.caller.rights else identity

    def config_for(self, origin: Origin, workdir: Workdir) -> Config:
        mode, deny = origin.facts.get("LORE_MODE"), origin.facts.get("LORE_DENY")
        return load_config(self._runtime.home, self._runtime.trust, workdir, mode, deny)

    async def _with_memory_files(self, identity: IdentifiedCaller, patience: float) -> IdentifiedCaller:
        """Let the caller read the memory and rule files of its repository, and of any around it, if trusted."""
        caller = identity.caller
        own = await self._worktree(identity.workdir.checkout, caller.place.repository, patience)
        if own:
            caller = replace(caller, place=replace(caller.place, waiting_files=own.waiting))
        checkouts, outer = [(identity.workdir.checkout, caller.place.repository)], caller.place.outer
        while outer and outer.root:
            checkouts.append((checkout_at(outer.root), outer.repository))
            await self._worktree(*checkouts[-1], patience)
            outer = outer.outer
        for checkout, scope in checkouts:
            if checkout and scope and self._runtime.trust.covers(checkout.common_dir, checkout.mark):
                await self._rule_sources.follow(checkout, scope, patience)
                caller = replace(caller, grants=caller.grants | {(store_of(checkout.root), EVERY)})
        return IdentifiedCaller(caller, identity.workdir, identity.config, own)

    async def _worktree(self, checkout: Checkout | None, scope: str | None, patience: float) -> Worktree | None:
        worktree = self._worktrees.follow(checkout, scope)
        if worktree and not worktree.first_read_done.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(worktree.first_read_done.wait(), patience)
        return worktree

    async def _identity_at(self, origin: Origin, cwd: str | None) -> IdentifiedCaller:
        if cwd is not None and not (os.path.isabs(cwd) and limits.is_path(cwd)):
            raise Invalid("`cwd` must be a folder's absolute path.")
        workdir, facts = workdir_of(cwd), origin.facts
        config = self.config_for(origin, workdir)
        caller = _unplaced_caller(origin, config, "off" if workdir.denied else config.settings.mode)
        if origin.token:
            caller = self._bearer(caller, origin.token, facts.get("scope"))
            facts = {"ns": ",".join(origin.token.namespaces)}
        elif self._index.is_ready:
            patience = PATIENCE_SECONDS
            if origin.deadline:
                # Spend at most half of a hook's remaining time here, and leave the rest for building its answer.
                patience = min(patience, (origin.deadline - time.time()) / 2)
            place = await self._place_of(workdir, config, caller, patience)
            off_sync = is_off_sync(place, caller.mode, config.settings, self._places.aliases)
            caller = replace(caller, place=replace(place, off_sync=off_sync))
        rules = [rule for rule in config.settings.agents if origin.kind == "agent" and self._applies(rule, caller)]
        return IdentifiedCaller(_restricted(caller, rules, facts), workdir, config)

    async def _place_of(self, workdir: Workdir, config: Config, caller: Caller, patience: float) -> Place:
        place = await self._places.locate(workdir, config.settings, caller, patience)
        if superproject := workdir.checkout and workdir.checkout.superproject():
            root = superproject.root
            outer = await self._place_of(workdir_of(root), self._runtime.config(root), caller, patience)
            return replace(place, outer=replace(outer, cwd=place.cwd))
        return place

    def _bearer(self, caller: Caller, token: Token, scope: str | None) -> Caller:
        """The caller for a token. Such a caller has no folder, so a header names its repository or project."""
        place = Place()
        if scope and (scope := check_scope(scopes.parse_scope(scope))) != scopes.GLOBAL:
            if scopes.kind_of(scope) == "branch":
                raise Invalid("The header Lore-Scope names a repository or a project, as in repo::OWNER/REPO.")
            scope = self._places.aliases.current(scope) if self._index.is_ready else scope
            place = Place(repository=scope) if scopes.kind_of(scope) == "repo" else Place(project=scope)
        grants = frozenset(grant for grant in caller.grants if grant[0] in (PERSONAL, *token.stores))
        rights = caller.rights & _RIGHTS[token.access]
        writes_to = token.namespaces[0]
        return replace(caller, place=place, grants=grants, rights=rights, token=token.name, writes_to=writes_to)

    def _applies(self, rule: AgentRule, caller: Caller) -> bool:
        if rule.host is not None and rule.host.lower() != caller.host:
            return False
        if rule.repository is None:
            return True
        wanted = rule.repository.lower() if "::" in rule.repository else f"repo::{rule.repository.lower()}"
        if self._index.is_ready:
            wanted = self._places.aliases.moved.get(wanted, wanted)
        return any(scopes.has_prefix(scope, wanted) for scope in (*caller.place.scopes, *caller.place.repositories))


def _unplaced_caller(origin: Origin, config: Config, mode: Mode) -> Caller:
    rights: set[Right] = {"read", "write"} if mode != "off" else set()
    if config.doubtful and origin.kind == "agent":
        rights.discard("write")
    if origin.kind == "person":
        rights |= {"read", "manage"}
    return Caller(
        kind=origin.kind,
        now=datetime.now(UTC),
        zone=zone_of(origin.facts.get("TZ"), origin.facts.get("utc_offset")),
        host=origin.host,
        session=origin.session,
        subagent=recordable(origin.subagent),
        mode=mode,
        rights=frozenset(rights),
        grants=OWN_GRANTS.union(*(team.grants for team in config.settings.stores)),
    )


def _limited_by(identity: IdentifiedCaller, other: IdentifiedCaller) -> IdentifiedCaller:
    """Take from a caller whatever mode, rights, namespaces and labels it would lack in another folder."""
    caller, config = identity.caller, identity.config
    if MODES.index(other.caller.mode) < MODES.index(caller.mode):
        config = with_mode(config, other.caller.mode, other.config.decided_by["mode"])
    namespaces = intersect_namespaces(caller.namespaces, other.caller.namespaces)
    caller = replace(
        caller,
        mode=config.settings.mode,
        rights=caller.rights & other.caller.rights,
        namespaces=namespaces,
        labels=caller.labels & other.caller.labels,
        writes_to=_writable(namespaces, other.caller.writes_to),
    )
    return IdentifiedCaller(caller, identity.workdir, config)


def _why_refused(right: Right, origin: Origin, identity: IdentifiedCaller) -> str:
    if right == "manage":
        return "Only a person may do this. Ask the user to run it in a terminal of their own."
    if origin.token and right not in _RIGHTS[origin.token.access]:
        return f"This token is {origin.token.access}. Ask the user for another."
    if identity.config.doubtful and identity.caller.mode != "off":
        return _IN_DOUBT
    return f"Lore is off here, as decided by: {identity.config.decided_by['mode']}. See `lorectl config show`."


def _restricted(caller: Caller, rules: list[AgentRule], facts: Mapping[str, str]) -> Caller:
    """Apply the settings' rules and the caller's own options. They add labels, but can only take namespaces away."""
    asked = [_listed(facts[name]) for name in ("ns", "LORE_NS") if name in facts]
    grants = [*asked, *(rule.read for rule in rules)]
    namespaces = frozenset({EVERY})
    for grant in grants:
        namespaces = intersect_namespaces(namespaces, frozenset(grant))
    preferred = [caller.writes_to] if caller.token else [rule.write for rule in reversed(rules) if rule.write]
    writes_to = _writable(namespaces, *preferred, OWN_NAMESPACE, *(name for grant in grants for name in grant))
    if caller.kind == "person":
        return replace(caller, namespaces=namespaces, writes_to=writes_to)
    labels = {*_listed(facts.get("LORE_LABELS", "")), *(label for rule in rules for label in rule.labels)}
    labels |= {f"{label}:{facts[name].strip()}" for name, label in LABEL_VARIABLES.items() if facts.get(name)}
    labels |= {f"{name}:{value}" for name, value in (("agent", caller.host), ("session", caller.session)) if value}
    return replace(caller, namespaces=namespaces, writes_to=writes_to, labels=frozenset(labels - {EVERY}))


def _writable(namespaces: frozenset[str], *preferred: str | None) -> str | None:
    """The first preferred namespace that the caller holds. `public` is taken only if it is the very first choice."""
    for index, name in enumerate(preferred):
        held = index == 0 if name == PUBLIC else EVERY in namespaces or name in namespaces
        if name and name != EVERY and held:
            return check_namespace(name)
    return None


def _listed(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
