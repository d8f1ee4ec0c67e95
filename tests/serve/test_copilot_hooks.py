"""Copilot's hooks and MCP calls, by its own wiring and by Claude Code's, from the CLI and from VS Code."""

import json

import pytest

from lore_client import spool
from lored.hosts import HOSTS
from tests.hosts.story import ASKING, ERROR, FIX, LESSON, REMEDY, fill_briefing, pin
from tests.support.copilot_sessions import CopilotSession
from tests.support.shim import Shim
from tests.support.transcripts import said
from tests.support.user import until

OF_BOTH_HOSTS = {
    "CLAUDECODE": "1",
    "CLAUDE_CODE_SESSION_ID": "claudes",
    "COPILOT_CLI": "1",
    "COPILOT_AGENT_SESSION_ID": "copilots",
}
PATCH = "*** Begin Patch\n*** Add File: generated/api.ts\n+pass\n*** End Patch\n"


@pytest.fixture
def copilot(lore, shop):
    lore.remember(REMEDY, cwd=shop)
    fill_briefing(lore)
    pin(lore, LESSON, shop)
    return CopilotSession(lore, shop)


def ended_with(status, command="make"):
    result = {"text_result_for_llm": f"{ERROR}\n<shellId: 3 completed with exit code {status}>"}
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_result": result}


def test_the_spool_keeps_each_field_by_which_a_host_is_known():
    assert {host.own_field for host in HOSTS.values() if host.own_field} == set(spool.HOST_FIELDS)


@pytest.mark.parametrize("wired", ["copilot", "claude"])
def test_only_a_command_that_failed_brings_its_fix_and_a_request_at_the_end(copilot, wired):
    copilot.wired = wired
    assert LESSON in copilot.hook("SessionStart", source="new")
    assert [FIX in copilot.hook("PostToolUse", **ended_with(status)) for status in (0, 130, 1, 1, 1)] == [0, 0, 1, 0, 0]
    answer = copilot.send(copilot.payload("Stop"))
    assert ASKING in answer["reason"]
    assert answer["hookSpecificOutput"] == {"hookEventName": "Stop", "decision": "block", "reason": answer["reason"]}


def test_an_event_that_several_wirings_report_counts_once(copilot):
    wirings = [("copilot", ""), ("claude", ""), ("copilot", "wiring=project"), ("claude", "wiring=project")]
    failure = copilot.payload("PostToolUse", **ended_with(1))
    assert [bool(copilot.send(failure, *wiring)) for wiring in wirings] == [True, False, False, False]
    copilot.hook("PostToolUse", **ended_with(1))
    assert copilot.send(copilot.payload("Stop")) == {}


def test_claude_code_in_copilots_shell_is_still_claude_code(copilot, lore, shop):
    caller = "&".join(f"{name}={value}" for name, value in OF_BOTH_HOSTS.items())
    assert LESSON in lore.hook("SessionStart", shop, caller=caller)
    assert LESSON in lore.hook("SessionStart", shop, "claudes", caller=caller, timestamp="2027-01-01T00:00:00Z")


@pytest.mark.parametrize(
    ("options", "client", "author"),
    [
        (["--host", "claude"], "copilot-cli", ("copilot", "copilots")),
        (["--host", "claude"], "Visual Studio Code - Insiders", ("copilot", "copilots")),
        (["--host", "claude"], "claude-code", ("claude", "claudes")),
        ([], "copilot-cli", ("copilot", "copilots")),
        (["--host", "codex"], "copilot-cli", ("codex", None)),
    ],
)
def test_a_write_is_signed_by_the_host_that_started_the_server(lore, shop, options, client, author):
    with Shim(lore, *options, cwd=shop, env=OF_BOTH_HOSTS) as server:
        server.ask("initialize", protocolVersion="2025-11-25", clientInfo={"version": "1", "name": client})
        server.call("remember", text="Noted", key="noted")
    provenance = lore.read("repo::acme/shop::noted")["provenance"]
    assert (provenance["host"], provenance.get("session")) == author


