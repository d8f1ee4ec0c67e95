import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.peers import (
    LOREKEEP_VERSIONS,
    SAMPLES,
    comparable,
    lines_of,
    sample,
    serving,
    tool_set,
)


async def test_every_tool(lore):
    lore.ctl("import", "lorekeep", SAMPLES / "lorekeep/v0.41.2")
    async with tool_set(lore, "lorekeep-old") as old:
        assert len((await old.client.list_tools()).tools) == 14
        assert await old.blocks("search", query="retired sign-in") == ["svc:gatekeeper"]
    async with tool_set(lore, "lorekeep") as tools:
        found = await tools.json("search", query="passport", center_id="svc:ledger")
        (hit,) = (its for its in found["facts"] if its["type"] == "depends_on")
        assert (found["nodes"][0], hit["description"], len(hit["neighbors"])) == (
            "svc:passport",
            "Ledger uses passport for sign-in.",
            2,
        )
        assert [len((await tools.json("search", query="gatekeeper", as_of=its))["facts"]) for its in ("", "all")] == [
            0,
            1,
        ]
        assert (await tools.json("get_node", id="svc:mail-sender"))["_resolved_from_alias"] == "svc:mail-sender"
        assert await tools.json("neighbors", id="svc:nothing") == {"nodes": [], "edges": []}
        then = await tools.json("at_time", time="2024-06-01")
        assert [its["to"] for its in then["edges"] if its["type"] == "depends_on"] == ["svc:gatekeeper"]
        assert "svc:passport" not in [its["id"] for its in then["nodes"]]
        history = list(map(json.loads, await tools.blocks("history", id="svc:ledger")))
        assert [its["valid_from"] for its in history] == ["2024-01-15", None, None, "2024-01-15", "2025-03-01"]
        changes = await tools.json("changes", from_t="2025-03-01", to_t="2025-03-02")
        assert {name: [edge["to"] for edge in its] for name, its in changes.items()} == {
            "began": ["svc:passport"],
            "ended": ["svc:gatekeeper"],
        }
        assert await tools.json("changes", from_t="2025-02-28", to_t="2025-03-01") == {"began": [], "ended": []}
        for mode, params, same in (
            ("at_time", {"time": "2024-06-01"}, then),
            ("history", {"id": "svc:ledger"}, {"items": history}),
            ("changes", {"from_time": "2025-03-01", "to_time": "2025-03-02"}, changes),
        ):
            assert await tools.json("temporal_query", mode=mode, params=params) == {"mode": mode} | same
        context, meta = await tools.json("context"), await tools.json("meta", topic="orchard")
        assert context["namespaces"] == await tools.blocks("list_namespaces") == ["backend", "me", "public"]
        assert context["schema"] == await tools.json("schema")
        assert context["schema"]["node_types"]["person"]["plural"] == "People"
        assert (meta["edge_types"]["depends_on"], meta["provenance"]["agent"], meta["freshness"]["expired"]) == (
            2,
            3,
            1,
        )
        assert meta["coverage"]["node_ids"] == ["person:zoë", "prj:orchard", "svc:ledger"]
        assert (
            json.loads((await tools.client.read_resource("lorekeep://status")).contents[0].text)["nodes"]
            == meta["nodes"]
        )

        node = {"kind": "node", "id": "svc:queue", "type": "service", "props": {"name": "The Queue", "lang": "go"}}
        receipt = await tools.json("propose_fact", fact=node, confidence=0.9)
        assert receipt.keys() == {"accepted", "id", "status", "ns", "proposed_at", "entry_id"}
        assert (receipt["id"], receipt["ns"], receipt["status"]) == ("svc:queue", "me", "merged")
        await tools.json("update_fact", id="svc:queue", props={"lang": "rust"}, confidence=1)
        await tools.json(
            "propose_change", operation="update", payload={"id": "svc:queue", "props": {"team": "x"}}, confidence=1
        )
        assert (await tools.json("get_node", id="svc:queue"))["props"] == {
            "name": "The Queue",
            "lang": "rust",
            "team": "x",
        }
        link = {"from_id": "svc:queue", "to_id": "svc:ledger", "edge_type": "depends_on"}
        edge = (await tools.json("link_facts", **link, confidence=0.9))["id"]
        await tools.json("update_fact", id=edge, props={"description": "For totals."}, confidence=1)
        await tools.json("propose_change", operation="create", payload=node | {"id": "svc:mq"}, confidence=1)
        await tools.json(
            "propose_change",
            operation="link",
            payload=link | {"from_id": "svc:mq", "to_id": "svc:passport"},
            confidence=1,
        )
        await tools.json("merge_entities", from_id="svc:mq", to_id="svc:queue")
        edges = (await tools.json("neighbors", id="svc:queue", edge_type="depends_on"))["edges"]
        assert [(its["to"], its["props"]) for its in edges] == [
            ("svc:ledger", {"description": "For totals."}),
            ("svc:passport", {}),
        ]
        assert "No entity" in (await tools.json("link_facts", **link | {"to_id": "svc:none"}, confidence=1))["error"]

        await tools.json("propose_fact", fact=node | {"id": "svc:hunch"}, confidence=0.2)
        assert (await tools.json("flag_contradiction", fact_a_id="svc:a", fact_b_id="svc:b", description="One"))["note"]
        await tools.json("suggest_improvement", description="Two")
        await tools.json("review_note", kind="contradiction", fact_ids=["svc:c", "svc:d"], description="Three")
        inbox = {its["text"]: its["id"] for its in lore.rpc("review")["items"]}
        assert {"contradiction: svc:a vs svc:b: One", "Two", "contradiction: svc:c vs svc:d: Three"} <= inbox.keys()
        lore.ctl("review", "approve", next(id_ for text, id_ in inbox.items() if "hunch" in text))
        assert (await tools.json("get_node", id="svc:hunch"))["type"] == "service"
        assert not await tools.uncalled()


