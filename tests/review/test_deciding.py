"""Edits in the inbox, its filters, deciding many items at once, and stale memories."""

import random

import pytest

from lored.review.duplicates import clusters_in
from tests.support import inboxes
from tests.support.inboxes import items
from tests.support.terminal import in_terminal
from tests.support.user import Refusal


def test_an_edit_of_a_proposal_to_archive_keeps_the_edited_rule(lore):
    inboxes.retired_rule(lore, "rule")
    (item,) = items(lore)
    lore.rpc("decide", id=item["id"], verdict="approve", text="Watch the pool")
    rule = lore.read("rule")
    assert (rule["status"], rule["text"], items(lore)) == ("active", "Watch the pool", [])
    assert item["edit"]["label"] == "Keep it with this text"


@pytest.mark.parametrize("text", ["Mind the pool", f"Watch {inboxes.words('rule')}"])
def test_an_edit_of_a_proposed_text_keeps_the_proposed_paths(lore, text):
    inboxes.changed_rule(lore, "rule")
    (item,) = items(lore)
    lore.rpc("decide", id=item["id"], verdict="approve", text=text)
    rule = lore.read("rule")
    assert (rule["text"], rule["paths"], items(lore)) == (text, ["new/**"], [])
    assert "new/**" in item["edit"]["effect"]


@pytest.mark.parametrize("make", [inboxes.new_rule, inboxes.changed_rule, inboxes.retired_rule])
def test_an_edit_that_is_refused_decides_nothing(lore, make):
    make(lore, "rule")
    before = inboxes.everything(lore)
    with pytest.raises(Refusal, match="one sentence"):
        lore.rpc("decide", id="rule", verdict="approve", text="Mind the pool. Then mind the queue.")
    assert inboxes.everything(lore) == before


def test_a_verdict_that_fails_half_way_is_taken_back(lore):
    inboxes.overdue(lore, "lease")
    before = inboxes.everything(lore)
    with pytest.raises(Refusal):
        lore.rpc("decide", id="lease", verdict="approve", text="Renew the lease in May", review_by="whenever")
    assert inboxes.everything(lore) == before


def test_items_are_filtered_by_repository_and_kind_and_decided_at_once(lore, shop):
    for name, scope in (("a", "repo::acme/shop"), ("b", "branch::acme/shop::main"), ("c", "repo::acme/blog")):
        inboxes.new_rule(lore, name, scope=scope, cwd=shop)
        inboxes.overdue(lore, f"{name}-due", scope=scope, cwd=shop)
    reply = lore.json("review", "list", "--scope", "repo", "--kind", "rule", cwd=shop)
    assert sorted(item["source"][-1] for item in reply["items"]) == ["a", "b"]
    assert reply["scopes"] == {"repo::acme/shop": 2, "repo::acme/blog": 1}
    assert reply["kinds"] == {"proposal": 2, "rule": 2, "overdue": 2, "lesson": 2}
    assert "no such kind" in lore.ctl("review", "--kind", "rules", code=1).stderr

    everything = ("review", "approve", "--all", "--scope", "repo::acme/shop", "--kind", "proposal")
    for refused in (everything, ("review", "approve"), ("review", "approve", "--kind", "rule")):
        lore.ctl(*refused, code=2)
    assert lore.ctl(*everything, "--yes").stdout.count("Approved") == 2
    assert [item["source"][-1] for item in items(lore, kind="proposal")] == ["c"]


def test_deciding_many_goes_on_after_a_failure_and_reports_it(lore):
    inboxes.contradiction(lore, "pair")
    lore.rpc("revise", id="pair-b", review_by="today")
    inboxes.new_rule(lore, "rule")
    ids = {item["kind"]: item["id"] for item in items(lore)}
    done = lore.ctl("review", "approve", "0123456789", ids["contradiction"], ids["overdue"], ids["proposal"], code=1)
    assert "0123456789 was not decided" in done.stderr
    assert f"{ids['overdue']} was not decided: global::pair-b has changed" in done.stderr
    assert [lore.read(key)["status"] for key in ("pair", "pair-b", "rule")] == ["active", "archived", "active"]


def test_two_findings_on_one_memory_are_both_dismissed(lore):
    lore.remember("ok", key="pr-482")
    first, second = items(lore)
    assert lore.rpc("decide", id=first["id"], also=[second["id"]], verdict="approve")["failed"] == {}
    assert items(lore, rescan=False) == items(lore) == []


