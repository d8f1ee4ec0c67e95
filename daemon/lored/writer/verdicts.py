"""Approving or rejecting what waits for review in a memory: its proposed changes, or else its conflict."""

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from lored.model.details import BINDING_FIELDS, RULE
from lored.model.errors import Conflict, Forbidden
from lored.model.lifecycles import ARCHIVED, REJECTED, WAITING
from lored.model.memories import MEMORY, Change, Memory, MemoryStatus, short_id
from lored.model.merge import History
from lored.model.resolving import changes_in, conflict_alternatives, rejected_proposals
from lored.model.screen import Screen
from lored.model.stores import DEVICE, PERSONAL, is_team
from lored.writer.changes import change_to_copy, with_identity
from lored.writer.records import (
    HIDDEN_CHARACTERS_MESSAGE,
    WriteResult,
    current_memory,
    locate_key,
    result_of_retry,
    retire_replaced,
)
from lored.writer.requests import Fields
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes, entry_id, reason_of


class VerdictWrites(Writes):
    def decide(self, memory: Memory, request: Fields, idempotency_key: str, *, approve: bool) -> Plan:
        """Plan an approval or a rejection.

        For a conflict, approving keeps the version that readers get now, and rejecting takes the other version.
        """
        screen = Screen()
        reason = reason_of(request, screen)
        id_ = entry_id(idempotency_key, [memory.id, approve])
        store, record = memory.store, memory.record
        if is_team(store):
            self._router.writable_team(store, memory.scope)

        def plan(draft: Draft) -> WriteResult:
            if earlier := draft.locate_entry(id_):
                return result_of_retry(draft, earlier, screen.masked, publishing=self._may_publish(memory.scope))
            current, history = current_memory(draft, store, record), draft.history(store, record)
            if (current.proposals, current.revisions) != (memory.proposals, memory.revisions):
                raise Conflict(f"{memory.address} was changed meanwhile. Look at it again.")
            if approve and current.details.marked:
                raise Conflict(f"{HIDDEN_CHARACTERS_MESSAGE} Run `lorectl edit {short_id(current.id)}`.")
            if self._caller.kind != "person":
                self._check_agent_may_decide(current, history)
            verdicts = _verdict_changes(current, history, approve=approve)
            for number, verdict in enumerate(verdicts):
                change = with_identity(replace(verdict, note=reason), current.namespace, current.scope, current.key)
                # Only the first entry has the request's id, which is enough to recognise a retry.
                change_id = None if number else id_
                draft.add(store, record, MEMORY, change, self._provenance, time=self._caller.now, id_=change_id)
            approved_ids = {verdict.approves for verdict in verdicts}
            approved = [change for entry, change in changes_in(history) if entry.id in approved_ids]
            after = self._apply_approved(draft, current_memory(draft, store, record), approved)
            publish = any(change.published for change in approved) and self._may_publish(memory.scope)
            return WriteResult(after, "approved" if approve else "rejected", screen.masked, publish)

        return plan

    def _apply_approved(self, draft: Draft, memory: Memory, approved: list[Change]) -> Memory:
        """Retire what the approved changes supersede, and move a `syncs_if_approved` memory to the personal store."""
        superseded = (record for change in approved for record in change.details.get("supersedes") or ())
        retire_replaced(draft, memory, superseded, self._provenance, self._caller.now)
        proposal = next((change for change in approved if change.syncs_if_approved), None)
        if proposal and memory.store == DEVICE and self._router.own_store(memory.scope) == PERSONAL:
            return self._move_to_personal(draft, memory, was_edited=memory.text != proposal.text)
        return memory

    def _move_to_personal(self, draft: Draft, memory: Memory, *, was_edited: bool) -> Memory:
        """Copy an approved memory from the device store to the personal store, and archive the original.

        If its text was edited before the approval, the copy leaves out the evidence, which quotes the user's words.
        """
        now = self._caller.now
        record, before = locate_key(draft, PERSONAL, memory.namespace, memory.scope, memory.key, memory.written_in)
        if before and before.is_binding:
            return memory  # The copy would replace a guard that the approval did not mention.
        overrides = {"details": {"evidence": None}} if was_edited else {}
        change = replace(change_to_copy(memory, before, overrides, now), text=memory.text, met=1)
        change = with_identity(change, memory.namespace, (before or memory).scope, memory.key)
        if draft.would_sync_private(PERSONAL, record, to_builtins(change)):
            return memory
        author = memory.provenance if memory.provenance and not was_edited else self._provenance
        draft.add(PERSONAL, record, MEMORY, change, author.attributed_to(memory.written_in), time=now)
        archival = Change(
            status=MemoryStatus(ARCHIVED, "It was approved, and moved to the personal store.", memory.address)
        )
        draft.add(DEVICE, memory.record, MEMORY, archival, self._provenance, time=now)
        return current_memory(draft, PERSONAL, record)

    def _check_agent_may_decide(self, memory: Memory, history: History) -> None:
        caller = self._caller
        proposals = [(entry.caller, change) for entry, change in changes_in(history) if entry.id in memory.proposals]
        kinds = {memory.kind, *(change.kind for _, change in proposals if change.kind)}
        if caller.token or not proposals or not kinds.issubset(self._settings.review.agents_approve):
            raise Forbidden("Only the user decides on this. Ask them to run `lorectl review`.")
        is_protected = (memory.kind == RULE and memory.details.always) or memory.details.read_only
        if is_protected and memory.status != WAITING:
            raise Forbidden("Only the user decides on a change to an `always` rule or a read-only pin.")
        binds = any(change.details.get(name) for _, change in proposals for name in BINDING_FIELDS)
        if binds or memory.details.guard or memory.details.before:
            raise Forbidden("Only the user decides on a rule that stops calls. Ask them to run `lorectl review`.")
        for author, _ in proposals:
            if author and (author.kind, author.host, author.session) == ("agent", caller.host, caller.session):
                raise Forbidden("You proposed this, so another session or the user has to decide on it.")


def _verdict_changes(memory: Memory, history: History, *, approve: bool) -> list[Change]:
    """Return the changes that record the decision. Approval can also undo a rejection, or clear `automatic`."""
    if memory.proposals:
        return [Change(approves=id_) if approve else Change(rejects=id_) for id_ in memory.proposals]
    if memory.conflicts:
        rivals = conflict_alternatives(memory, history)
        if not approve:
            return rivals
        keep_current = Change(
            text=memory.text if "text" in memory.conflicts else UNSET,
            status=MemoryStatus(memory.status, memory.reason, memory.successor)
            if "status" in memory.conflicts
            else UNSET,
        )
        return [Change(rejects=rival.approves) if rival.approves else keep_current for rival in rivals]
    if approve and memory.status == REJECTED:
        return [Change(approves=entry.id) for entry, _ in rejected_proposals(history)]
    if approve and memory.details.automatic:
        return [Change(details={"automatic": None})]
    raise Conflict(f"Nothing of {memory.address} waits for review. To retire it, archive it.")
