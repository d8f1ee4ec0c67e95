"""The code shared by `MemoryWrites` and `RecordedWrites`, which both write a whole memory under a key."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from lored.model import limits
from lored.model.caller import Provenance
from lored.model.details import DIGEST, STATE
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden, Invalid, Refused
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE, REJECTED, REPLACED, WAITING
from lored.model.lineage import WrittenIn
from lored.model.memories import MEMORY, Change, Memory, MemoryStatus, derive_key
from lored.model.resolving import resolve
from lored.model.screen import Screen, is_clean, private_spans
from lored.model.stores import DEVICE, OWN_STORES, rank_of
from lored.model.times import parse_moment
from lored.writer.changes import change_for, screened_fields, with_identity
from lored.writer.details import SESSION, stored_period
from lored.writer.guards import Around, Ruling
from lored.writer.records import Effect, WriteResult, add_change, current_memory, locate_key, result_of_retry
from lored.writer.requests import MemoryState, Remember
from lored.writer.routing import Route
from lored.writer.writer import Draft
from lored.writer.writes import Writes, entry_id


class Prepared(NamedTuple):
    """A screened request, with the namespace, scope and key that it writes to."""

    request: Remember
    idempotency_key: str
    # The screened fields, by name.
    sent: dict[str, Any]
    masked: list[str]
    around: Around
    namespace: str
    scope: str
    key: str
    time: datetime
    provenance: Provenance
    written_in: WrittenIn | None


class Target(NamedTuple):
    """Where a key is written to, and the memory that is there now."""

    store: str
    namespace: str
    record: str
    present: Memory | None
    # Whether the present memory is only a proposal, which this write replaces because a person makes it.
    overrules: bool

    @property
    def before(self) -> Memory | None:
        """The memory that the write revises. None if the present one was rejected or is overruled."""
        return None if self.overrules or (self.present and self.present.status == REJECTED) else self.present


class WholeWrites(Writes):
    @functools.cached_property
    def _write_numbers(self) -> Iterator[int]:
        return itertools.count()

    def _screened(
        self, request: Remember, screen: Screen, around: Around, state: MemoryState | None = None
    ) -> dict[str, Any]:
        sent = screened_fields(request, request.text, screen, self._caller, around.referred, state)
        sent["status"] = MemoryStatus(ACTIVE)
        if request.created:
            sent["created"] = self._moment(request.created)
        return sent

    async def _prepare(
        self, request: Remember, idempotency_key: str, sent: dict[str, Any], screen: Screen, around: Around, key: str
    ) -> Prepared:
        caller = self._caller
        if request.propose and not around.waits:
            around = around._replace(waits="Its writer asks for a review.")
        if (request.until or "").strip().lower() == SESSION:
            # The session exists only on this device. The key gets a suffix, as another session may use the same key.
            request = replace(request, store=DEVICE)
            key = f"{key}~{derive_id(caller.session or '')[:6]}"
        namespace = self._namespace(request.namespace)
        scope = await self._places.scope_for_writing(caller, request.scope)
        # One caller's writes are a microsecond apart, so that an import keeps its order.
        time = sent.get("updated", caller.now + timedelta(microseconds=next(self._write_numbers)))
        provenance: Provenance = sent.get("provenance", self._provenance)
        written_in = provenance.written_in(scope) or caller.place.lineage_for(scope)
        return Prepared(
            request, idempotency_key, sent, screen.masked, around, namespace, scope, key, time, provenance, written_in
        )

    def _given_key(self, request: Remember, screen: Screen) -> str | None:
        return None if request.key is None else screen.name(request.key, "key", limits.KEY_CHARACTERS)

    def _key(self, request: Remember, given: str | None, sent: dict[str, Any]) -> str:
        """Choose the key. It derives from the subject for a `state` memory, and by default the period for a digest."""
        if request.kind == STATE:
            details = sent.setdefault("details", {})
            subject = details["subject"] = details.get("subject") or (given or "").removeprefix("state/")
            if not subject or (given and slug(given.removeprefix("state/")) != slug(subject)):
                raise Invalid("A state takes its key from its subject, such as staging. Give that with `subject`.")
            return state_key(subject)
        if request.kind == DIGEST and not given:
            details = sent.setdefault("details", {})
            details["period"] = details.get("period") or stored_period("6d", self._caller)
            return f"digest/{details['period']}"
        if given:
            return given
        key = derive_key(sent["text"])
        # Hyphenated words can look like a secret, such as "xoxb-tokens-need-a-scope". Then only the key's hash is kept.
        return key if is_clean(key) else key.rpartition("-")[2]

    def _unless_retried(self, draft: Draft, write: Prepared, plan: Callable[[Draft, str], WriteResult]) -> WriteResult:
        """Call `plan` with the id that its entry must have, unless an earlier try has already written that entry."""
        # The same request may have been written before its scope was renamed.
        ids = [
            entry_id(write.idempotency_key, [write.namespace, scope, write.key, write.sent])
            for scope in names_of_scope(draft, write.scope)
        ]
        id_ = ids[0]
        earlier = next(filter(None, map(draft.locate_entry, ids)), None)
        memory = resolve(earlier[0], draft.history(*earlier)) if earlier else None
        if memory and draft.rows.places.are_namesakes(memory.written_in, write.written_in):
            # The same file has been imported in another repository with this scope.
            id_ = derive_id(id_, repr(write.written_in))
            earlier = draft.locate_entry(id_)
        if earlier:
            return result_of_retry(draft, earlier, write.masked, publishing=self._may_publish(write.scope))
        return plan(draft, id_)

    def _target(self, draft: Draft, write: Prepared, route: Route) -> Target:
        caller = self._caller
        routes = [route]
        if not write.request.store:
            # An active memory with this key in a store of higher precedence would hide the write, so we revise that.
            higher = [Route(store, write.namespace) for store in OWN_STORES if rank_of(store) < rank_of(route.store)]
            routes = [*(own for own in higher if caller.is_granted(*own)), route]
        for store, namespace in routes:
            record, present = locate_key(draft, store, namespace, write.scope, write.key, write.written_in)
            if present and present.status_at(caller.now) == ACTIVE:
                break
        if present and not caller.is_in_audience(present.audience):
            raise Forbidden("You cannot write that key here. Choose another.")
        is_proposal = present is not None and present.status == WAITING
        overrules = is_proposal and caller.kind == "person" and not write.around.waits
        return Target(store, namespace, record, present, overrules)

    def _target_if_private(self, draft: Draft, write: Prepared) -> Target | None:
        """Where a write goes if it has a private span and names no store: to the device, if its memory is new.

        A memory that syncs stays the target, and refuses a new span. A second one would lack its kind and details.
        """
        if write.request.store or not private_spans(to_builtins(write.request)):
            return None
        if self._caller.token:
            raise Refused("It has a <private> span, and what a token writes is synced. Take the span out.")
        own = self._target(draft, write, Route(self._router.own_store(write.scope), write.namespace))
        return own if own.before else self._target(draft, write, Route(DEVICE, write.namespace))

    def _add(
        self, draft: Draft, write: Prepared, target: Target, change: Change, ruling: Ruling, id_: str
    ) -> WriteResult:
        """Add the change's entry, as a proposal if the ruling says that it waits."""
        present = target.present
        scope = present.scope if present else write.scope
        change = with_identity(ruling.on(change), target.namespace, scope, write.key)
        after, proposed = add_change(
            draft, target.store, target.record, change, write.provenance, time=write.time, id_=id_
        )
        if present and target.overrules and not proposed:
            after = reject(draft, after, present.proposals, "A person wrote this key.", write)
        elif proposed or after.status == WAITING:
            return WriteResult(after, "proposed", write.masked, waits=ruling.waits)
        return WriteResult(after, effect_of(target.before, after, self._caller.now), write.masked, change.published)

    def _change_for(self, before: Memory | None, sent: dict[str, Any], scope: str) -> Change:
        """Return the change that writes the `sent` fields over a memory, and counts one more recurrence of it."""
        if before and before.status in REPLACED.values() and "updated" not in sent:
            successor = f", for {before.successor}" if before.successor else ""
            raise Conflict(f"{before.address} is {before.status}{successor}. Use another key, or restore it first.")
        if before and before.details.ended and "until" not in sent.get("details", {}):
            sent = sent | {"details": sent.get("details", {}) | {"until": None, "ended": None}}
        if "recurrences" not in sent:
            sent = self._with_defaults(sent, scope, new=before is None)
        change = change_for(before, sent, self._caller.now, renew=True)
        counted = before.recurrences if before else 0
        met = max(sent["recurrences"] - counted, 0) if "recurrences" in sent else 1
        return replace(change, met=met, created=UNSET if before else sent.get("created", UNSET))

    def _with_defaults(self, sent: dict[str, Any], scope: str, *, new: bool) -> dict[str, Any]:
        sent = dict(sent)
        if (new or "tags" in sent) and (tags := self._settings.default_tags(scope)):
            sent["tags"] = Screen().names([*sent.get("tags", ()), *tags], "tag")
        if new:
            sent.setdefault("ttl_days", self._settings.default_ttl_days(scope))
        return sent

    def _moment(self, text: str) -> datetime:
        return parse_moment(text, self._caller.now, self._caller.zone)


def effect_of(before: Memory | None, after: Memory, now: datetime) -> Effect:
    if before is None:
        return "created"
    return "revived" if before.status_at(now) != ACTIVE and after.status_at(now) == ACTIVE else "revised"


def names_of_scope(draft: Draft, scope: str) -> list[str]:
    return [scope, *draft.rows.places.aliases.former(scope)]


def state_key(subject: str) -> str:
    return f"state/{slug(subject)}"


def reject(draft: Draft, memory: Memory, proposals: Iterable[str], note: str | None, write: Prepared) -> Memory:
    for proposal in proposals:
        change = Change(rejects=proposal, note=note)
        draft.add(memory.store, memory.record, MEMORY, change, write.provenance, time=write.time)
    return current_memory(draft, memory.store, memory.record)
