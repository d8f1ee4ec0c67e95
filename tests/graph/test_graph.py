"""Facts by rule and by telling, through time, and the inbox."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.graph import derived, facts, inbox, page, raw, tell
from tests.support.secrets import GITHUB_TOKEN
from tests.support.shim import Shim
from tests.support.transcripts import append
from tests.support.user import Refusal

TODAY = str(datetime.now(UTC).date())


def fact_id(user, entity, words):
    (found,) = (its for its in user.rpc("graph", entity=entity, view="history")["facts"] if words in its["sentence"])
    return found["id"][:10]


def test_a_pages_form_gives_facts_with_their_lines(lore):
    body = """# Payments API
depends_on:: [[auth|the auth service]] since 2025-03-01
It once [depends on:: [[Gatekeeper]] from 15 January 2024 until 2025-03-01] and see [[notes/Billing#Plan]], [[Nowhere]].
Not `uses:: [[code]]`, nor std::map, nor ![[auth]].
"""
    raw(
        lore,
        "backend/payments.md",
        page("service", body, owner='"[[payments team]]"', uses="[Postgres, Redis]", aliases="[pay]"),
    )
    raw(lore, "backend/billing.md", page("project", start_date="March 3rd, 2024", owner="[[Zoë]]"))
    raw(lore, "backend/zoe.md", page("person", name="Zoë", skills="Go, SQL"))
    lore.rpc("wait")
    reply = lore.rpc("graph", entity="pay", view="history")
    assert {fact["sentence"]: fact["sources"] for fact in reply["facts"]} == {
        "team:payments-team owns svc:payments": ["raw/backend/payments.md:3"],
        "svc:payments uses concept:postgres": ["raw/backend/payments.md:4"],
        "svc:payments uses concept:redis": ["raw/backend/payments.md:4"],
        "svc:payments depends_on concept:auth from 2025-03-01": ["raw/backend/payments.md:8"],
        "svc:payments depends_on concept:gatekeeper from 2024-01-15 until 2025-03-01": ["raw/backend/payments.md:9"],
        "svc:payments mentions prj:billing": ["raw/backend/payments.md:9"],
    }
    assert [(its["name"], its["aliases"]) for its in reply["entities"]] == [("Payments API", ["pay"])]
    assert facts(lore, "zoe") == [
        "person:zoë has_skill skill:go",
        "person:zoë has_skill skill:sql",
        "person:zoë owns prj:billing",
    ]
    assert "prj:billing start_date 2024-03-03" in facts(lore, "billing")
    raw(lore, "backend/auth.md", page("service"))
    lore.rpc("wait")
    assert facts(lore, "svc:auth") == ["svc:payments depends_on svc:auth from 2025-03-01"]


def test_a_decision_record_needs_no_front_matter(lore):
    record = "# {}\n\nDate: 2025-02-10\n\n* Deciders: Harbor team\n\n"
    record += "## Status\n\n{}\n\n## Context\n\nSlow.\n\n## Decision\n\nUse it.\n"
    raw(lore, "backend/adr/001-passport.md", record.format("Adopt passport", "Superseded by [ADR 2](002-keys.md)"))
    later = record.format("Adopt passkeys", "Accepted").replace("2025-02-10", "2026-01-05")
    raw(lore, "backend/adr/002-keys.md", later)
    lore.rpc("wait")
    lasting = ("context Slow.", "decided_on 2025-02-10", "decided_by team:harbor-team")
    assert set(facts(lore, "001-passport", "history")) == {
        *(f"dec:adopt-passport {said} from 2025-02-10" for said in lasting),
        "dec:adopt-passport decision Use it. from 2025-02-10 until 2026-01-05",
        "dec:adopt-passport status superseded from 2026-01-05",
        "dec:adopt-passkeys supersedes dec:adopt-passport from 2026-01-05",
    }
    assert facts(lore, "ADR-0001", as_of="2025-02-09") == []


def test_a_second_value_ends_the_first_only_of_a_single_valued_relation_whatever_the_order(lore):
    for tool in ("Postgres", "Redis"):
        tell(lore, "service:api", "uses", f"tool:{tool}")
    tell(lore, "api", "owner", "team:B", since="2026-06-01")
    tell(lore, "api", "owner", "team:A", since="2026-03-01")
    uses, first = (
        ["svc:api uses tool:postgres", "svc:api uses tool:redis"],
        "team:a owns svc:api from 2026-03-01 until 2026-06-01",
    )
    assert facts(lore, "api", as_of="2026-07-01") == ["team:b owns svc:api from 2026-06-01", *uses]
    assert facts(lore, "api", as_of="2026-05-31", relation="owner") == facts(lore, "team:a", "history") == [first]
    assert facts(lore, view="changes", since="2026-06-01", until="2026-06-01") == [
        first,
        "team:b owns svc:api from 2026-06-01",
    ]
    assert (facts(lore, "a", as_of="2026-06-01"), inbox(lore)) == ([], [])


def test_what_lore_knew_then_is_apart_from_what_was_true_then(lore):
    tell(lore, "service:api", "lang", value="Go", since="2020-01-01")
    between = datetime.now(UTC)
    tell(lore, "api", "lang", value="Rust", since="2021-01-01")
    assert facts(lore, "api", as_of="2022-01-01") == ["svc:api lang Rust from 2021-01-01"]
    assert facts(lore, "api", as_of="2022-01-01", known_at=between.isoformat()) == ["svc:api lang Go from 2020-01-01"]
    assert facts(lore, known_at=(between - timedelta(days=1)).isoformat()) == []


def test_corrections_outlive_edits_and_rebuilds_and_an_ended_fact_can_become_true_again(lore):
    text = page("service", owner='"[[A team]]"', lang="Go", uses="[Kafka, Redis]", tier="1")
    raw(lore, "backend/api.md", text)
    lore.rpc("wait")
    lore.ctl("graph", "update", fact_id(lore, "api", "Go"), "--value", "Rust")
    lore.ctl("graph", "retract", fact_id(lore, "api", "kafka"))
    lore.ctl("graph", "end", fact_id(lore, "api", "redis"), "--until", "2025-01-01")
    lore.ctl("graph", "assert", "api", "owner", "team:B")
    lore.ctl("graph", "assert", "api", "tier", "--value", "2")
    raw(lore, "backend/api.md", text + "More words.")
    lore.ctl("reindex")
    assert facts(lore, "api") == [
        "svc:api lang Rust",
        f"svc:api tier 2 from {TODAY}",
        f"team:b owns svc:api from {TODAY}",
    ]
    then = ["svc:api lang Rust", "svc:api tier 1 until " + TODAY, f"team:a-team owns svc:api until {TODAY}"]
    assert facts(lore, "api", as_of="2024-01-01") == [*then, "svc:api uses concept:redis until 2025-01-01"]
    assert "svc:api lang Rust" in facts(lore, "api", caller="host=codex&ns=backend")

    tell(lore, "api", "uses", "redis")
    assert facts(lore, "redis", "history") == [
        f"svc:api uses concept:redis {when}" for when in ("until 2025-01-01", f"from {TODAY}")
    ]


def test_a_value_can_go_back_to_an_earlier_one(lore):
    for team, since in (("A", "2020-01-01"), ("B", "2021-01-01"), ("A", "2022-01-01")):
        tell(lore, "service:api", "owner", f"team:{team}", since=since)
    for lang in ("Go", "Rust", "Go"):
        tell(lore, "api", "lang", value=lang)
    assert facts(lore, "api") == [f"svc:api lang Go from {TODAY}", "team:a owns svc:api from 2022-01-01"]
    assert facts(lore, "api", as_of="2020-06-01", relation="owns") == [
        "team:a owns svc:api from 2020-01-01 until 2021-01-01"
    ]


def test_confidence_gates_and_the_inbox(lore):
    agent = {"caller": "host=codex"}
    for tool, confidence in (("a", 0.8), ("b", 0.79), ("c", 0.5), ("d", 0.49)):
        tell(lore, "service:api", "uses", f"tool:{tool}", confidence=confidence, **agent)
    assert facts(lore, "api") == [f"svc:api uses tool:{tool}" for tool in "abc"]
    lore.rpc("relate", action="flag", id=fact_id(lore, "api", "tool:a"), note="Dropped last week?", **agent)
    lore.rpc("relate", action="flag", note="Document the queue", **agent)
    items = lore.json("review")["items"]
    assert [item["kind"] for item in items] == ["suggestion", "flagged", "flagged", "flagged", "quarantined"]
    assert "Only a person" in lore.ctl("review", "approve", items[4]["id"], code=1, env={"CLAUDECODE": "1"}).stderr
    for item, verdict in zip(items, ("approve", "approve", "approve", "reject", "approve"), strict=True):
        lore.ctl("review", verdict, item["id"][:8])
    assert (facts(lore, "api"), inbox(lore)) == ([f"svc:api uses tool:{tool}" for tool in "abd"], [])


def test_pages_that_disagree_or_break_the_schema_go_to_the_inbox(lore):
    raw(lore, "me/api.md", page("service", owner='["[[A team]]", "[[B team]]"]', part_of='"[[Zoe]]"'))
    raw(lore, "me/zoe.md", page("person"))
    lore.rpc("wait")
    assert (inbox(lore), len(facts(lore, "api"))) == ([("quarantined", "svc:api part_of person:zoe")], 2)
    raw(lore, "me/zoe.md", page("person", owns='"[[api]]"'))
    lore.rpc("wait")
    assert [kind for kind, _ in inbox(lore)].count("contradiction") == 3
    lore.ctl("review", "approve", fact_id(lore, "api", "zoe owns"))
    assert facts(lore, "api") == ["person:zoe owns svc:api"]


def test_a_merge_joins_facts_and_names_and_can_be_undone(lore):
    tell(lore, "service:Payments", "uses", "tool:Redis")
    tell(lore, "service:pay-svc", "uses", "redis")
    tell(lore, "pay-svc", "lang", value="Go")
    before = facts(lore)
    lore.ctl("graph", "merge", "pay-svc", "payments")
    assert facts(lore, "svc:pay-svc") == facts(lore) == ["svc:payments lang Go", "svc:payments uses tool:redis"]
    lore.ctl("graph", "unmerge", "pay-svc")
    assert facts(lore) == before
    tell(lore, "payments", "alias", value="Pay Svc")
    assert lore.rpc("graph", entity="pay-svc")["entities"][0]["merged"] == ["svc:pay-svc"]
    lore.ctl("graph", "unmerge", "pay-svc")
    assert facts(lore) == before


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"subject": "new", "relation": "lang", "value": "Go"}, "TYPE:NAME"),
        ({"subject": "api", "relation": "eats", "object": "api"}, "no relation 'eats'"),
        ({"subject": "api", "relation": "part_of", "object": "team:A"}, "wants a project"),
        ({"action": "link", "subject": "api", "relation": "uses", "object": "tool:new"}, "No entity is called"),
        ({"subject": "api", "relation": "lang", "value": "Go", "since": "01/02/2024"}, "year first"),
        ({"subject": "api", "relation": "lang", "value": "G\u200bo"}, "hidden character"),
        ({"action": "end", "id": "abcdef0123"}, "no such fact"),
    ],
)
def test_a_wrong_write_names_its_cause_and_changes_nothing(lore, fields, cause):
    tell(lore, "service:api")
    before = derived(lore)
    with pytest.raises(Refusal, match=cause):
        lore.rpc("relate", **fields)
    assert derived(lore) == before


def test_the_tools_write_once_mask_keep_to_the_scope_and_say_when_they_cut(lore, shop):
    for _ in range(2):
        lore.rpc("relate", subject="service:hub", relation="key", value=GITHUB_TOKEN, cwd=shop, idempotency_key="once")
    assert len(lore.segments()[0].read_bytes().splitlines()) == 2
    with Shim(lore, "--host", "claude", cwd=shop) as shim:
        for number in range(5):
            assert "[claude on" in shim.call(
                "relate", subject=f"service:s{number}", relation="depends_on", object="hub"
            )
        shim.call("relate", subject="s0", relation="part_of", object="Far")
        near, far = (shim.call("graph", view="neighbours", entity="hub", depth=depth) for depth in (1, 2))
        assert ("prj:far" in near, "prj:far" in far, "Cut" in far) == (False, True, False)
        assert shim.call("graph", view="neighbours", entity="hub", limit=3).startswith("Cut")
        assert "entities: project 1, service 6" in shim.call("graph")
        assert "depends_on" in shim.call("graph", view="schema")
        assert len(json.dumps(shim.ask("tools/list")["result"], separators=(",", ":"))) <= 8_000
    assert (facts(lore), GITHUB_TOKEN.encode() in lore.written_bytes()) == ([], False)


def test_the_schema_is_edited_checked_and_upgraded(lore):
    raw(lore, "me/a.md", page("cluster", region="[[eu]]"))
    lore.rpc("wait")
    assert "cluster, region" in lore.rpc("graph")["notes"][0]
    file = lore.home / "stores/personal/schema.json"
    own = {"version": 3, "node_types": {"Cluster": {"id_prefix": "k8s"}, "region": {}, "service": {}}}
    append(
        file,
        json.dumps(own | {"edge_types": {"runs_in": {"from": "cluster", "to": "region", "names": ["region"]}}}).encode(
            "utf-16"
        ),
    )
    before = lore.rpc("wait") and file.read_bytes()
    assert facts(lore) == ["k8s:a runs_in region:eu"]
    assert "Would add node_types.team" in lore.ctl("schema", "upgrade", "--dry-run").stdout
    assert file.read_bytes() == before
    lore.ctl("schema", "upgrade")
    assert (lore.json("schema", "upgrade")["added"], file.with_name("schema.v3.json").read_bytes()) == ([], before)
    assert tell(lore, "team:A", "owns", "service:api")["facts"][0]["sentence"] == "team:a owns service:api"
    file.write_text('{"node_types": {}, "edge_types": {"x": {"from": "y", "to": "*"}}}')
    assert "names `y`" in lore.rpc("wait")["problems"][0]


def test_the_profile_is_the_user_and_contribution_lists_what_the_team_lacks(lore):
    profile = lore.home / "stores/personal/raw/me/profile.md"
    assert lore.ctl("profile").stdout == f"{profile}\n"
    profile.write_text(profile.read_text().replace("name: Me", "name: Zoe").replace("skills: []", "skills: [Go]"))
    raw(lore, "me/api.md", page("service", lang="Go", uses="[[Redis]]"))
    raw(lore, "backend/api.md", page("service", lang="Go"))
    assert (lore.rpc("wait")["problems"], facts(lore, "me")) == ([], ["person:zoe has_skill skill:go"])
    lacking = lore.json("contribution", "backend")
    assert [its["id"] for its in lacking["entities"]] == ["concept:redis"]
    assert [its["sentence"] for its in lacking["facts"]] == ["svc:api uses concept:redis"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (
            "uses:: [[A]] since 2024-02-01, and [[B]] since 2025-05-05",
            ["uses concept:a from 2024-02-01", "uses concept:b from 2025-05-05"],
        ),
        ("uses:: [[A]] (2021-01-01 – 2022-01-01)", ["uses concept:a from 2021-01-01 until 2022-01-01"]),
        ("uses:: Research and Development, none", ["uses concept:research-and-development"]),
        ("uses:: Migration to Office 2019", ["uses concept:migration-to-office-2019"]),
        ("note:: one\nnote:: two\nlang:: {{lang}}", ["note one", "note two"]),
    ],
)
def test_inline_fields_as_people_write_them(lore, line, said):
    for name in ("a1", "a2"):
        raw(lore, f"me/{name}.md", page("service", f"# Overview\n{line}"))
    assert (lore.rpc("wait")["problems"], inbox(lore)) == ([], [])
    assert facts(lore, "a1", "history") == [f"svc:a1 {its}" for its in said]


def test_a_date_that_is_not_understood_is_named(lore):
    lines = ("[[A]] until 03/04/2024", "[[B]] as of 2024-01-01", "[[C]] since 2025 until 2024")
    raw(lore, "me/a.md", page("service", "\n".join(f"uses:: {line}" for line in lines)))
    (problem,) = lore.rpc("wait")["problems"]
    assert all(f"line {number}:" in problem for number in (4, 5, 6))


def test_a_records_status_is_its_latest_word(lore):
    statuses = {"Accepted\n\nSupersedes [0](0-old.md)": "accepted", "Accepted\n\nSuperseded by [[9]]": "superseded"}
    statuses |= {"~~Deprecated~~ ✅ Accepted": "accepted", "Not accepted": "not accepted"}
    for number, status in enumerate(statuses, 1):
        raw(lore, f"me/{number}.md", f"# R{number}\n## Status\n{status}\n## Context\nC\n## Decision\nD")
    lore.rpc("wait")
    assert [its.split(" ", 2)[2] for its in facts(lore, relation="status")] == list(statuses.values())
    assert sorted(facts(lore, relation="supersedes")) == ["dec:9 supersedes dec:r2", "dec:r1 supersedes dec:0-old"]


def test_a_much_discussed_entity_keeps_its_newest_value_and_its_owner(lore):
    raw(lore, "me/gateway.md", page("service", owner="[[Blue team]]"))
    for number in range(230):
        raw(lore, f"me/notes/{number}.md", page("meeting", "On [[gateway]]."))
    lore.rpc("wait")
    for minor in range(1, 30):
        tell(lore, "gateway", "version", value=f"1.{minor}")
    told = lore.hook("UserPromptSubmit", lore.folder, prompt="Tell me about Gateway")
    reply = lore.rpc("graph", entity="gateway", limit=3)
    for text in (told, json.dumps(reply["facts"])):
        assert ("version 1.29" in text, "blue-team owns" in text, reply["cut"]) == (True, True, True)


def test_a_correction_stays_where_its_fact_is_and_a_doubtful_one_only_flags(lore):
    append(lore.folder / "vault/api.md", page("service", notes="Zebra", owner="[[Okapi team]]", uses="[[Ibex]]"))
    lore.ctl("watch", "add", "vault")
    lore.ctl("graph", "end", fact_id(lore, "api", "Zebra"))
    lore.ctl("graph", "update", fact_id(lore, "api", "okapi"), "--object", "team:Tapir")
    assert "no other namespace" in lore.ctl("graph", "end", fact_id(lore, "api", "ibex"), "--ns", "x", code=1).stderr
    lore.ctl("graph", "retract", fact_id(lore, "api", "ibex"), "--confidence", "0.1")
    assert facts(lore, "api") == ["team:tapir owns svc:api", "svc:api uses concept:ibex"]
    assert (inbox(lore), lore.segments()) == ([("flagged", "svc:api uses concept:ibex")], [])


def test_what_ended_by_its_own_dates_can_be_told_anew(lore):
    tell(lore, "service:z", "uses", "tool:pg", since="2020-01-01", until="2021-01-01")
    tell(lore, "z", "uses", "pg")
    assert facts(lore, "z") == [f"svc:z uses tool:pg from {TODAY}"]


def test_the_schema_shows_each_relations_own_ends(lore):
    (line,) = (line for line in lore.ctl("schema").stdout.splitlines() if "depends_on" in line)
    assert "service -> service|tool" in line
