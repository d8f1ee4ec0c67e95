"""Editing a memory, and moving it through its life cycle."""

from typing import Any

from msgspec.structs import replace

from lored.model.caller import Provenance
from lored.model.errors import Conflict, Forbidden, Invalid
from lored.model.lifecycles import ACTIVE, MOVES, REJECTED, check_move
from lored.model.memories import Change, Memory, MemoryStatus
from lored.model.screen import Screen
from lored.model.stores import DEVICE, PERSONAL, REPO, RULE_FILES, is_team
from lored.writer.changes import change_for, fields_with_overrides, screened_fields, with_identity
from lored.writer.guards import Around, Guards, Ruling
from lored.writer.records import (
    Effect,
    WriteResult,
    add_change,
    current_memory,
    locate_key,
    result_of_retry,
    retire_replaced,
)
from lored.writer.requests import Revise
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes, entry_id, reason_of

_OUTCOMES: dict[str, Effect] = {
    "edit": "revised",
    "archive": "archived",
    "restore": "restored",
    "start": "started",
    "close": "closed",
    "cancel": "cancelled",
    "supersede": "superseded",
    "deprecate": "deprecated",
    "reviewed": "reviewed",
    "pin": "pinned",
    "unpin": "unpinned",
    "compare": "compared",
    "merge": "merged",
}
# The details that each action sets, unless the request gives other values for them.
_DETAILS: dict[str, dict[str, Any]] = {
    "start": {"started": True, "blocker": None},
    "reviewed": {"review_by": None},
    "pin": {"pinned": True},
    "unpin": {"pinned": None, "priority": None, "read_only": None, "pinned_for": None},
}
# The details that say when a rule is sent and how it is enforced, for which a rule file has no place.
_WHEN_AND_HOW = {"commands", "guard", "before", "instead", "always", "triggers"}


class RevisionWrites(Writes):
    def revise(
        self, memory: Memory, request: Revise, idempotency_key: str, around: Around | None = None, **more: Any
    ) -> Plan:
        """Plan an edit or another action. `more` sets fields that no request has, in the form `change_for` takes."""
        caller = self._caller
        action = request.action
        around = around or Around()
        screen = Screen()
        sent = screened_fields(request, request.text, screen, caller, around.referred)
        reason = reason_of(request, screen)
        if action == "edit" and not (sent or more):
            raise Invalid("This edit changes nothing. Give what is to change, such as `text`, or an action.")
        if memory.store == RULE_FILES:
            self._check_only_adds_to_file(memory, action, sent | more)
        other = around.referred.get(request.other or "")
        provenance = self._authorize(memory, has_content=bool(sent or reason or other))
        sent["details"] = _DETAILS.get(action, {}) | sent.get("details", {}) | more.pop("details", {})
        sent |= more | _fields_for_other(memory, request, other)
        publish = memory.store == REPO or (memory.published is not None and self._may_publish(memory.scope))
        # The entry's id derives from the address that was sent, not from the memory. If the first try archived the
        # memory, a retry may find another with the same key at that address, and must not change that one too.
        id_ = entry_id(idempotency_key, [request.id, caller.place.cwd and ascii(caller.place.cwd), action, sent])
        guards = Guards(caller, self._settings, request, around, reason)

        def plan(draft: Draft) -> WriteResult:
            if earlier := draft.locate_entry(id_):
                return result_of_retry(draft, earlier, screen.masked, publishing=publish)
            store, record = memory.store, memory.record
            namespace = memory.namespace
            before = _revisable(draft, memory, request.if_revision)
            if action == "restore" and memory.purged_from:
                # Only the index has it as archived. In the journal it is active, so there would be nothing to write.
                before = replace(before, status=memory.status)
            fields = sent | _fields_for_new_status(before, action, reason, other, sent["details"])
            expired = before.expires is not None and before.expires <= caller.now
            renew = sent.get("text", before.text) != before.text or (action == "restore" and expired)
            change = replace(change_for(before, fields, caller.now, renew=renew), met=sent.get("met", 0))
            if change != Change():
                ruling = guards.ruling(draft, before, change)
            elif action == "reviewed" and reason:
                ruling = Ruling(note=reason)
            else:
                return WriteResult(before, "unchanged", screen.masked)
            replaced = self._replaced(change, fields.get("kind", before.kind), store, record, around)
            if store in (REPO, RULE_FILES):
                # A change to a repository's memory file goes to the personal journal first, like any other change.
                # What is added to a rule file's rule stays in a store, as a rule with the same key that stands for it.
                store = PERSONAL if store == REPO else self._router.own_store(memory.scope)
                namespace = self._namespace(None)
                written_in = caller.place.lineage_for(memory.scope)
                record, personal = locate_key(draft, store, namespace, memory.scope, memory.key, written_in)
                if personal and personal.status == REJECTED:
                    personal = None
                if personal and personal.is_binding:
                    raise Conflict(f"That file has the key of a rule that stops calls. Change {personal.id} instead.")
                change = change_for(personal, fields_with_overrides(memory, fields), caller.now, renew=renew)
                before = personal or memory
            change = replace(with_identity(ruling.on(change), namespace, before.scope, before.key), published=publish)
            after, proposed = add_change(draft, store, record, change, provenance, time=caller.now, id_=id_)
            if proposed:
                return WriteResult(after, "proposed", screen.masked, waits=ruling.waits)
            retire_replaced(draft, after, replaced, provenance, caller.now)
            return WriteResult(after, _OUTCOMES[action], screen.masked, publish)

        return plan

    def _check_only_adds_to_file(self, rule: Memory, action: str, sent: dict[str, Any]) -> None:
        is_addition = action == "edit" and sent.keys() == {"details"} and sent["details"].keys() <= _WHEN_AND_HOW
        if not (is_addition and self._caller.kind == "person"):
            raise Forbidden(
                f"That rule follows its file, so change it there. {rule.details.evidence} "
                "With `lorectl rule edit`, a person can only tie it to a command or triggers, or make it binding."
            )

    def _authorize(self, memory: Memory, *, has_content: bool) -> Provenance:
        """Check that the caller may revise a memory, and return the provenance to record.

        A caller whose writes stay on this device may act on a memory that syncs, but only if the request has no content
        (a field, a reason or another memory). The provenance then holds only the caller's kind, such as `agent`.
        """
        if memory.store == RULE_FILES:
            return self._provenance
        self._namespace(memory.namespace)
        if memory.store == REPO:
            self._router.check_may_leave(memory.scope)
        elif is_team(memory.store):
            self._router.writable_team(memory.store, memory.scope)
        elif memory.store != DEVICE and self._router.own_store(memory.scope) == DEVICE:
            if has_content:
                raise Forbidden(
                    f"Writes here stay on this device, and what is written to the {memory.store} store may leave it. "
                    "Write the same key again to keep a version of your own here."
                )
            return Provenance(kind=self._caller.kind)
        return self._provenance


