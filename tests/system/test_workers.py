import asyncio
import sys

import pytest

from lored.runtime.workers import WorkerFailed, Workers
from tests.support.user import is_gone, until


async def test_children_that_never_exit_are_capped_and_killed_with_their_own_children(tmp_path):
    # Each job notes its child, and how many of the jobs before it are still alive.
    script = f"""cd '{tmp_path}'; alive=0
        for job in $(cat jobs); do kill -0 $job 2>/dev/null && alive=$((alive + 1)); done
        echo $$ >> jobs; echo $alive >> alive; sleep 600 & echo $! >> children; wait"""
    (tmp_path / "jobs").touch()
    workers = Workers(at_once=10)
    jobs = (workers.run(["sh", "-c", script], seconds=0.15) for _ in range(200))
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    assert {str(outcome) for outcome in outcomes} == {"it did not finish within 0.15 s"}
    assert max(map(int, (tmp_path / "alive").read_text().split())) < 10
    pids = [int(pid) for name in ("jobs", "children") for pid in (tmp_path / name).read_text().split()]
    until(lambda: all(map(is_gone, pids)))


async def test_a_child_gets_no_key_and_its_failure_is_told(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    with pytest.raises(WorkerFailed, match="KeyError: 'OPENAI_API_KEY'"):
        await Workers().run([sys.executable, "-c", "import os; os.environ['OPENAI_API_KEY']"], seconds=60)
