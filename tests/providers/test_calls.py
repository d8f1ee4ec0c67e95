"""Calls through the real client libraries."""

import itertools
import json
import socket
import threading
import time
from email.utils import formatdate

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lored.providers.responses import of_error, of_reply, seconds_to_wait
from tests.support.provider import KEY, Failure, Reply


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek", "dashscope", "ollama", "openrouter"])
async def test_each_provider_answers_and_a_bad_reply_affects_only_its_prompt(asker, provider, name):
    replies = {
        "plain": {"echo": "数据\u2028"},
        "fenced": 'Here it is:\n```json\n{"echo": "fenced"}\n```',
        "cut": Reply('{"echo": "c', "length"),
        "prose": "I found nothing.",
        "rejected": Failure(400, "The text is improper."),
        "revoked": Failure(401, f"The key {KEY} is wrong."),
    } | ({} if name == "ollama" else {"refused": Reply("No.", "refusal")})
    provider.reply = lambda text: next((replies[word] for word in text.split() if word in replies), {})
    texts = [*(text for text in replies if text != "revoked"), "revoked"]

    answers, paused = await asker.ask(*texts, "never", model=f"{name}/scripted", concurrency=1)

    assert (answers["plain"].value, answers["plain"].error) == (replies["plain"], None)
    assert answers["fenced"].value == {"echo": "fenced"}
    for text, cause in {"prose": "not JSON", "cut": "cut off", "rejected": "improper", "refused": "refused"}.items():
        assert text not in replies or cause in answers[text].error
    assert set(answers) == set(texts[:-1])
    assert paused.code == "unavailable"
    assert "rejected the key" in str(paused)
    assert KEY not in str(paused)
    # The cut reply is asked for twice. The rejection is free, but a harmless text is sent after it.
    billed = len(answers) + 1
    assert asker.spent == (billed, 55 * billed)
    first = provider.requests[0]
    assert KEY in str(first.headers)
    assert all(part in json.dumps(first.body) for part in ("Repeat the text.", "additionalProperties", "4096"))


async def test_an_endpoint_that_lacks_a_field_is_asked_without_it_from_then_on(asker, provider):
    provider.unknown_fields = {"max_tokens": "Use 'max_completion_tokens' instead.", "response_format": "Bad request."}
    answers, _ = await asker.ask("one", "two", concurrency=1, key_variable="")
    assert [answer.value for answer in answers.values()] == [{"echo": "one"}, {"echo": "two"}]
    assert provider.texts == ["one", "one", "one", "two"]
    assert provider.requests[-1].body["max_completion_tokens"] == 4096
    assert "additionalProperties" in provider.requests[-1].body["messages"][0]["content"]
    assert asker.spent == (2, 110)


async def test_calls_overlap_up_to_the_limit(asker, provider):
    together, open_calls, seen = threading.Barrier(3), set(), []

    def reply(text):
        open_calls.add(text)
        together.wait(20)
        seen.append(len(open_calls))
        open_calls.remove(text)
        return {}

    provider.reply = reply
    answers, _ = await asker.ask(*"abcdefghi", concurrency=3)
    assert (len(answers), max(seen)) == (9, 3)


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini"])
async def test_a_short_retry_after_is_waited_out_and_a_long_one_pauses(asker, provider, name):
    later = int(time.time()) + 7_200
    replies = [
        Failure(429, retry_after=1.5),
        Failure(500),
        {},
        Failure(429, retry_after=formatdate(later, usegmt=True)),
    ]
    provider.reply = lambda _: replies.pop(0)
    answers, paused = await asker.ask("one", "two", "three", model=f"{name}/scripted", concurrency=1)
    assert list(answers) == ["one"]
    assert provider.texts == ["one", "one", "one", "two"]
    assert provider.requests[1].time - provider.requests[0].time >= 1.5
    assert paused.retry_at == pytest.approx(later, abs=10)
    assert asker.spent == (1, 55)


async def test_a_limit_told_as_ordinary_text_keeps_the_batch_and_is_not_asked_again(asker, provider):
    provider.reply = lambda text: {} if text == "one" else "Usage limit reached. It resets at 5pm."
    answers, paused = await asker.ask("one", "two", "three", concurrency=1)
    assert list(answers) == ["one"]
    assert "resets at 5pm" in str(paused)
    assert paused.retry_at > time.time() + 600
    answers, again = await asker.ask("two", "three")
    assert (answers, again.retry_at, provider.texts) == ({}, paused.retry_at, ["one", "two"])


