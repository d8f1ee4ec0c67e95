from hypothesis import given
from hypothesis import strategies as st

from lored.review.duplicates import clusters_in


@given(
    st.lists(st.frozensets(st.sampled_from("abcdefghij"), max_size=8), max_size=24), st.sampled_from([0.3, 0.5, 0.8, 1])
)
def test_clusters_are_those_that_comparing_every_pair_gives(texts, threshold):
    expected = [{number} for number in range(len(texts))]
    for one, first in enumerate(texts):
        for other, second in enumerate(texts[:one]):
            if first and len(first & second) / len(first | second) >= threshold:
                joined = [its for its in expected if its & {one, other}]
                expected = [its for its in expected if its not in joined] + [set().union(*joined)]
    found = clusters_in(texts, threshold, set())
    assert sorted(its.members for its in found) == sorted(sorted(its) for its in expected if len(its) > 1)
