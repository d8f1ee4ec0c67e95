"""Deciding whether a memory clearly bears on a prompt or an error. Usually none does.

A search always has a best hit, so its score cannot decide. What counts here is how much the two texts share, and how
large a part that is of the shorter one; or, with the model, how near they are in meaning.
"""

import math
import re
from typing import NamedTuple

from lored.index.generation import Generation
from lored.index.meaning.requests import Near
from lored.index.rows import Row, Selection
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
_NEARLY_IN_MEANING = 0.85
# The similarity that is enough with no word in common, for a text that says as much as `_FULL_SIZE` ordinary words.
_IN_MEANING, _FULL_SIZE, _PER_MISSING_WORD = 0.38, 6, 0.06
# Fewer memories give chance fewer tries. So less is needed for each halving, from the larger size to the smaller.
_USUAL_STORE, _SMALL_STORE, _PER_HALVING = 180, 10, 0.033
_WORDS_IN_MEANING = 0.2
_IF_ASKED_FOR = 0.65
# So many of the nearest are fetched, and the last stands for the crowd.
NEAREST, _ABOVE_THE_CROWD = 16, 0.17
_CANDIDATES = 8
_CHARACTERS = 3_000
# Two unrelated texts share about one word for each of this many pairs of their words.
_VOCABULARY = 500
# Imagined memories that hold no term, which keep a small store's frequencies from counting for much.
_PRIOR_SIZE = 50
_BREAK = re.compile(r"\n|(?<=[a-z]{2}[.?!]) (?=[A-Z])")
_PARTICULAR = re.compile(r"""\b([a-z]{3,20}+) ['"]([\w./@-]{1,60}+)['"]|\b(port) (\d{2,5})\b""")


class Judged(NamedTuple):
    row: Row
    terms: frozenset[str]
    strength: float = 0
    shared: tuple[str, ...] = ()


class Wording(NamedTuple):
    """How the memories stand against a text by their words."""

    text: str
    # How much the text says.
    size: float
    judged: list[Judged]
    # What the embedder has said of it meanwhile.
    near: Near | None = None


def by_words(index: Generation, selection: Selection, text: str, limit: int = _CANDIDATES) -> Wording:
    # An error is often one line of a long output, and a request one sentence of a long prompt.
    text = abridge(text, _CHARACTERS)
    lines = {frozenset(query_terms(line)) - GRAMMAR for line in set(_BREAK.split(text))}
    terms = frozenset().union(*lines)
    found = weigh_terms(index, selection, sorted(terms))
    matches = search(index, selection, found.weights, max(limit, _CANDIDATES), exact=False)
    weights = {term: telling(term) * _rarity(term, found) for term in terms} if matches else {}

    def weigh(some: frozenset[str]) -> float:
        return math.fsum(map(weights.__getitem__, some))

    parts, judged = [(part, weigh(part)) for part in lines | {terms}] if matches else [], []
    for match in matches:
        shared, memory_size = match.terms & terms, substance(match.terms)
        if weigh(shared) >= ASKED_FOR:
            strength = max(_strength(weigh(part & shared), size, memory_size) for part, size in parts if part & shared)
            judged.append(
                Judged(match.row, match.terms, strength, tuple(sorted(shared, key=lambda term: (-weights[term], term))))
            )
    return Wording(text, substance(terms), judged)


def bearing_on(
    index: Generation,
    selection: Selection,
    wording: Wording,
    limit: int,
    threshold: float = UNASKED,
    missed: list[Miss] | None = None,
) -> list[Candidate]:
    """Those that come near are added to `missed`."""
    near = wording.near if wording.near and wording.near.folder == bytes(index.folder) else None
    closeness = _closeness(wording, near, threshold) if near else {}
    judged = {its.row.n: its for its in wording.judged}
    if more := [n for n, its in closeness.items() if n not in judged and its >= _NEARLY_IN_MEANING]:
        judged |= {row.n: Judged(row, frozenset(row.terms.split())) for row in index.rows.select(selection, among=more)}

    def merit(its: Judged) -> float:
        """1 is enough."""
        return max(its.strength / threshold, closeness.get(its.row.n, 0) + _WORDS_IN_MEANING * its.strength)

    ranked = sorted(judged.values(), key=lambda its: -(merit(its) + closeness.get(its.row.n, 0)) * its.row.weight)
    passed = [its for its in ranked if merit(its) >= 1 and not _is_about_another(its.row.memory().text, wording.text)]
    least = max([1, *(merit(its) * _SHARE_OF_BEST * threshold / UNASKED for its in passed)])
    candidates = []
    for its in ranked:
        reasons = [f"shares {', '.join(its.shared[:6])}"] * bool(its.shared)
        reasons += (
            [f"is {near.similarity[its.row.n]:.2f} alike in meaning"] if near and its.row.n in near.similarity else []
        )
        why = f"{' and '.join(reasons)} (merit {merit(its):.2f})"
        if its in passed and merit(its) >= least:
            candidates.append(Candidate(its.row.memory(), its.terms, why))
        elif missed is not None and _NEARLY <= merit(its) < least:
            missed.append(Miss(its.row.id, f"{why}, and {least:.2f} was needed"))
    return candidates[:limit]


def _closeness(wording: Wording, near: Near, threshold: float) -> dict[int, float]:
    """Each similarity as a share of what is needed.

    A short text is near to many things by chance, and so is any text in a crowded store. So there, a memory has to
    stand out from the others that are near.
    """
    needed = _IN_MEANING + _PER_MISSING_WORD * max(_FULL_SIZE - wording.size, 0)
    needed -= _PER_HALVING * max(math.log2(_USUAL_STORE / max(near.among, _SMALL_STORE)), 0)
    similarities = list(near.similarity.values())
    if len(similarities) >= NEAREST:
        needed = max(needed, similarities[NEAREST - 1] + _ABOVE_THE_CROWD)
    needed *= 1 if threshold >= UNASKED else _IF_ASKED_FOR
    return {n: similarity / needed for n, similarity in near.similarity.items()}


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
