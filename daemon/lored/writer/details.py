"""Screening a request's details, the fields beyond text, title and tags, and parsing their dates and references."""

import functools
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from msgspec.structs import asdict

from lored.model import limits
from lored.model.activity.command_patterns import pattern_of
from lored.model.caller import Caller
from lored.model.coverage import GROUPING_FOLDERS, section_of
from lored.model.details import BINDING_FIELDS, DECISION, TASK
from lored.model.errors import Invalid, TooLarge
from lored.model.lifecycles import RETIRED
from lored.model.memories import Memory
from lored.model.screen import Screen, limited_distinct
from lored.model.times import parse_deadline, parse_expiry, parse_period
from lored.writer.requests import Fields, MemoryState

SESSION = "session"
# How long a memory with `until: session` lasts. Hosts do not reliably report a session's end, and sessions resume.
_SESSION_DAYS = 7
_FLAGS = (
    "pinned",
    "priority",
    "read_only",
    "always",
    "started",
    "ended",
    "automatic",
    "handoff",
    "marked",
    *BINDING_FIELDS,
)
_LINES = ("evidence", "rationale", "consequences", "blocker", "subject", "program", "instead")
_NOUNS = {"entities": "entity", "pinned_for": "reader"}
_RECORD = re.compile(r"[0-9a-f]{20}")
_PULL_REQUEST = re.compile(
    r"(?:pr:|https://[^/]+/)(?:([\w.-]+(?:/[\w.-]+)+?)(?:#|/pull/)|#)?(\d{1,9})/?", re.IGNORECASE
)


def references_in(request: Fields) -> list[str]:
    """The addresses of the other memories that a request names."""
    addresses = [*(request.supersedes or ()), *(request.sources or ())]
    kind, _, address = (request.until or "").strip().partition(":")
    return [*addresses, address] if kind.lower() in (TASK, DECISION) else addresses


def screened_details(
    request: Fields, screen: Screen, caller: Caller, referred: Mapping[str, Memory], state: MemoryState | None
) -> dict[str, Any]:
    """Return the details that were sent, in the form that an entry has them. A value of None clears one."""
    fields = asdict(request) | (asdict(state) if state else {})
    given = {name: value for name, value in fields.items() if value is not None}
    sent = {name: given[name] for name in _FLAGS if name in given} | _screened_texts(given, screen)
    for name in ("due", "review_by"):
        if name in given:
            sent[name] = given[name].strip() and parse_deadline(given[name], caller.now, caller.zone).isoformat()
    for name in ("supersedes", "sources"):
        if name in given:
            sent[name] = sorted({_record_at(address, referred) for address in given[name]})
    if request.period is not None:
        sent["period"] = request.period.strip() and stored_period(request.period, caller)
    if request.section is not None:
        sent["section"] = _section(screen.line(request.section, "section", limits.LABEL_CHARACTERS))
    if request.until is not None:
        sent = {"ended": None} | sent | {"until": _ending_event(request.until.strip(), caller, referred)}
    return {name: value or None for name, value in sent.items()}


def _screened_texts(given: dict[str, Any], screen: Screen) -> dict[str, Any]:
    line = functools.partial(screen.line, limit=limits.DETAIL_CHARACTERS)
    sent: dict[str, Any] = {name: line(given[name], name) for name in _LINES if name in given}
    for name in ("entities", "triggers", "merged", "dismissed", "pinned_for"):
        if name in given:
            sent[name] = list(screen.names(filter(str.strip, given[name]), _NOUNS.get(name, name[:-1])))
    if "commands" in given:
        sent["commands"] = _commands(given["commands"], screen)
    if "cues" in given:
        sent["cues"] = list(screen.cues(given["cues"]))
    if extra := given.get("extra"):
        if len(extra) > limits.LABELS:
            raise TooLarge(f"`extra` has {len(extra)} fields, and the limit is {limits.LABELS}. Give fewer.")
        sent["extra"] = {name: line(text, name) for name, text in extra.items()}
    for name in ("steps", "alternatives", "links", "signature", "forms"):
        if name in given:
            if len(given[name]) > limits.LABELS:
                raise TooLarge(f"There are {len(given[name])} {name}, and the limit is {limits.LABELS}. Give fewer.")
            sent[name] = list(filter(None, (line(text, name[:-1]) for text in given[name])))
    return sent