def _revisable(draft: Draft, memory: Memory, expected_revision: int | None) -> Memory:
    """Return a memory as it is now, or raise if it was rejected or has changed since the caller read it."""
    current = memory if memory.store in (REPO, RULE_FILES) else current_memory(draft, memory.store, memory.record)
    if expected_revision not in (None, current.revisions):
        raise Conflict(f"{current.address} was changed meanwhile. Read it again, and redo the edit.")
    if current.status == REJECTED:
        raise Conflict(f"{current.address} was rejected in review. A person has to restore it first.")
    return current


def _fields_for_other(memory: Memory, request: Revise, other: Memory | None) -> dict[str, Any]:
    """Check that the request's `other` memory suits its action, and return the fields that follow from it."""
    action = request.action
    if other is None:
        if action in ("supersede", "compare", "merge"):
            raise Invalid(f"To {action}, give the id of the `other` memory.")
        return {}
    if other.id == memory.id:
        raise Invalid("That names the same memory twice. Give another one's id.")
    if action == "compare":
        if request.verdict is None:
            raise Invalid("To compare, give a `verdict`: duplicate, contradicts, compatible or related.")
        return {"verdicts": {other.record: request.verdict}}
    if action not in ("supersede", "deprecate", "merge"):
        raise Invalid("`other` goes with supersede, deprecate, compare or merge.")
    if (other.kind, other.status) != (memory.kind, ACTIVE):
        raise Conflict(f"{other.address} is not an active {memory.kind}, so it cannot take this one's place.")
    if other.store != memory.store and (other.store == DEVICE or is_team(memory.store)):
        raise Conflict(f"Those who have the {memory.store} store lack {other.address}. Put that there first.")
    return {}


def _fields_for_new_status(
    before: Memory, action: str, reason: str | None, other: Memory | None, details: dict[str, Any]
) -> dict[str, Any]:
    """Return the fields that an action sets if it changes the memory's status. Raises if that is not allowed."""
    move = "archive" if action == "merge" else action
    if move not in MOVES:
        return {}
    state = check_move(move, before.kind, before.status)
    if action == "restore" and before.details.ended:
        return {"status": MemoryStatus(state, reason), "details": {"until": None, "ended": None} | details}
    return {"status": MemoryStatus(state, reason, other.address if other else None)}
