"""What a transport knows of who is calling, and reading that from a request's headers."""

import os
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import parse_qsl

from lore_client.transport import VARIABLE_ALIASES
from lored.callers.tokens import Token
from lored.hosts import HOSTS

_SECONDS = re.compile(r"[0-9]{1,12}(?:\.[0-9]*)?")


@dataclass(frozen=True)
class Origin:
    kind: Literal["person", "agent"]
    # The `Lore-Caller` header: the client's folder and options, and the environment variables that it forwards.
    facts: Mapping[str, str]
    host: str | None
    session: str | None
    cwd: str | None
    idempotency_key: str
    subagent: str | None = None
    # The agent's present folder, as a hook reported it. `cwd` is only the folder in which its MCP client started.
    at: str | None = None
    # Set for a call that comes through the HTTP listener.
    token: Token | None = None
    # When a hook stops waiting, in seconds since 1970.
    deadline: float | None = None


def origin_of(headers: Mapping[str, str], *, agent: bool, host: str | None = None) -> Origin:
    facts = dict(parse_qsl(headers.get("Lore-Caller", ""), keep_blank_values=True, errors="surrogateescape"))
    for other_name, own_name in VARIABLE_ALIASES.items():
        if facts.get(other_name):
            facts.setdefault(own_name, facts[other_name])
    host = host or _host_by_client(facts) or facts.get("host", "").lower() or _host_by_variables(facts)
    session = None
    if host and host in HOSTS:
        session = facts.get(HOSTS[host].session_variable) or None
    if not session and facts.get("process"):
        host = host or "mcp"
        session = facts["process"]
    key = ascii(headers.get("Idempotency-Key") or os.urandom(16).hex())
    seconds = _SECONDS.fullmatch(headers.get("Lore-Deadline", ""))
    deadline = float(seconds[0]) if seconds else None
    kind: Literal["person", "agent"] = "agent" if agent or host else "person"
    return Origin(kind, facts, host, session, facts.get("cwd"), key, deadline=deadline)


def origin_of_hook(origin: Origin, fields: Container[str], session: str | None) -> Origin:
    """Correct the origin of a hook that was wired for one host and run by another, given its payload's fields."""
    wired = HOSTS.get(origin.host or "")
    # A host that names this very session in its variables has run the hook itself, whatever else it sends.
    if wired is None or (session and session == origin.facts.get(wired.session_variable)):
        return origin
    for host in HOSTS.values():
        if wired.name in host.runs_wiring_of and host.own_field and host.own_field in fields:
            # The host's own wiring may report the same event, so the two need different names.
            wiring = f"{origin.facts.get('wiring', 'user')} of {wired.name}"
            return replace(origin, host=host.name, session=session, facts={**origin.facts, "wiring": wiring})
    return origin


def _host_by_client(facts: Mapping[str, str]) -> str | None:
    """The host that an MCP client says it is, if the server was wired for no host, or for one whose wiring it runs."""
    wired = facts.get("host", "").lower()
    for host in HOSTS.values():
        if facts.get("client", "").startswith(host.mcp_clients) and (not wired or wired in host.runs_wiring_of):
            return host.name
    return None


def _host_by_variables(facts: Mapping[str, str]) -> str | None:
    """The host whose environment variables are set. An agent that runs `lorectl` must not pass for a person."""
    for host in HOSTS.values():
        if any(map(facts.get, (host.marker, host.session_variable, *host.other_markers))):
            return host.name
    return None
