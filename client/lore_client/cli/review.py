"""The commands that keep memories tidy: `review`, `lint`, `dedupe`, `merge`, `compare` and `key`."""

from collections.abc import Iterable
from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.arguments import join_words
from lore_client.cli.calls import Failed, Reply, call, call_and_exit_if_json, call_with_spinner
from lore_client.cli.edits import apply_action, edit_in_editor

_KEYS = "[a]pprove, [r]eject, [e]dit, [s]kip, [q]uit"
_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@output.runnable_group("review")
def review(context: click.Context) -> None:
    """Go through the inbox: proposals, conflicts, contradictions, overdue reviews and findings.

    In a terminal it asks about one after another. Otherwise it lists them.
    """
    if context.invoked_subcommand:
        return
    if output.can_ask() and not output.wants_json():
        _review_interactively()
    else:
        context.invoke(list_)


def _review_interactively() -> None:
    """Ask about each item of the inbox. The inbox is read again after an edit or a failure, as items may change."""
    seen: set[str] = set()
    while items := [item for item in call("review", limit=len(seen) + 50)["items"] if item["id"] not in seen]:
        for item in items:
            key = _ask_about(item)
            if key == "q":
                return
            try:
                if key == "e":
                    edit_in_editor(item["memory"])
                    break
                seen.add(item["id"])
                if key != "s":
                    _ask_why_and_decide(item, "approve" if key == "a" else "reject")
            except Failed as error:
                output.note(f"Error: {error}", "red")
                break
    output.note("That was the last." if seen else "The inbox is empty.")


def _ask_about(item: Reply) -> str:
    """Show an inbox item, and return the key that the user presses. Editing is offered only for a memory."""
    output.say(f"\n{item['kind'].capitalize()}  {item['source']}", "bold")
    output.say(item["text"])
    for reason in item["reasons"]:
        output.say(f"  {reason}", "dim")
    output.note(f"{_KEYS if item['memory'] else _KEYS.replace(' [e]dit,', '')}?", "cyan")
    valid_keys = "aresq" if item["memory"] else "arsq"
    while (key := click.getchar().lower()[:1] or "q") not in valid_keys:
        continue
    return key


def _ask_why_and_decide(item: Reply, verdict: str) -> None:
    def ask(question: str) -> str | None:
        return click.prompt(question, default="", show_default=False, err=True).strip() or None

    review_by = None
    if item["kind"] == "overdue" and verdict == "approve":
        review_by = ask("Next review (such as 90d; Enter for none)")
    _decide(verdict, [item["id"]], review_by=review_by, reason=ask("Why (Enter to leave out)"))


@output.command("list", review)
@options.limit
def list_(limit: int | None) -> None:
    """Show what waits."""
    reply = call_and_exit_if_json("review", limit=limit)
    rows = [
        (item["id"][:10], item["kind"], f"{item['text']}  [{item['source']}]  {' '.join(item['reasons'])}")
        for item in reply["items"]
    ]
    output.table(("Id", "Kind", ""), rows)
    more = " There is more." if reply["cut"] else ""
    output.note(f"Use `review approve ID` or `review reject ID`.{more}" if rows else "The inbox is empty.")


@output.command("approve", review)
@_ids
@options.reason
@options.review_by
def approve(**fields: Any) -> None:
    """Accept a proposal, or keep an item as it is shown. Each item says what that means for it."""
    _decide("approve", **fields)


@output.command("reject", review)
@_ids
@options.reason
def reject(**fields: Any) -> None:
    """Turn down a proposal, take the other side of a conflict, or retire what is shown."""
    _decide("reject", **fields)


def _decide(verdict: str, ids: Iterable[str], **fields: Any) -> None:
    for id_ in ids:
        reply = call("decide", id=id_, verdict=verdict, **fields)
        if not output.printed_json(reply):
            output.say(f"{'Approved' if reply['verdict'] == 'approve' else 'Rejected'}: {reply['text']}")
            output.say_each(reply["notices"], "yellow")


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
