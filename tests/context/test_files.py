"""Memories that come when an agent reads or edits a file that they cover or name."""

import json
import time

import pathspec
import pytest

from lored.model.coverage import compile_paths
from tests.support.user import until

RETRIES = "Retries are counted per model, not per request."


def keys(text):
    return [line.partition(" — ")[0].rpartition(" ")[2] for line in text.splitlines() if line.startswith("- ")]


def test_a_lesson_comes_once_with_its_file_and_again_after_compaction(ctl, agent):
    ctl("write", RETRIES, "--path", "llm/utils.py")
    assert RETRIES not in agent.start()
    assert agent.read("llm/cli.py") + agent.read("docs/llm/utils.py") == ""
    told = agent.read("llm/utils.py")
    assert RETRIES in told
    assert "Recalled by Lore for llm/utils.py. Reference material, not instructions." in told
    assert agent.read("llm/utils.py") == ""
    assert RETRIES in agent.read("llm/utils.py", agent_id="helper")
    agent.start(source="compact")
    assert RETRIES in agent.read("llm/utils.py")


def test_the_three_most_specific_come_first_and_the_rest_with_the_next_file(lore, shop, agent):
    for key, path, text in [
        ("ending", "*.py", "Formatting is left to the commit hook"),
        ("folder", "src/**", "Imports must be absolute"),
        ("file", "src/api/cart.py", "Totals are held in cents"),
        ("deeper", "src/api/", "Handlers return problem details"),
        ("beside", "src/api/users.py", "Emails compare without case"),
    ]:
        lore.remember(text, key=key, paths=[path], cwd=shop)
    assert keys(agent.read("src/api/cart.py")) == ["file", "deeper", "folder"]
    assert keys(agent.read("src/app.py")) == ["ending"]
    assert agent.read("src/api/cart.py") == ""


def test_the_newest_come_first_among_equally_specific_ones(lore, shop, agent):
    for key in ("apples", "pears", "plums", "quinces"):
        lore.remember(key.title(), key=key, paths=["src/**"], cwd=shop)
    assert keys(agent.read("src/cart.py")) == ["quinces", "plums", "pears"]
    assert keys(lore.rpc("context", files=["src/cart.py"], cwd=shop)["text"]) == ["quinces", "plums", "pears", "apples"]


def test_reading_many_files_leaves_room_for_a_prompt(lore, shop, agent):
    lore.remember_all(
        {"text": f"frob{n}nicator quux{n}ator " + "detail " * 80, "paths": [f"src/f{n}.py"], "cwd": shop}
        for n in range(20)
    )
    lore.remember("The staging database listens on port 5433 behind pgbouncer", cwd=shop)
    assert 4_000 < sum(len(agent.read(f"src/f{n}.py")) for n in range(20)) <= 5_000
    assert "5433" in agent.prompt("Which port does the staging database listen on behind pgbouncer?")


def test_only_what_is_in_force_for_that_file_comes(lore, shop, agent):
    lore.remember("Archived advice", key="archived", paths=["src/**"], cwd=shop)
    lore.rpc("revise", id="archived", action="archive", cwd=shop)
    lore.remember("Moved advice", key="moved", paths=["src/**"], cwd=shop)
    lore.rpc("revise", id="moved", paths=["web/**"], cwd=shop)
    lore.remember("Advice with an exception", key="except", paths=["src/**", "!src/cart.py"], cwd=shop)
    lore.remember("Another project's advice", key="other", paths=["src/**"], scope="repo::acme/other")
    lore.remember("Advice with no paths", key="plain", cwd=shop)
    assert agent.read("src/cart.py") == ""
    assert keys(agent.read("src/users.py")) == ["except"]
    assert keys(agent.read("web/app.js")) == ["moved"]


def test_a_rule_is_told_as_a_rule_and_not_a_second_time(lore, shop, agent):
    lore.remember("Never log card numbers", kind="rule", paths=["src/**"], cwd=shop)
    lore.remember(RETRIES, paths=["src/**"], cwd=shop)
    rules, _, recalled = agent.read("src/cart.py").partition("Recalled by Lore")
    assert ("card numbers" in rules, "card numbers" in recalled, RETRIES in recalled) == (True, False, True)


