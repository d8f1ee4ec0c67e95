import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from lore_client import setup
from lored.operations.table import OPERATIONS
from tests.support.secrets import GITHUB_TOKEN
from tests.support.shim import Shim
from tests.support.user import BIN, is_gone, until


@pytest.mark.parametrize(("handshake", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_official_client_lists_and_calls_every_tool(user, shop, handshake, version):
    server = StdioServerParameters(command=str(BIN / "lore-mcp"), env=user.env, cwd=shop)
    async with Client(server, mode=handshake) as client:
        called = set()

        async def call(tool, **arguments):
            called.add(tool)
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        assert (client.protocol_version, client.server_info.name) == (version, "lore")
        assert all(word in client.instructions[:250] for word in ("recall", "remember"))
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
            "context",
            "recall",
            "read",
            "graph",
            "status",
        }

        saved = await call(
            "remember", text=f"Deploy with kamal.\nThe token is {GITHUB_TOKEN}", key="deploy", tags=["ops"]
        )
        assert "repo::acme/shop::deploy" in saved
        assert "Masked 1 secret" in saved
        (line,) = (await call("recall", query="deploying")).splitlines()
        id_ = line.split()[0]
        assert "Deploy with kamal.\nThe token is [masked:github-token]" in await call("read", ids=[id_])
        assert "kamal" in await call("context")
        assert "kamal" in await call("context", task="set up kamal for the new server")
        assert "Revised" in await call("revise", id=id_, text="Deploy with dokku.")
        assert "dokku" in await call("recall", query="deploy")
        assert "Archived" in await call("revise", id=id_, action="archive", reason="moved")
        assert "Nothing matches" in await call("recall", query="deploy")
        assert "branch::acme/shop::main, repo::acme/shop, global" in await call("status")
        await call("relate", subject="service:api", relation="lang", value="Go")
        assert "svc:api lang Go" in await call("graph", entity="api")
        assert called == {tool.name for tool in tools}


def test_the_tool_list_is_small_and_flat(user):
    with Shim(user) as shim:
        shim.send({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        sent = shim.process.stdout.readline()
    assert len(sent) <= 6_000
    tools = json.loads(sent)["result"]["tools"]
    for argument in (argument for tool in tools for argument in tool["inputSchema"]["properties"].values()):
        assert argument.get("items", argument)["type"] in ("string", "integer", "number", "boolean")
        assert argument["description"]


def test_an_argument_that_is_not_listed_is_accepted(agent, lore):
    listed = {tool["name"]: tool["inputSchema"]["properties"] for tool in agent.ask("tools/list")["result"]["tools"]}
    assert ("blocker" in listed["remember"], "due" in listed["remember"], "since" in listed["graph"]) == (
        False,
        True,
        True,
    )
    task = agent.save("Renew the certificate", kind="task", blocker="the audit")
    assert lore.read(task)["details"]["blocker"] == "the audit"


def test_the_arguments_that_the_skills_name_are_listed_or_said_not_to_be():
    tools = [operation for operation in OPERATIONS.values() if operation.tool]
    accepted = {field for operation in tools for field in operation.request.__struct_fields__}
    listed = {field for operation in tools for field in operation.tool.arguments}
    skills = " ".join(path.read_text() for path in (Path(setup.__file__).parent / "plugin/skills").glob("*/SKILL.md"))
    named = accepted.intersection(re.findall(r"`(\w+)[`:]", skills))
    assert "cues" in named
    (unlisted,) = re.findall(r"The tools accept (.*), though they do not list them", skills)
    assert named - listed == set(re.findall(r"`(\w+)`", unlisted))


@pytest.mark.real_processes
def test_it_outlives_a_stop_and_a_kill_of_the_daemon(user):
    with Shim(user) as shim:
        shim.call("remember", text="Staging listens on 5433")
        for end in (user.stop, user.kill):
            end()
            assert "5433" in shim.call("recall", query="staging")


@pytest.mark.real_processes
def test_the_daemon_outlives_the_shim_that_started_it_and_not_its_mode(user):
    with Shim(user, env={"LORE_MODE": "off"}) as shim:
        assert shim.ask("tools/list")["result"]["tools"] == []
        assert "off" in shim.call("remember", text="t", fails=True)
        (daemon,) = user.daemons()
        assert shim.process.pid not in [parent.pid for parent in daemon.parents()]
    assert user.remember("t")["store"] == "personal"


def test_it_leaves_when_stdin_closes_after_answering_what_it_was_sent(user):
    done = user.run([BIN / "lore-mcp"], stdin='{"jsonrpc": "2.0", "id": 1, "method": "ping"}\r\n\n')
    assert (done.returncode, json.loads(done.stdout)) == (0, {"jsonrpc": "2.0", "id": 1, "result": {}})


def test_it_leaves_when_its_host_is_killed_although_stdin_stays_open(user):
    host = f"import subprocess as s; p = s.Popen([{str(BIN / 'lore-mcp')!r}]); print(p.pid, flush=True); p.wait()"
    with subprocess.Popen([sys.executable, "-c", host], stdin=-1, stdout=-1, env=user.env, bufsize=0) as process:
        shim = int(process.stdout.readline())
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert b"result" in process.stdout.readline()
        process.kill()
        until(lambda: is_gone(shim))


def test_every_wrong_frame_is_answered_and_the_session_goes_on(user):
    with Shim(user) as shim:
        for frame, code in ((b"{oops", -32700), (b"7", -32600), (b'{"id": 1, "method": "x", "params": 3}', -32600)):
            shim.send(frame)
            assert shim.receive()["error"]["code"] == code
        shim.send({"jsonrpc": "2.0", "method": "notifications/cancelled"})
        assert shim.ask("resources/list")["error"]["code"] == -32601
        assert "recall" in shim.ask("tools/call", name="export")["error"]["message"]
        future = shim.ask("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"})["error"]
        assert (future["code"], "2026-07-28" in future["data"]["supported"]) == (-32022, True)
        assert shim.ask("initialize", protocolVersion="2025-06-18")["result"]["protocolVersion"] == "2025-06-18"
        assert "text (required)" in shim.call("remember", content="t", fails=True)
        oversize = shim.ask("tools/call", name="remember", arguments={"text": "t" * 5_000_000})
        assert "4 MiB" in oversize["error"]["message"]
        shim.send([{"jsonrpc": "2.0", "id": n, "method": "ping"} for n in (1, 2)])
        assert [reply["id"] for reply in shim.receive()] == [1, 2]


def test_a_daemon_that_cannot_start_or_a_wrong_option_is_an_error_not_a_hang(user):
    with Shim(user, "--tools", "hammer") as shim:
        assert "--tools lore" in shim.ask("initialize")["error"]["message"]
    with Shim(user, env={"LORED_HOME": str(user.home / "logs" / "lored.log")}) as shim:
        assert "LORED_HOME" in shim.ask("initialize")["error"]["message"]
    assert user.run([BIN / "lore-mcp", "--nonsense"]).returncode == 2


def test_a_call_belongs_to_the_session_that_its_hook_announced(lore, shop):
    with Shim(lore, env={"CLAUDE_CODE_SESSION_ID": "before-clear"}) as shim:
        lore.hook("PreToolUse", shop, "after-clear", tool_name="mcp__lore__remember", tool_use_id="toolu_1")
        shim.call("remember", text="t", key="announced", meta={"claudecode/toolUseId": "toolu_1"})
        shim.call("remember", text="t", key="unannounced")
    assert lore.read("repo::acme/shop::announced")["provenance"]["session"] == "after-clear"
    assert lore.read("global::unannounced")["provenance"]["session"] == "before-clear"
