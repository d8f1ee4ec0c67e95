"""What the MCP specification of 2026-07-28 demands, and what clients really send."""

import base64
import os
import signal

import httpx2
import pytest

from tests.support.remotes import free_port
from tests.support.shim import Shim

VERSION = "2026-07-28"


def test_lists_and_numbers_that_are_sent_as_json_text_are_accepted(lore):
    with Shim(lore) as shim:
        shim.call("remember", text="[1]", key="3", tags='["net", "ci"]', ttl_days="1.5", pinned="true")
        saved = lore.read("global::3")
        assert (saved["text"], saved["tags"], saved["ttl_days"]) == ("[1]", ["ci", "net"], 1.5)
        assert saved["details"] == {"pinned": True}
        for number in range(4):
            shim.call("remember", text=f"Staging needs VPN {number}")
        assert len(shim.call("recall", query="staging", limit="3").splitlines()) == 3
        whole = shim.ask("tools/call", name="recall", arguments='{"query": "staging", "limit": 1}')
        assert len(whole["result"]["content"][0]["text"].splitlines()) == 1
        assert "`limit`: expected a whole number" in shim.call("recall", query="staging", limit="three", fails=True)
    with Shim(lore, "--tools", "vault") as shim:
        assert "**[1]** (lesson, pinned" in shim.call("lore-pinned", action="list", limit="1")


@pytest.mark.real_processes
def test_a_cancelled_call_is_not_answered_and_one_that_has_not_begun_is_not_made(lore):
    def frame(id_, tool, **arguments):
        return {"jsonrpc": "2.0", "id": id_, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}

    pid = lore.rpc("status")["pid"]
    with Shim(lore) as shim:
        os.kill(pid, signal.SIGSTOP)
        try:
            shim.send(frame("a", "recall", query="walrus"))
            shim.send(frame("b", "remember", text="The walrus was cancelled"))
            for id_ in ("a", "b", "unknown"):
                shim.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id_}})
            # A hook's call is answered in time whatever the daemon does, which shows that the frames before were read.
            shim.send(frame("hook", "hook", hook_event_name="Stop"))
            assert shim.receive()["id"] == "hook"
        finally:
            os.kill(pid, signal.SIGCONT)
        assert "Nothing matches" in shim.call("recall", query="walrus cancelled")


@pytest.fixture
def post(lore):
    lore.ctl("config", "set", "listener.port", port := free_port())
    secret = lore.ctl("token", "create", "ci").stdout.strip()

    def send(method, version, headers, **params):
        if version:
            params["_meta"] = {"io.modelcontextprotocol/protocolVersion": version}
        headers = {"MCP-Protocol-Version": version, "Mcp-Method": method, "Mcp-Name": params.get("name")} | headers
        headers = {name: value for name, value in headers.items() if value} | {"Authorization": f"Bearer {secret}"}
        frame = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        response = httpx2.post(f"http://127.0.0.1:{port}/mcp", json=frame, headers=headers, trust_env=False)
        reply = response.json()
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", 7)
        return response.status_code, reply.get("error", {}).get("code")

    return send


def test_each_fault_over_http_has_its_status_and_its_code(post):
    assert post("tools/list", VERSION, {}) == (200, None)
    assert post("tools/list", "2099-01-01", {}) == (400, -32022)
    assert post("tools/list", None, {"MCP-Protocol-Version": "2099-01-01"}) == (400, -32022)
    assert post("prompts/list", VERSION, {}) == (404, -32601)
    assert post("tools/call", VERSION, {}, name="nothing") == (400, -32602)
    for headers in ({"Mcp-Method": "tools/list"}, {"Mcp-Method": None}, {"Mcp-Name": "read"}):
        assert post("tools/call", VERSION, headers, name="status") == (400, -32020)
    assert post("tools/list", VERSION, {"MCP-Protocol-Version": "2025-11-25"}) == (400, -32020)
    encoded = f"=?base64?{base64.b64encode(b'status').decode()}?="
    assert post("tools/call", VERSION, {"Mcp-Name": encoded}, name="status") == (200, None)
    # An older client needs none of the headers, and would take 404 for a lost session.
    older = {"MCP-Protocol-Version": "2025-06-18", "Mcp-Method": None}
    assert post("tools/list", None, older) == (200, None)
    assert post("prompts/list", None, older) == (200, -32601)
    assert post("tools/list", None, {"Mcp-Method": "ping"}) == (400, -32020)
