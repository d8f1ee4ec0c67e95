import asyncio
import contextlib
import os
import shlex
import sys
from pathlib import Path

import pytest

from lored.model.errors import Conflict
from lored.runtime.clock import Clock
from lored.runtime.connections import Launch, ProcessConnection, WorkerFailed
from lored.runtime.workers import Worker, Workers
from lored.system.config.settings import Settings
from tests.runtime.sample_worker import Count, Fail, Hold
from tests.support.runtimes import SkippingClock
from tests.support.user import is_gone, until


async def test_children_that_never_exit_are_capped_and_killed_with_their_own_children(tmp_path):
    # Each job notes its child, and how many of the jobs before it are still alive.
    script = f"""cd '{tmp_path}'; alive=0
        for job in $(cat jobs); do kill -0 $job 2>/dev/null && alive=$((alive + 1)); done
        echo $$ >> jobs; echo $alive >> alive; sleep 600 & echo $! >> children; wait"""
    (tmp_path / "jobs").touch()
    workers = Workers(Clock(), commands_at_once=10)
    jobs = (workers.run_command(["sh", "-c", script], seconds=0.15) for _ in range(200))
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    assert {str(outcome) for outcome in outcomes} == {"it did not finish within 0.15 s"}
    assert max(map(int, (tmp_path / "alive").read_text().split())) < 10
    pids = [int(pid) for name in ("jobs", "children") for pid in (tmp_path / name).read_text().split()]
    until(lambda: all(map(is_gone, pids)))


async def test_a_child_gets_no_key_and_its_failure_is_told(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    with pytest.raises(WorkerFailed, match="KeyError: 'OPENAI_API_KEY'"):
        await Workers(Clock()).run_command(
            [sys.executable, "-c", "import os; os.environ['OPENAI_API_KEY']"], seconds=60
        )


COUNTER = Launch("tests.runtime.sample_worker:Counter", ("10",))


@pytest.fixture
def python_with_tests(tmp_path, monkeypatch):
    """A worker ignores PYTHONPATH and its folder, so this Python lets it find the sample."""
    start = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); from lored.runtime import worker_process"
    python = tmp_path / "python"
    command = shlex.join([sys.executable, "-c", f"{start}; worker_process.main()"])
    python.write_text(f'#!/bin/sh\nwhile [ "$1" != -m ]; do shift; done\nshift 2\nexec {command} "$@"\n')
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))


@pytest.fixture(params=["process", "inline"])
async def workers(request, python_with_tests):
    workers = Workers(SkippingClock(), inline=request.param == "inline")
    yield workers
    await workers.close()


async def test_a_worker_outlives_an_expected_error_and_is_started_again_after_any_other(workers):
    worker = Worker(workers, COUNTER, asyncio.Lock())
    assert (await worker.ask(Count(b"caf\xe9"), seconds=60)).text == "caf\ufffd"
    with pytest.raises(Conflict, match=r"^That is taken\. Choose another\.$"):
        await worker.ask(Fail(expected=True), seconds=60)
    assert (await worker.ask(Count(), seconds=60)).count == 12
    with pytest.raises(WorkerFailed, match="KeyError: 'missing'"):
        await worker.ask(Fail(expected=False), seconds=60)
    assert (await worker.ask(Count(), seconds=60)).count == 11


async def test_an_idle_worker_is_ended_unless_its_owner_is_between_two_tasks(workers):
    lock = asyncio.Lock()
    worker = Worker(workers, COUNTER, lock, idle_seconds=1_000)
    first = await worker.ask(Count(), seconds=60)
    await workers.tick(Settings())
    async with lock:
        workers.clock.skip(1_000)
        await workers.tick(Settings())
        assert (await worker.ask(Count(), seconds=60)).count == 12
    workers.clock.skip(1_000)
    await workers.tick(Settings())
    assert workers.running == set()
    assert first.pid == os.getpid() or is_gone(first.pid)


async def test_a_process_can_answer_a_later_task_first(python_with_tests):
    async with contextlib.aclosing(await ProcessConnection.open(COUNTER)) as connection:
        held = asyncio.create_task(connection.ask(Hold(), seconds=60))
        await asyncio.sleep(0)
        counted = await connection.ask(Count(), seconds=60)
        assert (counted.count, await held) == (11, 11)


async def test_before_a_task_that_runs_alone_only_the_idle_workers_leave(workers):
    lock = asyncio.Lock()
    idle, busy = Worker(workers, COUNTER, asyncio.Lock()), Worker(workers, COUNTER, lock)
    await idle.ask(Count(), seconds=60)
    async with lock:
        await busy.ask(Count(), seconds=60)
        assert (await workers.ask_alone(COUNTER, Count(), seconds=60)).count == 11
        assert (await busy.ask(Count(), seconds=60)).count == 12
    assert (await idle.ask(Count(), seconds=60)).count == 11
