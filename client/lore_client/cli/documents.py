"""The commands for documents and the facts extracted from them: `watch`, `compile`, `schema`, `profile` and `wiki`."""

import os
import sys
from pathlib import Path
from urllib.parse import quote

import click

from lore_client.cli import options, output
from lore_client.cli.calls import Reply, call, call_and_exit_if_json, call_with_spinner

# How long `watch add` waits for a large folder before it leaves the reading to the daemon.
_ADD_SECONDS = 1

watch = output.group_with_default(
    "watch", "Choose folders or files of documents. They are read in place, and never altered.", default="list"
)


@output.command("add", watch)
@click.argument("folder", metavar="PATH", type=click.Path())
@options.namespace_option("Which agents may see its documents. Default: me.")
def add(folder: str, namespace: str | None) -> None:
    """Watch a folder or a file. In a repository it takes that scope and honours .gitignore; elsewhere it is global.

    A small folder is read before this returns. A large one is read in the background: `lorectl watch list` shows
    how far that is, and `lorectl wait` returns once it is done.
    """
    path = os.path.abspath(folder)
    reply = call_with_spinner("Reading", "watch", add=path, namespace=namespace, wait_seconds=_ADD_SECONDS)
    _print_folders(reply, os.path.realpath(folder))


@output.command("remove", watch)
@click.argument("folder", metavar="PATH", type=click.Path())
def remove(folder: str) -> None:
    """Watch a folder or a file no longer. Its passages and facts go, and its files stay."""
    _print_folders(call_with_spinner("Removing", "watch", remove=os.path.abspath(folder)))


@output.command("list", watch)
def list_() -> None:
    """Show what is watched, how far it has been read, and the files that were skipped or have a fault."""
    _print_folders(call("watch", wait_seconds=0))


def _print_folders(reply: Reply, only: str | None = None) -> None:
    if output.printed_json(reply):
        return
    folders = [folder for folder in reply["folders"] if not only or folder["folder"] == only]
    for folder in folders:
        counts = f"{output.counted(folder['documents'], 'document')}, {output.counted(folder['passages'], 'passage')}"
        if folder["backlog"]:
            counts += f" so far; {output.counted(folder['backlog'], 'file')} still to read"
        state = counts if folder["exists"] else "it is gone"
        namespace = f"namespace {folder['namespace']}" if folder["namespace"] else "a folder for each namespace"
        output.say(f"{folder['folder']} ({folder['scope']}, {namespace}): {state}")
        for path, reason in list(folder["skipped"].items())[: output.MAX_LISTED]:
            name = os.path.basename(path) if path == folder["folder"] else os.path.relpath(path, folder["folder"])
            output.say(f"  {name}: {reason}", "yellow")
        if len(folder["skipped"]) > output.MAX_LISTED:
            output.say("  --json names more.", "yellow")
    if any(folder["backlog"] for folder in folders):
        output.say("The reading goes on. `lorectl watch list` shows how far it is, and `lorectl wait` waits for it.")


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
            step = call("compile", sessions=sessions, retry=retry, skip=len(reply["errors"]) if retry else 0)
            advance(reply["remaining"] - step["remaining"])
            reply = step | {name: reply[name] + step[name] for name in ("extracted", "claims", "errors")}
    if not output.printed_json(reply):
        _print_compilation(reply, dry_run=dry_run, sessions=sessions)
    return 1 if reply["paused"] or reply["errors"] else 0


