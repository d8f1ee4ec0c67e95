"""The `review` command: listing the inbox, deciding on its items, and undoing a decision."""

import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import click

from lore_client import launch, transport
from lore_client.cli import options, output
from lore_client.cli.arguments import read_text
from lore_client.cli.calls import EXPLICIT_FALSE, Failed, Reply, call, call_and_exit_if_json

_MOST_SIDES = 6
_MOST_AT_ONCE = 10_000

_scope = options.scope_option("Only the items of one repository or other scope. `repo` is the one that you are in.")
_kind = click.option(
    "--kind", metavar="KIND", help="Only one kind of item, such as duplicate, or of memory, such as rule."
)
_ids = click.argument("ids", metavar="[ID]...", nargs=-1)
_all = click.option("--all", "everything", is_flag=True, help="Every item that `review list` shows with these filters.")
_yes = click.option("--yes", is_flag=True, help="With --all: do not ask.")


@_scope
@_kind
@output.runnable_group("review")
def review(context: click.Context, /, **filters: str | None) -> None:
    """Go through the inbox: proposals, conflicts, contradictions, stale memories, overdue reviews and findings.

    In a terminal it asks about one after another. Otherwise it lists them.
    """
    if context.invoked_subcommand:
        if any(filters.values()):
            raise click.UsageError(f"Put --scope and --kind after `{context.invoked_subcommand}`.")
    elif output.can_ask() and not output.wants_json():
        _review_interactively(filters)
    else:
        context.invoke(list_, **filters)


def _review_interactively(filters: dict[str, str | None]) -> None:
    """Ask about each item. The inbox is read again after each answer, as a decision may settle other items too."""
    passed: set[str] = set()
    decisions: list[str] = []
    undone: list[str] = []
    while True:
        rescan = EXPLICIT_FALSE if passed else None
        reply = call("review", limit=min(len(passed) + 50, _MOST_AT_ONCE), rescan=rescan, **filters)
        items = [item for item in reply["items"] if item["id"] not in passed]
        if not items:
            break
        item = next((item for item in items if item["id"] in undone), items[0])
        key, decision = _ask_and_decide(item, may_undo=bool(decisions))
        if key == "q":
            return
        if key == "u":
            undone = _undo_in_session(decisions.pop())
            passed.difference_update(undone)
        else:
            passed.add(item["id"])
            decisions += filter(None, [decision])
    output.note("That was the last." if passed else _nothing_waits(filters))
    _note_more_stale(reply)
    if decisions:
        output.note("`lorectl review undo` takes back the last decision.")


def _undo_in_session(decision: str) -> list[str]:
    try:
        reply = call("undo", decision=decision)
    except Failed as error:
        output.note(f"Error: {error}", "red")
        return []
    output.say(f"Undone: {reply['summary']}.")
    return list(reply["items"])


def _ask_and_decide(item: Reply, *, may_undo: bool) -> tuple[str, str | None]:
    """Ask until the item is decided or left. Returns the last key, and the id of the decision if one was made."""
    keys = {"a": "[a]pprove", "r": "[r]eject", "e": "[e]dit", "s": "[s]kip", "u": "[u]ndo the last", "q": "[q]uit"}
    if not item["edit"]:
        del keys["e"]
    if not may_undo:
        del keys["u"]
    text = None
    while True:
        output.say("")
        _show(item, text)
        output.note(f"{', '.join(keys.values())}?", "cyan")
        # Several characters at once are a paste or an arrow key, and no answer.
        while (key := click.getchar().lower() or "q") not in keys:
            continue
        try:
            if key == "e":
                edited = _in_editor(text or item["editable"])
                text = None if edited == item["editable"].strip() else edited
            elif key in "ar":
                return key, _ask_why_and_decide(item, "approve" if key == "a" else "reject", text)
            else:
                return key, None
        except (Failed, click.ClickException) as error:
            output.note(f"Error: {error}", "red")


def _in_editor(text: str) -> str:
    descriptor, path = tempfile.mkstemp(".md", "edit-", launch.make_folder(transport.find_home(), "run"))
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text + "\n")
        click.edit(filename=path)
        return read_text(path).strip()
    finally:
        os.unlink(path)


def _ask_why_and_decide(item: Reply, verdict: str, text: str | None) -> str | None:
    def ask(question: str) -> str | None:
        return click.prompt(question, default="", show_default=False, err=True).strip() or None

    fields = {"text": text} if verdict == "approve" else {}
    if item["kind"] == "overdue" and verdict == "approve":
        fields["review_by"] = ask("Next review (such as 90d; Enter for none)")
    reply = call("decide", id=item["id"], verdict=verdict, reason=ask("Why (Enter to leave out)"), **fields)
    _print_decided(reply)
    return reply["decision"] or None


