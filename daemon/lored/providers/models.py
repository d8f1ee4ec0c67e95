"""The service through which every call to a model goes."""

import contextlib
import time
from collections.abc import AsyncGenerator, Sequence

from msgspec import Struct

from lored.providers.access import Access, find_access, require_extra
from lored.providers.batch import Outage, PromptBatch, ToldToWait
from lored.providers.channels import open_channel
from lored.providers.commands import COMMANDS
from lored.providers.prompts import MOST_PROMPT_BYTES, OUTPUT_TOKENS, ModelAnswer, Paused, Prompt
from lored.providers.responses import Usage
from lored.providers.spending import Spend, Spending, cost_of
from lored.providers.traces import Span, export
from lored.runtime.service import Service
from lored.runtime.wall_clock import Alarm
from lored.system.config.settings import ProviderSettings
from lored.system.home import Home

_BYTES_IN_A_TOKEN = 4
_SPANS_AT_ONCE = 256
# The wait grows with each outage in a row, so that a prompt that always times out cannot use up the daily cap.
_OUTAGE_SECONDS = (60, 300, 1_800, 7_200, 21_600)


class Estimate(Struct, frozen=True):
    """A guess from the prompts' sizes. The cost is None until prices are set."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Models(Service):
    """A home must have only one of these, since it counts the tokens for the daily cap."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._spending = Spending(home.state / "spend.json")
        # The pauses that providers have asked for, by model, endpoint and key.
        self._pauses: dict[tuple[str, str, str], tuple[ToldToWait, Alarm]] = {}
        self._outages = 0

    async def ask(self, settings: ProviderSettings, prompts: Sequence[Prompt]) -> AsyncGenerator[ModelAnswer, None]:
        """Yield answers as they come. At the end, raise `Paused` if some prompts could not be answered.

        Iterate within `contextlib.aclosing`, so that leaving the loop ends the workers at once.
        """
        if not prompts:
            return
        access = self._access(settings)
        account = (settings.model, settings.base_url, access.key)
        if account in self._pauses:
            pause, alarm = self._pauses[account]
            if not alarm.is_due:
                raise Paused(str(pause), pause.retry_at)
        spans: list[Span] = []
        try:
            async with (
                open_channel(access) as call,
                contextlib.aclosing(PromptBatch(access, self._spending, call, spans).answers(prompts)) as answers,
            ):
                async for answer in answers:
                    self._outages = 0
                    yield answer
                    if len(spans) >= _SPANS_AT_ONCE:
                        full, spans[:] = spans[:], []
                        await export(settings.traces_url, full)
        except Paused as paused:
            if isinstance(paused, ToldToWait):
                self._pauses[account] = (paused, Alarm(paused.retry_at))
            elif isinstance(paused, Outage):
                paused.retry_at = time.time() + _OUTAGE_SECONDS[min(self._outages, len(_OUTAGE_SECONDS) - 1)]
                self._outages += 1
            await export(settings.traces_url, spans)
            raise
        await export(settings.traces_url, spans)

    def estimate(self, settings: ProviderSettings, prompts: Sequence[Prompt]) -> Estimate:
        command = COMMANDS.get(settings.model.partition("/")[0])
        added = command.own_tokens if command else 0
        sized = [(size, len(prompt.text.encode())) for prompt in prompts if (size := prompt.size) <= MOST_PROMPT_BYTES]
        usage = Usage(
            sum(size // _BYTES_IN_A_TOKEN + added for size, _ in sized),
            # A reply in JSON is about as long as the prompt's text, plus some tokens for the brackets.
            sum(min(text // _BYTES_IN_A_TOKEN + 50, OUTPUT_TOKENS) for _, text in sized),
        )
        return Estimate(len(sized), usage.input_tokens, usage.output_tokens, cost_of(usage, settings))

    def spend(self, settings: ProviderSettings) -> Spend:
        return self._spending.spend(settings)

    def problem(self, settings: ProviderSettings) -> str | None:
        """Why the model cannot be called, as far as can be told without a call. None also if no model is named."""
        try:
            if settings.model:
                self._access(settings)
                if settings.traces_url:
                    require_extra("`provider.traces_url`")
        except Paused as paused:
            return str(paused)
        return None

    def setup(self, settings: ProviderSettings) -> object:
        """A value that changes when the user changes anything that a call depends on, such as the key."""
        try:
            return self._access(settings)
        except Paused as paused:
            return settings, str(paused)

    async def close(self) -> None:
        self._spending.close()

    def _access(self, settings: ProviderSettings) -> Access:
        access = find_access(self._home, settings)
        self._spending.check(settings)
        return access
