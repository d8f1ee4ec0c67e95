"""Whether the threshold for injecting holds at every size, on the part of the coding set that is kept aside."""

import itertools
from collections import Counter, defaultdict

from lored.evaluation import coding
from tests.bench.homes import SHOP
from tests.support.meaning import MODEL

SORTS = ("related_prompts", "related_errors", "unrelated_prompts", "unrelated_errors", "searches")


def measure(homes):
    cases = coding.cases("held-out")
    related, unrelated = ([its for its in cases if ("lesson" in its) == wanted] for wanted in (True, False))
    print(f"\n| Memories | {' | '.join(SORTS)} |\n{'|---' * (1 + len(SORTS))}|")
    for cues, model in itertools.product((False, True), repeat=2):
        lessons = {its["text"]: its | {"scope": SHOP} for its in coding.lessons(with_cues=cues)}
        scores = []
        for start in range(0, len(related), 10):
            home, some = homes.empty(f"ten-{start}-{model}-{cues}"), related[start : start + 10]
            home.wire()
            home.timed("config", "set", "semantic.model", MODEL) if model else None
            home.load("memories", [lessons[its["lesson"]] for its in some])
            scores.append(score(home, some + unrelated))
            homes.close()
        show(10, model, cues, scores)
        for size in (len(coding.lessons()), homes.largest):
            show(size, model, cues, [score(homes.holding(size, model=model, cues=cues), cases)])


def score(home, cases):
    return coding.score(cases, lambda operation, **fields: home.rpc(operation, cwd=home.shop, **fields))


def show(size, model, cues, scores):
    sums = defaultdict(Counter)
    for name, counts in (pair for its in scores for pair in its.items()):
        sums[name].update(counts)
    cells = " | ".join("{count} of {of}".format_map(sums[name]) for name in SORTS)
    print(f"| {size:,}{', model' * model}{', cues' * cues} | {cells} |", flush=True)
