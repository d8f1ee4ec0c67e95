"""In the real hosts, the hooks that call a tool wait for its server, and a model cannot pose as one."""

import pytest

from tests.hosts.story import ERROR, FAILING, FIX, REMEDY, counts, fill_briefing
from tests.support.model import call_lore

pytestmark = pytest.mark.hosts

REFUNDS = "Refunds of gift vouchers go through the kumquat queue."


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_model_that_calls_the_hooks_tool_changes_nothing(request, user, shop, name):
    host = request.getfixturevalue(name)
    user.remember(REMEDY, cwd=shop)
    fill_briefing(user)
    host.session(shop, "Hello.")
    event = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "error": ERROR}
    posing = call_lore("hook", session_id=host.session_id, cwd=str(shop), **event)
    resuming = {"claude": "--resume", "codex": "resume", "opencode": "--session"}[name]
    assert counts(FIX, host.session(shop, "Go on.", posing, FAILING, flags=[resuming, host.session_id])) == [0, 0, 1]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_first_prompt_is_answered_though_the_server_is_slow_to_start(request, user, shop, name):
    host = request.getfixturevalue(name)
    user.remember(REFUNDS, cwd=shop)
    fill_briefing(user)
    settings = user.folder / (".claude.json" if name == "claude" else ".codex/config.toml")
    slowed = settings.read_text().replace("from lore_client.mcp", "import time; time.sleep(2); from lore_client.mcp")
    assert "sleep" in slowed
    settings.write_text(slowed)
    assert counts(REFUNDS, host.session(shop, "Why do refunds of gift vouchers miss the queue?")) == [1]
