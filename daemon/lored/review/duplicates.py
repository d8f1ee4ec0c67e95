"""Clustering sets of words by their Jaccard similarity, without comparing every pair.

If each set's words are sorted rarest first, two similar sets must share a word in a short prefix of both, and a second
word at most one place after that prefix. So only sets that share a prefix word are compared, and where many share it,
only those that also share a second word.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# A group of more sets than this is split by a second word.
_SMALL_GROUP = 8
# Within a group, each set is compared with at most this many of those that follow it.
_NEIGHBOURS = 24
# The limit on all comparisons. It is reached only where thousands of sets are made of the same few words.
_COMPARISONS_FOR_A_SET = 100
_COMPARISONS_AT_LEAST = 500_000


class SetCluster(NamedTuple):
    # Positions in the list of sets.
    members: list[int]
    # The lowest and the highest similarity among the pairs that formed the cluster.
    least: float
    most: float


def clusters_in(sets: Sequence[frozenset[str]], threshold: float, apart: set[frozenset[int]]) -> list[SetCluster]:
    """Join similar sets transitively, by union-find. The pairs of positions in `apart` do not count as similar."""
    parents = list(range(len(sets)))

    def root_of(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    links = []
    most = max(_COMPARISONS_AT_LEAST, _COMPARISONS_FOR_A_SET * len(sets))
    for one, other in itertools.islice(_candidate_pairs(sets, threshold), most):
        first, second = root_of(one), root_of(other)
        if first == second:
            continue
        shared = len(sets[one] & sets[other])
        similarity = shared / (len(sets[one]) + len(sets[other]) - shared)
        if similarity >= threshold and frozenset({one, other}) not in apart:
            parents[max(first, second)] = min(first, second)
            links.append((one, similarity))
    similarities, members = defaultdict[int, list[float]](list), defaultdict[int, list[int]](list)
    for number, similarity in links:
        similarities[root_of(number)].append(similarity)
    for number in range(len(sets)):
        members[root_of(number)].append(number)
    return [SetCluster(members[root], min(values), max(values)) for root, values in similarities.items()]


def _candidate_pairs(sets: Sequence[frozenset[str]], threshold: float) -> Iterator[tuple[int, int]]:
    counts = Counter(itertools.chain.from_iterable(sets))
    ranks = {word: rank for rank, word in enumerate(sorted(counts, key=lambda word: (counts[word], word)))}
    # Every set gets the same extra last word, so that two sets with a single word in common also have a second.
    ordered = [(*sorted(map(ranks.__getitem__, words)), len(ranks)) for words in sets]
    # Each prefix, and the one word after it.
    prefixes = [words[: len(words) + 1 - math.ceil(threshold * (len(words) - 1) - 1e-9)] for words in ordered]
    sets_by_word = defaultdict[int, list[int]](list)
    for number in sorted(range(len(sets)), key=ordered.__getitem__):
        for word in prefixes[number][:-1] if sets[number] else ():
            sets_by_word[word].append(number)
    # Rare words come first, so that a crowd of look-alikes cannot use up the comparisons that other sets need.
    for word, numbers in sorted(sets_by_word.items()):
        by_second_word = defaultdict[int, list[int]](list)
        for number in numbers if len(numbers) > _SMALL_GROUP else ():
            for second in prefixes[number][prefixes[number].index(word) + 1 :]:
                by_second_word[second].append(number)
        for group in by_second_word.values() or [numbers]:
            for step in range(1, min(len(group), _NEIGHBOURS + 1)):
                yield from zip(group, group[step:], strict=False)
