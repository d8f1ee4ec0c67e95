import json

import pytest

from tests.support.shim import Shim
from tests.support.user import Refusal


def test_what_is_hidden_changes_no_answer_count_score_or_error(lore, shop):
    lore.remember("The deploy uses kamal", key="deploy", namespace="backend", cwd=shop)
    lore.remember("Deploy on weekdays", key="days", namespace="public", cwd=lore.folder)

    def answers():
        asked = [
            ("recall", {"query": "deploy kamal salary"}),
            ("recall", {"query": "deploy", "scope": "*", "all": True, "limit": 2}),
            ("recall", {"query": "a", "literal": True}),
            ("read", {"ids": ["global::days", "global::salary"]}),
            ("read", {"ids": ["repo::acme/shop::crew"]}),
            ("history", {"id": "global::salary"}),
            ("revise", {"id": "global::salary", "action": "archive"}),
            ("context", {"shape": "map"}),
            ("context", {"prompt": "deploy the salary service with kamal"}),
            *((name, {}) for name in ("list", "tree", "stats", "scopes", "export", "status")),
        ]
        headers = {"Lore-Caller": "host=claude&ns=backend"}
        return [lore.post(name, json.dumps(fields | {"cwd": str(shop)}), headers) for name, fields in asked]

    before = answers()
    lore.remember_all({"text": f"deploy deploy kamal {number}", "namespace": "me", "cwd": shop} for number in range(60))
    lore.remember("My salary", key="salary")
    lore.remember("This would shadow the public one", key="days", cwd=shop)
    lore.remember("Another repository", scope="repo::secret/plans")
    lore.remember("Deploy crew only", key="crew", namespace="backend", audience=["role:ops"], cwd=shop)
    assert answers() == before
    lore.rpc("wait")
    assert answers() == before
    assert lore.found("crew", cwd=shop, caller="host=claude&ns=backend&LORE_LABELS=role:ops") == ["crew"]


def test_one_setting_governs_hooks_and_mcp_and_no_argument_widens_it(lore, shop):
    lore.configure("""
        [[agents]]
        host = "claude"
        repository = "acme/shop"
        read = ["work", "team"]
        write = "team"
    """)
    elsewhere = lore.repository("blog", "git@host:dev/blog.git")
    lore.remember("Note: my diary", key="diary")
    lore.remember("Note: the office", key="office", namespace="work")
    assert "diary" in lore.hook("SessionStart", elsewhere, "elsewhere")
    briefing = lore.hook("SessionStart", shop)
    assert ("office" in briefing, "diary" in briefing) == (True, False)

    with Shim(lore, "--host", "claude", "--ns", "me,work,team", cwd=shop) as shim:
        for arguments in ({}, {"scope": "*"}, {"cwd": str(elsewhere)}):
            hits = shim.call("recall", query="note", **arguments)
            assert ("office" in hits, "diary" in hits) == (True, False)
        assert "cannot write" in shim.call("remember", text="t", namespace="me", fails=True)
        shim.call("remember", text="From the agent", key="agent")
    assert lore.read("agent", cwd=shop)["namespace"] == "team"
    assert len(lore.found("note", cwd=shop)) == 2


def test_a_restricted_caller_writes_to_its_own_namespace_and_never_to_public_by_default(lore):
    assert lore.read(lore.remember("t", caller="ns=backend,api")["id"])["namespace"] == "backend"
    for caller in ("ns=", "ns=public"):
        with pytest.raises(Refusal, match="cannot write"):
            lore.remember("t", caller=caller)


def test_a_rule_that_cannot_be_read_restricts_rather_than_opens(lore):
    lore.remember("My diary", key="diary")
    lore.configure('[[agents]]\nhost = "claude"\nread = [work]')
    assert lore.found("diary", caller="host=claude") == []
    assert "only the public namespace" in lore.rpc("status")["problems"][-1]
