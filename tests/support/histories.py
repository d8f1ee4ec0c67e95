"""Generated histories of one record: branches, tied clocks, missing parents, twins, proposals, purges and stubs."""

from hypothesis import strategies as st

from lored.model.entries import stub_of
from tests.support.entries import entry, id_of

_NUMBERS = st.integers(1, 9)
_BODIES = st.fixed_dictionaries(
    {},
    optional={
        "text": st.sampled_from(["red fox", "green owl", "blue eel"]),
        "title": st.sampled_from([None, "Title"]),
        "tags": st.dictionaries(st.sampled_from("ab"), st.booleans()),
        "status": st.sampled_from([{"state": "active"}, {"state": "archived"}, {"state": "archived", "reason": "old"}]),
        "expiry": st.sampled_from([None, {"at": "2099-01-01T00:00:00Z", "days": 3}]),
        "met": st.integers(0, 2),
        "proposed": st.sampled_from([False, False, True]),
        "approves": _NUMBERS.map(id_of),
    },
)


@st.composite
def histories(draw, key="k"):
    entries = [entry(1, {"text": "first"}, key=key)]
    for _ in range(draw(st.integers(1, 9))):
        envelope = {"parents": draw(st.lists(_NUMBERS, max_size=2)), "clock": draw(st.integers(0, 5)), "key": key}
        made = entry(draw(_NUMBERS), draw(_BODIES), **envelope)
        rare = draw(st.integers(0, 19))
        if rare == 18:
            made = entry(draw(st.integers(10, 11)), {"entries": [id_of(draw(_NUMBERS))]}, type="purge", key=key)
        entries.append(stub_of(made) if rare == 19 else made)
    return entries
