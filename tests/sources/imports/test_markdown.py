import json

from tests.support.peers import memories_of


def test_plain_notes_become_memories(lore, shop):
    (folder := lore.folder / "notes/ops").mkdir(parents=True)
    (folder / "deploy.md").write_bytes(
        "---\r\nTags: ops\r\nstatus: draft\r\ncreated: 1 March 2026\r\n---\r\nUse kamal".encode("utf-16")
    )
    (folder / "plain.MD").write_text("# Ports\n\nStaging has 5433")
    (folder / "huge.md").write_text("x" * 70_000)
    (folder / "picture.png").touch()
    report = lore.json("import", "markdown", folder.parent, cwd=shop, code=1)
    assert ("watch add" in report["left_out"][0]["why"], "picture.png" in report["notes"][0]) == (True, True)
    deploy = lore.read("repo::acme/shop::ops/deploy")
    assert [deploy[name] for name in ("text", "tags", "created", "details")] == [
        "Use kamal",
        ["ops"],
        "2026-03-01T00:00:00Z",
        {"extra": {"status": "draft"}},
    ]
    assert lore.read("ops/plain", cwd=shop)["title"] == "Ports"


def imported(lore, name, notes):
    (folder := lore.folder / name).mkdir()
    for file, text in notes.items():
        (folder / file).write_text(text)
    return lore.json("import", "markdown", folder)


def test_whatever_is_at_the_top_of_a_note_is_kept(lore):
    texts = {"ruled": "---\nBetween two rules\n---\nBody", "open": "---\nAfter a rule"}
    texts["long"] = f"---\nabstract: {'x' * 3_000}\n---\nBody"
    foreign = {"id": "7", "scope": "backend", "created": "01/02/2026", "title": "T" * 300, "store": "shop"}
    unfit = {"url1": "a", "url2": "b", "标题": "你好"}
    header = "".join(f"{name}: '{its}'\n" for name, its in (foreign | unfit).items())
    notes = {f"{key}.md": text for key, text in texts.items()} | {"own.md": f"---\n{header}---\nBody"}
    assert ["extra" in its for its in imported(lore, "notes", notes)["notes"]] == [True, True]
    assert {key: lore.read(key)["text"] for key in texts} == texts
    extra = lore.read("global::own")["details"]["extra"]
    assert (json.loads(extra.pop("others")), extra) == (unfit, foreign)


def test_no_note_is_written_over_another_in_silence(lore):
    report = imported(lore, "one", {"a.markdown": "First", "a.md": "Second", "b.md": "---\nkey: a\n---\nThird"})
    assert {its["key"]: its["text"] for its in memories_of(lore)} == {"a": "First", "a~2": "Second", "a~3": "Third"}
    assert (len(report["notes"]), report["revised"]) == (2, [])
    assert imported(lore, "two", {"a.md": "From elsewhere"})["revised"] == ["global::a"]
