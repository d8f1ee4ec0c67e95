"""Faults of a whole account, in the providers' own words and shapes, and where a key may go."""

import importlib.util
import os
import socket

import pytest

from tests.support.extraction import literally
from tests.support.graph import facts, raw
from tests.support.provider import KEY, Failure, Reply, ScriptedProvider, write_keys

QUOTA = "You exceeded your current quota, please check your plan and billing details."
DISABLED = Failure(400, "This organization has been disabled.")


def gemini_quota(period):
    violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    details = (
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.1s"},
    )
    return Failure(429, QUOTA, code="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("anthropic", DISABLED),
        ("gemini", Failure(400, "User location is not supported for the API use.", code="FAILED_PRECONDITION")),
        ("dashscope", Failure(400, "This model only support stream mode.", code="invalid_parameter_error")),
        ("openai", Failure(422, f"Le compte de {KEY} est suspendu.")),
    ],
)
async def test_a_rejection_of_every_request_pauses_with_its_cause(asker, provider, name, failure):
    provider.reply = lambda text: {} if text == "before" else failure
    answers, paused = await asker.ask("before", *"abcdef", model=f"{name}/scripted", concurrency=1)
    assert list(answers) == ["before"]
    assert failure.message.replace(KEY, "[masked:key]").rstrip(".") in str(paused)
    assert "b" not in provider.texts


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("dashscope", Failure(400, "Input data may contain inappropriate content.", code="data_inspection_failed")),
        ("openrouter", Failure(403, 'This model requires moderation. Your input was flagged for "harassment".')),
    ],
)
async def test_rejected_texts_fail_alone_however_many_come_in_a_row(asker, provider, name, failure):
    provider.reply = lambda text: failure if len(text) == 1 else {}
    answers, paused = await asker.ask(*"abcd", model=f"{name}/scripted", concurrency=1)
    assert paused is None
    assert [failure.message.rstrip(".") in answer.error for answer in answers.values()] == [True] * 4


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("openai", Failure(429, QUOTA, code="insufficient_quota")),
        (
            "dashscope",
            Failure(400, "Access denied, please make sure your account is in good standing.", code="Arrearage"),
        ),
        ("anthropic", Failure(400, "Your credit balance is too low to access the Anthropic API.")),
        ("openrouter", Failure(402, "Insufficient credits.")),
        ("gemini", gemini_quota("Day")),
    ],
)
async def test_a_lack_of_credit_is_not_taken_for_throttling(asker, provider, name, failure):
    provider.reply = lambda _: failure
    answers, paused = await asker.ask("one", "two", model=f"{name}/scripted", concurrency=1)
    assert (answers, provider.texts, asker.spent) == ({}, ["one"], (0, 0))
    assert "Add credit" in str(paused)
    assert failure.message.rstrip(".") in str(paused)


@pytest.mark.parametrize(
    ("name", "failure"),
    [("openai", Failure(429, "Rate limit reached.", code="rate_limit_exceeded")), ("gemini", gemini_quota("Minute"))],
)
async def test_throttling_is_not_taken_for_a_lack_of_credit(asker, provider, name, failure):
    replies = [failure, {}]
    provider.reply = lambda _: replies.pop(0)
    answers, paused = await asker.ask("one", model=f"{name}/scripted")
    assert (answers["one"].error, paused) == (None, None)


@pytest.mark.parametrize(("fault", "cause"), [(DISABLED, "has been disabled"), (Reply("", "length"), "cut off")])
def test_passages_wait_through_such_a_fault_and_need_no_retry_afterwards(user, fault, cause):
    with ScriptedProvider(lambda _: fault) as provider:
        provider.configure(user, "anthropic/scripted")
        raw(user, "backend/notes.md", "Today service:api uses tool:Postgres.\n\nAlso service:api uses tool:Redis.\n")
        assert cause in user.ctl("compile", code=1).stderr
        waiting = user.rpc("compile", dry_run=True)
        assert (waiting["failed"], waiting["remaining"]) == (0, 2)
        provider.reply = literally
        user.ctl("compile")
        assert len(facts(user)) == 2


