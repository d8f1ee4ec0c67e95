"""Hooks that come as calls to the MCP server, and so start no process."""

import json
import os
import signal

import pytest

from tests.client.wiring import HOOKS, NEWEST, hooked, init, load, pretend_installed
from tests.support.shim import Shim
from tests.support.user import until

RULE = "Handlers return a Result."


@pytest.fixture
def reading(lore, shop):
    lore.remember(RULE, kind="rule", paths=["api/**"], cwd=shop)
    fields = {"session_id": "one", "cwd": str(shop), "tool_name": "Read", "tool_use_id": "t1", "agent_id": ""}
    return {"hook_event_name": "PreToolUse", "file_path": str(shop / "api/a.py"), **fields}


def hook(shim, arguments, **meta):
    reply = shim.ask("tools/call", name="hook", arguments=arguments, _meta=meta)
    return reply["result"]["content"][0]["text"] if "result" in reply else reply["error"]["message"]


def test_the_tool_is_not_listed_and_a_models_call_changes_nothing(lore, shop, reading):
    with Shim(lore, "--host", "claude", cwd=shop) as shim, Shim(lore, cwd=shop) as unknown_host:
        assert "hook" not in [tool["name"] for tool in shim.ask("tools/list")["result"]["tools"]]
        assert "There is no tool 'hook'" in hook(shim, reading, **{"claudecode/toolUseId": "toolu_1"})
        assert "There is no tool 'hook'" in hook(unknown_host, reading)
        # The rule is still to be sent, and then is sent once.
        assert RULE in json.loads(hook(shim, reading))["hookSpecificOutput"]["additionalContext"]
        assert hook(shim, reading | {"tool_use_id": "t2"}) == ""


@pytest.mark.real_processes
def test_it_is_silent_while_the_daemon_is_frozen_and_waits_for_no_other_call(lore, shop, reading):
    pid = lore.rpc("status")["pid"]
    with Shim(lore, "--host", "claude", cwd=shop) as shim:
        os.kill(pid, signal.SIGSTOP)
        try:
            shim.send({"jsonrpc": "2.0", "id": "slow", "method": "ping"})
            assert hook(shim, reading) == ""
        finally:
            os.kill(pid, signal.SIGCONT)
        assert shim.receive()["id"] == "slow"
        # What came too late was not heard.
        until(lambda: RULE in hook(shim, reading | {"tool_use_id": os.urandom(4).hex()}))


def test_it_starts_a_daemon_that_is_down(lore, shop, reading):
    with Shim(lore, "--host", "claude", cwd=shop) as shim:
        lore.stop()
        assert hook(shim, reading) == ""
        # Each try is a new session, since an answer that is sent at the last moment may be recorded and not heard.
        until(lambda: RULE in hook(shim, reading | {"session_id": os.urandom(4).hex()}), pause=0.2)


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_command_is_a_fallback_that_init_remembers(user, host):
    def kinds():
        return [
            its["type"] for group in load(user.folder / HOOKS[host])["hooks"]["PostToolUse"] for its in group["hooks"]
        ]

    pretend_installed(user, host, NEWEST[host])
    init(user, "--host", host)
    events = hooked(user, host)
    assert kinds() == ["mcp_tool"]
    init(user, "--host", host, "--hook-command")
    assert init(user, "--host", host)["changes"] == []
    assert (kinds(), hooked(user, host)) == (["command"], events)
    init(user, "--host", host, "--no-hook-command")
    assert kinds() == ["mcp_tool"]


def test_a_client_in_an_agents_shell_cannot_pass_for_its_hook(lore, shop):
    with Shim(lore, cwd=shop, env={"CLAUDECODE": "1"}) as shim:
        reply = shim.ask("tools/call", name="hook", arguments={"hook_event_name": "PreToolUse", "session_id": "a"})
    assert "There is no tool" in reply["error"]["message"]
