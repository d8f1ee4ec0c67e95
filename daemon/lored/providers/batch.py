"""Sending a list of prompts to a model, with the rules for retrying one prompt and for pausing them all."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import AsyncGenerator, Sequence

from lored.providers.access import Access
from lored.providers.channels import Call, most_usage
from lored.providers.prompts import MOST_OUTPUT_TOKENS, MOST_PROMPT_BYTES, ModelAnswer, Paused, Prompt
from lored.providers.responses import UNBILLED, Kind, Response
from lored.providers.spending import Spending
from lored.providers.traces import Span

# A call that timed out was probably billed, so it gets fewer attempts.
_ATTEMPTS: dict[Kind, int] = {"throttled": 4, "failing": 4, "unreachable": 3, "timed_out": 2}
_FIRST_BACKOFF_SECONDS = 0.5
# If the provider asks for a longer wait than this, the batch is paused instead.
_LONGEST_WAIT_SECONDS = 60
_USAGE_LIMIT_SECONDS = 1_800
# When this many prompts fail with no reply in between, the provider counts as down.
_OUTAGE_PROMPTS = 3

_BAD_REPLIES: dict[Kind, str] = {
    "not_json": "The model's reply is not JSON. Try again, or choose a stronger model.",
    "truncated": f"The model's reply was cut off at {MOST_OUTPUT_TOKENS:,} tokens. Shorten the text.",
    "refused": "The model refused to answer. Reword the text, or choose another model.",
}
# Each fault's cause and remedy, as the user is told them.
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
    """The provider seems to be down: calls keep failing or timing out, and may still be billed."""


class PromptBatch:
    def __init__(self, access: Access, spending: Spending, call: Call, spans: list[Span]) -> None:
        self._access = access
        self._spending = spending
        self._call = call
        self._spans = spans
        self._paused: Paused | None = None
        self._stopping = asyncio.Event()
        # No call starts before this time. A `Retry-After` in the reply to one prompt delays all prompts.
        self._quiet_until = 0.0
        # Errors of prompts that kept failing. They are held back, since the provider may be down. Once another prompt
        # gets a reply, we know that it is not, and they are released as those prompts' answers.
        self._held_errors: list[ModelAnswer] = []
        self._released_errors: list[ModelAnswer] = []

    async def answers(self, prompts: Sequence[Prompt]) -> AsyncGenerator[ModelAnswer, None]:
        """Yield answers as they come. After a pause, calls in progress are still awaited, since they are paid for."""
        waiting = iter(prompts)
        running: set[asyncio.Task[ModelAnswer | None]] = set()
        try:
            while True:
                room = 0 if self._paused else self._access.settings.concurrency - len(running)
                running |= {asyncio.create_task(self._answer(prompt)) for prompt in itertools.islice(waiting, room)}
                if not running:
                    break
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                errors, self._released_errors = self._released_errors, []
                for answer in filter(None, [*errors, *(task.result() for task in done)]):
                    yield answer
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        if self._paused:
            raise self._paused
        if self._held_errors:
            raise Outage(str(self._held_errors[-1].error))

    async def _answer(self, prompt: Prompt) -> ModelAnswer | None:
        if prompt.size > MOST_PROMPT_BYTES:
            return ModelAnswer(
                prompt.id, error=f"The prompt is over the limit of {MOST_PROMPT_BYTES:,} bytes. Split it."
            )
        try:
            return await self._ask_with_retries(prompt)
        except Paused as paused:
            # The first pause is the one reported, except that a provider's request to wait outranks the others.
            if self._paused is None or (isinstance(paused, ToldToWait) and not isinstance(self._paused, ToldToWait)):
                self._paused = paused
            self._stopping.set()
            return None

    async def _ask_with_retries(self, prompt: Prompt) -> ModelAnswer | None:
        not_before = 0.0
        for attempt in itertools.count(1):
            if (response := await self._attempt(prompt, not_before)) is None:
                return None
            kind, wait = response.kind, response.retry_after
            if kind in ("answered", "rejected", *_BAD_REPLIES):
                self._released_errors += self._held_errors
                self._held_errors = []
                return ModelAnswer(prompt.id, response.value, None if kind == "answered" else self._explain(response))
            if kind == "limit_reached" or (wait or 0) > _LONGEST_WAIT_SECONDS:
                raise ToldToWait(self._explain(response), time.time() + (wait or _USAGE_LIMIT_SECONDS))
            self._quiet_until = max(self._quiet_until, time.monotonic() + (wait or 0))
            if attempt >= _ATTEMPTS.get(kind, 1):
                break
            not_before = time.monotonic() + _FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
        assert response
        if kind == "throttled":
            raise ToldToWait(self._explain(response), time.time() + _LONGEST_WAIT_SECONDS)
        if kind not in ("failing", "timed_out"):
            raise Paused(self._explain(response))
        if len(self._held_errors) + 1 >= _OUTAGE_PROMPTS:
            self._held_errors.clear()
            raise Outage(self._explain(response))
        self._held_errors.append(ModelAnswer(prompt.id, error=self._explain(response)))
        return None

    async def _attempt(self, prompt: Prompt, not_before: float) -> Response | None:
        """Wait for any backoff, then make one call. Returns None if the batch was paused in the meantime."""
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
            end = time.time_ns()
            self._spans.append(Span(access.provider, access.model, start, end, response.kind, response.usage))
        return response

    def _explain(self, response: Response) -> str:
        if response.kind in _BAD_REPLIES:
            return _BAD_REPLIES[response.kind]
        cause, next_step = _FAULTS[response.kind]
        return f"{self._access.settings.model} {cause}: {self._access.quote(response.detail)}. {next_step}"
