import json

from tests.support.peers import (
    RULE,
    contents,
)


def test_a_store_imports_with_its_counts_and_settings_and_only_once(user, shop):
    (notes := user.folder / "notes").mkdir()
    others = [
        {"id": "b", "text": "Quote SQL identifiers", "scope": {"type": "glob", "value": "*.sql"}, "always": True},
        {"id": "c", "text": "Wrap at 80", "status": "pending"},
        {"id": "d", "text": "Be nice\u200b" + "!" * 492},
        {"id": "e", "text": "Odd", "scope": {"type": "planet"}},
    ]
    for name, document in {
        "config.json": {"approval": "auto", "auto_limit": 2, "auto_register": False},
        "shop/project.json": {"name": "shop", "root": str(shop)},
        "shop/rules.json": [RULE, *others],
        "shop/usage.json": {"4d138ebe": {"count": 12, "last": "2026-10-20"}},
        "notes/project.json": {"name": "Notes", "root": str(notes)},
        "notes/rules.json": {"rules": [{"id": "f", "text": "Write in English"}]},
    }.items():
        (path := user.folder / ".lore" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document, indent=2).replace("\n", "\r\n"), encoding="utf-8-sig")
    before, report = contents(user.folder / ".lore"), user.json("import", "rules", code=1)
    assert (report["imported"], report["settings"]) == ({"memory": 5}, {"map_projects": False, "rules.per_session": 2})
    assert ([its["where"][-6:] for its in report["left_out"]], [its[-6:] for its in report["marked"]]) == (
        ["rule 5"],
        ["rule 4"],
    )
    rule = user.read("repo::acme/shop::4d138ebe")
    assert (rule["title"], rule["created"], rule["deliveries"]) == ("Pagination", "2026-10-18T09:12:44Z", 12)
    assert rule["details"] == {
        **{name: RULE[name] for name in ("evidence", "triggers")},
        "section": "src/api",
        "links": RULE["refs"],
        "automatic": True,
        "extra": {"source": "agent"},
    }
    assert sorted(its["text"][:7] for its in user.rpc("list", status="waiting", cwd=shop)["items"]) == [
        "Be nice",
        "Wrap at",
    ]
    assert "Quote SQL" in user.rpc("context", files=["db/a.sql"], cwd=shop)["text"]
    assert "Write in English" in user.hook("SessionStart", notes)
    assert user.json("import", "rules", code=1)["imported"] == {}
    assert (user.read(rule["id"])["deliveries"], contents(user.folder / ".lore")) == (12, before)


def test_rules_are_not_lost_to_their_counts_their_ids_or_their_scopes(lore):
    (folder := lore.folder / "shop").mkdir()
    rules = [RULE | {"owner": "Ann"}, {"id": "b", "text": "One"}, {"id": "b", "text": "Two"}]
    (path := folder / "rules.json").write_text(json.dumps([*rules, {"text": "Where?", "scope": {"value": "src"}}]))
    (folder / "usage.json").write_text('{"4d138ebe": {"cou')
    report = lore.json("import", "rules", path, code=1)
    assert [its["where"] for its in report["left_out"]] == [f"{folder}/usage.json", f"{path}, rule 4"]
    assert [lore.read(f"project::shop::{key}")["text"] for key in ("b", "b~2")] == ["One", "Two"]

    path.write_text(json.dumps([rules[0] | {"text": "Edited there"}, *rules[1:]]))
    (folder / "usage.json").write_text(json.dumps({RULE["id"]: {"count": "12", "last": 1792454400.5}, "b": 3.0}))
    assert lore.json("import", "rules", folder)["revised"] == ["project::shop::4d138ebe"]
    rule = lore.read("project::shop::4d138ebe")
    assert (rule["text"], rule["details"]["extra"]["owner"]) == ("Edited there", "Ann")
    assert (rule["deliveries"], rule["last_delivered"][:10]) == (12, "2026-10-20")
    assert lore.read("project::shop::b")["deliveries"] == 3