def _show(item: Reply, edited: str | None = None) -> None:
    output.say(f"{item['id'][:10]}  {item['heading']}  {item['source']}", "bold")
    for side in item["sides"][:_MOST_SIDES]:
        output.say(f"{side['label']}  ({side['fate']})", "red" if side["goes_if_approved"] else "green")
        output.say(_indented(side["text"]))
    if len(item["sides"]) > _MOST_SIDES:
        output.say(f"And {len(item['sides']) - _MOST_SIDES} more like the last.")
    if not item["sides"]:
        output.say(_indented(item["text"]))
    output.say_each(map(_indented, item["reasons"]), "dim")
    if edited is not None:
        output.say(f"Your text:\n{_indented(edited)}")
    output.say_each(_verdicts(item, is_edited=edited is not None))


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.split("\n"))


def _verdicts(item: Reply, *, is_edited: bool = False) -> list[str]:
    return [f"Approve: {item['edit' if is_edited else 'approve']['effect']}", f"Reject: {item['reject']['effect']}"]


def _nothing_waits(filters: dict[str, Any]) -> str:
    return "Nothing in the inbox passes these filters." if any(filters.values()) else "The inbox is empty."


def _note_more_stale(reply: Reply) -> None:
    if count := reply["more_stale"]:
        output.note(f"{output.counted(count, 'more memory', 'more memories')} may be out of date: add --kind stale.")


@output.command("list", review)
@_scope
@_kind
@options.limit
def list_(limit: int | None, **filters: str | None) -> None:
    """Show what waits."""
    reply = call_and_exit_if_json("review", limit=limit, **filters)
    _print_items(reply["items"])
    more = " There is more: raise --limit, or filter with --scope and --kind." if reply["cut"] else ""
    output.note(f"Use `review approve ID` or `review reject ID`.{more}" if reply["items"] else _nothing_waits(filters))
    _note_more_stale(reply)


def _print_items(items: list[Reply]) -> None:
    for item in items:
        if sys.stdout.isatty():
            _show(item)
            output.say("")
            continue
        sides = [f'{side["label"]}: "{side["text"]}" ({side["fate"]}).' for side in item["sides"][:_MOST_SIDES]]
        words = " ".join([*sides, *item["reasons"], *_verdicts(item)])
        output.table((), [(item["id"][:10], item["kind"], f"{item['text']}  [{item['source']}]  {words}")])


@output.command("approve", review)
@_ids
@_all
@_scope
@_kind
@_yes
@options.reason
@options.review_by
def approve(**fields: Any) -> int:
    """Approve items. Each says what that keeps and what it drops."""
    return _decide("approve", **fields)


@output.command("reject", review)
@_ids
@_all
@_scope
@_kind
@_yes
@options.reason
def reject(**fields: Any) -> int:
    """Reject items. Each says what that keeps and what it drops."""
    return _decide("reject", **fields)


def _decide(
    verdict: str, ids: Sequence[str], everything: bool, scope: str | None, kind: str | None, yes: bool, **fields: Any
) -> int:
    if bool(ids) == everything or (ids and (scope or kind)):
        raise click.UsageError("Give the ids of items, or else --all, which --scope and --kind narrow down.")
    if everything and not (ids := _confirmed_ids(verdict, yes=yes, scope=scope, kind=kind)):
        return 0
    reply = call("decide", id=ids[0], also=ids[1:], verdict=verdict, **fields)
    for decided in (reply, *reply["also"]):
        if not output.printed_json(decided):
            _print_decided(decided)
    _report_failures(reply["failed"], "not decided")
    if reply["decision"] and not output.wants_json():
        output.note(f"To take this back: lorectl review undo {reply['decision']}")
    return 1 if reply["failed"] else 0


def _confirmed_ids(verdict: str, *, yes: bool, **filters: str | None) -> list[str]:
    reply = call("review", limit=_MOST_AT_ONCE, **filters)
    items = reply["items"]
    _note_more_stale(reply)
    if not items:
        output.note(_nothing_waits(filters))
    elif not yes:
        if not output.wants_json():
            _print_items(items)
        output.confirm(f"{verdict.capitalize()} {output.counted(len(items), 'item')}?", yes=False, default=False)
    return [item["id"] for item in items]


def _print_decided(decided: Reply) -> None:
    output.say(f"{'Approved' if decided['verdict'] == 'approve' else 'Rejected'}: {decided['text']}")
    output.say(f"  {decided['effect']}", "dim")
    output.say_each(decided["notices"], "yellow")


def _report_failures(failed: dict[str, str], consequence: str) -> None:
    for id_, why in failed.items():
        output.note(f"Error: {id_} was {consequence}: {why}", "red")


@output.command("undo", review)
@click.argument("decision", required=False)
def undo(decision: str | None) -> int:
    """Take back a decision, by default the last. Its items wait again. Run it again for the one before."""
    reply = call("undo", decision=decision)
    output.print_result(reply, f"Undone: {reply['summary']}.")
    _report_failures(reply["failed"], "not undone")
    return 1 if reply["failed"] else 0
