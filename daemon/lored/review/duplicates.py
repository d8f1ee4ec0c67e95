"""Clustering sets of words by their Jaccard similarity, without comparing every pair.

Put each set's words in one order, rarest first. Two sets that are similar enough share a word near the start of
both, and a second one at most a place later. So only sets that share such a word are compared, and if many do, only
those that share a second one as well.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_FEW = 8
# In a crowd that shares two rare words, each set is compared with only so many neighbours.
_NEIGHBOURS = 24


class Linked(NamedTuple):
    members: list[int]
    # Of the pairs that joined it.
    least: float
    most: float


def clusters_in(texts: Sequence[frozenset[str]], threshold: float, apart: set[frozenset[int]]) -> list[Linked]:
    """Similar pairs link transitively, but for those that are known to be `apart`."""
    leaders, links = list(range(len(texts))), list[tuple[int, float]]()

    def leader_of(number: int) -> int:
        while leaders[number] != number:
            number, leaders[number] = leaders[number], leaders[leaders[number]]
        return number

    for one, other in _pairs(texts, threshold):
        shared = len(texts[one] & texts[other])
        if (similarity := shared / (len(texts[one]) + len(texts[other]) - shared)) >= threshold:
            first, second = leader_of(one), leader_of(other)
            if first != second and frozenset({one, other}) not in apart:
                leaders[max(first, second)] = min(first, second)
                links.append((one, similarity))
    similarities, members = defaultdict[int, list[float]](list), defaultdict[int, list[int]](list)
    for number, similarity in links:
        similarities[leader_of(number)].append(similarity)
    for number in range(len(texts)):
        members[leader_of(number)].append(number)
    return [Linked(members[leader], min(its), max(its)) for leader, its in similarities.items()]


def _pairs(texts: Sequence[frozenset[str]], threshold: float) -> Iterator[tuple[int, int]]:
    counts = Counter(itertools.chain.from_iterable(texts))
    ranks = {word: rank for rank, word in enumerate(sorted(counts, key=lambda word: (counts[word], word)))}
    # All end in one more word, so that two sets with a single word in common have a second.
    ordered = [(*sorted(map(ranks.__getitem__, words)), len(ranks)) for words in texts]
    starts = [its[: len(its) + 1 - math.ceil(threshold * (len(its) - 1) - 1e-9)] for its in ordered]
    holders = defaultdict[int, list[int]](list)
    for number in sorted(range(len(texts)), key=ordered.__getitem__):
        for word in starts[number][:-1] if texts[number] else ():
            holders[word].append(number)
    for word, numbers in holders.items():
        crowds = defaultdict[int, list[int]](list)
        for number in numbers if len(numbers) > _FEW else ():
            for second in starts[number][starts[number].index(word) + 1 :]:
                crowds[second].append(number)
        for crowd in crowds.values() or [numbers]:
            for step in range(1, min(len(crowd), _NEIGHBOURS + 1)):
                yield from zip(crowd, crowd[step:], strict=False)
