import random

from hypothesis import given
from hypothesis import strategies as st

from lored.model.entries import stub_of
from lored.model.merge import History
from lored.model.places import Alias, Aliases
from lored.model.resolving import resolve
from tests.support.entries import entry, id_of
from tests.support.histories import histories

ARCHIVE = {"status": {"state": "archived", "reason": "obsolete"}}
RESTORE = {"status": {"state": "active"}}


def memory(*entries):
    return resolve("personal", History(entries))


@given(histories(), st.randoms(use_true_random=False))
def test_any_order_and_repetition_of_the_same_entries_gives_the_same_state(entries, chance: random.Random):
    arrived = entries + chance.choices(entries, k=chance.randrange(len(entries) * 2))
    chance.shuffle(arrived)
    assert memory(*arrived) == memory(*entries)
    assert History(arrived).entries == History(entries).entries
    assert History(arrived).heads() == History(entries).heads()


@given(histories())
def test_shrinking_what_is_purged_changes_nothing_and_the_old_lines_cannot_bring_it_back(entries):
    shrunk = History(entries).entries
    assert memory(*shrunk) == memory(*entries) == memory(*shrunk, *entries)


def test_each_field_goes_to_the_highest_clock_and_the_id_settles_a_tie():
    first = entry(1, {"text": "first", "met": 1})
    merged = memory(
        first,
        entry(2, {"text": "laptop", "title": "From the laptop"}, parents=[1], clock=9),
        entry(3, {"text": "desktop"}, parents=[1], clock=9),
        entry(4, {"text": "phone", "kind": "note"}, parents=[1], clock=5),
    )
    assert (merged.text, merged.title, merged.kind) == ("desktop", "From the laptop", "note")
    assert merged.conflicts == ("text",)


def test_a_text_that_builds_on_both_sides_settles_the_conflict():
    sides = [entry(1, {"text": "a"}), entry(2, {"text": "b"})]
    assert History(sides).heads() == (id_of(1), id_of(2))
    assert memory(*sides, entry(3, {"tags": {"x": True}}, parents=[1, 2])).conflicts == ("text",)
    assert memory(*sides, entry(3, {"text": "c"}, parents=[1, 2])).conflicts == ()


def test_tags_merge_by_element_and_counts_add_up():
    merged = memory(
        entry(1, {"text": "t", "tags": {"db": True, "ci": True}, "met": 1}),
        entry(2, {"tags": {"ci": False}, "met": 1}, parents=[1]),
        entry(3, {"tags": {"flaky": True}, "met": 1}, parents=[1]),
    )
    assert (merged.tags, merged.recurrences, merged.revisions) == (("db", "flaky"), 3, 3)


def test_concurrent_transitions_take_the_less_active_state_with_its_reason():
    shared = [entry(1, {"text": "t"}), entry(2, ARCHIVE, parents=[1]), entry(3, RESTORE, parents=[2])]
    assert memory(*shared).status == "active"
    merged = memory(*shared, entry(4, ARCHIVE, parents=[3]), entry(9, RESTORE, parents=[2]))
    assert (merged.status, merged.reason, merged.conflicts) == ("archived", "obsolete", ("status",))


def test_the_last_approved_revision_is_served():
    proposed = entry(1, {"text": "one", "proposed": True})
    assert memory(proposed).status == "waiting"
    approved = [proposed, entry(2, {"approves": id_of(1)}, parents=[1])]
    second = entry(3, {"text": "two", "proposed": True}, parents=[2])
    assert (memory(*approved, second).status, memory(*approved, second).text) == ("active", "one")
    assert memory(*approved, second, entry(4, {"approves": id_of(3)}, parents=[3])).text == "two"


def test_of_two_entries_with_one_id_the_lowest_clock_wins_and_counts_once():
    merged = memory(entry(1, {"text": "late", "met": 1}, clock=8), entry(1, {"text": "early", "met": 1}, clock=2))
    assert (merged.text, merged.recurrences) == ("early", 1)


def test_a_purge_takes_descendants_too_and_writing_again_starts_afresh():
    old = [entry(1, {"text": "private", "met": 1}), entry(2, {"text": "private too", "met": 1}, parents=[1])]
    purge = entry(3, {"entries": [id_of(1)]}, type="purge")
    assert memory(*old, purge) is None
    assert memory(*old, stub_of(old[0])) is None
    assert "private" not in repr(History([*old, purge]).entries)
    assert History([*old, purge]).heads() == ()
    fresh = memory(*old, purge, entry(4, {"text": "new", "met": 1}))
    assert (fresh.text, fresh.recurrences, fresh.revisions) == ("new", 1, 1)


def test_a_record_that_needs_an_unknown_feature_is_withheld_whole():
    assert memory(entry(1, {"text": "t"}), entry(2, {}, parents=[1], needs=("telepathy",))) is None


def test_an_unknown_type_of_entry_that_needs_nothing_is_passed_over():
    assert memory(entry(1, {"text": "t"}), entry(2, {"text": "x"}, parents=[1], type="applause")).text == "t"


def test_aliases_chain_move_branches_and_can_be_undone():
    moved = [Alias("repo::a/one", "repo::a/two"), Alias("repo::a/two", "repo::a/three")]
    assert Aliases(moved).current("repo::a/one") == "repo::a/three"
    assert Aliases(moved).current("branch::a/one::main") == "branch::a/three::main"
    assert Aliases([*moved, Alias("repo::a/one", "repo::a/one")]).current("repo::a/one") == "repo::a/one"


@given(st.lists(st.builds(Alias, *[st.sampled_from([f"repo::a/{n}" for n in "wxyz"])] * 2), min_size=1))
def test_every_alias_leads_to_a_scope_that_stays_put(aliases):
    current = Aliases(aliases).current
    assert all(current(current(alias.old)) == current(alias.old) for alias in aliases)
    assert current(aliases[-1].old) == current(aliases[-1].new)
