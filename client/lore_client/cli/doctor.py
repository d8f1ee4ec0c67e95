"""`doctor`."""

from collections.abc import Iterator

import click

from lore_client import __version__, transport
from lore_client.cli import output, service
from lore_client.cli.calls import Failed, call
from lore_client.setup.checkup import Check, check_hosts
from lore_client.setup.folders import history_folder
from lore_client.setup.plans import repository_here
from lore_client.setup.roundtrip import round_trips
from lore_client.setup.services import Service

_STYLES = {"ok": None, "warning": "yellow", "failure": "red"}


@output.command("doctor")
@click.option("--deep", is_flag=True, help="Also run each installed hook and MCP command, as its host would.")
def doctor(deep: bool) -> int:
    """Check the daemon, the service, each host's wiring, config, stores, sync, scopes and backlog.

    Each fault is named with its remedy. It fails if there is a failure, and not for a warning.
    """
    home = transport.find_home()
    with output.progress("Checking"):
        checks = list(_daemon(home))
        for wish, found in check_hosts(home, repository_here()):
            checks += [*found, *(round_trips(wish) if deep and wish else ())]
    failures = sum(check.verdict == "failure" for check in checks)
    if not output.answered({"ok": not failures, "checks": [check._asdict() for check in checks]}):
        for subject, verdict, finding, remedy in checks:
            output.say(
                f"{verdict:8} {subject:9} {finding}" + (f"\n{'':18} {remedy}" if remedy else ""), _STYLES[verdict]
            )
        output.say(f"\n{output.counted(failures, 'failure')}." if failures else "\nNo failures.")
    return 1 if failures else 0


def _daemon(home: str) -> Iterator[Check]:
    try:
        status, found = call("status"), call("diagnose")["checks"]
    except (Failed, transport.TransportError) as error:
        yield Check("daemon", "failure", str(error), "Run `lored` in a terminal, or see `lorectl logs`.")
        yield _service(home, None)
        return
    if status["version"] == __version__:
        yield Check("daemon", "ok", f"Lore {__version__} answers as process {status['pid']}, for {home}.")
    else:
        finding = f"The daemon is Lore {status['version']}, and this is Lore {__version__}."
        yield Check("daemon", "warning", finding, "Keep one installation, and run its `lorectl init`.")
    yield _service(home, status["service"])
    yield from (Check(**check) for check in found)
    for host, folder in (status["sessions"] or {}).get("watching", {}).items():
        if folder != str(here := history_folder(host)) and here.exists():
            finding = f"The daemon watches {folder}, and in this terminal {host} uses {here}."
            yield Check("sessions", "warning", finding, f"Run `lorectl init --host {host}`.")


def _service(home: str, serving: bool | None) -> Check:
    ours = Service(home)
    state = ours.state()
    if fault := service.fault_in(state):
        return Check("service", "failure", fault, "Run `lorectl service install`, or `lorectl service uninstall`.")
    if state.installed and ours.supervises and serving is False:
        finding = "The daemon that is running is not the service's."
        return Check("service", "warning", finding, "Run `lorectl stop`, then `lorectl start`.")
    return Check("service", "ok", service.describe(state))
