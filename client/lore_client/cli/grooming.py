"""The commands that keep memories tidy: `lint`, `dedupe`, `merge`, `compare` and `key`."""

from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.arguments import join_words
from lore_client.cli.calls import Failed, Reply, call, call_and_exit_if_json, call_with_spinner
from lore_client.cli.edits import apply_action


@output.command("lint")
@options.read_scope
def lint(scope: str | None) -> int:
    """Check memories and the graph. It exits with 1 if it finds something."""
    reply = call_with_spinner("Checking", "lint", scope=scope)
    if not output.printed_json(reply):
        output.memories([(item["id"], item["address"], item["rule"], item["message"]) for item in reply["findings"]])
        output.note(f"{output.counted(reply['total'], 'finding')}." if reply["total"] else "No findings.")
    return 1 if reply["total"] else 0


@output.command("dedupe")
@click.option("--threshold", type=click.FloatRange(0.3, 1), help="The share of their words in common. Default: 0.8.")
@click.option("--merge", is_flag=True, help="Merge each cluster into its first. The others are archived.")
@click.option("--yes", is_flag=True, help="With --merge: do not ask.")
@options.read_scope
@options.limit
def dedupe(merge: bool, yes: bool, **fields: Any) -> int:
    """Show clusters of near-duplicates. It goes by words, so it misses paraphrases."""
    reply = call_with_spinner("Comparing", "dedupe", **fields)
    if not output.wants_json():
        for cluster in reply["clusters"]:
            _print_cluster(cluster["members"], *cluster["similarity"])
    more = reply["total"] - len(reply["clusters"])
    not_shown = f", of which {more:,} are not shown" if more else ""
    output.note(f"{output.counted(reply['total'], 'cluster')}{not_shown}.")
    reply["merged"] = []
    exit_code = 0
    if merge and reply["clusters"]:
        output.confirm("Merge each into its first?", yes=yes, default=False)
        for cluster in reply["clusters"]:
            first, *duplicates = (member["id"] for member in cluster["members"])
            for id_ in duplicates:
                try:
                    if call("revise", id=id_, action="merge", other=first)["outcome"] == "merged":
                        reply["merged"].append(id_)
                except Failed as error:
                    output.note(f"Error: {output.short_id(id_)}: {error}", "red")
                    exit_code = 1
    if not output.printed_json(reply) and merge:
        output.say(f"Merged {output.counted(len(reply['merged']), 'memory', 'memories')}.")
    return exit_code


def _print_cluster(members: list[Reply], lowest: float, highest: float) -> None:
    similarity = f"{lowest:g} to {highest:g}" if highest > lowest else f"{lowest:g}"
    output.say(f"{len(members)} memories, {similarity} alike", "bold")
    output.memories([(item["id"], item["address"], f"met {item['recurrences']}×", item["summary"]) for item in members])


@output.command("merge")
@options.addresses
@click.option("--into", "other", metavar="ADDRESS", required=True, help="The one that stays.")
@options.reason_and_force
def merge_(**fields: Any) -> int:
    """Archive duplicates, and give their tags and counts to the one that stays."""
    return apply_action("merge", **fields)


@output.command("compare")
@options.address
@click.argument("other", shell_complete=options.complete_address)
@click.argument("verdict", type=click.Choice(("duplicate", "contradicts", "compatible", "related"), False))
@options.reason_and_force
def compare(address: str, **fields: Any) -> int:
    """Record a verdict on a pair. A duplicate or a contradiction then waits in the inbox, and the others never do."""
    return apply_action("compare", (address,), **fields)


@output.command("key", context_settings=options.TAKES_TEXT)
@options.text
@options.kind
def key_(words: tuple[str, ...], kind: str | None) -> None:
    """Suggest a key: that of a memory on the same subject, or else a new one."""
    reply = call_and_exit_if_json("suggest_key", text=join_words(words), kind=kind)
    output.say(reply["key"])
    if reply["existing"]:
        output.note(f"Writing it revises {output.short_id(reply['existing'])}.")
