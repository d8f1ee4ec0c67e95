"""Handing a memory over to a team, and taking it back. See `model/sharing.py`."""

from msgspec import UNSET
from msgspec.structs import replace

from lored.model import sharing
from lored.model.entries import derive_id
from lored.model.errors import Conflict, Forbidden
from lored.model.lifecycles import ACTIVE, ARCHIVED
from lored.model.lineage import WrittenIn
from lored.model.memories import MEMORY, Change, Memory, MemoryStatus, derive_key, has_words_of_key, short_id
from lored.model.resolving import changes_in, entries_in_effect, rejected_proposals
from lored.model.stores import OWN_STORES
from lored.writer.changes import change_to_copy, with_identity
from lored.writer.records import Effect, WriteResult, add_change, current_memory, locate_key
from lored.writer.routing import Route
from lored.writer.writer import Draft
from lored.writer.writes import Plan, Writes


class SharingWrites(Writes):
    def promote(self, promoted: Memory, route: Route) -> Plan:
        """Plan to put a memory, as it is now, in a team store. Its earlier revisions stay behind."""
        written_in = self._repository_of(promoted)

        def plan(draft: Draft) -> WriteResult:
            # A repository's file or a session's hand-off is in no journal.
            is_journaled = draft.history(promoted.store, promoted.record).entries
            memory = current_memory(draft, promoted.store, promoted.record) if is_journaled else promoted
            record, before = locate_key(draft, route.store, route.namespace, memory.scope, memory.key, written_in)
            if not before and memory.store in OWN_STORES and _key_tells_of_earlier_text(memory):
                memory = self._with_present_key(draft, memory)
                record, before = locate_key(draft, route.store, route.namespace, memory.scope, memory.key, written_in)
            history = draft.history(route.store, record)
            # The team's own pin, if it has one, stays as it is.
            kept_pin = (
                {name: before.details.non_default_fields.get(name) for name in sharing.PIN_FIELDS} if before else {}
            )
            change = change_to_copy(memory, before, {"details": sharing.OWN_DETAILS | kept_pin}, self._caller.now)
            id_ = _promotion_id(draft, memory, route.store, record)
            outcome: Effect = "unchanged"
            if before and id_ in before.proposals:
                after, outcome = before, "proposed"
            elif before and draft.locate_entry(id_):
                after = before
            elif before and change == Change() and not before.proposals:
                after, id_ = before, entries_in_effect(history)[-1]
            elif before and before.details.read_only:
                raise Forbidden(
                    f"The version in {route.store} is read-only, so promoting does not replace it. "
                    f"To change it, run `lorectl edit {short_id(before.id)}` with --force and --reason."
                )
            else:
                # The text is always included, so that the copy survives if earlier entries are purged or rejected.
                change = replace(change, text=memory.text, source=memory.record, met=0 if before else 1)
                change = with_identity(change, route.namespace, (before or memory).scope, memory.key)
                by = memory.provenance if memory.provenance and memory.provenance.kind != "file" else self._provenance
                by = by.attributed_to(written_in)
                after, waits = add_change(draft, route.store, record, change, by, time=self._caller.now, id_=id_)
                outcome = "proposed" if waits else "revised" if before else "created"
            if memory.store in OWN_STORES and not memory.details.handoff and memory.handed_over != id_:
                self._add(draft, memory, Change(handed_over=id_))
            return WriteResult(after, outcome, [])

        return plan

    def publish(self, promoted: Memory) -> Plan:
        """Plan to mark a memory as one that is also written to its repository's files, under the name of its key."""

        def plan(draft: Draft) -> WriteResult:
            memory = current_memory(draft, promoted.store, promoted.record)
            if not memory.published and _key_tells_of_earlier_text(memory):
                memory = self._with_present_key(draft, memory)
            self._add(draft, memory, Change(published=True))
            return WriteResult(current_memory(draft, memory.store, memory.record), "revised", [], publish=True)

        return plan

    def _with_present_key(self, draft: Draft, memory: Memory) -> Memory:
        """Move a memory to the key that its present text gives."""
        key, now = derive_key(memory.text), self._caller.now
        record, before = locate_key(draft, memory.store, memory.namespace, memory.scope, key, memory.written_in)
        if before and before.text != memory.text:
            raise Conflict(f"{before.address} began with the same text. Archive one of the two, and save it anew.")
        change = change_to_copy(memory, before, {"status": MemoryStatus(ACTIVE)}, now)
        change = replace(change, text=memory.text, met=memory.recurrences)
        change = with_identity(change, memory.namespace, memory.scope, key)
        draft.add(memory.store, record, MEMORY, change, memory.provenance or self._provenance, time=now)
        moved = MemoryStatus(ARCHIVED, "It got a new key when it was promoted.", f"{memory.scope}::{key}")
        self._add(draft, memory, Change(status=moved))
        return current_memory(draft, memory.store, record)

    def take_teams(self, own: Memory, team: Memory) -> Plan:
        """Plan to let a team's version take the place of the user's own, which stays in the history."""

        def plan(draft: Draft) -> WriteResult:
            _check_unchanged(draft, own)
            self._add(draft, own, Change(handed_over=entries_in_effect(draft.history(team.store, team.record))[-1]))
            return WriteResult(current_memory(draft, team.store, team.record), "approved", [])

        return plan

    def keep_own(self, own: Memory, team: Memory) -> Plan:
        """Plan to record that the user keeps their own version, until either of the two changes."""

        def plan(draft: Draft) -> WriteResult:
            _check_unchanged(draft, own)
            theirs = current_memory(draft, team.store, team.record)
            dismissed = sorted({*own.details.dismissed, sharing.dismissal_of(own, theirs)})
            self._add(draft, own, Change(details={"dismissed": dismissed}))
            return WriteResult(current_memory(draft, own.store, own.record), "rejected", [])

        return plan

    def take_back(self, own: Memory) -> Plan:
        """Plan to give the original of a team's memory the team's present version, before the user leaves that store.

        The mark stays, so that another of the user's devices that is still in the team goes on using the team's.
        """

        def plan(draft: Draft) -> WriteResult:
            before = current_memory(draft, own.store, own.record)
            record, _, store = (own.shared_as or "").partition("@")
            theirs = current_memory(draft, store, record)
            kept = {name: before.details.non_default_fields.get(name) for name in sharing.OWN_DETAILS}
            change = change_to_copy(theirs, before, {"details": kept}, self._caller.now)
            if change != Change():
                note = f"This is how it stood in {store}, which you have left."
                change = replace(change, handed_over=before.handed_over or UNSET, note=note)
                change = with_identity(change, before.namespace, before.scope, before.key)
                by = theirs.provenance or self._provenance
                draft.add(own.store, own.record, MEMORY, change, by, time=self._caller.now)
            return WriteResult(current_memory(draft, own.store, own.record), "restored", [])

        return plan

    def archive_purged(self, own: Memory) -> Plan:
        """Plan to archive the original of a copy that a team has purged, which only that store keeps withheld."""

        def plan(draft: Draft) -> WriteResult:
            self._add(draft, own, Change(status=MemoryStatus(ARCHIVED, own.reason)))
            return WriteResult(current_memory(draft, own.store, own.record), "archived", [])

        return plan

    def remove_own_pin(self, own: Memory) -> Plan:
        """Plan to unpin the original of a team's memory, which is where the user's own pin of it is kept."""

        def plan(draft: Draft) -> WriteResult:
            self._add(
                draft, own, Change(details=dict.fromkeys(sharing.PIN_FIELDS), handed_over=own.handed_over or UNSET)
            )
            return WriteResult(current_memory(draft, own.store, own.record), "unpinned", [])

        return plan

    def _add(self, draft: Draft, own: Memory, change: Change) -> None:
        draft.add(own.store, own.record, MEMORY, change, self._provenance, time=self._caller.now)

    def _repository_of(self, memory: Memory) -> WrittenIn | None:
        """Return the repository that a memory is about. If it does not say exactly, it is the caller's."""
        written_in, here = memory.written_in, self._caller.place.lineage_for(memory.scope)
        is_vague = not (written_in and written_in.lineage)
        return here if here and is_vague and not self._places.directory.are_namesakes(written_in, here) else written_in


def _key_tells_of_earlier_text(memory: Memory) -> bool:
    """Whether Lore made a key from words that have since been edited out, perhaps to keep them private."""
    return memory.reworded and not has_words_of_key(memory.text, memory.key)


def _promotion_id(draft: Draft, memory: Memory, store: str, record: str) -> str:
    """Derive the id of the entry that puts a memory in a team store, so that doing so twice, on any devices, makes one.

    It changes with each edit of the text, even back to an earlier one, and after a purge or a rejection there.
    """
    history = draft.history(store, record)
    entries = draft.history(memory.store, memory.record).content_entries
    last_edit = next((entry.id for entry in reversed(entries) if "text" in entry.body), "")
    rejections = [entry.id for entry, change in rejected_proposals(history) if change.source == memory.record]
    parts = (store, record, memory.record, memory.digest, last_edit, str(history.purged_at), *rejections)
    return derive_id("promotion", *parts)


def _check_unchanged(draft: Draft, memory: Memory) -> None:
    if len(changes_in(draft.history(memory.store, memory.record))) != memory.revisions:
        raise Conflict(f"{memory.address} was changed meanwhile. Look at it again.")
