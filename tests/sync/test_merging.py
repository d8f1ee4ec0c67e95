"""Documents and the schema merge three ways; journals merge as sets."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.model import segments, threeway
from lored.model.entries import Entry, stub_of, to_line
from tests.support.remotes import document, exported, sync

LINES = "# Plan\n\none\n\ntwo\n\nthree\n\nfour\n"


@pytest.fixture
def apart(laptop, desktop, remote):
    """Makes changes on both devices while neither can reach the remote, and then lets them meet."""

    def change(on_laptop, on_desktop):
        sync(laptop, desktop)
        away = remote.path.rename(remote.path.with_name("away"))
        on_laptop(), on_desktop()
        away.rename(remote.path)
        sync(laptop, desktop, laptop)
        assert files(laptop) == files(desktop)
        return files(laptop)

    return change


def files(user):
    top = document(user, "")
    return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_edits_of_different_lines_are_merged_however_the_file_is_saved(laptop, desktop, apart, encoding, newline):
    document(laptop, "me/plan.md", LINES)
    saved = LINES.replace("four", "FOUR").replace("\n", newline).encode(encoding)
    merged = apart(
        lambda: document(laptop, "me/plan.md", LINES.replace("one", "ONE")),
        lambda: document(desktop, "me/plan.md", saved),
    )
    expected = LINES.replace("one", "ONE").replace("four", "FOUR")
    assert merged == {"me/plan.md": expected.replace("\n", newline).encode(encoding)}
    assert laptop.rpc("review")["items"] == []


@pytest.mark.parametrize(("verdict", "kept"), [("approve", "laptop"), ("reject", "desktop")])
def test_where_that_fails_both_are_kept_and_the_inbox_says_so(laptop, desktop, apart, verdict, kept):
    document(laptop, "me/plan.md", LINES)
    merged = apart(
        lambda: document(laptop, "me/plan.md", LINES.replace("two", "laptop")),
        lambda: document(desktop, "me/plan.md", LINES.replace("two", "desktop")),
    )
    assert sorted(merged.values()) == [LINES.replace("two", name).encode() for name in ("desktop", "laptop")]
    (item,) = laptop.rpc("review")["items"]
    assert item["text"] == "raw/me/plan.md was changed on two devices, and both versions are kept"

    laptop.ctl("review", verdict, item["id"])
    sync(laptop, desktop)
    assert files(desktop) == {"me/plan.md": LINES.replace("two", kept).encode()}
    assert desktop.rpc("review")["items"] == []


def test_deletions_and_renames_travel_and_an_edit_outweighs_them(laptop, desktop, apart):
    for name in ("gone", "moved", "edited"):
        document(laptop, f"me/old/{name}.md", name)

    def tidy():
        document(laptop, "me/old/gone.md").unlink()
        document(laptop, "me/old/edited.md").unlink()
        document(laptop, "me/old/moved.md").rename(document(laptop, "me/moved.md"))

    assert apart(tidy, lambda: document(desktop, "me/old/edited.md", "more")) == {
        "me/moved.md": b"moved",
        "me/old/edited.md": b"more",
    }


def test_a_file_and_a_folder_of_one_name_are_both_kept(laptop, desktop, apart):
    merged = apart(
        lambda: document(laptop, "me/plan", "file"), lambda: document(desktop, "me/plan/a.md", "in a folder")
    )
    assert sorted(merged.values()) == [b"file", b"in a folder"]


def test_a_document_that_is_held_back_still_takes_the_other_devices_edit(laptop, desktop, remote):
    document(laptop, "me/plan.md", LINES)
    sync(laptop, desktop)
    document(laptop, "me/plan.md", LINES.replace("one", "password=hunter2hunter2"))
    document(desktop, "me/plan.md", LINES.replace("four", "FOUR"))
    sync(desktop, laptop, desktop)
    assert files(laptop)["me/plan.md"].decode() == LINES.replace("one", "password=hunter2hunter2").replace(
        "four", "FOUR"
    )
    assert b"hunter2" not in remote.text()


def test_the_schema_merges_by_member(laptop, desktop, apart):
    laptop.rpc("schema", create=True)

    def adding(user, name, prefix):
        def add():
            schema = json.loads((path := user.home / "stores/personal/schema.json").read_text())
            schema["node_types"][name] = {"id_prefix": prefix}
            path.write_text(json.dumps(schema))

        return add

    apart(adding(laptop, "kiln", "k"), adding(desktop, "glaze", "g"))
    assert laptop.rpc("graph", view="schema")["schema"]["node_types"].keys() >= {"kiln", "glaze"}
    apart(adding(laptop, "kiln", "kl"), adding(desktop, "kiln", "kn"))
    assert ["schema.json was changed" in item["text"] for item in laptop.rpc("review")["items"]] == [True]
    assert laptop.rpc("status")["problems"] == []


def test_what_someone_commits_by_hand_cannot_harm_a_store(laptop, desktop, remote):
    laptop.remember("Use pnpm", key="pnpm")
    sync(laptop)
    clone = remote.clone("by-hand")
    (segment,) = clone.glob("journal/*")
    segment.write_bytes(b"<<<<<<< HEAD\r\n" + segment.read_bytes().replace(b"\n", b"\r\n") + b"=======\n>>>>>>> main\n")
    (clone / "raw/me").mkdir(parents=True)
    os.symlink(desktop.home / "config.toml", clone / "raw/me/link.md")
    (clone / "config.toml").write_text("mode = 'off'")
    remote.push_all(clone)
    sync(desktop, laptop)

    assert desktop.found("pnpm") == ["pnpm"]
    assert b"<<<" not in desktop.segments()[0].read_bytes()
    assert desktop.rpc("status")["problems"] == []
    assert files(desktop) == {}
    assert {"config.toml", "raw/me/link.md"} <= set(remote.files())


def test_two_copies_of_one_segment_that_have_both_grown_settle(laptop, desktop, remote, apart):
    """As when a virtual machine is cloned while it runs."""
    laptop.remember("First")
    sync(laptop, desktop)
    (theirs,) = desktop.segments()

    def append_a_line():
        entry = Entry(v=1, id="a" * 32, clock=1, record="b" * 20, type="later")
        theirs.write_bytes(theirs.read_bytes() + to_line(entry))

    apart(lambda: laptop.remember("Second"), append_a_line)
    laptop.remember("Third")
    sync(laptop, desktop, laptop)
    before = remote.commits()
    sync(desktop, laptop, desktop)
    assert remote.commits() == before
    assert exported(laptop) == exported(desktop)
    assert len(exported(desktop).splitlines()) == 3


ENTRIES = [
    Entry(v=1, id=f"{n:032x}", clock=n, record="c" * 20, type="memory", body={"text": f"t{n}"}) for n in range(5)
]
SEGMENTS = st.lists(
    st.sampled_from([*map(to_line, ENTRIES), *(to_line(stub_of(its)) for its in ENTRIES), b"=======\n", b'{"v":1\n'])
).map(b"".join)


@given(SEGMENTS, SEGMENTS, SEGMENTS)
def test_a_union_is_the_same_set_in_any_order_and_a_stub_wins(first, second, third):
    merged = segments.union(segments.union(first, second), third)
    assert set(merged.splitlines()) == set(segments.union(third, segments.union(second, first)).splitlines())
    assert segments.union(merged, first) == merged
    assert segments.stubs_in(merged) == segments.stubs_in(first + second + third)
    assert not segments.has_purged_content(merged, merged)
    assert {its.id for its in segments.entries_in(merged)} == {
        its.id for its in segments.entries_in(first + second + third)
    }


TABLES = st.dictionaries(
    st.sampled_from("abc"), st.integers(0, 2) | st.dictionaries(st.sampled_from("xy"), st.integers(0, 2))
)


@given(TABLES, TABLES, TABLES)
def test_a_merge_of_json_keeps_each_sides_change_whichever_side_does_it(base, ours, theirs):
    try:
        merged = threeway.merge_json(base, ours, theirs)
    except threeway.MergeConflict:
        with pytest.raises(threeway.MergeConflict):
            threeway.merge_json(base, theirs, ours)
        return
    assert merged == threeway.merge_json(base, theirs, ours)
    for name in "abc":
        if theirs.get(name) == base.get(name):
            assert merged.get(name) == ours.get(name)
