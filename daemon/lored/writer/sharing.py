"""Promoting a memory to a team store or to its repository's files."""

from msgspec.structs import replace

from lored.model.caller import Caller
from lored.model.entries import derive_id
from lored.model.memories import MEMORY, Change, Memory
from lored.model.scope_directory import ScopeDirectory
from lored.writer.changes import change_to_copy, with_identity
from lored.writer.provenance import provenance_of
from lored.writer.records import WriteResult, add_change, current_memory, locate_key
from lored.writer.routing import Route
from lored.writer.writer import Draft
from lored.writer.writes import Plan

# The details that are cleared in a team's copy. They refer to memories and sessions that the team does not have.
_OWN_DETAILS = dict.fromkeys(("automatic", "merged", "dismissed", "supersedes"))


def plan_promotion(memory: Memory, route: Route, caller: Caller, places: ScopeDirectory) -> Plan:
    """Plan to copy a memory, as it is now, to a team store. Neither earlier nor later revisions are copied."""
    written_in = memory.written_in
    here = caller.place.lineage_for(memory.scope)
    if here and not (written_in and written_in.lineage) and not places.are_namesakes(written_in, here):
        written_in = here

    def plan(draft: Draft) -> WriteResult:
        record, before = locate_key(draft, route.store, route.namespace, memory.scope, memory.key, written_in)
        # The id is the same on each of the user's devices. It changes if the copy is purged, to allow a new copy.
        purged_at = str(draft.history(route.store, record).purged_at)
        last_edit = _last_text_entry(draft, memory)
        id_ = derive_id("promotion", route.store, record, memory.record, memory.digest, last_edit, purged_at)
        change = change_to_copy(memory, before, {"details": _OWN_DETAILS}, caller.now)
        if before and (change == Change() or draft.locate_entry(id_)):
            return WriteResult(before, "unchanged", [])
        # The text is always included, so that the copy survives if earlier entries there are purged or rejected.
        change = replace(change, text=memory.text, source=memory.record, met=0 if before else 1)
        change = with_identity(change, route.namespace, (before or memory).scope, memory.key)
        author = memory.provenance if memory.provenance and memory.provenance.kind != "file" else provenance_of(caller)
        author = author.attributed_to(written_in)
        after, proposed = add_change(draft, route.store, record, change, author, time=caller.now, id_=id_)
        if proposed:
            return WriteResult(after, "proposed", [])
        return WriteResult(after, "revised" if before else "created", [])

    return plan


def _last_text_entry(draft: Draft, memory: Memory) -> str:
    """Return the id of the last entry that set the text. It makes a return to an earlier text a new promotion."""
    entries = draft.history(memory.store, memory.record).content_entries
    return next((entry.id for entry in reversed(entries) if "text" in entry.body), "")


def plan_publication(memory: Memory, caller: Caller) -> Plan:
    """Plan to mark a memory as one that is also written to its repository's memory files."""

    def plan(draft: Draft) -> WriteResult:
        change = Change(published=True)
        draft.add(memory.store, memory.record, MEMORY, change, provenance_of(caller), time=caller.now)
        return WriteResult(current_memory(draft, memory.store, memory.record), "revised", [], publish=True)

    return plan
