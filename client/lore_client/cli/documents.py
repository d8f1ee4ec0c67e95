"""`watch`, `compile`, `schema`, `profile` and `wiki`."""

import os
import sys
from pathlib import Path
from urllib.parse import quote

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call

_MOST_SHOWN = 20


@click.group("watch", invoke_without_command=True)
@output.json_option
@click.pass_context
def watch(context: click.Context) -> None:
    """Choose folders of documents. They are read in place, and never altered."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@output.command("add", watch)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option(
    "--ns", "--namespace", "namespace", metavar="NAME", help="Which agents may see its documents. Default: me."
)
def add(folder: str, namespace: str | None) -> None:
    """Watch a folder. In a repository it takes that scope and honours .gitignore; elsewhere it is global."""
    with output.progress("Reading"):
        reply = call("watch", add=os.path.abspath(folder), namespace=namespace)
    _print_folders(reply, os.path.realpath(folder))


@output.command("remove", watch)
@click.argument("folder", metavar="DIR", type=click.Path())
def remove(folder: str) -> None:
    """Watch a folder no longer. Its passages and facts go, and its files stay."""
    _print_folders(call("watch", remove=os.path.abspath(folder)))


@output.command("list", watch)
def list_() -> None:
    """Show the folders, and the files that were skipped."""
    _print_folders(call("watch"))


def _print_folders(reply: Reply, only: str | None = None) -> None:
    for its in reply["folders"] if not output.answered(reply) else ():
        if only in (None, its["folder"]):
            counts = f"{output.counted(its['documents'], 'document')}, {output.counted(its['passages'], 'passage')}"
            namespace = f"namespace {its['namespace']}" if its["namespace"] else "a folder for each namespace"
            output.say(f"{its['folder']} ({its['scope']}, {namespace}): {counts if its['exists'] else 'it is gone'}")
            for path, reason in list(its["skipped"].items())[:_MOST_SHOWN]:
                output.say(f"  {os.path.relpath(path, its['folder'])}: {reason}", "yellow")
            if len(its["skipped"]) > _MOST_SHOWN:
                output.say("  --json names more.", "yellow")


@output.command("compile")
@click.option("--dry-run", is_flag=True, help="Only estimate the calls, tokens and cost.")
@click.option("--sessions", is_flag=True, help="Also send the turns of sessions, from every scope.")
@click.option("--retry", is_flag=True, help="Also the passages whose reply was of no use.")
def compile_(dry_run: bool, sessions: bool, retry: bool) -> int:
    """Have the model in `provider.model` extract facts from the passages that it has not seen.

    Once a model is named, the daemon does this for documents by itself. Without one, only the rules apply.
    """
    reply = call("compile", dry_run=True, sessions=sessions, retry=retry)
    with output.progress("Extracting", reply["remaining"]) as advance:
        while reply["remaining"] and reply["model"] and not (dry_run or reply["paused"]):
            step = call("compile", sessions=sessions, retry=retry, skip=len(reply["errors"]) * retry)
            advance(reply["remaining"] - step["remaining"])
            reply = step | {name: reply[name] + step[name] for name in ("extracted", "claims", "errors")}
    if not output.answered(reply):
        _print_compilation(reply, dry_run=dry_run, sessions=sessions)
    return 1 if reply["paused"] or reply["errors"] else 0


def _print_compilation(reply: Reply, *, dry_run: bool, sessions: bool) -> None:
    estimate = reply["estimate"]
    if reply["model"] and not dry_run:
        output.say(
            f"Extracted {output.counted(reply['claims'], 'claim')} "
            f"from {output.counted(reply['extracted'], 'passage')}."
        )
    if reply["remaining"] or dry_run:
        tokens, cost = estimate["input_tokens"] + estimate["output_tokens"], estimate["cost"]
        output.say(
            f"What waits would take {output.counted(estimate['calls'], 'call')} and about {tokens:,} tokens"
            + (f", or {cost:,.2f} at your prices." if cost else ".")
        )
    output.say(
        f"Spent {describe_spend(reply['spend'])}."
        if reply["model"]
        else "No model is named, so only the rules apply. To name one: lorectl config set provider.model PROVIDER/MODEL"
    )
    for error in [*reply["errors"][:_MOST_SHOWN], *filter(None, [reply["paused"]])]:
        output.note(error, "red")
    if failed := max(reply["failed"], len(reply["errors"])):
        again = "lorectl compile --retry" + " --sessions" * sessions
        output.note(f"No usable reply came for {output.counted(failed, 'passage')}. To ask again: {again}", "red")


def describe_spend(spend: Reply) -> str:
    today, total = (f" ({cost:,.2f})" if cost else "" for cost in (spend["cost_today"], spend["cost_total"]))
    tokens = f"{spend['tokens_today']:,} of {spend['daily_tokens']:,} tokens"
    return f"{tokens} today{today}, {spend['tokens_total']:,} in all{total}"


@click.group("schema", invoke_without_command=True)
@output.json_option
@click.pass_context
def schema(context: click.Context) -> None:
    """Show, edit or upgrade the types of entity and relation."""
    if not context.invoked_subcommand:
        context.invoke(show)


@output.command("show", schema)
def show() -> None:
    """List the types in force."""
    reply = call("graph", view="schema")
    if not output.answered(reply):
        nodes, edges = reply["schema"]["node_types"], reply["schema"]["edge_types"]
        output.table(("Type", "Properties"), [(name, ", ".join(its.get("props", ()))) for name, its in nodes.items()])
        ends = {
            name: ("|".join([end] if isinstance(end := its[side], str) else end) for side in ("from", "to"))
            for name, its in edges.items()
        }
        output.table(("Relation", ""), [(name, " -> ".join(its)) for name, its in ends.items()])


@output.command("edit", schema)
def edit() -> int:
    """Open the schema's file in your editor, starting from the stock one. Without a terminal, print its path."""
    _open(call("schema", create=True)["path"])
    reply = call("schema")
    if not output.answered(reply) and reply["problem"]:
        output.note(reply["problem"], "red")
    return 1 if reply["problem"] else 0


