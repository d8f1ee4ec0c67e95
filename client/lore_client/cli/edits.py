"""The commands that change memories: `write`, `edit`, `archive`, `restore`, `mark` and `confirm`."""

import os
import re
import sys
import tempfile
from typing import Any

import click

from lore_client import launch, transport
from lore_client.cli import options, output
from lore_client.cli.arguments import join_words, read_text, split_address
from lore_client.cli.calls import Failed, Reply, call, call_with_spinner
from lore_client.cli.wording import for_command_line


@output.command("write", context_settings=options.TAKES_TEXT)
@options.text
@options.kind
@options.key_and_destination
@options.memory_fields
def write(words: tuple[str, ...], **fields: Any) -> None:
    """Save a memory. With - for TEXT, read it from standard input.

    `write SCOPE::KEY TEXT` and `write SCOPE KEY TEXT` work too.
    """
    if not (fields["key"] or fields["scope"]) and (parts := split_address(words)):
        fields["scope"], fields["key"], text = parts
        words = (text,)
    save(words, **fields)


def save(words: tuple[str, ...], **fields: Any) -> None:
    text = join_words(words)
    if re.fullmatch(r"--?[a-z][\w-]*", text):
        raise click.UsageError(f"No such option: {text}")
    receipt = call("remember", text=read_text(text) if text == "-" else text, **fields)
    print_receipt(receipt, with_recurrences=True)


@output.command("edit")
@options.address
@options.new_text
@options.kind
@options.memory_fields
def edit(address: str, text: str | None, **fields: Any) -> None:
    """Change a memory. With no option, open its text in your editor."""
    changes = [value for name, value in fields.items() if name not in ("reason", "force")]
    if text is None and all(value in (None, False) for value in changes):
        edit_in_editor(address, reason=fields["reason"], force=fields["force"])
    else:
        print_receipt(call("revise", id=address, text=read_text(text) if text == "-" else text, **fields))


def edit_in_editor(address: str, **fields: Any) -> None:
    if not sys.stdin.isatty() and not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("There is no terminal for an editor. Give the change as an option, such as --text.")
    memory = call("read", ids=[address])["items"][0]
    descriptor, path = tempfile.mkstemp(".md", "edit-", launch.make_folder(transport.find_home(), "run"))
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(memory["text"] + "\n")
    try:
        click.edit(filename=path)
        receipt = call("revise", id=memory["id"], text=read_text(path), if_revision=memory["revisions"], **fields)
    except (Failed, transport.TransportError, click.ClickException) as error:
        raise Failed(f"{error} Your text is kept in {path}.", getattr(error, "code", "failed")) from None
    os.unlink(path)
    print_receipt(receipt)


@output.command("archive")
@click.argument("addresses", metavar="[ADDRESS]...", nargs=-1, shell_complete=options.complete_address)
@options.reason_and_force
@options.filters()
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
        return apply_action("archive", addresses, reason=reason, force=force)
    reply = call("archive_all", dry_run=True, **filters)
    if not (dry_run and output.wants_json()):
        print_line = output.say if dry_run else output.note
        for memory in reply["memories"]:
            print_line(f"{output.short_id(memory['id'])} {memory['address']}  {memory['summary']}")
    count = output.counted(reply["total"], "memory", "memories")
    if reply["total"] and not dry_run:
        output.confirm(f"Archive {count}?", yes=yes, default=False)
        reply = call_with_spinner("Archiving", "archive_all", reason=reason, **filters)
    if not reply["total"]:
        output.print_result(reply, "No memory passes these filters, so there is nothing to archive.")
    elif dry_run:
        output.print_result(reply, f"This would archive {count}.")
    else:
        output.print_result(reply, f"Archived {reply['archived']:,} of {count}.")
    return _print_failures(reply)


@output.command("restore")
@options.addresses
@options.reason_and_force
def restore(addresses: tuple[str, ...], **fields: Any) -> int:
    """Bring back what was archived, closed, replaced or rejected, or has expired."""
    return apply_action("restore", addresses, **fields)


@output.command("mark")
@options.address
@click.argument("verdict", type=click.Choice(("helpful", "wrong"), case_sensitive=False))
@options.reason
def mark(address: str, verdict: str, reason: str | None) -> int:
    """Say that a memory has helped, or is wrong.

    A helpful one ranks higher. One that you mark wrong is no longer shown, and waits in the inbox.
    """
    return apply_action(verdict, (address,), reason=reason)


@output.command("confirm")
@options.addresses
@options.reason
def confirm_(addresses: tuple[str, ...], reason: str | None) -> int:
    """Say that a memory still holds, for the code as it is now."""
    return apply_action("confirm", addresses, reason=reason)


def apply_action(action: str, addresses: tuple[str, ...], **fields: Any) -> int:
    """Apply one action of `revise`, such as "archive", to several memories. Returns the exit code."""
    reply = call("revise", id=addresses[0], also=addresses[1:], action=action, **fields)
    print_receipt(reply)
    return _print_failures(reply)


def _print_failures(reply: Reply) -> int:
    for address, why in reply["failed"].items():
        output.note(f"Error: {address}: {for_command_line(why)}", "red")
    return 1 if reply["failed"] else 0


def print_receipt(receipt: Reply, *, with_recurrences: bool = False) -> None:
    if output.printed_json(receipt):
        return
    details = []
    if with_recurrences and receipt["recurrences"] > 1:
        details.append(f"met {receipt['recurrences']} times")
    if receipt["expires"]:
        details.append(f"expires {output.local_time(receipt['expires'])}")
    line = f"{receipt['outcome'].capitalize()} {output.short_id(receipt['id'])} {receipt['scope']}::{receipt['key']}"
    output.say(f"{line} ({', '.join(details)})" if details else line)
    output.say_each(receipt["notices"], "yellow")
    for other in receipt["also"]:
        print_receipt(other)
