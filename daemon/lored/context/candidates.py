"""Filters on the memories that may be injected, which briefings and matching share."""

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

_ALL_BUT_RULES = (PASSAGE, *(kind for kind in get_args(Kind) if kind != RULE))
# A memory is left out if its words have a higher Jaccard similarity than this to those of an earlier one.
_NEAR_REPEAT = 0.7


def injectable(index: Index, caller: Caller, *, documents: bool = False) -> Selection:
    """The memories that may be injected for matching some words. Rules are left to `rules.delivery`."""
    kinds = _ALL_BUT_RULES if scopes_with_rules(index.rows, caller.place.scopes) else None
    statuses = (ACTIVE, PASSAGE) if documents else (ACTIVE,)
    return replace(visible(index.rows, caller), hide_shadowed=True, statuses=statuses, kinds=kinds, unasked=True)


def host_has_loaded(caller: Caller, candidate: Candidate) -> bool:
    """Whether a memory mirrors a file that the caller's host gives its model anyway."""
    origin = candidate.memory.provenance
    return bool(origin and origin.file and origin.host and origin.host == caller.host)


def covers_any(memory: Memory, files: Sequence[str]) -> bool:
    """Whether a memory applies to any of these files. A folder counts if a file in it would."""
    return any(covers(memory, file) or covers(memory, f"{file}/_") for file in files)


def without_repeats(candidates: Iterable[Candidate], per_loop: int) -> Iterator[Candidate]:
    """Leave out near-repeats of earlier candidates, and all but the first `per_loop` with any one `loop::` tag."""
    accepted: list[frozenset[str]] = []
    texts: set[str] = set()
    loop_counts: Counter[str] = Counter()
    for candidate in candidates:
        memory, words = candidate.memory, candidate.terms - GRAMMAR
        loops = [tag for tag in memory.tags if tag.startswith("loop::")]
        if memory.text in texts or any(loop_counts[tag] >= per_loop for tag in loops):
            continue
        if any((both := len(words & other)) > _NEAR_REPEAT * (len(words) + len(other) - both) for other in accepted):
            continue
        accepted.append(words)
        texts.add(memory.text)
        loop_counts.update(loops)
        yield candidate
