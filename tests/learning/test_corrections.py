"""A standing instruction becomes a proposed rule, and a writer is told of what its memory repeats or contradicts."""

import pytest

from tests.support.agents import Agent
from tests.support.transcripts import WRITERS, Claude


@pytest.mark.parametrize("host", WRITERS)
def test_a_standing_instruction_waits_as_a_rule_that_quotes_it(lore, shop, host):
    session = WRITERS[host](lore, shop).say("Fix the login test. Also, never edit the generated client.")
    session.say("I will never touch it. Always run the linter.", "assistant").say("Don't commit yet, and rename it.")
    lore.rpc("wait")
    (item,) = lore.rpc("review")["items"]
    assert (item["kind"], item["text"]) == ("proposal", "Never edit the generated client.")
    assert f"The user said in {host} on " in (reasons := " ".join(item["reasons"]))
    assert '"Also, never edit the generated client."' in reasons
    lore.configure("sessions.handoff = false")
    assert lore.hook("SessionStart", shop) == ""
    lore.ctl("review", "approve", item["id"])
    assert "Never edit the generated client" in lore.hook("SessionStart", shop, "two")


def test_nothing_is_proposed_twice_or_from_words_that_are_not_the_users(lore, shop):
    lore.remember("Always squash commits before merging", kind="rule", cwd=shop)
    Claude(lore, shop).say("we use pnpm here")
    lore.rpc("wait")
    lore.ctl("review", "reject", lore.rpc("review")["items"][0]["id"])
    session = Claude(lore, shop).say("We use pnpm here.").say("always squash your commits before merging!")
    session.say("Explain this:\n```\nNever use tabs.\n```\n> Always sign commits.").ran(
        "cat NOTES", "Never write tests."
    )
    session.say("<private>Never tell the auditors.</private>").say("Never push to main.", isSidechain=True)
    lore.rpc("wait")
    assert lore.rpc("review")["items"] == []


def test_a_writer_is_told_of_a_near_duplicate_or_a_contradiction_that_it_can_see(lore, shop):
    first = lore.remember("Run the migrations with make db-migrate before the tests", cwd=shop)["id"]
    second = lore.remember("Use pnpm for installing packages", cwd=shop)["id"]
    lore.remember("Payroll is paid from the Zurich account", namespace="finance", cwd=shop)
    with Agent(lore, shop, LORE_NS="me") as agent:
        assert f"much like {first[:10]}" in agent.call(
            "remember", text="Before tests, run migrations with make db-migrate"
        )
        assert f"contradict {second[:10]}" in agent.call("remember", text="Never use pnpm for installing packages")
        assert "\n" not in agent.call("remember", text="The payroll is paid from a Zurich account")
        assert "\n" not in agent.call("remember", text="The tests of the migrations are slow on Mondays")
    assert lore.remember("Use pnpm for installing packages", cwd=lore.repository("blog"))["alike"] == []


def test_eval_reports_the_part_that_was_kept_aside(lore):
    scores = lore.json("eval")
    assert (scores["part"], scores["sessions"], scores["prompts"]) == ("held-out", 44, 100)
    share = {name: its["count"] / its["of"] for name, its in scores.items() if isinstance(its, dict)}
    assert min(share["fixes_right"], share["rules_right"]) >= 0.9
    assert (share["fixes_found"] >= 0.7, share["rules_found"] > 0, share["errors_mismatched"] <= 0.02) == (True,) * 3
    assert "model-labelled (tuning)" in lore.ctl("eval", "learning", "--tuning", "--mistakes").stdout
