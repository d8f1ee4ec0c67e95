"""The `purge` command, which erases data for good."""

import os
from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.backup import print_stores
from lore_client.cli.calls import Reply, call_with_spinner


@output.command("purge")
@click.argument("ids", metavar="[ADDRESS]...", nargs=-1, shell_complete=options.complete_address)
@click.option("--session", "sessions", metavar="ID", multiple=True, help="A session, by its host's id. Repeatable.")
@click.option("--document", "documents", metavar="PATH", multiple=True, help="A document, or a folder. Repeatable.")
@options.scope_option("All that is in this scope. A repository takes its branches along.")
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
    operation, request = _choose_operation(status, days, fields)
    plan = call_with_spinner("Looking", operation, dry_run=True, **request)
    totals = _totals(plan)
    is_empty = not (totals or plan["resumed"])
    if (dry_run or is_empty) and output.printed_json(plan):
        return 0
    if is_empty:
        output.say("Nothing is there to purge.")
        return 0
    print_lines = output.note_each if output.wants_json() else output.say_each
    heading = f"This purges {totals}:" if totals else "This purges nothing new."
    print_lines([heading, *(f"  {name}" for name in plan["named"]), *plan["notices"]])
    if dry_run:
        return 0
    if totals:
        output.confirm("Purge? This cannot be undone.", yes=yes, default=False)
    # Given the plan's digest, the daemon refuses if the targets have changed since. With --yes, it purges them anyway.
    expected = None if yes and totals else plan["digest"]
    return _report(call_with_spinner("Purging", operation, expected=expected, **request))


def _choose_operation(status: str | None, days: float | None, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the operation and its request: a purge goes either by status or by named targets, never by both."""
    has_target = any(value for name, value in fields.items() if name != "store")
    if status and not any(fields.values()):
        return "purge_retired", {"status": status, "days": days}
    if has_target and not status and not days:
        return "purge", fields
    raise click.UsageError("Name a memory, or give --session, --document or --scope; or else --archived or --expired.")


def _report(reply: Reply) -> int:
    """Print the result of a purge. Returns the exit code, which is 1 while any of the purged text remains."""
    stores = reply["stores"]
    remains = bool(reply["unfinished"]) or any(store["failure"] or store["unerased"] for store in stores)
    is_unsent = any(store["url"] and store["state"] != "synced" for store in stores)
    if not output.printed_json(reply):
        totals = _totals(reply)
        if remains or is_unsent:
            output.say(f"The purge of {totals} is not finished." if totals else "The earlier purge is not finished.")
        else:
            output.say(f"Purged {totals}." if totals else "The earlier purge is finished.")
        print_stores([store for store in stores if store["url"] or store["failure"]])
    for failure in reply["unfinished"]:
        output.note(f"Error: {failure}", "red")
    if reply["unfinished"]:
        output.note("Some of the text is still on this device. The daemon keeps trying to remove it.", "yellow")
    if is_unsent:
        output.note("The remote still has it, until the next sync that succeeds.", "yellow")
    return 1 if remains else 0


def _totals(reply: Reply) -> str:
    nouns = ("record", "session", "document", "file")
    return ", ".join(output.counted(reply[f"{noun}s"], noun) for noun in nouns if reply[f"{noun}s"])