@pytest.mark.peers
@pytest.mark.parametrize("version", LOREKEEP_VERSIONS)
@pytest.mark.parametrize("namespaces", ["me,backend", "backend"])
async def test_the_read_tools_answer_as_the_real_lorekeeps_do(lore, version, namespaces):
    home, is_old = sample(f"lorekeep/v{version}", lore.folder / "lorekeep"), version == LOREKEEP_VERSIONS[0]
    env = lore.env | {"LOREKEEP_HOME": str(home), "LOREKEEP_NS": namespaces, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    offline = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0)]
    command = [*offline, Path(__file__).parents[2] / f".cache/lorekeep/{version}/bin/lorekeep"]
    lore.ctl("import", "lorekeep", home)
    # Lore serves at once what waits in lorekeep's journals.
    subprocess.run([*command, "resolve"], env=env, cwd=lore.folder, check=True, capture_output=True)
    ids = [its["id"] for its in lines_of(home / "graph/facts.jsonl") if its["kind"] == "node"]
    days = ["2023-01-01", "2024-01-15", "2025-02-28", "2025-03-01", "2026-01-01"]
    temporal = [("history", {"id": its}) for its in ids] + [("at_time", {"time": its}) for its in days]
    names = ("from_t", "to_t") if is_old else ("from_time", "to_time")
    temporal += [("changes", dict(zip(names, (a, b), strict=True))) for a in days for b in days if a < b]
    calls = [("get_node", {"id": its}) for its in ids] + [
        ("neighbors", {"id": its, "depth": n}) for its in ids for n in (1, 3)
    ]
    calls += temporal if is_old else [("temporal_query", {"mode": mode, "params": its}) for mode, its in temporal]
    calls += [
        ("search", {"query": its, "limit": 50})
        for its in ("ledger", "passport", "ruby", "Harbor", "small pull", "none")
    ]
    async with (
        serving([*command, "serve"], env, lore.folder) as real,
        tool_set(lore, "lorekeep" + "-old" * is_old, LOREKEEP_NS=namespaces) as ours,
    ):
        for tool, arguments in calls:
            answers = [
                [json.loads(its) if its[0] == "{" else its for its in await side.blocks(tool, **arguments)]
                for side in (real, ours)
            ]
            assert comparable(answers[1]) == comparable(answers[0], "me" * (namespaces == "backend")), (tool, arguments)
        theirs, own = [
            await side.json("meta") if is_old else (await side.json("context"))["status"] for side in (real, ours)
        ]
        for name in ("nodes", "edges", "node_types", "edge_types", "provenance", "freshness"):
            assert own[name] == theirs[name]


async def test_facts_are_taken_as_lorekeep_spells_them_and_a_fault_is_named_in_its_words(lore):
    async with tool_set(lore, "lorekeep") as tools:

        async def proposed(**fact):
            return await tools.json("propose_fact", fact=fact, confidence=1)

        for name in ("payments", "auth"):
            receipt = await proposed(kind="node", type="service", id=name, ns=["public"], src=[], valid_to=None)
            assert receipt["ns"] == "me"
        assert (await tools.json("update_fact", id="payments", props={"port": 0}, confidence=1))["id"] == "svc:payments"
        ends = {"from": "svc:payments", "to": "svc:auth"}
        await proposed(kind="edge", type="depends_on", **ends, props={"optional": False, "via": ["grpc"]})
        around = await tools.json("neighbors", id="payments")
        assert around["edges"][0]["props"] == {"description": 'optional: false; via: ["grpc"]'}
        assert (await tools.json("get_node", id="payments"))["props"]["port"] == "0"
        assert "`type`" in (await proposed(kind="node", id="svc:x"))["error"]
        assert "`from` and `to`" in (await proposed(kind="edge", type="owns"))["error"]
        assert "`valid_until`" in (await proposed(kind="edge", type="owns", **ends, valid_until="2026-01-01"))["error"]
        assert "date" in (await tools.json("at_time", time=""))["error"]
