"""The commands that sync stores with their git remotes: `backup`, `sync` and `diff`."""

import os
from collections.abc import Sequence

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call, call_with_spinner

_store = click.option("--store", metavar="NAME", help="Only this store.")


@output.command("backup")
@click.option("--init", "url", metavar="URL", help="Use this git remote, best a private one, from now on.")
@click.option("--keep", metavar="SCOPE", multiple=True, help="With --init: keep this scope on the device. Repeatable.")
@click.option("--delete", metavar="PATH", help="Delete this folder of a store's documents, on every device.")
@click.option("--yes", is_flag=True, help="With --init or --delete: do not ask.")
@_store
def backup(url: str | None, keep: tuple[str, ...], delete: str | None, yes: bool, store: str | None) -> int:
    """Commit, merge and push now.

    Once it has a remote, the daemon does so by itself. If most of a store's documents disappear at once, it takes them
    for lost and brings them back, so use --delete to delete that many.
    """
    if (keep and not url) or (url and store):
        raise click.UsageError("--keep goes with --init, and --store does not.")
    if delete and (url or store):
        raise click.UsageError("--delete goes with neither --init nor --store.")
    if url:
        reply = connect(url, keep, yes=yes)
    elif delete:
        reply = _delete_documents(os.path.abspath(delete), yes=yes)
    else:
        reply = call_with_spinner("Syncing", "backup", store=store)
    if not output.printed_json(reply):
        print_stores(reply["stores"])
    return exit_code(reply["stores"])


sync = click.Command("sync", params=backup.params, callback=backup.callback, help="Another name for `backup`.")


def absolute_remote(url: str) -> str:
    """If a git remote is a local path, make it absolute, since the daemon has another working directory."""
    is_path = ":" not in url.partition("/")[0] and not url.startswith("-") and url.strip()
    return os.path.abspath(os.path.expanduser(url)) if is_path else url


def connect(url: str, keep: Sequence[str], *, yes: bool) -> Reply:
    """Make `url` the backup's remote and sync with it. The scopes in `keep`, and any the user picks, stay local."""
    url = absolute_remote(url)
    plan = call_with_spinner("Testing the remote", "init_backup", url=url, keep=keep, dry_run=True)
    pushed = [scope for scope in plan["scopes"] if not scope["kept"]]
    local = [scope["scope"] for scope in plan["scopes"] if scope["kept"]]
    picked = []
    if plan["scopes"] or plan["documents"]:
        _print_push_plan(url, pushed, local, plan["documents"])
        if output.can_ask() and not yes:
            picked = _ask_which_to_keep([scope["scope"] for scope in pushed]) if pushed else []
            output.confirm("Go ahead?", yes=False)
    if plan["stores"][0]["url"] and (local or picked):
        output.note(
            "What you keep has been pushed before. It is purged from the backup and from your other devices.", "yellow"
        )
        output.confirm("Keep it on this device alone?", yes=yes, default=False)
    return call_with_spinner("Syncing", "init_backup", url=url, keep=[*keep, *picked])


def _print_push_plan(url: str, pushed: list[Reply], local: list[str], documents: int) -> None:
    output.note(f"This will be pushed to {url}, unencrypted:", "bold")
    for number, scope in enumerate(pushed, 1):
        memories = output.counted(scope["memories"], "memory", "memories")
        output.note(f"{number:4}. {scope['scope']} ({memories})", None)
    if documents:
        output.note(f"      and {output.counted(documents, 'document')} in raw/", None)
    if local:
        output.note(f"These stay on this device: {', '.join(local)}", None)


def _delete_documents(path: str, *, yes: bool) -> Reply:
    plan = call("delete_documents", path=path, dry_run=True)
    documents = output.counted(plan["documents"], "document")
    output.note(f"This deletes {documents}, here and on every other device:", "bold")
    for name in plan["named"]:
        output.note(f"  {name}", None)
    output.note("What was committed stays in git's history. `lorectl purge --document` erases that too.", None)
    output.confirm("Delete?", yes=yes, default=False)
    return call_with_spinner("Syncing", "delete_documents", path=path)


def _ask_which_to_keep(scopes: list[str]) -> list[str]:
    def parse(answer: str) -> list[str]:
        numbers = [click.IntRange(1, len(scopes))(word) for word in answer.replace(",", " ").split()]
        return [scopes[number - 1] for number in numbers]

    question = "Numbers of those to keep on this device (Enter for none)"
    picked: list[str] = click.prompt(question, default="", show_default=False, value_proc=parse, err=True)
    return picked


def describe_store(store: Reply) -> str:
    counts = [f"{output.counted(store[side], 'change')} {side}" for side in ("ahead", "behind") if store[side]]
    state: str = {
        "no remote": "committed here, with no remote (lorectl backup --init URL)",
        "no git": "not committed, since git is not installed",
        "paused": "paused, since the mode is not remote",
    }.get(store["state"]) or store["state"]
    parts = counts if counts and store["state"] in ("ahead", "behind") else [state, *counts]
    read_only = ", read-only" if store["read_only"] else ""
    synced = f", last synced {output.local_time(store['synced'])}" if store["synced"] else ""
    remote = f" ({store['url']}{read_only}{synced})" if store["url"] else ""
    return ", ".join(parts) + remote


def print_stores(stores: list[Reply]) -> None:
    for store in stores:
        output.say(f"{store['name']}: {describe_store(store)}")
        for path, why in store["held_back"].items():
            output.say(f"  Held back: {path}: {why}.", "yellow")
        if store["unerased"]:
            output.say(f"  {store['unerased']}", "yellow")
        if store["failure"]:
            output.note(f"Error: {store['failure']['message']}", "red")


def exit_code(stores: list[Reply]) -> int:
    return 1 if any(store["failure"] for store in stores) else 0


@output.command("diff")
@_store
def diff(store: str | None) -> int:
    """Show what this device and the remotes each have that the other lacks. Nothing is merged or pushed."""
    reply = call_with_spinner("Fetching", "diff", store=store)
    if not output.printed_json(reply):
        for difference in reply["stores"]:
            print_stores([difference["store"]])
            for changes, sign in ((difference["ahead"], ">"), (difference["behind"], "<")):
                if changes:
                    output.say_each(f"  {sign} {name}" for name in changes["memories"] + changes["paths"])
    return exit_code([difference["store"] for difference in reply["stores"]])
