import random

import pytest

from tests.bench.corpus import lesson
from tests.support.relevance import CASES, RELATED, score


@pytest.mark.parametrize("others", [0, 1_000])
def test_most_related_texts_bring_up_their_lesson_and_hardly_any_unrelated_one_brings_up_anything(lore, others):
    chance = random.Random(1)
    lore.remember_all({"text": lesson(chance)} for _ in range(others))
    missed, noise = score(lore)
    # The generated lessons are about the same few tools as the cases, which makes those words count for less.
    assert len(missed) <= (0.35 if others else 0.15) * len(RELATED), missed
    assert len(noise) <= 0.04 * len(CASES["unrelated"]), noise
