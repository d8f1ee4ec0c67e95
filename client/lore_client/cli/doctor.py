"""The `doctor` command, which checks an installation."""

from collections.abc import Iterator

import click

from lore_client import __version__, transport
from lore_client.cli import output
from lore_client.cli.calls import Failed, call
from lore_client.cli.service import describe_service, find_fault
from lore_client.setup.checkup import check_hosts
from lore_client.setup.enforcing import check_guards
from lore_client.setup.host_wiring import DoctorCheck
from lore_client.setup.plans import current_repository
from lore_client.setup.recorded_hosts import history_folder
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
        checks = [*_check_daemon(home), *check_hosts(home, current_repository(), deep=deep)]
    failures = sum(check.verdict == "failure" for check in checks)
    if not output.printed_json({"ok": not failures, "checks": [check._asdict() for check in checks]}):
        for subject, verdict, finding, remedy in checks:
            remedy_line = f"\n{'':18} {remedy}" if remedy else ""
            output.say(f"{verdict:8} {subject:9} {finding}{remedy_line}", _STYLES[verdict])
        output.say(f"\n{output.counted(failures, 'failure')}." if failures else "\nNo failures.")
    return 1 if failures else 0


def _check_daemon(home: str) -> Iterator[DoctorCheck]:
    try:
        status = call("status")
        diagnosis = call("diagnose")
    except (Failed, transport.TransportError) as error:
        yield DoctorCheck("daemon", "failure", str(error), "Run `lored` in a terminal, or see `lorectl logs`.")
        yield _check_service(home, None)
        return
    if status["version"] == __version__:
        yield DoctorCheck("daemon", "ok", f"Lore {__version__} answers as process {status['pid']}, for {home}.")
    else:
        finding = f"The daemon is Lore {status['version']}, and this is Lore {__version__}."
        yield DoctorCheck("daemon", "warning", finding, "Keep one installation, and run its `lorectl init`.")
    yield _check_service(home, status["service"])
    yield from (DoctorCheck(**check) for check in diagnosis["checks"])
    if guards := diagnosis.get("guards"):
        yield from check_guards(guards, home, current_repository())
    for host, folder in (status["sessions"] or {}).get("watching", {}).items():
        here = history_folder(host)
        if folder != str(here) and here.exists():
            finding = f"The daemon watches {folder}, and in this terminal {host} uses {here}."
            yield DoctorCheck("sessions", "warning", finding, f"Run `lorectl init --host {host}`.")


def _check_service(home: str, daemon_is_service: bool | None) -> DoctorCheck:
    service = Service(home)
    state = service.state()
    if fault := find_fault(state):
        remedy = "Run `lorectl service install`, or `lorectl service uninstall`."
        return DoctorCheck("service", "failure", fault, remedy)
    if state.installed and service.supervises and daemon_is_service is False:
        finding = "The daemon that is running is not the service's."
        return DoctorCheck("service", "warning", finding, "Run `lorectl stop`, then `lorectl start`.")
    return DoctorCheck("service", "ok", describe_service(state))
