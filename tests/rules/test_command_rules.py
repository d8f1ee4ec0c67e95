"""A rule for a command reaches the model before the command is run."""

import pytest

from tests.support.guards import counts
from tests.support.user import Refusal

CO_AUTHORS = "Name no co-author"


@pytest.fixture
def ran(lore, shop):
    return lambda line, **fields: lore.hook(
        "PostToolUse", shop, tool_name="Bash", tool_input={"command": line}, **fields
    )


@pytest.fixture
def rule(ctl):
    ctl("rule", "add", CO_AUTHORS, "--command", "git commit")


def test_it_is_no_rule_for_everywhere(rule, agent, ran):
    assert agent.start() + agent.prompt("Add a setting") + agent.read("a.py") + ran("echo git commit") == ""


def test_the_task_foretells_it(rule, agent, ran):
    assert CO_AUTHORS in agent.call("context", task="Commit the fix")
    assert CO_AUTHORS in agent.user.hook("UserPromptSubmit", agent.cwd, "two", prompt="Fix it before committing")
    assert ran("git status", session="two") == ""


@pytest.mark.parametrize("line", ["git status", "cd . && git add -A", "echo x > a.py", "git commit -m Late"])
def test_a_command_foretells_it_once_in_each_context(rule, agent, ran, line):
    assert CO_AUTHORS in ran(line)
    assert ran(line) == ""
    assert CO_AUTHORS in ran(line, agent_id="helper")
    agent.start(source="compact")
    assert CO_AUTHORS in ran(line)


def test_an_edit_foretells_a_commit_and_git_a_pull_request(rule, ctl, lore, shop, ran):
    ctl("rule", "add", "Open drafts", "--command", "gh pr create")
    ctl("rule", "add", "Push to a fork", "--command", "git push")
    told = lore.hook("PreToolUse", shop, tool_name="Edit", tool_input={"file_path": str(shop / "a.py")})
    assert CO_AUTHORS in told
    assert "drafts" not in told
    assert "fork" not in told
    told = ran("git diff")
    assert "drafts" in told
    assert "fork" in told


def test_no_write_says_which_hosts_load_a_rule(lore, shop):
    line = {"text": CO_AUTHORS, "kind": "rule", "key": "mine", "loaded_by": ["claude"]}
    with pytest.raises(Refusal, match="loaded_by"):
        lore.rpc("remember", **line, cwd=shop)


def test_it_comes_although_other_rules_have_spent_the_sessions_budget(rule, lore, ran):
    lore.configure("[budgets]\ntotal = 0\n")
    assert CO_AUTHORS in ran("git status")


def test_rules_that_did_not_fit_come_with_the_next_call(lore, shop, ran):
    lore.configure("[budgets]\nrules = 500\n")
    lore.remember_all(
        {"text": f"Mind {n} {'x' * 90}", "kind": "rule", "commands": ["make"], "scope": "global"} for n in range(3)
    )
    told = [ran("make") for _ in range(4)]
    assert "More such rules" in told[0]
    assert "".join(told).count("Mind") == 3
    assert max(map(len, told)) <= 500


def test_triggers_survive_a_restart_and_the_prompt_is_not_kept(lore, ctl, agent):
    ctl("rule", "add", "Index every foreign key", "--path", "db/**", "--trigger", "foreign key", "--title", "Indexes")
    ctl("rule", "add", "Batch each backfill", "--path", "db/**", "--trigger", "backfill", "--title", "Batches")
    agent.prompt("Add a foreign key for zebras")
    lore.stop()
    assert b"zebra" not in lore.written_bytes()
    lore.start()
    agent.prompt("Go on please")
    lore.stop()
    lore.start()
    told = agent.read("db/a.sql")
    assert "Index every foreign key" in told
    assert "Batch each backfill" not in told


def test_a_correction_that_comes_again_counts_as_a_breach_and_suggests_a_guard(ctl, agent):
    correction = "No, don't install packages with npm, use pnpm"
    agent.prompt("Add left-pad")
    assert "guard" not in agent.prompt(correction)
    id_ = agent.save("Install packages with pnpm and never with npm", kind="rule", evidence="Said.", propose=True)
    agent.session = "two"
    agent.prompt("Add right-pad")
    request = agent.prompt(correction)
    assert "propose a guard" in request
    assert id_[:10] not in request
    ctl("review", "approve", id_)
    assert "propose a guard" in agent.prompt(correction)
    agent.prompt("No, don't use tabs in the packages table")
    assert [broken for _, broken, _ in counts(ctl).values()] == [1]
