import asyncio
import time

import pytest

from lored.providers.channels import most_usage
from tests.support.asking import prompts

ONE_CALL = most_usage("openai", *prompts("a")).tokens


async def test_batches_together_stay_under_the_cap_which_outlives_a_restart_and_ends_with_the_day(
    asker, provider, monkeypatch
):
    cap = ONE_CALL + 4 * 55
    batches = await asyncio.gather(asker.ask(*"abcdef", daily_tokens=cap), asker.ask(*"ghijkl", daily_tokens=cap))
    assert sum(len(answers) for answers, _ in batches) == len(provider.requests) == 5
    assert all("daily cap" in str(paused) for _, paused in batches)

    await asker.restart()
    answers, paused = await asker.ask("m", daily_tokens=cap)
    assert (answers, asker.spent) == ({}, (5, 275))
    assert 0 < paused.retry_at - time.time() <= 25 * 3_600

    monkeypatch.setattr(time, "time", lambda: paused.retry_at)
    assert list((await asker.ask("m", daily_tokens=cap))[0]) == ["m"]
    spend = asker.models.spend(asker.settings())
    assert (spend.tokens_today, spend.calls_total, spend.tokens_total, spend.cost_total) == (55, 6, 330, None)


async def test_prices_give_a_cost_and_an_estimate_makes_no_call(asker, provider):
    prices = {"input_price": 2, "output_price": 10}
    one, ten = (asker.models.estimate(asker.settings(**prices), prompts("word " * 400) * n) for n in (1, 10))
    assert 400 < one.input_tokens < 700
    assert (ten.calls, ten.input_tokens) == (10, 10 * one.input_tokens)
    assert ten.cost == pytest.approx((2 * ten.input_tokens + 10 * ten.output_tokens) / 1e6)
    assert asker.models.estimate(asker.settings(), prompts("a")).cost is None
    assert provider.requests == []
    await asker.ask("a", "b", **prices)
    assert asker.models.spend(asker.settings(**prices)).cost_today == pytest.approx(2 * (50 * 2 + 5 * 10) / 1e6)


async def test_no_call_is_made_that_cannot_be_counted(asker, provider):
    (ledger := asker.home.state / "spend.json").write_text('{"2026-')
    assert "Delete it" in str((await asker.ask("a"))[1])
    ledger.unlink()
    assert asker.models.problem(asker.settings()) is None
    ledger.mkdir()
    assert "cannot be written" in str((await asker.ask("a"))[1])
    assert (provider.requests, asker.spent) == ([], (0, 0))
