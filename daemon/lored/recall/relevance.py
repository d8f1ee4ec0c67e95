"""Deciding whether a memory is clearly relevant to a prompt or an error. Usually none is.

A search always has a best hit, so its score cannot decide. What counts here is how much the two texts share, and how
large a part that is of the shorter one; or, with an embedding model, how near they are in meaning.
"""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from lored.index.index import Index
from lored.index.meaning.requests import Near
from lored.index.rows import Row
from lored.index.selection import Selection
from lored.index.terms import query_terms, terms_of
from lored.model.memories import Memory
from lored.recall.injection import Candidate, Miss
from lored.recall.reasons import CLOSE_IN_MEANING, OUTMATCHED, TOO_WEAK, shared_words
from lored.recall.search import TermWeights, abridge, search, weigh_terms
from lored.recall.words import GRAMMAR, content_size, informativeness

# The word strength (see `_strength`) that a memory needs for a hook to inject it. Two shared ordinary words out of six
# reach it, as do one ordinary and one everyday word (see `words.py`) if the prompt says little else.
_UNASKED = 1.05
# The word strength that a memory needs if the caller asked for memories. One ordinary word out of six reaches it.
ASKED_FOR_THRESHOLD = 0.35
# A match with less than this share of the best match's merit (see `relevant_memories`) is left out.
_SHARE_OF_BEST = 0.6
# A memory that is left out with at least this merit is recorded, for `lorectl why`.
_NEAR_MISS = 0.6
# A memory that only the embedder found is considered if it has this share of the similarity that is needed.
_NEAR_MISS_IN_MEANING = 0.85
# The similarity that is enough with no word in common. A text of fewer than `_FULL_SIZE` ordinary words needs more.
_ENOUGH_SIMILARITY = 0.38
_FULL_SIZE = 6
_PER_MISSING_WORD = 0.06
# A small store has fewer chance matches. So the similarity needed drops with each halving between these two sizes.
_USUAL_STORE, _SMALL_STORE = 180, 10
_PER_HALVING = 0.033
# How much word strength adds to the merit of a match in meaning.
_WORD_BONUS = 0.2
# Multiplies the similarity that is needed if the caller asked for memories.
_ASKED_FOR_FACTOR = 0.65
# How many neighbours to fetch. The farthest one's similarity is the baseline that a match has to beat by the margin.
NEIGHBOUR_COUNT = 16
_BASELINE_MARGIN = 0.17
# Multiplies a word strength that rests on a memory's cues. Their everyday words are often shared by chance.
_CUE_FACTOR = 0.8
_LEAST_WEIGHT_IN_A_TITLE = 0.6
_CANDIDATES = 8
_MAX_CHARACTERS = 3_000
# Two unrelated texts of `a` and `b` words share about `a * b / _VOCABULARY` words by chance.
_VOCABULARY = 500
# Rarity is computed as if the store had this many more memories, so that a small store's frequencies count for little.
_PRIOR_SIZE = 50
_LINE_OR_SENTENCE_END = re.compile(r"\n|(?<=[a-z]{2}[.?!]) (?=[A-Z])")
_NAMED_VALUE = re.compile(r"""\b([a-z]{3,20}+) ['"]([\w./@-]{1,60}+)['"]|\b(port) (\d{2,5})\b""")


class _WordMatch(NamedTuple):
    """A memory, how strongly its words match a text, and the terms that they share, heaviest first."""

    row: Row
    strength: float = 0
    shared: tuple[str, ...] = ()


class TextMatches(NamedTuple):
    """A text, and the memories that share words with it."""

    text: str
    # How much the text says, counted in ordinary words.
    size: float
    matches: list[_WordMatch]
    # The memories that the embedder found nearest to the text, if it answered.
    near: Near | None = None


def match_by_words(index: Index, selection: Selection, text: str, *, by_cues: bool = True) -> TextMatches:
    """Find the memories that share words with a text, and measure how strongly each matches.

    Cues are written to match what a user types. For any other text, such as an error, they only add chance matches.
    """
    text = abridge(text, _MAX_CHARACTERS)
    lines = {frozenset(query_terms(line)) - GRAMMAR for line in set(_LINE_OR_SENTENCE_END.split(text))}
    terms = frozenset().union(*lines)
    counts = weigh_terms(index, selection, sorted(terms))
    hits = search(index, selection, counts.weights, _CANDIDATES, exact=False)
    if not hits:
        return TextMatches(text, content_size(terms), [])
    weights = {term: informativeness(term) * _rarity(term, counts) for term in terms}

    def weigh(subset: frozenset[str]) -> float:
        return math.fsum(map(weights.__getitem__, subset))

    # Each line is also judged alone: an error is often one line of a long output, and a request one sentence.
    parts = [(part, weigh(part)) for part in lines | {terms}]

    def strength_for(memory_terms: frozenset[str]) -> float:
        memory_size = content_size(memory_terms)
        overlaps = ((part & memory_terms, size) for part, size in parts)
        return max((_strength(weigh(shared), size, memory_size) for shared, size in overlaps if shared), default=0)

    matches = []
    for row in hits:
        own_terms = row.terms_without_cues()
        memory_terms = frozenset(row.terms.split()) if by_cues else own_terms
        shared = memory_terms & terms
        if weigh(shared) >= ASKED_FOR_THRESHOLD:
            strength = max(strength_for(own_terms), _strength_of_title(row.memory(), lines | {terms}))
            if memory_terms != own_terms:
                strength = max(strength, _CUE_FACTOR * strength_for(memory_terms))
            heaviest_first = tuple(sorted(shared, key=lambda term: (-weights[term], term)))
            matches.append(_WordMatch(row, strength, heaviest_first))
    return TextMatches(text, content_size(terms), matches)


