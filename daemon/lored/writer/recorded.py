"""The rules for recording a memory that nobody writes on purpose: an imported one, or one that Lore has learned.

Unlike `remember`, such a write keeps the key and the state that it is given. It goes to one of the user's own stores,
never to a team or to a repository's files, and it does not bring back what was purged.
"""

import functools
from typing import Any

from msgspec.structs import asdict, replace

from lored.model import limits
from lored.model.caller import Provenance
from lored.model.errors import Purged
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING
from lored.model.memories import Change, MemoryStatus, record_id
from lored.model.screen import Screen
from lored.model.stores import DEVICE
from lored.model.times import parse_expiry
from lored.writer.guards import Around, Guards
from lored.writer.records import HIDDEN_CHARACTERS_MESSAGE, PURGED_MESSAGE, WriteResult, current_memory
from lored.writer.requests import MemoryState, Remember
from lored.writer.routing import Route
from lored.writer.whole_writes import Prepared, WholeWrites, effect_of, names_of_scope, reject
from lored.writer.writer import Draft
from lored.writer.writes import Plan, reason_of


class RecordedWrites(WholeWrites):
    async def record(
        self, request: Remember, state: MemoryState, idempotency_key: str, around: Around | None = None
    ) -> Plan:
        screen = Screen()
        around = around or Around()
        sent = self._screened(request, screen, around, state)
        reason = reason_of(request, screen)
        sent |= self._screened_state(state, reason, screen)
        if state.status in (WAITING, REJECTED):
            # Neither status is stored as such: we write a proposal, and for `REJECTED` its rejection too.
            sent["status"] = MemoryStatus(ACTIVE)
            around = around._replace(waits=reason or "It waited when it was exported.")
        if state.marked:
            around = around._replace(waits=HIDDEN_CHARACTERS_MESSAGE)
        key = self._given_key(request, screen) or self._key(request, None, sent)
        write = await self._prepare(request, idempotency_key, sent, screen, around, key)
        return lambda draft: self._unless_retried(draft, write, functools.partial(self._plan, write, state))

    def _plan(self, write: Prepared, state: MemoryState, draft: Draft, id_: str) -> WriteResult:
        route = Route(self._router.own_store(write.scope), write.namespace)
        target = self._target_if_private(draft, write) or self._target(draft, write, route)
        records = {record_id(write.namespace, scope, write.key) for scope in names_of_scope(draft, write.scope)}
        _check_not_purged(draft, {target.record, *records}, write.sent)
        if target.present and "updated" in write.sent and target.present.updated > write.sent["updated"]:
            # An older export must not undo later changes. At equal times it applies, as it may be edited by hand.
            return WriteResult(target.present, "unchanged", write.masked)
        change = self._change_for(target.before, write.sent, write.scope)
        if change == Change():
            return WriteResult(current_memory(draft, target.store, target.record), "unchanged", write.masked)
        guards = Guards(self._caller, self._settings, write.request, write.around, None, state)
        ruling = guards.ruling(draft, None if target.overrules else target.present, change)
        if state.published:
            change = replace(change, published=True)
        if write.around.syncs_if_approved:
            change = replace(change, syncs_if_approved=True)
        result = self._add(draft, write, target, change, ruling, id_)
        if state.status == REJECTED and id_ in result.memory.proposals:
            rejected = reject(draft, result.memory, [id_], ruling.waits, write)
            return WriteResult(rejected, effect_of(target.before, rejected, self._caller.now), write.masked)
        return result

    def _screened_state(self, state: MemoryState, reason: str | None, screen: Screen) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if state.updated:
            fields["updated"] = self._moment(state.updated)
        if state.expires:
            fields["expires"] = parse_expiry(state.expires, self._caller.now, self._caller.zone)
        if state.status:
            successor = screen.line(state.successor or "", "successor", 2 * limits.KEY_CHARACTERS) or None
            fields["status"] = MemoryStatus(state.status, reason, successor)
        if state.verdicts:
            fields["verdicts"] = {screen.name(record, "id"): verdict for record, verdict in state.verdicts.items()}
        if state.recurrences:
            fields["recurrences"] = state.recurrences
        # An agent cannot pass its words off as a person's.
        if state.provenance and self._caller.kind != "agent":
            facts = asdict(state.provenance).items()
            screened = {name: screen.line(fact, "provenance", 4096) for name, fact in facts if fact is not None}
            fields["provenance"] = Provenance(**screened)
        return fields


def _check_not_purged(draft: Draft, records: set[str], sent: dict[str, Any]) -> None:
    """Refuse a write to a purged record, unless its `created` shows that it was first written after the purge."""
    for record in records:
        own = draft.history(DEVICE, record)
        # Moving a memory to the device store purges it from the personal store. That purge must not block writes.
        for store in [DEVICE] if own.content_entries else draft.stores:
            if (purged := draft.history(store, record).purged_at) and sent.get("created", purged) <= purged:
                raise Purged(PURGED_MESSAGE)
