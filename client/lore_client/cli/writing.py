"""`write`, `edit`, `archive` and `restore`."""

import os
import re
import sys
import tempfile
from typing import Any

import click

from lore_client import launch, transport
from lore_client.cli import output
from lore_client.cli.arguments import (
    KINDS,
    TAKES_TEXT,
    complete_address,
    joined,
    listed,
    read_text,
    scope_option,
    together,
)
from lore_client.cli.calls import Failed, Reply, call

_fields = together(
    click.option("--title", help="One line. Default: from the text."),
    click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), metavar="KIND", help=", ".join(KINDS) + "."),
    click.option(
        "--tag", "tags", multiple=True, callback=listed, help="Repeatable. Replaces the tags; '' clears them."
    ),
    click.option(
        "--path", "paths", multiple=True, callback=listed, metavar="GLOB", help="Repeatable. Limits it to these."
    ),
    click.option(
        "--ttl-days", type=click.FloatRange(0, 36_500, min_open=True), metavar="DAYS", help="Expire after this."
    ),
    click.option("--clear-ttl", is_flag=True, help="Never expire."),
)
_reason = click.option("--reason", help="Why, for the memory's history.")


@output.command("write", context_settings=TAKES_TEXT)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--key", help="A stable name. Writing it again revises that memory. Default: from the text.")
@scope_option("repo, branch, project, global, or a scope in full. Default: this repository, else this project.")
@_fields
@click.option("--namespace", help="Which agents may see it. Default: me.")
@click.option("--store", metavar="NAME", help="personal, device or a team store. Default: as the scope is routed.")
def write(words: tuple[str, ...], **fields: Any) -> None:
    """Save a memory. With - for TEXT, read it from standard input."""
    text = joined(words)
    if re.fullmatch(r"--?[a-z][\w-]*", text):
        raise click.UsageError(f"No such option: {text}")
    print_receipt(call("remember", text=read_text(text) if text == "-" else text, **fields), met=True)


@output.command("edit")
@click.argument("address", shell_complete=complete_address)
@click.option("--text", help="The whole new text; - for standard input.")
@_fields
def edit(address: str, text: str | None, **fields: Any) -> None:
    """Change a memory. With no option, open its text in your editor."""
    if text is None and all(value in (None, False) for value in fields.values()):
        _edit_in_editor(address)
    else:
        print_receipt(call("revise", id=address, text=read_text(text) if text == "-" else text, **fields))


def _edit_in_editor(address: str) -> None:
    if not sys.stdin.isatty() and not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("There is no terminal for an editor. Give the change as an option, such as --text.")
    memory = call("read", ids=[address])["items"][0]
    descriptor, path = tempfile.mkstemp(".md", "edit-", launch.make_folder(transport.find_home(), "run"))
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(memory["text"] + "\n")
    try:
        click.edit(filename=path)
        receipt = call("revise", id=memory["id"], text=read_text(path), if_revision=memory["revisions"])
    except (Failed, transport.TransportError, click.ClickException) as error:
        raise Failed(f"{error} Your text is kept in {path}.", getattr(error, "code", "failed")) from None
    os.unlink(path)
    print_receipt(receipt)


@output.command("archive")
@click.argument("address", shell_complete=complete_address)
@_reason
def archive(address: str, reason: str | None) -> None:
    """Stop recalling a memory. It can be restored."""
    print_receipt(call("revise", id=address, action="archive", reason=reason))


@output.command("restore")
@click.argument("address", shell_complete=complete_address)
@_reason
def restore(address: str, reason: str | None) -> None:
    """Bring back an archived or expired memory."""
    print_receipt(call("revise", id=address, action="restore", reason=reason))


def print_receipt(receipt: Reply, *, met: bool = False) -> None:
    if output.answered(receipt):
        return
    details = [f"met {receipt['recurrences']} times"] if receipt["recurrences"] > 1 and met else []
    details += [f"expires {output.local_time(receipt['expires'])}"] if receipt["expires"] else []
    line = f"{receipt['outcome'].capitalize()} {output.short_id(receipt['id'])} {receipt['scope']}::{receipt['key']}"
    output.say(line + (f" ({', '.join(details)})" if details else ""))
    for notice in receipt["notices"]:
        output.say(notice, "yellow")
