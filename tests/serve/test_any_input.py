"""One daemon is sent spoilt hook payloads, MCP frames and requests. Each is answered, and none is a surprise to it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored import toolsets
from lored.hosts import HOSTS
from lored.operations.table import OPERATIONS
from tests.support.fuzzing import TEXTS, fewer, frames, joined, spoilt
from tests.support.quick import QuickUser
from tests.support.shapes import payloads_of, required_of, sample_of

CWD = "THE-SHOP"
TOOLS = {name: toolsets.tool_set(name).tools for name in toolsets.NAMES}
TOOLS["lore"] = {name: its for name, its in OPERATIONS.items() if its.tool}
# The others need a person, and most of those name folders or remotes.
FOR_AGENTS = {name: its for name, its in OPERATIONS.items() if its.right in ("read", "write") and name != "backup"}


@pytest.fixture(scope="module")
def lore(tmp_path_factory):
    user = QuickUser(tmp_path_factory.mktemp("any"), may_use_thread=False)
    try:
        user.shop = user.repository("shop", "git@github.com:acme/shop.git")
        user.configure("[debug]\npayloads = true\n")
        user.start()
        user.remember("The greeting is in config.txt, not confg.txt", key="greeting", cwd=user.shop)
        user.remember("Keep lines short", kind="rule", paths=["*.txt"], cwd=user.shop)
        user.rpc("relate", subject="service:greeting", relation="depends_on", object="service:db")
        yield user
    finally:
        user.close()


def send(lore, route, body, caller=""):
    log = lore.home / "logs/lored.log"
    log.write_bytes(b"")
    status, reply = lore.post(route, body.replace(CWD.encode(), bytes(lore.shop)), {"Lore-Caller": caller})
    assert "Traceback" not in log.read_text(), log.read_text()[-900:]
    return status, json.loads(reply.decode(), parse_constant=pytest.fail) if reply else None


@pytest.mark.parametrize("host", HOSTS)
@fewer(2)
@given(data=st.data())
def test_a_hook_gets_its_hosts_format_or_nothing(lore, host, data):
    payloads = st.sampled_from([its | {"cwd": CWD} for its in payloads_of(host)])
    status, answer = send(lore, f"hook/{host}", data.draw(frames(payloads)))
    allowed = {"hookSpecificOutput", "systemMessage", "decision", "reason"}
    # Copilot may also arrive under Claude Code's name, but only with a `timestamp`, which these payloads lack.
    allowed |= {"additionalContext"} if host == "copilot" else set()
    allowed = {"additional_context", "continue", "followup_message"} if host == "cursor" else allowed
    assert (status, {*(answer or ())} - allowed) == (200, set())


def requests_for(request):
    """The required fields and a few of the others."""
    whole = sample_of(request, "greeting") | {"scope": "global", "cwd": CWD}
    whole |= dict.fromkeys(("since", "until", "as_of", "known_at", "due", "review_by", "created"), "2026-03-01")
    others = st.lists(st.sampled_from(request.__struct_encode_fields__ or ["cwd"]), max_size=3)
    return others.map(lambda names: required_of(request, "greeting") | {name: whole[name] for name in names})


def frame(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


FRAMES = [
    frame("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a"}),
    frame("server/discover", _meta={"io.modelcontextprotocol/protocolVersion": "2026-07-28"}),
    frame("resources/read", uri="a://b"),
    [frame("ping"), frame("tools/list")],
    frame("tools/call", name="status", arguments={"_origin": {"session_id": "s"}}, _meta={"sessionId": "s"}),
    *(frame("tools/call", name="hook", arguments=its, _meta={"threadId": "t"}) for its in payloads_of("codex")[:3]),
]


@given(frames(st.sampled_from(FRAMES)), st.sampled_from([*HOSTS]), st.sampled_from(["lore", "lorekeep"]))
def test_any_frame_gets_a_json_rpc_reply_if_one_is_due(lore, sent, host, tools):
    status, reply = send(lore, "mcp", sent, f"host={host}&tools={tools}")
    assert status == (202 if reply is None else 200)
    for its in reply if isinstance(reply, list) else filter(None, [reply]):
        assert {*its} in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})


@pytest.mark.parametrize("tools", TOOLS)
@fewer(2)
@given(data=st.data())
def test_any_arguments_get_a_result_that_the_model_can_read(lore, tools, data):
    name = data.draw(st.sampled_from([*TOOLS[tools]]))
    call = frame("tools/call", name=name, arguments=data.draw(spoilt(requests_for(TOOLS[tools][name].request))))
    _, reply = send(lore, "mcp", json.dumps(call).encode(), f"tools={tools}&cwd={lore.shop}")
    assert "result" in reply or reply["error"]["code"] == -32700


@given(st.data())
def test_any_request_is_done_or_refused_with_a_reason(lore, data):
    name = data.draw(st.sampled_from([*FOR_AGENTS]))
    status, reply = send(lore, name, data.draw(frames(requests_for(FOR_AGENTS[name].request))))
    assert status == 200 or (status < 500 and reply["error"]["message"])


WORDS = 'since before last in ago 0 31 999 2026 1900 2026-02-30 2026-00 feb may week years greeting AND " * ( : -'
DATES = joined([*"0129-/.:T Z+,dw", "2026", "0001-01-01", "9999-12-31", "9999", "march", "today", "..", "²", "٣"], 6)


@fewer(3)
@given(joined([f"{word} " for word in WORDS.split()]) | TEXTS, st.sampled_from(["as_of", "since", "until"]), DATES)
def test_any_query_is_searched_for_and_any_date_is_read_or_refused(lore, query, field, date):
    assert send(lore, "recall", json.dumps({"query": f"{query} a", "cwd": CWD}).encode())[0] == 200
    for route, fields in (
        ("recall", {"query": "greeting", field: date}),
        ("graph", {"view": "changes", "since": "2026", field: date}),
        ("digest_material", {"period": date}),
        ("remember", {"text": "Due", "kind": "task", "due": date}),
        ("remember", {"text": "Passing", "until": date}),
    ):
        status, reply = send(lore, route, json.dumps(fields).encode())
        assert status == 200 or (status, reply["error"]["code"]) == (400, "invalid")
