"""`init` and `uninstall`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

import click

from lore_client import transport
from lore_client.cli import output
from lore_client.cli.arguments import together
from lore_client.cli.calls import Failed, call
from lore_client.cli.daemon import stop_daemon
from lore_client.setup.edits import Unusable
from lore_client.setup.hosts import HOSTS, codex
from lore_client.setup.plans import Plans
from lore_client.setup.wishes import Hooks, Wish

_RECORDED = (
    "Lore records, on this machine only: the memories that you and your agents save, and which of them each session "
    "was shown. It keeps no prompt and no output of a tool."
)
_APPROVAL = "Let your agents use Lore's tools (they read and write only Lore's memories) without asking each time?"

_shared = together(
    click.option("--yes", is_flag=True, help="Do not ask; take the suggested answers."),
    click.option("--host", "hosts", type=click.Choice(list(HOSTS)), multiple=True, help="Only this host. Repeatable."),
    click.option("--project", is_flag=True, help="In this repository's shared settings, not in your own."),
    click.option("--dry-run", is_flag=True, help="Only show what would change."),
)


@output.command("init")
@_shared
@click.option(
    "--hooks",
    type=click.Choice(("all", "read-only", "none")),
    help="read-only never asks an agent to save a lesson. Default: as before, else all.",
)
@click.option("--approve/--no-approve", default=None, help="Let agents use Lore's tools without asking you each time.")
@click.option(
    "--no-service", is_flag=True, help="Leave the daemon to be started on demand, which is the only way so far."
)
def init(
    yes: bool,
    hosts: tuple[str, ...],
    project: bool,
    dry_run: bool,
    hooks: Hooks | None,
    approve: bool | None,
    no_service: bool,
) -> None:
    """Wire Lore into the installed agent hosts, and start the daemon.

    It adds Lore's hooks, MCP server and skills, and leaves the rest of their settings as they are. Running it again
    is safe, and brings back nothing that you declined or removed.
    """
    home = transport.find_home()
    plans = Plans(home, _repository() if project else None)
    found = plans.installed_hosts()
    names = list(dict.fromkeys(hosts or [*found, *(wish.host for wish in plans.wired())] or ["claude"]))
    new = any(plans.earlier_approval(name) is None for name in names)
    if approve is None and new and not (yes or dry_run or project) and _can_ask():
        approve = click.confirm(_APPROVAL, default=True, err=True)
    wishes = [plans.wish(name, hooks, approve) for name in names]
    changes = _confirm(plans, wishes, yes=yes, dry_run=dry_run, notice=_RECORDED)
    # Started first, so that settings never point at a daemon that cannot run.
    status = None if dry_run else call("status")
    if not dry_run:
        _carry_out(plans, wishes)
    notes = [
        f"{HOSTS[name].TITLE} was not found. Its wiring takes effect once it is installed."
        for name in names
        if name not in found
    ]
    if any(change["file"].endswith("hooks.json") for change in changes) and "codex" in names:
        notes.append(codex.HOW_TO_TRUST)
    if "cursor" in names and changes:
        notes.append("Cursor asks before it first runs one of Lore's tools. Add them to its allowlist there.")
    if not shutil.which("lore-hook"):
        folder = shlex.quote(os.path.dirname(os.path.abspath(sys.argv[0])))
        purpose = "A project's wiring needs Lore on your PATH" if project else "To call lorectl by name"
        notes.append(f'{purpose}: export PATH="$PATH":{folder}')
    reply = {"hosts": names, "changes": changes, "dry_run": dry_run, "notes": notes, "status": status}
    if output.answered(reply) or dry_run:
        return
    output.say(
        f"Lore is wired into {_titles(names)}{'' if changes else ' already'}. Its memories are in {home}.", "green"
    )
    output.say('New sessions will use it. Try: lorectl write "Run the tests with make check"')
    for note in notes:
        output.say(note, "yellow")


@output.command("uninstall")
@_shared
def uninstall(yes: bool, hosts: tuple[str, ...], project: bool, dry_run: bool) -> None:
    """Take out what init added, and stop the daemon. Memories are kept."""
    home = transport.find_home()
    plans = Plans(home, _repository() if project else None)
    wishes = plans.removals(list(hosts or HOSTS))
    changes = _confirm(plans, wishes, yes=yes, dry_run=dry_run)
    if not dry_run:
        _carry_out(plans, wishes)
        if not (hosts or project):
            stop_daemon()
    if not output.answered({"changes": changes, "dry_run": dry_run, "home": home}) and not dry_run:
        output.say(f"{'Lore is unwired' if changes else 'Nothing was wired'}. Your memories stay in {home}.")


def _confirm(plans: Plans, wishes: list[Wish], *, yes: bool, dry_run: bool, notice: str = "") -> list[dict[str, Any]]:
    """Show what would change, and get leave to do it."""
    try:
        plan = plans.wiring.preview(plans.edits(wishes))
    except Unusable as error:
        raise Failed(str(error), "invalid") from None
    lines = [f"{path}: {'; '.join(changes)}" for path, changes in plan.items()] + [notice] * bool(plan and notice)
    for line in lines if not output.wants_json() or _can_ask() else ():
        (output.note if output.wants_json() else output.say)(line)
    if plan and not (yes or dry_run):
        if not _can_ask():
            raise click.UsageError("There is no terminal to ask in. Add --yes to make these changes.")
        click.confirm("Make these changes?", default=True, abort=True, err=True)
    if dry_run and not plan and not output.wants_json():
        output.say("Nothing would change.")
    return [{"file": str(path), "changes": changes} for path, changes in plan.items()]


def _carry_out(plans: Plans, wishes: list[Wish]) -> None:
    try:
        plans.carry_out(wishes)
    except Unusable as error:
        raise Failed(str(error), "invalid") from None


def _repository() -> Path:
    here = Path.cwd().resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    if root is None or root == Path.home().resolve():
        raise Failed("--project is for a repository's settings. Run it inside one.", "invalid")
    return root


def _titles(names: list[str]) -> str:
    *others, last = (HOSTS[name].TITLE for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
