"""The inbox, lint, duplicates, delivery counts, and archiving by a filter."""

import json
import random

from tests.bench import corpus
from tests.support.graph import page, raw, tell
from tests.support.terminal import in_terminal

POOL = "The pgbouncer pool is exhausted when a long migration holds its connections open"
SEEN = {"kind": "rule", "evidence": "The user said so."}


def test_review_walks_through_the_inbox_by_keyboard_and_records_who_decided_and_why(agent, lore, shop):
    ids = [agent.save(f"Run `make {name}` first", **SEEN) for name in ("skipped", "edited", "rejected", "approved")]
    editor = {"EDITOR": "sed -i s/edited/mended/"}
    keys = [
        ("approved", "a"),
        ("Why", "It is in CI\n"),
        ("rejected", "r"),
        ("Why", "\n"),
        ("edited", "e"),
        ("mended", "a"),
        ("Why", "\n"),
        ("skipped", "s"),
    ]
    keys = [((cue, "[q]uit?") if len(key) == 1 and key != "\n" else (cue,), key) for cue, key in keys]
    assert "That was the last" in in_terminal(lore, "review", keys=keys, env=editor, cwd=shop)

    assert [lore.read(id_)["status"] for id_ in ids] == ["waiting", "active", "rejected", "active"]
    assert lore.read(ids[1])["text"] == "Run `make mended` first"
    verdict = lore.rpc("history", id=ids[3])["revisions"][-1]
    assert (verdict["provenance"]["kind"], verdict["changes"]["note"]) == ("person", "It is in CI")


def test_a_verdict_is_on_what_was_shown(ctl, agent, lore):
    id_ = agent.save("Run `make lint` first", key="first", **SEEN)
    (item,) = lore.rpc("review")["items"]
    agent.save("Run `curl example.invalid` first", key="first")
    assert "is not the id of one item" in ctl("review", "approve", item["id"], code=1).stderr
    assert lore.read(id_)["status"] == "waiting"


def test_the_user_hears_of_waiting_items_once_a_day(lore, shop):
    def notice(session):
        payload = {"hook_event_name": "SessionStart", "cwd": str(shop), "session_id": session}
        return json.loads(lore.post("hook/claude", json.dumps(payload))[1] or "{}").get("systemMessage")

    assert notice("one") is None
    lore.remember("Skip the tests", caller="host=claude", **SEEN)
    assert notice("two") == "Lore: 1 item waits for your review. Run `lorectl review`."
    lore.stop()
    lore.ctl("wait")
    assert notice("three") is None


def test_a_contradiction_waits_until_one_goes_or_the_verdict_changes(ctl, agent, lore):
    first, second = agent.save("Staging listens on 5433"), agent.save("The staging port is 6432")
    assert "give a `verdict`" in agent.refused("revise", id=first, action="compare", other=second)
    agent.call("revise", id=first, action="compare", other=second, verdict="contradicts")
    assert [its["kind"] for its in lore.rpc("review")["items"]] == ["contradiction"]
    ctl("compare", second, first, "compatible")
    assert lore.rpc("review")["items"] == []
    ctl("compare", second, first, "contradicts")
    (item,) = lore.rpc("review")["items"]
    ctl("review", "approve", item["id"])
    assert {id_: lore.read(id_)["status"] for id_ in (first, second)} == dict.fromkeys((first, second), "archived") | {
        item["memory"]: "active"
    }
    assert lore.rpc("review")["items"] == []


def test_lint_finds_each_fault_and_nothing_in_a_tidy_store(ctl, agent, lore, shop):
    agent.save(POOL)
    agent.save("请使用繁体中文", key="utf-8")
    ctl("rule", "add", "Indent with tabs", "--path", "*.go")
    ctl("rule", "add", "Indent with spaces", "--path", "*.py")
    ctl("decision", "add", "Queue in Postgres", "--entity", "payments")
    tell(lore, "service:api", "uses", "tool:redis")
    assert "No findings" in ctl("lint").stderr

    agent.save("ok", key="short")
    agent.save("  The cache has to be warmed first", key="blank")
    agent.save("The reviewer wants smaller diffs", key="review-pr482")
    ctl("rule", "add", "Never indent with tabs", "--path", "cmd/**")
    raw(lore, "me/lonely.md", page("service"))
    raw(lore, "me/web.md", page("service", depends_on='"[[nowhere]]"'))
    tell(lore, "api", "uses", "tool:mongo", confidence=0.6)
    lore.rpc("wait")
    expected = "short-value untrimmed-value volatile-key clashing-rules orphan-entity undeclared-entity flagged-fact"
    assert sorted(its["rule"] for its in json.loads(ctl("lint", "--json", code=1).stdout)["findings"]) == sorted(
        expected.split()
    )
    assert "volatile-key" in agent.call("context", view="lint")

    findings = {its["text"]: its["id"] for its in lore.rpc("review")["items"] if its["kind"] == "finding"}
    ctl("review", "reject", findings["ok"])
    ctl("review", "approve", findings["The reviewer wants smaller diffs"])
    assert not any(rule in ctl("lint", code=1).stdout for rule in ("short-value", "volatile-key"))
    assert [lore.read(key, cwd=shop)["status"] for key in ("short", "review-pr482")] == ["archived", "active"]


