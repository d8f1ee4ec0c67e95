"""The commands that share memories with a team or with remote agents: `store`, `promote` and `token`."""

import functools
from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.backup import absolute_remote, describe_store, exit_code, print_stores
from lore_client.cli.calls import Reply, call, call_and_exit_if_json, call_with_spinner
from lore_client.cli.edits import print_receipt


def _split_commas(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


_comma_list = functools.partial(click.option, multiple=True, callback=_split_commas)
_namespaces = functools.partial(_comma_list, "--ns", "--namespace", "namespaces", metavar="A,B")

store = click.Group("store", help="Join and leave team stores.")


@output.command("add", store)
@click.argument("name")
@click.argument("url")
@click.option("--read-only", is_flag=True, help="Never push to it.")
@_namespaces(help="The namespaces that it grants, beside public. Writes go to the first. Default: all.")
@click.option(
    "--scope",
    "scopes",
    metavar="SCOPE",
    multiple=True,
    help="Send what is saved in this scope, or under a prefix such as repo::acme, to it. Repeatable.",
)
@click.option(
    "--review/--no-review", default=None, help="For all members: a change waits until one of them approves it."
)
def add(url: str, review: bool | None, **fields: Any) -> int:
    """Join the team store at a git remote, or start one in an empty repository.

    Run it again with the same name and address to change the options.
    """
    fields["review"] = {True: "on", False: "off", None: None}[review]
    reply = call_with_spinner("Fetching", "add_store", url=absolute_remote(url), **fields)
    if not output.printed_json(reply):
        print_stores(reply["stores"])
    return exit_code(reply["stores"])


@output.command("list", store)
def list_stores() -> None:
    """Show the stores that sync."""
    reply = call_and_exit_if_json("stores")
    output.table(("Store", ""), [(item["name"], _describe_with_options(item)) for item in reply["stores"]])


def _describe_with_options(store: Reply) -> str:
    parts = [describe_store(store)]
    if store["namespaces"]:
        parts.append(f"grants {', '.join(store['namespaces'])}")
    if store["scopes"]:
        parts.append(f"takes {', '.join(store['scopes'])}")
    if store["review"]:
        parts.append("asks for review")
    return "; ".join(parts)


@output.command("remove", store)
@click.argument("name")
@click.option("--force", is_flag=True, help="Even if it has changes that were never pushed.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def remove(name: str, force: bool, yes: bool) -> None:
    """Leave a team store. What you promoted becomes your own again, and the store's remote stays as it is."""
    if force:
        output.confirm(f"Delete this device's copy of {name}, with whatever was never pushed?", yes=yes, default=False)
    reply = call_and_exit_if_json("remove_store", name=name, force=force)
    output.say(f"Removed {name}.")
    if reply["taken_back"]:
        output.say(
            f"What you had promoted is your own again: {output.counted(reply['taken_back'], 'memory', 'memories')}."
        )


@output.command("promote")
@click.argument("ids", metavar="[ADDRESS]...", nargs=-1, shell_complete=options.complete_address)
@click.option("--to", metavar="STORE", help="A team store, or repo. Default: the only team store that takes writes.")
@options.namespace_option("In the team store. Default: the first that it grants.")
@click.option("--handoff", is_flag=True, help="Give the team the hand-off of your last session on this branch.")
def promote(**fields: Any) -> int:
    """Hand memories over to a team store, or publish them in this repository's own files.

    In a team store a memory has one current text, which any member can correct. Your earlier revisions and your pin
    stay with you.

    `--to repo` creates .lore/ if needed. From then on, what is saved for the repository is also written there.
    """
    reply = call("promote", **fields)
    if not output.printed_json(reply):
        if reply["folder"]:
            output.say(f"This repository's memories are in {reply['folder']}.")
        output.say_each(reply["notices"])
        for receipt in reply["memories"]:
            print_receipt(receipt)
    for address, reason in reply["failed"].items():
        output.note(f"Error: {address} was not promoted. {reason}", "red")
    return 1 if reply["failed"] else 0


token = click.Group("token", help="Let agents that cannot run a daemon call this one over HTTP.")


@output.command("create", token)
@click.argument("name")
@click.option("--access", type=click.Choice(("read-only", "write-only", "read-write")), help="Default: read-only.")
@_namespaces(help="The namespaces that it holds, beside public. It writes to the first.")
@_comma_list("--store", "stores", metavar="NAME", help="A team store that it reaches.")
def create(**fields: Any) -> None:
    """Make a token and print it. It is not shown again."""
    reply = call_and_exit_if_json("create_token", **fields)
    output.say(reply["secret"])
    if not fields["namespaces"]:
        output.note("It holds only the namespace public. Your own memories are in `me`: see --ns.")
    _note_listener(reply)


@output.command("list", token)
def list_tokens() -> None:
    """Show the tokens."""
    reply = call_and_exit_if_json("tokens")
    rows = [
        (item["name"], item["access"], output.local_time(item["created"]), ",".join(item["namespaces"]))
        for item in reply["tokens"]
    ]
    output.table(("Name", "Access", "Created", "Namespaces"), rows)
    _note_listener(reply)


@output.command("revoke", token)
@click.argument("name")
def revoke(name: str) -> None:
    """End a token at once."""
    output.print_result(call("revoke_token", name=name), f"Revoked {name}.")


def _note_listener(reply: Reply) -> None:
    off = "The listener is off. To start it: lorectl config set listener.port 8377"
    output.note(f"The listener is at {reply['url']}." if reply["url"] else off)
