"""Decides whether a tool call is stopped, and counts the calls that were and those that got past a guard."""

import contextlib
import os
import time

from msgspec.structs import replace

from lored.callers.call import Call
from lored.hosts.events import ToolCall
from lored.model.caller import Caller, Place
from lored.recall.ledger import HELD, REFUSED, Conduct, Ledger
from lored.recall.ledger_file import LedgerFailed
from lored.rules.acts import Act, act_of
from lored.rules.enforcement import Breach, breaches_of, reason_for
from lored.system.config.switches import Switches
from lored.system.config.workdirs import workdir_of
from lored.system.repositories import folders_above

# How many calls of one session may be held for `before` rules.
_MOST_HOLDS = 3
# How many of a call's folders are looked at to find the other repositories that it reaches into.
_MOST_FOLDERS = 10


async def reason_to_stop(call: Call, tool_call: ToolCall, deadline: float) -> str:
    """The reason for which a call that is about to be made is refused or held. Empty if it may go on."""
    breaches = await _breaches(call, tool_call)
    refusing = [breach for breach in breaches if breach.rule.details.guard]
    reason = reason_for(refusing).text if refusing else ""
    if not breaches or call.caller.mode == "off":
        return reason
    ledger = call.service(Ledger)
    await ledger.wait_until_free()
    # Past the deadline the call has gone on, so it must not count as stopped. A guard holds even if the ledger fails.
    with contextlib.suppress(LedgerFailed):
        if time.time() < deadline and (session := ledger.note_session(call.caller)):
            stopping = refusing or _to_hold_for(breaches, *ledger.holds(session, call.caller))
            if stopping:
                told = reason_for(stopping)
                ledger.record(session, call.caller, REFUSED if refusing else HELD, told)
                ledger.note_conduct([item.id for item in told.items], Conduct(enforced=1))
                return told.text
    return reason


async def note_call_made(call: Call, tool_call: ToolCall) -> None:
    """Count a call against each guard that it got past, as in a host that cannot refuse."""
    if ids := [breach.rule.id for breach in await _breaches(call, tool_call) if breach.rule.details.guard]:
        call.service(Ledger).note_conduct(ids, Conduct(broken=1))


def _to_hold_for(breaches: list[Breach], holds: int, held_for: set[str]) -> list[Breach]:
    return [breach for breach in breaches if breach.rule.id not in held_for] if holds < _MOST_HOLDS else []


async def _breaches(call: Call, tool_call: ToolCall) -> list[Breach]:
    if not _enforces(call):
        return []
    act = act_of(tool_call, call.caller.place.root)
    calls = [call, *await _calls_elsewhere(call, act)]
    callers = [caller for each in calls for caller in await _callers_for(each)]
    by_rule = {breach.rule.id: breach for caller in callers for breach in breaches_of(call.index.rows, caller, act)}
    return list(by_rule.values())


def _enforces(call: Call) -> bool:
    """Whether guards apply. Only what the user has set switches them off, since an agent can write a `.lore.toml`."""
    if call.caller.mode != "off":
        return True
    own_settings = call.daemon.callers.config_for(call.origin, workdir_of(None)).settings
    if own_settings.mode == "off" or "repository" not in call.config.decided_by["mode"]:
        return False
    switches = Switches(call.home.state)
    commanded = [switches.of(folder).commanded for path in call.workdir.paths for folder in folders_above(path)]
    is_excluded = "excluded" in call.config.decided_by["mode"]
    return not any("exclude" in given if is_excluded else given.get("mode") == "off" for given in commanded)


async def _callers_for(call: Call) -> list[Caller]:
    """A call's caller, and one for each scope that a `.lore.toml` has replaced, since an agent can write that file."""
    callers = [call.caller]
    place: Place | None = call.caller.place
    while place:
        # A scope that is set by hand has no lineage.
        if place.repository and not place.lineages:
            settings = replace(call.config.settings, scope="")
            own = await call.places.locate(workdir_of(place.root), settings, call.caller, patience=0)
            if own.repository != place.repository:
                callers.append(replace(call.caller, place=own))
        place = place.outer
    return callers


async def _calls_elsewhere(call: Call, act: Act) -> list[Call]:
    """A call for each other repository in which the act runs a command or writes a file."""
    folders = [run.folder for run in act.runs] + [os.path.dirname(write.path) for write in act.writes]
    distinct = [folder for folder in dict.fromkeys(folders) if folder and os.path.isabs(folder)]
    others = [folder for folder in distinct[:_MOST_FOLDERS] if not _is_plainly_in(call.workdir.root, folder)]
    checkouts = (workdir_of(folder).checkout for folder in others)
    roots = {checkout.root for checkout in checkouts if checkout and checkout != call.workdir.checkout}
    calls = [await call.daemon.call_for(call.origin, root, None, patience=0) for root in sorted(roots)]
    return [other for other in calls if _enforces(other)]


def _is_plainly_in(root: str | None, folder: str) -> bool:
    """Whether a folder is below `root`, with no link and no other repository on the way."""
    folder = os.path.normpath(folder)
    while folder != root:
        parent = os.path.dirname(folder)
        if parent == folder or os.path.islink(folder) or os.path.lexists(os.path.join(folder, ".git")):
            return False
        folder = parent
    return True
