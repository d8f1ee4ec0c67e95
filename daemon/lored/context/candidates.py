"""Which memories may be offered unasked, whatever the occasion."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.rule_rows import scopes_with_rules
from lored.index.selection import Selection
from lored.model.caller import Caller
from lored.model.coverage import covers
from lored.model.details import RULE
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Kind, Memory
from lored.model.passages import PASSAGE
from lored.recall.injection import Candidate
from lored.recall.visibility import visible
from lored.recall.words import GRAMMAR

_NO_RULES = (PASSAGE, *(kind for kind in get_args(Kind) if kind != RULE))
# The share of their words that two memories must have in common for the second to be left out.
_NEAR_REPEAT = 0.7


def serving(index: Index, caller: Caller, *, documents: bool = False) -> Selection:
    """Rules come by their own way."""
    kinds = _NO_RULES if scopes_with_rules(index.rows, caller.place.scopes) else None
    statuses = (ACTIVE, PASSAGE)[: 1 + documents]
    return replace(visible(index.rows, caller), hide_shadowed=True, statuses=statuses, kinds=kinds, unasked=True)


def has_loaded(caller: Caller, candidate: Candidate) -> bool:
    """Whether a memory mirrors a file that the caller's host gives its model anyway."""
    origin = candidate.memory.provenance
    return bool(origin and origin.file and origin.host and origin.host == caller.host)


def covers_any(memory: Memory, files: Sequence[str]) -> bool:
    """A folder is covered if its files would be."""
    return any(covers(memory, file) or covers(memory, f"{file}/_") for file in files)


def varied(candidates: Iterable[Candidate], per_loop: int) -> Iterator[Candidate]:
    """Leave out near-repeats of what came before, and all but the first lessons of any one learning loop."""
    taken: list[frozenset[str]] = []
    texts: set[str] = set()
    loops: Counter[str] = Counter()
    for candidate in candidates:
        memory, words = candidate.memory, candidate.terms - GRAMMAR
        its_loops = [tag for tag in memory.tags if tag.startswith("loop::")]
        if memory.text in texts or any(loops[tag] >= per_loop for tag in its_loops):
            continue
        if any((both := len(words & other)) > _NEAR_REPEAT * (len(words) + len(other) - both) for other in taken):
            continue
        taken.append(words)
        texts.add(memory.text)
        loops.update(its_loops)
        yield candidate
