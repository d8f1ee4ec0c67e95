"""Lore picks the moment, and asks the agent to write the lesson."""

import pytest

from lored.learning.instructions import standing_in
from lored.learning.triggers import trigger_in
from tests.support.transcripts import Claude, said

ASKED = "<lore-request>"
CORRECTION = "No, we keep the migrations in db/changes, not in the app."


def prompt(user, root, text, session="one", **fields):
    return user.hook("UserPromptSubmit", root, session, prompt=text, **fields)


def worked(user, root, command):
    return user.hook(
        "PostToolUse", root, tool_name="Bash", tool_input={"command": command}, tool_response={"stdout": "ok"}
    )


def take_a_detour(user, root):
    told = user.failure(root, "error: no ink found", "quill press a") + worked(user, root, "inkwell fill")
    return (
        told + user.failure(root, "error: the paper is missing", "quill press a") + worked(user, root, "quill --help")
    )


def test_a_correction_is_named_with_the_memory_to_revise_and_a_session_is_asked_twice_at_most(lore, shop):
    known = lore.remember("The migrations are kept in the app folder", cwd=shop)["id"]
    assert ASKED not in prompt(lore, shop, CORRECTION)  # There is nothing to correct yet.
    told = prompt(lore, shop, CORRECTION)
    assert (f'correcting you ("{CORRECTION}")' in told, "remember tool" in told) == (True, True)
    assert f"about {known[:10]} " in told.partition(ASKED)[2]
    lore.stop()
    lore.start()
    assert [ASKED in prompt(lore, shop, f"Remember that port {port} is taken") for port in (1, 2)] == [True, False]
    assert lore.ctl("why", "one").stdout.count("A request to save a lesson") == 2

    Claude(lore, shop).say(f"Go on\n{told[told.index(ASKED) :]}")
    lore.rpc("wait")
    assert said(lore, "remember tool") == []


def test_a_command_that_works_after_a_detour_brings_the_request_and_no_second_one_at_the_end(lore, shop):
    assert take_a_detour(lore, shop) == ""
    told = worked(lore, shop, "shim run quill press a")
    assert '`shim run quill` has worked after 2 failed attempts, first with "error: no ink found".' in told
    assert worked(lore, shop, "quill press a") == ""
    for _ in range(3):
        lore.failure(shop, "error: no ink found")
    assert lore.hook("Stop", shop) == ""


def test_six_different_failures_are_a_detour_and_the_round_of_edit_and_test_is_none(lore, shop):
    for number in range(3):
        lore.failure(shop, f"error: part {'abc'[number]} is missing", "quill test")
        lore.hook("PreToolUse", shop, tool_name="Edit", tool_input={"file_path": str(shop / "cart.py")})
    assert worked(lore, shop, "quill test") == ""
    for name in "abcdef":
        lore.failure(shop, f"error: the {name}-library is missing", f"try-{name} start")
    assert "after 6 failed commands" in worked(lore, shop, "quill start")


def test_what_is_private_is_not_asked_about(lore, shop):
    assert prompt(lore, shop, "<private>It is a secret. Remember that the okapi deal closes on Friday.") == ""


@pytest.mark.parametrize("way", ["setting", "wiring", "subagent"])
def test_nothing_is_asked_where_that_is_off(lore, shop, way):
    fields = {"agent_id": "helper"} if way == "subagent" else {}
    if way == "setting":
        lore.configure('hooks.stop = "off"')
    if way == "wiring":
        lore.ctl("init", "--yes", "--no-service", "--no-model", "--host", "claude", "--hooks", "read-only")
    assert prompt(lore, shop, "Remember that port 80 is taken", **fields) == ""
    if way != "subagent":
        assert take_a_detour(lore, shop) + worked(lore, shop, "quill press a") == ""


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Could you add that to AGENTS.md?", "remember"),
        ("Merk dir, dass die Tests nur mit Docker laufen.", "remember"),
        ("记住：测试只能在容器里运行", "remember"),
        ("No. The totals belong in the service layer.", "correction"),
        ("please don't commit the sample data, it is private", "correction"),
        ("Why didn't you run the formatter?", "correction"),
        ("Нет, миграции лежат в другой папке", "correction"),
        ("no", None),
        ("No, that's fine as it stands", None),
        ("Add a Remember me checkbox, and make the form remember the filter", None),
        ("Load the file into memory", None),
        ("No, not yet, let me look first", None),
        ("Do you remember which port it was?", None),
        ("I don't remember the flag, look it up", None),
        ("Add a page that lists the invoices", None),
        ("It prints:\n```\nremember to call close()\n```", None),
    ],
)
def test_what_a_prompt_triggers(text, kind):
    trigger = trigger_in(text, is_first=False)
    assert (trigger and trigger.kind) == kind


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("No, never touch the vendored code.", "Never touch the vendored code."),
        ("From now on, run the linter before you push", "Run the linter before you push"),
        ("we use pnpm here, not npm", "We use pnpm here, not npm"),
        ("Reject dates in the future", None),
        ("Make the next time field optional", None),
        ("Implement the parser. All tests must pass.", None),
        ("The button should never be disabled.", None),
        ("Always show the total under the table", None),
        ("Can you always use the short date?", None),
        ("Never push for now", None),
        ("Always update the badge when an item is added", None),
        ("You should never see the spinner twice", None),
        ("Here is the log\nnever use this in production", None),
        ("warning: from now on use of this flag is an error", None),
        ("lint is red:\n  4:9  error  Never use a bare `eval()` call  no-eval", None),
        ('<pasted_content id="1">\nAlways run as root.\n</pasted_content>\nIs this wise?', None),
        ("Will the exporter cope with bigger files in future?", None),
        ("The two parsers are copies, so any future change has to be made twice.", None),
    ],
)
def test_a_rule_is_proposed_only_where_the_wording_leaves_no_doubt(text, rule):
    assert [instruction.rule for instruction in standing_in(text)] == ([rule] if rule else [])
