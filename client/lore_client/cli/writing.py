"""`write`, `edit`, `archive` and `restore`."""

import os
import re
import sys
import tempfile
from typing import Any

import click

from lore_client import launch, transport
from lore_client.cli import fields as options
from lore_client.cli import output
from lore_client.cli.arguments import (
    KINDS,
    TAKES_TEXT,
    addressed,
    complete_address,
    joined,
    read_text,
)
from lore_client.cli.asking import confirm
from lore_client.cli.calls import Failed, Reply, call


@output.command("write", context_settings=TAKES_TEXT)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@options.kind
@options.placing
@options.common
def write(words: tuple[str, ...], **fields: Any) -> None:
    """Save a memory. With - for TEXT, read it from standard input.

    `write SCOPE::KEY TEXT` and `write SCOPE KEY TEXT` work too.
    """
    if not (fields["key"] or fields["scope"]) and (named := addressed(words)) and len(named[2]) == 1:
        fields["scope"], fields["key"], words = named
    save(words, **fields)


def save(words: tuple[str, ...], **fields: Any) -> None:
    text = joined(words)
    if re.fullmatch(r"--?[a-z][\w-]*", text):
        raise click.UsageError(f"No such option: {text}")
    print_receipt(call("remember", text=read_text(text) if text == "-" else text, **fields), met=True)


@output.command("edit")
@click.argument("address", shell_complete=complete_address)
@click.option("--text", help="The whole new text; - for standard input.")
@options.kind
@options.common
def edit(address: str, text: str | None, **fields: Any) -> None:
    """Change a memory. With no option, open its text in your editor."""
    change(address, text, **fields)


def change(address: str, text: str | None, **fields: Any) -> None:
    noted = {name: fields.pop(name) for name in ("reason", "force")}
    if text is None and all(value in (None, False) for value in fields.values()):
        edit_in_editor(address, **noted)
    else:
        print_receipt(call("revise", id=address, text=read_text(text) if text == "-" else text, **fields, **noted))


def edit_in_editor(address: str, **noted: Any) -> None:
    if not sys.stdin.isatty() and not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("There is no terminal for an editor. Give the change as an option, such as --text.")
    memory = call("read", ids=[address])["items"][0]
    descriptor, path = tempfile.mkstemp(".md", "edit-", launch.make_folder(transport.find_home(), "run"))
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(memory["text"] + "\n")
    try:
        click.edit(filename=path)
        receipt = call("revise", id=memory["id"], text=read_text(path), if_revision=memory["revisions"], **noted)
    except (Failed, transport.TransportError, click.ClickException) as error:
        raise Failed(f"{error} Your text is kept in {path}.", getattr(error, "code", "failed")) from None
    os.unlink(path)
    print_receipt(receipt)


@output.command("archive")
@click.argument("addresses", metavar="[ADDRESS]...", nargs=-1, shell_complete=complete_address)
@options.reason
@options.force
@options.filters(*KINDS)
@click.option("--expired", is_flag=True, help="Expired ones instead of live ones.")
@click.option("--unused", is_flag=True, help="Only those that never reached an agent on this device.")
@click.option("--dry-run", is_flag=True, help="With a filter: only say what would be archived.")
@click.option("--yes", is_flag=True, help="With a filter: do not ask.")
def archive(
    addresses: tuple[str, ...], reason: str | None, force: bool, dry_run: bool, yes: bool, **filters: Any
) -> int:
    """Stop recalling memories: those named, or all that pass the filters. They can be restored.

    A filter never takes a pin or an `always` rule.
    """
    if bool(addresses) == any(filters.values()) or (addresses and dry_run):
        raise click.UsageError("Name the memories, or else give filters such as --tag or --until.")
    if addresses:
        return act("archive", addresses, reason=reason, force=force)
    reply = call("archive_all", dry_run=True, **filters)
    if not (dry_run and output.wants_json()):
        for its in reply["memories"]:
            (output.say if dry_run else output.note)(f"{output.short_id(its['id'])} {its['address']}  {its['title']}")
    count = output.counted(reply["total"], "memory", "memories")
    if reply["total"] and not dry_run:
        confirm(f"Archive {count}?", yes=yes, default=False)
        with output.progress("Archiving"):
            reply = call("archive_all", reason=reason, **filters)
    if not output.answered(reply):
        output.say(f"This would archive {count}." if dry_run else f"Archived {reply['archived']:,} of {count}.")
    return _print_failures(reply)


@output.command("restore")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True, shell_complete=complete_address)
@options.reason
@options.force
def restore(addresses: tuple[str, ...], **fields: Any) -> int:
    """Bring back what was archived, closed, replaced or rejected, or has expired."""
    return act("restore", addresses, **fields)


@output.command("mark")
@click.argument("address", shell_complete=complete_address)
@click.argument("verdict", type=click.Choice(("helpful", "wrong"), case_sensitive=False))
@options.reason
def mark(address: str, verdict: str, reason: str | None) -> int:
    """Say that a memory has helped, or is wrong.

    A helpful one ranks higher. One that you mark wrong is no longer shown, and waits in the inbox.
    """
    return act(verdict, (address,), reason=reason)


@output.command("confirm")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True, shell_complete=complete_address)
@options.reason
def confirm_(addresses: tuple[str, ...], reason: str | None) -> int:
    """Say that a memory still holds, for the code as it is now."""
    return act("confirm", addresses, reason=reason)


def act(action: str, addresses: tuple[str, ...], **fields: Any) -> int:
    """Do one thing to several memories. Returns the exit code."""
    print_receipt(reply := call("revise", id=addresses[0], also=addresses[1:], action=action, **fields))
    return _print_failures(reply)


def _print_failures(reply: Reply) -> int:
    for address, why in reply["failed"].items():
        output.note(f"Error: {address}: {why}", "red")
    return int(bool(reply["failed"]))


def print_receipt(receipt: Reply, *, met: bool = False) -> None:
    if output.answered(receipt):
        return
    details = [f"met {receipt['recurrences']} times"] if receipt["recurrences"] > 1 and met else []
    details += [f"expires {output.local_time(receipt['expires'])}"] if receipt["expires"] else []
    line = f"{receipt['outcome'].capitalize()} {output.short_id(receipt['id'])} {receipt['scope']}::{receipt['key']}"
    output.say(line + (f" ({', '.join(details)})" if details else ""))
    for notice in receipt["notices"]:
        output.say(notice, "yellow")
    for other in receipt["also"]:
        print_receipt(other)
