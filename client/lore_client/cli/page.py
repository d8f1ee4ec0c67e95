"""The `ui` and `link` commands, which open Lore's web page and print links into it."""

from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.arguments import is_scope, parse_addresses
from lore_client.cli.calls import call

link_option = click.option("--link", is_flag=True, help="Print a link to this in the page, in place of it.")
# The fields that a link can carry.
_LINKABLE = ("id", "query", "scope", "kind", "tags", "store", "since", "until", "status", "archived", "expired", "all")

# Options that change a search's results, but that a link cannot carry because the page has no control for them.
_UNLINKABLE = {
    "literal": "--literal",
    "as_of": "--as-of",
    "about": "--about",
    "stale": "--stale",
    "order": "--least-used",
}


@output.command("ui")
@click.argument("link", required=False)
@click.option("--no-open", is_flag=True, help="Only print the address.")
@click.option("--stop", is_flag=True, help="Stop serving the page.")
def ui(link: str | None, no_open: bool, stop: bool) -> None:
    """Open Lore's page in your browser, or at a LINK from any machine.

    The address lets one browser in, within five minutes. That browser stays in until it closes, or you use --stop.
    """
    reply = call("ui", link=link, stop=stop)
    output.print_result(reply, reply["url"] or "The page is no longer served.")
    if reply["url"] and not no_open:
        import webbrowser

        if not webbrowser.open(reply["url"]):
            output.note("No browser was found. Open that address in one on this machine.")


@output.command("link")
@click.argument("words", metavar="[ADDRESS | SCOPE]", nargs=-1, shell_complete=options.complete_address)
@click.option("--key", help="With a scope: the memory's key.")
@click.option("--q", "--query", "query", metavar="QUERY", help="A search.")
@options.filters("passage", "fact", "episode")
@options.states
def link(words: tuple[str, ...], key: str | None, **fields: Any) -> None:
    """Print a link to a memory, a scope or a search. With no argument, to this repository.

    It holds no secret. A click opens it in a browser that `lorectl ui` has let in, and `lorectl ui LINK` opens it on
    any machine whose Lore holds what it names. From now on the page is served, until `lorectl ui --stop`.
    """
    if len(words) == 1 and is_scope(words[0]) and not key:
        fields["scope"], words = words[0], words[1:]
    addresses = parse_addresses(words, fields["scope"], key)
    if len(addresses) > 1:
        raise click.UsageError("Name one memory or one scope. For a search, use --q.")
    print_link(id=next(iter(addresses), None), **fields)


def print_link(**fields: Any) -> None:
    if unlinkable := [option for name, option in _UNLINKABLE.items() if fields.get(name)]:
        raise click.UsageError(f"A link cannot carry {' or '.join(unlinkable)}, so it would show something else.")
    reply = call("link", **{name: fields.get(name) for name in _LINKABLE})
    output.print_result(reply, reply["url"])