def test_a_decision_does_not_look_for_duplicates_again(lore):
    for name in ("merged", "kept"):
        inboxes.duplicates(lore, name)
    first, second = items(lore)
    inboxes.duplicates(lore, "later")
    lore.rpc("decide", id=first["id"], verdict="approve")
    lore.rpc("decide", id=second["id"], verdict="reject")
    # Any look at all memories would have come upon the later pair.
    assert items(lore, rescan=False) == []
    assert [item["source"] for item in items(lore)] == ["personal:global::later"]


def test_a_large_cluster_that_is_kept_apart_does_not_come_back(lore):
    lore.remember_all({"text": f"Drain the {inboxes.words('all')} on Mondays at n{n}"} for n in range(30))
    (item,) = items(lore)
    lore.rpc("decide", id=item["id"], verdict="reject")
    assert (len(item["sides"]), items(lore)) == (30, [])


def test_a_crowd_of_look_alikes_costs_a_bounded_number_of_comparisons_and_hides_no_pair():
    comparisons = 0

    class Counted(frozenset):
        def __and__(self, other):
            nonlocal comparisons
            comparisons += 1
            return frozenset.__and__(self, other)

    chance, vocabulary = random.Random(1), [f"w{n}" for n in range(120)]
    crowd = [Counted(chance.sample(vocabulary, 60)) for _ in range(2_000)]
    pair = [Counted([*vocabulary[:20], "pgbouncer", ending]) for ending in ("today", "again")]
    assert [cluster.members for cluster in clusters_in(crowd + pair, 0.8, set())] == [[2_000, 2_001]]
    assert comparisons <= 500_000


def test_stale_memories_come_ten_at_a_time_and_leave_once_decided(lore, shop):
    def commit(text):
        (shop / "billing.py").write_text(text)
        lore.git("add", "-A", cwd=shop)
        lore.git("commit", "-qm", "Work", cwd=shop)
        lore.rpc("wait", cwd=shop)

    commit("def total_due(order):\n    return 1\n")
    for n in range(13):
        lore.remember(f"Call total_due in billing.py for {inboxes.words(str(n))}", cwd=shop)
    lore.rpc("wait", cwd=shop)
    commit("def other():\n    return 2\n")
    reply = lore.rpc("review")
    assert ([item["kind"] for item in reply["items"]], reply["more_stale"]) == (["stale"] * 10, 3)
    kept, gone, *_ = reply["items"]
    assert kept["reasons"] == ["`total_due` was removed from billing.py."]
    assert len(items(lore, kind="stale")) == 13

    lore.ctl("review", "reject", gone["id"])
    lore.ctl("review", "approve", kept["id"])
    lore.rpc("wait", cwd=shop)
    assert (lore.read(kept["memory"])["stale"], lore.read(gone["memory"])["status"]) == ([], "archived")
    assert len(items(lore, kind="stale")) == 11
    lore.ctl("review", "undo")
    lore.rpc("wait", cwd=shop)
    assert kept in items(lore, kind="stale")


def test_a_list_shows_a_fix_with_its_steps_and_what_each_verdict_does(lore):
    lore.remember("`make` failed. This got it to work:", kind="fix", steps=["make db-up"], propose=True)
    listed = lore.ctl("review", "list").stdout
    assert "This got it to work: 1. make db-up" in listed
    assert "Reject: No agent is told it." in listed
    assert "A person" not in listed


def test_the_terminal_edits_as_the_page_does_and_undoes(lore):
    inboxes.retired_rule(lore, "second")
    inboxes.new_rule(lore, "first")
    keys = [
        (("Proposed rule", "[q]uit?"), "r"),
        (("Why",), "\n"),
        (("retire", "[q]uit?"), "u"),
        (("Proposed rule", "[q]uit?"), "s"),
        (("retire", "[q]uit?"), "e"),
        (("stays, with your text", "[q]uit?"), "a"),
        (("Why",), "\n"),
    ]
    in_terminal(lore, "review", keys=keys, env={"EDITOR": "sed -i s/Watch/Guard/"})
    first, second = lore.read("first"), lore.read("second")
    assert (first["status"], second["status"], second["text"].split()[0]) == ("waiting", "active", "Guard")
