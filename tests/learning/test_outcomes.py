"""Marking memories helpful or wrong, and `why`."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from lored.model.caller import Provenance
from lored.model.entries import Entry
from lored.model.outcomes import outcomes_of
from tests.support.agents import Agent
from tests.support.remotes import Remote

PROMPT = "Why does the ledger export time out?"


def mark(user, id_, action, session, **fields):
    return user.rpc("revise", id=id_, action=action, caller=f"host=claude&CLAUDE_CODE_SESSION_ID={session}", **fields)


def test_what_helps_rises_and_being_shown_changes_nothing(lore, shop):
    older = lore.remember("The ledger export times out behind the proxy", key="older", cwd=shop)["id"]
    lore.remember("The ledger export times out without an index", key="newer", cwd=shop)
    before = lore.read(older)
    for session in range(5):
        assert "proxy" in lore.hook("UserPromptSubmit", shop, f"s{session}", prompt=PROMPT)
    assert lore.found("ledger export", cwd=shop) == ["newer", "older"]
    with Agent(lore, shop) as agent:
        for _ in range(3):
            agent.call("revise", id=older, action="helpful")
    after = lore.read(older)
    assert (after["outcomes"], after["updated"], after["revisions"]) == ({"helpful": 1}, before["updated"], 1)
    assert lore.found("ledger export", cwd=shop) == ["older", "newer"]
    for told in (lore.hook("SessionStart", shop, "a"), lore.hook("UserPromptSubmit", shop, "b", prompt=PROMPT)):
        assert told.index("proxy") < told.index("index")


def test_three_sessions_silence_a_memory_until_it_is_revised(lore, shop):
    id_ = lore.remember("The ledger export times out behind the proxy", key="export", cwd=shop)["id"]
    for session in ("a", "a", "a", "b", "c"):
        assert "proxy" in lore.rpc("context", prompt=PROMPT, cwd=shop)["text"]
        mark(lore, id_, "wrong", session, reason="There is no proxy")
    assert "proxy" not in lore.hook("SessionStart", shop) + lore.hook("UserPromptSubmit", shop, prompt=PROMPT)
    assert lore.rpc("recall", query="ledger", cwd=shop)["hits"][0]["remarks"] == [
        'marked wrong 3×: "There is no proxy"',
        "keeps failing",
    ]
    mark(lore, id_, "confirm", "d")
    assert "There is no proxy" in lore.ctl("review", "list").stdout
    lore.ctl("edit", id_, "--text", "The ledger export times out on Sundays")
    assert (lore.rpc("review")["items"], "Sundays" in lore.hook("SessionStart", shop, "two")) == ([], True)
    lore.ctl("mark", id_, "WRONG")
    lore.ctl("review", "reject", id_)
    assert "is archived" in lore.ctl("mark", id_, "helpful", code=1).stderr


def test_agents_cannot_vote_a_persons_rule_or_pin_away(lore, shop):
    ids = [
        lore.remember("Keep handlers thin", kind="rule", cwd=shop)["id"],
        lore.remember("Mind the quota", pinned=True)["id"],
    ]
    for session in "abc":
        mark(lore, ids[0], "wrong", session, also=ids[1:])
    told = lore.hook("SessionStart", shop)
    assert ("thin" in told, "quota" in told, len(lore.rpc("review")["items"])) == (True, True, 2)


def test_a_mark_on_a_teams_memory_follows_the_user_and_never_reaches_the_team(new_user, tmp_path):
    team, own = Remote(tmp_path, "team.git"), Remote(tmp_path, "own.git")
    author, laptop, desktop = map(new_user, ("author", "laptop", "desktop"))
    author.ctl("store", "add", "acme", team)
    id_ = author.remember("Deploy with kamal", store="acme")["id"]
    author.ctl("backup")
    for user in (laptop, desktop):
        user.ctl("store", "add", "acme", team, "--read-only")
        user.ctl("backup", "--init", own, "--yes")
    laptop.ctl("mark", id_, "wrong", "--reason", "We left kamal in autumn")
    for user in (laptop, desktop, author):
        user.ctl("backup")
    assert ["kamal" in user.hook("SessionStart", user.folder) for user in (laptop, desktop, author)] == [
        False,
        False,
        True,
    ]
    assert b"autumn" not in team.text()


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["worked", "failed", "wrong", "confirmed"]))),
    st.randoms(),
)
def test_outcomes_do_not_depend_on_the_order_of_arrival(votes, random):
    entries = [
        Entry(
            v=1, id=f"{number:032x}", clock=number, record="0" * 20, type="outcome",
            time=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number // 2),
            caller=Provenance(kind="agent", session=session), body={"store": "personal", "digest": 1, "result": result},
        )
        for number, (session, result) in enumerate(votes)
    ]  # fmt: skip
    outcomes = outcomes_of(entries, "device", 1)
    assert outcomes == outcomes_of(random.sample(entries, len(entries)) + entries[:2], "personal", 1)
    assert outcomes.worked + outcomes.failed + outcomes.wrong <= len({session for session, _ in votes})


def test_why_accounts_for_every_character_and_says_what_came_near(lore, shop):
    assert "lorectl doctor" in lore.ctl("why", cwd=shop, code=1).stderr
    strong = lore.remember("The ledger export times out behind the quota proxy", cwd=shop)["id"]
    weak = lore.remember("The ledger export rounds half to even, as the auditors in Oslo have asked", cwd=shop)["id"]
    # A first task would bring the weaker match too.
    lore.hook("UserPromptSubmit", shop, "abc-1", prompt="Translate the footer")
    told = lore.hook("UserPromptSubmit", shop, "abc-1", prompt="The ledger export times out at the quota proxy")
    lore.hook("UserPromptSubmit", lore.folder, "abc-2", prompt="Hello")
    account = lore.json("why", cwd=shop)
    (moment,) = account["moments"]
    assert (account["session"]["id"], moment["event"], moment["characters"]) == ("abc-1", "prompt", len(told))
    (item,), (near,) = moment["injected"], moment["nearly"]
    assert (item["id"], item["characters"], "quota" in item["why"]) == (strong, len(told.split("\n")[2]) + 1, True)
    assert (near["id"], near["why"].endswith("but another memory matched much better")) == (weak, True)
    assert "left out: shares " in lore.ctl("why", "abc-1").stdout
    assert "several sessions" in lore.ctl("why", "abc", code=1).stderr
    assert "Only a person" in lore.ctl("why", env={"CLAUDECODE": "1"}, code=1).stderr


def test_why_shows_a_fix_that_came_near_with_its_steps(lore, shop):
    lore.remember("The ledger export times out behind the quota proxy", cwd=shop)
    text = "The ledger export rounds half to even, as the auditors in Oslo have asked. This got it to work:"
    lore.remember(text, kind="fix", steps=["`make round`"], cwd=shop)
    lore.hook("UserPromptSubmit", shop, prompt="Translate the footer")
    lore.hook("UserPromptSubmit", shop, prompt="The ledger export times out at the quota proxy")
    assert "This got it to work: 1. `make round`\n    left out" in lore.ctl("why", cwd=shop).stdout
