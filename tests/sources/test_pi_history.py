"""pi's transcripts, in the shape in which pi 1.11 writes them."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import pytest

from lored.hosts.history.pi import PiHistory
from lored.hosts.history.turns import Bookmark
from tests.support.transcripts import append, said

RECALLED = {"type": "text", "text": "<lore-recall>\nFeed the wombat.\n</lore-recall>"}


class Transcript:
    def __init__(self, folder, cwd, session="one", **header):
        self.path = folder / f"sessions/--shop--/2026-01-01T00-00-00-000Z_{session}.jsonl"
        self._numbers = itertools.count()
        self.row("session", version=3, id=session, cwd=str(cwd), **header)

    def row(self, kind, **fields):
        number = next(self._numbers)
        time = datetime.now(UTC) - timedelta(hours=1) + timedelta(seconds=number)
        row = {"type": kind, "id": f"{number:08}", "timestamp": time.isoformat()} | fields
        append(self.path, json.dumps(row) + "\n")

    def message(self, role, text, **fields):
        self.row("message", message={"role": role, "content": [{"type": "text", "text": text}], **fields})

    def call(self, tool, arguments, result="Done.", **fields):
        call = f"call_{next(self._numbers)}"
        content = [{"type": "toolCall", "id": call, "name": tool, "arguments": arguments}]
        self.row("message", message={"role": "assistant", "content": content})
        content = [{"type": "text", "text": result}, RECALLED]
        answer = {"role": "toolResult", "toolCallId": call, "toolName": tool, "content": content, "isError": False}
        self.row("message", message=answer | fields)

    def read(self, bookmark=None):
        batch = PiHistory(self.path.parents[2]).read(self.path, bookmark or Bookmark())
        assert batch.skipped == 0
        return batch


@pytest.fixture
def transcript(tmp_path):
    return Transcript(tmp_path, "/work/shop")


def test_only_what_the_user_and_the_model_said_becomes_a_turn(transcript):
    transcript.row("model_change", provider="mock", modelId="m")
    transcript.message("system", "You are pi.")
    transcript.message("user", "Fix the greeting.")
    transcript.row("custom_message", customType="lore-request", content="Save a lesson.", display=False)
    transcript.message("user", "Carry on.", loreSource="extension")
    transcript.call("mcp__lore__recall", {"query": "greeting"}, "A memory.")
    transcript.row("compaction", summary="The user wants a greeting.")
    transcript.row("branch_summary", summary="That was tried.")
    transcript.message("user", '<skill name="tidy" location="/s/SKILL.md">\nAlways tidy.\n</skill>\n\nthe cellar')
    transcript.message(
        "user", '<file name="/a.md">\nNever.\n</file>\n<file name="/b.png"></file>\nExplain <file> tags.'
    )
    transcript.message("assistant", "Fixed.")
    assert [(turn.speaker, turn.text) for turn in transcript.read().turns] == [
        ("user", "Fix the greeting."),
        ("user", "the cellar"),
        ("user", "Explain <file> tags."),
        ("assistant", "Fixed."),
    ]


@pytest.mark.parametrize(
    ("result", "is_error", "expected"),
    [
        ("Command exited with code 1", False, ("worked", "Command exited with code 1")),
        ("make: no rule\n\n\nCommand exited with code 2", True, ("failed", "make: no rule")),
        ("(no output)\n\nCommand exited with code 1", True, ("failed", "")),
        ("Building\n\nCommand timed out after 5 seconds", True, ("void", "")),
        ("Command aborted", True, ("void", "")),
        ("<lore-refusal>Use pnpm.</lore-refusal>", True, ("void", "")),
    ],
)
def test_a_commands_result_is_what_it_printed(transcript, result, is_error, expected):
    transcript.call("bash", {"command": "make"}, result, isError=is_error)
    call, outcome = (act.deed for act in transcript.read().acts)
    assert (call.command, call.cwd, call.id) == ("make", "/work/shop", outcome.id)
    assert (outcome.result, outcome.output) == expected


def test_edits_and_visits_are_read_also_from_a_scripts_calls(transcript):
    transcript.call("edit", {"path": "a.txt", "edits": [{"oldText": "kept\nhelo", "newText": "kept\nhello"}]})
    transcript.call("write", {"path": "file:///work/new%20one/b.txt", "content": "new"})
    failing = {"id": "c/1", "name": "bash", "arguments": {"command": "cd /work/vault && make"}, "status": "error"}
    failing["error"] = "no rule\n\nCommand exited with code 2"
    transcript.call("codemode", {"code": "..."}, nestedCalls={"calls": [failing], "complete": True})
    transcript.row("message", message={"role": "bashExecution", "command": "cat ../diary/today", "output": "Rain."})
    batch = transcript.read()
    deeds = [act.deed for act in batch.acts]
    edits = [deed.edits for deed in deeds if deed.edits]
    assert edits == [{"/work/shop/a.txt": "hello"}, {"/work/new one/b.txt": "new"}]
    assert [(deed.id, deed.result) for deed in deeds[-2:]] == [("c/1", "begun"), ("c/1", "failed")]
    visited = {path for visit in batch.visits for path in visit.paths}
    assert visited >= {"/work/shop/a.txt", "/work/new one/b.txt", "/work/vault", "/work/diary/today"}


def test_a_fork_yields_only_its_own_turns_even_when_read_from_the_middle(tmp_path):
    fork = Transcript(tmp_path, "/work/blog", "two", parentSession="/sessions/one.jsonl")
    bookmark = Bookmark(offset=fork.path.stat().st_size)
    fork.row("message", timestamp="2020-01-01T00:00:00.000Z", message={"role": "user", "content": "Of the shop"})
    fork.message("user", "Of the blog")
    for batch in (fork.read(), fork.read(bookmark)):
        assert [(turn.where.session, turn.where.cwd, turn.text) for turn in batch.turns] == [
            ("two", "/work/blog", "Of the blog")
        ]


def test_rows_of_unknown_shapes_are_counted_and_the_rest_is_read(transcript):
    for message in (None, 7, {"role": "oracle", "content": "?"}, {"role": "toolResult"}, {"role": "user"}):
        transcript.row("message", message=message or [1])
    transcript.row("novelty")
    transcript.message("user", "Still here")
    batch = PiHistory(transcript.path.parents[2]).read(transcript.path, Bookmark())
    assert (batch.skipped, [turn.text for turn in batch.turns]) == (6, ["Still here"])


def test_an_import_finds_sessions_in_the_folder_of_the_settings_and_learns_a_trap(user, shop):
    moved = user.folder / "elsewhere"
    append(user.folder / ".pi/agent/settings.json", json.dumps({"sessionDir": str(moved)}))
    for folder, session in ((user.folder / ".pi/agent", "invoices"), (moved, "feeds")):
        transcript = Transcript(folder, shop, session)
        transcript.message("user", f"Run the tapir script for {session}.")
        error = "zorp: error: unsupported script version 3\n\nCommand exited with code 1"
        transcript.call("bash", {"command": f"zorp {session}.zp"}, error, isError=True)
        transcript.call("bash", {"command": f"zorp3 {session}.zp"})
    user.ctl("import", "pi")
    user.rpc("wait")
    assert len(said(user, "tapir", literal=True)) == 2
    assert "zorp3" in user.hook("SessionStart", shop, session="later")
    assert b"wombat" not in user.written_bytes()
