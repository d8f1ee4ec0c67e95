"""Scores whether prompts and errors bring up the right lesson about an imaginary repository, or none if unrelated."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from lore_client.cli import output
from lore_client.cli.calls import Reply, call
from lored.evaluation.corpora import Part, read_corpus
from lored.evaluation.scratch import call_from_root, import_all, scratch_home

_SEARCH_LIMIT = 3


class _Cues(Struct):
    lesson: str
    cues: list[str]


def cases(part: Part) -> list[dict[str, str]]:
    """Each case has a `prompt`, an `error` or both, and the `lesson` that they should bring up, if there is one."""
    return read_corpus(f"coding-{part}", dict[str, str])


def lessons(*, with_cues: bool = False) -> list[Reply]:
    """Return the lessons of both the tuning and the held-out part, as memories to import."""
    texts = [case["lesson"] for case in cases("tuning") + cases("held-out") if "lesson" in case]
    if not with_cues:
        return [{"text": text} for text in texts]
    cues = {line.lesson: line.cues for line in read_corpus("coding-cues", _Cues)}
    return [{"text": text, "cues": cues[text]} for text in texts]


def evaluate(part: Part, text_only: bool, with_cues: bool) -> Reply:
    with scratch_home(text_only=text_only), output.progress("Asking"):
        import_all("import_memories", lessons(with_cues=with_cues), "global")
        semantic = call("wait")["semantic"]
        scores = score(cases(part), call_from_root)
    return {"part": part, "lessons": len(lessons()), "cues": with_cues, "semantic": semantic} | scores


def score(test_cases: list[dict[str, str]], ask: Callable[..., Reply]) -> Reply:
    """Score the cases on the daemon that `ask` calls. Its `context` operation shows what a hook would inject."""
    results = defaultdict[str, list[bool]](list)

    def has_lesson(memories: list[Reply], lesson: str) -> bool:
        ids = [memory["id"] for memory in memories]
        return bool(ids) and any(item["text"] == lesson for item in ask("read", ids=ids)["items"])

    for case in test_cases:
        for trigger in ("prompt", "error"):
            if trigger not in case:
                continue
            injected = ask("context", **{trigger: case[trigger]})["memories"]
            if "lesson" not in case:
                results[f"unrelated_{trigger}s"].append(bool(injected))
                continue
            results[f"related_{trigger}s"].append(has_lesson(injected, case["lesson"]))
            if trigger == "prompt":
                hits = ask("recall", query=case["prompt"], limit=_SEARCH_LIMIT)["hits"]
                results["searches"].append(has_lesson(hits, case["lesson"]))
    return {name: {"count": outcomes.count(True), "of": len(outcomes)} for name, outcomes in results.items()}
