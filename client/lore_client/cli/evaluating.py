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


@click.group("eval")
@output.json_option
def eval_() -> None:
    """Measure how well Lore works with your settings."""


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
