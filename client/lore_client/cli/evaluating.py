"""`eval`."""

from pathlib import Path

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call
from lore_client.cli.documents import describe_spend
from lore_client.cli.trials import coding, locomo
from lore_client.cli.trials.scratch import scratch_home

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


_INJECTED = {
    "related_prompts": "Paraphrased prompts that bring up their lesson",
    "related_errors": "Errors that bring up their lesson",
    "unrelated_prompts": "Unrelated prompts that bring up anything",
    "unrelated_errors": "Unrelated errors that bring up anything",
    "searches": "Searches for the prompt with the lesson in the first three",
}
_ABSTAINED = {"unanswerable": "Unanswerable questions that are doubted", "answerable": "Answerable ones that are"}
_tuning = click.option(
    "--tuning", is_flag=True, help="Score the part that Lore was tuned on, and not the part kept aside."
)
_text_only = click.option("--text-only", is_flag=True, help="Search by words alone, even if there is a model.")


@click.group("eval", invoke_without_command=True)
@output.json_option
@click.pass_context
def eval_(context: click.Context) -> None:
    """Measure how well Lore works. Alone, it is `eval learning`."""
    if not context.invoked_subcommand:
        context.invoke(learning)


@output.command("learning", eval_)
@_tuning
@click.option("--mistakes", is_flag=True, help="List what it got wrong.")
def learning(tuning: bool, mistakes: bool) -> None:
    """Score the fixes and rules that Lore learns, on model-labelled sessions and prompts. It calls no model."""
    reply = call("eval_learning", part="tuning" if tuning else "held-out")
    if output.printed_json(reply):
        return
    output.say(f"On {reply['sessions']} sessions and {reply['prompts']} prompts, model-labelled ({reply['part']}):")
    _print_shares(reply, _LEARNED)
    for mistake in reply["mistakes"] if mistakes else ():
        output.say(mistake, "dim")


@output.command("coding", eval_)
@_tuning
@_text_only
def coding_(tuning: bool, text_only: bool) -> None:
    """Score what is injected for model-labelled prompts and errors, in a throwaway home."""
    with scratch_home(text_only=text_only), output.progress("Asking"):
        reply = coding.run("tuning" if tuning else "held-out")
    if not output.printed_json(reply):
        output.say(f"Among {reply['lessons']} model-labelled lessons ({reply['part']}), {_searched(reply)}:")
        _print_shares(reply, _INJECTED)


@output.command("locomo", eval_)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@_text_only
@click.option("--no-captions", is_flag=True, help="Leave out the captions of the pictures that are shared.")
def locomo_(path: Path, text_only: bool, no_captions: bool) -> None:
    """Score `recall` on LoCoMo's conversations, imported into a throwaway home.

    PATH is its JSON file, or a folder with a file for each conversation. R@K is the mean share of a question's
    evidence turns that are among K hits.
    """
    conversations = locomo.read(path, captions=not no_captions)
    total = sum(len(its.questions) for its in conversations)
    with scratch_home(text_only=text_only), output.progress("Asking", total) as advance:
        reply = locomo.run(conversations, advance)
    if not output.printed_json(reply):
        output.say(f"On {output.counted(reply['conversations'], 'conversation')}, {_searched(reply)}:")
        rows = [
            (
                name,
                output.counted(its["questions"], "question"),
                *(f"R@{k} {its[f'recall_at_{k}']:.3f}" for k in locomo.DEPTHS),
            )
            for name, its in reply["categories"].items()
        ]
        output.table(("",) * 5, rows)
        _print_shares(reply["abstention"], _ABSTAINED)


def _searched(reply: Reply) -> str:
    return "by words and meaning" if reply["semantic"] else "by words alone"


def _print_shares(reply: Reply, titles: dict[str, str]) -> None:
    shares = ((title, reply[name]["count"], reply[name]["of"]) for name, title in titles.items())
    output.table(("",) * 3, [(title, f"{count / max(of, 1):.1%}", f"{count} of {of}") for title, count, of in shares])


@output.command("extraction", eval_)
def extraction() -> None:
    """Score the model in `provider.model` on a small model-labelled corpus.

    Each passage is one call, which counts against the daily cap. Nothing of yours is sent, and nothing is kept.
    """
    with output.progress("Extracting"):
        reply = call("eval_extraction")
    if not output.printed_json(reply):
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
