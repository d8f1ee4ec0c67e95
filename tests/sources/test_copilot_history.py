"""Copilot's transcripts, followed live and imported."""

import json

import pytest

from lore_client import spool
from lored.hosts import HISTORIES
from lored.hosts.history.turns import Bookmark
from tests.support.copilot_sessions import CopilotSession
from tests.support.transcripts import append, said
from tests.support.user import until


@pytest.fixture
def session(user, shop):
    return CopilotSession(user, shop).begin()


def read(session):
    return HISTORIES["copilot"](session.user.folder / ".copilot").read(session.path, Bookmark())


def test_only_what_the_user_typed_is_the_users(session, shop):
    session.write("user.message", content="Count the geese.", transformedContent="Count the geese. From a hook.")
    session.write("user.message", content="<lore-request>Save a lesson.</lore-request>", delivery="queued")
    session.write("hook.end", hookType="agentStop", output={"decision": "block", "reason": "Always lint first."})
    session.write("user.message", content="Always lint first.", delivery="queued")
    session.write("user.message", content="A skill's text.", source="skill-pdf")
    session.write("user.message", content="Carry on.", isAutopilotContinuation=True)
    session.write("user.message", agent="child", content="Look in the pond.", source="agent-1")
    session.write("assistant.message", agent="child", content="Three.")
    session.write("session.context_changed", cwd=str(shop / "pond"))
    session.write("assistant.message", content="There are three.")
    session.write("something.new")
    batch = read(session)
    assert [(turn.speaker, turn.text) for turn in batch.turns] == [
        ("user", "Count the geese."),
        ("assistant", "Look in the pond."),
        ("subagent", "Three."),
        ("assistant", "There are three."),
    ]
    where = batch.turns[-1].where
    assert (where.session, where.start, where.cwd, batch.skipped) == (session.id, str(shop), str(shop / "pond"), 1)


def test_commands_edits_and_visits(session):
    session.ran("make", "No rule", 2)
    session.used("bash", {"command": "serve"}, "<command started in background with shellId: 0>")
    session.used("bash", {"command": "npm install"}, success=False)
    session.used("edit", {"path": "a.py", "old_str": "one", "new_str": "one\ntwo"})
    session.used("apply_patch", "*** Begin Patch\n*** Add File: b.py\n+three\n*** Update File: c.py\n-x\n+y\n")
    batch = read(session)
    deeds = [act.deed for act in batch.acts]
    calls = ["make", "serve", "npm install", {"a.py": "two"}, {"b.py": "three", "c.py": "y"}]
    assert [deed.command or deed.edits for deed in deeds[::2]] == calls
    assert [deed.result for deed in deeds[1::2]] == ["failed", "void", "void", "worked", "worked"]
    assert deeds[1].output.strip() == "No rule"

    session.used("view", {"path": "/srv/one"})
    session.used("rg", {"pattern": "x", "paths": ["/srv/two"]})
    assert [visit.paths for visit in read(session).visits[-2:]] == [("/srv/one",), ("/srv/two",)]


def test_a_trap_in_imported_sessions_is_told(lore, shop):
    for name in ("blog", "atlas"):
        past = CopilotSession(lore, lore.repository(name, f"git@github.com:acme/{name}.git")).begin()
        past.write("user.message", content=f"Run the {name} script.")
        past.ran(f"zorp {name}.zp", "zorp: error: unsupported script version 3", 1)
        past.ran(f"zorp3 {name}.zp", "Done.")
        past.write("assistant.message", content="It ran.")
    lore.ctl("import", "copilot")
    lore.rpc("wait")
    assert "`zorp3` works" in lore.hook("SessionStart", shop)


def test_vs_codes_transcript_is_followed_once_a_hook_names_it(lore, shop):
    lore.ctl("init", "--yes", "--no-service", "--host", "copilot")
    lore.rpc("wait")
    session = CopilotSession(lore, shop)
    session.path = lore.folder / f"workspaceStorage/1f/GitHub.copilot-chat/transcripts/{session.id}.jsonl"
    session.begin().hook("SessionStart", source="new", transcript_path=str(session.path))
    session.write("user.message", content="Count the walruses.")
    session.used("run_in_terminal", {"command": "make"})
    until(lambda: said(lore, "walruses") == ["Count the walruses."])
    assert read(session).acts == []


def test_the_prompt_whose_hook_makes_copilot_known_is_recorded_and_no_earlier_one(lore, shop):
    session = CopilotSession(lore, shop, wired="claude").begin()
    last_week = {"type": "user.message", "data": {"content": "Feed the walruses."}, "timestamp": "2025-01-01T00:00:00Z"}
    append(session.path, json.dumps(last_week).encode() + b"\n")
    CopilotSession(lore, shop).begin().write("user.message", content="No hook tells of these walruses.")
    lore.stop()
    spool.write_pointer(str(lore.home), "claude", json.dumps(session.payload("UserPromptSubmit")).encode(), b"")
    session.write("user.message", content="Count the walruses.")
    lore.start()
    assert until(lambda: said(lore, "walruses")) == ["Count the walruses."]
