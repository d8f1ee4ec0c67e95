"""Sending a list of prompts to a model, with the rules for retrying one prompt and for pausing them all."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import AsyncGenerator, Sequence

from msgspec.structs import replace

from lored.providers.access import Access
from lored.providers.channels import Call, most_usage
from lored.providers.prompts import MOST_PROMPT_BYTES, OUTPUT_TOKENS, ModelAnswer, Paused, Prompt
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

# A text to which no provider can object. If it is rejected too, the cause is the account or the settings.
_HARMLESS_TEXT = "There is nothing to report."

_OVER_LIMIT: tuple[Kind, ...] = ("truncated", "too_long")
_BAD_REPLIES: dict[Kind, str] = {
    "not_json": "The model's reply is not JSON. Try again, or choose a stronger model.",
    "refused": "The model refused to answer. Reword the text, or choose another model.",
}
# Each fault's cause and remedy, as the user is told them.
_FAULTS: dict[Kind, tuple[str, str]] = {
    "rejected": ("rejected this request, though it takes others", "Reword the text, or choose another model."),
    "truncated": ("was cut off by the limit on output", "Raise `provider.output_tokens` or lower `provider.thinking`."),
    "too_long": ("has too small a context", "Give it a larger one, or choose another model."),
    "throttled": ("asks for fewer calls", "Wait, or lower `provider.concurrency`."),
    "failing": ("keeps failing", "Try again later."),
    "timed_out": ("is too slow", "Raise `provider.timeout_seconds`, or try again later."),
    "unreachable": ("cannot be reached", "Check the network and `provider.base_url`."),
    "limit_reached": ("says that your credit is spent or a usage limit is reached", "Add credit, or wait for a reset."),
    "unauthorised": ("rejected the key or login", "Check the key that `provider.key_variable` names, or log in again."),
    "unknown_model": ("is not known to its provider", "Check `provider.model` and `provider.base_url`."),
    "broken": ("could not be called", "Check the `provider` settings, and that its client is up to date."),
}


class ToldToWait(Paused):
    """The provider itself wants no call before `retry_at`."""


class Outage(Paused):
    """Calls keep failing, timing out or passing a limit, and may still be billed."""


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
        # The last responses to prompts that kept failing or passed a limit, by the prompts' ids. They are held back,
        # since the provider may be down, or the limit too low for any prompt. Once another prompt gets a whole reply,
        # we know better, and they are released as those prompts' answers.
        self._held: dict[str, Response] = {}
        self._released_errors: list[ModelAnswer] = []
        self._has_whole_reply = False
        settings = access.settings
        # The cap reserves a call's whole limit on output, so the limit starts low unless thinking was asked for.
        self._most_output = OUTPUT_TOKENS if access.command else settings.output_tokens
        asks_to_think = settings.thinking in ("low", "medium", "high")
        self._first_output = self._most_output if asks_to_think else min(OUTPUT_TOKENS, self._most_output)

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
        for id_, response in self._held.items():
            if not (self._has_whole_reply and response.kind in _OVER_LIMIT):
                raise Outage(self._explain(response))
            yield ModelAnswer(id_, error=self._explain(response))

    async def _answer(self, prompt: Prompt) -> ModelAnswer | None:
        if prompt.size > MOST_PROMPT_BYTES:
            return ModelAnswer(
                prompt.id, error=f"The prompt is over the limit of {MOST_PROMPT_BYTES:,} bytes. Split it."
            )
        try:
            response = await self._ask_with_room(prompt)
            if response and response.kind == "rejected":
                response = await self._check_rejection(prompt, response)
            return self._answer_or_hold(prompt, response) if response else None
        except Paused as paused:
            # The first pause is the one reported, except that a provider's request to wait outranks the others.
            if self._paused is None or (isinstance(paused, ToldToWait) and not isinstance(self._paused, ToldToWait)):
                self._paused = paused
            self._stopping.set()
            return None

    async def _ask_with_room(self, prompt: Prompt) -> Response | None:
        """Ask, and if the reply is cut off, ask once more with the highest limit that the user allows."""
        limit = self._first_output
        response = await self._ask_with_retries(replace(prompt, output_tokens=limit))
        if response is None or response.kind != "truncated" or limit == self._most_output:
            return response
        second = await self._ask_with_retries(replace(prompt, output_tokens=self._most_output))
        if second and second.kind == "rejected":
            return replace(response, detail=f"{response.detail}, and a higher limit was rejected: {second.detail}")
        if second and second.kind == "answered":
            # This model needs the room, so later prompts do not pay for a cut reply first.
            self._first_output = self._most_output
        return second

    async def _check_rejection(self, prompt: Prompt, rejection: Response) -> Response | None:
        """Raise `Paused` unless the text was the cause. A status cannot tell: a closed account gets a 400 too."""
        harmless = replace(prompt, text=_HARMLESS_TEXT, output_tokens=self._first_output)
        response = await self._ask_with_retries(harmless)
        if response is None or response.kind in ("failing", "timed_out", "too_long"):
            return response
        if response.kind == "rejected":
            raise Paused(
                f"{self._access.settings.model} rejects every request: {self._access.quote(response.detail)}. "
                "Check your account with the provider, and the `provider` settings."
            )
        return rejection

    def _answer_or_hold(self, prompt: Prompt, response: Response) -> ModelAnswer | None:
        if response.kind in ("failing", "timed_out", *_OVER_LIMIT):
            self._held[prompt.id] = response
            # A prompt that does not fit costs nothing, and shorter ones may follow, so it does not stop the batch.
            if sum(held.kind != "too_long" for held in self._held.values()) >= _OUTAGE_PROMPTS:
                self._held.clear()
                raise Outage(self._explain(response))
            return None
        if response.kind != "rejected":
            self._has_whole_reply = True
            self._released_errors += [ModelAnswer(id_, error=self._explain(held)) for id_, held in self._held.items()]
            self._held.clear()
        return ModelAnswer(prompt.id, response.value, None if response.kind == "answered" else self._explain(response))

    async def _ask_with_retries(self, prompt: Prompt) -> Response | None:
        """Return the last response, or None if the batch was paused. Raises `Paused` at a fault of the account."""
        not_before = 0.0
        for attempt in itertools.count(1):
            if (response := await self._attempt(prompt, not_before)) is None:
                return None
            kind, wait = response.kind, response.retry_after
            if kind in ("answered", "rejected", *_OVER_LIMIT, *_BAD_REPLIES):
                return response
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
        return response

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
        if response.kind == "truncated" and self._access.command:
            next_step = "A command's limit is fixed, so choose another model."
        elif response.kind == "too_long" and self._access.provider == "ollama":
            next_step = "Raise `provider.context_tokens`, or choose another model."
        return f"{self._access.settings.model} {cause}: {self._access.quote(response.detail)}. {next_step}"