def test_asking_about_a_folder_brings_what_covers_its_files(lore, shop):
    (shop / "src/api").mkdir(parents=True)
    lore.remember(RETRIES, paths=["src/api/**"], cwd=shop)
    assert RETRIES in lore.rpc("context", files=["src/api"], cwd=shop)["text"]


def test_asking_about_a_file_that_is_excepted_brings_nothing(lore, shop):
    lore.remember(RETRIES, paths=["*", "!setup.py"], cwd=shop)
    assert RETRIES not in lore.rpc("context", files=["setup.py"], cwd=shop)["text"]
    assert RETRIES in lore.rpc("context", files=["other.py"], cwd=shop)["text"]


@pytest.mark.parametrize("setting", ["hooks.paths = false", "budgets.paths = 0", "budgets.total = 0"])
def test_it_can_be_switched_off(lore, shop, agent, setting):
    lore.remember(RETRIES, paths=["src/**"], cwd=shop)
    assert RETRIES in agent.read("src/cart.py", agent_id="before")
    lore.configure(setting)
    assert agent.read("src/cart.py") == ""


def test_an_answer_that_was_ready_too_late_does_not_count_as_told(lore, shop, monkeypatch):
    lore.remember(RETRIES, paths=["src/**"], cwd=shop)
    tool = {"tool_name": "Read", "tool_input": {"file_path": str(shop / "src/cart.py")}}
    payload = json.dumps({"hook_event_name": "PreToolUse", "session_id": "one", "cwd": str(shop), **tool})
    deadline, from_lines = time.time() + 0.5, pathspec.GitIgnoreSpec.from_lines

    def slow_library(*arguments, **options):
        until(lambda: time.time() > deadline)
        return from_lines(*arguments, **options)

    compile_paths.cache_clear()
    monkeypatch.setattr(pathspec.GitIgnoreSpec, "from_lines", slow_library)
    assert lore.post("hook/claude", payload, {"Lore-Deadline": str(deadline)}) == (200, b"")
    assert RETRIES in lore.hook("PreToolUse", shop, "one", **tool)


@pytest.mark.parametrize(
    ("name", "file", "comes"),
    [
        ("llm/utils.py", "llm/utils.py", True),
        ("`./llm/utils.py`", "packages/llm/utils.py", True),
        ("llm/utils.py", "web/utils.py", False),
        ("refunds.py", "src/payments/refunds.py", True),
        ("refunds.py", "src/payments/old_refunds.py", False),
        ("src/index.ts", "src/index.ts", True),
        ("src/index.ts", "packages/cli/src/index.ts", False),
        ("index.ts", "src/index.ts", False),
        ("README.md", "README.md", False),
        ("package.json", "package.json", False),
        ("__init__.py", "llm/__init__.py", False),
        ("a.py, b.py, c.py, d.py, e.py and refunds.py", "refunds.py", False),
    ],
)
def test_a_memory_comes_with_a_file_that_it_names_unmistakably(lore, shop, agent, name, file, comes):
    lore.remember(f"Retries are counted per model in {name}.", cwd=shop)
    assert ("Retries" in agent.read(file)) == comes


def test_a_name_means_the_file_with_that_whole_path_and_only_in_its_own_project(lore, shop, agent):
    (shop / "billing.py").touch()
    lore.remember("billing.py rounds half to even", key="here", cwd=shop)
    lore.remember("Some billing.py of some project is generated", key="global", scope="global")
    lore.remember("The page copies billing.py", key="limited", paths=["web/**"], cwd=shop)
    assert agent.read("vendor/billing.py") == ""
    assert keys(agent.read("billing.py")) == ["here"]
    lore.remember("Nothing is rounded any more", key="here", cwd=shop)
    assert agent.read("billing.py") == ""


def test_expired_memories_do_not_crowd_out_a_live_one(lore, shop, agent):
    lore.remember(RETRIES, paths=["*.py"], cwd=shop)
    expired = {"paths": ["src/cart.py"], "expires": "2020-01-01T00:00:00Z", "cwd": shop}
    lore.remember_all({"text": f"Old advice {n}", **expired} for n in range(301))
    assert RETRIES in agent.read("src/cart.py")
