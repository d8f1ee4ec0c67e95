"""`init` and `uninstall`."""

import os
import shlex
import shutil
import sys

import click

from lore_client import transport
from lore_client.cli import output
from lore_client.cli.calls import Failed, call
from lore_client.cli.daemon import stop_daemon
from lore_client.setup import claude
from lore_client.setup.edits import Edit, Unusable, Wiring

_yes = click.option("--yes", is_flag=True, help="Do not ask; take the suggested answers.")
_dry_run = click.option("--dry-run", is_flag=True, help="Only show what would change.")


@output.command("init")
@_yes
@click.option("--host", type=click.Choice(("claude",)), multiple=True, help="The agent host to wire.")
@click.option("--approve/--no-approve", default=None, help="Let agents use Lore's tools without asking you each time.")
@click.option(
    "--no-service", is_flag=True, help="Leave the daemon to be started on demand, which is the only way so far."
)
@_dry_run
def init(yes: bool, host: tuple[str, ...], approve: bool | None, no_service: bool, dry_run: bool) -> None:
    """Wire Lore into Claude Code, and start the daemon.

    It adds Lore's hooks and MCP server to your settings and leaves the rest of them as they are. Running it again
    is safe.
    """
    home = transport.find_home()
    wiring = Wiring(home)
    suggested = wiring.recalls(claude.APPROVED, True)
    if approve is None and not (yes or dry_run) and _can_ask() and not claude.is_approved():
        question = (
            "Let Claude Code use Lore's tools (they read and write only Lore's memories) without asking each time?"
        )
        approve = click.confirm(question, default=suggested, err=True)
    edits = claude.install(home, approve=suggested if approve is None else approve, revoke=approve is False)
    changes = _confirm(wiring, edits, yes=yes, dry_run=dry_run)
    # Started first, so that settings never point at a daemon that cannot run.
    status = None if dry_run else call("status")
    if not dry_run:
        wiring.remember(claude.APPROVED, suggested if approve is None else approve)
        _apply(wiring, edits)
    if output.answered({"hosts": ["claude"], "changes": changes, "dry_run": dry_run, "status": status}) or dry_run:
        return
    output.say(f"Lore is wired into Claude Code{'' if changes else ' already'}. Its memories are in {home}.", "green")
    output.say('New sessions will use it. Try: lorectl write "Run the tests with make check"')
    if not shutil.which("claude"):
        output.note("The `claude` command is not on your PATH. The wiring takes effect once Claude Code is installed.")
    if not shutil.which("lorectl"):
        output.note(
            f'To call lorectl by name: export PATH="$PATH":{shlex.quote(os.path.dirname(os.path.abspath(sys.argv[0])))}'
        )


@output.command("uninstall")
@_yes
@_dry_run
def uninstall(yes: bool, dry_run: bool) -> None:
    """Take Lore out of Claude Code's settings, and stop the daemon. Memories are kept."""
    home = transport.find_home()
    wiring = Wiring(home)
    edits = claude.uninstall(wiring)
    changes = _confirm(wiring, edits, yes=yes, dry_run=dry_run)
    if not dry_run:
        _apply(wiring, edits)
        stop_daemon()
    if not output.answered({"changes": changes, "dry_run": dry_run, "home": home}) and not dry_run:
        output.say(f"Lore is {'no longer' if changes else 'not'} wired into Claude Code. Your memories stay in {home}.")


def _confirm(wiring: Wiring, edits: list[Edit], *, yes: bool, dry_run: bool) -> list[dict[str, object]]:
    """Show what would change, and get leave to do it."""
    try:
        plan = wiring.preview(edits)
    except Unusable as error:
        raise Failed(str(error), "invalid") from None
    for path, changes in plan.items() if not output.wants_json() or _can_ask() else ():
        (output.note if output.wants_json() else output.say)(f"{path}: {'; '.join(changes)}")
    if plan and not (yes or dry_run):
        if not _can_ask():
            raise click.UsageError("There is no terminal to ask in. Add --yes to make these changes.")
        click.confirm("Make these changes?", default=True, abort=True, err=True)
    if dry_run and not plan and not output.wants_json():
        output.say("Nothing would change.")
    return [{"file": str(path), "changes": changes} for path, changes in plan.items()]


def _apply(wiring: Wiring, edits: list[Edit]) -> None:
    try:
        wiring.apply(edits)
    except Unusable as error:
        raise Failed(str(error), "invalid") from None


def _can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
