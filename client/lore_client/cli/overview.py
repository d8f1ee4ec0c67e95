"""`tree`, `stats` and `scopes`."""

import click

from lore_client.cli import output
from lore_client.cli.arguments import complete_scope, reading_scope
from lore_client.cli.browsing import link_option, print_link
from lore_client.cli.calls import Reply, call


@output.command("tree")
@reading_scope
@link_option
def tree(scope: str | None, link: bool) -> None:
    """Show the scopes that apply here, and which memories shadow which."""
    if link:
        print_link(scope=scope)
        return
    reply = call("tree", scope=scope)
    if output.answered(reply):
        return
    for branch in reply["scopes"]:
        output.say(branch["scope"], "bold")
        for leaf in branch["memories"]:
            shadow = leaf["shadowed_by"] and f" (shadowed by {output.short_id(leaf['shadowed_by'])})"
            line = f"  {output.short_id(leaf['id'])}  {leaf['key']}{shadow or ''}  {leaf['title']}"
            output.say(line, "dim" if shadow else None)
        if not branch["memories"]:
            output.say("  (none)", "dim")


@output.command("stats")
@reading_scope
def stats(scope: str | None) -> None:
    """Count memories by scope, kind and store, and the fixes that worked."""
    reply = call("stats", scope=scope)
    if output.answered(reply):
        return
    _print_counts(reply["scopes"])
    output.say(f"\n{output.counted(reply['total'], 'live memory', 'live memories')}")
    for label, by in (("By kind", "kinds"), ("By store", "stores")) if reply["total"] else ():
        output.say(f"{label}: " + ", ".join(f"{name} {count:,}" for name, count in reply[by].items()))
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


@click.group("scopes", invoke_without_command=True)
@click.option("--contains", metavar="TEXT", help="Only scopes whose name holds TEXT.")
@output.json_option
@click.pass_context
def scopes(context: click.Context, contains: str | None) -> None:
    """List every scope that holds memories; name or join scopes."""
    if context.invoked_subcommand:
        return
    reply = call("scopes", contains=contains)
    if output.answered(reply):
        return
    _print_counts(reply["scopes"])
    for moved in reply["aliases"]:
        output.note(f"{moved['old']} is now {moved['new']}")
    if not reply["scopes"]:
        output.note("No scope holds a memory yet. Save one with `lorectl write`.")


@output.command("bind", scopes)
@click.argument("name")
def bind(name: str) -> None:
    """Make this folder, and all below it, the project NAME."""
    reply = call("bind", name=name)
    if not output.answered(reply):
        output.say(f"{reply['folder']} belongs to {reply['scope']}")


@output.command("alias", scopes)
@click.argument("old", shell_complete=complete_scope)
@click.argument("new", shell_complete=complete_scope)
def alias(old: str, new: str) -> None:
    """Read the memories of scope OLD as those of NEW.

    Give the same scope twice to undo its alias.
    """
    reply = call("alias", old=old, new=new)
    if not output.answered(reply):
        output.say(f"{reply['old']} is {'itself again' if reply['old'] == reply['new'] else 'now ' + reply['new']}")


def _print_counts(counts: list[Reply]) -> None:
    rows = [(c["scope"], c["count"], c["archived"], c["expired"], "here" if c["applies"] else "") for c in counts]
    output.table(("Scope", "Live", "Archived", "Expired", "Applies"), rows)
