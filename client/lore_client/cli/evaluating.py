"""The `eval` commands, which run the scorers in `lored.evaluation` and print their scores."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import click

from lore_client.cli import output
from lore_client.cli.calls import Failed, Reply, call_and_exit_if_json, call_with_spinner
from lore_client.cli.documents import describe_spend

_EXTRACTION_TITLES = {
    "entities": "Entities",
    "relations": "Relations",
    "dated_relations": "Relations with dates",
    "resolution": "Entity resolution",
}
_LEARNING_TITLES = {
    "fixes_right": "Fixes recorded that are right",
    "fixes_found": "Fixes present that are found",
    "errors_mismatched": "Errors that match another's fix",
    "errors_recognised": "Errors recognised in another clone",
    "rules_right": "Rules proposed that are right",
    "rules_found": "Standing instructions found",
}
_CODING_TITLES = {
    "related_prompts": "Paraphrased prompts that bring up their lesson",
    "related_errors": "Errors that bring up their lesson",
    "unrelated_prompts": "Unrelated prompts that bring up anything",
    "unrelated_errors": "Unrelated errors that bring up anything",
    "searches": "Searches for the prompt with the lesson in the first three",
}
_DOUBT_TITLES = {"unanswerable": "Unanswerable questions that are doubted", "answerable": "Answerable ones that are"}
_tuning = click.option(
    "--tuning", is_flag=True, help="Score the part that Lore was tuned on, and not the part kept aside."
)
_text_only = click.option("--text-only", is_flag=True, help="Search by words alone, even if there is a model.")

eval_ = output.group_with_default(
    "eval", "Measure how well Lore works. Alone, it is `eval learning`.", default="learning"
)


@output.command("learning", eval_)
@_tuning
@click.option("--mistakes", is_flag=True, help="List what it got wrong.")
def learning(tuning: bool, mistakes: bool) -> None:
    """Score the fixes and rules that Lore learns, on model-labelled sessions and prompts. It calls no model."""
    reply = call_and_exit_if_json("eval_learning", part="tuning" if tuning else "held-out")
    output.say(f"On {reply['sessions']} sessions and {reply['prompts']} prompts, model-labelled ({reply['part']}):")
    _print_shares(reply, _LEARNING_TITLES)
    if mistakes:
        output.say_each(reply["mistakes"], "dim")


@output.command("coding", eval_)
@_tuning
@_text_only
@click.option("--cues", is_flag=True, help="Save each lesson with three model-written cues.")
def coding(tuning: bool, text_only: bool, cues: bool) -> None:
    """Score what is injected for model-labelled prompts and errors, in a throwaway home."""
    reply = _run_scorer("coding", part="tuning" if tuning else "held-out", text_only=text_only, with_cues=cues)
    if not output.printed_json(reply):
        lessons = "model-labelled lessons with cues" if cues else "model-labelled lessons"
        output.say(f"Among {reply['lessons']} {lessons} ({reply['part']}), {_search_method(reply)}:")
        _print_shares(reply, _CODING_TITLES)


@output.command("locomo", eval_)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@_text_only
@click.option("--no-captions", is_flag=True, help="Leave out the captions of the pictures that are shared.")
def locomo(path: Path, text_only: bool, no_captions: bool) -> None:
    """Score `recall` on LoCoMo's conversations, imported into a throwaway home.

    PATH is its JSON file, or a folder with a file for each conversation. R@K is the mean share of a question's
    evidence turns that are among K hits.
    """
    reply = _run_scorer("locomo", path=str(path), text_only=text_only, captions=not no_captions)
    if output.printed_json(reply):
        return
    output.say(f"On {output.counted(reply['conversations'], 'conversation')}, {_search_method(reply)}:")
    rows = []
    for category, scores in reply["categories"].items():
        questions = output.counted(scores.pop("questions"), "question")
        recalls = [f"R@{name.removeprefix('recall_at_')} {mean:.3f}" for name, mean in scores.items()]
        rows.append((category, questions, *recalls))
    output.table(("",) * 5, rows)
    _print_shares(reply["abstention"], _DOUBT_TITLES)


@output.command("extraction", eval_)
def extraction() -> None:
    """Score the model in `provider.model` on a small model-labelled corpus.

    Each passage is one call, which counts against the daily cap. Nothing of yours is sent, and nothing is kept.
    """
    reply = call_with_spinner("Extracting", "eval_extraction")
    if output.printed_json(reply):
        return
    scores = reply["scores"]
    output.say(f"{reply['model']} on {output.counted(reply['passages'], 'model-labelled passage')}:")
    # Each figure is named, since a pipe gets no headings.
    cells = (
        "precision {precision:.2f}",
        "recall {recall:.2f}",
        "F1 {f1:.2f}",
        "{correct} right of {found} found, {gold} gold",
    )
    rows = [(title, *(cell.format_map(scores[name]) for cell in cells)) for name, title in _EXTRACTION_TITLES.items()]
    output.table(("",) * 5, rows)
    for graph in ("found", "gold"):
        output.say(f"The {graph} graph: {', '.join(f'{name} {count}' for name, count in scores[graph].items())}.")
    output.say(f"Spent {describe_spend(reply['spend'])}.")
    output.note_each(reply["errors"], "red")


def _run_scorer(name: str, **options: object) -> Reply:
    """Run a scorer as a program, since the client may not import the daemon. Return its scores, or raise its error."""
    # -E and -P keep the user's PYTHONPATH and working directory off the scorer's import path.
    command = [sys.executable, "-E", "-P", "-m", "lored.evaluation", name, json.dumps(options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as scorer:
        try:
            pickled, _ = scorer.communicate()
        finally:
            scorer.wait()  # Ctrl-C reaches the scorer too, which needs time to remove its throwaway home.
    if scorer.returncode:
        raise Failed(f"The scorer ended with status {scorer.returncode}. Run the command again.")
    outcome: Reply | BaseException = pickle.loads(pickled)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _search_method(reply: Reply) -> str:
    return "by words and meaning" if reply["semantic"] else "by words alone"


def _print_shares(reply: Reply, titles: dict[str, str]) -> None:
    shares = ((title, reply[name]["count"], reply[name]["of"]) for name, title in titles.items())
    output.table(("",) * 3, [(title, f"{count / max(of, 1):.1%}", f"{count} of {of}") for title, count, of in shares])
