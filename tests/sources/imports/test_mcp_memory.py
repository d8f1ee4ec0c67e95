import json


def test_the_reference_servers_file_gives_entities_relations_and_notes(lore):
    lines = [
        {
            "type": "entity",
            "name": "Order_Queue",
            "entityType": "message broker",
            "observations": ["Holds 10k jobs", "Runs on SQS"],
        },
        {"type": "entity", "name": "Harbor", "entityType": "Team", "observations": []},
        {"type": "relation", "from": "Harbor", "to": "Order_Queue", "relationType": "looks after"},
        {"type": "relation", "from": "Order_Queue", "to": "Redis", "relationType": "dependsOn"},
    ]
    (path := lore.folder / "memory.jsonl").write_text("\n".join(map(json.dumps, lines)) + '\n{"type": "ent')
    for imported in ({"schema": 1, "claim": 5, "memory": 2}, {}):
        report = lore.json("import", "mcp-memory", env={"MEMORY_FILE_PATH": str(path)}, code=1)
        assert (report["imported"], [its["where"] for its in report["left_out"]]) == (imported, [f"{path}:5"])
    assert [its["sentence"] for its in lore.rpc("graph", entity="order queue")["facts"]] == [
        "message_broker:order-queue depends_on concept:redis",
        "team:harbor looks_after message_broker:order-queue",
    ]
    assert len(lore.rpc("recall", about="Order queue")["hits"]) == 2


def test_the_whole_graph_in_one_document_imports_with_a_relation_to_oneself(lore):
    graph = {
        "entities": [{"name": "Parser", "entityType": "module", "observations": [" "]}],
        "relations": [{"from": "Parser", "to": "Parser", "relationType": "calls"}],
    }
    (path := lore.folder / "memory.json").write_text(json.dumps(graph, indent=2))
    lore.ctl("import", "mcp-memory", path)
    assert [its["text"] for its in lore.rpc("list", scope="*")["items"]] == ["Parser: calls Parser"]
