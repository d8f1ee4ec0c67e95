"""Deciding whether a memory clearly bears on a prompt or an error. Usually none does.

A search always has a best hit, so its score cannot decide. What counts here is how much the two texts share, and how
large a part that is of the shorter one.
"""

import math
import re

from lored.index.generation import Generation
from lored.index.rows import Selection
from lored.index.terms import query_terms
from lored.recall.injection import Candidate, Miss
from lored.recall.search import Weighed, abridge, search, weigh_terms
from lored.recall.words import GRAMMAR, substance, telling

# Passed by two ordinary words out of six, or by one with an everyday word where the prompt says little else.
UNASKED = 1.05
# Passed by one ordinary word out of six.
ASKED_FOR = 0.35
# A weaker match is left out beside a much stronger one.
_SHARE_OF_BEST = 0.6
# What reaches this share of the threshold is noted, for `lorectl why`.
_NEARLY = 0.6
_CANDIDATES = 8
_CHARACTERS = 3_000
# Two unrelated texts share about one word for each of this many pairs of their words.
_VOCABULARY = 500
# Imagined memories that hold no term, which keep a small store's frequencies from counting for much.
_PRIOR_SIZE = 50
_BREAK = re.compile(r"\n|(?<=[a-z]{2}[.?!]) (?=[A-Z])")
_PARTICULAR = re.compile(r"""\b([a-z]{3,20}+) ['"]([\w./@-]{1,60}+)['"]|\b(port) (\d{2,5})\b""")


def bearing_on(
    index: Generation,
    selection: Selection,
    text: str,
    limit: int,
    threshold: float = UNASKED,
    missed: list[Miss] | None = None,
) -> list[Candidate]:
    """Those that come near are added to `missed`."""
    # An error is often one line of a long output, and a request one sentence of a long prompt.
    text = abridge(text, _CHARACTERS)
    lines = {frozenset(query_terms(line)) - GRAMMAR for line in set(_BREAK.split(text))}
    terms = frozenset().union(*lines)
    found = weigh_terms(index, selection, sorted(terms))
    matches = search(index, selection, found.weights, max(limit, _CANDIDATES), exact=False)
    if not matches:
        return []
    weights = {term: telling(term) * _rarity(term, found) for term in terms}

    def weigh(some: frozenset[str]) -> float:
        return math.fsum(map(weights.__getitem__, some))

    parts = [(part, size) for part in lines | {terms} if (size := weigh(part)) >= threshold]
    judged = []
    for match in matches:
        shared = match.terms & terms
        if parts and weigh(shared) >= _NEARLY * threshold:
            memory_size = substance(match.terms)
            strength = max(_strength(weigh(part & shared), size, memory_size) for part, size in parts)
            if strength < threshold or not _is_about_another(match.row.memory().text, text):
                judged.append((strength, match, sorted(shared, key=lambda term: (-weights[term], term))))
    least = max([threshold, *(strength * _SHARE_OF_BEST * threshold / UNASKED for strength, _, _ in judged)])
    candidates = []
    for strength, match, held in sorted(judged, key=lambda item: -item[0] * item[1].row.weight):
        why = f"shares {', '.join(held[:6])} (strength {strength:.1f})"
        if strength >= least:
            candidates.append(Candidate(match.row.memory(), match.terms, why))
        elif missed is not None and strength >= _NEARLY * threshold:
            missed.append(Miss(match.row.id, f"{why}, and {least:.2f} was needed"))
    return candidates[:limit]


def _is_about_another(memory: str, text: str) -> bool:
    """Whether the two fill the same blank differently: `No module named 'yaml'` and `No module named 'shop'`."""
    if not (its := _particulars(memory[:_CHARACTERS])):
        return False
    lowered = memory.lower()
    shared = [values for lead, values in _particulars(text).items() if lead in its]
    return bool(shared) and not any(value in lowered for values in shared for value in values)


def _particulars(text: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for lead, quoted, port_lead, port in _PARTICULAR.findall(text.lower()):
        found.setdefault(lead or port_lead, set()).add(quoted or port)
    return found


def _rarity(term: str, found: Weighed) -> float:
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