def _commands(given: list[str], screen: Screen) -> list[str]:
    texts = limited_distinct([text for text in given if text.strip()], "command")
    commands = [screen.line(text, "command", limits.LABEL_CHARACTERS) for text in texts]
    for command in commands:
        if pattern_of(command) is None:
            raise Invalid(
                f"{command[:80]!r} is not one program with its arguments. Give each command by itself, such as "
                "`git push --force`, with no variable, pipe or redirection."
            )
    return list(dict.fromkeys(commands))


def stored_period(text: str, caller: Caller) -> str:
    first, last = parse_period(text, caller.now, caller.zone)
    return f"{first}..{last}"


def lifetime_of(request: Fields, caller: Caller) -> dict[str, Any]:
    """The fields that `until` sets if it is a date or the session: an expiry, and for a session an audience."""
    until = (request.until or "").strip()
    if until.lower() == SESSION:
        if not (caller.session and caller.kind == "agent"):
            raise Invalid("This call comes from no session that Lore knows of. Give `until` as a date instead.")
        labels = {*(request.audience or ()), f"session:{caller.session}"}
        return {"audience": tuple(sorted(labels)), "ttl_days": request.ttl_days or _SESSION_DAYS}
    if not until or re.match(r"(?i)task:|decision:|pr:|https:", until):
        return {}
    if request.ttl_days or request.clear_ttl:
        raise Invalid("A date in `until` contradicts `ttl_days` and `clear_ttl`. Give only one of them.")
    try:
        expires = parse_expiry(until, caller.now, caller.zone)
    except Invalid:
        raise Invalid(
            "`until` takes a date such as 2026-03-01, a span such as 3h or 7d, or session, task:ID, decision:ID or "
            "pr:OWNER/REPO#NUMBER."
        ) from None
    if not caller.now < expires <= caller.now + timedelta(days=limits.TTL_DAYS + 1):
        raise Invalid(
            f"`until` cannot be {until[:60]}. Give a time in the future, at most {limits.TTL_DAYS:,} days ahead."
        )
    return {"expires": expires, "ttl_days": None}


def _record_at(address: str, referred: Mapping[str, Memory]) -> str:
    """The record that an address names. An import gives whole ids, since it may name records that come later in it."""
    if address not in referred and not _RECORD.fullmatch(address):
        raise Invalid(f"In an import, another memory is named by its whole id, and {address[:80]!r} is not one.")
    return referred[address].record if address in referred else address


def _ending_event(until: str, caller: Caller, referred: Mapping[str, Memory]) -> str | None:
    """The task, decision or pull request that `until` names, in its stored form. None if it names none."""
    kind, _, address = until.partition(":")
    kind = kind.lower()
    if kind in (TASK, DECISION):
        if other := referred.get(address):
            if other.kind != kind:
                raise Invalid(f"{other.address} is a {other.kind}, and `until` needs a {kind} there.")
            if other.status in RETIRED:
                raise Invalid(
                    f"{other.address} is {other.status} already, so this would end at once. Leave `until` out."
                )
        return f"{kind}:{_record_at(address, referred)}"
    if kind not in ("pr", "https"):
        return None
    match = _PULL_REQUEST.fullmatch(until)
    if not match or not (repository := match[1] or (caller.place.repository or "").removeprefix("repo::")):
        raise Invalid("Name a pull request as pr:OWNER/REPO#NUMBER.")
    return f"pr:{repository.lower()}#{int(match[2])}"


def _section(name: str) -> str:
    name = name.replace("\\", "/").removeprefix("./").strip("/")
    if name and (section_of(f"{name}/_") != name or re.search(r"[*?]", name)):
        raise Invalid(
            f"A section is a top folder, one inside {', '.join(sorted(GROUPING_FOLDERS))}, or root. "
            f"For {name[:80]!r}, give `paths`."
        )
    return name
