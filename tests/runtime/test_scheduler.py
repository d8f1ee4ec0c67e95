import asyncio

import pytest

from lored.model.caller import Place
from lored.runtime.scheduler import TICK_SECONDS, Scheduler
from lored.runtime.service import Service, Settling
from lored.system.config.settings import Settings
from tests.support.runtimes import runtime_in


class Noting(Service):
    def __init__(self, calls, *, fails=False):
        self.calls, self.fails = calls, fails

    async def note(self, *_):
        self.calls.append(type(self).__name__)
        if self.fails:
            raise KeyError("broken")

    start = tick = apply_settings = settle = forget_purged = close = note


class First(Noting):
    is_busy = False


class Second(Noting):
    pass


class Patient(Noting):
    can_wait = True


@pytest.fixture
async def runtime(tmp_path):
    return runtime_in(tmp_path)


async def test_a_failing_service_stops_no_other_and_is_reported_until_it_recovers(runtime):
    calls, scheduler = [], Scheduler(runtime)
    scheduler.add(First(calls, fails=True), Second(calls))
    await scheduler.tick()
    assert calls == ["First", "Second"]
    assert list(runtime.jobs.failures) == ["Running the service First"]
    scheduler.get(First).fails = False
    await scheduler.tick()
    assert (runtime.jobs.failures, runtime.jobs.all) == ({}, [])


@pytest.mark.parametrize("step", ["settle", "forget_purged", "apply_settings"])
async def test_a_caller_hears_of_a_failure_once_every_service_has_had_its_turn(runtime, step):
    calls, scheduler = [], Scheduler(runtime)
    scheduler.add(First(calls, fails=True), Second(calls))
    arguments = [Settling(Settings(), Place(), vectors=True)] if step == "settle" else []
    with pytest.raises(KeyError):
        await getattr(scheduler, step)(*arguments)
    assert calls == ["First", "Second"]


async def test_services_start_in_order_and_close_in_reverse_whatever_fails(runtime):
    calls, scheduler = [], Scheduler(runtime)
    scheduler.add(First(calls, fails=True), Second(calls, fails=True))
    await scheduler.start()
    await scheduler.close()
    assert calls == ["First", "Second", "Second", "First"]


async def test_a_service_that_can_wait_does_while_an_earlier_one_is_busy(runtime):
    calls, scheduler = [], Scheduler(runtime)
    scheduler.add(First(calls), Patient(calls), Second(calls))
    scheduler.get(First).is_busy = True
    await scheduler.tick()
    scheduler.get(First).is_busy = False
    await scheduler.tick()
    assert calls == ["First", "Second", "First", "Patient", "Second"]


async def test_the_ticks_go_by_the_injected_clock(runtime):
    calls, scheduler = [], Scheduler(runtime)
    scheduler.add(First(calls))
    running = asyncio.create_task(scheduler.run())
    async with asyncio.timeout(20 * TICK_SECONDS):
        while len(calls) < 100:
            runtime.clock.skip(TICK_SECONDS)
            await asyncio.sleep(0)
        scheduler.stopping.set()
        await running
