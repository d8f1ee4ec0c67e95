from hypothesis import given
from hypothesis import strategies as st

from lored.model.coverage import anchors_for_file, anchors_of, covers, may_overlap, required_substring
from tests.support.entries import a_memory

NAMES = st.sampled_from(["src", "api", "a.py", "b.ts", "a.test.ts", "[id]"])
PARTS = st.one_of(NAMES, st.sampled_from(["*", "**", "*.py", "a*", "?.ts", "*.test.ts", "[ab].py", "*.[pt]*"]))
GLOBS = st.builds(
    lambda a, parts, z: a + "/".join(parts) + z,
    st.sampled_from(["", "", "/"]),
    st.lists(PARTS, min_size=1, max_size=3),
    st.sampled_from(["", "", "/"]),
)


@given(
    st.lists(GLOBS, min_size=2, max_size=8), st.lists(st.lists(NAMES, min_size=1, max_size=4), min_size=10, max_size=30)
)
def test_the_index_never_passes_over_a_rule_that_covers_a_file(globs, files):
    rules = [a_memory(paths=(glob,)) for glob in globs]
    for file in map("/".join, files):
        covering = [rule for rule in rules if covers(rule, file)]
        assert all(
            anchors_of(rule).keys() & set(anchors_for_file(file)) and required_substring(rule) in file
            for rule in covering
        )
        if not any("." in folder for folder in file.split("/")[:-1]):
            assert all(may_overlap(one, other) for one in covering for other in covering)


def test_a_folder_in_brackets_is_meant_as_it_is():
    assert covers(a_memory(paths=("app/[id]/**",)), "app/[id]/page.tsx")
