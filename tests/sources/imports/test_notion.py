def test_a_notion_export_keeps_kinds_states_relations_and_facts(lore, shop):
    def page(database, number, title, body="", **properties):
        (folder := lore.folder / f"export/Vault/{database} {'d' * 32}").mkdir(parents=True, exist_ok=True)
        folder.with_suffix(".csv").write_text("Title\n")
        lines = "\n".join(f"{name.replace('_', ' ')}: {value}" for name, value in properties.items())
        (folder / f"{title} {number:032x}.md").write_text(f"# {title}\n\n{lines}\n\n{body}\n", encoding="utf-8-sig")
        return f"{title} (../{database}%20{'d' * 32}/{title.replace(' ', '%20')}%20{number:032x}.md)"

    project = page("Projects", 1, "Shop", Status="active")
    old = page("Memories", 2, "Use Redis", "It is known.", Kind="decision", Status="superseded", Project=project)
    page("Memories", 3, "Use SQS", "It is managed.", Kind="decision", Status="accepted", Project=project,
         Supersedes=old, Topic_Key="decision/queue", Tags="infra, queue", Created="March 1, 2026 8:00 PM (GMT+5:30)",
         Review_By="June 1, 2099", Pinned="Yes", Pinned_Priority="7", Audience="all", Keywords="sqs")  # fmt: skip
    page("Memories", 4, "Resize", Kind="task", Task_State="blocked", Blocked_By="The vendor", Review_By="May 2, 2026")
    page("Memories", 5, "Mine", "Private", Kind="note", Status="proposed", Scope_Kind="user", Scope_Key="dev")
    page("Memories", 6, "Grow", "## Steps\n\n1. Drain\n2. Resize", Kind="procedure", Status="accepted")
    page("Facts", 7, "Orders", Predicate="uses", Object="SQS", Valid_From="March 1, 2026", Source=old, Project=project)
    for imported in ({"memory": 5, "claim": 3}, {}):
        assert lore.json("import", "markdown", lore.folder / "export", cwd=shop)["imported"] == imported
    items = {its["title"]: its for its in lore.rpc("list", all=True, cwd=shop)["items"]}
    assert {title: (its["scope"], its["kind"], its["status"]) for title, its in items.items()} == {
        "Use Redis": ("project::shop", "decision", "superseded"),
        "Use SQS": ("project::shop", "decision", "active"),
        "Resize": ("global", "task", "active"),
        "Mine": ("global", "note", "waiting"),
        "Grow": ("global", "procedure", "active"),
    }
    sqs = items["Use SQS"]
    assert (sqs["key"], sqs["tags"], sqs["created"]) == ("decision/queue", ["infra", "queue"], "2026-03-01T14:30:00Z")
    assert [sqs["details"][name] for name in ("supersedes", "priority", "review_by")] == [
        [items["Use Redis"]["id"]],
        7,
        "2099-06-01",
    ]
    assert (items["Resize"]["details"]["due"], items["Resize"]["details"]["blocker"]) == ("2026-05-02", "The vendor")
    assert (items["Mine"]["audience"], items["Grow"]["details"]["steps"]) == (["user:dev"], ["Drain", "Resize"])
    (fact,) = lore.rpc("graph", entity="orders", cwd=shop)["facts"]
    assert (fact["sentence"], fact["sources"]) == ("concept:orders uses concept:sqs from 2026-03-01", ["Use Redis"])
