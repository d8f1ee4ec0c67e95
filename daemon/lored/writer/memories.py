"""The rules for writing, importing, editing, archiving and restoring a memory."""

import functools
import itertools
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import UNSET, Struct

from lored.index.rows import Selection, reach_of
from lored.model import limits
from lored.model.caller import OWN_NAMESPACE, PUBLIC, Caller, Provenance
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid, Purged
from lored.model.memories import (
    ACTIVE,
    ARCHIVED,
    Change,
    Memory,
    Status,
    key_of,
    record_id,
    resolve,
)
from lored.model.screen import Screen, check_namespace, is_clean
from lored.model.stores import DEVICE, OWN_STORES, PERSONAL, REPO, is_team, rank_of
from lored.model.times import parse_moment
from lored.system.config.settings import Settings
from lored.writer.changes import change_for, from_root, over, says_something, screened, with_identity
from lored.writer.places import Places
from lored.writer.provenance import provenance_of
from lored.writer.records import add_change, holder, resolved
from lored.writer.requests import Exported, Remember, Revise
from lored.writer.routing import Route, Router
from lored.writer.writer import Draft

Outcome = Literal["created", "revised", "revived", "archived", "restored", "proposed", "unchanged"]


class Written(Struct, frozen=True):
    # With its scope as the journal has it, before any alias.
    memory: Memory
    outcome: Outcome
    masked: list[str]
    # Whether it belongs in the repository's own memory files.
    publish: bool = False


_PURGED = "That memory was purged, and an import does not bring it back. To start afresh, use `lorectl write`."

Plan = Callable[[Draft], Written]


class MemoryWrites:
    """Plans one caller's writes. Everything is screened here, before a plan waits for its turn at the writer."""

    def __init__(self, caller: Caller, settings: Settings, places: Places, *, publishing: bool = False) -> None:
        """With `publishing`, the caller's repository has memory files of its own, and is trusted."""
        self._publishing = publishing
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
                return _as_before(draft, earlier, screen.masked, publishing=self._may_publish(scope))
            target = self._target(draft, request, namespace, scope, key)
            store, record, before = target.store, target.record, target.before
            if isinstance(request, Exported):
                _check_not_purged(draft, {record, *(record_id(namespace, name, key) for name in names)}, sent)
            file = self._file_of(draft, scope, key) if (publish := self._publishes(request, target, sent)) else None
            fields = over(file, sent) if file and _is_served(file, before) else sent
            change = self._rewriting(before, fields, scope)
            if change == Change():
                return Written(resolved(draft, store, record), "unchanged", screen.masked)
            # A count alone never rewrites a file.
            if publish and (
                says_something(change) or not (file and before and before.published) or file.digest != before.digest
            ):
                change = msgspec.structs.replace(change, published=True)
            change = with_identity(change, target.namespace, before.scope if before else scope, key)
            provenance = sent.get("provenance", self._provenance)
            after, proposed = add_change(draft, store, record, change, provenance, time=time, id_=ids[0])
            revived = before and before.status_at(caller.now) != ACTIVE and after.status_at(caller.now) == ACTIVE
            outcome: Outcome = "revived" if revived else "revised" if before or file else "created"
            return Written(after, "proposed" if proposed else outcome, screen.masked, change.published)

        return plan

    def revise(self, memory: Memory, request: Revise, idempotency_key: str) -> Plan:
        caller, screen = self._caller, Screen()
        sent = self._screened(request, screen)
        if request.action == "edit" and (not sent or request.reason is not None):
            raise Invalid("An edit needs a field to change, such as `text`. A `reason` goes with archive or restore.")
        provenance = self._provenance
        self._namespace(memory.namespace)
        router = Router(caller, self._settings, self._places.aliases)
        if memory.store == REPO:
            router.check_may_leave(memory.scope)
        elif is_team(memory.store):
            router.writable(memory.store, memory.scope)
        elif memory.store != DEVICE and router.own_store(memory.scope) == DEVICE:
            if sent or request.reason:
                raise Forbidden(
                    f"Writes here stay on this device, and what is written to the {memory.store} store may leave it. "
                    "Write the same key again to keep a version of your own here."
                )
            provenance = Provenance(kind=caller.kind)
        publish = memory.store == REPO or (memory.published is not None and self._may_publish(memory.scope))
        if request.action != "edit":
            reason = screen.line(request.reason or "", "reason", 2_000) or None
            sent["status"] = Status(ARCHIVED if request.action == "archive" else ACTIVE, reason)
        # From the address as it was sent, which on a retry may lead to the memory that the first try has uncovered.
        entry_id = _entry_id(idempotency_key, [request.id, caller.place.cwd and ascii(caller.place.cwd), sent])
        outcomes: dict[str, Outcome] = {"edit": "revised", "archive": "archived", "restore": "restored"}

        def plan(draft: Draft) -> Written:
            if earlier := draft.locate_entry(entry_id):
                return _as_before(draft, earlier, screen.masked, publishing=publish)
            store, record, namespace, fields = memory.store, memory.record, memory.namespace, sent
            before = memory if store == REPO else resolved(draft, store, record)
            if request.if_revision not in (None, before.revisions):
                raise Conflict(f"{before.address} was changed meanwhile. Read it again, and redo the edit.")
            expired = before.expires is not None and before.expires <= caller.now
            renew = sent.get("text", before.text) != before.text or (request.action == "restore" and expired)
            if (change := change_for(before, sent, caller.now, renew=renew)) == Change():
                return Written(before, "unchanged", screen.masked)
            if store == REPO:
                # A change to a repository's file is journaled first, like any other.
                store, namespace, fields = PERSONAL, self._namespace(None), over(memory, sent)
                record, own = holder(draft, store, namespace, memory.scope, memory.key)
                change, before = change_for(own, fields, caller.now, renew=renew), own or memory
            change = msgspec.structs.replace(
                with_identity(change, namespace, before.scope, before.key), published=publish
            )
            after, proposed = add_change(draft, store, record, change, provenance, time=caller.now, id_=entry_id)
            return Written(after, "proposed" if proposed else outcomes[request.action], screen.masked, publish)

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
        if namespace is None or not self._caller.may_write(namespace):
            raise Forbidden("You cannot write to that namespace. `status` names those that you hold.")
        return namespace

    def _target(self, draft: Draft, request: Remember, namespace: str, scope: str, key: str) -> "_Target":
        caller, router = self._caller, Router(self._caller, self._settings, self._places.aliases)
        route = Route(router.own_store(scope), namespace)
        if not isinstance(request, Exported):
            route = router.deliberate(scope, namespace, named=request.namespace is not None, store=request.store)
        # A live memory of one's own in an earlier store would shadow the write, so that is the one to revise.
        earlier = [Route(store, namespace) for store in OWN_STORES if rank_of(store) < rank_of(route.store)]
        for store, its_namespace in [*(its for its in earlier if caller.is_granted(*its) and not request.store), route]:
            record, before = holder(draft, store, its_namespace, scope, key)
            if before and before.status_at(caller.now) == ACTIVE:
                break
        if before and not caller.is_among(before.audience):
            raise Forbidden("You cannot write that key here. Choose another.")
        return _Target(store, its_namespace, scope, record, before)

    def _may_publish(self, scope: str) -> bool:
        return self._publishing and scope == self._caller.place.repository

    def _publishes(self, request: Remember, target: "_Target", sent: dict[str, Any]) -> bool:
        """A repository's files are read by everyone, so what is meant for fewer stays out of them."""
        for_all = target.namespace == PUBLIC or (target.namespace == OWN_NAMESPACE and request.namespace is None)
        narrowed = sent.get("audience", target.before and target.before.audience)
        deliberate = not isinstance(request, Exported) and request.store is None
        return deliberate and target.store == PERSONAL and for_all and not narrowed and self._may_publish(target.scope)

    def _file_of(self, draft: Draft, scope: str, key: str) -> Memory | None:
        reaches = tuple(reach_of(store, PUBLIC) for store, _ in self._caller.grants)
        selection = Selection(reaches=reaches, now=0, scopes=(scope,), statuses=None, stores=(REPO,), key=key)
        return next((row.memory() for row in draft.rows.select(selection)), None)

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


