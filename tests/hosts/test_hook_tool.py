"""In the real hosts, a model cannot pose as a hook."""

import pytest

from tests.hosts.story import ERROR, FAILING, FIX, REMEDY, counts, fill_briefing
from tests.support.model import call_lore

pytestmark = pytest.mark.hosts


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
