import json
import re

import pytest

from tests.support.terminal import in_terminal

REQUESTS = [
    {"text": "Café opens at nine\u2028sharp", "key": "cafe", "tags": ["food"], "kind": "note"},
    {"text": "Staging listens on 5433", "scope": "repo::acme/shop"},
]
CLEAN = "".join(json.dumps(request, ensure_ascii=False) + "\n" for request in REQUESTS)


def state(user):
    items = user.rpc("list", scope="*", all=True)["items"]
    return sorted((item["text"], item["scope"], item["kind"], item["tags"], item["recurrences"]) for item in items)


def test_a_file_as_people_save_it_imports_like_a_clean_one_and_only_once(lore):
    path = lore.folder / "memories.jsonl"
    path.write_text(CLEAN)
    assert lore.json("import", "memories", path) == {"imported": 2, "unchanged": 0, "masked": 0, "errors": []}
    assert state(lore) == [
        (REQUESTS[0]["text"], "global", "note", ["food"], 1),
        (REQUESTS[1]["text"], "repo::acme/shop", "lesson", [], 1),
    ]
    for data in (
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip().replace('"text"', '"Text"').replace("note", "NOTE").replace("acme", "Acme").encode(),
        json.dumps(REQUESTS, indent=2).encode(),
    ):
        path.write_bytes(data)
        assert lore.json("import", "memories", path) == {"imported": 0, "unchanged": 2, "masked": 0, "errors": []}


def test_bad_lines_are_named_and_the_good_ones_are_kept(lore):
    lines = [
        '{"text": "one"}',
        '{"text": "torn',
        '{"txt": "x"}',
        '{"text": "a\u200b"}',
        json.dumps({"text": "x" * 2**22}),
        '{"text": "two"}',
    ]
    reply = lore.json("import", "memories", "-", stdin="\n".join(lines), code=1)
    assert [(error["line"], error["code"]) for error in reply["errors"]] == [
        (2, "invalid"),
        (3, "invalid"),
        (4, "refused"),
        (5, "too_large"),
    ]
    assert [text for text, *_ in state(lore)] == ["one", "two"]


@pytest.mark.parametrize(
    ("data", "cause"), [(None, "No such file"), ('{"text": "é"}'.encode("cp1252"), "save the file as UTF-8")]
)
def test_a_file_that_cannot_be_read_is_explained(user, data, cause):
    if data:
        (user.folder / "file").write_bytes(data)
    assert cause in user.ctl("import", "memories", "file", code=1).stderr


def test_lines_are_requests_in_order_each_with_its_own_folder(lore, shop):
    lines = [{"text": text, "key": "k"} for text in ("red", "blue", "red")] + [{"text": "there", "cwd": str(shop)}]
    for _ in range(2):
        lore.ctl("import", "memories", "-", "--scope", "repo::a/b", stdin="\n".join(map(json.dumps, lines)))
        assert state(lore) == [("red", "repo::a/b", "lesson", [], 3), ("there", "repo::acme/shop", "lesson", [], 1)]


def test_an_export_imports_into_another_home_as_it_was_and_into_its_own_as_nothing(lore, new_user, shop):
    lore.remember_all({"text": f"Note {number}"} for number in range(450))
    for _ in range(3):
        lore.remember("PASSWORD=hunter2 " * 9, key="k", title="Title", tags=["a"], paths=["src"], ttl_days=9, cwd=shop)
    lore.rpc("revise", id="k", action="archive", reason="old", cwd=shop)
    exported = lore.ctl("export").stdout
    assert len(exported.splitlines()) == 451
    assert lore.json("export") == {"memories": [json.loads(line) for line in exported.splitlines()], "others": []}

    other = new_user("other")
    other.configure('tags = ["not-for-exports"]')
    other.ctl("import", "memories", "-", stdin=exported)
    assert other.ctl("export").stdout == exported

    lore.rpc("revise", id="k", text="Changed since", cwd=shop)
    assert lore.json("import", "memories", "-", stdin=exported)["imported"] == 0
    assert lore.read("k", cwd=shop)["text"] == "Changed since"


def test_a_terminal_shows_progress(lore):
    (path := lore.folder / "many.jsonl").write_text("".join(f'{{"text": "Note {number}"}}\n' for number in range(600)))
    screen = in_terminal(lore, "import", "memories", path)
    assert (
        "Importing" in screen,
        "600/600" in re.sub(r"\x1b\[[\d;]*m", "", screen),
        "Imported 600 memories." in screen,
    ) == (True, True, True)
