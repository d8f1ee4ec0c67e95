"""What has been spent, and the daily cap.

Before a call is made, the most that it could use is counted, and the count is corrected afterwards. So concurrent calls
cannot pass the cap together, and a call that was interrupted stays counted.
"""

import asyncio
import contextlib
import copy
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from msgspec import Struct

from lored.providers.prompts import Paused
from lored.providers.responses import UNBILLED, Usage
from lored.runtime.state_file import DamagedFile, StateFile
from lored.system.config.settings import ProviderSettings


class Spend(Struct, frozen=True):
    """Calls that were billed, or may have been. A cost is None until prices are set."""

    calls_today: int
    tokens_today: int
    cost_today: float | None
    calls_total: int
    tokens_total: int
    cost_total: float | None
    daily_tokens: int


class _Day(Struct):
    calls: int = 0
    tokens: int = 0
    cost: float = 0


@dataclass
class Reservation:
    # Starts as the most that the call can use. The caller replaces it with the real usage, if that becomes known.
    usage: Usage


def cost_of(usage: Usage, settings: ProviderSettings) -> float | None:
    if not (settings.input_price or settings.output_price):
        return None
    return (usage.input_tokens * settings.input_price + usage.output_tokens * settings.output_price) / 1e6


def _today() -> date:
    return datetime.fromtimestamp(time.time()).date()  # noqa: DTZ006 - the day is the user's own.


class Spending:
    def __init__(self, path: Path) -> None:
        self._file = StateFile(path, dict[date, _Day])
        self._days: dict[date, _Day] | None = None
        self._open_calls = 0
        self._settled = asyncio.Event()
        # One thread, so that an older count never overwrites a newer.
        self._writer = ThreadPoolExecutor(1, "spend")

    def check(self, settings: ProviderSettings) -> None:
        """Raise `Paused` if the count cannot be read, or the cap is 0."""
        self._load()
        if not settings.daily_tokens:
            raise Paused("The daily cap is 0 tokens, so no model is called. Raise `provider.daily_tokens`.")

    def spend(self, settings: ProviderSettings) -> Spend:
        with contextlib.suppress(Paused):
            self._load()
        days = self._days or {}
        today = days.get(_today(), _Day())
        cost = round(sum(day.cost for day in days.values()), 9)
        priced = cost > 0 or cost_of(UNBILLED, settings) is not None
        return Spend(
            calls_today=today.calls,
            tokens_today=today.tokens,
            cost_today=today.cost if priced else None,
            calls_total=sum(day.calls for day in days.values()),
            tokens_total=sum(day.tokens for day in days.values()),
            cost_total=cost if priced else None,
            daily_tokens=settings.daily_tokens,
        )

    @contextlib.asynccontextmanager
    async def reserving(self, most: Usage, settings: ProviderSettings) -> AsyncIterator[Reservation]:
        """Wait until another call may run, and count `most` for it. Raises `Paused` if today's cap leaves no room."""
        while True:
            day = self._load().setdefault(_today(), _Day())
            if self._open_calls < settings.concurrency and day.tokens + most.tokens <= settings.daily_tokens:
                break
            if not self._open_calls:
                raise Paused(
                    f"The daily cap of {settings.daily_tokens:,} tokens is reached: {day.tokens:,} are spent, and the "
                    f"next call could use {most.tokens:,}. Wait for tomorrow, or raise `provider.daily_tokens`.",
                    datetime.combine(_today() + timedelta(days=1), datetime.min.time()).timestamp(),
                )
            self._settled.clear()
            await self._settled.wait()
        reservation = Reservation(UNBILLED)
        self._open_calls += 1
        _add(day, most, settings, 1)
        try:
            await self._save()
            reservation.usage = most
            yield reservation
        finally:
            _add(day, most, settings, -1)
            _add(day, reservation.usage, settings, 1)
            self._open_calls -= 1
            self._settled.set()
            # A failure to save must not lose an answer that is paid for. The file then keeps the reserved maximum.
            with contextlib.suppress(Paused):
                await self._save()

    def close(self) -> None:
        self._writer.shutdown()

    def _load(self) -> dict[date, _Day]:
        if self._days is None:
            try:
                self._days = self._file.read_strictly() or {}
            except (OSError, DamagedFile) as error:
                raise Paused(
                    f"{self._file.path} cannot be read ({error}), so today's spend is unknown. "
                    "Delete it to count afresh."
                ) from None
        return self._days

    async def _save(self) -> None:
        try:
            await asyncio.wrap_future(self._writer.submit(self._file.write, copy.deepcopy(self._load())))
        except OSError as error:
            raise Paused(
                f"{self._file.path} cannot be written ({error.strerror}), so no call can be counted. "
                "Free some space, or mend its permissions."
            ) from None


def _add(day: _Day, usage: Usage, settings: ProviderSettings, sign: int) -> None:
    if usage.tokens:
        day.calls += sign
    day.tokens += sign * usage.tokens
    day.cost = max(round(day.cost + sign * (cost_of(usage, settings) or 0), 9), 0)
