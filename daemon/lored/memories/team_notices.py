"""What a writer is told when a write bears on a team's memory, or was kept from the team."""

from collections.abc import Iterator

from msgspec.structs import replace

from lored.callers.call import Call
from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id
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
    if memory.store not in OWN_STORES or not call.config.settings.stores:
        return
    if written.kept_personal:
        yield "It stays personal, since it seems to be about the user. If it is for the team, they can promote it."
    same_key = replace(visible(call.index.rows, call.caller, memory.scope), key=memory.key)
    teams = [other for row in call.index.rows.select(same_key) if is_team((other := row.memory()).store)]
    for team in teams[:1] if not call.index.rows.shared_as(memory.id) else ():
        theirs = f"The version in {team.store}, {short_id(team.id)},"
        if memory.status != ACTIVE:
            yield f"{theirs} has the same key, and is served to you now. To retire it for everyone, archive that too."
        elif written.outcome == "unpinned" and team.details.pinned:
            yield f"{theirs} is still pinned, for everyone."
        elif team.text != memory.text:
            yield f"{theirs} says something else. Only you are served yours, and the inbox shows both."
