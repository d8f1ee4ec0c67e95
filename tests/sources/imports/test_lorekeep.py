import json

import pytest

from lored.imports.lorekeep_graph import namespace_of
from tests.support.peers import (
    LOREKEEP_VERSIONS,
    SAMPLES,
    comparable,
    contents,
    lines_of,
    sample,
    tool_set,
)
from tests.support.secrets import GITHUB_TOKEN


def graph_of(user):
    reply = user.rpc("graph", view="at", ever=True, whole=True, limit=1_000)
    return [
        {name: its for name, its in item.items() if name != "author"} for item in reply["entities"] + reply["facts"]
    ]


@pytest.mark.parametrize("version", LOREKEEP_VERSIONS)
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
        edge | {"valid_from": "2025-01-01", "props": {"paged": False}},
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
    owners = lore.rpc("graph", entity="svc:ledger", relation="owns")["facts"]
    assert sorted(its["description"] for its in owners) == ["Harbor owns ledger.", "paged: false"]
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


def test_a_namespace_is_the_same_however_its_accents_are_spelt():
    assert namespace_of("E\u0301quipe") == namespace_of("\u00c9quipe") == "Équipe"
