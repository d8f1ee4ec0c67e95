import contextlib
import logging
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pytest
import time_machine

from lored.runtime.wall_clock import DAY, Alarm, WallClock
from lored.system.config.settings import Settings
from tests.support.simulation import SKEWED
from tests.support.skewed import python_with_skew
from tests.support.transcripts import Claude
from tests.support.user import BIN, until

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
    clock, true = WallClock(tmp_path / "clock"), time.time()
    await clock.tick(Settings())
    wall.shift(YEARS)
    with caplog.at_level(logging.WARNING):
        await clock.tick(Settings())
    assert "went forward by 3,650 days" in caplog.text
    assert max(clock.believed(), WallClock(tmp_path / "clock").believed()) < true + DAY
    wall.shift(-2 * YEARS)
    assert clock.believed() == pytest.approx(time.time(), abs=60)


def test_what_is_believed_catches_up_by_a_day_for_each_hour_of_running(wall, tmp_path, monkeypatch):
    running = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: running)
    clock, true = WallClock(tmp_path / "clock"), time.time()
    wall.shift(YEARS)
    running += 3_600
    assert clock.believed() == pytest.approx(true + DAY, abs=3_600)


def test_a_start_under_a_date_years_ahead_forgets_nothing_that_sessions_were_told(lore, shop, tmp_path):
    lore.remember("Staging listens on 5433")
    assert "5433" in lore.hook("SessionStart", shop, "kept")
    until((lore.home / "state/clock").exists)
    lore.stop()
    (skew := tmp_path / "skew").write_text(str(YEARS.total_seconds()))
    with subprocess.Popen([sys.executable, "-P", SKEWED, skew, "lored", "--home", lore.home], env=lore.env) as daemon:
        try:
            until(lambda: lore.run([BIN / "lorectl", "status"]).returncode == 0, 60)
            assert lore.rpc("why", session="kept")["moments"]
        finally:
            daemon.kill()


@contextlib.contextmanager
def running_with_skew(user, skew, file):
    file.write_text(str(skew.total_seconds()))
    env = user.env | {"SKEWED_PYTHON": str(python_with_skew(file))}
    with subprocess.Popen([sys.executable, "-P", SKEWED, file, "lored", "--home", user.home], env=env) as daemon:
        try:
            until(lambda: user.run([BIN / "lorectl", "status"]).returncode == 0, 60)
            yield daemon
            user.stop()
        finally:
            daemon.kill()


def test_a_session_that_was_taken_in_while_the_date_was_behind_is_kept_its_full_time(user, shop, tmp_path):
    user.record_sessions().start()
    until((clock := user.home / "state/clock").exists)
    user.stop()
    with running_with_skew(user, -YEARS, tmp_path / "skew"):
        Claude(user, shop).say("A remark on tapirs")
        assert user.rpc("wait")["sessions"]["sessions"] == 1
    for days, kept in ((0, 1), (89, 1), (91, 0)):
        clock.write_text(str(int(time.time() + days * DAY)))
        with running_with_skew(user, timedelta(days=days), tmp_path / "skew"):
            assert user.rpc("wait")["sessions"]["sessions"] == kept


def test_a_date_that_was_years_ahead_does_not_keep_later_sessions_for_years(user, shop, tmp_path):
    user.record_sessions()
    (user.home / "state/clock").write_text(str(int(time.time() + YEARS.total_seconds())))
    user.start()
    Claude(user, shop).say("A remark on tapirs")
    assert user.rpc("wait")["sessions"]["sessions"] == 1
    user.stop()
    with running_with_skew(user, timedelta(days=91), tmp_path / "skew"):
        assert user.rpc("wait")["sessions"]["sessions"] == 0


def test_a_session_of_a_home_that_began_under_a_date_behind_is_kept_its_full_time_once_the_date_is_set_right(
    user, shop, tmp_path
):
    user.record_sessions()
    with running_with_skew(user, -YEARS, skew := tmp_path / "skew") as daemon:
        Claude(user, shop).say("A remark on tapirs")
        assert user.rpc("wait")["sessions"]["sessions"] == 1
        skew.write_text("0")
        daemon.send_signal(signal.SIGUSR1)
        until((user.home / "state/clock-jumps.json").exists)
    for days, kept in ((89, 1), (91, 0)):
        (user.home / "state/clock").write_text(str(int(time.time() + days * DAY)))
        with running_with_skew(user, timedelta(days=days), skew):
            assert user.rpc("wait")["sessions"]["sessions"] == kept
