"""`review`, `lint`, `dedupe`, `merge`, `compare` and `key`."""

from typing import Any

import click

from lore_client.cli import fields as options
from lore_client.cli import output
from lore_client.cli.arguments import TAKES_TEXT, complete_address, joined, reading_scope
from lore_client.cli.asking import can_ask, confirm
from lore_client.cli.calls import Failed, Reply, call
from lore_client.cli.kinds import declare
from lore_client.cli.writing import act, edit_in_editor

_KEYS = "[a]pprove, [r]eject, [e]dit, [s]kip, [q]uit"


@click.group("review", invoke_without_command=True)
@output.json_option
@click.pass_context
def review(context: click.Context) -> None:
    """Go through the inbox: proposals, conflicts, contradictions, overdue reviews and findings.

    In a terminal it asks about one after another. Otherwise it lists them.
    """
    if not context.invoked_subcommand:
        _walk() if can_ask() and not output.wants_json() else context.invoke(list_)


def _walk() -> None:
    """The inbox is read again after an edit or a failure, since the item may have changed."""
    passed: set[str] = set()
    while items := [its for its in call("review", limit=len(passed) + 50)["items"] if its["id"] not in passed]:
        for item in items:
            key = _ask_about(item)
            if key == "q":
                return
            try:
                if key == "e":
                    edit_in_editor(item["memory"])
                    break
                passed.add(item["id"])
                if key != "s":
                    _decide(item, "approve" if key == "a" else "reject")
            except Failed as error:
                output.note(f"Error: {error}", "red")
                break
    output.note("That was the last." if passed else "The inbox is empty.")


def _ask_about(item: Reply) -> str:
    output.say(f"\n{item['kind'].capitalize()}  {item['source']}", "bold")
    output.say(item["text"])
    for reason in item["reasons"]:
        output.say(f"  {reason}", "dim")
    output.note(f"{_KEYS if item['memory'] else _KEYS.replace(' [e]dit,', '')}?", "cyan")
    while (key := click.getchar().lower()[:1] or "q") not in ("aresq" if item["memory"] else "arsq"):
        continue
    return key


def _decide(item: Reply, verdict: str) -> None:
    def ask(question: str) -> str | None:
        return click.prompt(question, default="", show_default=False, err=True).strip() or None

    again = (
        ask("Next review (such as 90d; Enter for none)") if (item["kind"], verdict) == ("overdue", "approve") else None
    )
    _print_decided(
        call("decide", id=item["id"], verdict=verdict, review_by=again, reason=ask("Why (Enter to leave out)"))
    )


@output.command("list", review)
@options.limit
def list_(limit: int | None) -> None:
    """Show what waits."""
    reply = call("review", limit=limit)
    if not output.answered(reply):
        rows = [
            (its["id"][:10], its["kind"], f"{its['text']}  [{its['source']}]  {' '.join(its['reasons'])}")
            for its in reply["items"]
        ]
        output.table(("Id", "Kind", ""), rows)
        advice = "Use `review approve ID` or `review reject ID`." + " There is more." * reply["cut"]
        output.note(advice if rows else "The inbox is empty.")


def _verdict(name: str, help_: str, *more: Any) -> None:
    def run(ids: tuple[str, ...], **fields: Any) -> None:
        for id_ in ids:
            if not output.answered(reply := call("decide", id=id_, verdict=name, **fields)):
                _print_decided(reply)

    declare(
        review, name, help_, run, click.argument("ids", metavar="ID...", nargs=-1, required=True), options.reason, *more
    )


_verdict(
    "approve",
    "Accept a proposal, or keep an item as it is shown. Each item says what that means for it.",
    options.review_by,
)
_verdict("reject", "Turn down a proposal, take the other side of a conflict, or retire what is shown.")


def _print_decided(reply: Reply) -> None:
    output.say(f"{'Approved' if reply['verdict'] == 'approve' else 'Rejected'}: {reply['text']}")
    for notice in reply["notices"]:
        output.say(notice, "yellow")


@output.command("lint")
@reading_scope
def lint(scope: str | None) -> int:
    """Check memories and the graph. It exits with 1 if it finds something."""
    with output.progress("Checking"):
        reply = call("lint", scope=scope)
    if not output.answered(reply):
        output.memories([(its["id"], its["address"], its["rule"], its["message"]) for its in reply["findings"]])
        output.note(f"{output.counted(reply['total'], 'finding')}." if reply["total"] else "No findings.")
    return int(bool(reply["total"]))


@output.command("dedupe")
@click.option("--threshold", type=click.FloatRange(0.3, 1), help="The share of their words in common. Default: 0.8.")
@click.option("--merge", is_flag=True, help="Merge each cluster into its first. The others are archived.")
@click.option("--yes", is_flag=True, help="With --merge: do not ask.")
@reading_scope
@options.limit
def dedupe(merge: bool, yes: bool, **fields: Any) -> int:
    """Show clusters of near-duplicates. It goes by words, so it misses paraphrases."""
    with output.progress("Comparing"):
        reply = call("dedupe", **fields)
    for cluster in reply["clusters"] if not output.wants_json() else ():
        least, most = cluster["similarity"]
        output.say(f"{len(cluster['members'])} memories, {least:g}{f' to {most:g}' * (most > least)} alike", "bold")
        output.memories(
            [(its["id"], its["address"], f"met {its['recurrences']}×", its["title"]) for its in cluster["members"]]
        )
    more = reply["total"] - len(reply["clusters"])
    output.note(f"{output.counted(reply['total'], 'cluster')}{f', of which {more:,} are not shown' * bool(more)}.")
    reply["merged"], failed = [], dict[str, str]()
    if merge and reply["clusters"]:
        confirm("Merge each into its first?", yes=yes, default=False)
        for kept, *going in ([its["id"] for its in cluster["members"]] for cluster in reply["clusters"]):
            for id_ in going:
                try:
                    if call("revise", id=id_, action="merge", other=kept)["outcome"] == "merged":
                        reply["merged"].append(id_)
                except Failed as error:
                    output.note(f"Error: {output.short_id(id_)}: {failed.setdefault(id_, str(error))}", "red")
    if not output.answered(reply) and merge:
        output.say(f"Merged {output.counted(len(reply['merged']), 'memory', 'memories')}.")
    return int(bool(failed))


@output.command("merge")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True, shell_complete=complete_address)
@click.option("--into", "other", metavar="ADDRESS", required=True, help="The one that stays.")
@options.reason
@options.force
def merge_(**fields: Any) -> int:
    """Archive duplicates, and give their tags and counts to the one that stays."""
    return act("merge", **fields)


@output.command("compare")
@click.argument("address", shell_complete=complete_address)
@click.argument("other", shell_complete=complete_address)
@click.argument("verdict", type=click.Choice(("duplicate", "contradicts", "compatible", "related"), False))
@options.reason
@options.force
def compare(address: str, **fields: Any) -> int:
    """Record a verdict on a pair. A duplicate or a contradiction then waits in the inbox, and the others never do."""
    return act("compare", (address,), **fields)


@output.command("key", context_settings=TAKES_TEXT)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@options.kind
def key_(words: tuple[str, ...], kind: str | None) -> None:
    """Suggest a key: that of a memory on the same subject, or else a new one."""
    if not output.answered(reply := call("suggest_key", text=joined(words), kind=kind)):
        output.say(reply["key"])
        if reply["existing"]:
            output.note(f"Writing it revises {output.short_id(reply['existing'])}.")
