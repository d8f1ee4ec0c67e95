"""Asking a list of prompts: what is tried again, what is one prompt's fault, and what stops them all."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import AsyncGenerator, Sequence

from lored.providers.access import Access
from lored.providers.channels import Call, most_usage
from lored.providers.prompts import MOST_OUTPUT_TOKENS, MOST_PROMPT_BYTES, Answer, Paused, Prompt
from lored.providers.responses import UNBILLED, Kind, Response
from lored.providers.spending import Spending
from lored.providers.traces import Span

# A call that timed out was probably billed, so it gets fewer.
_ATTEMPTS: dict[Kind, int] = {"throttled": 4, "failing": 4, "unreachable": 3, "timed_out": 2}
_FIRST_BACKOFF_SECONDS = 0.5
# For longer than this, no worker is kept waiting.
_LONGEST_WAIT_SECONDS = 60
_LIMIT_SECONDS = 1_800
# So many prompts that fail with no answer in between are an outage.
_OUTAGE_PROMPTS = 3

_BAD_REPLIES: dict[Kind, str] = {
    "not_json": "The model's reply is not JSON. Try again, or choose a stronger model.",
    "truncated": f"The model's reply was cut off at {MOST_OUTPUT_TOKENS:,} tokens. Shorten the text.",
    "refused": "The model refused to answer. Reword the text, or choose another model.",
}
# The cause, and the next step.
_FAULTS: dict[Kind, tuple[str, str]] = {
    "rejected": ("rejected this request", "Shorten the text, or choose another model."),
    "throttled": ("asks for fewer calls", "Wait, or lower `provider.concurrency`."),
    "failing": ("keeps failing", "Try again later."),
    "timed_out": ("is too slow", "Raise `provider.timeout_seconds`, or try again later."),
    "unreachable": ("cannot be reached", "Check the network and `provider.base_url`."),
    "limit_reached": ("says that your usage limit is reached", "Wait for it to reset, or choose another model."),
    "unauthorised": ("rejected the key or login", "Check the key that `provider.key_variable` names, or log in again."),
    "unknown_model": ("is not known to its provider", "Check `provider.model` and `provider.base_url`."),
    "broken": ("could not be called", "Check the `provider` settings, and that its client is up to date."),
}


class ToldToWait(Paused):
    """The provider itself wants no call before `retry_at`."""


class Outage(Paused):
    """Calls fail or time out, and may be billed all the same."""


class Batch:
    def __init__(self, access: Access, spending: Spending, call: Call, spans: list[Span]) -> None:
        self._access, self._spending, self._call, self._spans = access, spending, call, spans
        self._paused: Paused | None = None
        self._stopping = asyncio.Event()
        # One prompt's `Retry-After` holds for all.
        self._quiet_until = 0.0
        # Prompts that kept failing. It was their own fault if a later one gets through, and the endpoint is cleared.
        self._doubtful: list[Answer] = []
        self._cleared: list[Answer] = []

    async def answers(self, prompts: Sequence[Prompt]) -> AsyncGenerator[Answer, None]:
        """Calls in progress at a pause are paid for, so their answers are waited for."""
        waiting, running = iter(prompts), set[asyncio.Task[Answer | None]]()
        try:
            while True:
                room = 0 if self._paused else self._access.settings.concurrency - len(running)
                running |= {asyncio.create_task(self._answer(prompt)) for prompt in itertools.islice(waiting, room)}
                if not running:
                    break
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                cleared, self._cleared = self._cleared, []
                for answer in (*cleared, *(task.result() for task in done)):
                    if answer:
                        yield answer
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        if self._paused:
            raise self._paused
        if self._doubtful:
            raise Outage(str(self._doubtful[-1].error))

    async def _answer(self, prompt: Prompt) -> Answer | None:
        if prompt.size > MOST_PROMPT_BYTES:
            return Answer(prompt.id, error=f"The prompt is over the limit of {MOST_PROMPT_BYTES:,} bytes. Split it.")
        try:
            return await self._persist(prompt)
        except Paused as paused:
            if self._paused is None or (isinstance(paused, ToldToWait) and not isinstance(self._paused, ToldToWait)):
                self._paused = paused
            self._stopping.set()
            return None

    async def _persist(self, prompt: Prompt) -> Answer | None:
        not_before = 0.0
        for attempt in itertools.count(1):
            if (response := await self._attempt(prompt, not_before)) is None:
                return None
            kind, wait = response.kind, response.retry_after
            if kind in ("answered", "rejected", *_BAD_REPLIES):
                self._cleared, self._doubtful = self._cleared + self._doubtful, []
                return Answer(prompt.id, response.value, None if kind == "answered" else self._explain(response))
            if kind == "limit_reached" or (wait or 0) > _LONGEST_WAIT_SECONDS:
                raise ToldToWait(self._explain(response), time.time() + (wait or _LIMIT_SECONDS))
            self._quiet_until = max(self._quiet_until, time.monotonic() + (wait or 0))
            if attempt >= _ATTEMPTS.get(kind, 1):
                break
            not_before = time.monotonic() + _FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
        assert response
        if kind == "throttled":
            raise ToldToWait(self._explain(response), time.time() + _LONGEST_WAIT_SECONDS)
        if kind not in ("failing", "timed_out"):
            raise Paused(self._explain(response))
        if len(self._doubtful) + 1 >= _OUTAGE_PROMPTS:
            self._doubtful.clear()
            raise Outage(self._explain(response))
        self._doubtful.append(Answer(prompt.id, error=self._explain(response)))
        return None

    async def _attempt(self, prompt: Prompt, not_before: float) -> Response | None:
        """None if the batch was paused in the meantime."""
        while not self._paused and (seconds := max(not_before, self._quiet_until) - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds)
        if self._paused:
            return None
        access = self._access
        async with self._spending.reserving(most_usage(access.provider, prompt), access.settings) as reservation:
            if self._stopping.is_set():
                reservation.usage = UNBILLED
                return None
            start = time.time_ns()
            response = await self._call(prompt)
            reservation.usage = response.usage or reservation.usage
            self._spans.append(
                Span(access.provider, access.model, start, time.time_ns(), response.kind, response.usage)
            )
        return response

    def _explain(self, response: Response) -> str:
        if response.kind in _BAD_REPLIES:
            return _BAD_REPLIES[response.kind]
        cause, next_step = _FAULTS[response.kind]
        return f"{self._access.settings.model} {cause}: {self._access.quote(response.detail)}. {next_step}"