async def test_a_prompt_that_breaks_the_provider_fails_alone_but_an_outage_blames_none(asker, provider, monkeypatch):
    monkeypatch.setattr("lored.providers.batch._FIRST_BACKOFF_SECONDS", 0.001)
    provider.reply = lambda text: {} if text == "good" else Failure(500)
    answers, paused = await asker.ask("poison", "good", *"abcdef", concurrency=1)
    assert list(answers) == ["poison", "good"]
    assert "keeps failing" in answers["poison"].error
    assert "keeps failing" in str(paused)
    assert [text for text, _ in itertools.groupby(provider.texts)] == ["poison", "good", *"abc"]
    answers, again = await asker.ask("a")
    assert answers == {}
    assert again.retry_at - paused.retry_at > 200


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "ollama"])
async def test_an_endpoint_that_is_down_pauses_and_costs_nothing(asker, name):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        answers, paused = await asker.ask("one", "two", model=f"{name}/scripted", base_url=url)
    assert (answers, asker.spent) == ({}, (0, 0))
    assert "cannot be reached" in str(paused)


async def test_a_call_that_times_out_stays_counted(asker, provider, released):
    provider.reply = lambda _: released.wait(60) and {}
    answers, paused = await asker.ask("one", timeout_seconds=1)
    assert answers == {}
    assert "timeout_seconds" in str(paused)
    assert asker.spent[0] == 2
    assert asker.spent[1] > 2 * 4096


async def test_an_oversize_prompt_is_not_sent(asker, provider):
    answers, _ = await asker.ask(huge := "x" * 140_000, "small")
    assert "over the limit" in answers[huge].error
    assert provider.texts == ["small"]


async def test_spans_tell_of_calls_and_hold_no_text_or_key(asker, provider):
    provider.reply = lambda text: {"echo": text} if text == "quince" else Failure(404, f"No model for {text}")
    _, paused = await asker.ask("quince", "medlar", concurrency=1, traces_url=provider.url)
    assert "Check `provider.model`" in str(paused)
    (sent,) = provider.traces
    assert [word for word in ("quince", "medlar", "Repeat", KEY) if word.encode() in sent] == []
    spans = ExportTraceServiceRequest.FromString(sent).resource_spans[0].scope_spans[0].spans
    good, bad = ({a.key: a.value.string_value or a.value.int_value for a in span.attributes} for span in spans)
    assert (good["gen_ai.request.model"], good["gen_ai.usage.input_tokens"]) == ("scripted", 50)
    assert (good["lore.outcome"], bad["lore.outcome"]) == ("answered", "unknown_model")
    assert spans[0].end_time_unix_nano > spans[0].start_time_unix_nano


async def test_a_collector_that_is_down_costs_no_answer(asker, caplog):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        answers, paused = await asker.ask("one", traces_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (list(answers), paused) == (["one"], None)
    assert "1 spans did not reach" in caplog.text


def test_replies_and_errors_are_told_apart_by_their_words():
    for text, kind in {
        '{"echo": "usage limit reached"}': "answered",
        '{"echo": "usage limit reached': "not_json",
        '<think>Is it ```{}```?</think>\n{"echo": "```"}': "answered",
        "5-hour limit reached": "limit_reached",
        "[" * 1_000: "not_json",
        "": "not_json",
    }.items():
        assert of_reply(text, None).kind == kind, text
    for status, said, kind in [
        (400, "API key not valid. Please pass a valid API key.", "unauthorised"),
        (400, "Your credit balance is too low", "limit_reached"),
        (400, "Model Not Exist", "unknown_model"),
        (429, "Rate limit reached for requests", "throttled"),
    ]:
        assert of_error(status, said).kind == kind, said
    waits = ["7", "Thu, 01 Jan 1970 00:02:00 GMT", "Thu, 01 Jan 1970 00:00:00 GMT", "soon", "nan", "-1"]
    assert [seconds_to_wait(wait, 100) for wait in waits] == [7, 20, 0, None, None, None]
