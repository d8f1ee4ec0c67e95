"""`purge`."""

import os
from typing import Any

import click

from lore_client.cli import output
from lore_client.cli.arguments import complete_address, scope_option
from lore_client.cli.asking import confirm
from lore_client.cli.backup import exit_code, print_stores
from lore_client.cli.calls import Reply, call


@output.command("purge")
@click.argument("ids", metavar="[ADDRESS]...", nargs=-1, shell_complete=complete_address)
@click.option("--session", "sessions", metavar="ID", multiple=True, help="A session, by its host's id. Repeatable.")
@click.option("--document", "documents", metavar="PATH", multiple=True, help="A document, or a folder. Repeatable.")
@scope_option("All that is in this scope. A repository takes its branches along.")
@click.option("--store", metavar="NAME", help="Only in this store. A team's part of a scope goes only if it is named.")
@click.option("--archived", "status", flag_value="archived", default=None, help="All your own archived memories.")
@click.option("--expired", "status", flag_value="expired", default=None, help="All your own expired memories.")
@click.option("--days", type=click.FloatRange(0), metavar="N", help="With those two: only if unchanged for N days.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def purge(
    documents: tuple[str, ...], status: str | None, days: float | None, dry_run: bool, yes: bool, **fields: Any
) -> int:
    """Remove something for good, with all that was derived from it, here, on the remote and on other devices.

    It cannot be undone; `archive` can. The id of a passage names its whole session or document.
    """
    fields["documents"] = [os.path.abspath(path) for path in documents]
    if any(fields.values()) if status else days or not any(its for name, its in fields.items() if name != "store"):
        raise click.UsageError(
            "Name a memory, or give --session, --document or --scope; or else --archived or --expired."
        )
    operation, fields = ("purge_retired", {"status": status, "days": days}) if status else ("purge", fields)
    with output.progress("Looking"):
        plan = call(operation, dry_run=True, **fields)
    if (dry_run or not _totals(plan)) and output.answered(plan):
        return 0
    if status and not _totals(plan):
        output.say("Nothing is there to purge.")
        return 0
    say = output.note if output.wants_json() else output.say
    for line in [f"This purges {_totals(plan)}:", *(f"  {its}" for its in plan["named"]), *plan["notices"]]:
        say(line)
    if dry_run:
        return 0
    confirm("Purge? This cannot be undone.", yes=yes, default=False)
    with output.progress("Purging"):
        reply = call(operation, **fields)
    if not output.answered(reply):
        output.say(f"Purged {_totals(reply)}.")
        print_stores([its for its in reply["stores"] if its["url"] or its["failure"]])
    if any(its["url"] and its["state"] != "synced" for its in reply["stores"]):
        output.note("The remote still has it, until the next sync that succeeds.", "yellow")
    return exit_code(reply["stores"]) or int(any(its["unerased"] for its in reply["stores"]))


def _totals(reply: Reply) -> str:
    nouns = ("record", "session", "document", "file")
    return ", ".join(output.counted(reply[f"{noun}s"], noun) for noun in nouns if reply[f"{noun}s"])
