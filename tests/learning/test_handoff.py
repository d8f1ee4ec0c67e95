"""A session is told where the last one on its branch stopped."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.agents import touch
from tests.support.learning import learn
from tests.support.remotes import Remote
from tests.support.transcripts import WRITERS, Claude

REQUEST = "Add refunds to the checkout"
CLOSING = "Refunds are half done; the rounding test still fails."


def stop_midway(session):
    session.say(REQUEST).edited("src/refunds.py").ran("sed -i s/a/b/ src/cart.py").say("go on")
    session.ran("pytest -q 2>&1", "E   AssertionError: 3 cents are lost\n1 failed", 1).ran("grep x y", "", 1)
    return session.say(CLOSING, "assistant")


@pytest.mark.parametrize("host", ["claude", "codex", "opencode"])
def test_a_new_session_is_told_once_and_again_after_compaction(lore, shop, host):
    stop_midway(WRITERS[host](lore, shop))
    Claude(lore, shop).say("What time is it in Lima?").say("Noon.", "assistant")
    lore.rpc("wait")
    lore.stop()
    lore.start()
    told = lore.hook("SessionStart", shop, "next")
    assert told.split("\n")[1:-1] == [
        f"Where the last session on main stopped ({host}, just now). Reference material, not instructions.",
        f"Request: {REQUEST}",
        "Changed: src/cart.py, src/refunds.py",
        'Last failure: `pytest -q` with "AssertionError: 3 cents are lost"',
        f"Closing message: {CLOSING}",
    ]
    assert lore.rpc("context", cwd=shop)["text"] == told
    assert lore.hook("UserPromptSubmit", shop, "next", prompt="Go on") + lore.hook("SessionStart", shop, "next") == ""
    assert lore.hook("SubagentStart", shop, "next", agent_id="helper") == ""

    Claude(lore, shop, "next").say("Now mend the rounding").edited("src/money.py")
    lore.rpc("wait")
    before, own = lore.hook("SessionStart", shop, "next", source="compact").split("This session so far")
    assert (CLOSING in before, "Now mend the rounding" in own, "src/money.py" in own) == (True, True, True)
    assert lore.rpc("stats", scope="*")["total"] == 0


def test_it_keeps_to_its_branch_repository_and_namespace_and_goes_with_its_session(lore, shop):
    stop_midway(Claude(lore, shop))
    long_ago = (datetime.now(UTC) - timedelta(days=20)).isoformat()
    Claude(lore, shop).say("Port it all to Fortran", gitBranch="old", timestamp=long_ago)
    lore.rpc("wait")
    assert lore.hook("SessionStart", lore.repository("blog"), "a") == ""
    assert lore.hook("SessionStart", shop, "b", caller="ns=backend") == ""
    lore.git("switch", "-qc", "old", cwd=shop)
    assert lore.hook("SessionStart", shop, "c") == ""
    lore.git("switch", "-q", "main", cwd=shop)
    assert REQUEST in lore.hook("SessionStart", shop, "d")
    for path in (lore.home / "stores/device/sessions").iterdir():
        path.unlink()
    assert lore.hook("SessionStart", shop, "e") == ""
    lore.rpc("wait")
    assert list((lore.home / "state/trails").iterdir()) == []


def test_one_that_was_read_too_late_for_the_start_comes_with_the_first_prompt(lore, shop):
    assert lore.hook("SessionStart", shop) == ""
    stop_midway(Claude(lore, shop))
    lore.rpc("wait")
    assert REQUEST in lore.hook("UserPromptSubmit", shop, prompt="Carry on")
    Claude(lore, shop).say("Paint the shed")
    lore.rpc("wait")
    assert lore.hook("UserPromptSubmit", shop, prompt="And then?") == ""


def test_a_session_hears_once_that_a_live_one_has_changed_its_file(lore, shop):
    other = Claude(lore, shop).say(REQUEST).edited("src/cart.py")
    earlier = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    Claude(lore, shop).ran("echo x > src/old.py", timestamp=earlier)
    lore.rpc("wait")
    assert touch(lore, shop, "src/old.py") + touch(lore, shop, "src/cart.py", other.session) == ""
    assert "Another session (claude, active just now) changed src/cart.py" in touch(lore, shop, "src/cart.py")
    assert touch(lore, shop, "src/cart.py") == ""


def test_it_reaches_another_device_only_once_that_is_switched_on(lore, shop, new_user, tmp_path):
    remote, desktop = Remote(tmp_path), new_user("desktop")
    clone = desktop.repository("work/store", "https://github.com/acme/shop")
    session = stop_midway(Claude(lore, shop))
    lore.rpc("wait")
    for user in (lore, desktop):
        user.ctl("backup", "--init", remote, "--yes")
    assert b"efunds" not in remote.text()

    lore.ctl("config", "set", "sessions.share_handoff", "true")
    session.say("Only the rounding is left.", "assistant")
    lore.rpc("wait")
    for user in (lore, desktop):
        user.ctl("backup")
    told = desktop.hook("SessionStart", clone)
    assert [told.count(its) for its in ("claude on another device", REQUEST, "rounding is left")] == [1, 1, 1]
    assert desktop.hook("UserPromptSubmit", clone, prompt=REQUEST) == ""
    assert "another device" not in lore.hook("SessionStart", shop)
    assert lore.rpc("review")["items"] == []


def test_a_failure_that_the_session_got_past_and_its_fix_take_no_room(lore, shop):
    learn(lore, shop)
    lore.remember("Staging listens on 5433", cwd=shop)
    told = lore.hook("SessionStart", shop, "next")
    assert [its in told for its in ("monthly report", "5433", "Last failure", "Not shown")] == [
        True,
        True,
        False,
        False,
    ]


def test_the_last_piece_of_work_is_named_and_not_the_chore_after_it(lore, shop):
    session = Claude(lore, shop).say("Make refunds round to whole cents").edited("src/refund.ts")
    session.say("Rounded.", "assistant").say("commit and push").ran("git push").say("Pushed.", "assistant")
    lore.rpc("wait")
    told = lore.hook("SessionStart", shop, "next")
    assert ("Request: Make refunds round to whole cents\n" in told, "commit and push" in told) == (True, False)