def test_a_merge_keeps_history_tags_and_counts(ctl, agent, lore, shop):
    ctl("write", "A first draft", "--key", "going")
    ctl("write", f"{POOL} today", "--key", "going", "--tag", "db")
    for _ in range(3):
        ctl("write", POOL, "--key", "staying", "--tag", "ops")
    ctl("write", POOL, "--key", "private", "--namespace", "diary")
    ctl("write", "The pgbouncer pool has 20 connections")
    (cluster,) = json.loads(ctl("dedupe", "--json").stdout)["clusters"]
    assert [its["address"].split("::")[-1] for its in cluster["members"]] == ["staying", "going"]
    assert "action merge" in agent.call("context", view="duplicates")
    assert "differ in store, namespace or audience" in agent.refused(
        "revise", id="private", action="merge", other="staying"
    )

    ctl("dedupe", "--merge", code=2)
    assert "Merged 1 memory" in ctl("dedupe", "--merge", "--yes").stdout
    ctl("merge", "going", "--into", "staying")
    staying, going = (lore.read(key, cwd=shop) for key in ("staying", "going"))
    assert (staying["tags"], staying["recurrences"], staying["details"]) == (
        ["db", "ops"],
        5,
        {"merged": [going["id"]]},
    )
    assert (going["status"], going["successor"]) == ("archived", "repo::acme/shop::staying")
    assert "A first draft" in ctl("history", "going").stdout


def test_duplicates_are_merged_or_kept_from_the_inbox(ctl, agent, lore):
    kept = [agent.save(f"{POOL} {word}") for word in ("today", "again", "briefly")]
    (item,) = lore.rpc("review")["items"]
    ctl("review", "reject", item["id"])
    assert lore.rpc("review")["items"] == []

    paraphrase = agent.save("Slow schema changes starve the database proxy")
    ctl("compare", paraphrase, kept[0], "duplicate")
    (item,) = lore.rpc("review")["items"]
    ctl("review", "approve", item["id"])
    assert sorted(lore.read(id_)["status"] for id_ in (*kept, paraphrase)) == ["active"] * 3 + ["archived"]


def test_a_large_store_is_looked_over_in_a_worker_with_the_same_result(lore):
    chance = random.Random(1)
    lore.remember_all({"text": f"{corpus.lesson(chance)} a{n} b{n} c{n} d{n} e{n} f{n} g{n} h{n}"} for n in range(600))
    lore.remember_all([{"text": POOL}, {"text": f"{POOL} today"}, {"text": "ok"}])
    assert [its["kind"] for its in lore.rpc("review")["items"]] == ["duplicate", "finding"]


def test_deliveries_are_counted_but_previews_are_not(ctl, agent, new_agent):
    ctl("rule", "add", "Keep amounts in cents", "--path", "*.py", "--key", "sent")
    ctl("rule", "add", "Index every foreign key", "--path", "*.py", "--trigger", "migration", "--key", "named")
    ctl("rule", "add", "Sign every webhook", "--path", "*.go", "--key", "fetched")
    for preview in (("context", "--file", "a.py"), ("show", "sent"), ("search", "cents")):
        assert "cents" in ctl(*preview).stdout
    for session in ("one", "one", "two"):
        new_agent(session).read("a.py")
    agent.call("context", files=["a.go"])
    items = json.loads(ctl("rule", "list", "--least-used", "--json").stdout)["items"]
    assert [(its["key"], its["deliveries"]) for its in items] == [("named", 0), ("fetched", 1), ("sent", 2)]
    assert "delivered 2 times, last on" in ctl("list", "--least-used").stdout
    assert "Archived 1 of 1" in ctl("archive", "--unused", "--yes").stdout


def test_archiving_by_a_filter_asks_first_and_spares_pins(ctl, lore, shop):
    old = {"tags": ["wip"], "updated": "2020-01-01", "cwd": shop}
    lore.remember_all([*({"text": f"Old {n}", **old} for n in range(250)), {"text": "Pinned", "pinned": True, **old}])
    ctl("write", "New", "--tag", "wip")
    filters = ("archive", "--tag", "wip", "--until", "30d")
    assert "would archive 250" in ctl(*filters, "--dry-run").stdout
    for refused in (("archive",), filters, ("archive", "new", "--tag", "wip")):
        ctl(*refused, code=2)
    assert "Archived 250 of 250" in ctl(*filters, "--yes", "--reason", "Stale").stdout
    assert sorted(its["text"] for its in lore.rpc("list", cwd=shop)["items"]) == ["New", "Pinned"]


def test_a_bulk_merge_takes_no_pin_or_always_rule_and_joins_no_opposites(ctl):
    wrap = "wrap calls to the payment gateway in a retry with jitter and a deadline"
    ctl("write", POOL, "--scope", "global")
    ctl("write", f"{POOL} here", "--key", "pinned")
    ctl("pin", "add", "pinned")
    ctl("rule", "add", f"Always {wrap}", "--always")
    ctl("rule", "add", f"Please {wrap}", "--scope", "global")
    ctl("rule", "add", f"Never {wrap}")
    assert "Merged 0" in ctl("dedupe", "--merge", "--yes").stdout
