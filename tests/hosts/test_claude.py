"""The real Claude Code, wired by `lorectl init`. Every assertion is on what the model is sent."""

import uuid

import pytest

from tests.hosts.story import ASKING, ERROR, FAILING, FIX, LESSON, REMEDY, fill_briefing
from tests.support.model import remember, say, use
from tests.support.remotes import free_port

pytestmark = pytest.mark.hosts


def test_a_lesson_saved_in_one_session_reaches_the_next_and_no_other_repository(claude, user, shop):
    first = str(uuid.uuid4())
    saving = claude.session(
        shop,
        "Note these for later.",
        remember(REMEDY),
        remember(LESSON, key="releases"),
        remember(LESSON, key="releases"),
        flags=["--session-id", first],
    )
    assert "repo::acme/shop::releases (met 2 times)" in saving[-1]
    provenance = user.read("repo::acme/shop::releases")["provenance"]
    assert (provenance["host"], provenance["session"], provenance["branch"]) == ("claude", first, "main")
    assert provenance["commit"] == user.git("rev-parse", "HEAD", cwd=shop)

    # The fix can only come with the error. The daemon is down, too.
    fill_briefing(user)
    user.ctl("pin", "add", "repo::acme/shop::releases")
    user.stop()
    user.git("worktree", "add", "-q", "-b", "feat/cart", str(user.folder / "elsewhere"), cwd=shop)
    (subfolder := user.folder / "elsewhere" / "web" / "src").mkdir(parents=True)
    start, after_failure = claude.session(subfolder, "Hello.", FAILING)
    assert LESSON in start
    assert FIX not in start
    assert after_failure.count(FIX) == 1

    unrelated = user.repository("other/shop", "git@github.com:someone/shop.git")
    requests = claude.session(unrelated, "Which branch are releases cut from?", FAILING)
    assert ERROR in requests[1]
    assert not any(text in request for request in requests for text in ("tangerine", FIX, "lore-recall"))
    assert user.git("status", "--porcelain", cwd=shop) == ""
    assert user.rpc("status")["problems"] == []


def test_a_prompt_brings_up_what_bears_on_it(claude, user, shop):
    user.ctl("config", "set", "hooks.session_start", "false")
    user.remember(LESSON, cwd=shop)
    assert "tangerine" not in claude.session(shop, "Tidy up the README.")[0]
    assert LESSON in claude.session(shop, "Which branch do we cut a release from?")[0]


def test_the_briefing_is_kept_once_on_resuming_and_given_again_after_compaction(claude, user, shop):
    user.remember(LESSON, cwd=shop)
    session = str(uuid.uuid4())
    assert claude.session(shop, "Hello.", flags=["--session-id", session])[0].count(LESSON) == 1

    user.remember("The linter is called with make tidy.", cwd=shop)
    (resumed,) = claude.session(shop, "Go on.", flags=["--resume", session])
    assert (resumed.count(LESSON), resumed.count("make tidy")) == (1, 1)

    claude.session(shop, "/compact", say("<summary>Greetings.</summary>"), flags=["--resume", session])
    (compacted,) = claude.session(shop, "And now?", flags=["--resume", session])
    assert "Greetings." in compacted
    assert compacted.count(LESSON) == 1


def test_a_subagent_is_briefed(claude, user, shop):
    user.remember(LESSON, cwd=shop)
    delegate = use(
        "Agent", description="Look", prompt="Count the geese.", subagent_type="general-purpose", run_in_background=False
    )
    _, in_subagent, _ = claude.session(shop, "Please delegate.", delegate, say("Three."))
    assert "Count the geese." in in_subagent
    assert "Please delegate." not in in_subagent
    assert LESSON in in_subagent


def test_a_lesson_is_asked_for_once_after_three_of_one_error_unless_one_was_saved(claude, shop):
    requests = claude.session(shop, "Start it.", FAILING, FAILING, FAILING, say("I give up."), say("Nothing to save."))
    assert [ASKING in request for request in requests] == [False] * 4 + [True]

    requests = claude.session(shop, "Start it.", FAILING, FAILING, FAILING, remember(LESSON), say("Saved."))
    assert [ASKING in request for request in requests] == [False] * 5


def test_mode_off_and_uninstalling_each_leave_no_trace_in_a_request(claude, user, shop):
    user.remember(LESSON, cwd=shop)
    (wired,) = claude.session(shop, "Hello.")
    assert "mcp__lore__recall" in wired
    (off,) = claude.session(shop, "Hello.", env={"LORE_MODE": "off"})
    user.ctl("uninstall", "--yes")
    (uninstalled,) = claude.session(shop, "Hello.")
    assert not any(trace in request for request in (off, uninstalled) for trace in ("mcp__lore__", "tangerine"))
    assert user.daemons() == []


def test_without_approval_the_host_refuses_the_tools(claude, user, shop):
    """Shows that it is `init`, and nothing in these tests, that lets the model call them."""
    user.ctl("init", "--yes", "--no-service", "--no-approve")
    claude.session(shop, "Note this.", remember(LESSON))
    assert user.found("tangerine", scope="*") == []


def test_a_cloud_agent_reaches_the_listener_by_the_repositorys_mcp_file(new_user, unwired, shop):
    owner = new_user("owner")
    owner.ctl("config", "set", "listener.port", port := free_port())
    owner.ctl("init", "--yes", "--project", "--listener", f"http://127.0.0.1:{port}/mcp", cwd=shop)
    owner.remember(LESSON, cwd=shop)
    token = owner.ctl("token", "create", "cloud", "--ns", "me").stdout.strip()

    flags = ["--strict-mcp-config", "--mcp-config", str(shop / ".mcp.json"), "--allowedTools", "mcp__lore-remote"]
    asking = use("mcp__lore-remote__recall", query="releases")
    before, after = unwired.claude.session(shop, "Hello.", asking, flags=flags, env={"LORE_TOKEN": token})
    assert "tangerine" not in before
    assert "tangerine" in after