@pytest.mark.parametrize("variable", ["COPILOT_CLI", "COPILOT_AGENT", "COPILOT_AGENT_SESSION_ID"])
def test_a_command_of_copilots_agent_does_not_pass_for_the_persons(lore, shop, variable):
    lore.ctl("write", "Noted", "--key", "noted", cwd=shop, env={variable: "1"})
    assert lore.read("repo::acme/shop::noted")["provenance"]["host"] == "copilot"


def test_the_briefing_comes_again_after_a_compaction_or_a_resumption(copilot):
    assert LESSON in copilot.hook("SessionStart", source="new")
    assert LESSON in copilot.hook("SessionStart", source="resume")
    assert copilot.hook("PreCompact", trigger="auto") == ""
    assert [LESSON in copilot.hook("PostToolUse", **ended_with(0)) for _ in range(2)] == [True, False]


def test_a_subagent_is_briefed_within_its_parents_session_and_its_prompt_is_not_the_users():
    fields = {"session_id": "child", "agent_id": "child", "parent_agent_id": "parent", "prompt": "Never use mocks."}
    event = HOSTS["copilot"].parse({"hook_event_name": "UserPromptSubmit", **fields})
    assert (event.kind, event.session, event.subagent, event.text) == ("subagent", "parent", "child", "")


def test_guards_stop_each_kind_of_call_and_no_reading(copilot, lore, shop):
    lore.ctl("rule", "add", "--guard", "Never edit generated code", "--path", "generated/", cwd=shop)
    lore.ctl("rule", "add", "--guard", "Never install with npm", "--command", "npm install", cwd=shop)
    file = str(shop / "generated/api.ts")

    def is_stopped(tool, tool_input):
        answer = copilot.send(copilot.payload("PreToolUse", tool_name=tool, tool_input=tool_input), "claude")
        return answer.get("hookSpecificOutput", {}).get("permissionDecision") == "deny"

    stopped = [
        ("Bash", {"command": "npm install"}),
        ("Write", {"path": file, "file_text": "pass"}),
        ("Edit", {"path": file, "command": "str_replace"}),
        ("Edit", PATCH),
        ("run_in_terminal", {"command": "npm install"}),
        ("replace_string_in_file", {"filePath": file}),
        ("multi_replace_string_in_file", {"replacements": [{"filePath": "own.ts"}, {"filePath": file}]}),
        ("editFiles", {"files": ["generated/api.ts"]}),
        ("apply_patch", {"input": PATCH}),
    ]
    passed = [("Read", {"path": file}), ("Edit", {"path": file, "command": "view"}), ("read_file", {"filePath": file})]
    assert [call for call in stopped + passed if is_stopped(*call)] == stopped


def test_vs_code_is_understood_in_both_spellings_of_its_documentation(copilot, shop):
    start = {"hookEventName": "SessionStart", "sessionId": copilot.id, "timestamp": "now", "cwd": str(shop)}
    answer = copilot.send(start, "claude")["hookSpecificOutput"]
    assert (answer["hookEventName"], LESSON in answer["additionalContext"]) == ("SessionStart", True)
    call = {"tool_name": "run_in_terminal", "tool_input": {"command": "make"}, "tool_use_id": "1"}
    assert FIX in copilot.hook("PostToolUse", **call, tool_response=f"{ERROR}\n\nCommand exited with code 1")


@pytest.mark.parametrize(("mode", "recorded"), [("remote", ["Count the walruses."]), ("off", [])])
def test_a_hook_that_found_no_daemon_is_also_taken_for_copilots(user, shop, mode, recorded):
    user.ctl("init", "--yes", "--no-service", "--host", "copilot")
    user.stop()
    copilot = CopilotSession(user, shop)
    payload = json.dumps(copilot.payload("SessionStart", source="new")).encode()
    spool.write_pointer(str(user.home), "claude", payload, f"LORE_MODE={mode}".encode())
    copilot.begin().write("user.message", content="Count the walruses.")
    user.start()
    until(lambda: not list((user.home / "run/spool").glob("*.json")))
    user.rpc("wait")
    until(lambda: said(user, "walruses") == recorded)
