"""The base class and the helpers of everything that plans a write to a memory."""

import functools
from collections.abc import Callable
from typing import Any

import msgspec

from lored.model import limits
from lored.model.caller import Caller, Provenance
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Change
from lored.model.screen import Screen, check_namespace
from lored.system.config.settings import Settings
from lored.writer.guards import Around
from lored.writer.places import Places
from lored.writer.provenance import provenance_of
from lored.writer.records import WriteResult
from lored.writer.requests import Fields
from lored.writer.routing import Router
from lored.writer.writer import Draft

# A write, as a function that `Writer` queues and then calls to add the write's entries to a draft.
Plan = Callable[[Draft], WriteResult]


class Writes:
    """Plans one caller's writes. Everything is screened here, before the plan is queued in the writer."""

    def __init__(self, caller: Caller, settings: Settings, places: Places, *, publishing: bool = False) -> None:
        """`publishing` is true if the caller's repository has memory files of its own, and is trusted."""
        self._publishing = publishing
        self._caller = caller
        self._settings = settings
        self._places = places
        self._router = Router(caller, settings, places)

    @functools.cached_property
    def _provenance(self) -> Provenance:
        return provenance_of(self._caller)

    def _namespace(self, named: str | None) -> str:
        """Return the named namespace, or else the caller's default one. Raises if the caller may not write to it."""
        namespace = check_namespace(named) if named is not None else self._caller.writes_to
        if namespace is None or not self._caller.may_write(namespace):
            raise Forbidden("You cannot write to that namespace. The `status` tool names those that you hold.")
        return namespace

    def _may_publish(self, scope: str) -> bool:
        return self._publishing and scope == self._caller.place.repository

    def _replaced(self, change: Change, kind: str, store: str, record: str, around: Around) -> list[str]:
        """Return the records that a change newly supersedes. Raises if it may not supersede one of them."""
        records: list[str] = change.details.get("supersedes") or []
        for old in (memory for memory in around.referred.values() if memory.record in records):
            self._namespace(old.namespace)
            if old.kind != kind or old.record == record:
                raise Invalid(f"A {kind} supersedes only another {kind}, which {old.address} is not.")
            if old.status == ACTIVE and (old.store != store or old.details.read_only):
                raise Conflict(
                    f"{old.address} is read-only or in another store. Leave `supersedes` out, and retire it first."
                )
        return records


def reason_of(request: Fields, screen: Screen) -> str | None:
    return screen.line(request.reason or "", "reason", limits.DETAIL_CHARACTERS) or None


def entry_id(idempotency_key: str, request: Any) -> str:
    """Derive an entry's id. The request is hashed too, so that another write with the same key is not skipped."""
    return derive_id("entry", idempotency_key, msgspec.json.encode(request, order="sorted").decode())
