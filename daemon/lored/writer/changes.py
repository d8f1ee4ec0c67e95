"""Turning a request into a change: screening what was sent, and keeping only what differs."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import UNSET

from lored.model import limits
from lored.model.caller import Caller, Place
from lored.model.coverage import expand_braces
from lored.model.decoding import scrub
from lored.model.details import Details
from lored.model.errors import Forbidden, Invalid
from lored.model.lifecycles import ACTIVE, WAITING
from lored.model.memories import Change, Expiry, Memory, Status, title_of
from lored.model.screen import Screen, few
from lored.writer.details import lifetime_of, screened_details
from lored.writer.requests import Fields


def screened(
    request: Fields, text: str | None, screen: Screen, caller: Caller, referred: Mapping[str, Memory]
) -> dict[str, Any]:
    """The fields that were sent, fit to store."""
    if request.clear_ttl and request.ttl_days is not None:
        raise Invalid("`ttl_days` and `clear_ttl` contradict each other. Send one of them.")
    if request.paths:
        paths = [its for path in few(request.paths, "path") for its in expand_braces(from_root(path, caller.place))]
        request = msgspec.structs.replace(request, paths=paths)
    sent: dict[str, Any] = {}
    if text is not None:
        sent["text"] = screen.text(text)
    if request.title is not None:
        sent["title"] = screen.line(request.title, "title", limits.TITLE_CHARACTERS) or None
    if request.kind is not None:
        sent["kind"] = request.kind
    for name, noun in (("tags", "tag"), ("paths", "path"), ("audience", "audience label")):
        if (values := getattr(request, name)) is not None:
            sent[name] = screen.names(values, noun)
    if request.clear_ttl or request.ttl_days is not None:
        sent["ttl_days"] = request.ttl_days
    sent |= lifetime_of(request, caller)
    if not caller.is_among(sent.get("audience", ())):
        raise Forbidden(
            f"You could not read a memory with that audience. Your labels are: {', '.join(sorted(caller.labels))}."
        )
    details = screened_details(request, screen, caller, referred)
    if details.get("section") and sent.get("paths"):
        raise Invalid("A rule has `paths` or a `section`, not both. Send one of them.")
    if details.get("section"):
        sent["paths"] = ()
    elif sent.get("paths"):
        details["section"] = None
    return sent | ({"details": details} if details else {})


def from_root(path: str, place: Place) -> str:
    """A path as it reads from the repository's root, if it was given in full or from a subfolder."""
    if not (place.root and place.cwd and limits.is_path(path)):
        return path
    first = path.removeprefix("./").partition("/")[0]
    only_here = os.path.isdir(os.path.join(place.cwd, first)) and not os.path.exists(os.path.join(place.root, first))
    if os.path.isabs(path) or only_here or first in (".", "..") or (path.startswith("./") and place.cwd != place.root):
        relative = os.path.relpath(os.path.realpath(os.path.join(place.cwd, path)), place.root)
        if not relative.startswith(".."):
            return "**" if relative == "." else scrub(relative)
    return path


def change_for(before: Memory | None, sent: dict[str, Any], now: datetime, *, renew: bool) -> Change:
    """The least change that gives a memory the fields that were sent.

    A field that was changed concurrently is set even to the value that it has, since that settles the conflict.
    """
    conflicts = before.conflicts if before else ()
    changed: dict[str, Any] = {}
    for name, default in (("text", None), ("kind", "lesson"), ("paths", ()), ("audience", ())):
        if name in sent and (sent[name] != getattr(before, name, default) or name in conflicts):
            changed[name] = sent[name]

    if "title" in sent:
        text = sent.get("text", before.text if before else "")
        title = None if sent["title"] == title_of(text) else sent["title"]
        if title != (before.own_title if before else None):
            changed["title"] = title

    if "tags" in sent:
        had = before.tags if before else ()
        changed["tags"] = {tag: tag in sent["tags"] for tag in sorted({*had} ^ {*sent["tags"]})}

    if extra := sent.get("details", {}).get("extra"):
        kept = {name: its for name, its in ((before.details.extra if before else {}) | extra).items() if its}
        sent = sent | {"details": sent["details"] | {"extra": kept or None}}

    for name, had_them in (("details", before and before.details.given), ("verdicts", before and before.verdicts)):
        differing = {key: value for key, value in sent.get(name, {}).items() if value != (had_them or {}).get(key)}
        changed |= {name: differing} if differing else {}

    status: Status | None = sent.get("status")
    state = before.status if before and before.status != WAITING else ACTIVE
    if status and (status.state != state or "status" in conflicts):
        changed["status"] = status

    expiry = _expiry(before, sent, now, renew)
    if expiry != (Expiry(before.expires, before.ttl_days) if before and before.expires else None):
        changed["expiry"] = expiry
    return Change(**changed)


def _expiry(before: Memory | None, sent: dict[str, Any], now: datetime, renew: bool) -> Expiry | None:
    if "expires" in sent:
        return Expiry(sent["expires"], sent.get("ttl_days"))
    if "ttl_days" in sent:
        days = sent["ttl_days"]
    elif before is None or before.expires is None:
        return None
    elif renew and (before.ttl_days or before.expires <= now):
        # A fixed date that has passed has nothing to be renewed by, and is dropped.
        days = before.ttl_days
    else:
        return Expiry(before.expires, before.ttl_days)
    return Expiry(now + timedelta(days=days), days) if days else None


def with_identity(change: Change, namespace: str, scope: str, key: str) -> Change:
    if change.text is UNSET:
        return change
    return msgspec.structs.replace(change, namespace=namespace, scope=scope, key=key)


def says_something(change: Change, before: Memory | None) -> bool:
    """More than that the lesson was met again, and so lasts as long again as it was meant to."""
    expiry = change.expiry if change.met and isinstance(change.expiry, Expiry) else None
    renews = before and before.expires and expiry and expiry.days == before.ttl_days and expiry.at >= before.expires
    return change != Change(
        met=change.met, expiry=expiry if renews and before and before.ttl_days else UNSET, note=change.note
    )


def over(memory: Memory, sent: dict[str, Any]) -> dict[str, Any]:
    """The fields that were sent, and for the rest what another memory has."""
    fields = {name: getattr(memory, name) for name in ("text", "kind", "tags", "paths", "audience")}
    expiry = {"expires": memory.expires, "ttl_days": memory.ttl_days} if memory.expires else {"ttl_days": None}
    fields |= {"title": memory.own_title, "status": Status(memory.status, memory.reason, memory.successor)}
    details = dict.fromkeys(Details.__struct_fields__) | memory.details.given | sent.get("details", {})
    return fields | ({} if "ttl_days" in sent else expiry) | sent | {"details": details}
