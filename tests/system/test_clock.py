import logging
import time
from datetime import timedelta

import pytest
import time_machine

from lored.system.clock import DAY, Alarm, Clock

YEARS = timedelta(days=3_650)


@pytest.fixture
def wall():
    with time_machine.travel(time.time()) as traveller:
        yield traveller


def test_an_alarm_comes_by_the_wall_clock_or_by_running_time(wall):
    now, later = Alarm(time.time()), Alarm(time.time() + 3_600)
    wall.shift(-YEARS)
    assert (now.is_due, later.is_due) == (True, False)
    wall.shift(2 * YEARS)
    assert later.is_due


async def test_a_date_that_is_years_ahead_is_not_believed_even_by_the_next_run(wall, tmp_path, caplog):
    clock, true = Clock(tmp_path / "clock"), time.time()
    await clock.check()
    wall.shift(YEARS)
    with caplog.at_level(logging.WARNING):
        await clock.check()
    assert "went forward by 3,650 days" in caplog.text
    assert max(clock.believed(), Clock(tmp_path / "clock").believed()) < true + DAY
    wall.shift(-2 * YEARS)
    assert clock.believed() == pytest.approx(time.time(), abs=60)
