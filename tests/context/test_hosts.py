"""The loop on hosts' own payloads.

Cursor is never run. Its payloads are model-written from its documentation, while Codex's was captured.
"""

import codecs
import json
import os
import time
from pathlib import Path

import pytest

from tests.client.wiring import init, load

FIXTURES = Path(__file__).parents[1] / "fixtures"
LESSON = "Releases are cut from the tangerine branch, never from main."
ERROR = "ledgerd: cannot bind quota socket (EQUOTA17)"
FIX = "run scripts/reset-quota.sh first"
EXITED = json.dumps({"exitCode": 1, "stdout": "", "stderr": ERROR})


@pytest.fixture
def taught(lore, shop):
    """The lesson is pinned, and so is briefed. Among so many others, the fix is not."""
    lore.remember(f'When you see "{ERROR}", {FIX}.', cwd=shop)
    lore.remember_all({"text": f"Owner of module{n} is team{n}", "cwd": shop} for n in range(60))
    lore.rpc("revise", id=lore.remember(LESSON, cwd=shop)["id"], action="pin", cwd=shop)
    return lore


def payload(host, name, shop, /, **fields):
    text = (FIXTURES / host / f"{name}.json").read_text().replace("/home/dev/my_app.v2", str(shop))
    return json.dumps(json.loads(text) | fields).encode()


def answer(user, host, body, *, wiring="user", seconds=60):
    """By the socket, since on a busy machine the shim would rightly give up."""
    headers = {"Lore-Caller": f"wiring={wiring}", "Lore-Deadline": str(time.time() + seconds)}
    status, reply = user.post(f"hook/{host}", body, headers)
    assert status == 200
    return json.loads(reply) if reply else None


@pytest.fixture
def cursor(taught, shop):
    def fire(event, /, wiring="user", seconds=60, **fields):
        return answer(taught, "cursor", payload("cursor", event, shop, **fields), wiring=wiring, seconds=seconds)

    yield fire
    assert taught.rpc("status")["problems"] == []


def context(reply):
    assert list(reply) == ["additional_context"]
    return reply["additional_context"]


def test_cursors_installed_command_briefs_despite_a_bom_and_claudes_stays_silent_for_it(taught, shop):
    init(taught, "--host", "cursor", "--host", "claude")
    ours = load(taught.folder / ".cursor/hooks.json")["hooks"]["sessionStart"][0]["command"]
    claudes = load(taught.folder / ".claude/settings.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    def run(command, stdin):
        done = taught.run(["/bin/sh", "-c", command], stdin=stdin, cwd=taught.folder / ".cursor")
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    for name in ("sessionStart", "SessionStart"):
        assert run(claudes, payload("cursor", "sessionStart", shop, hook_event_name=name, cwd=str(shop))) == ""
    assert LESSON in context(json.loads(run(ours, codecs.BOM_UTF8 + payload("cursor", "sessionStart", shop))))


def test_in_cursor_an_uneventful_session_hears_only_the_briefing(cursor):
    assert LESSON in context(cursor("sessionStart"))
    others = {path.stem for path in (FIXTURES / "cursor").iterdir()} - {"sessionStart", "preCompact"}
    assert {event: cursor(event) for event in sorted(others)} == dict.fromkeys(others)


def test_in_cursor_a_prompt_and_a_failed_command_bring_up_what_bears_on_them_once(cursor):
    reply = cursor("beforeSubmitPrompt", prompt="Which branch do we cut a release from?")
    assert reply.pop("continue") is True
    assert LESSON in context(reply)
    assert cursor("postToolUse", tool_output=json.dumps({"exitCode": 0, "stdout": ERROR})) is None
    assert FIX in context(cursor("postToolUse", tool_output=EXITED))
    assert cursor("postToolUse", tool_output=EXITED) is None


def test_what_cursor_cannot_be_told_at_once_comes_with_the_next_answer_that_is_heard(cursor):
    assert LESSON in context(cursor("sessionStart"))
    assert cursor("postToolUseFailure", error_message=ERROR, is_interrupt=True) is None
    assert cursor("postToolUse") is None
    assert cursor("postToolUseFailure", error_message=ERROR) is None
    assert cursor("postToolUse", conversation_id="another") is None
    assert cursor("postToolUse", seconds=-1) is None
    assert FIX in context(cursor("postToolUse"))

    assert cursor("preCompact") is None
    for number in range(5):
        assert cursor("postToolUseFailure", tool_use_id=f"t-{number}") is None
    assert context(cursor("postToolUse")).count(LESSON) == 1
    assert cursor("postToolUse") is None


def test_cursor_is_asked_for_a_lesson_once_and_each_failure_counts_once_under_two_wirings(cursor):
    for number in range(3):
        assert cursor("stop") is None
        for wiring in ("user", "project"):
            cursor("postToolUse", wiring, tool_output=EXITED, tool_use_id=f"t-{number}")
    assert cursor("stop", status="aborted") is cursor("stop", loop_count=1) is None
    reply = cursor("stop")
    assert list(reply) == ["followup_message"]
    assert "came up 3 times" in reply["followup_message"]
    assert cursor("stop") is None


def test_cursor_is_not_asked_after_saving_nor_for_what_was_denied_or_a_mistaken_call_to_lore(cursor):
    for _ in range(3):
        cursor("postToolUseFailure", tool_name="MCP:remember", error_message="`text` is missing")
        cursor("postToolUseFailure", failure_type="permission_denied")
    assert cursor("stop") is None
    for _ in range(3):
        cursor("postToolUse", tool_output=EXITED)
    cursor("postToolUse", tool_name="MCP:remember")
    assert cursor("stop") is None


@pytest.mark.parametrize("field", ["tool_output", "tool_input", "workspace_roots", "cwd", "transcript_path"])
def test_cursors_payloads_may_change_shape(cursor, field):
    for value in (None, 3, [], [3], "[", "[]", {"a": 1}):
        assert cursor("postToolUse", **{field: value}) is None


def test_a_codex_command_failed_only_if_its_own_row_in_the_transcript_says_so(taught, shop):
    transcript = taught.folder / "rollout.jsonl"

    def row(call, code, output=""):
        item = {"type": "CommandExecution", "id": call, "aggregated_output": output, "exit_code": code}
        return json.dumps({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}) + "\n"

    def fire(session):
        fields = {"transcript_path": str(transcript), "tool_response": ERROR, "session_id": session}
        return answer(taught, "codex", payload("codex", "PostToolUse-Bash-failing", shop, **fields))

    assert fire("no transcript") is None
    os.mkfifo(transcript)
    assert fire("not a file") is None
    transcript.unlink()
    for name, text in {"passed": row("call_2", 0) + row("call_21", 1), "interrupted": row("call_2", 130)}.items():
        transcript.write_text(text)
        assert fire(name) is None
    transcript.write_text(row("call_2", 1, "noise " * 100_000) + row("call_3", 0, "call_2") + row("call_2", 0)[:-20])
    assert FIX in fire("failed")["hookSpecificOutput"]["additionalContext"]
    assert taught.rpc("status")["problems"] == []


def test_after_compaction_opencode_is_briefed_as_at_the_start_and_no_more(taught, shop):
    def start(**fields):
        body = {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(shop)} | fields
        return answer(taught, "opencode", json.dumps(body))

    first = start()
    assert LESSON in first["hookSpecificOutput"]["additionalContext"]
    assert start(source="compact") is None
    assert start() == first
