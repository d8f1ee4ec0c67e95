"""The rules for writing, importing, editing, archiving and restoring a memory."""

import functools
import itertools
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct

from lored.model import limits
from lored.model.caller import DEVICE, Caller, Provenance
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid, NotFound
from lored.model.memories import (
    ACTIVE,
    ARCHIVED,
    MEMORY,
    Change,
    Memory,
    Status,
    key_of,
    memory_id,
    record_id,
    resolve,
)
from lored.model.screen import Screen, check_namespace, is_clean
from lored.model.times import parse_moment
from lored.system.config.settings import Settings
from lored.writer.changes import change_for, from_root, screened, with_identity
from lored.writer.places import Places
from lored.writer.provenance import provenance_of
from lored.writer.requests import Exported, Remember, Revise
from lored.writer.writer import Draft

Outcome = Literal["created", "revised", "revived", "archived", "restored", "unchanged"]


class Written(Struct, frozen=True):
    # With its scope as the journal has it, before any alias.
    memory: Memory
    outcome: Outcome
    masked: list[str]


Plan = Callable[[Draft], Written]


class MemoryWrites:
    """Plans one caller's writes. Everything is screened here, before a plan waits for its turn at the writer."""

    def __init__(self, caller: Caller, settings: Settings, places: Places) -> None:
        self._caller = caller
        self._settings = settings
        self._places = places
        self._written = itertools.count()

    @functools.cached_property
    def _provenance(self) -> Provenance:
        return provenance_of(self._caller)

    async def remember(self, request: Remember, idempotency_key: str) -> Plan:
        caller, screen = self._caller, Screen()
        sent = self._screened(request, screen)
        sent["status"] = Status(ACTIVE)
        if isinstance(request, Exported):
            sent |= self._exported_state(request, screen)
        key = _key(request.key, sent["text"], screen)
        namespace = self._namespace(request.namespace)
        scope = await self._places.scope_for_writing(caller, request.scope)
        # One caller's writes are a microsecond apart, so that an import keeps its order.
        time = sent.get("updated", caller.now + timedelta(microseconds=next(self._written)))

        def plan(draft: Draft) -> Written:
            # The same request may have been written before its scope was renamed.
            names = [scope, *draft.rows.places.aliases.former(scope)]
            ids = [_entry_id(idempotency_key, [namespace, name, key, sent]) for name in names]
            if earlier := next(filter(None, map(draft.locate_entry, ids)), None):
                return Written(_resolved(draft, *earlier), "unchanged", screen.masked)
            store, record, before = self._target(draft, namespace, scope, key)
            change = self._rewriting(before, sent, scope)
            if change == Change():
                return Written(_resolved(draft, store, record), "unchanged", screen.masked)
            change = with_identity(change, namespace, before.scope if before else scope, key)
            provenance = sent.get("provenance", self._provenance)
            draft.add(store, record, MEMORY, change, provenance, time=time, id_=ids[0])
            after = _resolved(draft, store, record)
            revived = before and before.status_at(caller.now) != ACTIVE and after.status_at(caller.now) == ACTIVE
            return Written(after, "revived" if revived else "revised" if before else "created", screen.masked)

        return plan

    def revise(self, memory: Memory, request: Revise, idempotency_key: str) -> Plan:
        caller, screen = self._caller, Screen()
        sent = self._screened(request, screen)
        if request.action == "edit" and (not sent or request.reason is not None):
            raise Invalid("An edit needs a field to change, such as `text`. A `reason` goes with archive or restore.")
        provenance = self._provenance
        if caller.mode == "local" and memory.store != DEVICE:
            if sent or request.reason:
                raise Forbidden(
                    f"The mode here is local, and what is written to the {memory.store} store may leave this device. "
                    "Write the same key again to keep a version of your own here."
                )
            provenance = Provenance(kind=caller.kind)
        if request.action != "edit":
            reason = screen.line(request.reason or "", "reason", 2_000) or None
            sent["status"] = Status(ARCHIVED if request.action == "archive" else ACTIVE, reason)
        # From the address as it was sent, which on a retry may lead to the memory that the first try has uncovered.
        entry_id = _entry_id(idempotency_key, [request.id, caller.place.cwd and ascii(caller.place.cwd), sent])
        outcomes: dict[str, Outcome] = {"edit": "revised", "archive": "archived", "restore": "restored"}

        def plan(draft: Draft) -> Written:
            if earlier := draft.locate_entry(entry_id):
                return Written(_resolved(draft, *earlier), "unchanged", screen.masked)
            before = _resolved(draft, memory.store, memory.record)
            if request.if_revision not in (None, before.revisions):
                raise Conflict(f"{before.address} was changed meanwhile. Read it again, and redo the edit.")
            expired = before.expires is not None and before.expires <= caller.now
            renew = sent.get("text", before.text) != before.text or (request.action == "restore" and expired)
            change = change_for(before, sent, caller.now, renew=renew)
            if change == Change():
                return Written(before, "unchanged", screen.masked)
            change = with_identity(change, before.namespace, before.scope, before.key)
            draft.add(memory.store, memory.record, MEMORY, change, provenance, time=caller.now, id_=entry_id)
            return Written(_resolved(draft, memory.store, memory.record), outcomes[request.action], screen.masked)

        return plan

    def _screened(self, request: Remember | Revise, screen: Screen) -> dict[str, Any]:
        if request.paths:
            request = msgspec.structs.replace(request, paths=[from_root(p, self._caller.place) for p in request.paths])
        sent = screened(request, request.text, screen)
        if not self._caller.is_among(sent.get("audience", ())):
            raise Forbidden("You could not read a memory with that audience. Name only labels that you have.")
        return sent

    def _namespace(self, named: str | None) -> str:
        namespace = check_namespace(named) if named is not None else self._caller.writes_to
        if namespace is None or not self._caller.holds(namespace):
            raise Forbidden("You cannot write to that namespace. `status` names those that you hold.")
        return namespace

    def _target(self, draft: Draft, namespace: str, scope: str, key: str) -> tuple[str, str, Memory | None]:
        """The store and record that a key is written to, and the memory that is there now."""
        caller = self._caller
        for store in dict.fromkeys([DEVICE, caller.store]):
            record = draft.rows.record_of(store, namespace, scope, key) or record_id(namespace, scope, key)
            before = resolve(store, draft.history(store, record))
            # A live memory on this device would shadow the write, so that is the one to revise.
            if before and before.status_at(caller.now) == ACTIVE:
                break
        if before and not caller.is_among(before.audience):
            raise Forbidden("You cannot write that key here. Choose another.")
        return store, record, before

    def _rewriting(self, before: Memory | None, sent: dict[str, Any], scope: str) -> Change:
        now = self._caller.now
        if "updated" in sent and before and before.updated >= sent["updated"]:
            return Change()  # An old export does not undo what has happened since.
        if "recurrences" not in sent:
            sent = self._with_defaults(sent, scope, new=before is None)
        change = change_for(before, sent, now, renew=True)
        had = before.recurrences if before else 0
        met = max(sent["recurrences"] - had, 0) if "recurrences" in sent else 1
        return msgspec.structs.replace(change, met=met, created=UNSET if before else sent.get("created", UNSET))

    def _with_defaults(self, sent: dict[str, Any], scope: str, *, new: bool) -> dict[str, Any]:
        sent = dict(sent)
        if (new or "tags" in sent) and (tags := self._settings.default_tags(scope)):
            sent["tags"] = Screen().names([*sent.get("tags", ()), *tags], "tag")
        if new:
            sent.setdefault("ttl_days", self._settings.default_ttl_days(scope))
        return sent

    def _exported_state(self, line: Exported, screen: Screen) -> dict[str, Any]:
        state: dict[str, Any] = {
            name: self._moment(text) for name in ("created", "updated", "expires") if (text := getattr(line, name))
        }
        if line.status:
            state["status"] = Status(line.status, screen.line(line.reason or "", "reason", 2_000) or None)
        if line.recurrences:
            state["recurrences"] = line.recurrences
        # An agent cannot pass its words off as a person's.
        if line.provenance and self._caller.kind != "agent":
            facts = msgspec.structs.asdict(line.provenance).items()
            state["provenance"] = Provenance(
                **{n: screen.line(f, "provenance", 4096) for n, f in facts if f is not None}
            )
        return state

    def _moment(self, text: str) -> datetime:
        return parse_moment(text, self._caller.now)


def _key(given: str | None, text: str, screen: Screen) -> str:
    if given is not None:
        return screen.name(given, "key", limits.KEY_CHARACTERS)
    # Words joined by hyphens can look like a token, as "xoxb tokens need a scope" does.
    return key if is_clean(key := key_of(text)) else key.rpartition("-")[2]


def _entry_id(idempotency_key: str, request: object) -> str:
    """The request is part of the id, so a key that is reused by mistake loses no write."""
    return derive_id("entry", idempotency_key, msgspec.json.encode(request, order="sorted").decode())


def _resolved(draft: Draft, store: str, record: str) -> Memory:
    if (memory := resolve(store, draft.history(store, record))) is None:
        raise NotFound(f"{memory_id(store, record)} was purged or is withheld. `lorectl status` says which.")
    return memory