@output.command("upgrade", schema)
@click.option("--dry-run", is_flag=True, help="Only show what would be added.")
def upgrade(dry_run: bool) -> None:
    """Add what a newer stock schema has. Your own types stay, and the old file is kept beside the new."""
    reply = call("schema", upgrade=True, dry_run=dry_run)
    if not output.answered(reply):
        verb = "Would add" if dry_run else "Added"
        output.say("\n".join(f"{verb} {name}" for name in reply["added"]) or "The schema is up to date.")


@output.command("profile")
def profile() -> None:
    """Open your own page of role, skills and goals. Without a terminal, print its path."""
    _open((reply := call("profile"))["path"])
    output.answered(reply)


def _open(path: str) -> None:
    if not output.wants_json():
        output.say(path)
        if sys.stdin.isatty() and sys.stdout.isatty():
            click.edit(filename=path)


@output.command("wiki")
@click.option("--open", "open_", is_flag=True, help="Open it in Obsidian, or else as a folder.")
def wiki(open_: bool) -> None:
    """Check the wiki and graph/facts.jsonl, and print the wiki's folder. The daemon keeps both up to date."""
    with output.progress("Writing the wiki"):
        reply = call("wiki")
    if not output.answered(reply):
        output.say(reply["path"])
    if open_:
        # Obsidian opens by address only a folder that it has had as a vault.
        is_vault = Path(reply["path"], ".obsidian").is_dir()
        if click.launch(
            f"obsidian://open?path={quote(os.path.join(reply['path'], 'index.md'), safe='')}"
            if is_vault
            else reply["path"]
        ):
            output.note("It could not be opened from here. Open that folder as a vault in Obsidian or Tolaria.")
