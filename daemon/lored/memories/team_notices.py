"""What a writer is told when a write bears on a team's memory, or was kept from the team."""

from collections.abc import Iterator

from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, short_id
from lored.model.merge import History
from lored.model.resolving import resolve
from lored.model.stores import OWN_STORES, REPO, is_team
from lored.recall.visibility import visible
from lored.writer.records import WriteResult
from lored.writer.requests import Remember, Revise


def team_notices(call: Call, written: WriteResult, request: Remember | Revise | None) -> Iterator[str]:
    memory = written.memory
    pins = written.outcome == "pinned" or (request and request.pinned and written.outcome != "proposed")
    if is_team(memory.store) and pins:
        yield f"It is pinned for everyone in {memory.store}, so your teammates' agents are briefed with it too."
    if is_team(memory.store):
        files = replace(visible(call.index.rows, call.caller, memory.scope), key=memory.key, stores=(REPO,))
        for row in call.index.rows.select(files):
            yield (
                f"The repository has a file for this key, {short_id(row.id)}, and agents there are told that, "
                f"whatever changes in {memory.store}. Delete the file if the team's version is to apply."
            )
    if memory.store in OWN_STORES and _has_left_unjoined_copy(call.index.rows, written):
        yield (
            "You promoted it to a team store that this device has not joined, so the team's copy is unchanged. "
            "To change that too, do the same on a device that has joined."
        )
    if memory.store not in OWN_STORES or not call.config.settings.stores:
        return
    if written.kept_personal:
        yield "It stays personal, since it seems to be about the user. If it is for the team, they can promote it."
    same_key = replace(visible(call.index.rows, call.caller, memory.scope), key=memory.key)
    if memory.handed_over and (store := _purged_from(call, memory)):
        yield f"Its copy was purged from {store}, so no agent is told it until the user decides in `lorectl review`."
    teams = [other for row in call.index.rows.select(same_key) if is_team((other := row.memory()).store)]
    for team in teams[:1] if not call.index.rows.shared_as(memory.id) else ():
        theirs = f"The version in {team.store}, {short_id(team.id)},"
        if memory.status != ACTIVE:
            yield f"{theirs} has the same key, and is served to you now. To retire it for everyone, archive that too."
        elif written.outcome == "unpinned" and team.details.pinned:
            yield f"{theirs} is still pinned, for everyone."
        elif team.text != memory.text:
            yield f"{theirs} says something else. Only you are served yours, and the inbox shows both."


def _has_left_unjoined_copy(rows: Rows, written: WriteResult) -> bool:
    """Whether a write has parted a promoted memory from a team's copy that is in none of this device's stores."""
    memory = written.memory
    if memory.revisions < 2 or memory.handed_over or written.outcome in ("unchanged", "marked", "confirmed"):
        return False
    earlier_entries = rows.history(memory.store, memory.record).entries[:-1]
    if not any("handed_over" in entry.body for entry in earlier_entries):
        return False
    before = resolve(memory.store, History(earlier_entries))
    return bool(before and before.handed_over and not rows.locate_entry(before.handed_over))


def _purged_from(call: Call, own: Memory) -> str | None:
    same_key = replace(visible(call.index.rows, call.caller, own.scope), statuses=None, key=own.key)
    return next((row.memory().purged_from for row in call.index.rows.select(same_key) if row.id == own.id), None)
