import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.peers import SAMPLES, contents, sample, serving, tool_set
from tests.support.secrets import GITHUB_TOKEN

VERSIONS = ("0.13.1", "0.41.2")


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def comparable(value, hidden=None):
    """Without what docs/moving.md lists: edges' ids, lists' order, and the name and sources of a hidden namespace."""
    if isinstance(value, list):
        shown = (comparable(its, hidden) for its in value if not (isinstance(its, str) and its.split("/")[0] == hidden))
        return sorted(shown, key=lambda its: json.dumps(its, sort_keys=True))
    if not isinstance(value, dict):
        return value
    left_out = ("provenance", "neighbors", *["id"] * ("from" in value)) if "id" in value else ()
    return {name: comparable(its, hidden) for name, its in value.items() if name not in left_out}


def graph_of(user):
    reply = user.rpc("graph", view="at", ever=True, whole=True, limit=1_000)
    return [
        {name: its for name, its in item.items() if name != "author"} for item in reply["entities"] + reply["facts"]
    ]


@pytest.mark.parametrize("version", VERSIONS)
async def test_the_sample_imports_whole_with_no_model_call_and_only_once(user, version):
    home = sample(f"lorekeep/v{version}", user.folder / ".lorekeep")
    before, preview = contents(home), user.json("import", "lorekeep", "--dry-run")
    assert graph_of(user) == []
    report = user.json("import", "lorekeep")
    assert report == preview | {"dry_run": False}
    assert (report["imported"]["document"], report["imported"]["schema"]) == (4, 1)
    assert {"provider.model": "openai/mock", "provider.daily_tokens": 0}.items() <= report["settings"].items()
    assert ("agents" in report["settings"]) == (version == "0.13.1")

    async with tool_set(user, "lorekeep") as tools:
        for fact in lines_of(home / "graph/facts.jsonl"):
            if fact["id"] == "svc:passport":
                fact["props"]["status"] = "stable"  # It waited in the journal.
            if fact["kind"] == "node":
                assert comparable(await tools.json("get_node", id=fact["id"])) == comparable(fact)
            else:
                assert comparable(fact) in comparable((await tools.json("neighbors", id=fact["from"]))["edges"])
        assert (await tools.json("get_node", id="svc:indexer"))["provenance"]["confidence"] == 0.6
        assert (await tools.json("get_node", id="goal:learn-rust"))["props"] == {
            "title": "Learn Rust",
            "timeframe": "2027",
        }
        assert [its["to"] for its in (await tools.json("neighbors", id="svc:mailer"))["edges"]] == ["prj:orchard"]
        assert "error" in await tools.json("get_node", id="svc:rumour")
    inbox = [its["text"] for its in user.rpc("review")["items"]]
    assert [sum(word in its for its in inbox) for word in ("indexer", "rumour", "handle sign-in", "on call")] == [1] * 4
    assert contents(user.home / "stores/personal/raw").keys() == {
        user.home / "stores/personal" / its.relative_to(home) for its in contents(home / "raw")
    }
    assert "svc:ledger" not in str(user.rpc("graph", view="at", caller="host=claude&LOREKEEP_NS=me"))

    user.ctl("config", "unset", "provider.daily_tokens")
    user.rpc("wait")
    assert (user.rpc("compile")["remaining"], user.rpc("status")["spend"]["calls_total"]) == (0, 0)
    retracted = user.rpc("graph", entity="ledger", relation="lang")["facts"][0]["id"]
    user.rpc("relate", action="retract", id=retracted)
    graph, again = graph_of(user), user.json("import", "lorekeep")
    assert (again["imported"], again["settings"], graph_of(user), contents(home)) == ({}, {}, graph, before)


def test_files_as_people_save_them_give_the_same_and_a_torn_line_is_named(lore, new_user):
    lore.ctl("import", "lorekeep", SAMPLES / "lorekeep/v0.41.2")
    other = new_user("other")
    home = sample(
        "lorekeep/v0.41.2", other.folder / "saved", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")
    )
    with (home / "pending/me/journal.jsonl").open("a") as journal:
        journal.write('{"agent": "claude", "confid')
    (torn,) = other.json("import", "lorekeep", home, code=1)["left_out"]
    assert (torn["where"], "torn" in torn["why"]) == (f"{home}/pending/me/journal.jsonl:3", True)
    assert graph_of(other) == graph_of(lore)


def test_what_lorekeep_allows_and_lore_would_not_is_kept(lore):
    home = sample("lorekeep/v0.41.2", lore.folder / "home")
    edge = {"kind": "edge", "type": "owns", "from": "person:zoë", "to": "svc:ledger", "ns": ["backend"]}
    props = {"port": 8080, "image_links": ["a", "b"], "note": f"Use {GITHUB_TOKEN}", "hint": "Go\u200b"}
    added = [
        edge | {"valid_from": "2025-01-01"},
        edge | {"to": "svc:nowhere"},
        {"kind": "node", "id": "api:ledger", "type": "service", "ns": ["My Team"], "props": props},
    ]
    with (home / "graph/facts.jsonl").open("a") as facts:
        facts.writelines(json.dumps(its) + "\n" for its in added)
    (home / "raw/My Team").mkdir()
    (home / "raw/My Team/keys.md").write_text(f"Use {GITHUB_TOKEN}")
    lore.rpc("wait")
    (lore.home / "stores/personal/raw/glossary.md").write_text("My own")
    report = lore.json("import", "lorekeep", home, code=1)
    assert (report["masked"], ["svc:nowhere" in its["why"] for its in report["left_out"]]) == (2, [True])
    assert len(lore.rpc("graph", entity="svc:ledger", relation="owns")["facts"]) == 2
    (entity,) = lore.rpc("graph", entity="api:ledger", whole=True)["entities"]
    assert (entity["namespaces"], entity["properties"]["port"], entity["properties"]["image_links"]) == (
        ["my-team"],
        "8080",
        ["a", "b"],
    )
    assert "hint" not in entity["properties"]
    assert any("Go<U+200B>" in its["text"] for its in lore.rpc("review")["items"])
    assert sorted(its.read_text()[:6] for its in (lore.home / "stores/personal/raw").glob("glossary*")) == [
        "# Glos",
        "My own",
    ]
    assert GITHUB_TOKEN.encode() not in lore.written_bytes()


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
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("namespaces", ["me,backend", "backend"])
async def test_the_read_tools_answer_as_the_real_lorekeeps_do(lore, version, namespaces):
    home, is_old = sample(f"lorekeep/v{version}", lore.folder / "lorekeep"), version == VERSIONS[0]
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
