import json

import pytest

from lored.operations.table import OPERATIONS
from tests.support.user import Refusal


def test_the_fixed_fields_of_the_interface(lore, shop):
    receipt = lore.remember("Staging listens on 5433", key="port", title="Port", kind="note", tags=["db"], cwd=shop)
    assert (receipt["scope"], receipt["key"]) == ("repo::acme/shop", "port")
    (hit,) = lore.rpc("recall", query="staging", limit=5, cwd=shop)["hits"]
    assert hit["score"] > 0
    assert {name: hit[name] for name in ("id", "kind", "scope", "key", "snippet", "source")} == {
        "id": receipt["id"],
        "kind": "note",
        "scope": "repo::acme/shop",
        "key": "port",
        "snippet": "Staging listens on 5433",
        "source": "personal:repo::acme/shop::port",
    }
    reply = lore.rpc("read", ids=[receipt["id"], "global::nothing"])
    assert [(item["id"], item["text"]) for item in reply["items"]] == [(receipt["id"], "Staging listens on 5433")]
    assert reply["missing"] == ["global::nothing"]
    status = lore.rpc("status")
    assert (status["backlog"], status["problems"], status["semantic"]) == (0, [], False)
    assert lore.ctl("--version").stdout == f"lorectl {status['version']}\n"
    payload = json.dumps({"hook_event_name": "SessionStart", "cwd": str(shop)})
    assert "5433" in lore.run([*status["hook_command"], "claude"], stdin=payload, env={"LORED_HOME": None}).stdout


def test_each_bad_request_gets_an_error_that_names_its_cause(lore):
    for route, body, status, cause in [
        ("remember", "{", 400, "not valid JSON"),
        ("remember", "[]", 400, "text (required)"),
        ("remember", "{}", 400, "`text`"),
        ("remember", {"text": "t", "tag": "x"}, 400, "no field `tag`"),
        ("remember", {"text": "t", "tags": "x"}, 400, "`tags`: expected a list, got a text"),
        ("remember", {"text": "t", "kind": "rumour"}, 400, "rumour"),
        ("remember", {"text": "t", "ttl_days": 0}, 400, "ttl_days"),
        ("remember", {"text": "t", "ttl_days": 1, "clear_ttl": True}, 400, "contradict"),
        ("remember", {"text": "t", "scope": "repo:x"}, 400, "is not a scope"),
        ("remember", {"text": "t", "scope": "branch"}, 400, "No branch scope applies"),
        ("remember", {"text": "t", "cwd": "relative"}, 400, "absolute"),
        ("remember", {"text": "t", "key": " "}, 400, "key is empty"),
        ("remember", {"text": "t\u200b"}, 422, "ZERO WIDTH SPACE"),
        ("remember", {"text": "t", "tags": ["\u202e"]}, 422, "tag holds"),
        ("remember", {"text": "t" * 65_537}, 413, "64 KiB"),
        ("remember", {"text": "t", "key": "k" * 513}, 413, "512"),
        ("remember", {"text": "t" * 2**22}, 413, "4 MiB"),
        ("remember", '{"text":' + "[" * 100_000, 413, "64 levels"),
        ("recall", {"query": "t", "as_of": "01/02/26"}, 400, "year first"),
        ("read", {"ids": ["abcdef"]}, 404, "No memory is at 'abcdef'"),
        ("forget", {}, 404, "remember"),
        ("hook/emacs", {}, 404, "claude"),
    ]:
        answered, reply = lore.post(route, body if isinstance(body, str) else json.dumps(body))
        assert (answered, cause in json.loads(reply)["error"]["message"]) == (status, True), reply
    assert lore.post("status", "", method="GET")[0] == 405
    assert lore.rpc("stats", scope="*")["total"] == 0


def test_a_body_with_a_bom_nulls_or_half_an_emoji_is_understood(lore):
    status, reply = lore.post("remember", b'\xef\xbb\xbf{"text": "cut \\ud83d", "key": null, "tags": null}')
    assert status == 200
    assert lore.read(json.loads(reply)["id"])["text"] == "cut \ufffd"


def test_no_operation_fails_unexplained_on_an_empty_request(lore):
    for name in OPERATIONS.keys() - {"stop"}:
        assert lore.post(name, "")[0] in (200, 400, 404), name


def test_an_agent_in_a_shell_is_still_an_agent(lore, shop):
    agent = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s1"}
    written = lore.json("write", "Staging listens on 5433", cwd=shop, env=agent)
    provenance = lore.read(written["id"])["provenance"]
    assert (provenance["kind"], provenance["host"], provenance["session"]) == ("agent", "claude", "s1")
    assert "Only a person" in lore.ctl("trust", cwd=shop, env=agent, code=1).stderr
    with pytest.raises(Refusal, match="Only a person"):
        lore.rpc("set_config", key="mode", value="remote", caller="host=codex")
