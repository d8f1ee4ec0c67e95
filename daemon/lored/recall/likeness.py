"""The memories that a new one repeats or contradicts. It goes by their words, so it finds only plain cases."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from lored.index.generation import Generation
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

_CHARACTERS = 600
_COMPARED, _RAREST_TERMS = 4, 8
# The shares of all their words that two texts have in common.
_REPEATING = 0.6
_RELATED = 0.25


def alike(index: Generation, caller: Caller, memory: Memory) -> Iterator[tuple[Memory, Likeness]]:
    if memory.kind in (STATE, DIGEST):
        return
    selection, text = visible(index.rows, caller), memory.text[:_CHARACTERS]
    selection = replace(selection, scopes=(*caller.place.scopes, index.rows.places.aliases.current(memory.scope)))
    words, stance = _words(text), stance_of(text)
    weights = dict(list(weigh_terms(index, selection, sorted(words)).weights.items())[:_RAREST_TERMS])
    for match in search(index, selection, weights, _COMPARED + 1, exact=False):
        if match.row.id == memory.id or len(words & match.terms) < _RELATED * len(words):
            continue
        other = match.row.memory()
        if other.key == memory.key or other.kind in (STATE, DIGEST) or other.details.handoff:
            continue
        its_words = _words(other.text[:_CHARACTERS])
        share = len(words & its_words) / max(len(words | its_words), 1)
        if (
            share >= _RELATED
            and may_overlap(memory, other)
            and are_opposed(stance, stance_of(other.text[:_CHARACTERS]))
        ):
            yield other, "contradiction"
        elif share >= _REPEATING:
            yield other, "duplicate"


def _words(text: str) -> frozenset[str]:
    return frozenset(terms_of(text)) - GRAMMAR
