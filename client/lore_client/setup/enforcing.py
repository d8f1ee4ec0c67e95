"""Checking which hosts can enforce the user's guards."""

from collections.abc import Iterator
from pathlib import Path

from lore_client.setup.host_wiring import DoctorCheck
from lore_client.setup.hosts import HOSTS
from lore_client.setup.plans import WiringPlanner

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
        if fault := HOSTS[host].why_calls_pass([settings for settings in wirings if settings.host == host], project):
            cause, remedy = fault
            yield DoctorCheck("guards", "warning", f"{HOSTS[host].title} cannot enforce {names}: {cause}.", remedy)
        else:
            enforcing.append(HOSTS[host].title)
    if enforcing:
        yield DoctorCheck("guards", "ok", f"The rules that stop calls here are enforced in {', '.join(enforcing)}.")
