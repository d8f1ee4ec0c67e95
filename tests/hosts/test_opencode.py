"""The real opencode, wired by `lorectl init`. It is slow to start, so each test goes through several things."""

import json
import re
import socket
import tempfile

import pytest

from tests.hosts.story import ASKING, ERROR, FAILING, FIX, HARMLESS, LESSON, REMEDY, counts, fill_briefing, pin
from tests.support.model import remember, say, shell, use
from tests.support.user import is_gone, until

pytestmark = pytest.mark.hosts

MOVED = "the ledger manifest moved to config/ledger.toml"


@pytest.fixture
def throwing(opencode, user, shop):
    """A step that makes a tool throw. Lore knows a remedy for that and for FAILING, which no briefing has room for."""
    user.remember(REMEDY, cwd=shop)
    user.remember(f'"File not found: ledgerd-manifest.yaml" means that {MOVED}.', cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)
    return use("read", filePath=str(shop / "ledgerd-manifest.yaml"))


def test_the_whole_loop_in_a_server_that_outlives_its_turns(opencode, user, shop, throwing):
    with opencode.serving(shop):
        requests = opencode.turn("Start it.", HARMLESS, FAILING, throwing, remember("Noted", key="noted"))
        assert counts(LESSON, requests) == [1, 1, 1, 1, 1]
        assert counts(FIX, requests) == [0, 0, 1, 1, 1]
        assert counts(MOVED, requests) == [0, 0, 0, 1, 1]
        assert "_origin" not in requests[-1]
        first = opencode.session_id
        assert user.read("repo::acme/shop::noted")["provenance"]["session"] == first

        opencode.post(f"/session/{first}/summarize", providerID="scripted", modelID="usual")
        (compacted,) = opencode.turn("And now?", session=first)
        assert (FIX in compacted, compacted.count(LESSON)) == (False, 1)

        delegate = use("task", description="Look", prompt="Count the geese.", subagent_type="general")
        _, in_subagent, *_ = opencode.turn("Please delegate.", delegate, remember("Three", key="geese"), say("Three."))
        assert ("Please delegate." in in_subagent, LESSON in in_subagent) == (False, True)
        assert user.read("repo::acme/shop::geese")["provenance"]["session"] == opencode.session_id

        # The request for a lesson must not take the agent out of plan mode, nor to another model.
        chosen = {"agent": "plan", "model": {"providerID": "scripted", "modelID": "other"}}
        requests = opencode.turn("Start it.", FAILING, FAILING, FAILING, say("I give up."), say("No."), **chosen)
        assert counts(ASKING, requests) == [0, 0, 0, 0, 1]
        assert {json.loads(request)["model"] for request in requests} == {"other"}
        assert "plan to build" not in requests[-1]

        # Nor must it start the agent again when the user has stopped it. It waits for a turn that ends by itself.
        session, running = opencode.post("/session")["id"], shop / "running"
        opencode.turn(
            "Start it.", FAILING, FAILING, FAILING, shell(f"touch {running}; sleep 60"), session=session, wait=False
        )
        until(running.exists)
        opencode.post(f"/session/{session}/abort")
        requests = opencode.turn("Leave it.", say("Very well."), say("No."), session=session)
        assert counts(ASKING, requests) == [0, 1]


@pytest.fixture
def silent_socket():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/silent")
        listener.listen()
        yield listener.getsockname()


def with_constants(script, **values):
    for name, value in values.items():
        (line,) = re.findall(rf"(?m)^const {name} = .*", script)
        script = script.replace(line, f"const {name} = {json.dumps(value)}")
    return script


def test_a_hook_that_is_missing_hangs_or_prints_garbage_neither_fails_nor_stalls_a_prompt(
    opencode, user, shop, throwing, silent_socket
):
    plugin, hung, heard = opencode.folder / "plugins/lore.js", user.folder / "hung", user.folder / "heard"
    opencode.keep_offline(shop / ".opencode")
    (shop / ".opencode/plugins").mkdir()
    printing = ["garbage", "null", '{"reason": {"garbage": 1}}', '{"hookSpecificOutput": {"additionalContext": [7]}}']
    hooks = [["/no/such/hook"], ["sh", "-c", f"cat >>{heard}; echo $$ >>{hung}; exec sleep 600"], ["yes", "garbage"]]
    # Each copy of the plugin gets one of the broken hooks. The real one is loaded before them.
    for number, hook in enumerate([*hooks, *(["echo", text] for text in printing)]):
        copy = with_constants(plugin.read_text(), HOOK=hook, SOCKET="")
        (shop / f".opencode/plugins/broken{number}.js").write_text(copy)
    # Another copy asks a daemon that takes the connection and never answers.
    silent = with_constants(plugin.read_text(), HOOK=["true"], SOCKET=silent_socket)
    (shop / ".opencode/plugins/silent.js").write_text(silent)
    with opencode.serving(shop):
        requests = opencode.turn("Hello.", FAILING, throwing)
        # The start, the prompt, both failures and the end. Left alone, each would outlast the test's time limit.
        until(lambda: len(hung.read_text().split()) == 5)
        until(lambda: all(is_gone(int(pid)) for pid in hung.read_text().split()))
    assert [counts(text, requests) for text in (LESSON, FIX, MOVED)] == [[1, 1, 1], [0, 1, 1], [0, 0, 1]]
    # A second copy does not take what the first has added for a part of the error.
    assert [text in heard.read_text() for text in (ERROR, "File not found", FIX, MOVED)] == [True, True, False, False]
    said = json.dumps([message for message in json.loads(requests[-1])["messages"] if message["role"] != "system"])
    assert not re.search(r"garbage|object Object|\\n7", said)


def test_a_write_is_refused_without_approval_and_let_through_with_it_where_all_else_is_asked_about(
    opencode, user, shop
):
    user.ctl("init", "--yes", "--no-service", "--no-approve")
    opencode.session(shop, "Note this.", remember(LESSON, key="unapproved"))
    assert "rejected permission" in opencode.printed

    config = opencode.folder / "opencode.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"permission": {"*": "ask"}}))
    user.ctl("init", "--yes", "--no-service", "--approve")
    opencode.session(shop, "Note this.", remember(LESSON, key="approved"))
    assert user.found("tangerine", scope="*") == ["approved"]
