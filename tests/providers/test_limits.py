"""Thinking, the limit on output and the size of the context. Passing a limit is never a result, nor a text's fault."""

import json

import pytest

from tests.support.provider import Failure, Reply

CUT = Reply("", "length")


@pytest.mark.parametrize(
    ("model", "thinking", "sent"),
    [
        ("openai/gpt-5.1", "none", '"reasoning_effort": "none"'),
        ("openai/gpt-5.1", "high", '"reasoning_effort": "high"'),
        ("anthropic/claude-haiku-4-5", "none", '"thinking": {"type": "disabled"}'),
        ("gemini/gemini-2.5-flash", "none", '"thinkingbudget": 0'),
        ("gemini/gemini-3-pro-preview", "none", '"thinkinglevel": "low"'),
        ("deepseek/deepseek-chat", "none", '"thinking": {"type": "disabled"}'),
        ("dashscope/qwen3-32b", "none", '"enable_thinking": false'),
        ("openrouter/qwen/qwen3-32b", "none", '"reasoning": {"effort": "none"}'),
        ("ollama/qwen3", "none", '"think": false'),
    ],
)
async def test_each_provider_is_told_how_much_to_think(asker, provider, model, thinking, sent):
    answers, _ = await asker.ask("one", model=model, thinking=thinking)
    assert answers["one"].error is None
    (request,) = provider.requests
    # Gemini takes a field's name with or without underscores.
    assert sent.replace("_", "") in json.dumps(request.body).lower().replace("_", "")


@pytest.mark.parametrize(
    ("model", "field", "rejected", "complaint", "tried"),
    [
        (
            "openai/o3",
            "reasoning_effort",
            ["none"],
            "Unsupported value: 'reasoning_effort' does not support 'none' with this model.",
            ["none", "low", "low"],
        ),
        (
            "openai/gpt-4o-mini",
            "reasoning_effort",
            ["none", "low"],
            "Unrecognized request argument supplied: reasoning_effort",
            ["none", "low", None, None],
        ),
        (
            "dashscope/qwen3-235b-a22b-thinking-2507",
            "enable_thinking",
            [False],
            "The value of the enable_thinking parameter is restricted to True.",
            [False, True, True],
        ),
    ],
)
async def test_a_model_gets_the_least_thinking_that_it_takes(asker, provider, model, field, rejected, complaint, tried):
    provider.reply_to_request = lambda request: Failure(400, complaint) if request.body.get(field) in rejected else {}
    answers, _ = await asker.ask("one", "two", model=model, concurrency=1)
    assert [answer.error for answer in answers.values()] == [None, None]
    assert [request.body.get(field) for request in provider.requests] == tried
    assert "response_format" in provider.requests[-1].body


async def test_a_level_that_the_user_chose_is_not_given_up(asker, provider):
    provider.unknown_fields = {"reasoning_effort": "Unrecognized request argument supplied: reasoning_effort"}
    answers, paused = await asker.ask("one", thinking="high")
    assert answers == {}
    assert "reasoning_effort" in str(paused)
    answers, _ = await asker.ask("one", thinking="auto")
    assert answers["one"].error is None


@pytest.mark.parametrize("cut", [CUT, Reply('{"echo": "o', "stop", output_tokens=4_096)], ids=["said", "unsaid"])
async def test_a_cut_reply_is_asked_for_with_more_room_which_later_prompts_get_at_once(asker, provider, cut):
    provider.reply_to_request = lambda request: cut if request.body["max_tokens"] < 10_000 else {}
    answers, paused = await asker.ask("one", "two", concurrency=1)
    assert ([answer.error for answer in answers.values()], paused) == ([None, None], None)
    assert [request.body["max_tokens"] for request in provider.requests] == [4_096, 16_384, 16_384]


async def test_more_room_is_never_more_than_the_cap_or_the_setting(asker, provider):
    provider.reply = lambda _: CUT
    _, paused = await asker.ask("one", daily_tokens=10_000)
    assert "daily cap" in str(paused)
    await asker.ask("one", output_tokens=1_000)
    assert [request.body["max_tokens"] for request in provider.requests] == [4_096, 1_000]


async def test_when_every_reply_is_cut_the_work_pauses_and_no_text_is_blamed(asker, provider):
    provider.reply = lambda _: Reply("{}", "length")
    answers, paused = await asker.ask(*"abcdef", concurrency=1)
    assert answers == {}
    assert "provider.output_tokens" in str(paused)
    assert set(provider.texts) == set("abc")


async def test_a_model_that_has_no_more_room_is_still_said_to_be_cut_off(asker, provider):
    too_high = Failure(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
    provider.reply_to_request = lambda request: too_high if request.body["max_tokens"] > 8_192 else CUT
    answers, paused = await asker.ask("one")
    assert answers == {}
    assert all(words in str(paused) for words in ("cut off", "[1, 8192]"))


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("openai", Failure(400, "Please reduce the length of the messages.", code="context_length_exceeded")),
        ("anthropic", Failure(400, "prompt is too long: 210000 tokens > 200000 maximum")),
        ("gemini", Failure(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192).")),
        ("ollama", Failure(400, "request (6011 tokens) exceeds the available context size (4096 tokens)")),
    ],
)
async def test_prompts_that_do_not_fit_name_the_context_and_hold_up_no_others(asker, provider, name, failure):
    provider.reply = lambda text: {} if text == "short" else failure
    answers, paused = await asker.ask(*"abcd", "short", "e", model=f"{name}/scripted", concurrency=1)
    assert (paused, answers.pop("short").error) == (None, None)
    assert ["too small a context" in answer.error for answer in answers.values()] == [True] * 5
    answers, paused = await asker.ask(*"abcd", model=f"{name}/scripted")
    assert answers == {}
    assert "too small a context" in str(paused)


async def test_ollama_gets_a_context_that_fits_and_may_not_cut(asker, provider):
    long, too_long = "word " * 4_000, "word " * 24_000
    answers, _ = await asker.ask("short", long, too_long, model="ollama/scripted", concurrency=1)
    assert [request.body["options"]["num_ctx"] for request in provider.requests] == [16_384, 32_768]
    assert {(request.body["truncate"], request.body["shift"]) for request in provider.requests} == {(False, False)}
    assert "provider.context_tokens" in answers[too_long].error
    answers, _ = await asker.ask(too_long, model="ollama/scripted", context_tokens=65_536)
    assert answers[too_long].error is None


async def test_a_reply_from_an_ollama_that_filled_its_context_is_not_used(asker, provider):
    provider.reply_to_request = lambda request: Reply("{}", input_tokens=request.body["options"]["num_ctx"])
    answers, paused = await asker.ask("one", model="ollama/scripted")
    assert answers == {}
    assert "provider.context_tokens" in str(paused)


async def test_openrouter_may_not_cut_a_prompt_and_its_late_failure_is_tried_again(asker, provider):
    replies = [Reply('{"echo": "o', "error"), {"echo": "one"}]
    provider.reply = lambda _: replies.pop(0)
    answers, _ = await asker.ask("one", model="openrouter/meta-llama/llama-3-8b-instruct")
    assert answers["one"].value == {"echo": "one"}
    assert provider.requests[0].body["plugins"] == [{"id": "context-compression", "enabled": False}]