def _print_compilation(reply: Reply, *, dry_run: bool, sessions: bool) -> None:
    if reply["model"] and not dry_run:
        claims, passages = output.counted(reply["claims"], "claim"), output.counted(reply["extracted"], "passage")
        output.say(f"Extracted {claims} from {passages}.")
    if reply["remaining"] or dry_run:
        estimate = reply["estimate"]
        tokens = estimate["input_tokens"] + estimate["output_tokens"]
        cost = f", or {estimate['cost']:,.2f} at your prices" if estimate["cost"] else ""
        calls = output.counted(estimate["calls"], "call")
        output.say(f"What waits would take {calls} and about {tokens:,} tokens{cost}.")
    output.say(
        f"Spent {describe_spend(reply['spend'])}."
        if reply["model"]
        else "No model is named, so only the rules apply. To name one: lorectl config set provider.model PROVIDER/MODEL"
    )
    output.note_each(reply["errors"][: output.MAX_LISTED], "red")
    if reply["paused"]:
        output.note(reply["paused"], "red")
    if failed := max(reply["failed"], len(reply["errors"])):
        command = "lorectl compile --retry --sessions" if sessions else "lorectl compile --retry"
        output.note(f"No usable reply came for {output.counted(failed, 'passage')}. To ask again: {command}", "red")


def describe_spend(spend: Reply) -> str:
    today, total = (f" ({cost:,.2f})" if cost else "" for cost in (spend["cost_today"], spend["cost_total"]))
    tokens = f"{spend['tokens_today']:,} of {spend['daily_tokens']:,} tokens"
    return f"{tokens} today{today}, {spend['tokens_total']:,} in all{total}"


schema = output.group_with_default("schema", "Show, edit or upgrade the types of entity and relation.", default="show")


@output.command("show", schema)
def show() -> None:
    """List the types in force."""
    reply = call_and_exit_if_json("graph", view="schema")
    nodes, edges = reply["schema"]["node_types"], reply["schema"]["edge_types"]
    output.table(("Type", "Properties"), [(name, ", ".join(node.get("props", ()))) for name, node in nodes.items()])
    rows = [(name, f"{_join_types(edge['from'])} -> {_join_types(edge['to'])}") for name, edge in edges.items()]
    output.table(("Relation", ""), rows)


def _join_types(types: str | list[str]) -> str:
    return types if isinstance(types, str) else "|".join(types)


@output.command("edit", schema)
def edit() -> int:
    """Open the schema's file in your editor, starting from the stock one. Without a terminal, print its path."""
    _print_path_and_edit(call("schema", create=True)["path"])
    reply = call("schema")
    if not output.printed_json(reply) and reply["problem"]:
        output.note(reply["problem"], "red")
    return 1 if reply["problem"] else 0


@output.command("upgrade", schema)
@click.option("--dry-run", is_flag=True, help="Only show what would be added.")
def upgrade(dry_run: bool) -> None:
    """Add what a newer stock schema has. Your own types stay, and the old file is kept beside the new."""
    reply = call_and_exit_if_json("schema", upgrade=True, dry_run=dry_run)
    verb = "Would add" if dry_run else "Added"
    output.say("\n".join(f"{verb} {name}" for name in reply["added"]) or "The schema is up to date.")


@output.command("profile")
def profile() -> None:
    """Open your own page of role, skills and goals. Without a terminal, print its path."""
    _print_path_and_edit(call_and_exit_if_json("profile")["path"])


def _print_path_and_edit(path: str) -> None:
    if not output.wants_json():
        output.say(path)
        if sys.stdin.isatty() and sys.stdout.isatty():
            click.edit(filename=path)


@output.command("wiki")
@click.option("--open", "open_", is_flag=True, help="Open it in Obsidian, or else as a folder.")
def wiki(open_: bool) -> None:
    """Check the wiki and graph/facts.jsonl, and print the wiki's folder. The daemon keeps both up to date."""
    reply = call_with_spinner("Writing the wiki", "wiki")
    output.print_result(reply, reply["path"])
    if open_:
        target = reply["path"]
        # An obsidian:// address works only for a folder that Obsidian has opened as a vault before.
        if Path(target, ".obsidian").is_dir():
            target = f"obsidian://open?path={quote(os.path.join(target, 'index.md'), safe='')}"
        if click.launch(target) != 0:
            output.note("It could not be opened from here. Open that folder as a vault in Obsidian or Tolaria.")
