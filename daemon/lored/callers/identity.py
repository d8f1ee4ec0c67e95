"""Building the caller from what a transport knows, and running an operation for it."""

import asyncio
import contextlib
import logging
import os
import re
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import parse_qsl

from msgspec import Struct
from msgspec.structs import replace

from lore_client.transport import LABEL_VARIABLES, OTHER_NAMES
from lored.callers.call import AnyOperation, Call, Daemon
from lored.callers.tokens import Access, Token
from lored.hosts import HOSTS
from lored.index.worktrees import store_of
from lored.model import limits, scopes
from lored.model.caller import EVERY, OWN_GRANTS, OWN_NAMESPACE, PUBLIC, Caller, Mode, Place, Right, narrower
from lored.model.decoding import convert
from lored.model.errors import Forbidden, Invalid, LoreError, Unavailable
from lored.model.screen import check_namespace, check_scope
from lored.model.stores import PERSONAL
from lored.repo_files.worktrees import Worktree
from lored.system import disk
from lored.system.config.layers import MODES, Config, load_config, with_mode
from lored.system.config.settings import AgentRule
from lored.system.config.workdirs import Workdir, workdir_of
from lored.system.repositories import Checkout, checkout_at
from lored.system.zones import zone_of
from lored.writer.places import PATIENCE_SECONDS
from lored.writer.provenance import recordable
from lored.writer.routing import is_off_sync

log = logging.getLogger(__name__)

_FIRST_LOOK_SECONDS = 5.0
_IN_DOUBT = (
    "Nothing was saved: Lore's settings cannot be understood, and may be meant to keep this private. "
    "Ask the user to run `lorectl status` and mend them, and then save it again."
)
_RIGHTS: dict[Access, set[Right]] = {"read-only": {"read"}, "write-only": {"write"}, "read-write": {"read", "write"}}


@dataclass(frozen=True)
class Origin:
    """What a transport knows of who is calling."""

    kind: Literal["person", "agent"]
    # The `Lore-Caller` header: the shim's folder and options, and the variables that it forwards.
    facts: Mapping[str, str]
    host: str | None
    session: str | None
    cwd: str | None
    idempotency_key: str
    subagent: str | None = None
    # Where the agent is now, if it has moved since its shim started.
    at: str | None = None
    # If it comes through the listener.
    token: Token | None = None
    # When a hook stops waiting, in seconds since 1970.
    deadline: float | None = None


def origin_of(headers: Mapping[str, str], *, agent: bool, host: str | None = None) -> Origin:
    facts = dict(parse_qsl(headers.get("Lore-Caller", ""), keep_blank_values=True, errors="surrogateescape"))
    for other, own in OTHER_NAMES.items():
        facts |= {own: facts[other]} if facts.get(other) and own not in facts else {}
    # An agent that runs `lorectl` in its shell is still that agent.
    calling = (known.name for known in HOSTS.values() if facts.get(known.marker) or facts.get(known.session_variable))
    host = host or facts.get("host", "").lower() or next(calling, None)
    session = (facts.get(HOSTS[host].session_variable) or None) if host and host in HOSTS else None
    if not session and (process := facts.get("process")):
        host, session = host or "mcp", process
    key = ascii(headers.get("Idempotency-Key") or os.urandom(16).hex())
    deadline = (
        float(given) if re.fullmatch(r"[0-9]{1,12}(?:\.[0-9]*)?", given := headers.get("Lore-Deadline", "")) else None
    )
    return Origin(
        "agent" if agent or host else "person", facts, host, session, facts.get("cwd"), key, deadline=deadline
    )


async def perform(daemon: Daemon, operation: AnyOperation, fields: Any, origin: Origin) -> Struct:
    request = convert(fields, operation.request)

    async def attempt() -> Struct:
        reply: Struct = await operation.handler(await call_for(daemon, origin, request.cwd, operation.right), request)
        return reply

    try:
        return await daemon.index.use(attempt) if operation.needs_index or daemon.index.is_ready else await attempt()
    except LoreError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        log.exception("A call failed")
        if operation.needs_index or not daemon.index.is_ready:
            raise Unavailable(f"Lore cannot use {daemon.home.path}: {disk.explain(error)}.") from None
        # Status and stop must answer even when the index cannot catch up.
        return await attempt()


