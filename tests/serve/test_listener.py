"""MCP over streamable HTTP, for agents that cannot run a daemon."""

import contextlib
import json
import socket

import httpx2
import psutil
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.graph import tell
from tests.support.remotes import free_port, is_open
from tests.support.transcripts import Claude, said
from tests.support.user import Refusal, until

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture
def url(lore):
    lore.ctl("config", "set", "listener.port", port := free_port())
    return f"http://127.0.0.1:{port}/mcp"


def token(user, access, namespaces="me", name=None):
    return user.ctl("token", "create", name or access, "--access", access, "--ns", namespaces).stdout.strip()


@contextlib.asynccontextmanager
async def connected(url, secret, mode="auto", **headers):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {secret}"} | headers, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def post(url, secret, frame=LIST, **headers):
    headers = ({"Authorization": f"Bearer {secret}"} if secret is not None else {}) | headers
    return httpx2.post(url, json=frame, headers=headers, trust_env=False)


def call(url, secret, tool, **arguments):
    return post(url, secret, LIST | {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}).text


@pytest.mark.parametrize("handshake", ["legacy", "auto"])
async def test_the_official_client_reads_and_writes(lore, shop, url, handshake):
    lore.remember("Deploy with kamal", cwd=shop)
    async with connected(url, token(lore, "read-write"), handshake, **{"Lore-Scope": "repo::acme/shop"}) as client:
        assert len((await client.list_tools()).tools) == 8
        assert "kamal" in (await client.call_tool("recall", {"query": "deploying"})).content[0].text
        assert "kamal" in (await client.call_tool("context", {})).content[0].text
        assert not (await client.call_tool("remember", {"text": "CI needs 4 GB", "key": "ci"})).is_error
    assert lore.read("repo::acme/shop::ci")["provenance"]["host"] == "token:read-write"


async def test_each_tier_gets_only_its_own_tools(lore, url):
    lore.remember("Deploy with kamal", key="deploy")
    reader, writer = token(lore, "read-only"), token(lore, "write-only")
    async with connected(url, reader) as client:
        assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
    async with connected(url, writer) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["remember"]

    call(url, reader, "remember", text="Not allowed")
    call(url, reader, "revise", id="global::deploy", action="archive")
    call(url, reader, "relate", subject="service:api", relation="uses", object="tool:redis")
    assert (len(lore.segments()[0].read_bytes().splitlines()), len(lore.segments())) == (1, 1)
    asked = [
        call(url, writer, "recall", query="deploy"),
        call(url, writer, "read", ids=["global::deploy"]),
        call(url, writer, "context"),
        call(url, writer, "revise", id="global::deploy", tags=["a"]),
        call(url, writer, "remember", text="Deploy it somehow"),
    ]
    assert "kamal" not in "".join(asked)
    assert len(lore.found("deploy")) == 2


def test_a_missing_wrong_or_revoked_token_gets_nothing(lore, url):
    secret = token(lore, "read-write", name="ci")
    assert post(url, secret).status_code == 200
    assert secret.encode() not in lore.written_bytes()
    assert secret not in lore.ctl("token", "list").stdout
    assert lore.remember(f"The token is {secret}")["masked"]
    lore.ctl("token", "revoke", "ci")
    for wrong in (None, "x", secret[:-1], secret):
        refused = post(url, wrong)
        assert (refused.status_code, list(refused.json())) == (401, ["error"])
    assert "There is no token" in lore.ctl("token", "revoke", "ci", code=1).stderr
    with pytest.raises(Refusal, match="Only a person"):
        lore.rpc("create_token", name="mine", caller="host=claude")


def test_a_token_sees_only_its_namespaces_and_nothing_of_this_device(user, url, shop):
    user.record_sessions().stop()
    user.start()
    for namespace in ("public", "backend", "me"):
        user.remember(f"A note of {namespace}land", namespace=namespace)
    user.remember("A note of deviceland", namespace="backend", store="device")
    tell(user, "service:meland", "uses", "tool:redis")
    Claude(user, shop).say("A note of sessionland")
    until(lambda: said(user, "sessionland"))

    backend, own = token(user, "read-write", "backend"), token(user, "read-only")
    found = call(url, backend, "recall", query="note", scope="*") + call(url, backend, "graph", entity="redis")
    assert [name for name in ("public", "backend", "me", "device") if f"{name}land" in found] == ["public", "backend"]
    assert "sessionland" not in call(url, own, "recall", query="note", scope="*", kind="passage")
    assert str(user.folder) not in call(url, backend, "status")
    assert '"isError":true' in call(url, backend, "remember", text="Elsewhere", namespace="me")
    call(url, backend, "remember", text="From the cloud", key="cloud")
    assert user.read("global::cloud")["namespace"] == "backend"


def test_each_token_has_its_own_rate_limit(lore, url):
    lore.ctl("config", "set", "listener.calls_per_minute", "3")
    busy, other = token(lore, "read-only"), token(lore, "read-write")
    answers = [post(url, busy) for _ in range(4)]
    assert [its.status_code for its in answers] == [200, 200, 200, 429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 20
    assert post(url, other).status_code == 200


def test_it_serves_only_mcp_and_no_web_page(lore, url):
    secret = token(lore, "read-write")
    assert post(url, secret, Origin="https://example.invalid").status_code == 403
    assert post(url.replace("/mcp", "/v1/export"), secret, {}).status_code == 404
    assert post(url, secret, LIST | {"padding": "a" * 5_000_000}).status_code == 413
    status = LIST | {"method": "tools/call", "params": {"name": "status"}}
    assert post(url, secret, status, **{"Lore-Scope": "nonsense::"}).json()["result"]["isError"]
    lore.ctl("config", "set", "mode", "local")
    assert post(url, secret).status_code == 403


@pytest.mark.real_processes
def test_it_listens_on_loopback_and_only_once_asked(lore):
    def ports():
        return [tuple(its.laddr) for its in psutil.Process(lore.rpc("status")["pid"]).net_connections("inet")]

    assert "The listener is off" in lore.ctl("token", "create", "ci").stderr
    assert ports() == []
    with socket.create_server(("127.0.0.1", 0)) as taken:
        lore.ctl("config", "set", "listener.port", port := taken.getsockname()[1])
        assert "Set `listener.port` to another" in lore.rpc("status")["problems"][0]
    until(lambda: ports() == [("127.0.0.1", port)])
    until(lambda: lore.rpc("status")["problems"] == [])
    lore.ctl("config", "set", "listener.port", "0")
    assert not is_open(port)


def test_init_writes_an_mcp_file_without_a_secret_and_warns_if_git_ignores_it(user, shop):
    (shop / ".gitignore").write_text(".mcp.json\n")
    arguments = ("init", "--yes", "--project", "--listener")
    said = user.ctl(*arguments, "https://lore.example.com/mcp", cwd=shop, env={"LORE_TOKEN": "sesame"})
    assert "Git ignores .mcp.json" in said.stdout + said.stderr
    assert json.loads((shop / ".mcp.json").read_text())["mcpServers"]["lore-remote"] == {
        "type": "http",
        "url": "https://lore.example.com/mcp",
        "headers": {"Authorization": "Bearer ${LORE_TOKEN:-}", "Lore-Scope": "repo::acme/shop"},
    }
    for unsafe in ("https://me:sesame@lore.example.com/mcp", "http://lore.example.com/mcp"):
        user.ctl(*arguments, unsafe, cwd=shop, code=2)
    user.ctl("uninstall", "--yes", "--project", cwd=shop)
    assert not (shop / ".mcp.json").exists()
