"""The real `claude -p` and `codex exec` as models, for a user whose hosts are wired to Lore."""

import json
import os

import psutil
import pytest

from tests.support.asking import SCHEMA, asking
from tests.support.provider import KEY, Failure, Reply

pytestmark = pytest.mark.hosts

both = pytest.mark.parametrize("model", ["claude", "codex"])


@pytest.fixture
def asker(user):
    with asking(user) as made:
        yield made


@pytest.mark.parametrize("model", ["claude/scripted", "codex", "codex/gpt-5.5"])
async def test_a_command_answers_with_no_hook_tool_transcript_or_inherited_key(claude, codex, user, asker, model):
    user.remember("Releases are cut from the tangerine branch.")
    user.stop()
    (user.folder / ".claude/CLAUDE.md").write_text("Releases are cut from the tangerine branch.")
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"):
        os.environ[name] = "inherited-key"

    answers, paused = await asker.ask("Which branch has the quince?", model=model)

    assert paused is None
    assert [answer.value for answer in answers.values()] == [{"echo": "Which branch has the quince?"}]
    assert asker.spent == (1, 55)
    (request,) = asker.provider.requests
    sent = json.dumps(request.body)
    assert KEY in str(request.headers)
    assert "inherited-key" not in str(request)
    assert "Repeat the text." in sent
    assert [word for word in ("tangerine", "mcp__lore", "spawn_agent", "write_stdin", "SKILL.md") if word in sent] == []
    assert request.body["model"] == model.partition("/")[2] or model == "codex"
    if model.startswith("claude"):
        assert not request.body.get("tools")
        assert request.body["max_tokens"] == 4096
    else:
        assert request.body["text"]["format"]["schema"] == SCHEMA
    # Any hook of Lore's, or its MCP server, would have started the daemon.
    assert user.daemons() == []
    assert psutil.Process().children() == []
    written = [path for path in user.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in written if b"quince" in path.read_bytes()] == []


@both
async def test_with_no_key_named_an_inherited_one_is_not_used(asker, model):
    for name in ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY"):
        os.environ[name] = "inherited-key"
    answers, paused = await asker.ask("one", model=model, key_variable="")
    assert "inherited-key" not in str(asker.provider.requests)
    if model == "claude":
        assert "log in again" in str(paused)
    else:
        assert answers["one"].value == {"echo": "one"}


@both
async def test_a_text_is_never_taken_for_a_command_or_an_attachment(asker, user, model):
    (private := user.folder / "diary.txt").write_text("persimmon")
    texts = ["/cost", "!echo hello", f"See @{private} for more."]
    answers, _ = await asker.ask(*texts, model=model)
    assert all(answers[text].value["echo"].strip().endswith(text) for text in texts)
    assert "persimmon" not in str(asker.provider.requests)


@both
@pytest.mark.parametrize(
    ("reply", "cause"),
    [("You've hit your usage limit. Try again at 5pm.", "limit is reached"), (Failure(401), "rejected the key")],
    ids=["limit as text", "401"],
)
async def test_a_fault_of_the_account_pauses_the_batch(asker, model, reply, cause):
    asker.provider.reply = lambda _: reply
    answers, paused = await asker.ask("one", "two", model=model, concurrency=1)
    assert answers == {}
    assert cause in str(paused)
    assert set(asker.provider.texts) == {"one"}


@both
async def test_a_rejected_request_affects_only_its_prompt(asker, model):
    asker.provider.reply = lambda text: Failure(400) if text == "bad" else {"echo": text}
    answers, paused = await asker.ask("bad", "good", model=model)
    assert paused is None
    assert "rejected this request" in answers["bad"].error
    assert answers["good"].value == {"echo": "good"}


async def test_claude_goes_on_after_a_cut_only_as_often_as_was_reserved_for(asker):
    asker.provider.reply = lambda _: Reply('{"echo": "o', "length")
    answers, paused = await asker.ask("one", model="claude")
    assert answers == {}
    assert "cut off" in str(paused)
    assert len(asker.provider.requests) <= 4
    assert asker.spent[1] == 55 * len(asker.provider.requests)
