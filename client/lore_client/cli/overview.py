"""The commands that give an overview of scopes: `tree`, `stats` and `scopes`."""

import math

import click

from lore_client.cli import options, output
from lore_client.cli.calls import Reply, call_and_exit_if_json
from lore_client.cli.page import link_option, print_link

# With fewer sessions since a warning began, one session's luck would decide the comparison.
_SESSIONS_TO_COMPARE = 5
_MOST_RULES = 30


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
            line = f"  {output.short_id(memory['id'])}  {memory['key']}{shadow}  {memory['summary']}"
            output.say(line, "dim" if shadow else None)
        if not group["memories"]:
            output.say("  (none)", "dim")


@output.command("stats")
@options.read_scope
def stats(scope: str | None) -> None:
    """Count memories, what agents keep running into, and Lore's tokens."""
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
    # A daemon of an earlier release sends none of these.
    if reply.get("rules"):
        _print_rules(reply["rules"])
    if reply.get("friction"):
        print_friction(reply["friction"])
    if reply.get("tokens") and reply["sessions"]:
        _print_tokens(reply["tokens"], reply["sessions"])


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


def _print_rules(rules: list[Reply]) -> None:
    output.say("\nHow often each rule was sent, broken and enforced on this device", "bold")
    rows = [
        (
            output.short_id(rule["id"]),
            rule["sent"],
            rule["broken"],
            rule["enforced"],
            rule["binding"] or "",
            rule["title"],
        )
        for rule in rules[:_MOST_RULES]
    ]
    output.table(("Id", "Sent", "Broken", "Enforced", "Binding", "Rule"), rows)
    if len(rules) > _MOST_RULES:
        output.note(f"And {len(rules) - _MOST_RULES:,} more, which --json has.")


def print_friction(obstacles: list[Reply]) -> None:
    output.say("\nWhat your agents keep running into", "bold")
    for number, obstacle in enumerate(obstacles, 1):
        memory = f" ({output.short_id(obstacle['memory'])})" if obstacle["memory"] else ""
        where = "on this machine" if obstacle["scope"] == "global" else f"in {obstacle['scope']}"
        output.say(f"{number}. {obstacle['text']}{memory}")
        output.say(f"   {obstacle['failed_calls']:,} failed calls in {obstacle['sessions']:,} sessions, {where}.")
        if obstacle["warning"]:
            output.say(f"   {_effect_of(obstacle['warning'])}")


def _effect_of(warning: Reply) -> str:
    before, since = warning["before"], warning["since"]
    began = f"Lore began to warn on {output.local_time(warning['began'], '%Y-%m-%d')}."
    if not before["sessions"]:
        return f"{began} No session from before then is left to compare with."
    if since["sessions"] < _SESSIONS_TO_COMPARE:
        return (
            f"{began} With {output.counted(since['sessions'], 'session')} since, it is too early to tell if that helps."
        )
    old, new = (period["failed_calls"] / period["sessions"] for period in (before, since))
    sessions = f"{output.counted(before['sessions'], 'session')} before, {since['sessions']:,} since"
    figures = f"from {old:.2f} to {new:.2f} ({sessions})"
    if _could_be_chance(before, since):
        return f"{began} Failed calls per session went {figures}, which could be chance."
    return f"{began} Failed calls per session {'fell' if new < old else 'rose'} {figures}."


def _could_be_chance(before: Reply, since: Reply) -> bool:
    """Whether the failed calls before a warning are within two standard deviations of those sessions' fair share."""
    calls = before["failed_calls"] + since["failed_calls"]
    share = before["sessions"] / (before["sessions"] + since["sessions"])
    return bool(abs(before["failed_calls"] - calls * share) <= 2 * math.sqrt(calls * share * (1 - share)))


def _print_tokens(tokens: Reply, sessions: int) -> None:
    total = tokens["injected"] + tokens["tools"]
    output.say(f"\nLore cost about {total:,} tokens on this device, or {round(total / sessions):,} per session", "bold")
    output.say(f"{tokens['injected']:,} were injected, and {tokens['tools']:,} were tool schemas and instructions.")
    output.say(
        f"This is an estimate, at {tokens['characters_per_token']} characters a token. "
        "It counts each text once a session, and leaves out tool calls.",
        "dim",
    )


def _print_counts(counts: list[Reply]) -> None:
    rows = [(c["scope"], c["count"], c["archived"], c["expired"], "here" if c["applies"] else "") for c in counts]
    output.table(("Scope", "Live", "Archived", "Expired", "Applies"), rows)
