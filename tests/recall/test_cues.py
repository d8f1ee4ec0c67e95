"""Cues: phrases in a user's words by which a memory is found, and which are never injected."""

import json
from datetime import timedelta

import pytest

from tests.support.entries import NOON, deliver, entry
from tests.support.meaning import needs_model, with_model
from tests.support.remotes import traces
from tests.support.user import Refusal

LESSON = "The format bot commits to open branches, so rebase first."
CUES = ["my push keeps bouncing", "upload to the remote is declined"]
PROMPT = "the push is bouncing again"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def brought_up(user, prompt):
    return [memory["key"] for memory in user.rpc("context", prompt=prompt)["memories"]]


def test_a_cue_brings_up_its_memory_and_is_shown_only_by_read(lore, agent, shop):
    id_ = lore.remember(LESSON, cwd=shop)["id"]
    assert agent.prompt(PROMPT) == ""
    agent.call("revise", id=id_, cues=CUES)
    for told in (agent.prompt(PROMPT), agent.call("recall", query=PROMPT), agent.call("context")):
        assert LESSON in told
        assert "bouncing" not in told
    assert "Cues: my push keeps bouncing; upload to the remote is declined" in agent.call("read", ids=[id_])


@needs_model
def test_a_cue_is_matched_by_its_meaning_until_it_is_cleared(lore):
    lore.remember("Run the vendor script with the legacy flag.", key="vendor", cues=["the app crashes on launch"])
    lore.remember("Icons are drawn as SVG.", key="icons")
    prompt = "application dies immediately at startup, before showing its splash window"
    assert brought_up(lore, prompt) == []
    assert brought_up(with_model(lore), prompt) == ["vendor"]
    lore.ctl("edit", "global::vendor", "--cue", "")
    lore.rpc("wait")
    assert brought_up(lore, prompt) == []


@needs_model
def test_poor_cues_do_not_weaken_a_match_with_the_text(lore):
    def reasons():
        lore.rpc("wait")
        return [its["why"] for its in lore.rpc("context", prompt="why does the format bot commit here")["memories"]]

    id_ = with_model(lore).remember(LESSON)["id"]
    before = reasons()
    lore.rpc("revise", id=id_, cues=["bake sourdough bread", "tune a violin", "paddle a leaking kayak upstream"])
    assert reasons() == before != []


def test_two_memories_that_say_the_same_are_injected_once_whatever_their_cues(lore):
    lore.remember(LESSON, key="one", cues=CUES)
    lore.remember(f"{LESSON} Really.", key="two", cues=["teammate overwrote history", "diverged from origin"])
    assert len(brought_up(lore, "format bot commits to branches")) == 1
    assert len(lore.rpc("context")["memories"]) == 1


def test_an_error_is_not_matched_by_cues(lore):
    lore.remember(LESSON, key="bot", cues=CUES)
    error = "upload declined by the remote"
    assert brought_up(lore, error) == ["bot"]
    assert lore.rpc("context", error=error)["memories"] == []


def test_a_cue_does_not_make_another_subject_take_a_key(lore):
    lore.remember(LESSON, key="format-bot", cues=CUES)
    assert lore.rpc("suggest_key", text="Push notifications keep bouncing")["existing"] is None


def test_cues_stay_with_a_new_text_and_are_replaced_as_a_whole(lore):
    lore.ctl("write", LESSON, "--key", "bot", "--cue", CUES[0], "--cue", CUES[1], "--cue", CUES[0])
    lore.ctl("edit", "global::bot", "--text", "Rebase first.")
    assert lore.read("global::bot")["details"]["cues"] == CUES
    lore.ctl("edit", "global::bot", "--cue", "diverged history")
    assert (lore.found("bouncing"), lore.found("diverged")) == ([], ["bot"])


def test_cues_are_screened_and_limited(lore):
    receipt = lore.remember(LESSON, cues=[f"log in with {TOKEN}", " "])
    assert lore.read(receipt["id"])["details"]["cues"] == ["log in with [masked:github-token]"]
    assert TOKEN.encode() not in lore.written_bytes()
    for cues, cause in (
        (["push\u202efails"], "The cue holds"),
        (["push " * 41], "the limit is 200"),
        ([f"cue {number}" for number in range(9)], "too many cues, and the limit is 8"),
    ):
        with pytest.raises(Refusal, match=cause):
            lore.remember(LESSON, cues=cues)


