"""Documents as the real Claude Code finds them, and as it extracts from them."""

import pytest

from tests.support.extraction import literally
from tests.support.graph import facts, raw
from tests.support.model import call_lore
from tests.support.provider import ScriptedProvider
from tests.support.user import until

pytestmark = pytest.mark.hosts


def test_with_no_model_a_saved_file_is_found_with_its_line_until_it_is_deleted(claude, user, shop):
    def recalled():
        return claude.session(shop, "Hello.", call_lore("recall", query="failover"))

    user.start()
    raw(user, "backend/runbook.md", "# Runbook\n\nAn introduction.\n\nAfter a failover, tell the walrus channel.\n")
    until(lambda: user.found("failover"), seconds=2)
    before, after = recalled()
    assert "walrus" not in before
    assert "tell the walrus channel" in after
    assert "raw/backend/runbook.md:5" in after

    raw(user, "backend/runbook.md")
    until(lambda: not user.found("failover"), seconds=2)
    _, after = recalled()
    assert "walrus" not in after
    assert "runbook.md" not in after


def test_claude_extracts_each_passage_once_and_leaves_no_session_behind(wired, user):
    notes = "# Notes\n\nToday service:api uses tool:Postgres.\n\nAlso service:api uses tool:Redis.\n"
    with ScriptedProvider(literally) as provider:
        provider.configure(user, "claude/scripted")
        raw(user, "backend/notes.md", notes)
        for _ in range(2):
            user.ctl("compile")
            assert len(provider.requests) == 2
        assert facts(user) == ["svc:api uses tool:postgres", "svc:api uses tool:redis"]

        raw(user, "backend/notes.md", notes.replace("Redis", "Kafka"))
        user.ctl("compile")
        assert len(provider.requests) == 3
        assert facts(user) == ["svc:api uses tool:kafka", "svc:api uses tool:postgres"]

    # Or the extractor's own words would come back as something to extract from.
    user.rpc("wait")
    assert user.json("compile", "--sessions", "--dry-run")["remaining"] == 0
    assert list((user.folder / ".claude").rglob("*.jsonl")) == []
