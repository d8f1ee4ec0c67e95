"""What waits for the first prompt that states a task, and what a session is told before that."""

import json

import pytest

from lored.learning.intents import asks_for_work, states_task

SANDBOX = "The provider's sandbox rejects large vouchers with error 4012."
WEAK_MATCH = "Print vouchers on the monthly invoice"


@pytest.fixture
def many(lore, shop):
    lore.remember(SANDBOX, cwd=shop)
    lore.remember_all({"text": f"Owner of module{n} is team{n}", "cwd": shop} for n in range(30))


@pytest.mark.parametrize(
    "prompt",
    ["", "Hi there!", "yes, go ahead", "/review", "commit", "Commit this and open a draft PR", "run the tests", "2"],
)
def test_greetings_assent_bare_commands_and_chores_state_no_task(prompt):
    assert not states_task(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "fix the build",
        "/plan cache the prices",
        "Hi! Why is checkout slow?",
        "Commit hooks reject umlauts",
        "修复登录页面",
    ],
)
def test_other_prompts_do(prompt):
    assert states_task(prompt)


def test_a_question_about_open_work_is_told_from_a_task_with_the_same_words():
    questions = ["What should I work on?", "what's next", "Any open tasks?", "Is anything overdue?"]
    questions += ["Which tasks are open?", "list the tasks", "What needs doing?", "What's in the backlog?"]
    tasks = [
        "Delete the tasks",
        "List the Celery tasks",
        "Sort the open tasks by deadline",
        "I want a release, what do I need to do?",
        "What is left of the cursor?",
    ]
    assert list(filter(asks_for_work, questions + tasks)) == questions


def test_the_start_has_what_holds_for_every_task_and_one_line_on_the_rest(ctl, lore, shop, agent, many):
    assert agent.start() == "<lore-recall>\nLore's recall has 31 memories from earlier sessions.\n</lore-recall>"
    assert agent.start(source="resume") == ""
    ctl("pin", "add", lore.remember("We install with pnpm", cwd=shop)["id"])
    lore.remember("Never log card numbers", kind="rule", cwd=shop)
    ctl("state", "set", "staging", "Frozen for the audit")
    ctl("task", "add", "Renew the certificate", "--due", "2020-01-01")
    ctl("task", "add", "Paint the shed")
    told = lore.hook("SessionStart", shop, "two")
    assert [its in told for its in ("pnpm", "card numbers", "Frozen", "Renew", "Owner")] == [True] * 2 + [False] * 3
    assert told.split("\n")[-2] == (
        "Lore's recall has 34 more memories from earlier sessions. Its context tool lists 2 open tasks (1 overdue)."
    )
    assert lore.rpc("context", cwd=shop)["text"] == told


def test_lessons_are_briefed_only_while_all_of_them_fit(lore, shop):
    counts = []
    for n in range(8):
        lore.remember(f"Widget{n} needs gadget{n}. " + f"Detail{n}. " * 10, cwd=shop)
        counts.append(lore.hook("SessionStart", shop, f"session{n}").count("Widget"))
    assert counts == [1, 2, 3, 4, 5, 0, 0, 0]


def test_where_no_prompt_can_bring_them_lessons_are_briefed(lore, shop, agent, many):
    cursor = {"hook_event_name": "sessionStart", "conversation_id": "c", "workspace_roots": [str(shop)]}
    assert b"Owner of" in lore.post("hook/cursor", json.dumps(cursor))[1]
    assert "Owner of" in lore.hook("SubagentStart", shop, agent_id="helper")
    assert "Owner of" in agent.call("context")
    assert "Owner of" not in agent.start()
    for setting in ("hooks.prompt = false", "budgets.prompt = 0"):
        lore.configure(setting)
        assert "Owner of" in lore.hook("SessionStart", shop, setting)


