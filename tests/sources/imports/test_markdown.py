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
