"""Deciding whether a memory clearly bears on a prompt or an error. Usually none does.

A search always has a best hit, so its score cannot decide. What counts here is how much the two texts share, and how
large a part that is of the shorter one.
"""

import math

from lored.index.generation import Generation
from lored.index.rows import Selection
from lored.index.terms import query_terms
from lored.recall.injection import Candidate
from lored.recall.search import Found, abridge, search
from lored.recall.words import GRAMMAR, substance, telling

# Passed by two ordinary words out of six, or by one with an everyday word where the prompt says little else.
UNASKED = 1.05
# Passed by one ordinary word out of six.
ASKED_FOR = 0.35
# A weaker match is left out beside a much stronger one.
_SHARE_OF_BEST = 0.6
_CANDIDATES = 8
_CHARACTERS = 3_000
# Two unrelated texts share about one word for each of this many pairs of their words.
_VOCABULARY = 500
# Imagined memories that hold no term, which keep a small store's frequencies from counting for much.
_PRIOR_SIZE = 50


def bearing_on(
    index: Generation, selection: Selection, text: str, limit: int, threshold: float = UNASKED
) -> list[Candidate]:
    # An error is often one line of a long output, and a request one line of a long prompt.
    lines = {frozenset(query_terms(line)) - GRAMMAR for line in set(abridge(text, _CHARACTERS).splitlines())}
    terms = frozenset().union(*lines)
    found = search(index, selection, sorted(terms), max(limit, _CANDIDATES))
    if not found.matches:
        return []
    weights = {term: telling(term) * _rarity(term, found) for term in terms}

    def weigh(some: frozenset[str]) -> float:
        return math.fsum(map(weights.__getitem__, some))

    parts = [(part, size) for part in lines | {terms} if (size := weigh(part)) >= threshold]
    judged = []
    for match in found.matches:
        shared = match.terms & terms
        if weigh(shared) >= threshold:
            memory_size = substance(match.terms)
            strength = max(_strength(weigh(part & shared), size, memory_size) for part, size in parts)
            judged.append((strength, match, sorted(shared, key=lambda term: (-weights[term], term))))
    judged.sort(key=lambda item: -item[0])
    least = max(threshold, judged[0][0] * _SHARE_OF_BEST * threshold / UNASKED) if judged else 0
    return [
        Candidate(match.row.memory(), match.terms, f"shares {', '.join(shared[:6])} (strength {strength:.1f})")
        for strength, match, shared in judged
        if strength >= least
    ][:limit]


def _rarity(term: str, found: Found) -> float:
    """1 for a term that one memory holds, falling towards 0 as more of them do.

    It falls slowly at first: a subject that many memories are about is still a subject.
    """
    size = found.size + _PRIOR_SIZE
    return math.sqrt(math.log(size / (found.frequencies.get(term, 1) + 0.5)) / math.log(size / 1.5))


def _strength(shared: float, text_size: float, memory_size: float) -> float:
    if not shared:
        return 0.0
    by_chance = text_size * memory_size / _VOCABULARY
    coverage = min(1.0, shared / max(min(text_size, memory_size), shared))
    return (shared - min(by_chance, shared) * (1 - coverage)) * math.sqrt(coverage)
