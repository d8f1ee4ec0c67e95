"""The soak's short form. Its own assertions decide; these check that it ran."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.soak import APART

pytestmark = [pytest.mark.timeout(900), pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def soak(*arguments):
    argv = [sys.executable, "-m", "tests.soak", *arguments]
    done = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kills_in_each_kind_of_work_lose_nothing():
    report = soak("--kills", "8", "--rounds", "0")
    assert all(work in report for work in ("write", "import", "compile", "sync"))


def test_each_fault_is_named_and_got_over(tmp_path):
    if subprocess.run([*APART, "mount", "-t", "tmpfs", "soak", tmp_path], capture_output=True).returncode:
        pytest.skip("no disk can be mounted here")
    assert "hanging remote: " in soak("--kills", "0", "--rounds", "1")