class _Target(NamedTuple):
    """Where a key is written to, and the memory that is there now."""

    store: str
    namespace: str
    scope: str
    record: str
    before: Memory | None


def _is_served(file: Memory, own: Memory | None) -> bool:
    return own is None or (own.published is not None and file.updated >= own.published - timedelta(milliseconds=1))


def _check_not_purged(draft: Draft, records: set[str], sent: dict[str, Any]) -> None:
    """Only a line that says it was first written after the purge is known not to be what was purged."""
    for record in records:
        own = draft.history(DEVICE, record)
        # A memory that is kept on this device was moved there by a purge of the personal store alone.
        for store in [DEVICE] if own.whole else draft.stores:
            if (purged := draft.history(store, record).purged_at) and sent.get("created", purged) <= purged:
                raise Purged(_PURGED)


def _as_before(draft: Draft, entry: tuple[str, str], masked: list[str], *, publishing: bool) -> Written:
    """The answer to a request that has been written already."""
    history = draft.history(*entry)
    if (memory := resolve(entry[0], history)) is None and history.purged_at:
        raise Purged(_PURGED)
    memory = memory or resolved(draft, *entry)
    # The first try may have ended between the journal and the file.
    return Written(memory, "unchanged", masked, publish=publishing and memory.published == memory.updated)


def _key(given: str | None, text: str, screen: Screen) -> str:
    if given is not None:
        return screen.name(given, "key", limits.KEY_CHARACTERS)
    # Words joined by hyphens can look like a token, as "xoxb tokens need a scope" does.
    return key if is_clean(key := key_of(text)) else key.rpartition("-")[2]


def _entry_id(idempotency_key: str, request: object) -> str:
    """The request is part of the id, so a key that is reused by mistake loses no write."""
    return derive_id("entry", idempotency_key, msgspec.json.encode(request, order="sorted").decode())