def test_a_task_brings_the_lessons_decisions_and_tasks_that_bear_on_it(ctl, agent, many):
    ctl("decision", "add", "Large vouchers go through the provider in two parts")
    ctl("task", "add", "Ask the provider to raise the sandbox limit")
    ctl("task", "add", "Paint the shed")
    told = agent.start() + agent.prompt("Why does the provider's sandbox reject large vouchers over the limit?")
    assert [its in told for its in (SANDBOX, "two parts", "raise the", "shed", "Owner")] == [True] * 3 + [False] * 2


def test_asking_what_to_work_on_brings_the_open_work_with_the_overdue_first(ctl, lore, shop, agent, many):
    ctl("task", "add", "Paint the shed")
    ctl("task", "add", "Renew the certificate", "--due", "2020-01-01")
    ctl("state", "set", "staging", "Frozen for the audit")
    told = agent.prompt("What should I work on?")
    assert told.index("overdue) Renew") < told.index("Paint") < told.index("Frozen")
    assert "Owner" not in told
    assert lore.rpc("context", prompt="What should I work on?", cwd=shop)["text"] == told
    assert agent.prompt("What's next?") == ""


def test_a_weak_match_for_the_first_task_waits_for_a_file_that_confirms_it(agent, many):
    assert agent.read("src/vouchers.py") + agent.prompt("Hello") + agent.prompt("commit") == ""
    assert agent.prompt(WEAK_MATCH) + agent.read("src/invoice.py") == ""
    assert SANDBOX in agent.read("src/vouchers/print.py")
    assert agent.read("src/vouchers.py") == ""


def test_a_weak_match_that_is_archived_meanwhile_does_not_come(lore, shop, agent, many):
    id_ = lore.remember(SANDBOX, cwd=shop)["id"]
    agent.prompt(WEAK_MATCH)
    lore.rpc("revise", id=id_, action="archive", cwd=shop)
    assert agent.read("src/vouchers.py") == ""


@pytest.mark.parametrize("source", ["compact", "clear"])
def test_there_is_one_first_task_even_across_a_restart_until_the_context_is_lost(lore, agent, many, source):
    agent.prompt("Translate the footer")
    lore.stop()
    lore.start()
    assert agent.prompt(WEAK_MATCH) + agent.read("src/vouchers.py") == ""
    agent.start(source=source)
    agent.prompt(WEAK_MATCH)
    assert SANDBOX in agent.read("src/vouchers.py")


def test_a_branchs_own_memories_come_at_the_start_however_large_the_store(lore, shop, agent, many):
    lore.git("switch", "-qc", "refunds", cwd=shop)
    lore.remember("Step 2 of 4 is done. Do not run migration 0042 yet.", scope="branch", cwd=shop)
    told = agent.start()
    assert (told.count("0042"), "Owner" in told, "31 more memories" in told) == (1, False, True)
    lore.git("switch", "-q", "main", cwd=shop)
    assert "0042" not in lore.hook("SessionStart", shop, "two")


def test_what_prompts_brought_is_told_again_after_each_compaction_while_it_holds(lore, shop, agent, many):
    question = "Why does the provider's sandbox reject large vouchers?"
    assert SANDBOX in agent.prompt(question)
    assert [agent.start(source="compact").count(SANDBOX) for _ in range(2)] == [1, 1]
    assert SANDBOX not in agent.start(source="clear") + agent.start(source="compact")
    assert SANDBOX in agent.prompt(question)
    lore.rpc("revise", id=lore.remember(SANDBOX, cwd=shop)["id"], action="archive", cwd=shop)
    assert SANDBOX not in agent.start(source="compact")


def test_a_map_has_counts_and_then_three_memories(lore, agent, many):
    lore.configure('briefing.shape = "map"')
    counts, *memories = agent.start().split("\n")[2:-1]
    assert (counts.startswith("Memories here: 31 in"), len(memories)) == (True, 3)


def test_a_person_gets_the_full_briefing_by_naming_a_shape(ctl, many):
    assert "Owner of" not in ctl("context").stdout
    assert ctl("context", "--shape", "hybrid").stdout.count("Owner of") > 3