@pytest.mark.parametrize("fields", [{}, {"kind": "rule"}, {"ttl_days": 30}])
def test_adding_cues_leaves_a_memory_as_old_as_it_was(lore, agent, fields):
    id_ = lore.remember(LESSON, scope="global", **fields)["id"]
    before = lore.read(id_)
    assert "Revised" in agent.call("revise", id=id_, cues=CUES, reason="Grooming")
    after = lore.read(id_)
    assert after["details"]["cues"] == CUES
    for name in ("updated", "recurrences", "expires", "provenance"):
        assert after[name] == before[name]
    lore.rpc("revise", id=id_, cues=CUES[:1], tags=["git"])
    assert lore.read(id_)["updated"] > before["updated"]


def test_proposed_cues_count_only_once_they_are_approved_and_leave_the_date(lore):
    later = NOON + timedelta(days=9)
    proposal = entry(2, {"details": {"cues": CUES}, "proposed": True}, parents=[1], time=later)
    deliver(lore, entry(1, {"text": LESSON}), proposal)
    lore.rpc("wait")
    before = lore.read("global::k")
    assert (lore.found(PROMPT), brought_up(lore, PROMPT), before["details"]) == ([], [], {})
    lore.rpc("revise", id="global::k", action="approve")
    assert (lore.found(PROMPT), brought_up(lore, PROMPT)) == (["k"], ["k"])
    assert lore.read("global::k")["updated"] == before["updated"]


def test_a_purge_takes_the_cues(lore):
    id_ = lore.remember(LESSON, key="bot")["id"]
    lore.rpc("revise", id=id_, cues=["the zanzibar push bounces"])
    assert traces(lore, "zanzibar")
    lore.ctl("purge", id_, "--yes")
    lore.remember(LESSON, key="bot")
    assert (lore.found("zanzibar"), traces(lore, "zanzibar")) == ([], [])


@pytest.mark.parametrize("with_journal", [True, False])
def test_an_export_carries_cues(lore, new_user, with_journal):
    lore.rpc("revise", id=lore.remember(LESSON, key="bot")["id"], cues=CUES)
    (line,) = map(json.loads, lore.ctl("export").stdout.splitlines())
    (other := new_user("other")).start()
    other.remember_all([line if with_journal else line | {"journal": []}])
    for name in ("details", "updated", "recurrences"):
        assert other.read("global::bot")[name] == lore.read("global::bot")[name]


def test_a_repositorys_files_carry_cues_unless_one_is_private(lore, shop, ctl):
    (folder := shop / ".lore/repo/acme/shop").mkdir(parents=True)
    (folder / "vpn.md").write_text(
        "---\ncues: staging times out, preview is unreachable\n---\nConnect the VPN first.\n"
    )
    ctl("trust", "--yes")
    lore.rpc("wait", cwd=shop)
    assert lore.found("preview unreachable", cwd=shop) == ["vpn"]
    ctl("write", LESSON, "--key", "bot")
    ctl("edit", "repo::acme/shop::bot", "--cue", CUES[0])
    assert f'cues: ["{CUES[0]}"]' in (folder / "bot.md").read_text()
    ctl("write", "Invoices go out monthly.", "--key", "billing", "--cue", "bill <private>Initech</private>")
    assert not (folder / "billing.md").exists()


def test_a_merge_keeps_the_cues_of_both(lore):
    kept = lore.remember(LESSON, cues=CUES[:1])["id"]
    lore.rpc("revise", id=lore.remember("Rebase before all else.", cues=CUES)["id"], action="merge", other=kept)
    assert lore.read(kept)["details"]["cues"] == CUES


def test_grooming_lists_memories_without_cues_until_all_have_some(lore, agent, ctl):
    lore.remember_all({"text": f"Lesson number {number} is worth keeping", "scope": "global"} for number in range(25))
    agent.save("Renew the certificate soon", kind="task")
    agent.save(LESSON, cues=CUES)
    assert ctl("lint").stderr.strip() == "No findings."
    for lacking, listed in ((25, 20), (5, 5)):
        _, advice, *lines = agent.call("context", view="lint").splitlines()
        assert (f"without cues: {lacking}." in advice, len(lines)) == (True, listed)
        for line in lines:
            agent.call("revise", id=line.split()[0], cues=["anything at all"])
    assert agent.call("context", view="lint") == "No findings."


def test_a_repositorys_file_with_too_many_cues_keeps_its_memory_and_the_first_cues(lore, shop, ctl):
    cues = [f"cue{n}" for n in range(9)]
    (folder := shop / ".lore/repo/acme/shop").mkdir(parents=True)
    (folder / "vpn.md").write_text(f"---\ncues: [{'long ' * 50}, {', '.join(cues)}]\n---\nConnect the VPN first.\n")
    ctl("trust", "--yes")
    lore.rpc("wait", cwd=shop)
    assert lore.read("repo::acme/shop::vpn", cwd=shop)["details"]["cues"] == cues[:8]
