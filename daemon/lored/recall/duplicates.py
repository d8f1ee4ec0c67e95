"""Finding memories that a new one repeats or contradicts. Only words are compared, so only obvious cases are found."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.terms import terms_of
from lored.model.caller import Caller
from lored.model.coverage import may_overlap
from lored.model.details import DIGEST, STATE
from lored.model.memories import Memory
from lored.recall.clashes import are_opposed, stance_of
from lored.recall.search import search, weigh_terms
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR

Likeness = Literal["duplicate", "contradiction"]

_MAX_CHARACTERS = 600
_MAX_COMPARED = 4
_MAX_SEARCH_TERMS = 8
# The share of their words that two texts must have in common to count as duplicates, and to contradict each other.
_DUPLICATE_SHARE = 0.6
_RELATED_SHARE = 0.25


def similar_memories(index: Index, caller: Caller, memory: Memory) -> Iterator[tuple[Memory, Likeness]]:
    if memory.kind in (STATE, DIGEST):
        return
    scopes = (*caller.place.scopes, index.rows.places.aliases.current(memory.scope))
    selection = replace(visible(index.rows, caller), scopes=scopes)
    text = memory.text[:_MAX_CHARACTERS]
    words, stance = _words(text), stance_of(text)
    weights = dict(list(weigh_terms(index, selection, sorted(words)).weights.items())[:_MAX_SEARCH_TERMS])
    for match in search(index, selection, weights, _MAX_COMPARED + 1, exact=False):
        if match.row.id == memory.id or len(words & match.terms) < _RELATED_SHARE * len(words):
            continue
        other = match.row.memory()
        if other.key == memory.key or other.kind in (STATE, DIGEST) or other.details.handoff:
            continue
        other_text = other.text[:_MAX_CHARACTERS]
        other_words = _words(other_text)
        share = len(words & other_words) / max(len(words | other_words), 1)
        if share >= _RELATED_SHARE and may_overlap(memory, other) and are_opposed(stance, stance_of(other_text)):
            yield other, "contradiction"
        elif share >= _DUPLICATE_SHARE:
            yield other, "duplicate"


def _words(text: str) -> frozenset[str]:
    return frozenset(terms_of(text)) - GRAMMAR
