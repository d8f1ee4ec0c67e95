"""Model-labelled lessons about one imaginary repository, with the prompts and errors that should bring each up."""

import json
import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from lore_client.cli.calls import Reply, call
from lore_client.cli.trials.scratch import import_all

_PARTS = ("tuning", "held-out")
_FOUND_AMONG = 3
Ask = Callable[..., Reply]


def cases(part: str) -> list[Reply]:
    text = (Path(__file__).with_name("corpus") / f"coding-{part}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def lessons() -> list[Reply]:
    """Those of both parts, as lines to import."""
    texts = [case["lesson"] for part in _PARTS for case in cases(part) if "lesson" in case]
    return [{"text": text} for text in texts]


def run(part: str) -> Reply:
    import_all("import_memories", lessons(), "global")
    semantic = call("wait")["semantic"]
    return {"part": part, "lessons": len(lessons()), "semantic": semantic} | score(
        cases(part), lambda name, **fields: call(name, cwd=os.path.abspath(os.sep), **fields)
    )


def score(tried: list[Reply], ask: Ask) -> Reply:
    """`context` previews exactly what a hook would inject."""
    results = defaultdict[str, list[bool]](list)

    def holds(ids: list[str], lesson: str) -> bool:
        return bool(ids) and any(its["text"] == lesson for its in ask("read", ids=ids)["items"])

    for case, sort in ((case, sort) for case in tried for sort in ("prompt", "error") if sort in case):
        injected = [its["id"] for its in ask("context", **{sort: case[sort]})["memories"]]
        if "lesson" not in case:
            results[f"unrelated_{sort}s"].append(bool(injected))
            continue
        results[f"related_{sort}s"].append(holds(injected, case["lesson"]))
        if sort == "prompt":
            hits = ask("recall", query=case["prompt"], limit=_FOUND_AMONG)["hits"]
            results["searches"].append(holds([its["id"] for its in hits], case["lesson"]))
    return {name: {"count": sum(its), "of": len(its)} for name, its in results.items()}
