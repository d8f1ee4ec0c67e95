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
