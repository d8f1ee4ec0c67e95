"""Hosts differ by platform, and change with their updates."""

import json
import re

import pytest

from lore_client import transport
from lore_client.setup.hosts import HOSTS as WIRINGS
from lore_client.setup.recorded_hosts import HISTORY_FOLDERS
from lored.hosts import HOSTS
from tests.support.transcripts import Claude, append


def test_the_daemon_and_the_client_know_the_same_hosts():
    assert set(HOSTS) == set(WIRINGS) == set(HISTORY_FOLDERS)
    variables = {name for host in HOSTS.values() for name in (host.marker, host.session_variable) if name}
    assert variables <= set(transport.HOST_VARIABLES)


@pytest.mark.parametrize(
    ("root", "folder"),
    [("/c:/Users/ann/shop", "C:\\Users\\ann\\shop"), ("/D:", "D:\\"), ("/c/shop", "/c/shop"), ("/", "/")],
)
def test_cursors_root_on_windows_is_a_windows_path(root, folder):
    assert HOSTS["cursor"].parse({"hook_event_name": "sessionStart", "workspace_roots": [root]}).cwd == folder


def test_claude_codes_powershell_tool_is_a_shell(lore, shop):
    lore.ctl("init", "--yes", "--no-service", "--host", "claude")
    hooks = json.loads((lore.folder / ".claude/settings.json").read_text())["hooks"]
    assert all(re.search(hooks[event][0]["matcher"], "PowerShell") for event in ("PreToolUse", "PostToolUse"))
    lore.remember("Never force a push", kind="rule", commands=["git push --force"], guard=True, cwd=shop)
    call = {"tool_name": "PowerShell", "tool_input": {"command": "git status; git push --force"}}
    payload = {"hook_event_name": "PreToolUse", "cwd": str(shop), "session_id": "one", **call}
    _, answer = lore.post("hook/claude", json.dumps(payload))
    assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "deny"


@pytest.mark.parametrize("row", [{"type": "a new kind"}, {"type": "user", "message": {"content": []}, "uuid": "1"}])
def test_status_says_when_a_hosts_transcripts_stop_yielding_turns(user, shop, row):
    user.record_sessions().start()
    session = Claude(user, shop)

    def prompt():
        append(session.path, json.dumps(row) + "\n")
        fields = {"transcript_path": str(session.path), "prompt": "Add refunds to the checkout"}
        user.hook("UserPromptSubmit", shop, session.session, **fields)
        return user.rpc("wait")["problems"]

    assert [bool(prompt()) for _ in range(5)] == [False] * 4 + [True]
    assert "The transcripts of claude have stopped yielding turns" in user.ctl("status").stdout
    session.say("Add refunds to the checkout")
    assert user.rpc("wait")["problems"] == []