async def call_for(
    daemon: Daemon, origin: Origin, cwd: str | None, right: Right | None, *, patience: float = _FIRST_LOOK_SECONDS
) -> Call:
    """The call of an origin that asks about `cwd`, or about its own folder.

    It waits for at most `patience` seconds if the memory files of that repository have not been looked at yet.
    """
    # A folder that is named through the listener is another machine's.
    cwd = None if origin.token else cwd or origin.at or origin.cwd
    caller, workdir, config = await _caller_at(daemon, origin, cwd)
    if workdir.denied and right is not None:
        raise Unavailable(workdir.denied)
    # Naming another folder does not get an agent out of the limits of its own.
    for folder in sorted({origin.cwd, origin.at} - {cwd, None}, key=str) if origin.kind == "agent" else ():
        own, _, own_config = await _caller_at(daemon, origin, folder)
        if MODES.index(own.mode) < MODES.index(caller.mode):
            config = with_mode(config, own.mode, own_config.decided_by["mode"])
        namespaces = narrower(caller.namespaces, own.namespaces)
        caller = replace(caller, mode=config.settings.mode, rights=caller.rights & own.rights, namespaces=namespaces)
        caller = replace(caller, labels=caller.labels & own.labels, writes_to=_writable(namespaces, own.writes_to))
    if right is not None and right not in caller.rights:
        if right == "manage":
            raise Forbidden("Only a person may do this. Ask the user to run it in a terminal of their own.")
        if origin.token and right not in _RIGHTS[origin.token.access]:
            raise Forbidden(f"This token is {origin.token.access}. Ask the user for another.")
        if config.doubtful and caller.mode != "off":
            raise Forbidden(_IN_DOUBT)
        raise Forbidden(f"Lore is off here, as decided by: {config.decided_by['mode']}. See `lorectl config show`.")

    async def moved_to(cwd: str | None, right: Right | None) -> Call:
        return await call_for(daemon, origin, cwd, right)

    if "read" not in caller.rights:
        return Call(daemon, caller, workdir, config, origin.idempotency_key, moved_to)
    worktree = await _memory_files(daemon, workdir.checkout, caller.place.repository, patience)
    if worktree:
        caller = replace(caller, place=replace(caller.place, waiting_files=worktree.waiting))
    followed, outer = [worktree], caller.place.outer
    while outer and outer.root:
        followed.append(await _memory_files(daemon, checkout_at(outer.root), outer.repository, patience))
        outer = outer.outer
    for checkout in (found.checkout for found in followed if found):
        if daemon.trust.covers(checkout.common_dir, checkout.mark):
            caller = replace(caller, grants=caller.grants | {(store_of(checkout.root), EVERY)})
    return Call(daemon, caller, workdir, config, origin.idempotency_key, moved_to, worktree)


async def _memory_files(
    daemon: Daemon, checkout: Checkout | None, scope: str | None, patience: float
) -> Worktree | None:
    worktree = daemon.worktrees.notice(checkout, scope)
    if worktree and not worktree.looked.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(worktree.looked.wait(), patience)
    return worktree


