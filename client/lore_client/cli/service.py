"""The `service` commands, which install the daemon with the system's service manager."""

import click

from lore_client import transport
from lore_client.cli import output
from lore_client.cli.calls import Failed, call
from lore_client.cli.daemon import stop_daemon
from lore_client.setup.managers import ServiceManagerError
from lore_client.setup.services import Service, ServiceState

ON_DEMAND = "The daemon is started on demand instead, by the first hook or command."

service = click.Group("service", help="Have the daemon started at login, and restarted if it fails.")


@output.command("install", service)
def install() -> None:
    """Install a systemd user service, a launchd agent or a Windows start-up entry."""
    user_service = Service(transport.find_home())
    try:
        user_service.install(stop_daemon)
    except ServiceManagerError as error:
        raise Failed(f"The service was not installed: {error}. {ON_DEMAND}", "unavailable") from None
    call("status")
    state = user_service.state()
    if fault := find_fault(state):
        raise Failed(f"{fault} See what {state.manager} says of `lored`.", "unavailable")
    _report(state)


@output.command("uninstall", service)
def uninstall() -> None:
    """Remove the service. The daemon is then started on demand, and `init` leaves it so."""
    user_service = Service(transport.find_home())
    user_service.uninstall(for_good=True)
    _report(user_service.state())


@output.command("status", service)
def status() -> int:
    """Show whether the service is installed. Fails if it is not, or needs installing again."""
    state = Service(transport.find_home()).state()
    _report(state)
    return 0 if state.enabled and state.current else 1


def find_fault(state: ServiceState) -> str | None:
    if not state.installed:
        return None
    if state.unavailable:
        return f"The service is installed, but {state.unavailable}."
    if not state.current:
        return "The service's files are not those of this installation."
    return None if state.enabled else f"The service is not enabled in {state.manager}."


def describe_service(state: ServiceState) -> str:
    if state.installed:
        return f"The service is installed with {state.manager}: {', '.join(state.files)}"
    reason = f", and {state.unavailable}" if state.unavailable else ""
    return f"No service is installed{reason}. {ON_DEMAND}"


def _report(state: ServiceState) -> None:
    if not output.printed_json(state._asdict()):
        fault = find_fault(state)
        output.say(f"{fault} Run `lorectl service install`." if fault else describe_service(state))
