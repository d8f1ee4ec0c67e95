"""Checking which hosts can enforce the user's guards."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.checkup import DoctorCheck, claude_settings_files, has_plugin
from lore_client.setup.edits import UnusableFile
from lore_client.setup.entries import our_handlers
from lore_client.setup.host_files import read_leniently
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.hosts import HOSTS, codex
from lore_client.setup.plans import WiringPlanner

_EVENT = "PreToolUse"
_MOST_NAMED = 5


def check_guards(guards: list[str], home: str, project: Path | None) -> Iterator[DoctorCheck]:
    """Name the guards for each host that is installed or wired, and that would let their calls through."""
    user_planner = WiringPlanner(home, None)
    wirings = [*user_planner.wired(), *(WiringPlanner(home, project).wired() if project else ())]
    names = ", ".join(guards[:_MOST_NAMED])
    if len(guards) > _MOST_NAMED:
        names += f" and {len(guards) - _MOST_NAMED} more"
    enforcing = []
    for host in dict.fromkeys([*(settings.host for settings in wirings), *user_planner.installed_hosts()]):
        if fault := _fault(host, [settings for settings in wirings if settings.host == host], project):
            cause, remedy = fault
            yield DoctorCheck("guards", "warning", f"{HOSTS[host].TITLE} cannot enforce {names}: {cause}.", remedy)
        else:
            enforcing.append(HOSTS[host].TITLE)
    if enforcing:
        yield DoctorCheck("guards", "ok", f"The rules that stop calls here are enforced in {', '.join(enforcing)}.")


def _fault(host: str, wirings: list[HostSettings], project: Path | None) -> tuple[str, str] | None:
    """Why a host lets every call through, and the remedy."""
    if host == "cursor":
        return "Lore has no hook there that can stop a call", "It is still sent the rules. Use Cursor's own deny list."
    if host == "claude":
        for path in claude_settings_files(project):
            if read_leniently(path).get("disableAllHooks") is True:
                return f"{path} switches all hooks off", "Remove `disableAllHooks` from it."
        if has_plugin():
            return None
    hooked = list(filter(_has_hook_before_calls, wirings))
    if not hooked:
        return "Lore's hook before a call is not wired", f"Run `lorectl init --host {host} --hooks all`."
    if host == "codex" and not any(map(_is_trusted_by_codex, hooked)):
        return "Lore's hook before a call is not trusted", codex.HOW_TO_TRUST
    return None


def _has_hook_before_calls(settings: HostSettings) -> bool:
    path = HOSTS[settings.host].edits(settings)[0].path
    if path.suffix == ".js":
        with contextlib.suppress(OSError, ValueError):
            return re.search(f"const EVENTS = .*{_EVENT}", path.read_text(encoding="utf-8")) is not None
        return False
    file = read_leniently(path)
    # An earlier release wired this event in Claude Code, but not for commands.
    return any("Bash" in str(file.get(*place[:3], "matcher") or "Bash") for place in our_handlers(file)[_EVENT])


def _is_trusted_by_codex(settings: HostSettings) -> bool:
    folders = (codex.folder(), settings.folder) if settings.for_project else (settings.folder, None)
    with contextlib.suppress(UnusableFile):
        return codex.trust_of_hooks(*folders).get(_EVENT) == "trusted"
    return False