async def _caller_at(daemon: Daemon, origin: Origin, cwd: str | None) -> tuple[Caller, Workdir, Config]:
    if cwd is not None and not (os.path.isabs(cwd) and limits.is_path(cwd)):
        raise Invalid("`cwd` must be a folder's absolute path.")
    workdir, facts = workdir_of(cwd), origin.facts
    config = load_config(daemon.home, daemon.trust, workdir, facts.get("LORE_MODE"), facts.get("LORE_DENY"))
    mode: Mode = "off" if workdir.denied else config.settings.mode
    rights: set[Right] = {"read", "write"} if mode != "off" else set()
    if config.doubtful and origin.kind == "agent":
        rights.discard("write")
    if origin.kind == "person":
        rights |= {"read", "manage"}
    caller = Caller(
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
    if token := origin.token:
        caller, facts = _bearer(daemon, caller, token, facts.get("scope")), {"ns": ",".join(token.namespaces)}
    elif daemon.index.is_ready:
        patience = PATIENCE_SECONDS
        if origin.deadline:
            # A hook keeps half of its time for the answer.
            patience = min(patience, (origin.deadline - time.time()) / 2)
        place = await _place_of(daemon, workdir, config, caller, patience)
        off_sync = is_off_sync(place, mode, config.settings, daemon.places.aliases)
        caller = replace(caller, place=replace(place, off_sync=off_sync))
    rules = [rule for rule in config.settings.agents if origin.kind == "agent" and _applies(daemon, rule, caller)]
    return _restricted(caller, rules, facts), workdir, config


async def _place_of(daemon: Daemon, workdir: Workdir, config: Config, caller: Caller, patience: float) -> Place:
    place = await daemon.places.locate(workdir, config.settings, caller, patience)
    if superproject := workdir.checkout and workdir.checkout.superproject():
        around = workdir_of(superproject.root)
        outer = await _place_of(
            daemon, around, load_config(daemon.home, daemon.trust, around, None, None), caller, patience
        )
        return replace(place, outer=replace(outer, cwd=place.cwd))
    return place


def _bearer(daemon: Daemon, caller: Caller, token: Token, scope: str | None) -> Caller:
    """It has no folder, so a header names its repository or project."""
    place = Place()
    if scope and (scope := check_scope(scopes.parse_scope(scope))) != scopes.GLOBAL:
        if scopes.kind_of(scope) == "branch":
            raise Invalid("The header Lore-Scope names a repository or a project, as in repo::OWNER/REPO.")
        scope = daemon.places.aliases.current(scope) if daemon.index.is_ready else scope
        place = Place(repository=scope) if scopes.kind_of(scope) == "repo" else Place(project=scope)
    grants = frozenset(grant for grant in caller.grants if grant[0] in (PERSONAL, *token.stores))
    rights = caller.rights & _RIGHTS[token.access]
    return replace(caller, place=place, grants=grants, rights=rights, token=token.name, writes_to=token.namespaces[0])


def _applies(daemon: Daemon, rule: AgentRule, caller: Caller) -> bool:
    if rule.host is not None and rule.host.lower() != caller.host:
        return False
    if rule.repository is None:
        return True
    wanted = rule.repository.lower() if "::" in rule.repository else f"repo::{rule.repository.lower()}"
    if daemon.index.is_ready:
        wanted = daemon.index.rows.places.aliases.moved.get(wanted, wanted)
    return any(scopes.has_prefix(scope, wanted) for scope in (*caller.place.scopes, *caller.place.repositories))


def _restricted(caller: Caller, rules: list[AgentRule], facts: Mapping[str, str]) -> Caller:
    """Every rule and option that applies can only take namespaces away."""
    asked = [_listed(facts[name]) for name in ("ns", "LORE_NS") if name in facts]
    grants = [*asked, *(rule.read for rule in rules)]
    namespaces = frozenset({EVERY})
    for grant in grants:
        namespaces = narrower(namespaces, frozenset(grant))
    preferred = [caller.writes_to] if caller.token else [rule.write for rule in reversed(rules) if rule.write]
    writes_to = _writable(namespaces, *preferred, OWN_NAMESPACE, *(name for grant in grants for name in grant))
    if caller.kind == "person":
        return replace(caller, namespaces=namespaces, writes_to=writes_to)
    labels = {*_listed(facts.get("LORE_LABELS", "")), *(label for rule in rules for label in rule.labels)}
    labels |= {f"{label}:{facts[name].strip()}" for name, label in LABEL_VARIABLES.items() if facts.get(name)}
    labels |= {f"{name}:{value}" for name, value in (("agent", caller.host), ("session", caller.session)) if value}
    return replace(caller, namespaces=namespaces, writes_to=writes_to, labels=frozenset(labels - {EVERY}))


def _writable(namespaces: frozenset[str], *preferred: str | None) -> str | None:
    """The first of these that is held. Never `public` merely because nothing else is."""
    for index, name in enumerate(preferred):
        held = index == 0 if name == PUBLIC else EVERY in namespaces or name in namespaces
        if name and name != EVERY and held:
            return check_namespace(name)
    return None


def _listed(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
