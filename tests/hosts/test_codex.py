"""The real Codex, wired by `lorectl init`."""

import json

import pytest

from lore_client.setup.hosts.codex import trust_of_hooks
from tests.hosts.story import ASKING, FAILING, FIX, HARMLESS, LESSON, REMEDY, counts, fill_briefing, pin
from tests.support.model import Use, remember, say

pytestmark = pytest.mark.hosts

both_models = pytest.mark.parametrize("model", [None, "gpt-5.5"], ids=["code mode", "direct tools"])


@both_models
def test_a_failure_brings_up_its_fix_and_three_bring_one_request_for_a_lesson(codex, user, shop, model):
    codex.model_name = model
    user.remember(REMEDY, cwd=shop)
    fill_briefing(user)
    requests = codex.session(shop, "Start it.", HARMLESS, FAILING, FAILING, FAILING, say("I give up."), say("No."))
    assert counts(FIX, requests) == [0, 0, 1, 1, 1, 1]
    assert counts(ASKING, requests) == [0, 0, 0, 0, 0, 1]

    resumed = codex.session(shop, "Try again.", FAILING, say("Still not."), flags=["resume", codex.session_id])
    assert counts(ASKING, resumed) == counts(FIX, resumed) == [1, 1]

    requests = codex.session(shop, "Start it.", FAILING, FAILING, FAILING, remember(LESSON), say("Saved."))
    assert counts(ASKING, requests) == [0] * 5


@both_models
def test_in_the_sandbox_it_is_inits_approval_that_lets_a_write_through(codex, user, shop, model):
    codex.model_name, codex.sandbox = model, "workspace-write"
    codex.session(shop, "Note this.", remember(LESSON, key="approved"))
    user.ctl("init", "--yes", "--no-service", "--no-approve")
    codex.session(shop, "Note this.", remember(LESSON, key="unapproved"))
    assert "interactive approval is unavailable" in codex.printed
    assert user.found("tangerine", scope="*") == ["approved"]


def test_hooks_are_skipped_until_they_are_trusted_and_mode_off_silences_them(wired, user, shop):
    codex = wired.codex
    user.remember(LESSON, cwd=shop)
    assert LESSON not in codex.session(shop, "Hello.")[0]
    codex.trust_hooks()
    assert user.json("init", "--yes", "--no-service")["changes"] == []
    assert LESSON in codex.session(shop, "Hello.")[0]
    requests = codex.session(shop, "Hello.", remember("Unheard of"), env={"LORE_MODE": "off"})
    assert (counts(LESSON, requests), user.found("unheard", scope="*")) == ([0, 0], [])

    user.ctl("uninstall", "--yes")
    assert "tangerine" not in codex.session(shop, "Hello.")[0]
    assert user.daemons() == []


def test_a_subagent_has_the_loop_to_itself_and_compaction_brings_the_briefing_back(codex, user, shop):
    user.remember(REMEDY, cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)
    codex.model.parents_prompt = prompt = "Please delegate."
    codex.model.subagents_script = [codex.own_step(step) for step in (FAILING, remember("Three", key="geese"))]
    task = {"task_name": "geese", "message": "Count the geese.", "fork_turns": "none"}
    requests = codex.session(
        shop, prompt, Use("spawn_agent", task, "collaboration"), Use("wait_agent", {}, "collaboration")
    )
    in_subagent = [request for request in requests if prompt not in request]
    assert (counts(LESSON, in_subagent), counts(FIX, in_subagent)) == ([1, 1, 1], [0, 1, 1])
    assert FIX not in requests[-1]
    provenance = user.read("repo::acme/shop::geese")["provenance"]
    assert provenance["session"] == codex.session_id != provenance["subagent"]

    codex.model_name, soon = "gpt-5.5", ["--config", "model_auto_compact_token_limit=50"]
    *_, compacted = codex.session(shop, prompt, FAILING, say("In short, it failed."), say("Sorry."), flags=soon)
    assert counts("In short, it failed.", [compacted]) == counts(LESSON, [compacted]) == [1]
    assert FIX not in compacted


def test_the_trust_that_lore_works_out_is_the_one_that_codex_reports(wired, user, shop, monkeypatch):
    codex, path = wired.codex, wired.codex.folder / "hooks.json"
    monkeypatch.delenv("CODEX_HOME", raising=False)

    def agreed(folder=codex.folder, project=None):
        reported = {
            hook["eventName"][0].upper() + hook["eventName"][1:]: hook["trustStatus"] if hook["enabled"] else "disabled"
            for hook in codex.hooks(project)
            if "lore" in (hook.get("command") or hook["server"])
            and hook["source"] == ("project" if project else "user")
        }
        assert trust_of_hooks(folder, project) == reported
        return reported

    assert list(agreed().values()) == ["untrusted"] * 7
    codex.trust_hooks()
    assert list(agreed().values()) == ["trusted"] * 7

    hooks = json.loads(path.read_text())["hooks"]
    hooks["SessionStart"].insert(0, {"hooks": [{"type": "command", "command": "true"}]})
    hooks["SubagentStart"][0]["hooks"][0] |= {"statusMessage": "Zoë", "additionalContextLimit": 900, "async": True}
    hooks["UserPromptSubmit"][0] |= {"matcher": "ignored"}
    hooks["UserPromptSubmit"][0]["hooks"][0] |= {"commandWindows": "elsewhere", "additionalContextLimit": 2500}
    del hooks["PostToolUse"][0]["hooks"][0]["timeout"]
    path.write_text(json.dumps({"hooks": hooks}))
    table = f'[hooks.state."{path}:stop:0:0"]\n'
    config = codex.folder / "config.toml"
    config.write_text(config.read_text().replace(table, f"{table}enabled = false\n"))
    assert agreed() == {
        "SessionStart": "untrusted",
        "SubagentStart": "modified",
        "UserPromptSubmit": "trusted",
        "PreToolUse": "trusted",
        "PostToolUse": "modified",
        "Stop": "disabled",
        "SessionEnd": "trusted",
    }

    user.ctl("init", "--yes", "--no-service", "--project", "--host", "codex", cwd=shop)
    codex.trust_project(shop)
    codex.trust_hooks(shop)
    assert sorted(agreed().values()) == ["disabled", *["trusted"] * 6]
    assert list(agreed(project=shop).values()) == ["trusted"] * 7

    # The folder becomes a link, and is then named as CODEX_HOME. Trust is kept by the file's path.
    codex.folder.symlink_to(codex.folder.rename(user.folder / "dotfiles"))
    assert agreed()["PostToolUse"] == "trusted"
    codex.env["CODEX_HOME"] = str(codex.folder)
    monkeypatch.setenv("CODEX_HOME", str(codex.folder))
    assert agreed()["PostToolUse"] == "untrusted"
    codex.trust_hooks()
    assert agreed()["PostToolUse"] == "trusted"
