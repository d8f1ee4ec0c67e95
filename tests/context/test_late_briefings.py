"""A briefing that came too late arrives with the next event, and only once."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lore_client import spool
from tests.hosts.story import LESSON, pin
from tests.support.user import until


@pytest.fixture(autouse=True)
def pinned(lore, shop):
    pin(lore, LESSON, shop)


def start_of(shop, event="SessionStart", **fields):
    return json.dumps({"hook_event_name": event, "session_id": "one", "cwd": str(shop), "source": "startup", **fields})


def come_too_late(lore, payload):
    assert lore.post("hook/claude", payload, {"Lore-Deadline": str(time.time() - 1)}) == (200, b"")


def hello(lore, shop):
    return lore.hook("UserPromptSubmit", shop, prompt="Hello.")


@pytest.mark.parametrize("restart", [False, True])
def test_a_briefing_that_its_hook_gave_up_on_comes_with_the_next_prompt(lore, shop, restart):
    come_too_late(lore, start_of(shop))
    if restart:
        lore.stop()
        lore.start()
    assert LESSON in hello(lore, shop)
    assert hello(lore, shop) == ""


def test_a_prompt_that_overtakes_the_start_leaves_the_briefing_to_it(lore):
    # The first start in a clone waits for its commits to be read, and Copilot sends the prompt meanwhile.
    clone = lore.repository("clone", "git@github.com:acme/shop.git")
    with ThreadPoolExecutor(1) as pool:
        start = pool.submit(lore.hook, "SessionStart", clone, source="startup")
        answers = []
        until(lambda: answers.append(hello(lore, clone)) or start.done())
    assert (LESSON in start.result(), set(answers)) == (True, {""})


def test_a_subagents_late_briefing_comes_after_its_next_call(lore, shop):
    come_too_late(lore, start_of(shop, "SubagentStart", agent_id="helper"))
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": {"stdout": "README.md"}}
    assert lore.hook("PostToolUse", shop, **call) == ""
    assert LESSON in lore.hook("PostToolUse", shop, agent_id="helper", **call)


def test_a_session_that_started_while_the_daemon_was_down_is_briefed_later(lore, shop):
    lore.stop()
    spool.write_pointer(str(lore.home), "claude", start_of(shop).encode(), b"")
    lore.start()
    until(lambda: not any((lore.home / "run/spool").iterdir()))
    assert LESSON in hello(lore, shop)


def test_a_start_that_was_both_spooled_and_answered_is_briefed_once(lore, shop):
    spool.write_pointer(str(lore.home), "claude", start_of(shop).encode(), b"")
    assert LESSON in lore.hook("SessionStart", shop, source="startup")
    until(lambda: not any((lore.home / "run/spool").iterdir()))
    # A second briefing would have this.
    pin(lore, "Releases are cut on Mondays.", shop)
    assert hello(lore, shop) == ""


def test_a_session_whose_start_is_not_hooked_gets_no_briefing(lore, shop):
    assert hello(lore, shop) == ""
