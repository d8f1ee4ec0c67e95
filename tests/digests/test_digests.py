"""Digests, by an agent or on a schedule, and the lessons that a model proposes from sessions."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.agents import Agent
from tests.support.provider import Reply, ScriptedProvider
from tests.support.remotes import traces
from tests.support.transcripts import Claude, said
from tests.support.user import until

TODAY = datetime.now(UTC).date()
YESTERDAY = TODAY - timedelta(days=1)


@pytest.fixture
def provider(user):
    def reply(text):
        lesson = {"text": "The Zanzibar relay needs a warm cache", "evidence": "it needs a warm cache"}
        return {"lessons": [lesson]} if "assistant:" in text else {"digest": "Zanzibar was the theme."}

    with ScriptedProvider(reply) as made:
        made.configure(user.record_sessions())
        user.start()
        yield made


def test_an_agent_writes_a_digest_from_gathered_material(user, shop):
    user.record_sessions().start()
    user.remember_all([{"text": "From long ago", "updated": "2020-01-01", "cwd": shop}])
    user.remember("For leads alone", audience=["role:lead"], cwd=shop)
    user.rpc(
        "revise", id=user.remember("Rotate the key", kind="task", cwd=shop)["id"], action="close", reason="Rotated"
    )
    Claude(user, shop).say("Why is checkout slow?").say("An index was missing.", "assistant")
    until(lambda: said(user, "index"))
    with Agent(user, shop) as agent:
        material = agent.call("context", view="digest", period="yesterday..today")
        assert "Done tasks:\n- Rotate the key (Rotated)" in material
        assert "Why is checkout slow? … An index was missing." in material
        assert not any(its in material for its in ("long ago", "leads"))
        assert "earlier date first" in agent.refused("context", view="digest", period="today..2020-01-01")
        agent.save("The key was rotated.", kind="digest", period=f"{YESTERDAY}..{TODAY}")
    told = user.hook("UserPromptSubmit", shop, "two", prompt="Where do we stand?")
    assert f"digest, {YESTERDAY}..{TODAY}) The key was rotated." in told
    assert "From long ago" in user.ctl("digest", "gather", "--period", "2020-01-01", cwd=shop).stdout


def test_the_model_writes_each_periods_digest_once_and_a_purge_takes_it(user, provider, shop):
    then = {"updated": f"{YESTERDAY}T12:00Z", "cwd": shop}
    lines = [{"text": f"Zanzibar {n}" if n == 0 else f"Lesson {n}", "key": f"k{n}", **then} for n in range(3)]
    user.remember_all(
        [
            *lines,
            {"text": "For leads", "audience": ["role:lead"], **then},
            {"text": "Diary", "namespace": "diary", **then},
        ]
    )
    user.ctl("config", "set", "digests.every_days", "1")
    (digest,) = until(lambda: user.rpc("list", kind="digest", cwd=shop)["items"], 60)
    assert (digest["key"], digest["text"]) == (f"digest/{YESTERDAY}..{YESTERDAY}", "Zanzibar was the theme.")
    (asked,) = provider.texts
    assert "Lesson 2" in asked
    assert not any(its in asked for its in ("leads", "Diary"))

    assert "which was drawn from it" in user.ctl("purge", "k0", "--yes", cwd=shop).stdout
    assert traces(user, "zanzibar") == []
    user.stop()
    user.start()
    until(
        lambda: any(
            its["name"].startswith("Writing digests") and its["last_success"] > user.rpc("status")["started"]
            for its in user.rpc("status")["jobs"]
        )
    )
    assert len(provider.texts) == 1


def test_lessons_from_a_finished_session_wait_for_review_and_go_with_it(user, provider, shop):
    session = Claude(user, shop)
    session.say("Why does the relay fail?").say("Its port is closed.", "assistant")
    session.say("That is wrong, look at the cache.").say("In Zanzibar it needs a warm cache.", "assistant")
    session.say("Now rename the basket.").say("Renamed.", "assistant")
    uneventful = Claude(user, shop)
    for _ in range(3):
        uneventful.say("Add a page.").say("Added.", "assistant")
    until(lambda: said(user, "renamed") and said(user, "added"))
    assert provider.texts == []
    user.ctl("config", "set", "digests.idle_minutes", "0")
    user.ctl("config", "set", "digests.lessons", "true")

    (item,) = until(lambda: user.rpc("review")["items"], 60)
    assert (item["kind"], item["text"]) == ("proposal", "The Zanzibar relay needs a warm cache")
    assert "Evidence: it needs a warm cache" in item["reasons"]
    assert user.found("relay", kind="lesson", cwd=shop) == []
    user.ctl("review", "approve", item["id"])
    assert user.found("relay", kind="lesson", cwd=shop)
    (asked,) = provider.texts
    assert "> assistant: Its port is closed.\n> user: That is wrong" in asked
    assert "basket" not in asked
    user.ctl("purge", "--session", session.session, "--yes")
    assert traces(user, "zanzibar") == []


def test_the_model_is_not_paid_for_a_moment_that_an_agent_has_finished_with(user, provider, shop):
    session = Claude(user, shop).say("Remember that the relay is slow.").say("Noted.", "assistant")
    (moment,) = until(lambda: user.rpc("moments", cwd=shop)["moments"])
    user.rpc("moments", done=[moment["id"]], cwd=shop)
    session.say("Thanks.").say("Anything else?", "assistant").say("That is wrong, the cache is cold.")
    until(lambda: said(user, "cold"))
    user.ctl("config", "set", "digests.idle_minutes", "0")
    user.ctl("config", "set", "digests.lessons", "true")
    (asked,) = until(lambda: provider.texts, 60)
    assert "the cache is cold" in asked
    assert "relay" not in asked


def test_a_digest_that_was_cut_off_is_asked_for_again_only_once_the_models_settings_change(user, provider, shop):
    def reply(request):
        is_cut = "Long" in request.text and request.body["max_tokens"] <= 16_384
        return Reply("{", "length") if is_cut else {"digest": "Zanzibar was the theme."}

    def digests_after(key, value):
        def last_success():
            jobs = user.rpc("status")["jobs"]
            return [job.get("last_success") for job in jobs if job["name"].startswith("Writing digests")]

        before = last_success()
        user.ctl("config", "set", key, value)
        until(lambda: last_success() != before, 60)
        return len(user.rpc("list", kind="digest", cwd=shop)["items"])

    provider.reply_to_request = reply
    for name, place in (("Long", {"cwd": shop}), ("Short", {"scope": "global"})):
        user.remember_all({"text": f"{name} {n}", "updated": f"{YESTERDAY}T12:00Z", **place} for n in range(3))
    user.ctl("config", "set", "digests.every_days", "1")
    until(lambda: "Raise `provider.output_tokens`" in str(user.rpc("status")["problems"]), 60)
    calls = len(provider.requests)
    assert (digests_after("digests.idle_minutes", "5"), len(provider.requests)) == (1, calls)
    assert digests_after("provider.output_tokens", "20000") == 2