def _strength_of_title(memory: Memory, parts: Iterable[frozenset[str]]) -> float:
    """How strongly a text matches the title of a decision record, which states the record's subject.

    Rarity is left out, since every passage of the record has these words, and everyday words count for more.
    """
    if not (memory.standing and memory.standing.decision):
        return 0

    def weigh(terms: frozenset[str]) -> float:
        return sum(max(informativeness(term), _LEAST_WEIGHT_IN_A_TITLE) for term in terms)

    title = frozenset(terms_of(memory.title.partition(" › ")[0])) - GRAMMAR
    matching = (part for part in parts if len(part & title) > 1)
    return max((_strength(weigh(part & title), weigh(part), weigh(title)) for part in matching), default=0)


def relevant_memories(
    index: Index,
    selection: Selection,
    wording: TextMatches,
    limit: int,
    threshold: float = _UNASKED,
    missed: list[Miss] | None = None,
    *,
    with_reasons: bool = True,
) -> list[Candidate]:
    """The memories that are relevant to a text, best first. Near misses are appended to `missed`.

    A memory's merit is its word strength or its similarity in meaning, scaled so that 1 is just enough.
    """
    near = wording.near if wording.near and wording.near.folder == bytes(index.folder) else None
    closeness = _closeness(wording, near, threshold) if near else {}
    matches = {match.row.n: match for match in wording.matches}
    if more := [n for n, share in closeness.items() if n not in matches and share >= _NEAR_MISS_IN_MEANING]:
        matches |= {row.n: _WordMatch(row) for row in index.rows.select(selection, among=more)}
    merits = {
        n: max(match.strength / threshold, closeness.get(n, 0) + _WORD_BONUS * match.strength)
        for n, match in matches.items()
    }
    named = _named_values(wording.text)
    passing = [n for n in matches if merits[n] >= 1 and not (named and _names_other_value(matches[n].row, named))]
    needed = max([1, *(merits[n] * _SHARE_OF_BEST * threshold / _UNASKED for n in passing)])
    candidates: list[Candidate] = []
    for n in sorted(matches, key=lambda n: -(merits[n] + closeness.get(n, 0)) * matches[n].row.weight):
        match = matches[n]
        is_close = closeness.get(n, 0) >= _NEAR_MISS_IN_MEANING
        if n in passing and merits[n] >= needed:
            if len(candidates) < limit:
                memory = match.row.memory()
                why = _explain(memory, match, is_close=is_close) if with_reasons else ""
                candidates.append(Candidate(memory, match.row.terms_without_cues(), why))
        elif missed is not None and _NEAR_MISS <= merits[n] < needed:
            why = _explain(match.row.memory(), match, is_close=is_close)
            missed.append(Miss(match.row.id, f"{why}, {TOO_WEAK if merits[n] < 1 else OUTMATCHED}"))
    return candidates


def _explain(memory: Memory, match: _WordMatch, *, is_close: bool) -> str:
    reasons = [f"shares {shared_words(memory, match.shared)}"] if match.shared else []
    if is_close:
        reasons.append(CLOSE_IN_MEANING)
    return ", and ".join(reasons)


def _closeness(wording: TextMatches, near: Near, threshold: float) -> dict[int, float]:
    """Each row's similarity in meaning, as a share of the similarity that is needed.

    A short text is near to many things by chance, and so is any text in a large store. Both therefore need more.
    """
    needed = _ENOUGH_SIMILARITY + _PER_MISSING_WORD * max(_FULL_SIZE - wording.size, 0)
    needed -= _PER_HALVING * max(math.log2(_USUAL_STORE / max(near.among, _SMALL_STORE)), 0)
    similarities = list(near.similarity.values())
    if len(similarities) >= NEIGHBOUR_COUNT:
        needed = max(needed, similarities[NEIGHBOUR_COUNT - 1] + _BASELINE_MARGIN)
    if threshold < _UNASKED:
        needed *= _ASKED_FOR_FACTOR
    return {n: similarity / needed for n, similarity in near.similarity.items()}


def _names_other_value(row: Row, in_text: set[tuple[str, str]]) -> bool:
    """Whether a memory and a text name different values after one word: `module named 'yaml'`, `... named 'shop'`."""
    memory_text = row.memory().text
    if not (in_memory := _named_values(memory_text[:_MAX_CHARACTERS])):
        return False
    lowered = memory_text.lower()
    lead_words = {word for word, _ in in_memory}
    values = [value for word, value in in_text if word in lead_words]
    return bool(values) and not any(value in lowered for value in values)


def _named_values(text: str) -> set[tuple[str, str]]:
    """Each quoted name and port number in a text, as a pair of the word before it and the value."""
    return {(word or port, quoted or number) for word, quoted, port, number in _NAMED_VALUE.findall(text.lower())}


def _rarity(term: str, counts: TermWeights) -> float:
    """1 for a term that one memory holds, falling towards 0 as more memories do.

    It falls slowly at first, because a term can name a subject even if many memories are about that subject.
    """
    size = counts.size + _PRIOR_SIZE
    return math.sqrt(math.log(size / (counts.frequencies.get(term, 1) + 0.5)) / math.log(size / 1.5))


def _strength(shared: float, text_size: float, memory_size: float) -> float:
    """The shared weight, less what chance explains, scaled by how much of the shorter text it covers."""
    if not shared:
        return 0.0
    by_chance = text_size * memory_size / _VOCABULARY
    coverage = min(1.0, shared / max(min(text_size, memory_size), shared))
    return (shared - min(by_chance, shared) * (1 - coverage)) * math.sqrt(coverage)
