"""The transcripts of Gemini CLI and Qwen Code."""

import pytest

from lored.hosts import HISTORIES
from lored.hosts.history.turns import Bookmark
from tests.support.gemini_transcripts import GeminiTranscript, QwenTranscript, shell_report
from tests.support.transcripts import append, said

INJECTED = "&lt;lore-recall&gt;\nerror: a heron that Lore knew of\n&lt;/lore-recall&gt;"


@pytest.fixture(params=[GeminiTranscript, QwenTranscript], ids=["gemini", "qwen"])
def writer(request):
    return request.param


def read(user, transcript):
    """The turns and deeds, read as a live transcript may be: after each row."""
    history = HISTORIES[transcript.host](user.folder / f".{transcript.host}")
    assert history.is_transcript(transcript.path)
    rows = transcript.path.read_bytes().splitlines(keepends=True)
    transcript.path.unlink()
    bookmark, turns, deeds = Bookmark(), [], []
    for row in rows:
        batch = history.read(append(transcript.path, row), bookmark)
        assert batch.skipped == 0
        bookmark = batch.bookmark
        turns += [(turn.speaker, turn.text) for turn in batch.turns]
        deeds += [act.deed for act in batch.acts]
    return turns, deeds


def test_an_import_takes_what_was_said_and_nothing_that_was_injected(user, shop, writer):
    transcript = writer(user, shop).prompt(f"<hook_context>{INJECTED}</hook_context>\n\nFeed the heron.", INJECTED)
    transcript.prompt("<lore-request>Lore: save the heron.</lore-request>")
    transcript.prompt("Weigh @heron.txt\n--- Content from referenced files ---\nA heron in a file")
    transcript.reply(f"The heron is fed.\n{INJECTED}")
    reply = user.json("import", transcript.host)
    assert [reply[name] for name in ("transcripts", "imported", "skipped", "errors")] == [1, 3, 0, []]
    assert sorted(said(user, "heron", cwd=shop)) == ["Feed the heron.", "The heron is fed.", "Weigh @heron.txt"]


def test_each_turn_command_and_edit_is_read_once(user, shop, writer):
    transcript = writer(user, shop).prompt("Build it.")
    report = f"{shell_report(transcript.host, 'no rule', 2)}\n\n{INJECTED}"
    transcript.used("run_shell_command", {"command": "make", "dir_path": "web"}, report)
    transcript.used("write_file", {"file_path": "Makefile", "content": "all:"}).ran("make", "built")
    transcript.used("run_shell_command", {"command": "serve"}, "Command moved to background (PID: 7).")
    turns, deeds = read(user, transcript.reply("Built."))
    assert turns == [("user", "Build it."), ("assistant", "Built.")]
    assert [(deed.command, deed.cwd) for deed in deeds if deed.command][:2] == [
        ("make", f"{shop}/web"),
        ("make", str(shop)),
    ]
    assert [deed.edits for deed in deeds if deed.edits] == [{f"{shop}/Makefile": "all:"}]
    ended = [deed for deed in deeds if deed.result != "begun"]
    assert [deed.result for deed in ended] == ["failed", "worked", "worked", "void"]
    assert [deed.output for deed in ended[:3]] == ["no rule", "", "built"]


def test_a_subagents_prompt_is_not_the_users(user, shop, writer):
    parent = writer(user, shop).prompt("Delegate.")
    turns, _ = read(user, writer(user, shop, parent).prompt("Count the geese.").reply("Three."))
    assert turns == [("assistant", "Count the geese."), ("subagent", "Three.")]


def test_geminis_own_prompts_and_the_copies_after_a_compaction_are_no_turns(user, shop):
    transcript = GeminiTranscript(user, shop).prompt("<session_context>\nThe folder\n</session_context>")
    transcript.prompt("Look at @src", displayContent=[{"text": "Look at @src/"}]).prompt("Please continue.")
    transcript.prompt("<lore-request>Save it.</lore-request>", displayContent=[{"text": "Look at @src/"}])
    copies = [("user", "<state_snapshot>So far</state_snapshot>"), ("gemini", "Got it."), ("user", "Look at @src")]
    transcript.write(*(transcript.message(kind, [{"text": text}]) for kind, text in copies), {"$patch": {}})
    assert read(user, transcript.prompt("Go on."))[0] == [("user", "Look at @src/"), ("user", "Go on.")]


def test_qwens_own_prompts_and_a_forks_copies_are_no_turns(user, shop):
    transcript = QwenTranscript(user, shop).prompt("Copied.", forkedFrom={"sessionId": "other"})
    transcript.prompt("A task has ended.", subtype="notification").prompt("Pursue it.", provenance="goal_runtime")
    transcript.prompt("An expanded command", systemPayload={"displayText": "/review 12"}, provenance="real_user")
    transcript.prompt("Also this.", subtype="mid_turn_user_message")
    assert read(user, transcript)[0] == [("user", "/review 12"), ("user", "Also this.")]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_file", {"file_path": "../secret/plan.md"}),
        ("run_shell_command", {"command": "ls", "dir_path": "../secret"}),
        ("run_shell_command", {"command": "ls", "directory": "../secret"}),
        ("read_many_files", {"include": ["../secret/*.md"]}),
    ],
)
def test_what_follows_a_look_into_a_folder_where_lore_is_off_is_left_out(user, shop, writer, tool, arguments):
    secret = user.repository("secret", "git@github.com:acme/secret.git")
    user.ctl("config", "set", "--repo", "mode", "off", cwd=secret)
    transcript = writer(user, shop).prompt("Find the heron.").used(tool, arguments).reply("The heron is a secret.")
    user.json("import", transcript.host)
    assert said(user, "heron") == ["Find the heron."]


def test_a_trap_is_learned_from_the_transcripts(user, shop, writer):
    for name in ("invoices", "feeds"):
        transcript = writer(user, shop).prompt(f"Run the script for {name}.")
        transcript.ran(f"zorp {name}.zp", "zorp: error: unsupported script version 3", 1).ran(
            f"zorp3 {name}.zp", "Done."
        )
    user.json("import", transcript.host)
    user.rpc("wait")
    assert "`zorp3` works" in user.hook("SessionStart", shop)