@pytest.mark.parametrize("name", ["azureopenai", "azureanthropic", "databricks", "minimax", "vllm"])
async def test_a_further_provider_answers_at_the_endpoint_that_is_named(asker, provider, name):
    answers, _ = await asker.ask("one", model=f"{name}/vendor/scripted:latest")
    assert answers["one"].value == {"echo": "one"}
    assert provider.requests[0].body["model"] == "vendor/scripted:latest"
    assert KEY in str(provider.requests[0].headers)


def test_no_client_starts_that_would_send_the_key_elsewhere(asker):
    assert "has no usual endpoint" in asker.models.problem(asker.settings("databricks/scripted", base_url=""))
    assert "would ignore `provider.base_url`" in asker.models.problem(asker.settings("groq/scripted"))


def test_a_provider_that_the_library_lacks_is_refused_at_once(lore):
    lore.ctl("config", "set", "provider.model", "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0")
    assert "openrouter" in lore.ctl("config", "set", "provider.model", "openruoter/small", code=1).stderr


@pytest.mark.skipif(importlib.util.find_spec("mistralai"), reason="Mistral's library is installed")
async def test_a_missing_library_is_named(asker):
    answers, paused = await asker.ask("one", model="mistral/scripted")
    assert (answers, asker.spent) == ({}, (0, 0))
    assert "pipx inject lored 'any-llm-sdk[mistral]'" in str(paused)


@pytest.mark.skipif(
    not importlib.util.find_spec("boto3") or [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="needs boto3, and `unshare --net` with loopback up, since boto3 looks for a login by itself",
)
class TestBedrock:
    MODEL = "bedrock/us.amazon.nova-lite-v1:0"
    REGION = "AWS_EC2_METADATA_DISABLED=true\nAWS_REGION=eu-west-1\n"
    LOGIN = "AWS_ACCESS_KEY_ID=made-up-id\nAWS_SECRET_ACCESS_KEY=made-up-quince\nAWS_SESSION_TOKEN=made-up-medlar\n"

    async def test_it_answers_and_its_faults_are_told_apart(self, asker, provider):
        write_keys(asker.home.path, self.REGION + self.LOGIN)
        throttled = [Failure(429, "Too many tokens, please wait before trying again.", code="ThrottlingException")]
        provider.reply = lambda text: throttled.pop() if throttled else {"echo": text}
        answers, _ = await asker.ask("one", model=self.MODEL, key_variable="")
        assert (answers["one"].value, provider.texts) == ({"echo": "one"}, ["one", "one"])
        for reply, cause in [
            (Failure(400, "Invocation of model ID x with on-demand throughput isn't supported."), "on-demand"),
            (Failure(400, "Input is too long for requested model."), "too small a context"),
            (Failure(403, "You don't have access.", code="AccessDeniedException"), "rejected the key"),
            (Reply("{}", "length"), "cut off"),
        ]:
            provider.reply = lambda _, reply=reply: reply
            answers, paused = await asker.ask("one", model=self.MODEL, key_variable="")
            assert answers == {}
            assert cause in str(paused)

    async def test_it_signs_with_the_key_files_login_and_never_an_inherited_one(self, asker, provider):
        os.environ |= {"AWS_ACCESS_KEY_ID": "inherited", "AWS_SECRET_ACCESS_KEY": "inherited"}
        write_keys(asker.home.path, self.REGION)
        _, paused = await asker.ask("one", model=self.MODEL, key_variable="")
        assert "cannot be set up" in str(paused)
        assert provider.requests == []
        write_keys(asker.home.path, self.REGION + self.LOGIN)
        provider.reply = lambda _: Failure(403, "The canonical string should have been made-up-medlar.")
        _, paused = await asker.ask("one", model=self.MODEL, key_variable="")
        assert all(part in provider.requests[0].headers["authorization"] for part in ("made-up-id", "/eu-west-1/"))
        assert "canonical string" in str(paused)
        assert "medlar" not in str(paused)
