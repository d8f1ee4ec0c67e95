"""`eval`."""

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call
from lore_client.cli.documents import describe_spend

_SCORED = {
    "entities": "Entities",
    "relations": "Relations",
    "dated_relations": "Relations with dates",
    "resolution": "Entity resolution",
}


_LEARNED = {
    "fixes_right": "Fixes recorded that are right",
    "fixes_found": "Fixes present that are found",
    "errors_mismatched": "Errors that match another's fix",
    "errors_recognised": "Errors recognised in another clone",
    "rules_right": "Rules proposed that are right",
    "rules_found": "Standing instructions found",
}


@click.group("eval", invoke_without_command=True)
@output.json_option
@click.pass_context
def eval_(context: click.Context) -> None:
    """Measure how well Lore works. Alone, it is `eval learning`."""
    if not context.invoked_subcommand:
        context.invoke(learning)


@output.command("learning", eval_)
@click.option("--tuning", is_flag=True, help="Score the part that Lore was tuned on, and not the part kept aside.")
@click.option("--mistakes", is_flag=True, help="List what it got wrong.")
def learning(tuning: bool, mistakes: bool) -> None:
    """Score the fixes and rules that Lore learns, on model-labelled sessions and prompts. It calls no model."""
    reply = call("eval_learning", part="tuning" if tuning else "held-out")
    if output.answered(reply):
        return
    output.say(f"On {reply['sessions']} sessions and {reply['prompts']} prompts, model-labelled ({reply['part']}):")
    shares = ((title, reply[name]["count"], reply[name]["of"]) for name, title in _LEARNED.items())
    output.table(("",) * 3, [(title, f"{count / max(of, 1):.1%}", f"{count} of {of}") for title, count, of in shares])
    for mistake in reply["mistakes"] if mistakes else ():
        output.say(mistake, "dim")


@output.command("extraction", eval_)
def extraction() -> None:
    """Score the model in `provider.model` on a small model-labelled corpus.

    Each passage is one call, which counts against the daily cap. Nothing of yours is sent, and nothing is kept.
    """
    with output.progress("Extracting"):
        reply = call("eval_extraction")
    if not output.answered(reply):
        _print_evaluation(reply)


def _print_evaluation(reply: Reply) -> None:
    scores = reply["scores"]
    output.say(f"{reply['model']} on {output.counted(reply['passages'], 'model-labelled passage')}:")
    # Each figure is named, since a pipe gets no headings.
    output.table(
        ("",) * 5,
        [
            (
                title,
                f"precision {its['precision']:.2f}",
                f"recall {its['recall']:.2f}",
                f"F1 {its['f1']:.2f}",
                f"{its['correct']} right of {its['found']} found, {its['gold']} gold",
            )
            for title, its in ((title, scores[name]) for name, title in _SCORED.items())
        ],
    )
    for which in ("found", "gold"):
        output.say(f"The {which} graph: {', '.join(f'{name} {count}' for name, count in scores[which].items())}.")
    output.say(f"Spent {describe_spend(reply['spend'])}.")
    for error in reply["errors"]:
        output.note(error, "red")
