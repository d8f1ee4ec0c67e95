"""The commands that give an overview of scopes: `tree`, `stats` and `scopes`."""

import click

from lore_client.cli import options, output
from lore_client.cli.calls import Reply, call_and_exit_if_json
from lore_client.cli.page import link_option, print_link


@output.command("tree")
@options.read_scope
@link_option
def tree(scope: str | None, link: bool) -> None:
    """Show the scopes that apply here, and which memories shadow which."""
    if link:
        print_link(scope=scope)
        return
    reply = call_and_exit_if_json("tree", scope=scope)
    for group in reply["scopes"]:
        output.say(group["scope"], "bold")
        for memory in group["memories"]:
            shadow = f" (shadowed by {output.short_id(memory['shadowed_by'])})" if memory["shadowed_by"] else ""
            line = f"  {output.short_id(memory['id'])}  {memory['key']}{shadow}  {memory['title']}"
            output.say(line, "dim" if shadow else None)
        if not group["memories"]:
            output.say("  (none)", "dim")


@output.command("stats")
@options.read_scope
def stats(scope: str | None) -> None:
    """Count memories by scope, kind and store, and the fixes that worked."""
    reply = call_and_exit_if_json("stats", scope=scope)
    _print_counts(reply["scopes"])
    output.say(f"\n{output.counted(reply['total'], 'live memory', 'live memories')}")
    if reply["total"]:
        for label, counts in (("By kind", reply["kinds"]), ("By store", reply["stores"])):
            output.say(f"{label}: {output.named_counts(counts)}")
    if reply["sessions"]:
        output.say(
            f"On this device, {output.counted(reply['sessions'], 'session')} had "
            f"{output.counted(reply['injections'], 'injection')} of {reply['injected_characters']:,} characters in all"
        )
    if reply["fixes_offered"] is not None and (reply["sessions"] or "fix" in reply["kinds"]):
        output.say(
            f"Fixes offered: {reply['fixes_offered']:,}. Worked: {reply['fixes_worked']:,}. Failed again: "
            f"{reply['fixes_failed']:,}."
        )


@output.runnable_group("scopes")
@click.option("--contains", metavar="TEXT", help="Only scopes whose name holds TEXT.")
def scopes(context: click.Context, contains: str | None) -> None:
    """List every scope that holds memories; name or join scopes."""
    if context.invoked_subcommand:
        return
    reply = call_and_exit_if_json("scopes", contains=contains)
    _print_counts(reply["scopes"])
    for entry in reply["aliases"]:
        output.note(f"{entry['old']} is now {entry['new']}")
    if not reply["scopes"]:
        output.note("No scope holds a memory yet. Save one with `lorectl write`.")


@output.command("bind", scopes)
@click.argument("name")
def bind(name: str) -> None:
    """Make this folder, and all below it, the project NAME."""
    reply = call_and_exit_if_json("bind", name=name)
    output.say(f"{reply['folder']} belongs to {reply['scope']}")


@output.command("alias", scopes)
@click.argument("old", shell_complete=options.complete_scope)
@click.argument("new", shell_complete=options.complete_scope)
def alias(old: str, new: str) -> None:
    """Read the memories of scope OLD as those of NEW.

    Give the same scope twice to undo its alias.
    """
    reply = call_and_exit_if_json("alias", old=old, new=new)
    output.say(f"{reply['old']} is {'itself again' if reply['old'] == reply['new'] else 'now ' + reply['new']}")


def _print_counts(counts: list[Reply]) -> None:
    rows = [(c["scope"], c["count"], c["archived"], c["expired"], "here" if c["applies"] else "") for c in counts]
    output.table(("Scope", "Live", "Archived", "Expired", "Applies"), rows)
