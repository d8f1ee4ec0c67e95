"""Turning a request into a change: screening what was sent, and keeping only what differs."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from lored.model import limits
from lored.model.caller import Caller, Place
from lored.model.coverage import expand_braces
from lored.model.decoding import replace_surrogates
from lored.model.details import BINDING_FIELDS, NO_DETAILS, Details
from lored.model.errors import Forbidden, Invalid
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING
from lored.model.memories import Change, Expiry, Memory, MemoryStatus, derive_title
from lored.model.screen import Screen, limited_distinct
from lored.writer.details import lifetime_of, screened_details
from lored.writer.requests import Fields, MemoryState


def screened_fields(
    request: Fields,
    text: str | None,
    screen: Screen,
    caller: Caller,
    referred: Mapping[str, Memory],
    state: MemoryState | None = None,
) -> dict[str, Any]:
    """Return the fields that a request sets, by name, each screened and ready to store."""
    if request.clear_ttl and request.ttl_days is not None:
        raise Invalid("`ttl_days` and `clear_ttl` contradict each other. Give only one of them.")
    if request.paths:
        patterns = (relative_to_root(path, caller.place) for path in limited_distinct(request.paths, "path"))
        request = replace(request, paths=[glob for pattern in patterns for glob in expand_braces(pattern)])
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
    if not caller.is_in_audience(sent.get("audience", ())):
        raise Forbidden(
            f"You could not read a memory with that audience. Your labels are: {', '.join(sorted(caller.labels))}."
        )
    details = screened_details(request, screen, caller, referred, state)
    if details.get("section"):
        if sent.get("paths"):
            raise Invalid("`paths` and `section` both say where a rule applies. Give only one of them.")
        sent["paths"] = ()
    elif sent.get("paths"):
        details["section"] = None
    return sent | {"details": details} if details else sent


def relative_to_root(path: str, place: Place) -> str:
    """Make a path relative to the repository's root, if it is absolute or was meant relative to a subfolder."""
    if not (place.root and place.cwd and limits.is_path(path)):
        return path
    first = path.removeprefix("./").partition("/")[0]
    only_here = os.path.isdir(os.path.join(place.cwd, first)) and not os.path.exists(os.path.join(place.root, first))
    if os.path.isabs(path) or only_here or first in (".", "..") or (path.startswith("./") and place.cwd != place.root):
        relative = os.path.relpath(os.path.realpath(os.path.join(place.cwd, path)), place.root)
        if not relative.startswith(".."):
            return "**" if relative == "." else replace_surrogates(relative)
    return path


def change_for(before: Memory | None, sent: dict[str, Any], now: datetime, *, renew: bool) -> Change:
    """Return the smallest change that gives the memory `before` the fields that were sent.

    A field that was changed concurrently is set even to the value that it has, since that settles the conflict.
    With `renew`, the memory's time to live starts again.
    """
    conflicts = before.conflicts if before else ()
    changed: dict[str, Any] = {}
    for name, default in (("text", None), ("kind", "lesson"), ("paths", ()), ("audience", ())):
        if name in sent and (sent[name] != getattr(before, name, default) or name in conflicts):
            changed[name] = sent[name]

    if "title" in sent:
        text = sent.get("text", getattr(before, "text", ""))
        title = None if sent["title"] == derive_title(text) else sent["title"]
        if title != getattr(before, "own_title", None):
            changed["title"] = title

    if "tags" in sent:
        added_or_removed = set(getattr(before, "tags", ())) ^ set(sent["tags"])
        changed["tags"] = {tag: tag in sent["tags"] for tag in sorted(added_or_removed)}

    status: MemoryStatus | None = sent.get("status")
    old_state = before.status if before and before.status != WAITING else ACTIVE
    if status and (status.state != old_state or "status" in conflicts):
        changed["status"] = status

    return Change(
        details=_changed_details(before, sent.get("details", {})),
        verdicts=_differing(getattr(before, "verdicts", {}), sent.get("verdicts", {})),
        expiry=_changed_expiry(before, sent, now, renew),
        **changed,
    )


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if value != old.get(name)}


def _changed_details(before: Memory | None, details: dict[str, Any]) -> dict[str, Any]:
    """Return the details that differ. `extra` is merged with its old value, and its empty fields are dropped."""
    old = before.details if before else NO_DETAILS
    if details.get("extra"):
        extra = {name: value for name, value in (old.extra | details["extra"]).items() if value}
        details = details | {"extra": extra or None}
    return _differing(old.non_default_fields, details)


def _changed_expiry(
    before: Memory | None, sent: dict[str, Any], now: datetime, renew: bool
) -> Expiry | UnsetType | None:
    """Return the memory's new expiry, None if it is to have none any more, or `UNSET` if nothing changes."""
    old = Expiry(before.expires, before.ttl_days) if before and before.expires else None
    new: Expiry | None = old
    if "expires" in sent:
        new = Expiry(sent["expires"], sent.get("ttl_days"))
    elif "ttl_days" in sent:
        new = _expiry_after(sent["ttl_days"], now)
    elif renew and old and (old.days or old.at <= now):
        # A fixed date has no number of days to renew it by, so it is dropped once it has passed.
        new = _expiry_after(old.days, now)
    return UNSET if new == old else new


def _expiry_after(days: float | None, now: datetime) -> Expiry | None:
    return Expiry(now + timedelta(days=days), days) if days else None


def with_identity(change: Change, namespace: str, scope: str, key: str) -> Change:
    """Add the namespace, scope and key to a change that sets the text. Every text in a journal comes with them."""
    return change if change.text is UNSET else replace(change, namespace=namespace, scope=scope, key=key)


def is_more_than_repetition(change: Change, before: Memory | None) -> bool:
    """Whether a change does more than count a repetition of the memory and restart its time to live."""
    repetition = Change(met=change.met, note=change.note)
    if change.met and isinstance(change.expiry, Expiry) and before and before.expires and before.ttl_days:
        is_renewal = change.expiry.days == before.ttl_days and change.expiry.at >= before.expires
        # A guard lasts for as long as a person has said, however often an agent repeats it.
        if is_renewal and not before.is_binding:
            repetition = replace(repetition, expiry=change.expiry)
    return change != repetition


def fields_with_overrides(memory: Memory, sent: dict[str, Any]) -> dict[str, Any]:
    """Return all of a memory's fields, in the form that `change_for` takes, overridden by those in `sent`."""
    fields = {name: getattr(memory, name) for name in ("text", "kind", "tags", "paths", "audience")}
    fields |= {"title": memory.own_title, "status": MemoryStatus(memory.status, memory.reason, memory.successor)}
    if "ttl_days" not in sent:
        fields |= {"expires": memory.expires, "ttl_days": memory.ttl_days} if memory.expires else {"ttl_days": None}
    details = dict.fromkeys(Details.__struct_fields__) | memory.details.non_default_fields | {"loaded_by": None}
    if not memory.is_binding:
        # A repository's file may call itself a guard, and a copy of it must not become one.
        details |= dict.fromkeys(BINDING_FIELDS)
    return fields | sent | {"details": details | sent.get("details", {})}


def change_to_copy(source: Memory, target: Memory | None, overrides: dict[str, Any], now: datetime) -> Change:
    """Return the change that makes `target` a copy of `source` with `overrides`. A rejected target is ignored."""
    before = target if target and target.status != REJECTED else None
    return change_for(before, fields_with_overrides(source, overrides), now, renew=False)
