"""Screening the fields that a kind adds, and reading the dates and the references among them."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from msgspec.structs import asdict

from lored.model import limits
from lored.model.caller import Caller
from lored.model.coverage import GROUPING_FOLDERS, section_of
from lored.model.details import DECISION, TASK
from lored.model.errors import Invalid, TooLarge
from lored.model.lifecycles import RETIRED
from lored.model.memories import Memory
from lored.model.screen import Screen
from lored.model.times import parse_deadline, parse_expiry, parse_period
from lored.writer.requests import Fields, MemoryState

SESSION = "session"
# No host says reliably when a session is over, and one may be resumed.
SESSION_DAYS = 7
_FLAGS = ("pinned", "priority", "read_only", "always", "started", "ended", "automatic", "handoff", "marked")
_LINES = ("evidence", "rationale", "consequences", "blocker", "subject")
_NOUNS = {"entities": "entity", "pinned_for": "reader"}
_RECORD = re.compile(r"[0-9a-f]{20}")
_PULL_REQUEST = re.compile(
    r"(?:pr:|https://[^/]+/)(?:([\w.-]+(?:/[\w.-]+)+?)(?:#|/pull/)|#)?(\d{1,9})/?", re.IGNORECASE
)


def references_in(request: Fields) -> list[str]:
    """The addresses of other memories, which have to be found among those that the caller sees."""
    kind, _, address = (request.until or "").partition(":")
    return [*(request.supersedes or ()), *(request.sources or ()), *[address] * (kind.lower() in (TASK, DECISION))]


def screened_details(
    request: Fields, screen: Screen, caller: Caller, referred: Mapping[str, Memory], state: MemoryState | None
) -> dict[str, Any]:
    """Return the details that were sent, in the form that an entry has them. A value of None clears one."""
    given = asdict(request) | (asdict(state) if state else {})
    sent = {name: given[name] for name in _FLAGS if given.get(name) is not None}
    for name in _LINES:
        if (text := getattr(request, name)) is not None:
            sent[name] = screen.line(text, name, limits.DETAIL_CHARACTERS)
    for name in ("entities", "triggers", "merged", "dismissed", "pinned_for"):
        if (names := given.get(name)) is not None:
            sent[name] = list(screen.names(filter(str.strip, names), _NOUNS.get(name, name[:-1])))
    if request.extra:
        if len(request.extra) > limits.LABELS:
            raise TooLarge(f"`extra` has {len(request.extra)} fields, and the limit is {limits.LABELS}. Give fewer.")
        sent["extra"] = {name: screen.line(its, name, limits.DETAIL_CHARACTERS) for name, its in request.extra.items()}
    for name in ("steps", "alternatives", "links", "signature"):
        if (lines := given.get(name)) is not None:
            if len(lines) > limits.LABELS:
                raise TooLarge(f"The {name} number {len(lines)}, and the limit is {limits.LABELS}. Give fewer.")
            sent[name] = [its for line in lines if (its := screen.line(line, name[:-1], limits.DETAIL_CHARACTERS))]
    for name in ("due", "review_by"):
        if (text := getattr(request, name)) is not None:
            sent[name] = text.strip() and parse_deadline(text, caller.now, caller.zone).isoformat()
    for name in ("supersedes", "sources"):
        if (addresses := getattr(request, name)) is not None:
            sent[name] = sorted({_record(address, referred) for address in addresses})
    if request.period is not None:
        sent["period"] = request.period.strip() and "..".join(
            map(str, parse_period(request.period, caller.now, caller.zone))
        )
    if request.section is not None:
        sent["section"] = _section(screen.line(request.section, "section", limits.LABEL_CHARACTERS))
    if request.until is not None:
        sent = {"ended": None} | sent | {"until": _event(request, caller, referred)}
    return {name: value or None for name, value in sent.items()}


def lifetime_of(request: Fields, caller: Caller) -> dict[str, Any]:
    """What `until` comes to if it is a date or the session: an expiry, and an audience."""
    until = (request.until or "").strip()
    if until.lower() == SESSION:
        if not (caller.session and caller.kind == "agent"):
            raise Invalid("This call comes from no session that Lore knows of. Give `until` as a date instead.")
        labels = {*(request.audience or ()), f"session:{caller.session}"}
        return {"audience": tuple(sorted(labels)), "ttl_days": request.ttl_days or SESSION_DAYS}
    if not until or re.match(r"(?i)task:|decision:|pr:|https:", until):
        return {}
    if request.ttl_days or request.clear_ttl:
        raise Invalid("A date in `until` and `ttl_days` or `clear_ttl` contradict each other. Send one of them.")
    try:
        expires = parse_expiry(until, caller.now, caller.zone)
    except Invalid:
        raise Invalid(
            "`until` is a date such as 2026-03-01, a span such as 3h or 7d, or session, task:ID, decision:ID or "
            "pr:OWNER/REPO#NUMBER."
        ) from None
    if not caller.now < expires <= caller.now + timedelta(days=limits.TTL_DAYS + 1):
        raise Invalid(
            f"`until` is {until[:60]}, and must be from today to {limits.TTL_DAYS:,} days ahead, and not over."
        )
    return {"expires": expires, "ttl_days": None}


def _record(address: str, referred: Mapping[str, Memory]) -> str:
    """An import names records that may come later in it."""
    if address not in referred and not _RECORD.fullmatch(address):
        raise Invalid(f"In an import, another memory is named by its whole id, and {address[:80]!r} is not one.")
    return referred[address].record if address in referred else address


def _event(request: Fields, caller: Caller, referred: Mapping[str, Memory]) -> str | None:
    until = (request.until or "").strip()
    kind, _, address = until.partition(":")
    if (kind := kind.lower()) in (TASK, DECISION):
        # An import refers to no other memories, since they may come later in it.
        if other := referred.get(address):
            if other.kind != kind:
                raise Invalid(f"{other.address} is a {other.kind}, and `until` needs a {kind} there.")
            if other.status in RETIRED:
                raise Invalid(f"{other.address} is {other.status} already, so this would never be served.")
        return f"{kind}:{_record(address, referred)}"
    if kind not in ("pr", "https"):
        return None
    found = _PULL_REQUEST.fullmatch(until)
    if not found or not (repository := found[1] or (caller.place.repository or "").removeprefix("repo::")):
        raise Invalid("Name a pull request as pr:OWNER/REPO#NUMBER.")
    return f"pr:{repository.lower()}#{int(found[2])}"


def _section(name: str) -> str:
    name = name.replace("\\", "/").removeprefix("./").strip("/")
    if name and (section_of(f"{name}/_") != name or re.search(r"[*?]", name)):
        raise Invalid(
            f"A section is a top folder, one inside {', '.join(sorted(GROUPING_FOLDERS))}, or root. "
            f"For {name[:80]!r}, give `paths`."
        )
    return name
