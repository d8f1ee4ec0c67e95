"""The inbox items for a memory or a repository's file that differs from a team's, or whose copy a team has purged."""

from collections.abc import Iterator

from msgspec.structs import replace

from lored.callers.call import Call
from lored.index.rows import Rows
from lored.index.selection import Selection
from lored.index.shared_keys import keys_of_files_and_teams
from lored.model.inbox_item import Side, dropped_side
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING
from lored.model.memories import Memory, short_id
from lored.model.sharing import differing_parts, differs, dismissal_of
from lored.model.stores import REPO, is_team
from lored.review import actions
from lored.review.pending import Action, Answer, Option, Pending, about_memory, current, forced, revise, save_text
from lored.writer.sharing import SharingWrites


def differences(rows: Rows, selection: Selection, own: Memory) -> Iterator[Pending]:
    """Yield the item for a memory, if it has one and the caller may see the team's version."""
    if own.purged_from:
        yield _purged(own)
    if own.differs_from:
        record, _, store = own.differs_from.partition("@")
        for row in rows.select(replace(selection, statuses=None, stores=(store,), id_prefix=record)):
            yield _difference(own, row.memory())


def differing_files(rows: Rows, here: Selection) -> Iterator[Pending]:
    """Yield an item for each of the caller's repository's files that is served in place of a team's other version."""
    for scope, key in keys_of_files_and_teams(rows):
        same_key = replace(here, scopes=(scope,), key=key, shadowing=())
        memories = [row.memory() for row in rows.select(replace(same_key, statuses=None))]
        teams = [memory for memory in memories if is_team(memory.store) and memory.status not in (WAITING, REJECTED)]
        for row in rows.select(replace(same_key, stores=(REPO,), hide_shadowed=True)):
            yield from (_file_difference(row.memory(), team) for team in teams if differs(row.memory(), team))


def _purged(own: Memory) -> Pending:
    async def restore(call: Call, answer: Answer) -> list[str]:
        return await revise(call, forced(own, answer, action="restore"))

    approve = Option("Retire yours too", "It goes to the archive, on all your devices.", actions.archive(own))
    reject = Option("Keep yours", "Your agents are told it again, and the team's are not.", restore)
    edit = Option("Keep yours with this text", "Yours gets this text, and your agents are told it.", _save_own(own))
    reasons = [
        f"You promoted it, and its copy has been purged from {own.purged_from}. Agents are not told it meanwhile.",
        f"To erase yours as well, run `lorectl purge {short_id(own.id)}`.",
    ]
    return about_memory("difference", "Purged by the team", own, reasons, approve, reject, edit=edit)


def _save_own(own: Memory) -> Action:
    return lambda call, answer: save_text(call, own, answer)


def _file_difference(file: Memory, team: Memory) -> Pending:
    async def edit_teams(call: Call, answer: Answer) -> list[str]:
        await save_text(call, team, answer)
        return await actions.archive(file)(call, answer)

    assert file.provenance
    path = file.provenance.file
    if team.status == ACTIVE:
        finding = f"{path} and the version in {team.store} differ in {' and '.join(differing_parts(file, team))}."
        approve = Option("Use the team's", "The file is marked as archived. Commit that.", actions.archive(file))
        effect = f"Everyone in {team.store} gets your text, and the file is marked as archived."
        edit = Option("Give the team this text", effect, edit_teams)
    else:
        finding = f"In {team.store} it is {team.status}, but the repository still has {path}."
        approve = Option("Retire the file too", "The file is marked as archived. Commit that.", actions.archive(file))
        edit = Option("Keep the file with this text", "The file gets this text.", _save_own(file))
    effect = "Agents in this repository go on being told the file, and its header records that."
    reject = Option("Keep the file", effect, actions.dismiss(file, dismissal_of(file, team)))
    reasons = [finding, "Agents in this repository are told the file."]
    return _with_both_sides(file, "In the file", team, reasons, approve, reject, edit)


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
    return _with_both_sides(own, "Yours", team, reasons, approve, reject, edit)


def _with_both_sides(
    own: Memory, own_label: str, team: Memory, reasons: list[str], approve: Option, reject: Option, edit: Option
) -> Pending:
    label = f"In {team.store}" if team.status == ACTIVE else f"In {team.store}, {team.status}"
    sides = (Side(label, team.body, "Stays the team's either way"), dropped_side(own_label, own.body))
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
