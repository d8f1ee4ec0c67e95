"""The quick way to take the quotation marks off a word gives what shlex does."""

import shlex

from hypothesis import given
from hypothesis import strategies as st

from lored.learning.shell import unquoted


@given(st.sampled_from("'\""), st.text("ab $'\"\\\n", max_size=8))
def test_a_quoted_word_is_read_as_shlex_reads_it(mark, inside):
    word = f"{mark}{inside}{mark}"
    try:
        expected = " ".join(shlex.split(word))
    except ValueError:
        expected = word
    assert unquoted(word) == expected
