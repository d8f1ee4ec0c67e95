"""The inbox item for a memory of the user's own that differs from a team's with the same key."""

from collections.abc import Iterator

from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.model.inbox_item import Side, dropped_side
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory, short_id
from lored.model.sharing import differing_parts
from lored.review.pending import Action, Answer, Option, Pending, about_memory, current, save_text
from lored.writer.sharing import SharingWrites


def differences(rows: Rows, selection: Selection, own: Memory) -> Iterator[Pending]:
    """Yield the item for a memory, if it has one and the caller may see the team's version."""
    if own.differs_from:
        record, _, store = own.differs_from.partition("@")
        for row in rows.select(replace(selection, statuses=None, stores=(store,), id_prefix=record)):
            yield _difference(own, row.memory())


def _difference(own: Memory, team: Memory) -> Pending:
    async def take_teams(call: Call, _: Answer) -> list[str]:
        await call.writer.submit(call.writes(SharingWrites).take_teams(own, team))
        return []

    async def keep_own(call: Call, _: Answer) -> list[str]:
        await call.writer.submit(call.writes(SharingWrites).keep_own(own, team))
        return []

    async def edit_teams(call: Call, answer: Answer) -> list[str]:
        return await save_text(call, team, answer) + await take_teams(call, answer)

    if team.status == ACTIVE:
        finding = f"Your version and that of {team.store} differ in {' and '.join(differing_parts(own, team))}."
        approve = Option("Use the team's", "You are told the team's version. Yours stays in its history.", take_teams)
        edit = Option("Give the team this text", f"Everyone in {team.store} gets your text, you included.", edit_teams)
    else:
        finding = f"In {team.store} it is {team.status}, but you still have a version of your own."
        approve = Option("Retire yours too", "Agents are no longer told it. It stays in the history.", take_teams)
        edit = Option("Keep yours with this text", "Yours gets this text, and stays your own.", _edit_own(own, team))
    reject = Option("Keep yours", "You go on with yours, and the team with its own.", keep_own)
    # Promoting the same version twice never undoes a teammate's correction. Rejecting makes it a new version.
    promote = f"`lorectl promote {short_id(own.id)} --to {team.store}`"
    reasons = [finding, f"To give the team yours, reject this and then run {promote}."]
    label = f"In {team.store}" if team.status == ACTIVE else f"In {team.store}, {team.status}"
    sides = (Side(label, team.body, "Stays the team's either way"), dropped_side("Yours", own.body))
    heading = "Differs from the team's"
    editable = team.text if team.status == ACTIVE else own.text
    return about_memory(
        "difference", heading, own, reasons, approve, reject, edit=edit, editable=editable, others=[team], sides=sides
    )


def _edit_own(own: Memory, team: Memory) -> Action:
    async def action(call: Call, answer: Answer) -> list[str]:
        await save_text(call, own, answer)
        await call.writer.submit(call.writes(SharingWrites).keep_own(current(call, own), team))
        return []

    return action
