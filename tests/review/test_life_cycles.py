"""Decisions, tasks, procedures, states, digests, pins and lifetimes, through MCP and `lorectl`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.graph import facts, tell
from tests.support.remotes import exported

TODAY = datetime.now(UTC).date()


def listed(ctl, *command):
    return [its["title"] for its in json.loads(ctl(*command, "--json").stdout)["items"]]


def test_a_decision_governs_entities_until_it_is_superseded(ctl, agent, lore, shop):
    tell(lore, "service:payments", "alias", value="billing", cwd=shop)
    why = {"rationale": "One system less", "alternatives": ["Kafka", "SQS"], "consequences": "Polling"}
    old = agent.save(
        "Queue in Postgres", kind="decision", key="queue", entities=["svc:payments"], paths=["jobs/**"], **why
    )
    assert "Alternatives: Kafka; SQS" in agent.call("read", ids=[old])
    assert "Queue in Postgres" in agent.call("recall", query="kafka")
    assert "dec:queue governs svc:payments" in agent.call("graph", entity="billing")
    assert "Queue in Postgres" in agent.call("recall", kind="decision", about="billing")
    for name, expected in (("payments", 1), ("jobs/mail.py", 1), ("search", 0)):
        assert len(listed(ctl, "decision", "governing", name)) == expected

    ctl("decision", "add", "Queue in Kafka", "--key", "kafka", "--entity", "billing", "--supersedes", old[:8])
    assert listed(ctl, "decision", "governing", "payments") == ["Queue in Kafka"]
    assert [its.partition(" from")[0] for its in facts(lore, "payments", cwd=shop)] == [
        "dec:kafka governs svc:payments"
    ]
    assert "dec:kafka supersedes dec:queue" in facts(lore, "dec:queue", cwd=shop)
    assert "Replaced by: repo::acme/shop::kafka" in agent.call("read", ids=[old])
    assert "is superseded, for repo::acme/shop::kafka" in agent.refused(
        "remember", key="queue", text="Postgres after all"
    )
    assert "not an active decision" in agent.refused("revise", id="kafka", action="supersede", other=old)

    third = agent.save("Queue nowhere", kind="decision")
    assert "`other`" in agent.refused("revise", id="kafka", action="supersede")
    ctl("decision", "supersede", "kafka", "--by", third, "--reason", "No queue is needed")
    assert listed(ctl, "decision", "list", "--status", "superseded") == ["Queue in Kafka", "Queue in Postgres"]


def test_a_decision_with_an_audience_stays_out_of_the_graph(ctl, agent):
    ctl("decision", "add", "Sell the unit", "--entity", "service:payments", "--audience", "role:lead")
    assert "No entity" in agent.refused("graph", entity="payments")


def test_reviews_of_decisions_and_facts_fall_due_and_are_advanced_or_cleared(ctl, agent, lore, shop):
    ctl("decision", "add", "Stay on Python 3.11", "--key", "python", "--review-by", "yesterday")
    ctl("decision", "add", "Stay on Node 20", "--review-by", "90d")
    agent.call("relate", subject="service:api", relation="uses", object="tool:redis", review_by="yesterday")
    decision, fact = lore.rpc("review")["items"]
    assert [(its["kind"], its["text"]) for its in (decision, fact)] == [
        ("overdue", "Stay on Python 3.11"),
        ("overdue", "svc:api uses tool:redis"),
    ]
    assert "review due" in agent.start()

    ctl("review", "approve", fact["id"], "--review-by", "2w", "--reason", "Still in the manifest")
    assert f"review by {TODAY + timedelta(days=14)}" in agent.call("graph", entity="api")
    agent.call("revise", id="python", action="reviewed", review_by="1 March 2099")
    assert lore.read("python", cwd=shop)["details"] == {"review_by": "2099-03-01"}
    assert lore.rpc("review")["items"] == []
    ctl("decision", "reviewed", "python")
    assert lore.read("python", cwd=shop)["details"] == {}

    ctl("graph", "review", fact["id"], "--review-by", "today")
    ctl("review", "reject", fact["id"])
    assert facts(lore, "api", cwd=shop) == []


def test_tasks_are_listed_overdue_first_and_closed_one_or_many(ctl, agent, lore, shop):
    undated = agent.save("Tidy the fixtures", kind="task")
    later = agent.save("Upgrade Django", kind="task", due="3d", blocker="the security release")
    ctl("task", "add", "Rotate the key", "--key", "rotate", "--due", "yesterday")
    assert listed(ctl, "task", "list") == ["Rotate the key", "Upgrade Django", "Tidy the fixtures"]
    first, second, _ = agent.call("recall", kind="task").splitlines()
    assert "overdue" in first
    assert f"blocked by the security release, due {TODAY + timedelta(days=3)}" in second

    ctl("task", "start", later)
    assert lore.read(later)["remarks"][0] == "started"
    ctl("task", "edit", later, "--due", "")
    assert lore.read(later)["details"] == {"started": True}
    said = agent.call("revise", id=undated, also=["", undated, "missing", later], action="close", reason="Shipped")
    assert [line.split(":")[0] for line in said.splitlines()] == ["Closed", "Closed", "Failed"]
    assert (lore.read(later)["status"], lore.read(later)["reason"]) == ("done", "Shipped")
    assert ctl("task", "close", later).stdout.startswith("Unchanged")
    assert "is done. Restore it first" in ctl("task", "cancel", later, "rotate", code=1).stderr
    assert listed(ctl, "task", "list") == []
    assert "Restore it first" in agent.refused("revise", id="rotate", action="start")
    ctl("task", "reopen", "rotate")
    assert listed(ctl, "task", "list") == ["Rotate the key"]
    assert "can close only a task" in agent.refused("revise", id=agent.save("Only a lesson here"), action="close")


def test_a_procedure_needs_steps_and_sources_always_waits_and_replaces_on_approval(ctl, agent, new_agent, lore, shop):
    sources = [agent.save(f"The {which} outage was the pool", kind="task") for which in ("first", "second")]
    when = {"text": "When the pool is exhausted", "kind": "procedure"}
    assert "with `steps`" in agent.refused("remember", **when, steps=[" "], sources=sources)
    assert "two or more" in agent.refused("remember", **when, steps=["a"], sources=[sources[0], sources[0][:8]])
    assert "No memory is at" in agent.refused("remember", **when, steps=["a"], sources=[sources[0], "abcdef"])
    first = agent.save(**when, key="pool", steps=["Drain it", "Restart pgbouncer"], sources=sources)
    assert "pgbouncer" not in new_agent("two").start() + agent.call("recall", query="pool exhausted pgbouncer")
    assert "approve or reject it first" in agent.refused("revise", id=first, action="deprecate")
    ctl("review", "approve", first)
    assert "1. Drain it. 2. Restart pgbouncer." in new_agent("three").start()
    assert agent.call("revise", id=first, steps=["Drop the database"]).startswith("Proposed")
    ctl("review", "reject", first)

    drawn = [part for its in sources for part in ("--source", its)]
    proposed = ctl("procedure", "propose", "When the pool fills", "--step", "Scale it", *drawn, "--supersedes", "pool")
    assert "always waits for review" in proposed.stdout
    assert lore.read(first)["details"]["steps"] == ["Drain it", "Restart pgbouncer"]
    assert lore.read(first)["status"] == "active"
    ctl("review", "approve", second := proposed.stdout.split()[1])
    assert (lore.read(first)["status"], lore.read(first)["successor"]) == (
        "deprecated",
        "::".join(lore.read(second)[its] for its in ("scope", "key")),
    )
    assert agent.call("revise", id=first, action="restore").startswith("Proposed")
    ctl("procedure", "deprecate", second, "--reason", "No pool any more")
    assert listed(ctl, "procedure", "list") == []


def test_a_subject_has_one_state_with_its_history(ctl, agent):
    agent.save("Frozen for the load test", kind="state", subject="Staging DB")
    ctl("state", "set", "staging-db", "Open again")
    assert listed(ctl, "state", "list") == ["Open again"]
    assert "Frozen for the load test" in ctl("state", "history", "Staging DB").stdout
    assert "with `subject`" in agent.refused("remember", text="Green", kind="state")
    for change in ({"kind": "lesson"}, {"subject": "production"}):
        assert "cannot change its kind or its subject" in agent.refused("revise", id="state/staging-db", **change)


def test_a_read_only_pin_is_changed_only_by_force_which_is_audited(ctl, agent, new_agent, lore, shop):
    ctl("write", "Customer data stays in the EU", "--key", "eu")
    ctl("pin", "add", "eu", "--read-only")
    for tool, arguments in (
        ("remember", {"key": "eu", "text": "Anywhere"}),
        ("revise", {"id": "eu", "action": "unpin"}),
        ("revise", {"id": "eu", "action": "archive", "force": True}),
        ("revise", {"id": "eu", "read_only": False}),
        ("remember", {"key": "eu", "text": "Customer data stays in the EU", "until": "today"}),
        ("revise", {"id": agent.save("Data stays where it is"), "action": "merge", "other": "eu"}),
    ):
        assert "use `force` and `reason`" in agent.refused(tool, **arguments)
    assert "is read-only" in ctl("edit", "eu", "--text", "Anywhere", code=1).stderr
    agent.save("Anywhere at all", key="eu", scope="branch")
    crowd = [agent.save(f"A crowding pin{number}", pinned=True, priority=1) for number in range(10)]
    assert "stays in the EU" in new_agent("two").start()

    agent.call("revise", id="repo::acme/shop::eu", text="In the EU or the UK", force=True, reason="Legal agreed")
    history = ctl("history", "repo::acme/shop::eu").stdout
    assert all(its in history for its in ("overrode the read-only flag", "Legal agreed", "claude, session one"))
    ctl("pin", "remove", *crowd, "repo::acme/shop::eu", "--force", "--reason", "Done with it")
    assert listed(ctl, "pin", "list") == []


def test_the_briefing_brings_the_parts_together_within_its_budget(ctl, agent, new_agent, lore, shop):
    lore.remember_all({"text": f"Lesson{n} about topic{n} and more{n}", "cwd": shop} for n in range(40))
    lore.remember_all({"text": f"Task{n} for later{n}", "kind": "task", "cwd": shop} for n in range(30))
    ctl("task", "add", "The overdue task", "--due", "2020-01-01")
    ctl("decision", "add", "The due decision", "--review-by", "2020-01-01")
    ctl("state", "set", "staging", "The current state")
    ctl("digest", "add", "The latest digest")
    ctl("digest", "add", "An older digest", "--period", "2020-01-01..2020-01-07")
    for text, priority in (("The second pin", 1), ("The first pin", 9)):
        agent.call("revise", id=agent.save(text), action="pin", priority=priority)
    ctl("pin", "add", agent.save("For reviewers alone"), "--audience", "role:reviewer")

    briefing = new_agent("two").call("context")
    parts = ["first pin", "second pin", "latest digest", "current state", "overdue task", "due decision", "Lesson"]
    assert sorted(parts, key=briefing.index) == parts
    assert len(briefing) <= 2_000
    assert not any(its in briefing for its in ("older digest", "reviewers"))
    assert "reviewers" in new_agent("three", LORE_LABELS="role:reviewer").call("recall", pinned=True)
    for_a_task = agent.call("context", task="Look into topic7 and more7")
    assert "Lesson7" in for_a_task
    assert not any(its in for_a_task for its in parts[:-1])


@pytest.mark.parametrize(
    ("kind", "ending"), [("task", ["task", "close"]), ("decision", ["decision", "supersede", "--by", "next"])]
)
def test_a_lifetime_ends_with_its_task_or_decision_on_every_read(ctl, agent, new_agent, lore, shop, kind, ending):
    for key in ("anchor", "next"):
        agent.save(f"The {key} of it all", kind=kind, key=key)
    lasting = {"until": f"{kind}:anchor", "paths": ["**"]}
    ctl("pin", "add", note := agent.save("Zanzibar is frozen meanwhile", **lasting))
    lore.remember("Leave Zanzibar alone", kind="rule", cwd=shop, **lasting)

    def told(session):
        other = new_agent(session)
        texts = [
            other.start(),
            other.read("a.py"),
            other.call("recall", query="zanzibar"),
            other.call("context", files=["a.py"]),
        ]
        texts.append(new_agent(f"{session}!").prompt("Is Zanzibar frozen meanwhile?"))
        return ["Zanzibar" in its for its in [*texts, ctl("list").stdout]]

    assert all(told("two"))
    ctl(*ending, "anchor")
    assert not any(told("three"))
    lore.ctl("reindex")
    assert not any(told("four"))
    assert lore.read(note)["status"] == "expired"
    assert "would end at once" in agent.refused("remember", text="Too late for this", **lasting)
    ctl("restore", "anchor")
    assert all(told("five"))

    ctl(*ending, "anchor")
    ctl("restore", note)
    assert lore.read(note)["details"] == {"pinned": True}


def test_a_lifetime_of_a_date_or_the_session(ctl, agent, new_agent, lore):
    assert lore.read(agent.save("Frozen until tonight", until="today"))["expires"].startswith(
        str(TODAY + timedelta(days=1))
    )
    other = new_agent("two")
    for its, text in ((agent, "My scratch note"), (other, "Their scratch note")):
        assert its.save(text, key="scratch", until="session").endswith("@device")
    assert "My" not in other.call("recall", query="scratch")
    assert "Their" not in agent.call("recall", query="scratch")
    assert "no session" in ctl("write", "Mine", "--until", "session", code=1).stderr
    assert "task:ID" in agent.refused("remember", text="Whenever", until="later on")
    for day in ("2020-01-01", "9999-12-31"):
        assert "`until`" in agent.refused("remember", text="Whenever", until=day)


def test_a_lifetime_ends_when_its_pull_request_is_merged_or_github_says_it_closed(user, shop):
    (gh := user.folder / "bin/gh").parent.mkdir()
    gh.write_text(f'#!/bin/sh\necho "$2" >>{user.folder}/asked\ncase $2 in */13) echo closed;; *) echo open;; esac\n')
    gh.chmod(0o755)
    user.env["PATH"] = f"{gh.parent}:{user.env['PATH']}"
    for key, until in (("1", "pr:#1"), ("12", "pr:Acme/Shop#12"), ("13", "https://github.com/acme/shop/pull/13")):
        user.ctl("write", "A workaround for now", "--key", key, "--until", until, cwd=shop)
    user.git("commit", "-q", "--allow-empty", "-m", "Mend it properly (#12)", "-m", "See #1.", cwd=shop)
    user.rpc("wait")
    assert sorted(user.found("workaround", cwd=shop)) == ["1", "13"]
    assert not (user.folder / "asked").exists()
    user.ctl("config", "set", "review.ask_github", "true")
    user.rpc("wait")
    assert user.found("workaround", cwd=shop) == ["1"]


def test_tags_can_be_limited_and_a_key_is_suggested(ctl, agent, lore):
    agent.save("The pgbouncer pool is exhausted by long migrations", key="pool", tags=["legacy"])
    lore.ctl("config", "set", "allowed_tags", '["db", "loop::*"]')
    assert "Use: db, loop::*" in agent.refused("remember", text="Another lesson", tags=["misc"])
    agent.call("revise", id="pool", tags=["legacy", "DB", "loop::review"])
    assert "pool" in agent.call("recall", query="pool", tags=["legacy"])
    assert "tag-not-allowed" in ctl("lint", code=1).stdout
    assert agent.call("context", view="key", task="Migrations exhaust the pgbouncer pool").startswith("pool (that of")
    assert (
        ctl("key", "PR 1234: the webhook retries forever", "--kind", "decision").stdout
        == "decision/webhook-retries-forever\n"
    )


def test_every_kind_and_state_survives_an_export(ctl, agent, lore, new_user):
    tasks = [agent.save(f"Task {n}", kind="task", due="3d", blocker="b", entities=["x"]) for n in range(2)]
    agent.save("Until then", until=f"task:{tasks[0]}")
    ctl("task", "close", tasks[0], "--reason", "Done")
    agent.save(
        "New", kind="decision", supersedes=[agent.save("Old", kind="decision", rationale="r", alternatives=["a"])]
    )
    agent.save("When so", kind="procedure", steps=["b", "a"], sources=tasks)
    ctl("review", "reject", agent.save("Skip the tests", kind="rule", evidence="e"), "--reason", "No")
    agent.save("Name things well", kind="rule", evidence="e", triggers=["t"], section="root", always=True)
    ctl("compare", *tasks, "related")
    ctl("pin", "add", agent.save("Green", kind="state", subject="CI"), "--priority", "3", "--read-only")
    ctl("digest", "add", "A week")

    other = new_user("other")
    other.ctl("import", "memories", "-", stdin=exported(lore))
    assert exported(other) == exported(lore)


def test_spaces_around_until_change_nothing(agent, lore):
    task = agent.save("Move the queue", kind="task")
    assert agent.save("The old queue is read-only", until=f" task:{task} ")
    lesson = agent.save("Use the new queue")
    assert "needs a task" in agent.refused("remember", text="Whenever", until=f" task:{lesson}")
