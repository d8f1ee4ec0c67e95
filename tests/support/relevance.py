"""Scoring the threshold for injecting, on the model-labelled cases."""

import tomllib
from pathlib import Path

CASES = tomllib.loads((Path(__file__).parents[1] / "fixtures/relevance.toml").read_text(encoding="utf-8"))
RELATED = [(text, lesson["text"]) for lesson in CASES["lessons"] for text in lesson["brought_up_by"]]


def score(user, **where):
    """Save the lessons, and return the related texts that miss theirs and the unrelated ones that bring up any."""
    ids = {lesson["text"]: user.remember(lesson["text"], **where)["id"] for lesson in CASES["lessons"]}

    def brought_up(text):
        return [memory["id"] for memory in user.rpc("context", prompt=text, **where)["memories"]]

    missed = [text for text, lesson in RELATED if ids[lesson] not in brought_up(text)]
    return missed, [text for text in CASES["unrelated"] if brought_up(text)]
